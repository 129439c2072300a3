//! What a trace saw a loop do: its arrays, their strides, and the misses of each instruction.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ordered_float::OrderedFloat;

use super::dependences::{self, Carried};
use super::{Induction, LoopCode, Stride, TracedStream};
use crate::profile::{Function, Misses, Structure, Traced};
use crate::store::{AccessTrace, ArrayName, LoopTrace};

/// With fewer traced iterations nothing is said of a loop.
const FEWEST_ITERATIONS: u64 = 16;

/// For an estimate of the data that no burst saw.
const FEWEST_BURSTS: u32 = 3;

/// Of an access's steps, the share that must be alike for it to have a stride.
const REGULAR: f64 = 0.7;

/// Of an access's sampled addresses, the share that must lie in one array for it to go by that array's name.
const MOSTLY: f64 = 0.6;

#[derive(Clone, Debug)]
pub struct Observed {
    /// Of the machine loop, in all bursts.
    pub iterations: u64,
    /// With its nested loops and callees, over the whole run. `None` with too few bursts, as for its arrays.
    pub footprint_bytes: Option<u64>,
    /// Those of its own instructions, most misses first.
    pub arrays: Vec<ArrayUse>,
    /// In an iteration: by index into the body's instructions, and their sum.
    pub misses: Vec<Misses>,
    pub sum: Misses,
    /// For each of the body's instructions, its index among the function's.
    pub at: Vec<usize>,
    /// `None` where they were not looked for: in a loop with loops or calls inside, or with an untraced access.
    pub dependences: Option<Vec<Carried>>,
    /// Whether it stores a value that it also keeps in a register for a later iteration, as it may `a[i - 1]`.
    pub keeps_a_stored_value: bool,
    /// Whether such a value may skip iterations of the source loop.
    may_skip: bool,
}

/// The accesses of a loop that go through one array at one stride.
#[derive(Clone, Debug)]
pub struct ArrayUse {
    /// One whose name is not known goes by the line that uses it, and has no file or line of its own.
    pub name: ArrayName,
    /// From one iteration of the source loop to the next. `None` if its addresses are irregular.
    pub stride_bytes: Option<i64>,
    /// What one iteration of the source loop takes of it in one access.
    pub element_bytes: u32,
    pub loads: bool,
    pub stores: bool,
    pub footprint_bytes: Option<u64>,
    /// Of the lines that it brought into the first cache, the bytes that were used before they left.
    pub line_use_pct: Option<f64>,
    /// In an iteration of the machine loop.
    pub misses: Misses,
    /// Indices into the body's instructions.
    pub instructions: Vec<usize>,
}

impl Observed {
    /// `None` unless the loop was traced.
    pub fn of(function: &Function, index: usize, code: &LoopCode) -> Option<Self> {
        let (traced, structure, row) =
            (function.traced.as_ref()?, function.structure.as_ref()?, &function.loops[index]);
        let seen = traced.of_loop(function, index).filter(|seen| seen.iterations >= FEWEST_ITERATIONS)?;
        row.metrics.exclusive_work.as_ref()?.misses()?;
        let iterations = row.metrics.trips?.iterations.max(1.0);
        let (mut misses, mut sum) = (vec![Misses::default(); code.body.instructions.len()], Misses::default());
        for (own, instruction) in misses.iter_mut().zip(&code.body.instructions) {
            traced.misses.get(&instruction.at).into_iter().for_each(|all| own.add(all, 1.0 / iterations));
            sum.add(own, 1.0);
        }
        let footprint_bytes = Some(seen.footprint_bytes).filter(|_| seen.bursts >= FEWEST_BURSTS);
        let mut arrays = arrays(code, structure, traced, &misses);
        arrays.iter_mut().for_each(|array| array.footprint_bytes = footprint_bytes.and(array.footprint_bytes));
        let dependences = dependences::carried(code, structure, traced.trace, seen);
        Some(Self {
            iterations: seen.iterations,
            footprint_bytes,
            arrays,
            misses,
            sum,
            at: code.body.instructions.iter().map(|instruction| instruction.at).collect(),
            dependences,
            keeps_a_stored_value: code.handed_on.iter().any(|value| value.stored.is_some())
                || code.chains.iter().any(|chain| chain.is_stored),
            may_skip: code.anatomy.unroll != Some(1)
                || code.is_vectorized
                || code.chains.iter().any(|chain| chain.iterations > 1),
        })
    }

    /// In iterations of the source loop, the shortest dependence that forbids vectors, or 0 if none was seen.
    pub fn dependence_distance(&self) -> Option<u32> {
        let forbidding = self.dependences.as_ref()?.iter().filter(|carried| carried.forbids_vectors());
        let in_memory = forbidding.map(|carried| carried.distance).min();
        match self.keeps_a_stored_value {
            // The registers do not show how far the value goes.
            true if self.may_skip => in_memory,
            true => Some(1),
            false => in_memory.or(Some(0)),
        }
    }
}

impl LoopCode {
    /// Takes from a trace how each stream moves in the loop around, which the instructions often hide.
    pub(super) fn correct_by(&mut self, structure: &Structure, traced: &Traced) {
        for stream in &mut self.streams {
            let address = structure.graph.instructions[self.body.instructions[stream.instructions[0]].at].address;
            let seen = traced.trace.accesses.get(&address).and_then(|access| access.outer_stride);
            if let Some((across, stride)) = stream.across.first_mut().zip(seen) {
                *across = if stride == 0 { Induction::Invariant } else { Induction::By(stride) };
            }
        }
    }
}

