//! Code that one thread runs while the others have nothing to do.

use super::of_the_run;
use super::shares::{NEARLY_ALL, Nest, Share};
use super::team::{is_parallel_region, uses_openmp};
use crate::advise::Finding;
use crate::advise::toolchain::{Language, Toolchain};
use crate::anatomy::{ChainKind, anatomy_of};
use crate::profile::{Profile, RowId};
use crate::store::DependenceKind;

/// The mean number of threads that work meanwhile, itself too, where one thread has it all and where they take turns.
const MOST_CONCURRENCY: [f64; 2] = [1.25, 1.1];
const BLURRED_CONCURRENCY: f64 = 1.75;

/// Where the busiest thread has more, the threads do not take turns: their shares are unequal.
const MOST_IN_TURNS: f64 = 0.75;

/// A loop that takes so many times the serial time with its callees also calls parallel code.
const DRIVES: f64 = 1.5;

#[derive(Clone, Copy, PartialEq)]
enum Serialisation {
    OneThread,
    /// One thread of each of so many ranks.
    InEachRank(usize),
    InTurns,
}

pub fn judge(profile: &Profile, nest: &Nest) -> Option<Finding> {
    // There the others may have been on their way, without a CPU.
    let is_region = is_parallel_region(&profile.functions[nest.place.0]);
    let sure = nest.shares.iter().filter(|share| !(is_region && share.team.is_disturbed));
    let serial = sure.filter_map(|share| Some((share, serialisation(share)?)));
    let gain = |(share, serialisation): (&Share, Serialisation)| {
        let busy = if let Serialisation::InEachRank(ranks) = serialisation { ranks } else { 1 };
        share.wall_s * (1.0 - busy as f64 / share.team.width as f64)
    };
    let finding =
        nest.finding(profile, serial.clone().map(gain).sum()).filter(|_| !is_sequential(profile, nest.place))?;
    let wall_s = of_the_run(profile, serial.clone().map(|(share, _)| share.wall_s).sum());
    let (share, serialisation) = serial.max_by(|a, b| a.0.wall_s.total_cmp(&b.0.wall_s))?;
    let (noun, width) = (nest.noun(), share.team.width);
    let worker = if share.team.ranks == width { "rank" } else { "thread" };
    let message = match serialisation {
        Serialisation::OneThread => format!("One {worker} of {width} runs this {noun}, and no other works meanwhile."),
        Serialisation::InEachRank(ranks) => {
            format!("One thread of each rank runs this {noun}, so that {ranks} of {width} threads work.")
        }
        Serialisation::InTurns => format!("The {width} {worker}s run this {noun} one at a time."),
    };
    let calls = nest.callee.map(|callee| format!(", with its calls of {}", profile.functions[callee].short_name));
    let evidence = format!(
        "It takes {wall_s}{}. The gain is that of sharing it perfectly among {width} {worker}s.",
        calls.unwrap_or_default()
    );
    Some(Finding { message, evidence, change: change(profile, nest, share, serialisation), ..finding })
}

/// Whether each iteration of the nest's outermost loop is known to need the one before, and each loop inside it too.
fn is_sequential(profile: &Profile, (number, index): RowId) -> bool {
    let (Some(index), function) = (index, &profile.functions[number]) else { return false };
    let inner =
        Vec::from_iter((0..function.loops.len()).filter(|&other| function.loops[other].shape.parent == Some(index)));
    let has_recurrence = || {
        let chains = anatomy_of(profile, (number, index)).map_or(Vec::new(), |anatomy| anatomy.chains);
        // A random generator, or a counter that steps under a condition, can be given to each thread.
        chains.iter().any(|chain| {
            chain.kind == ChainKind::PointerChase || chain.kind == ChainKind::Recurrence && chain.through_memory
        })
    };
    let seen = function.traced.as_ref().and_then(|traced| Some((traced.trace, traced.of_loop(function, index)?)));
    let feeds_itself = seen.is_some_and(|(trace, seen)| {
        // A variable that is added to is a reduction.
        let moves = |at| {
            trace.accesses.get(&at).is_some_and(|access| access.stride != 0 && 2 * access.at_stride > access.steps)
        };
        seen.dependences.iter().any(|found| found.kind == DependenceKind::Flow && found.from.is_some_and(moves))
    });
    let is_hot = |&&other: &&usize| function.loops[other].metrics.wall_s >= function.loops[index].metrics.wall_s / 2.0;
    (feeds_itself || has_recurrence())
        && inner.iter().filter(is_hot).all(|&other| is_sequential(profile, (number, Some(other))))
}

