//! Code that one thread runs while the others have nothing to do.

use super::of_the_run;
use super::shares::{Nest, Share};
use super::team::{is_parallel_region, uses_openmp};
use crate::advise::Finding;
use crate::advise::toolchain::{Language, Toolchain};
use crate::profile::Profile;

/// Of the time, on one thread of each process.
pub const NEARLY_ALL: f64 = 0.95;

/// The mean number of threads that work meanwhile, itself too, where one thread has it all and where they take turns.
const MOST_COMPANY: [f64; 2] = [1.25, 1.1];
const BLURRED_COMPANY: f64 = 1.75;

/// Where the busiest thread has more, the threads do not take turns: their shares are unequal.
const MOST_IN_TURNS: f64 = 0.75;

#[derive(Clone, Copy, PartialEq)]
enum Manner {
    OneThread,
    /// One thread of each of so many ranks.
    InEachRank(usize),
    InTurns,
}

pub fn judge(profile: &Profile, nest: &Nest) -> Option<Finding> {
    // There the others may have been on their way, without a CPU.
    let is_region = is_parallel_region(&profile.functions[nest.place.0]);
    let sure = nest.shares.iter().filter(|share| !(is_region && share.team.is_disturbed));
    let serial = sure.filter_map(|share| Some((share, manner(profile, share)?)));
    let gain = |(share, manner): (&Share, Manner)| {
        let busy = if let Manner::InEachRank(ranks) = manner { ranks } else { 1 };
        share.wall_s * (1.0 - busy as f64 / share.team.width as f64)
    };
    let finding = nest.finding("serial-code", profile, serial.clone().map(gain).sum())?;
    let wall_s = of_the_run(profile, serial.clone().map(|(share, _)| share.wall_s).sum());
    let (share, manner) = serial.max_by(|a, b| a.0.wall_s.total_cmp(&b.0.wall_s))?;
    let (noun, width) = (nest.noun(), share.team.width);
    let worker = if share.team.ranks == width { "rank" } else { "thread" };
    let message = match manner {
        Manner::OneThread => format!("One {worker} of {width} runs this {noun}, and no other works meanwhile."),
        Manner::InEachRank(ranks) => {
            format!("One thread of each rank runs this {noun}, so that {ranks} of {width} threads work.")
        }
        Manner::InTurns => format!("The {width} {worker}s run this {noun} one at a time."),
    };
    let calls = nest.callee.map(|callee| format!(", with its calls of {}", profile.functions[callee].short_name));
    let evidence = format!(
        "It takes {wall_s}{}. The gain is that of sharing it perfectly among {width} {worker}s.",
        calls.unwrap_or_default()
    );
    Some(Finding { message, evidence, change: change(profile, nest, share, manner), ..finding })
}

fn manner(profile: &Profile, share: &Share) -> Option<Manner> {
    let (team, ranks) = (share.team, share.by_rank(profile));
    let busiest = share.times.values().copied().fold(0.0, f64::max) / share.cpu_s;
    let of_each_rank = ranks.values().map(|own| own.1).sum::<f64>() / share.cpu_s;
    let company = share.cpu_s / share.wall_s;
    // Short phases blur who worked when. Then it suffices that the others waited for as long.
    let others = team.threads.iter().filter(|thread| !share.times.contains_key(thread));
    let waiting_s: f64 = others.map(|&thread| profile.threads[thread as usize].waiting_s).sum();
    let is_blurred = company <= BLURRED_COMPANY && waiting_s >= share.cpu_s * (team.width - 1) as f64;
    if busiest >= NEARLY_ALL && (company <= MOST_COMPANY[0] || is_blurred) {
        Some(Manner::OneThread)
    } else if of_each_rank >= NEARLY_ALL && ranks.len() == team.ranks && team.width >= 2 * team.ranks {
        (company <= MOST_COMPANY[0] * team.ranks as f64).then_some(Manner::InEachRank(team.ranks))
    } else {
        (busiest <= MOST_IN_TURNS && company <= MOST_COMPANY[1] && !team.is_disturbed).then_some(Manner::InTurns)
    }
}

fn change(profile: &Profile, nest: &Nest, share: &Share, manner: Manner) -> String {
    let function = &profile.functions[nest.place.0];
    let with_callees_s = profile.metrics(nest.place).with_callees.map_or(0.0, |total| total.cpu_s);
    // Such a loop also calls the parallel code, and its own iterations are the program's steps.
    let drives = nest.callee.is_some() && with_callees_s > 1.5 * share.cpu_s;
    let language = Toolchain::of(function).language;
    let how = match manner {
        Manner::InTurns if share.team.ranks == share.team.width => {
            return "Let each rank do its part without waiting for the one before it.".to_owned();
        }
        Manner::InTurns => {
            return "Take it out of the lock, `critical` or `single` that holds it: let each thread work on data of \
                    its own, and combine the results afterwards."
                .to_owned();
        }
        Manner::OneThread if share.team.ranks > 1 => return "Divide its work among the ranks.".to_owned(),
        _ if is_parallel_region(function) => {
            return "It is in a parallel region already: take it out of `master` or `single`, check its `if` and \
                    `num_threads`, or give the threads smaller chunks, as with `schedule(dynamic)`."
                .to_owned();
        }
        _ if !function.user_code => return "Use a threaded build of the library, or divide the calls.".to_owned(),
        _ if drives || nest.place.1.is_none() => return "Divide the work of these calls among the threads.".to_owned(),
        _ if language == Language::Rust => ", as rayon's `par_iter` does",
        _ if !uses_openmp(profile) => "",
        _ if language == Language::Fortran => ": put `!$omp parallel do` before it, with `reduction` for sums",
        _ => ": put `#pragma omp parallel for` before it, with `reduction` for sums",
    };
    format!("If its iterations are independent, divide them among the threads{how}.")
}
