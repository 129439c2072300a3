//! Time that changed rows between two builds without getting any shorter: a loop that became a call of `memcpy`, a
//! function that only one build inlines, a loop that was unrolled into its caller's. Such a change is never a win.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::matching::{LineTimes, Matched, Matching};
use super::rows::Table;
use super::{Row, Side, Verdict};

/// A change counts as moved if work that moved explains this share of it.
const MOVED_SHARE: f64 = 0.25;

/// The calls of a function that lost fewer sampling periods are not looked at.
const FEWEST_PERIODS: f64 = 3.0;

/// One of the two builds.
struct Build<'m> {
    run: &'m Matched<'m>,
    /// Exclusive, for each row.
    times: Vec<f64>,
    lines: LineTimes,
}

/// Work that one row has in the first build and another row in the second, with the seconds that it takes in each.
type Transfer = (u32, u32, [f64; 2]);

pub fn mark(table: &mut Table, matching: &Matching, sides: &[Side]) {
    let build = |side: &Side| {
        let run = &matching.runs[side.typical_run()];
        Build { run, times: run.own_times(matching.rows), lines: matching.line_times(side.typical_run()) }
    };
    let reference = build(&sides[0]);
    let of_side = |side: &Side| {
        if is_same_code(reference.run, &matching.runs[side.typical_run()]) {
            return Vec::new();
        }
        let (other, least_s) = (build(side), FEWEST_PERIODS * side.period_s());
        let back = transfers(&other, &reference, least_s)
            .into_iter()
            .map(|(from, to, [here_s, there_s])| (to, from, [there_s, here_s]));
        transfers(&reference, &other, least_s).into_iter().chain(back).collect()
    };
    let all: Vec<Vec<Transfer>> = sides[1..].par_iter().map(of_side).collect();
    for (side, transfers) in (1..).zip(all) {
        judge(table, side, &transfers);
    }
}

/// Whether the user's code is from the same builds, so that nothing can have moved.
fn is_same_code(a: &Matched, b: &Matched) -> bool {
    let builds = |run: &Matched| -> FxHashSet<u32> {
        let functions = run.profile.functions.iter().zip(&run.claims);
        functions.filter(|(function, _)| function.user_code).map(|(_, claim)| claim.module.build).collect()
    };
    builds(a) == builds(b)
}

fn transfers(from: &Build, to: &Build, least_s: f64) -> Vec<Transfer> {
    let mut transfers = into_calls(from, to, least_s);
    // A loop that has gone left its work in whatever was around it.
    let is_gone = |row: u32| to.times[row as usize] == 0.0;
    for part in from.run.parts().filter(|&part| part.1.is_some() && is_gone(from.run.row_of(part))) {
        let around = from.run.around(part).map(|outer| from.run.row_of(outer));
        let heir = around.reduce(|inner, outer| if is_gone(inner) { outer } else { inner });
        transfers.extend(
            heir.map(|heir| (from.run.row_of(part), heir, [from.run.profile.metrics(part).exclusive_wall_s; 2])),
        );
    }
    // A loop that is still there may have left some: its remainder, unrolled into the loop around it.
    for (home, here, there) in from.lines.against(&to.lines).filter(|(home, ..)| !is_gone(*home)) {
        let before_s = |row: u32| here.iter().find(|(known, _)| *known == row).map_or(0.0, |(_, time_s)| *time_s);
        let strays = there.iter().filter(|(row, _)| *row != home);
        transfers.extend(strays.map(|&(row, time_s)| (home, row, [time_s - before_s(row); 2])));
    }
    transfers.retain(|(.., [time_s, _])| *time_s > 0.0);
    transfers
}

