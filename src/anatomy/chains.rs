//! The dependency chains that run from one iteration into the next, on the usual path.

use std::cmp::Reverse;

use ordered_float::OrderedFloat;

use super::body::Body;
use super::induction::{Induction, Inductions, slots};
use crate::anatomy::cost;
use crate::anatomy::model::{Chain, ChainKind};
use crate::binary::{Kind, Operation};

/// A chain, with its instructions in order.
#[derive(Clone, Debug)]
pub struct TracedChain {
    pub summary: Chain,
    pub instructions: Vec<usize>,
    /// After so many it is back where it began: 2 for `a[i] = f(a[i - 2])` in registers.
    pub iterations: u32,
    /// Each iteration stores its value to an array.
    pub is_stored: bool,
}

/// An instruction of the path. Memory that one iteration stores and the next loads has the slots after the last.
struct Node {
    index: usize,
    reads: u128,
    addresses: u128,
    writes: u128,
}

const MOST_ITERATIONS: u32 = 8;
const REAL: u128 = (1 << Operation::SLOTS) - 1;
const MEMORY: u128 = 1 << Operation::MEMORY;

/// Longest first.
pub fn find(body: &Body, traced: &Inductions) -> Vec<TracedChain> {
    let nodes = nodes(body, traced);
    let (mut carried, mut written, mut stepping) = (0, 0, 0);
    for node in &nodes {
        carried |= (node.reads | node.addresses) & !written;
        written |= node.writes;
        let is_regular = traced.results[node.index] < Induction::Irregular;
        stepping = if is_regular { stepping | node.writes } else { stepping & !node.writes };
    }
    let counts_lanes = |chain: &TracedChain| {
        body.instructions[chain.instructions[chain.instructions.len() - 1]].is_packed()
            && chain.summary.kind == ChainKind::Recurrence
            && chain
                .instructions
                .iter()
                .all(|&index| matches!(body.instructions[index].kind(), Kind::Copy | Kind::VectorLogic))
    };
    let starts = slots(carried & written & !stepping & !(1 << Operation::FLAGS));
    let mut all: Vec<TracedChain> = starts
        .filter_map(|slot| follow(body, &nodes, slot.into(), carried))
        .filter(|chain| !counts_lanes(chain))
        .collect();
    all.sort_by_cached_key(|chain| Reverse(OrderedFloat(chain.summary.cycles)));
    let mut taken = vec![false; body.instructions.len()];
    all.retain(|chain| {
        chain.instructions.iter().filter(|&&index| std::mem::replace(&mut taken[index], true)).count() == 0
    });
    all
}

fn nodes(body: &Body, traced: &Inductions) -> Vec<Node> {
    let node = |&index: &usize| {
        let operation = &body.instructions[index].operation;
        let addresses = operation.access.filter(|access| access.loads).map_or(0, |access| access.address.slots());
        Node { index, reads: operation.reads & !MEMORY, addresses, writes: operation.writes & !MEMORY }
    };
    let mut nodes: Vec<Node> = body.path.iter().map(node).collect();
    let places = |index: usize| traced.addresses[index].filter(|(_, induction)| *induction < Induction::ByUnknown);
    let mut cells = Vec::new();
    for node in nodes.iter_mut().filter(|node| body.instructions[node.index].stores()) {
        let Some((address, induction)) = places(node.index) else { continue };
        // Where the next iteration's load of the same bytes points, in this iteration's terms.
        let mut behind = address;
        behind.constant = behind.constant.wrapping_sub(if let Induction::By(stride) = induction { stride } else { 0 });
        let cell = cells.iter().position(|known| *known == behind).unwrap_or(cells.len());
        if Operation::SLOTS + cell < u128::BITS as usize {
            cells.resize(cells.len().max(cell + 1), behind);
            node.writes |= 1 << (Operation::SLOTS + cell);
        }
    }
    for node in nodes.iter_mut().filter(|node| body.instructions[node.index].loads()) {
        let cell = places(node.index).and_then(|(address, _)| cells.iter().position(|known| *known == address));
        node.reads |= cell.map_or(0, |cell| 1 << (Operation::SLOTS + cell));
    }
    nodes
}

