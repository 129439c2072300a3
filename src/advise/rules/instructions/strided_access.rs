//! A loop that uses little of each cache line that it fetches.

use super::hot_loop::{Diagnosis, HotLoop, USUAL};
use super::stride_cure::cure;
use super::traced_strides;
use crate::advise::rules::so_many;
use crate::advise::toolchain::{Compiler, Language};
use crate::anatomy::{Induction, Stride, TracedStream};
use crate::binary::Kind;

pub const LINE_BYTES: f64 = 64.0;

/// The most of a line that a stream may use.
pub const SPARSE: f64 = 0.25;

/// The share of the loop's samples that the accesses must have.
pub const LEAST_OF_SAMPLES: f64 = 0.4;

/// In bytes. A larger gap is taken for the row of a matrix.
pub const LARGEST_STRUCTURE: f64 = 4.0 * LINE_BYTES;

/// What is assumed where the stride is not known.
const ELEMENT_BYTES: f64 = 8.0;

/// A loop that takes so many times its bound has no stride of 1. Code that is written for any stride must take more.
const SLOW: f64 = 2.0;
const SLOW_FOR_ANY_STRIDE: f64 = 3.0;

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
    hot.observed.map_or_else(|| by_instructions(hot), |observed| traced_strides::judge(hot, observed))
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
