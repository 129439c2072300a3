//! A loop that uses little of each cache line that it fetches.

use super::data::nouns;
use super::hot_loop::{Diagnosis, HotLoop, USUAL, WORTHWHILE};
use crate::advise::rules::so_many;
use crate::advise::toolchain::{Compiler, Language};
use crate::anatomy::{ArrayUse, Cause, ChainKind, Induction, LoopInstruction, Observed, Stride, TracedStream, cost};
use crate::binary::Kind;

const LINE_BYTES: f64 = 64.0;

/// The most of a line that a stream may use.
const SPARSE: f64 = 0.25;

/// The share of the loop's samples that the accesses must have.
const LEAST_OF_SAMPLES: f64 = 0.4;

/// In bytes. A larger gap is taken for the row of a matrix.
const LARGEST_STRUCTURE: f64 = 4.0 * LINE_BYTES;

/// What is assumed where the stride is not known.
const ELEMENT_BYTES: f64 = 8.0;

/// A loop that takes so many times its bound has no stride of 1. Code that is written for any stride must take more.
const SLOW: f64 = 2.0;
const SLOW_FOR_ANY_STRIDE: f64 = 3.0;

/// A loop that has just become fit for vectors seldom gains from more lanes than this.
const SURE_LANES: f64 = 4.0;

/// Of the misses' time.
const SAVED_BY_TILES: f64 = 0.7;

/// What shows that a stream skips elements, from the weakest sign to the strongest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Sign {
    /// Its stride is set at run time, and may yet be 1.
    Variable,
    /// And the loop is much slower than a stride of 1 would make it.
    Slow,
    /// The loop around it moves on to the next element.
    Column,
    Gather,
    /// The bytes from one access to the next, and those of an access.
    Gap(f64, f64),
}

pub fn judge(hot: &HotLoop) -> Option<Diagnosis> {
    hot.observed.map_or_else(|| by_instructions(hot), |observed| by_trace(hot, observed))
}

