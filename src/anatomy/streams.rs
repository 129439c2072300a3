//! The memory streams of a loop: accesses whose addresses differ only by a small constant.

use rustc_hash::FxHashSet;

use super::body::Body;
use super::induction::{Affine, Induction, Inductions};
use crate::anatomy::model::{Stream, Stride};

/// Constants that differ by more than this and the step are taken for different arrays, or different rows.
const NEAR_BYTES: u64 = 64;

/// A stream, with what only the rules need.
#[derive(Clone, Debug)]
pub struct TracedStream {
    pub summary: Stream,
    pub induction: Induction,
    /// In a run, how its start moves in the loops around, from the inside out.
    pub across: Vec<Induction>,
    /// Indices into the body's instructions.
    pub instructions: Vec<usize>,
    /// How many accesses of one size share an iteration's step among them.
    pub copies: Option<u32>,
    /// Its copies lie far apart and divide its step evenly, as the rows of a column do that is unrolled or gathered by hand.
    pub is_spread: bool,
    /// A load reads what an earlier iteration stored, or a store overwrites what one used further down the body.
    pub feeds_back: bool,
    /// It stores, and loads from another address than any of its stores has.
    pub reads_beside_its_stores: bool,
}

impl TracedStream {
    /// The loop around moves it on by about one element.
    pub fn is_column(&self) -> bool {
        self.column_loop() == Some(0)
    }

    /// The nearest loop around that does so, counted from the inside. One that is vectorised moves on by a vector.
    pub fn column_loop(&self) -> Option<usize> {
        let widest = u64::from(self.summary.used_bytes).clamp(16, NEAR_BYTES);
        self.across.iter().position(|across| matches!(across, Induction::By(stride) if stride.unsigned_abs() <= widest))
    }
}

struct MemoryAccess {
    address: Affine,
    induction: Induction,
    index: usize,
    bytes: u32,
    /// Of one register, in a pair or a list.
    piece: u32,
}

/// Also marks the instructions that are scattered.
pub fn find(body: &mut Body, traced: &Inductions) -> Vec<TracedStream> {
    let access = |(index, address): (usize, &Option<(Affine, Induction)>)| {
        let accessing =
            Some(&body.instructions[index]).filter(|accessing| !accessing.spills && accessing.weight > 0.0)?;
        let ((address, induction), access) = address.zip(accessing.operation.access)?;
        let induction = if access.gathers { induction.max(Induction::ByUnknown) } else { induction };
        let piece = if access.second.is_some() { access.bytes / 2 } else { access.bytes };
        Some(MemoryAccess { address, induction, index, bytes: access.bytes, piece })
    };
    let mut accesses: Vec<MemoryAccess> = traced.addresses.iter().enumerate().filter_map(access).collect();
    accesses.sort_by_key(|access| access.address);
    let together = |a: &MemoryAccess, b: &MemoryAccess| {
        let gap = a.address.constant.abs_diff(b.address.constant);
        a.address.terms == b.address.terms
            && match a.induction {
                Induction::By(stride) => gap <= NEAR_BYTES.max(a.bytes.into()) || gap < stride.unsigned_abs(),
                _ => true,
            }
    };
    let streams: Vec<TracedStream> = accesses.chunk_by(together).map(|accesses| stream(body, accesses)).collect();
    for stream in streams.iter().filter(|stream| !matches!(stream.summary.stride, Stride::Zero | Stride::Unit)) {
        stream.instructions.iter().for_each(|&index| body.instructions[index].scattered = true);
    }
    streams
}

/// `traced` is of `nest`, the next loop around `body`.
pub fn follow_across(streams: &mut [TracedStream], body: &Body, nest: &Body, traced: &Inductions) {
    for stream in streams {
        let first = nest
            .instructions
            .iter()
            .position(|instruction| instruction.at == body.instructions[stream.instructions[0]].at);
        stream
            .across
            .push(first.and_then(|first| traced.addresses[first]).map_or(Induction::Irregular, |address| address.1));
    }
}