/// From code that calls a function in the second build only, to that function.
fn into_calls(from: &Build, to: &Build, least_s: f64) -> Vec<Transfer> {
    let mut shrunk_s: FxHashMap<u32, f64> = FxHashMap::default();
    let rows: FxHashSet<(u32, u32)> =
        from.run.parts().map(|part| (from.run.function_of(part), from.run.row_of(part))).collect();
    for &(function, row) in &rows {
        *shrunk_s.entry(function).or_default() += (from.times[row as usize] - to.times[row as usize]).max(0.0);
    }
    shrunk_s.retain(|_, time_s| *time_s >= least_s);
    let (old_calls, new_calls) = (calls(from.run, &shrunk_s), calls(to.run, &shrunk_s));

    // The loops that a function of the user's has in both builds keep their row, inlined or not.
    let mut grown: FxHashMap<&str, FxHashSet<u32>> = FxHashMap::default();
    let mut libraries: FxHashSet<&str> = FxHashSet::default();
    for part in to.run.parts() {
        let (function, row) = (&to.run.profile.functions[part.0], to.run.row_of(part) as usize);
        let may_have_moved = part.1.is_none() || !function.user_code || from.times[row] == 0.0;
        if may_have_moved && !function.waiting && to.times[row] > from.times[row] {
            grown.entry(callee(&function.base_name)).or_default().insert(row as u32);
            libraries.extend((!function.user_code).then(|| callee(&function.base_name)));
        }
    }
    let mut transfers = Vec::new();
    // A library that stands in for a loop took all of its work, even if it does it in a tenth of the time.
    let mut transfer = |caller: u32, callee: &str, lost_s: f64, replaces_loop: bool, fewest_s: f64| {
        let Some(rows) = grown.get(callee) else { return };
        let grown_s = |row: &u32| to.times[*row as usize] - from.times[*row as usize];
        let all_s: f64 = rows.iter().map(grown_s).sum();
        for row in rows.iter().filter(|_| all_s >= fewest_s) {
            let there_s = grown_s(row).min(lost_s);
            let here_s = if replaces_loop { lost_s * grown_s(row) / all_s } else { there_s };
            transfers.push((caller, *row, [here_s, there_s]));
        }
    };
    let is_lost_loop = |&&(function, row): &&(u32, u32)| {
        function != row && to.times[row as usize] == 0.0 && from.times[row as usize] >= least_s
    };
    let losers: FxHashSet<u32> = rows.iter().filter(is_lost_loop).map(|(function, _)| *function).collect();
    for call @ (function, caller, name) in &new_calls {
        let is_new = match rows.contains(&(*function, *caller)) {
            true => !old_calls.contains(call),
            false => !old_calls.iter().any(|old| (old.0, &old.2) == (*function, name)),
        };
        if is_new {
            let replaces_loop = losers.contains(function) && libraries.contains(name.as_str());
            transfer(*caller, name, shrunk_s[function], replaces_loop, if replaces_loop { 0.0 } else { least_s });
        }
    }
    // An OpenMP region that has become one call gets no sample, so the run does not hold the call.
    for &(function, row) in rows.iter().filter(is_lost_loop) {
        let is_seen = |name: &str| new_calls.iter().any(|new| (new.0, &*new.2) == (function, name));
        for name in ["memcpy", "memset"].into_iter().filter(|name| !is_seen(name)) {
            transfer(function, name, from.times[row as usize], true, least_s);
        }
    }
    transfers
}

/// The source function, the row and the callee of each call in the functions that are wanted.
fn calls(run: &Matched, wanted: &FxHashMap<u32, f64>) -> FxHashSet<(u32, u32, String)> {
    let mut calls = FxHashSet::default();
    let functions: FxHashSet<usize> =
        run.parts().filter(|&part| wanted.contains_key(&run.function_of(part))).map(|part| part.0).collect();
    for index in functions {
        let Some(structure) = &run.profile.functions[index].structure else { continue };
        for target in &structure.code.callees {
            let Some(name) = target.name() else { continue };
            let sites = target.calls.iter().filter_map(|&call| structure.graph.instruction_at(call));
            let parts = sites.map(|at| (index, structure.loop_of(at)));
            let parts = parts.filter(|&part| wanted.contains_key(&run.function_of(part)));
            calls.extend(parts.map(|part| (run.function_of(part), run.row_of(part), callee(&name).to_owned())));
        }
    }
    calls
}

/// The name that a call and the code that it reaches have in common. `memcpy` often runs as a variant of `memmove`.
fn callee(name: &str) -> &str {
    match name {
        _ if name.contains("memcpy") || name.contains("memmove") => "memcpy",
        _ if name.contains("memset") => "memset",
        _ => name.split_once(" [").map_or(name, |(bare, _)| bare).trim_end_matches("@plt"),
    }
}

fn judge(table: &mut Table, side: usize, transfers: &[Transfer]) {
    // For each row, and for its inclusive and its exclusive time: what it gained from each other row.
    let mut gains: FxHashMap<(usize, usize), FxHashMap<usize, f64>> = FxHashMap::default();
    for &(from, to, [here_s, there_s]) in transfers {
        let Some((from, to)) = table.index(from).zip(table.index(to)).filter(|(from, to)| from != to) else { continue };
        for (own, other, gain_s) in [(from, to, -here_s), (to, from, there_s)] {
            let holders = table.holders(own).filter(|&holder| table.holders(other).all(|outer| outer != holder));
            for key in holders.map(|holder| (holder, 0)).chain([(own, 1)]) {
                *gains.entry(key).or_default().entry(other).or_default() += gain_s;
            }
        }
    }
    for ((index, kind), partners) in gains {
        let Some(change) = table.rows[index].changes[side].as_ref().map(|changes| &changes[kind]) else { continue };
        let is_real = matches!(change.verdict, Verdict::Faster | Verdict::Slower);
        let share = |gain_s: f64| gain_s / change.seconds;
        let partner = partners.iter().max_by(|a, b| share(*a.1).total_cmp(&share(*b.1)).then(a.0.cmp(b.0)));
        if let Some((&partner, _)) = partner.filter(|_| is_real && share(partners.values().sum()) >= MOVED_SHARE) {
            let row = &table.rows[partner];
            let name: Arc<str> = match row.place.as_ref().filter(|_| row.is_loop()) {
                Some(place) => format!("the loop at line {} of {}", place.first_line, row.name).into(),
                None => row.name.clone(),
            };
            let Row { cells, changes, .. } = &mut table.rows[index];
            let losses = cells[side].iter_mut().flat_map(|cell| &mut cell.efficiency).map(|own| &mut own.losses);
            losses.chain(&mut changes[side]).for_each(|changes| changes[kind].verdict = Verdict::Moved(name.clone()));
        }
    }
}
