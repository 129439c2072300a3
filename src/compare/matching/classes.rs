//! Things that are found to be the same, one piece of evidence after another.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

/// A union-find. A class is known by its lowest member, which is therefore from the earliest run.
pub struct Classes(Vec<u32>);

impl Classes {
    pub fn new(count: usize) -> Self {
        Self((0..count as u32).collect())
    }

    pub fn find(&mut self, member: usize) -> usize {
        let mut at = member;
        while self.0[at] as usize != at {
            self.0[at] = self.0[self.0[at] as usize];
            at = self.0[at] as usize;
        }
        at
    }

    pub fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b)] = a.min(b) as u32;
    }

    /// Joins all members that have the same key.
    pub fn join_by<Key: Hash + Eq>(&mut self, key: impl Fn(usize) -> Option<Key>) {
        let mut first: FxHashMap<Key, usize> = FxHashMap::default();
        for member in 0..self.0.len() {
            if let Some(key) = key(member) {
                self.join(*first.entry(key).or_insert(member), member);
            }
        }
    }

    /// For each key whose members are in several classes: those members, in order.
    pub fn undecided<Key: Hash + Eq>(&mut self, key: impl Fn(usize) -> Option<Key>) -> Vec<Vec<usize>> {
        let mut members: FxHashMap<Key, Vec<usize>> = FxHashMap::default();
        for member in 0..self.0.len() {
            if let Some(key) = key(member) {
                members.entry(key).or_default().push(member);
            }
        }
        let mut lists: Vec<Vec<usize>> = members.into_values().collect();
        lists.retain(|list| list.iter().any(|&member| self.find(member) != self.find(list[0])));
        lists.sort_unstable();
        lists
    }

    /// Whether some run has two classes among `members`, so that their key cannot tell which is which.
    pub fn is_ambiguous(&mut self, members: &[usize], run_of: impl Fn(usize) -> usize) -> bool {
        members.windows(2).any(|pair| run_of(pair[0]) == run_of(pair[1]) && self.find(pair[0]) != self.find(pair[1]))
    }

    /// Joins the classes that have a key in common, unless some run has members of two of them, with any key.
    pub fn join_strangers<Key: Hash + Eq>(
        &mut self,
        key: impl Fn(usize) -> Option<Key>,
        run_of: impl Fn(usize) -> usize,
    ) {
        let lists = self.undecided(key);
        let mut members: FxHashMap<usize, Vec<usize>> =
            lists.iter().flatten().map(|&at| (self.find(at), Vec::new())).collect();
        for at in 0..self.0.len() {
            members.entry(self.find(at)).and_modify(|members| members.push(at));
        }
        for list in lists {
            let classes: FxHashSet<usize> = list.iter().map(|&at| self.find(at)).collect();
            let mut all: Vec<usize> = classes.iter().flat_map(|class| &members[class]).copied().collect();
            all.sort_unstable();
            if !self.is_ambiguous(&all, &run_of) {
                list.iter().for_each(|&at| self.join(list[0], at));
                members.insert(self.find(list[0]), all);
            }
        }
    }

    /// For each member, the number of its class, counting from 0 in the order of their first members.
    pub fn numbers(mut self) -> (Vec<u32>, usize) {
        let (mut numbers, mut count) = (Vec::with_capacity(self.0.len()), 0);
        for member in 0..self.0.len() {
            let first = self.find(member);
            numbers.push(if first == member { count } else { numbers[first] });
            count += u32::from(first == member);
        }
        (numbers, count as usize)
    }
}
