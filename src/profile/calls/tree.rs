//! Divides each thread's time in each loop and function among the stacks that were sampled there.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Frame, in_user_code, is_cut};
use crate::profile::places::{Hierarchy, Node, Places};
use crate::profile::rows::Spending;
use crate::profile::ticks::Tick;
use crate::store::Recording;

/// Where a thread was in user code, and the kernel's node if it had entered that from there.
type Leaf = (Node, Option<Node>);

/// The stacks of one thread or of all, in one node alone or in a whole function, in the kernel or not.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Pool {
    thread: Option<u32>,
    node: Node,
    whole: bool,
    in_kernel: bool,
}

/// Those that may speak for a leaf, the best first.
fn pools(places: &Places, thread: u32, (node, kernel): Leaf) -> [Pool; 4] {
    let function = places.enclosing(node).last().unwrap_or(node);
    [(Some(thread), node, false), (Some(thread), function, true), (None, node, false), (None, function, true)]
        .map(|(thread, node, whole)| Pool { thread, node, whole, in_kernel: kernel.is_some() })
}

pub fn build(recording: &Recording, places: &Places, ticks: &[Tick], spending: &Spending) -> Vec<Frame<Node>> {
    let leaf_of = |site: u32| {
        let (user, in_kernel) = in_user_code(recording, site);
        (user, (places.sites[user as usize].node, in_kernel.then_some(places.sites[site as usize].node)))
    };
    let mut tree = Tree::default();
    let mut evidence: FxHashMap<Pool, BTreeMap<Option<usize>, u64>> = FxHashMap::default();
    for (&(thread, site), &count) in &recording.stacks {
        let (user, leaf) = leaf_of(site);
        let caller = tree.caller_of(user, recording, places);
        tree.leaf(caller, leaf).stacks += count;
        for pool in pools(places, thread, leaf) {
            *evidence.entry(pool).or_default().entry(caller).or_default() += count;
        }
    }

    // The flat profile has one row for the kernel, which its ticks divide by the code that entered it.
    let mut entries: FxHashMap<(u32, Node), BTreeMap<Leaf, f64>> = FxHashMap::default();
    for tick in ticks.iter().filter(|tick| places.sites[tick.site as usize].in_kernel && tick.cpu_s > 0.0) {
        let by_leaf = entries.entry((tick.thread, tick.node)).or_default();
        *by_leaf.entry(leaf_of(tick.site).1).or_default() += f64::from(tick.cpu_s);
    }
    let mut times: BTreeMap<(Leaf, Option<Pool>), f64> = BTreeMap::new();
    for &((thread, node), spent) in spending {
        let mut add = |leaf: Leaf, share: f64| {
            let pool = pools(places, thread, leaf).into_iter().find(|pool| evidence.contains_key(pool));
            *times.entry((leaf, pool)).or_default() += share * spent.cpu_s;
        };
        match entries.get(&(thread, node)).map(|entries| (entries, entries.values().sum::<f64>())) {
            Some((entries, all_s)) => entries.iter().for_each(|(&leaf, cpu_s)| add(leaf, cpu_s / all_s)),
            None => add((node, None), 1.0),
        }
    }

    for ((leaf, pool), cpu_s) in times {
        let Some(callers) = pool.map(|pool| &evidence[&pool]) else {
            let unknown = (!recording.stacks.is_empty()).then(|| tree.frame(None, None, None));
            tree.leaf(unknown, leaf).own_s += cpu_s;
            continue;
        };
        let all: u64 = callers.values().sum();
        for (&caller, &count) in callers {
            tree.leaf(caller, leaf).own_s += cpu_s * count as f64 / all as f64;
        }
    }
    tree.summed()
}

/// A frame's parent, code and call.
type Key = (Option<usize>, Option<Node>, Option<usize>);

#[derive(Default)]
struct Tree {
    frames: Vec<Frame<Node>>,
    numbers: FxHashMap<Key, usize>,
    of_sites: FxHashMap<u32, usize>,
}

impl Tree {
    fn frame(&mut self, parent: Option<usize>, code: Option<Node>, call: Option<usize>) -> usize {
        *self.numbers.entry((parent, code, call)).or_insert_with(|| {
            self.frames.push(Frame { parent, code, call, own_s: 0.0, total_s: 0.0, stacks: 0 });
            self.frames.len() - 1
        })
    }

    fn leaf(&mut self, caller: Option<usize>, (node, kernel): Leaf) -> &mut Frame<Node> {
        let user = self.frame(caller, Some(node), None);
        let index = kernel.map_or(user, |kernel| self.frame(Some(user), Some(kernel), None));
        &mut self.frames[index]
    }

    fn caller_of(&mut self, site: u32, recording: &Recording, places: &Places) -> Option<usize> {
        let up = |site: &u32| recording.sites[*site as usize].caller;
        let new: Vec<u32> =
            std::iter::successors(up(&site), up).take_while(|site| !self.of_sites.contains_key(site)).collect();
        for site in new.into_iter().rev() {
            let (place, parent) = (&places.sites[site as usize], up(&site).map(|caller| self.of_sites[&caller]));
            let frame = self.frame(parent, Some(place.node).filter(|_| !is_cut(recording, site)), place.instruction);
            self.of_sites.insert(site, frame);
        }
        up(&site).map(|caller| self.of_sites[&caller])
    }

    fn summed(mut self) -> Vec<Frame<Node>> {
        for index in (0..self.frames.len()).rev() {
            self.frames[index].total_s += self.frames[index].own_s;
            if let Frame { parent: Some(parent), total_s, stacks, .. } = self.frames[index] {
                self.frames[parent].total_s += total_s;
                self.frames[parent].stacks += stacks;
            }
        }
        self.frames
    }
}