fn serialisation(share: &Share) -> Option<Serialisation> {
    let (team, ranks) = (share.team, share.by_rank());
    let busiest = share.times.values().copied().fold(0.0, f64::max) / share.cpu_s;
    let of_each_rank = ranks.values().map(|times| times.1).sum::<f64>() / share.cpu_s;
    let concurrency = share.cpu_s / share.wall_s;
    // Short phases blur who worked when. Then it suffices that the others waited for as long.
    let others = team.chains.iter().filter(|(chain, _)| !share.times.contains_key(chain));
    let waiting_s: f64 = others.map(|(_, other)| other.waiting_s).sum();
    let is_blurred = concurrency <= BLURRED_CONCURRENCY && waiting_s >= share.cpu_s * (team.width - 1) as f64;
    if busiest >= NEARLY_ALL && (concurrency <= MOST_CONCURRENCY[0] || is_blurred) {
        Some(Serialisation::OneThread)
    } else if of_each_rank >= NEARLY_ALL && ranks.len() == team.ranks && team.width >= 2 * team.ranks {
        (concurrency <= MOST_CONCURRENCY[0] * team.ranks as f64).then_some(Serialisation::InEachRank(team.ranks))
    } else {
        (busiest <= MOST_IN_TURNS && concurrency <= MOST_CONCURRENCY[1] && !team.is_disturbed)
            .then_some(Serialisation::InTurns)
    }
}

fn change(profile: &Profile, nest: &Nest, share: &Share, serialisation: Serialisation) -> String {
    let function = &profile.functions[nest.place.0];
    let with_callees_s = profile.metrics(nest.place).with_callees.map_or(0.0, |total| total.cpu_s);
    // Such a loop also calls the parallel code, and its own iterations are the program's steps.
    let drives = nest.callee.is_some() && with_callees_s > DRIVES * share.cpu_s;
    let language = Toolchain::of(function).language;
    let how = match serialisation {
        Serialisation::InTurns if share.team.ranks == share.team.width => {
            return "Let each rank do its part without waiting for the one before it.".to_owned();
        }
        Serialisation::InTurns => {
            return "Take it out of the lock, `critical` or `single` that holds it: let each thread work on data of \
                    its own, and combine the results afterwards."
                .to_owned();
        }
        Serialisation::OneThread if share.team.ranks > 1 => return "Divide its work among the ranks.".to_owned(),
        _ if is_parallel_region(function) => {
            return "It is in a parallel region already: take it out of `master` or `single`, check its `if` and \
                    `num_threads`, or give the threads smaller chunks, as with `schedule(dynamic)`."
                .to_owned();
        }
        _ if !function.user_code => return "Use a threaded build of the library, or divide the calls.".to_owned(),
        _ if drives || nest.place.1.is_none() => return "Divide the work of these calls among the threads.".to_owned(),
        _ if language == Language::Rust => ", as rayon's `par_iter` does",
        _ if !uses_openmp(profile) || !Toolchain::of(function).has_openmp() => "",
        _ if language == Language::Fortran => ": put `!$omp parallel do` before it, with `reduction` for sums",
        _ => ": put `#pragma omp parallel for` before it, with `reduction` for sums",
    };
    format!("If its iterations are independent, divide them among the threads{how}.")
}