/// The longest way from a slot's value at the header to its value at the back edge, in as few iterations as there is
/// one. Only the `carried` slots take a value into the next.
fn follow(body: &Body, nodes: &[Node], start: usize, carried: u128) -> Option<TracedChain> {
    /// When a value is ready, and the index of what produced it among those reached.
    type Ready = (f64, Option<u32>);
    let mut ready: [Ready; 128] = [(0.0, None); 128];
    let mut tainted: u128 = 1 << start;
    // Each with the one before it, and the slots by which it was reached.
    let mut reached: Vec<(&Node, Option<u32>, u128)> = Vec::with_capacity(nodes.len());
    let mut iterations = 0;
    loop {
        let at_header = tainted;
        for node in nodes {
            let inputs = (node.reads | node.addresses) & tainted;
            tainted &= !node.writes;
            let Some((cycles, before)) =
                slots(inputs).map(|slot| ready[usize::from(slot)]).max_by(|a, b| a.0.total_cmp(&b.0))
            else {
                continue;
            };
            let waits_for_load = inputs & (node.addresses | !REAL) != 0;
            let latency = cost::latency(&body.instructions[node.index].operation)
                + if waits_for_load { cost::LOAD_LATENCY } else { 0.0 };
            slots(node.writes)
                .for_each(|slot| ready[usize::from(slot)] = (cycles + latency, Some(reached.len() as u32)));
            tainted |= node.writes;
            reached.push((node, before, inputs));
        }
        (tainted, iterations) = (tainted & carried, iterations + 1);
        if tainted & 1 << start != 0 {
            break;
        }
        if tainted == 0 || tainted == at_header || iterations == MOST_ITERATIONS {
            return None;
        }
    }
    let (cycles, last) = Some(ready[start]).filter(|(cycles, _)| *cycles > 0.0)?;
    let mut chain: Vec<_> =
        std::iter::successors(last, |&at| reached[at as usize].1).map(|at| reached[at as usize]).collect();
    chain.reverse();

    let operation = |node: &Node| &body.instructions[node.index].operation;
    let is_key = |node: &Node, inputs: u128| {
        operation(node)
            .key_operand
            .is_some_and(|key| inputs == 1 << key || key == Operation::MEMORY && inputs & REAL == 0)
    };
    let family = |&(node, _, inputs): &(&Node, _, u128)| match operation(node).kind {
        Kind::Copy | Kind::ChangePrecision => None,
        // `s = x - s` is no sum.
        _ if operation(node).negates_key && is_key(node, inputs) => Some(Kind::Special),
        Kind::Fma if is_key(node, inputs) => Some(Kind::FloatAdd),
        Kind::Integer if operation(node).result.is_none_or(|(_, sum)| sum.used().any(|term| term.1 != 1)) => {
            Some(Kind::Special)
        }
        other => Some(other),
    };
    let mut families = chain.iter().filter_map(family);
    let reduces = families.next().is_some_and(|first| {
        matches!(
            first,
            Kind::FloatAdd
                | Kind::FloatMultiply
                | Kind::FloatExtreme
                | Kind::Integer
                | Kind::VectorLogic
                | Kind::VectorMultiply
        ) && families.all(|other| other == first)
    });
    // A sum that is kept in a register may still be stored each time, for fear that something else reads it.
    let is_private = reached.iter().all(|(node, ..)| {
        let instruction = &body.instructions[node.index];
        (instruction.stays || !instruction.stores())
            && (instruction.kind() == Kind::Copy || chain.iter().any(|member| member.0.index == node.index))
    });
    let is_stored = reached.iter().any(|(node, _, inputs)| {
        let instruction = &body.instructions[node.index];
        let last_written = chain.last().map_or(0, |(last, ..)| last.writes);
        instruction.stores() && !instruction.stays && inputs & last_written != 0
    });
    let through_memory = chain.iter().any(|(_, _, inputs)| inputs & !REAL != 0);
    let kind = match () {
        () if chain.iter().any(|(node, _, inputs)| inputs & node.addresses != 0) => ChainKind::PointerChase,
        () if reduces && is_private && iterations == 1 => ChainKind::Reduction,
        () => ChainKind::Recurrence,
    };
    let instructions: Vec<usize> = chain.iter().map(|(node, ..)| node.index).collect();
    Some(TracedChain {
        summary: Chain { kind, cycles: cycles / f64::from(iterations), through_memory },
        instructions,
        iterations,
        is_stored: is_stored && kind == ChainKind::Recurrence,
    })
}
