//! What one iteration of an innermost loop hands to a later one, through memory or in a register.

use super::chains::TracedChain;
use super::induction::{Induction, Inductions, slots};
use super::{Body, ChainKind, LoopCode, Stride, cost};
use crate::binary::{Kind, Operation};
use crate::profile::Structure;
use crate::store::{Dependence, DependenceKind, FunctionTrace, LoopTrace};

/// An instruction that runs in fewer of the iterations may have escaped the bursts.
const RARE: f64 = 0.01;

/// A dependence through memory that a trace saw.
#[derive(Clone, Copy, Debug)]
pub struct Carried {
    /// The earlier access and the later one, as indices into the body's instructions.
    pub from: usize,
    pub to: usize,
    pub kind: DependenceKind,
    pub class: Class,
    /// The least, in iterations of the source loop.
    pub distance: u32,
    /// The share of the machine loop's iterations that had it.
    pub frequency: f64,
    /// For a recurrence, the cycles that it takes for each iteration of the machine loop.
    pub cycles: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Its first access comes first in the body too, so vectors keep their order.
    Forward,
    /// A variable in memory that each iteration sets or adds to.
    Variable,
    /// The loop reads one element again and again, and at some point writes it.
    Reread,
    /// What is stored is computed from what is loaded.
    Recurrence,
    /// The two accesses have nothing else to do with each other, so they could change places.
    Backward,
}

impl Carried {
    pub fn forbids_vectors(&self) -> bool {
        matches!(self.class, Class::Reread | Class::Recurrence | Class::Backward)
    }
}

/// `None` if the trace could not have seen them all.
pub fn carried(
    code: &LoopCode,
    structure: &Structure,
    trace: &FunctionTrace,
    seen: &LoopTrace,
) -> Option<Vec<Carried>> {
    let (body, address) = (&code.body, |at: usize| structure.graph.instructions[at].address);
    let hides = body.instructions.iter().any(|instruction| {
        let is_seen = instruction.spills || trace.accesses.contains_key(&address(instruction.at));
        instruction.weight > 0.0 && trace.untraceable.contains(&address(instruction.at))
            || instruction.weight >= RARE && instruction.kind() == Kind::Call
            || instruction.weight >= RARE && instruction.operation.access.is_some() && !is_seen
    });
    let index_of = |place| body.instructions.iter().position(|instruction| Some(address(instruction.at)) == place);
    let classify = |dependence: &Dependence| {
        let (from, to) = (index_of(dependence.from)?, index_of(dependence.to)?);
        let frequency = (dependence.times as f64 / seen.iterations.max(1) as f64).min(1.0);
        (!body.instructions[from].spills).then(|| classify(code, dependence, [from, to], frequency))
    };
    (body.is_simple && !hides).then(|| seen.dependences.iter().filter_map(classify).collect())
}

fn classify(code: &LoopCode, dependence: &Dependence, [from, to]: [usize; 2], frequency: f64) -> Carried {
    let (body, copies) = (&code.body, code.anatomy.unroll.unwrap_or(1).max(1));
    let [first, second] = [from, to].map(|index| &body.instructions[index]);
    let [(first_copy, first_place), (second_copy, second_place)] = [from, to].map(|index| copy_of(code, index, copies));
    let iterations = dependence.distance.saturating_mul(copies).saturating_add(second_copy).saturating_sub(first_copy);
    // In an unrolled loop a value may pass through several copies before it is stored, so any of the array's stores will do.
    let stores = code.stream_of(from);
    let stores = stores.map_or(&[][..], |stream| &stream.instructions).iter().chain([&from]);
    let latency =
        stores.filter(|&&store| body.instructions[store].stores()).find_map(|&store| latency(body, to, store));
    let latency = latency.filter(|_| dependence.kind == DependenceKind::Flow);
    let reads_one_element = [first, second].iter().any(|access| access.stays && !access.stores());
    let class = match () {
        () if first.stays && second.stays => Class::Variable,
        () if reads_one_element => Class::Reread,
        () if latency.is_some() => Class::Recurrence,
        () if first_place < second_place => Class::Forward,
        () => Class::Backward,
    };
    let stream = code.stream_of(to);
    // Where the loop around is the one that was vectorised, the lanes are not this loop's iterations.
    let is_across = stream.is_some_and(|stream| stream.summary.stride == Stride::Constant && !stream.is_spread);
    let lanes = code.anatomy.lanes.filter(|_| !is_across).unwrap_or(1);
    let step =
        stream.and_then(|stream| stream.summary.step_bytes).map_or(0, |step| step / i64::from(lanes * copies).max(1));
    let shift = i64::from(dependence.offset).checked_div(step).unwrap_or(0);
    let distance = (i64::from(iterations) * i64::from(lanes) + shift).clamp(1, u32::MAX.into()) as u32;
    let cycles = latency
        .filter(|_| class == Class::Recurrence)
        .map_or(0.0, |cycles| frequency * cycles * f64::from(copies) / f64::from(iterations.max(1)));
    Carried { from, to, kind: dependence.kind, class, distance, frequency, cycles }
}

