//! A loop with a branch that the core cannot predict.

use super::hot_loop::{Diagnosis, HotLoop, RARE};
use crate::advise::toolchain::Language;
use crate::anatomy::{Block, Cause, ChainKind, Stride};
use crate::binary::{Control, Kind};

/// Of the loop's time.
const LEAST_SHARE: f64 = 0.25;

/// Of the worst branch's mispredictions, for another to be marked too.
const NOTABLE: f64 = 0.2;

/// Doing both sides of a branch is cheap if it adds no more instructions than this.
const SHORT_SIDE: usize = 16;

/// In an iteration.
const FEW_MISSES: f64 = 0.02;

/// Instructions in a cycle.
const USUAL_ISSUE: f64 = 4.0;

/// Of the mispredictions' time, what stays as the cost of choosing without a branch.
const COST_OF_CHOOSING: f64 = 0.25;

pub fn judge(hot: &HotLoop) -> Option<Diagnosis> {
    let (observed, account) =
        (hot.observed?, hot.account.filter(|found| found.share(&[Cause::Branches]) >= LEAST_SHARE)?);
    let (body, missed) = (hot.body(), |index: usize| observed.misses[index].mispredictions);
    let worst = (0..body.instructions.len()).max_by(|&a, &b| missed(a).total_cmp(&missed(b)))?;
    let instructions =
        Vec::from_iter((0..body.instructions.len()).filter(|&index| missed(index) >= NOTABLE * missed(worst)));
    let branch = &body.instructions[worst];
    let is_switch = hot.structure.graph.instructions[branch.at].control == Control::IndirectJump;
    // Its own last branch, with the one that a compiler copies to the end of each path.
    let ends_the_loop =
        branch.exits && body.blocks.iter().any(|block| block.repeats && block.instructions.contains(&worst));
    let sides = body.sides_of(worst);
    let skipped = Vec::from_iter(sides.iter().flat_map(|side| &body.instructions[side.instructions.clone()]));
    let is_pure = sides.iter().all(|side| !side.instructions.is_empty())
        && skipped.iter().all(|found| found.weight < RARE || !matches!(found.kind(), Kind::Call | Kind::Special));
    let is_chained = hot.code.chains.iter().any(|chain| chain.summary.kind != ChainKind::Reduction);
    // The test may be what keeps a division or a load from faulting.
    let is_safe_anyway = |side: &Block| {
        side.instructions.clone().all(|index| {
            let found = &body.instructions[index];
            let is_plain = found.stays
                || hot
                    .code
                    .moving()
                    .any(|stream| stream.summary.stride == Stride::Unit && stream.instructions.contains(&index));
            found.kind() != Kind::IntegerDivide && (found.operation.access.is_none() || is_plain)
        })
    };
    // A search that guesses has its next miss on the way, and one without a branch does not.
    let guesses_ahead = is_chained && observed.sum.l2() >= FEW_MISSES;
    let share_of_marked = instructions.iter().map(|&index| missed(index)).sum::<f64>() / observed.sum.mispredictions;
    let saved = account.saving_without(&[Cause::Branches], share_of_marked * (1.0 - COST_OF_CHOOSING));
    let select = match hot.toolchain().language {
        Language::Fortran => "`merge`, `min` or `max`",
        Language::C | Language::Cpp => "arithmetic on the condition, `fmin` or a mask",
        _ => "arithmetic on the condition, `min` or `max`",
    };
    let (what, change, saves) = match () {
        () if is_switch => ("jump of the `switch`", "Sort or group the work by its case, so that the same case comes many times in a row.".to_owned(), None),
        () if ends_the_loop || branch.exits && !body.is_simple => (
            "end of the loop",
            "Its number of iterations keeps changing: group the work by that number, or join many short runs of the loop into one long one.".to_owned(),
            None,
        ),
        () if branch.exits => ("way out of the loop", "Sort the work so that it ends alike many times in a row, or test several elements at once.".to_owned(), None),
        () if is_pure && skipped.len() <= SHORT_SIDE && sides.iter().all(|side| is_safe_anyway(side)) && !guesses_ahead => {
            let added = skipped.iter().map(|found| (branch.weight - found.weight).max(0.0)).sum::<f64>() / USUAL_ISSUE;
            // A chain then runs through the comparison too.
            let saves = Some(saved - added / account.cycles).filter(|&saves| saves > 0.0 && !is_chained);
            ("branch", format!("Compute both sides and choose the result without a branch, by {select}. Or sort the data by the condition."), saves)
        }
        () if body.is_simple && !is_chained => (
            "branch",
            "Split the loop: first list the elements that pass the test, without a branch, as in `list[n] = i; n += test`, and then do the work for that list.".to_owned(),
            is_pure.then_some(saved),
        ),
        () => ("branch", "Sort or group the work, so that the test comes out alike many times in a row.".to_owned(), None),
    };
    Some(Diagnosis {
        message: format!(
            "The core cannot predict the {what}{}, and throws work away each time that it guesses wrong.",
            hot.at_line(worst)
        ),
        evidence: format!(
            "A model of the predictor misses it {:.0} % of the time, and has {:.2} mispredictions in an iteration. {}",
            100.0 * missed(worst) / branch.weight.max(missed(worst)),
            observed.sum.mispredictions,
            hot.cost_of(&[Cause::Branches])
        ),
        change,
        saves,
        instructions,
    })
}