impl<'run> Traced<'run> {
    pub fn of_loop(&self, function: &Function, index: usize) -> Option<&'run LoopTrace> {
        self.trace.loops.get(&function.loops[index].shape.header)
    }

    /// The array that most addresses of an access lay in.
    pub fn array_of(&self, access: &AccessTrace) -> Option<&'run ArrayName> {
        let (&array, &samples) = access.arrays.iter().max_by_key(|(_, samples)| **samples)?;
        let is_clear = f64::from(samples) >= MOSTLY * access.arrays.values().copied().map(f64::from).sum::<f64>();
        self.all.arrays.get(array as usize).filter(|_| is_clear)
    }
}

/// An array's name, the step of its accesses, and for one without a name its stream.
type Group = (ArrayName, Option<i64>, Option<usize>);

fn arrays(code: &LoopCode, structure: &Structure, traced: &Traced, misses: &[Misses]) -> Vec<ArrayUse> {
    let mut groups: BTreeMap<_, Vec<(usize, &AccessTrace)>> = BTreeMap::new();
    for (index, instruction) in code.body.instructions.iter().enumerate().filter(|(_, found)| !found.spills) {
        let Some(access) = traced.trace.accesses.get(&structure.graph.instructions[instruction.at].address) else {
            continue;
        };
        let is_regular = access.steps > 0 && access.at_stride as f64 >= REGULAR * access.steps as f64;
        let step = is_regular.then_some(access.stride);
        // A constant, or a variable that is read again and again, is no array.
        if step == Some(0) && !instruction.stores() && misses[index].falsely_shared == 0.0 {
            continue;
        }
        let name = traced.array_of(access).cloned();
        let stream = code.streams.iter().position(|stream| name.is_none() && stream.instructions.contains(&index));
        groups
            .entry((name.unwrap_or_else(|| unnamed(structure, instruction.at)), step, stream))
            .or_default()
            .push((index, access));
    }
    let array = |((name, step, _), members): (Group, Vec<(usize, &AccessTrace)>)| {
        let instructions: Vec<usize> = members.iter().map(|&(index, _)| index).collect();
        let own = || instructions.iter().map(|&index| &code.body.instructions[index]);
        let total =
            |amount: fn(&AccessTrace) -> u64| members.iter().map(|(_, access)| amount(access) as f64).sum::<f64>();
        let (evicted, mut sum) = (total(|access| access.evicted), Misses::default());
        instructions.iter().for_each(|&index| sum.add(&misses[index], 1.0));
        let (lanes, copies) = (code.anatomy.lanes.unwrap_or(1), copies(code, structure, &instructions));
        let widest = own().filter_map(|found| Some(found.operation.access?.bytes)).max().unwrap_or(0);
        // The vectors of a loop that is vectorised across its rows have their lanes side by side, and each step is one iteration.
        let is_across = step.is_some_and(|step| step.unsigned_abs() > u64::from(widest * copies))
            && widest > 8
            && own().all(|found| found.operation.access.is_some_and(|access| !access.gathers));
        let spread =
            code.streams.iter().find(|stream| stream.is_spread && stream.instructions.contains(&instructions[0]));
        let iterations = spread.and_then(|stream| stream.copies).unwrap_or(copies * if is_across { 1 } else { lanes });
        let gathered = own().filter(|found| found.operation.access.is_some_and(|access| access.gathers));
        let iterations = i64::from(
            gathered.filter_map(|found| Some(copies * found.operation.lane_count()?)).max().unwrap_or(iterations),
        );
        ArrayUse {
            name,
            stride_bytes: step.map(|step| if step % iterations == 0 { step / iterations } else { step }),
            element_bytes: if is_across || widest <= 8 { widest } else { widest / lanes },
            loads: own().any(|found| found.loads()),
            stores: own().any(|found| found.stores()),
            footprint_bytes: members.iter().map(|(_, access)| access.footprint_bytes).max(),
            line_use_pct: (evicted >= FEWEST_ITERATIONS as f64)
                .then(|| 100.0 * total(|access| access.used_bytes) / evicted / f64::from(traced.all.line_bytes.max(1))),
            misses: sum,
            instructions,
        }
    };
    let mut all: Vec<ArrayUse> = groups.into_iter().map(array).collect();
    all.sort_by_cached_key(|array| Reverse(OrderedFloat(array.misses.l1() + array.misses.l2())));
    all
}

fn unnamed(structure: &Structure, at: usize) -> ArrayName {
    let place = structure.line(at).map(|at| format!("{}:{}", at.file.rsplit('/').next().unwrap_or(""), at.line));
    let place = place.unwrap_or_else(|| structure.graph.instructions[at].address.to_string());
    ArrayName { name: format!("the array used at {place}"), file: None, line: None }
}

/// How often the loop was unrolled. Where its streams do not show that, the copies of one access in the source do.
fn copies(code: &LoopCode, structure: &Structure, instructions: &[usize]) -> u32 {
    let by_position = || {
        let mut copies = BTreeMap::<_, u32>::new();
        for instruction in instructions.iter().map(|&index| &code.body.instructions[index]) {
            let position = structure.code.position_of(structure.graph.instructions[instruction.at].address)?;
            *copies.entry((position, instruction.stores())).or_default() += 1;
        }
        copies.into_values().min().filter(|_| code.body.is_simple)
    };
    // Lanes that are gathered one by one are copies too.
    let is_indirect = |stream: &&TracedStream| stream.summary.stride == Stride::Indirect && !code.is_vectorized;
    match code.streams.iter().filter(is_indirect).any(|stream| stream.instructions.contains(&instructions[0])) {
        true => code.anatomy.unroll.max(by_position()),
        false => code.anatomy.unroll.or_else(by_position),
    }
    .unwrap_or(1)
    .max(1)
}
