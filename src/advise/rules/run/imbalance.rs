//! Parallel code of which one thread or rank has more than its share, while the others wait.

use super::shares::{NEARLY_ALL, Nest, Share};
use super::team::is_parallel_region;
use crate::advise::Finding;
use crate::profile::Profile;

/// The longest time over the mean.
const LEAST_IMBALANCE: f64 = 1.1;

/// Standard deviations of the sampling's noise by which the longest must exceed the mean.
const SIGNIFICANT: f64 = 3.0;

/// A nest may have had up to so many times its share of the time in which threads were kept off their CPU.
const PREEMPTION_BIAS: f64 = 2.0;

/// By this factor at most do short phases shrink the time that a nest seems to lose.
const MOST_UNDERESTIMATE: f64 = 5.0;

/// Of the busiest thread's lead, what must show as lost wall time.
const LEAST_LOST: f64 = 0.5;

pub fn judge(profile: &Profile, nest: &Nest) -> Option<Finding> {
    let uneven = nest.shares.iter().filter_map(|share| Some((share, loss_s(profile, share)?)));
    let finding = nest.finding(profile, uneven.clone().map(|(_, loss_s)| loss_s).sum())?;
    let (share, _) = uneven.max_by(|a, b| a.1.total_cmp(&b.1))?;
    let (team, noun) = (share.team, nest.noun());
    let (&chain, &most_s) = share.times.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
    let (rank, (rank_s, _)) = share.by_rank().into_iter().max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
    let excess = |most_s: f64, count: usize| most_s * count as f64 / share.cpu_s - 1.0;
    let (worker, number, most_s, count, change) = match rank {
        Some(rank) if excess(rank_s, team.ranks) >= excess(most_s, team.width) / 2.0 => {
            ("rank", rank, rank_s, team.ranks, "Divide the problem among the ranks by its cost, not by its size.")
        }
        _ => {
            let change = match is_parallel_region(&profile.functions[nest.place.0]) {
                true => {
                    "If some iterations cost more, add `schedule(dynamic)` to the parallel loop, with a chunk size if they are \
                         short. If not, let each thread keep to the same data in every loop."
                }
                false => "Cut the work into many more pieces than threads, and let each thread take the next one.",
            };
            let threads = team.threads.iter().map(|&thread| &profile.threads[thread as usize]);
            let busiest =
                threads.filter(|thread| thread.chain == chain).max_by(|a, b| a.time_s.total_cmp(&b.time_s))?;
            ("thread", busiest.record.tid, most_s, team.width, change)
        }
    };
    let mean_s = share.cpu_s / count as f64;
    Some(Finding {
        message: format!(
            "The {worker}s spend unequal times in this {noun}: the slowest takes {:.2} times the mean.",
            most_s / mean_s
        ),
        evidence: format!(
            "The {count} {worker}s spend {mean_s:.2} s of CPU time in it on average, and {worker} {number} spends \
             {most_s:.2} s. The others have no other work meanwhile."
        ),
        change: change.to_owned(),
        ..finding
    })
}

/// Unequal times cost nothing where the others do other work meanwhile, and then its wall time is no longer for them.
fn loss_s(profile: &Profile, share: &Share) -> Option<f64> {
    let width = share.team.width as f64;
    let (&leader, &most_s) = share.times.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
    // Threads that take their work from a queue do less of it while they are kept off their CPU.
    let others = share.times.keys().filter(|&&chain| chain != leader);
    let held_back_s = others.map(|chain| share.team.chains[chain].preempted_s).sum::<f64>() / width;
    let mean_s = share.cpu_s / width;
    let lead_s = most_s - mean_s - held_back_s * (PREEMPTION_BIAS * share.wall_s / profile.wall_s).min(1.0);
    let noise_s = (mean_s / profile.rate_hz()).sqrt();
    // With more threads than work at once, their totals do not say who waited for whom.
    let is_one_shift = share.times.len() <= share.team.width;
    let is_shared = share.times.values().all(|&time_s| time_s < NEARLY_ALL * share.cpu_s);
    let is_real = lead_s >= (SIGNIFICANT * noise_s).max((LEAST_IMBALANCE - 1.0) * mean_s);
    // Where phases are about as long as a sampling period, the nest's wall time is less sure than the threads' totals.
    let working = || share.times.keys().map(|chain| share.team.chains[chain].working_s());
    let overall_s = working().fold(0.0, f64::max) - working().sum::<f64>() / width;
    let stretch_s = share.wall_s - mean_s;
    let loss_s = lead_s.min(stretch_s.max(overall_s.min(MOST_UNDERESTIMATE * stretch_s)));
    (is_one_shift && is_shared && !share.team.is_disturbed && is_real && loss_s >= LEAST_LOST * lead_s)
        .then_some(loss_s)
}
