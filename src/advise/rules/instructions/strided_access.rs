//! A loop that uses little of each cache line that it fetches.

use super::case::{Case, Diagnosis};
use crate::advise::anatomy::{Flow, Motion};
use crate::advise::model::Stride;
use crate::advise::toolchain::{Compiler, Language};
use crate::binary::Kind;

const LINE_BYTES: f64 = 64.0;

/// The most of a line that a stream may use.
const SPARSE: f64 = 0.25;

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

pub fn judge(case: &Case) -> Option<Diagnosis> {
    let is_usual = |flow: &&Flow| flow.steps.iter().any(|&step| case.body().steps[step].weight >= 0.3);
    let sparse: Vec<(&Flow, Sign)> =
        case.found.moving().filter(is_usual).filter_map(|flow| Some((flow, sign(case, flow)?))).collect();
    let strongest = sparse.iter().map(|own| own.1).reduce(|a, b| if b > a { b } else { a })?;
    let steps: Vec<usize> = sparse.iter().flat_map(|(flow, _)| flow.steps.clone()).collect();
    let (share, evidence) = case.weight_of(&steps, 0.4).filter(|_| !case.calls())?;

    let order = if case.toolchain().language == Language::Fortran { "first" } else { "last" };
    // Swapping would only pass the gaps to the other stream.
    let is_row = |flow: &Flow| {
        flow.stream.stride == Stride::Unit && flow.across.first() > Some(&Motion::Fixed) && !flow.is_column()
    };
    let transposes = case.found.moving().any(is_row) && sparse.iter().any(|(flow, _)| flow.is_column());
    let swap = match transposes {
        true => "Work in tiles of about 16 by 16 elements, or store both arrays in the same order.".to_owned(),
        false => {
            format!("Swap the loops, so that the innermost one runs over the {order} index, or transpose the array.")
        }
    };
    let by_field = format!(
        "For structures: keep each field that it uses in an array of its own. For a matrix: {}",
        swap.to_lowercase()
    );
    let if_one = match case.toolchain().language {
        Language::Fortran => {
            format!("If the stride is always 1, declare the array `contiguous`. If not: {}", swap.to_lowercase())
        }
        _ => format!("If the stride is always 1, make that a constant. If not: {}", swap.to_lowercase()),
    };
    let variable = "The loop steps through memory by a stride that is set at run time, as down a column of a matrix.";
    let (message, change, wasted) = match strongest {
        Sign::Gap(gap, piece) => (
            format!(
                "The loop uses {piece:.0} bytes of every {gap:.0} that it passes over, so most of each cache line is fetched for nothing."
            ),
            if gap <= 4.0 * LINE_BYTES { by_field } else { swap },
            Some(1.0 - piece / gap.min(LINE_BYTES)),
        ),
        Sign::Gather => (
            "The loop's elements lie apart at a regular stride, so its vectors are gathered or scattered one by one."
                .to_owned(),
            by_field,
            Some(1.0 - 8.0 / LINE_BYTES),
        ),
        Sign::Column => (
            "The loop runs down a column of a matrix, and only the loop around it uses the rest of each cache line."
                .to_owned(),
            swap,
            Some(1.0 - 8.0 / LINE_BYTES),
        ),
        Sign::Slow => (variable.to_owned(), if_one, case.timing.map(|timing| 1.0 - 1.0 / timing.slowness)),
        Sign::Variable => (variable.to_owned(), if_one, None),
    };
    Some(Diagnosis { message, evidence, change, saves: wasted.map(|wasted| share * wasted), steps })
}

fn sign(case: &Case, flow: &Flow) -> Option<Sign> {
    let gathers = |&step: &usize| case.body().steps[step].operation.access.is_some_and(|own| own.gathers);
    match flow.motion {
        Motion::By(step) if flow.stream.stride == Stride::Constant => {
            // An unrolled loop may hold a pointer for each copy, and these then fill each other's gaps.
            let alike = case.found.moving().filter(|other| other.motion == flow.motion);
            let used: f64 = alike.map(|other| f64::from(other.stream.used_bytes)).sum();
            let (step, copies) = ((step as f64).abs(), f64::from(flow.copies.unwrap_or(1)));
            let piece = f64::from(flow.stream.used_bytes) / copies;
            (used <= SPARSE * step && piece <= SPARSE * LINE_BYTES).then_some(Sign::Gap(step / copies, piece))
        }
        Motion::By(_) if case.found.is_vectorized && !flow.stream.stores => picked(case, flow),
        Motion::ByUnknown if flow.steps.iter().all(gathers) => Some(Sign::Gather),
        // Whole vectors at a step that is not known are blocks of a matrix.
        Motion::ByUnknown if flow.stream.used_bytes > 8 => None,
        // Rows may also be reached through pointers.
        Motion::ByUnknown | Motion::FromData if flow.is_column() => Some(Sign::Column),
        Motion::ByUnknown => match case.timing {
            Some(timing) => (timing.slowness >= if is_for_any_stride(case) { 3.0 } else { 2.0 }).then_some(Sign::Slow),
            None => (!is_for_any_stride(case)).then_some(Sign::Variable),
        },
        _ => None,
    }
}

/// A compiler may load whole vectors and shuffle the few wanted elements together. The arithmetic shows how few.
fn picked(case: &Case, flow: &Flow) -> Option<Sign> {
    let (mut holding, mut used, mut piece) = (0u128, 0, None);
    // Twice, for what one iteration loads and the next one uses.
    for (round, (at, step)) in
        (0..2).flat_map(|round| std::iter::repeat(round).zip(case.body().steps.iter().enumerate()))
    {
        let operation = &step.operation;
        let inputs = (operation.reads & holding).count_ones() + u32::from(flow.steps.contains(&at));
        holding &= !operation.writes;
        match step.kind() {
            _ if inputs == 0 => {}
            Kind::Copy | Kind::Shuffle if !step.stores() => holding |= operation.writes,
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
    let (piece, share) = (piece?, f64::from(used) / f64::from(flow.stream.used_bytes));
    (share <= SPARSE).then_some(Sign::Gap(piece / share, piece))
}

/// Code that takes each array's stride as an argument mostly gets 1. At -O3 gfortran has another version for that.
fn is_for_any_stride(case: &Case) -> bool {
    let toolchain = case.toolchain();
    let is_variable = case.found.moving().all(|flow| flow.motion == Motion::ByUnknown);
    match toolchain.language {
        Language::Fortran => {
            !(toolchain.compiler == Compiler::Gcc && matches!(toolchain.optimisation(), Some("3" | "fast")))
        }
        _ => is_variable && case.found.moving().count() > 1,
    }
}