/// The strides are known, and so is what they cost.
fn by_trace(hot: &HotLoop, observed: &Observed) -> Option<Diagnosis> {
    let is_sparse = |array: &&ArrayUse| {
        let is_usual = array.instructions.iter().any(|&index| hot.body().instructions[index].weight >= USUAL);
        let gap = array.stride_bytes.map_or(0.0, |stride| stride.abs() as f64);
        // Other accesses may fill the gaps, as those to the other fields of a structure do.
        let is_wasteful = gap > LARGEST_STRUCTURE || array.line_use_pct.is_some_and(|pct| pct <= 100.0 * SPARSE + 1.0);
        is_usual && f64::from(array.element_bytes) <= SPARSE * gap && is_wasteful
    };
    let arrays: Vec<&ArrayUse> = observed.arrays.iter().filter(is_sparse).collect();
    let (first, instructions) =
        (*arrays.first()?, Vec::from_iter(arrays.iter().flat_map(|array| array.instructions.clone())));
    let streams = Vec::from_iter(hot.code.moving().filter(|stream| instructions.contains(&stream.instructions[0])));
    let (stride, cure) = (first.stride_bytes?.abs(), cure(hot, &streams));
    let (account, swaps) = (hot.account?, matches!(cure, Cure::Swap(_)));
    // Padding is the smaller change, unless the loops can simply be swapped.
    if !swaps && account.share(&[Cause::CacheConflicts]) > account.share(&Cause::MISSES) {
        return None;
    }

    // With its elements side by side it moves only what it uses, from wherever that much data lies.
    let moved = |array: &ArrayUse| match instructions.contains(&array.instructions[0]) {
        true => array.misses.beyond(0, |served| served.bytes) * f64::from(array.element_bytes) / LINE_BYTES,
        false => array.misses.beyond(0, |served| served.bytes),
    };
    let caches = hot.function.traced.as_ref()?.all.cache_bytes;
    let level = usize::from(first.footprint_bytes > caches[1])
        + usize::from(first.footprint_bytes as f64 > hot.roofs.last_cache_bytes);
    // After a swap, a chain runs along the outer loop, and vectors can follow.
    let vectors =
        hot.flags_for_vectors().is_none() && hot.code.anatomy.paths == 1 && (swaps || hot.code.chains.is_empty());
    let lanes = if vectors { hot.code.widening(&hot.target).min(SURE_LANES) } else { 1.0 };
    let chain = if swaps { 0.0 } else { hot.code.longest_chain() };
    let core = cost::throughput(hot.body(), |_: &LoopInstruction| 1.0 / lanes).max(1.0 / lanes).max(chain);
    let saves = hot
        .saving_at(core, level, observed.arrays.iter().map(moved).sum())
        .filter(|&saves| saves >= 1.0 - 1.0 / WORTHWHILE)?;
    let matters = account.share(&Cause::MISSES) + account.share(&[Cause::CacheConflicts]) >= LEAST_OF_SAMPLES;
    let is_chase = hot.code.chains.iter().any(|chain| chain.summary.kind == ChainKind::PointerChase);
    ((matters || swaps) && !is_chase).then(|| Diagnosis {
        message: format!(
            "The loop steps through {} by {stride} bytes, and uses only {} of them.",
            nouns(&arrays),
            first.element_bytes
        ),
        evidence: format!(
            "An iteration misses the L1 cache {:.1} times and the L2 cache {:.1} times. {}",
            observed.sum.l1(),
            observed.sum.l2(),
            hot.cost_of(&[Cause::CacheBandwidth, Cause::MemoryBandwidth, Cause::MemoryLatency, Cause::CacheConflicts])
        ),
        change: cure.in_words(hot, stride as f64 <= LARGEST_STRUCTURE),
        // Tiles leave the accesses as scattered as they were, only nearer.
        saves: Some(if cure == Cure::Tile {
            saves.min(account.saving_without(&Cause::MISSES, SAVED_BY_TILES))
        } else {
            saves
        }),
        instructions,
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Cure {
    /// With this loop around it, which moves along the rows.
    Swap(usize),
    Tile,
    /// No loop around it can take its place.
    Layout,
}

fn cure(hot: &HotLoop, sparse: &[&TracedStream]) -> Cure {
    let Some(depth) = sparse.iter().filter_map(|stream| stream.column_loop()).min() else { return Cure::Layout };
    // Swapping would only pass the gaps to the other stream.
    let is_row = |stream: &TracedStream| {
        stream.summary.stride == Stride::Unit
            && stream.across.get(depth) > Some(&Induction::Invariant)
            && stream.column_loop() != Some(depth)
    };
    match hot.around().nth(depth) {
        _ if hot.around().take(depth + 1).any(|outer| hot.cannot_swap_with(outer)) => Cure::Layout,
        Some(outer) if !hot.code.moving().any(is_row) => Cure::Swap(outer),
        _ => Cure::Tile,
    }
}

impl Cure {
    fn in_words(self, hot: &HotLoop, may_be_structures: bool) -> String {
        let order = if hot.toolchain().language == Language::Fortran { "first" } else { "last" };
        let of_matrix = match self {
            Self::Swap(outer) => format!(
                "Swap it with {}, so that the innermost loop runs over the {order} index. Statements between the two get loops of their own.",
                hot.name_of_loop(outer)
            ),
            Self::Tile => {
                "Work in tiles of about 16 by 16 elements, or store both arrays in the same order.".to_owned()
            }
            Self::Layout => format!(
                "Store the array transposed, or work on a transposed copy, so that the loop runs over its {order} index."
            ),
        };
        match may_be_structures && self == Self::Layout {
            true => format!(
                "For structures: keep each field that it uses in an array of its own. For a matrix: {}",
                of_matrix.to_lowercase()
            ),
            false => of_matrix,
        }
    }
}

fn by_instructions(hot: &HotLoop) -> Option<Diagnosis> {
    let is_usual = |stream: &&TracedStream| {
        stream.instructions.iter().any(|&index| hot.body().instructions[index].weight >= USUAL)
    };
    let sparse: Vec<(&TracedStream, Sign)> =
        hot.code.moving().filter(is_usual).filter_map(|stream| Some((stream, sign(hot, stream)?))).collect();
    let strongest = sparse.iter().map(|&(_, sign)| sign).reduce(|a, b| if b > a { b } else { a })?;
    let instructions: Vec<usize> = sparse.iter().flat_map(|(stream, _)| stream.instructions.clone()).collect();
    let (share, evidence) = hot.weight_of(&instructions, LEAST_OF_SAMPLES)?;

    let cure = cure(hot, &Vec::from_iter(sparse.iter().map(|&(stream, _)| stream)));
    let (swap, by_field) = (cure.in_words(hot, false), cure.in_words(hot, true));
    let if_one = match hot.toolchain().language {
        Language::Fortran => {
            format!("If the stride is always 1, declare the array `contiguous`. If not: {}", swap.to_lowercase())
        }
        _ => format!("If the stride is always 1, make that a constant. If not: {}", swap.to_lowercase()),
    };
    let variable = "The loop steps through memory by a stride that is set at run time, as down a column of a matrix.";
    let (message, change, wasted) = match strongest {
        Sign::Gap(gap, piece) => (
            format!(
                "The loop uses {} of every {gap:.0} that it passes over, so most of each cache line is fetched for nothing.",
                so_many(piece.round(), "byte")
            ),
            if gap <= LARGEST_STRUCTURE { by_field } else { swap },
            Some(1.0 - piece / gap.min(LINE_BYTES)),
        ),
        Sign::Gather => (
            "The loop's elements lie apart at a regular stride, so its vectors are gathered or scattered one by one."
                .to_owned(),
            by_field,
            Some(1.0 - ELEMENT_BYTES / LINE_BYTES),
        ),
        Sign::Column => (
            "The loop runs down a column of a matrix, and only the loop around it uses the rest of each cache line."
                .to_owned(),
            swap,
            Some(1.0 - ELEMENT_BYTES / LINE_BYTES),
        ),
        Sign::Slow => (variable.to_owned(), if_one, hot.timing.map(|timing| 1.0 - 1.0 / timing.slowness)),
        Sign::Variable => (variable.to_owned(), if_one, None),
    };
    Some(Diagnosis { message, evidence, change, saves: wasted.map(|wasted| share * wasted), instructions })
}

fn sign(hot: &HotLoop, stream: &TracedStream) -> Option<Sign> {
    let gathers = |&index: &usize| hot.body().instructions[index].operation.access.is_some_and(|access| access.gathers);
    match stream.induction {
        Induction::By(stride) if stream.summary.stride == Stride::Constant => {
            // An unrolled loop may hold a pointer for each copy, and these then fill each other's gaps.
            let alike = hot.code.moving().filter(|other| other.induction == stream.induction);
            let used: f64 = alike.map(|other| f64::from(other.summary.used_bytes)).sum();
            let (stride, copies) = ((stride as f64).abs(), f64::from(stream.copies.unwrap_or(1)));
            let piece = f64::from(stream.summary.used_bytes) / copies;
            (used <= SPARSE * stride && piece <= SPARSE * LINE_BYTES).then_some(Sign::Gap(stride / copies, piece))
        }
        Induction::By(_) if hot.code.is_vectorized && !stream.summary.stores => picked(hot, stream),
        Induction::ByUnknown if stream.instructions.iter().all(gathers) => Some(Sign::Gather),
        // Whole vectors at a step that is not known are blocks of a matrix.
        Induction::ByUnknown if stream.summary.used_bytes > 8 => None,
        // Rows may also be reached through pointers.
        Induction::ByUnknown | Induction::FromData if stream.is_column() => Some(Sign::Column),
        Induction::ByUnknown => match hot.timing {
            Some(timing) => (timing.slowness >= if is_for_any_stride(hot) { SLOW_FOR_ANY_STRIDE } else { SLOW })
                .then_some(Sign::Slow),
            None => (!is_for_any_stride(hot)).then_some(Sign::Variable),
        },
        _ => None,
    }
}

/// A compiler may load whole vectors and shuffle the few wanted elements together. The arithmetic shows how few.
fn picked(hot: &HotLoop, stream: &TracedStream) -> Option<Sign> {
    let (mut holding, mut used, mut piece) = (0u128, 0, None);
    // Twice, for what one iteration loads and the next one uses.
    for (round, (at, instruction)) in
        (0..2).flat_map(|round| std::iter::repeat(round).zip(hot.body().instructions.iter().enumerate()))
    {
        let operation = &instruction.operation;
        let inputs = (operation.reads & holding).count_ones() + u32::from(stream.instructions.contains(&at));
        holding &= !operation.writes;
        match instruction.kind() {
            _ if inputs == 0 => {}
            Kind::Copy | Kind::Shuffle if !instruction.stores() => holding |= operation.writes,
            // A blend.
            Kind::VectorLogic if inputs > 1 => holding |= operation.writes,
            kind if kind.is_float_arithmetic() => {
                used += round * inputs * operation.bytes;
                piece = Some(f64::from(operation.element));
            }
            // To narrow integers, or to keep a value for later, is not to drop it.
            _ => return None,
        }
    }
    let (piece, share) = (piece?, f64::from(used) / f64::from(stream.summary.used_bytes));
    (share <= SPARSE).then_some(Sign::Gap(piece / share, piece))
}

/// Code that takes each array's stride as an argument mostly gets 1. At -O3 gfortran has another version for that.
fn is_for_any_stride(hot: &HotLoop) -> bool {
    let toolchain = hot.toolchain();
    let is_variable = hot.code.moving().all(|stream| stream.induction == Induction::ByUnknown);
    match toolchain.language {
        Language::Fortran => {
            !(toolchain.compiler == Compiler::Gcc && matches!(toolchain.optimisation(), Some("3" | "fast")))
        }
        _ => is_variable && hot.code.moving().count() > 1,
    }
}
