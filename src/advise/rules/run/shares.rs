//! How the time of each loop nest divides among a team's threads.
//!
//! A nest ends below a loop that makes calls, since that may be the time loop around the parallel regions. The time of
//! a library's function, or of one outside its loops, goes to the user's loop that makes nearly all the calls.

use std::collections::BTreeMap;

use super::team::{Team, computes};
use super::{LEAST_GAIN, matters, parts_of, stack};
use crate::advise::Finding;
use crate::binary::Control;
use crate::profile::{Function, Profile, RowId};

/// Of a function's time, for one caller to get all of it.
const MOST_CALLS: f64 = 0.8;

/// Code with less of the wall time changes no verdict.
const NEGLIGIBLE: f64 = 0.0005;

/// Of a nest's time. If one thread of each process has it, the nest is serial.
pub const NEARLY_ALL: f64 = 0.95;

pub struct Nest<'a> {
    pub place: RowId,
    /// What it is made of, each less its nested loops.
    parts: Vec<RowId>,
    /// The hottest function that it calls, if that has more time than the nest itself.
    pub callee: Option<usize>,
    /// Several, if the same code ran in several processes.
    pub shares: Vec<Share<'a>>,
}

pub struct Share<'a> {
    pub team: &'a Team,
    /// CPU time by chain of threads.
    pub times: BTreeMap<u32, f64>,
    pub cpu_s: f64,
    pub wall_s: f64,
}

impl Nest<'_> {
    pub fn finding(&self, profile: &Profile, gain_s: f64) -> Option<Finding> {
        let at = || Finding::at(profile, self.place);
        matters(profile, gain_s, LEAST_GAIN).then(|| Finding {
            gain_s: Some(gain_s),
            covers: self.parts.clone(),
            ..at()
        })
    }

    /// "loop" or "function".
    pub fn noun(&self) -> &'static str {
        if self.place.1.is_some() { "loop" } else { "function" }
    }
}

impl Share<'_> {
    /// For each rank, or for the one process, the time of all its threads and that of its busiest.
    pub fn by_rank(&self) -> BTreeMap<Option<u32>, (f64, f64)> {
        let mut ranks: BTreeMap<_, (f64, f64)> = BTreeMap::new();
        for (chain, &time_s) in &self.times {
            let rank = ranks.entry(self.team.chains[chain].rank).or_default();
            *rank = (rank.0 + time_s, rank.1.max(time_s));
        }
        ranks
    }
}

pub fn of<'a>(profile: &Profile, teams: &'a [Team]) -> Vec<Nest<'a>> {
    if teams.is_empty() {
        return Vec::new();
    }
    let callers = calling_loops(profile);
    let mut nests: BTreeMap<RowId, Vec<RowId>> = BTreeMap::new();
    for (number, function) in profile.functions.iter().enumerate().filter(|(_, function)| !function.waiting) {
        for part in parts_of(profile, number) {
            let works = part.1.is_none_or(|index| !function.loops[index].shape.spins);
            if !works || profile.metrics(part).exclusive_wall_s < NEGLIGIBLE * profile.wall_s {
                continue;
            }
            let home = match callers.get(&number) {
                _ if function.user_code && part.1.is_some() => part,
                Some(&caller) => caller,
                None if computes(function) => (number, None),
                None => continue,
            };
            nests.entry(outermost(profile, home)).or_default().push(part);
        }
    }
    nests.into_iter().map(|(place, parts)| nest(profile, teams, place, parts)).collect()
}

fn nest<'a>(profile: &Profile, teams: &'a [Team], place: RowId, parts: Vec<RowId>) -> Nest<'a> {
    let (mut times, mut walls): (BTreeMap<u32, f64>, BTreeMap<usize, f64>) = Default::default();
    for &(number, index) in &parts {
        *walls.entry(number).or_default() += profile.metrics((number, index)).exclusive_wall_s;
        for (thread, time_s) in profile.functions[number].own_thread_times(index) {
            *times.entry(thread).or_default() += time_s;
        }
    }
    let (all_cpu_s, all_wall_s): (f64, f64) = (times.values().sum(), walls.values().sum());
    let share = |team: &'a Team| {
        let of_team = times.iter().filter(|(thread, _)| team.threads.contains(thread));
        let mut times: BTreeMap<u32, f64> = BTreeMap::new();
        of_team
            .for_each(|(&thread, time_s)| *times.entry(profile.threads[thread as usize].chain).or_default() += time_s);
        let cpu_s: f64 = times.values().sum();
        (cpu_s > 0.0).then(|| Share { team, times, cpu_s, wall_s: all_wall_s * cpu_s / all_cpu_s })
    };
    let hottest = walls.iter().max_by(|a, b| a.1.total_cmp(b.1)).map(|(&number, _)| number);
    let callee = hottest.filter(|&number| number != place.0);
    Nest { place, parts, callee, shares: teams.iter().filter_map(share).collect() }
}

fn outermost(profile: &Profile, (number, index): RowId) -> RowId {
    let function = &profile.functions[number];
    let around = |&index: &usize| function.loops[index].shape.parent.filter(|&parent| !calls(function, parent));
    (number, std::iter::successors(index, around).last())
}

/// Outside its nested loops.
fn calls(function: &Function, index: usize) -> bool {
    let Some(graph) = function.structure.as_ref().map(|structure| &structure.graph) else { return false };
    let blocks = graph.loops[index].blocks.iter().map(|&block| &graph.blocks[block]);
    let direct = blocks.filter(|block| block.innermost == Some(index)).flat_map(|block| block.instructions.clone());
    direct.into_iter().any(|at| matches!(graph.instructions[at].control, Control::Call(_)))
}

/// By function.
fn calling_loops(profile: &Profile) -> BTreeMap<usize, RowId> {
    let mut origins: BTreeMap<usize, BTreeMap<Option<RowId>, f64>> = BTreeMap::new();
    for frame in profile.calls.frames.iter().filter(|frame| frame.own_s > 0.0) {
        let Some((callee, _)) = frame.code else { continue };
        let is_users_loop = |&(number, index): &RowId| index.is_some() && profile.function(number).user_code;
        let caller = stack(profile, frame).skip(1).filter_map(|above| above.code).find(is_users_loop);
        *origins.entry(callee).or_default().entry(caller).or_default() += frame.own_s;
    }
    let main_caller = |(callee, times): (usize, BTreeMap<Option<RowId>, f64>)| {
        let total_s: f64 = times.values().sum();
        let caller = times.into_iter().find(|(_, time_s)| *time_s >= MOST_CALLS * total_s)?.0?;
        (caller.0 < profile.functions.len()).then_some((callee, caller))
    };
    origins.into_iter().filter_map(main_caller).collect()
}
