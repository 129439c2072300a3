//! The loop forest: natural loops as LLVM's LoopInfo defines them, and the cycles that remain.
//!
//! A natural loop is a header with every block that reaches one of its back edges, the header dominating them all.
//! With each natural loop shrunk to its header, a strongly connected component that is left among the members of one
//! loop (or outside all loops) has several entries. Its blocks that are in no deeper loop become one irreducible
//! loop. That is never a parent, so the natural loops nest exactly as the compiler has them: one `goto` into an
//! interpreter's dispatch would otherwise move every loop in its handlers a level down.

use super::blocks::{Adjacency, edges};
use super::dominators::Dominators;
use super::{Block, Loop};

/// A deeper loop counts as code of the loop around it. Analysing a nest costs the square of its depth, and reports recurse through it.
const MOST_LEVELS: usize = 50;

/// Finds the loops, parents first and siblings by header address, and sets each block's `innermost`.
pub fn find(blocks: &mut [Block], entry: Option<usize>) -> Vec<Loop> {
    if edges(blocks).all(|(from, to)| from < to) {
        return Vec::new();
    }
    let dominators = Dominators::new(blocks, entry);
    let mut forest = Forest::natural(&dominators);
    if !dominators.is_reducible() {
        forest.add_irreducible(&dominators);
    }
    forest.number(&dominators.blocks, blocks)
}

/// Loops over the nodes of [`Dominators`], in the order of their discovery.
struct Forest {
    loops: Vec<Loop>,
    innermost: Vec<Option<usize>>,
}

impl Forest {
    fn natural(dominators: &Dominators) -> Self {
        let count = dominators.blocks.len();
        let mut forest = Self { loops: Vec::new(), innermost: vec![None; count] };
        // Union-find: each node leads to the header of the outermost loop found around it so far.
        let mut outer: Vec<usize> = (0..count).collect();
        let mut pending: Vec<usize> = Vec::new();
        for header in (0..count).rev() {
            pending
                .extend(dominators.predecessors.of(header).iter().filter(|&&from| dominators.dominates(header, from)));
            if pending.is_empty() {
                continue;
            }
            let index = forest.open(header, None, false);
            forest.innermost[header] = Some(index);
            while let Some(mut node) = pending.pop() {
                while outer[node] != node {
                    outer[node] = outer[outer[node]];
                    node = outer[node];
                }
                if node != header {
                    outer[node] = header;
                    forest.adopt(node, index);
                    pending.extend(dominators.predecessors.of(node));
                }
            }
        }
        forest
    }

    fn open(&mut self, header: usize, parent: Option<usize>, irreducible: bool) -> usize {
        self.loops.push(Loop { header, parent, blocks: Vec::new(), irreducible });
        self.loops.len() - 1
    }

    fn headed_by(&self, node: usize) -> Option<usize> {
        self.innermost[node].filter(|&index| self.loops[index].header == node)
    }

    /// The loop of which a node is a direct member, a header standing for its whole loop.
    fn around(&self, node: usize) -> Option<usize> {
        self.headed_by(node).map_or(self.innermost[node], |index| self.loops[index].parent)
    }

    fn adopt(&mut self, node: usize, parent: usize) {
        match self.headed_by(node) {
            Some(index) => self.loops[index].parent = Some(parent),
            None => self.innermost[node] = Some(parent),
        }
    }

    /// The member of `level` that holds a node; none for that loop's own header.
    fn member(&self, mut node: usize, level: Option<usize>) -> Option<usize> {
        while self.around(node) != level {
            node = self.loops[self.around(node)?].header;
        }
        Some(node)
    }

    fn add_irreducible(&mut self, dominators: &Dominators) {
        let count = self.innermost.len();
        let inward = |to: usize| {
            let sources = dominators.predecessors.of(to).iter();
            sources.filter(move |&&from| !dominators.dominates(to, from)).map(move |&from| (from, to))
        };
        let shrunk: Vec<_> = (0..count)
            .flat_map(inward)
            .filter_map(|(from, to)| Some((self.member(from, self.around(to))?, to)))
            .collect();
        for mut members in components(count, &shrunk) {
            members.retain(|&node| self.headed_by(node).is_none());
            if let Some(&header) = members.iter().min() {
                let index = self.open(header, self.around(header), true);
                members.into_iter().for_each(|node| self.innermost[node] = Some(index));
            }
        }
    }

    fn number(self, block_of: &[usize], blocks: &mut [Block]) -> Vec<Loop> {
        let top = self.loops.len();
        let mut by_address: Vec<_> = (0..top).collect();
        by_address.sort_unstable_by_key(|&index| std::cmp::Reverse(block_of[self.loops[index].header]));
        let children =
            Adjacency::new(top + 1, by_address.iter().map(|&index| (self.loops[index].parent.unwrap_or(top), index)));

        let (mut numbers, mut levels) = (vec![0; top], vec![0; top]);
        let mut loops = Vec::with_capacity(top);
        let mut pending = children.of(top).to_vec();
        while let Some(index) = pending.pop() {
            let Loop { header, parent, irreducible, .. } = self.loops[index];
            levels[index] = parent.map_or(1, |parent| levels[parent] + 1);
            numbers[index] = match parent.map(|parent| numbers[parent]) {
                Some(parent) if levels[index] > MOST_LEVELS => parent,
                parent => {
                    loops.push(Loop { header: block_of[header], parent, blocks: Vec::new(), irreducible });
                    loops.len() - 1
                }
            };
            pending.extend(children.of(index));
        }
        for (innermost, &block) in self.innermost.iter().zip(block_of) {
            blocks[block].innermost = innermost.map(|index| numbers[index]);
        }
        for (number, block) in blocks.iter().enumerate() {
            let mut around = block.innermost;
            while let Some(index) = around {
                loops[index].blocks.push(number);
                around = loops[index].parent;
            }
        }
        loops
    }
}

/// The strongly connected components of more than one node, by Kosaraju's algorithm.
fn components(count: usize, edges: &[(usize, usize)]) -> Vec<Vec<usize>> {
    let successors = Adjacency::new(count, edges.iter().copied());
    let predecessors = Adjacency::new(count, edges.iter().map(|&(from, to)| (to, from)));

    let mut seen = vec![false; count];
    let mut finished = Vec::with_capacity(count);
    let mut pending: Vec<_> = (0..count).map(|node| (node, false)).collect();
    while let Some((node, leaving)) = pending.pop() {
        if leaving {
            finished.push(node);
        } else if !std::mem::replace(&mut seen[node], true) {
            pending.push((node, true));
            pending.extend(successors.of(node).iter().map(|&next| (next, false)));
        }
    }

    let mut placed = vec![false; count];
    let (mut components, mut members, mut pending) = (Vec::new(), Vec::new(), Vec::new());
    for root in finished.into_iter().rev() {
        pending.push(root);
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut placed[node], true) {
                members.push(node);
                pending.extend(predecessors.of(node));
            }
        }
        if members.len() > 1 {
            components.push(members.clone());
        }
        members.clear();
    }
    components
}
