//! Which edges get a counter, and how each counts.
//!
//! The edges of a spanning tree need none, since their flows follow from the others'. The tree takes the edges that
//! cannot have one, then the most frequent.

use std::cmp::Reverse;

use ordered_float::OrderedFloat;

use super::isa::{Exclusive, Isa, SAVED, Slot};
use super::network::{End, Network};
use super::{Refusal, frequency};
use crate::binary::{ElfAddress, Graph, Level};

/// An increment in memory waits for the one before it, which a longer loop hides.
const LONGEST_BORROWER: usize = 64;

/// A register that a loop does not use, and that holds a counter while the loop runs.
#[derive(Clone, Copy, Debug)]
pub struct Loan {
    pub register: u8,
    /// Where its own value waits.
    pub saved: Slot,
    pub counter: Slot,
}

pub struct Placement {
    /// By edge.
    pub slots: Vec<Option<Slot>>,
    pub frequencies: Vec<f64>,
    pub end_slot: Slot,
    /// By node, whether it may read a flag that it has not set and that a counter changes.
    pub needs_flags: Vec<bool>,
    /// The same for the flags that a comparison changes.
    pub needs_any_flag: Vec<bool>,
    /// By node, an index into `loans`.
    pub borrowers: Vec<Option<usize>>,
    loans: Vec<Vec<Loan>>,
}

impl Placement {
    pub fn of(
        isa: &dyn Isa,
        network: &Network,
        graph: &Graph,
        entry: ElfAddress,
        first_slot: Slot,
    ) -> Result<Self, Refusal> {
        let frequencies = frequency::of_edges(network, graph, entry);
        let needs_any_flag = needs_flags(network, isa.comparing_flags());
        let (needs_flags, sealed) = (needs_flags(network, isa.counting_flags()), within_exclusives(network));
        let cost = |index: usize| match network.edges[index].to {
            End::Away => f64::INFINITY,
            _ if sealed[index] => f64::MAX,
            End::Node(node) if !needs_flags[node] => frequencies[index],
            _ => frequencies[index] * 1.5,
        };
        let mut order: Vec<usize> = (0..network.edges.len()).collect();
        order.sort_by_cached_key(|&edge| Reverse(OrderedFloat(cost(edge))));

        let outside = network.nodes.len();
        let mut trees = Trees((0..=outside).collect());
        let (mut slots, mut end_slot) = (vec![None; order.len()], first_slot);
        for index in order {
            let edge = network.edges[index];
            if !trees.join(edge.from.unwrap_or(outside), edge.to.node().unwrap_or(outside)) {
                if sealed[index] {
                    return Err("a counter would stand between an exclusive load and its store");
                }
                slots[index] = Some(end_slot);
                end_slot += 1;
            }
        }
        let borrowers = vec![None; outside];
        let mut placement =
            Self { slots, frequencies, end_slot, needs_flags, needs_any_flag, borrowers, loans: Vec::new() };
        if !sealed.contains(&true) {
            let innermost = |&index: &usize| matches!(graph.level(index), Level::Single | Level::Innermost);
            (0..graph.loops.len()).filter(innermost).for_each(|index| placement.lend_to(isa, network, graph, index));
        }
        Ok(placement)
    }

    pub fn loans_in(&self, node: usize) -> &[Loan] {
        self.borrowers[node].map_or(&[], |borrower| &self.loans[borrower])
    }

    /// Only a loop that is entered and left along the copy's own edges can borrow: a callee would see the register.
    fn lend_to(&mut self, isa: &dyn Isa, network: &Network, graph: &Graph, index: usize) {
        let instructions = graph.loops[index].blocks.iter().flat_map(|&block| graph.blocks[block].instructions.clone());
        let mut members: Vec<usize> = instructions.filter_map(|instruction| network.node_of(instruction)).collect();
        members.dedup();
        let nodes = || members.iter().map(|&member| &network.nodes[member]);
        let facts = || nodes().flat_map(|node| &network.facts[node.instructions.clone()]);
        if facts().count() > LONGEST_BORROWER
            || nodes().any(|node| node.way_in.is_some() || node.taken.or(node.next).is_none())
            || members.iter().any(|&member| self.borrowers[member].is_some())
        {
            return;
        }
        let used = facts().fold(0, |all, facts| all | facts.registers);
        let free = isa.lendable().iter().filter(|&&register| used >> register & 1 == 0);
        let mut inner: Vec<usize> = nodes().flat_map(|node| node.taken.into_iter().chain(node.next)).collect();
        inner.retain(|&edge| network.edges[edge].to.node().is_some_and(|to| members.contains(&to)));
        inner.sort_by_cached_key(|&edge| Reverse(OrderedFloat(self.frequencies[edge])));
        let counters = inner.into_iter().filter_map(|edge| self.slots[edge]);
        let loans = free.zip(SAVED).zip(counters);
        self.loans.push(loans.map(|((&register, saved), counter)| Loan { register, saved, counter }).collect());
        members.iter().for_each(|&member| self.borrowers[member] = Some(self.loans.len() - 1));
    }
}

/// Disjoint sets of nodes, each by a chain of parents.
struct Trees(Vec<usize>);

impl Trees {
    fn root(&mut self, mut node: usize) -> usize {
        while self.0[node] != node {
            self.0[node] = self.0[self.0[node]];
            node = self.0[node];
        }
        node
    }

    /// False if they were one already.
    fn join(&mut self, first: usize, second: usize) -> bool {
        let (first, second) = (self.root(first), self.root(second));
        self.0[first] = second;
        first != second
    }
}

/// Whatever lies outside may read any flag: hand-written routines pass them to one another.
fn needs_flags(network: &Network, at_risk: u32) -> Vec<bool> {
    let mut live = vec![0; network.nodes.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (index, node) in network.nodes.iter().enumerate().rev() {
            let beyond = |edge: usize| network.edges[edge].to.node().map_or(u32::MAX, |to| live[to]);
            let after = node.taken.into_iter().chain(node.next).map(beyond).reduce(|a, b| a | b).unwrap_or(u32::MAX);
            let facts = network.facts[node.instructions.clone()].iter().rev();
            let before = facts.fold(after, |after, facts| after & !facts.kills_flags | facts.reads_flags);
            changed |= std::mem::replace(&mut live[index], before) != before;
        }
    }
    live.into_iter().map(|flags| flags & at_risk != 0).collect()
}

/// By edge, whether it lies on a path from an exclusive load to its store.
fn within_exclusives(network: &Network) -> Vec<bool> {
    let kinds = |node: usize| network.facts[network.nodes[node].instructions.clone()].iter().flat_map(|f| f.exclusive);
    let nodes = 0..network.nodes.len();
    let is_plain: Vec<bool> = nodes.clone().map(|node| kinds(node).next().is_none()).collect();
    let mut opens: Vec<bool> = nodes.clone().map(|node| kinds(node).next_back() == Some(Exclusive::Load)).collect();
    let mut closes: Vec<bool> = nodes.map(|node| kinds(node).next() == Some(Exclusive::Store)).collect();
    let ends = || network.edges.iter().map(|edge| edge.from.zip(edge.to.node()));
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (from, to) in ends().flatten() {
            changed |= opens[from] && is_plain[to] && !std::mem::replace(&mut opens[to], true);
            changed |= closes[to] && is_plain[from] && !std::mem::replace(&mut closes[from], true);
        }
    }
    ends().map(|ends| ends.is_some_and(|(from, to)| opens[from] && closes[to])).collect()
}