/// The copy of the source's body that an access belongs to, and where that access stands in the first copy.
fn copy_of(code: &LoopCode, index: usize, copies: u32) -> (u32, usize) {
    let stores = |index: usize| code.body.instructions[index].stores();
    let stream = code.stream_of(index);
    let alike =
        stream.map_or(&[][..], |stream| &stream.instructions).iter().filter(|&&other| stores(other) == stores(index));
    let alike: Vec<usize> = alike.copied().collect();
    let (rank, each) = (alike.partition_point(|&other| other < index), (alike.len() / copies as usize).max(1));
    ((rank / each) as u32, alike.get(rank % each).copied().unwrap_or(index))
}

/// The cycles from a load to a store of what is computed from it in the same iteration. `None` if nothing is.
fn latency(body: &Body, load: usize, store: usize) -> Option<f64> {
    let mut ready = [None; Operation::SLOTS];
    for (index, instruction) in body.instructions.iter().enumerate().take(store + 1).skip(load) {
        let operation = &instruction.operation;
        ready[usize::from(Operation::MEMORY)] = (index == load).then_some(cost::LOAD_LATENCY);
        let inputs = operation.reads | operation.access.map_or(0, |access| access.address.slots());
        let done = slots(inputs).filter_map(|slot| ready[usize::from(slot)]).reduce(f64::max);
        slots(operation.writes)
            .for_each(|slot| ready[usize::from(slot)] = done.map(|at| at + cost::latency(operation)));
    }
    ready[usize::from(Operation::MEMORY)]
}

/// A value that an iteration leaves in a register for the next, and that is neither a counter nor part of a chain.
/// A compiler does so with `b[i - 1]` after it has stored `b[i]`.
#[derive(Clone, Copy, Debug)]
pub struct HandedOn {
    /// The instructions that compute it and that first use it.
    pub from: usize,
    pub to: usize,
    /// The store of it to an array.
    pub stored: Option<usize>,
}

pub fn handed_on(body: &Body, traced: &Inductions, chains: &[TracedChain]) -> Vec<HandedOn> {
    let is_chained = |index: usize| {
        chains.iter().any(|chain| chain.summary.kind != ChainKind::PointerChase && chain.instructions.contains(&index))
    };
    let of_slot = |slot| {
        let touches =
            |index: &usize, of: fn(&Operation) -> u128| of(&body.instructions[*index].operation) >> slot & 1 == 1;
        let path = || body.path.iter().copied();
        let to = path().find(|index| touches(index, |operation| operation.reads | operation.writes));
        let to = to.filter(|index| touches(index, |operation| operation.reads))?;
        let from = path().rfind(|index| touches(index, |operation| operation.writes))?;
        let is_data = traced.results[from] >= Induction::FromSmallData && !is_chained(from);
        // To fill one lane of a register is not to use its old value.
        let only_merges =
            body.instructions[to].kind() == Kind::Shuffle || from == to && body.instructions[to].kind() == Kind::Copy;
        let is_store_of_it = |&index: &usize| {
            let instruction = &body.instructions[index];
            instruction.stores() && !instruction.stays && traced.values[index] == traced.values[from]
        };
        (is_data && !only_merges).then(|| HandedOn { from, to, stored: path().find(is_store_of_it) })
    };
    (0..Operation::PREDICATES).filter_map(of_slot).collect()
}

/// Whether a loop around `inner` hands a floating-point or vector register from one of its iterations to the next,
/// other than the sum that the inner loop takes. `nest` has the instructions of both.
pub fn hands_on_around(nest: &Body, inner: &Body, chains: &[TracedChain]) -> bool {
    let (mut carried, mut written) = (0, 0);
    for instruction in &nest.instructions {
        carried |= instruction.operation.reads & !written;
        written |= instruction.operation.writes;
    }
    let sums =
        chains.iter().filter(|chain| chain.summary.kind == ChainKind::Reduction).flat_map(|chain| &chain.instructions);
    let summed = sums.fold(0, |all, &index| all | inner.instructions[index].operation.writes);
    slots(carried & written & !summed).any(|slot| (Operation::VECTORS..Operation::PREDICATES).contains(&slot))
}
