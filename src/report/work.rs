//! What is said of a run's FLOPs as a whole, in the terminal and in the page alike.

use super::columns::Unit;
use super::labels::{counted, figure};
use super::mark::Mark;
use crate::machine::Bandwidth;
use crate::profile::{NoEstimate, Profile, Standing, Total};
use crate::store::FloatingPoint;

/// Loops with less of the wall time of their own would only crowd a table or a chart of work.
pub const LEAST_SHARE: f64 = 0.005;

pub const DISTURBED: &str = "Other work ran while the peaks were measured, so the roofs are less certain.";

/// Sentences, of which the first says how the FLOPs are known. Beside a pointer to `--explain` they have none to
/// `--count`, which that includes.
pub fn notes(profile: &Profile, points_to_count: bool) -> Vec<String> {
    let pointer = if points_to_count { " --count counts them, in a second run." } else { "" };
    let total = match &profile.total {
        Ok(total) => total,
        Err(NoEstimate::NoEvent) => return vec![format!("Not measured.{pointer}")],
        Err(reason) => return vec![format!("Not estimated, since {reason}.{pointer}")],
    };
    let mut hot = profile.hot_loops().into_iter().take(10).map(|(f, l)| &profile.functions[f].loops[l].metrics);
    let masked = hot.any(|metrics| metrics.work.as_ref().is_some_and(|work| work.masked));
    let others = [
        masked.then(|| "Hot loops use masks or predicates, and their lanes count at full width.".to_owned()),
        profile.run.counts.as_ref().map(|counts| subnormals(counts.floating_point)),
    ];
    [amount(total, points_to_count)].into_iter().chain(others.into_iter().flatten()).collect()
}

fn amount(Total { work, covered_pct, missing_pct }: &Total, points_to_count: bool) -> String {
    let Some(flops) = work.flops() else { return "Not known for any sampled code.".to_owned() };
    let mut amount = format!("{}{}", Mark::from(work), figure(Some(flops), Unit::Amount));
    if work.int_ops > flops {
        amount += &format!(
            " (and {}{} integer vector operations)",
            Mark::from(work),
            figure(Some(work.int_ops), Unit::Amount)
        );
    }
    let share = format!("in the code that has {covered_pct:.1} % of the CPU time");
    match (work.estimate, work.partial) {
        (Some(_), _) => {
            let pointer = if points_to_count { "; --count is exact" } else { "" };
            format!("{amount} {share}. ~ marks estimates from samples of instructions{pointer}.")
        }
        (None, true) => {
            let why = missing_pct.map(|pct| format!(": code that may compute has another {pct:.1} %"));
            format!("{amount} counted, {share}. ? marks counts that may be partial{}.", why.unwrap_or_default())
        }
        (None, false) => format!("{amount} counted, {share}."),
    }
}

fn subnormals(status: FloatingPoint) -> String {
    let seen = match status.subnormal_operands {
        Some(true) => "Subnormal operands occurred",
        Some(false) => "No subnormal operand occurred",
        None if status.underflow && !status.flush_to_zero => "Results underflowed, so subnormal operands are likely",
        None if status.underflow => "Results underflowed",
        None => "No result underflowed",
    };
    let mode = match (status.flush_to_zero, status.operands_as_zero) {
        (true, true) => "on",
        (true, false) => "on for results only",
        (false, true) => "on for operands only",
        (false, false) => "off",
    };
    format!("{seen}; flush-to-zero was {mode}.")
}

pub fn level_name(bandwidth: &Bandwidth) -> String {
    bandwidth.cache.map_or_else(|| "memory".to_owned(), |level| format!("L{level}"))
}

/// As "83 % of the memory roof for 2 cores".
pub fn verdict(standing: &Standing) -> String {
    let roof =
        standing.level.map_or_else(|| "compute".to_owned(), |level| level_name(&standing.roofs.bandwidths[level]));
    let mark = if standing.traffic.is_empty() { Mark::Exact } else { Mark::Estimate };
    format!("{mark}{:.0} % of the {roof} roof for {}", standing.pct, counted(standing.roofs.cores, "core"))
}