fn stream(body: &Body, accesses: &[MemoryAccess]) -> TracedStream {
    let induction = accesses[0].induction;
    let step_bytes = match induction {
        Induction::Invariant => Some(0),
        Induction::By(stride) => Some(stride),
        _ => None,
    };
    let period = step_bytes.and_then(i64::checked_abs).filter(|&period| period > 0);
    let first = accesses[0].address.constant;
    let offset =
        |access: &MemoryAccess| access.address.constant.wrapping_sub(first).rem_euclid(period.unwrap_or(i64::MAX));
    // To update one field, a compiler loads whole structures and stores single elements.
    let widest_of = |stores| {
        accesses
            .iter()
            .filter(|access| body.instructions[access.index].stores() == stores)
            .map(|access| access.piece)
            .max()
    };
    let picks = widest_of(true)
        .zip(widest_of(false))
        .is_some_and(|(stored, loaded)| stored <= 8 && loaded >= 16 && 4 * stored <= loaded);
    let used = || accesses.iter().filter(|access| !picks || body.instructions[access.index].stores());
    let mut spans: Vec<(i64, u32)> = used().map(|access| (offset(access), access.bytes)).collect();
    spans.sort_unstable();
    let (covered, _) = spans.iter().fold((0, 0), |(covered, reached): (i64, i64), &(start, bytes)| {
        let end = start.saturating_add(bytes.into());
        (covered + (end - start.max(reached)).max(0), reached.max(end))
    });
    let used_bytes = covered.min(period.unwrap_or(i64::MAX)) as u32;
    let stride = match induction {
        Induction::Invariant => Stride::Zero,
        Induction::By(_) if period == Some(used_bytes.into()) => Stride::Unit,
        Induction::By(_) => Stride::Constant,
        Induction::ByUnknown | Induction::Irregular => Stride::Unknown,
        Induction::FromSmallData | Induction::FromData => Stride::Indirect,
    };
    let widest = used().map(|access| access.piece).max().unwrap_or(0);
    let copies = period.and_then(|_| used_bytes.checked_div(widest)).map(|copies| copies.max(1));

    let spacing =
        period.zip(copies).filter(|&(_, copies)| copies > 1).map(|(period, copies)| period / i64::from(copies));
    let is_spread =
        spacing.is_some_and(|spacing| spacing > NEAR_BYTES as i64 && spans.iter().all(|span| span.0 % spacing == 0));

    let (loads, stores) = (
        || accesses.iter().filter(|access| body.instructions[access.index].loads()),
        || accesses.iter().filter(|access| body.instructions[access.index].stores()),
    );
    let stored = FxHashSet::from_iter(stores().map(|store| store.address.constant));
    let mut instructions: Vec<usize> = accesses.iter().map(|access| access.index).collect();
    instructions.sort_unstable();
    TracedStream {
        feeds_back: period.and(step_bytes).is_some_and(|step_bytes| feeds_back(body, accesses, step_bytes)),
        reads_beside_its_stores: !stored.is_empty() && loads().any(|load| !stored.contains(&load.address.constant)),
        summary: Stream { stride, step_bytes, used_bytes, loads: loads().count() > 0, stores: stores().count() > 0 },
        induction,
        across: Vec::new(),
        instructions,
        copies,
        is_spread,
    }
}

/// Accesses that lie a whole number of steps apart reach the same address, the one ahead in an earlier iteration.
fn feeds_back(body: &Body, accesses: &[MemoryAccess], step_bytes: i64) -> bool {
    let lane = |access: &MemoryAccess| access.address.constant.rem_euclid(step_bytes.abs());
    let lead = |access: &MemoryAccess| i128::from(access.address.constant) * i128::from(step_bytes.signum());
    let mut in_order = Vec::from_iter(accesses);
    in_order.sort_by_key(|access| (lane(access), access.index));
    in_order.chunk_by(|a, b| lane(a) == lane(b)).any(|accesses| {
        let loads = accesses.iter().filter(|access| body.instructions[access.index].loads());
        let (last_load, mut last_store) = (loads.map(|load| lead(load)).min().unwrap_or(i128::MAX), i128::MAX);
        accesses.iter().any(|access| {
            let (own, stores) = (lead(access), body.instructions[access.index].stores());
            last_store = if stores { last_store.min(own) } else { last_store };
            own > last_store || stores && own > last_load
        })
    })
}

/// As ONE View defines it.
pub fn efficiency_pct(streams: &[TracedStream]) -> Option<f64> {
    let worth = |stream: &TracedStream| match stream.summary.stride {
        Stride::Zero | Stride::Unit => 100.0,
        Stride::Constant => 75.0,
        Stride::Unknown => 50.0,
        Stride::Indirect => 0.0,
    };
    (!streams.is_empty()).then(|| streams.iter().map(worth).sum::<f64>() / streams.len() as f64)
}
