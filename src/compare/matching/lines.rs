//! Which loop runs each source line. A compiler that fuses two loops, or unrolls one into another, keeps the lines of
//! their bodies, and those show where the work went.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Matching;
use super::classes::Classes;
use super::files::Position;
use crate::compare::Side;

/// The lines of a function with fewer samples say nothing.
const FEWEST_SAMPLES: u64 = 5;

/// A loop with less of the time of the loop that took it in stays unmatched, and leaves that one its own row.
const GROUPED_SHARE: f64 = 0.05;

/// A loop has gone from a build in which it keeps less of its time.
const GONE_SHARE: f64 = 0.25;

type RowTimes = [(u32, f64)];

/// For each line of each source function, the wall time that each row spends on it.
pub struct LineTimes(FxHashMap<(u32, Position), Vec<(u32, f64)>>);

impl LineTimes {
    /// For each line that both have: the row that spends most on it here, its rows here, and its rows in `other`.
    pub fn against<'t>(&'t self, other: &'t Self) -> impl Iterator<Item = (u32, &'t RowTimes, &'t RowTimes)> {
        self.0.iter().filter_map(|(line, own)| Some((home(own)?.0, own.as_slice(), other.0.get(line)?.as_slice())))
    }
}

fn home(rows: &RowTimes) -> Option<(u32, f64)> {
    rows.iter().copied().max_by(|a, b| a.1.total_cmp(&b.1))
}

impl Matching<'_> {
    pub fn line_times(&self, run: usize) -> LineTimes {
        let own = &self.runs[run];
        let mut lines: FxHashMap<_, Vec<(u32, f64)>> = FxHashMap::default();
        for (index, function) in own.profile.functions.iter().enumerate() {
            let Some(structure) = function.structure.as_ref().filter(|_| function.metrics.samples >= FEWEST_SAMPLES)
            else {
                continue;
            };
            for (&at, cpu_s) in &function.instruction_times {
                let part = (index, structure.loop_of(at));
                let owner = part.1.map_or(index, |found| own.loops[index][found].owner as usize);
                let declaration = own.claims[owner].declaration.as_ref();
                let position = structure.line(at).and_then(|line| self.files.position_in(run, declaration, line));
                let (Some(position), metrics) = (position, own.profile.metrics(part)) else { continue };
                let (row, wall_s) = (own.row_of(part), cpu_s * metrics.wall_s / metrics.cpu_s.max(f64::MIN_POSITIVE));
                let rows = lines.entry((own.function_of(part), position)).or_default();
                match rows.iter_mut().find(|(known, _)| *known == row) {
                    Some((_, time_s)) => *time_s += wall_s,
                    None => rows.push((row, wall_s)),
                }
            }
        }
        LineTimes(lines)
    }

    /// Gives one row to a loop that has gone from one build and the loop that runs its lines there.
    pub fn group_fused_loops(&mut self, sides: &[Side]) {
        let evidence =
            |side: &Side| (self.line_times(side.typical_run()), self.runs[side.typical_run()].own_times(self.rows));
        let evidence: Vec<(LineTimes, Vec<f64>)> = sides.par_iter().map(evidence).collect();
        let mut classes = Classes::new(self.rows);
        for (side, other) in sides.iter().zip(&evidence).skip(1) {
            let least_s = FEWEST_SAMPLES as f64 * side.period_s() / side.workers.max(sides[0].workers).max(1) as f64;
            for ((lines, times), (other_lines, other_times)) in [(&evidence[0], other), (other, &evidence[0])] {
                let mut votes: FxHashMap<(usize, usize), f64> = FxHashMap::default();
                for (_, here, there) in lines.against(other_lines) {
                    if let Some(((from, time_s), (to, _))) = home(here).zip(home(there)) {
                        *votes.entry((from as usize, to as usize)).or_default() += time_s;
                    }
                }
                for ((from, to), time_s) in votes.into_iter().filter(|((from, to), _)| *from.min(to) >= self.functions)
                {
                    let has_gone = other_times[from] < GONE_SHARE * times[from];
                    if has_gone && time_s > (times[from] / 2.0).max(GROUPED_SHARE * other_times[to]).max(least_s) {
                        classes.join(from, to);
                    }
                }
            }
        }
        for matched in self.runs.iter_mut().flat_map(|run| run.loops.iter_mut().flatten()) {
            matched.row = classes.find(matched.row as usize) as u32;
        }
    }
}
