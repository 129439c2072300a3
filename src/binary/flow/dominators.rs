//! Depth-first order and dominance, by Lengauer and Tarjan's algorithm with path compression.

use std::ops::Range;

use super::Block;
use super::blocks::{Adjacency, edges};

const NONE: usize = usize::MAX;

/// Here a *node* is a block's number in depth-first preorder.
///
/// Code that the entry does not reach gets roots of its own. An edge from it into an earlier root's code is left out:
/// dead code that jumps into a loop must not make the loop irreducible.
pub struct Dominators {
    /// Per node, its block.
    pub blocks: Vec<usize>,
    pub predecessors: Adjacency,
    /// Per node, its subtree in a numbering of the dominator tree.
    subtrees: Vec<Range<usize>>,
    /// Per node, the one from which the search came.
    parents: Vec<usize>,
}

impl Dominators {
    pub fn new(graph: &[Block], entry: Option<usize>) -> Self {
        let mut has_predecessor = vec![false; graph.len()];
        edges(graph).for_each(|(_, to)| has_predecessor[to] = true);
        let roots = entry.into_iter().chain((0..graph.len()).filter(|&block| !has_predecessor[block]));

        let mut node_of = vec![NONE; graph.len()];
        let (mut blocks, mut parents) = (Vec::with_capacity(graph.len()), Vec::with_capacity(graph.len()));
        let mut root_of = vec![NONE; graph.len()];
        let mut pending = Vec::new();
        for root in roots.chain(0..graph.len()) {
            pending.push((root, NONE));
            while let Some((block, parent)) = pending.pop() {
                if node_of[block] == NONE {
                    (node_of[block], root_of[block]) = (blocks.len(), root);
                    pending.extend(graph[block].successors.iter().rev().map(|&next| (next, blocks.len())));
                    blocks.push(block);
                    parents.push(parent);
                }
            }
        }
        let kept = edges(graph).filter(|&(from, to)| root_of[from] == root_of[to]);
        let predecessors = Adjacency::new(graph.len(), kept.map(|(from, to)| (node_of[to], node_of[from])));
        let subtrees = subtrees(&immediate_dominators(&parents, &predecessors));
        Self { blocks, predecessors, subtrees, parents }
    }

    pub fn dominates(&self, above: usize, below: usize) -> bool {
        self.subtrees[above].contains(&self.subtrees[below].start)
    }

    /// Whether every cycle has one entry: each edge back to an ancestor in the search then leads to a dominator.
    pub fn is_reducible(&self) -> bool {
        // Nodes are numbered in the search's preorder, so these ranges hold the nodes' own numbers.
        let descendants = subtrees(&self.parents);
        let is_side_entry = |from: usize, to: usize| descendants[to].contains(&from) && !self.dominates(to, from);
        !(0..self.blocks.len()).any(|to| self.predecessors.of(to).iter().any(|&from| is_side_entry(from, to)))
    }
}

fn immediate_dominators(parents: &[usize], predecessors: &Adjacency) -> Vec<usize> {
    let count = parents.len();
    let mut forest =
        Forest { ancestors: vec![NONE; count], best: (0..count).collect(), semi: (0..count).collect(), path: vec![] };
    let mut dominators = vec![NONE; count];
    // The nodes that wait on each semidominator, as linked lists.
    let (mut first_waiting, mut next_waiting) = (vec![NONE; count], vec![NONE; count]);
    for node in (0..count).rev().filter(|&node| parents[node] != NONE) {
        for &predecessor in predecessors.of(node) {
            let best = forest.lowest(predecessor);
            forest.semi[node] = forest.semi[node].min(forest.semi[best]);
        }
        next_waiting[node] = std::mem::replace(&mut first_waiting[forest.semi[node]], node);
        let parent = parents[node];
        forest.ancestors[node] = parent;
        let mut waiting = std::mem::replace(&mut first_waiting[parent], NONE);
        while waiting != NONE {
            let best = forest.lowest(waiting);
            dominators[waiting] = if forest.semi[best] < forest.semi[waiting] { best } else { parent };
            waiting = next_waiting[waiting];
        }
    }
    for node in 0..count {
        if dominators[node] != NONE && dominators[node] != forest.semi[node] {
            dominators[node] = dominators[dominators[node]];
        }
    }
    dominators
}

struct Forest {
    ancestors: Vec<usize>,
    best: Vec<usize>,
    semi: Vec<usize>,
    path: Vec<usize>,
}

impl Forest {
    /// The node with the lowest semidominator on the way up from this one, its root left out.
    fn lowest(&mut self, node: usize) -> usize {
        let mut top = node;
        while self.ancestors[top] != NONE && self.ancestors[self.ancestors[top]] != NONE {
            self.path.push(top);
            top = self.ancestors[top];
        }
        while let Some(below) = self.path.pop() {
            let above = self.ancestors[below];
            if self.semi[self.best[above]] < self.semi[self.best[below]] {
                self.best[below] = self.best[above];
            }
            self.ancestors[below] = self.ancestors[above];
        }
        self.best[node]
    }
}

/// A dominator has a lower number than the nodes below it, so two passes do without recursion.
fn subtrees(dominators: &[usize]) -> Vec<Range<usize>> {
    let mut sizes = vec![1; dominators.len()];
    for (node, &above) in dominators.iter().enumerate().rev().filter(|&(_, &above)| above != NONE) {
        sizes[above] += sizes[node];
    }
    let mut subtrees: Vec<Range<usize>> = Vec::with_capacity(dominators.len());
    for (node, &above) in dominators.iter().enumerate() {
        // Each subtree grows to its full size as its children are placed. A root's nodes are consecutive.
        let start = subtrees.get_mut(above).map_or(node, |subtree| {
            subtree.end += sizes[node];
            subtree.end - sizes[node]
        });
        subtrees.push(start..start + 1);
    }
    subtrees
}
