//! One piece of advice, and the order of several.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::anatomy::LoopKey;
use crate::profile::{Profile, RowId};

/// Of the time at stake, what a finding without an estimate is taken to save, for its rank only.
const ASSUMED_SAVING: f64 = 0.35;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Finding {
    /// As `not-vectorized`. The table of rules fills it in.
    pub rule: &'static str,
    /// An index into the profile's functions. `None` for the whole run.
    pub function: Option<usize>,
    /// An index into that function's loops.
    pub in_loop: Option<usize>,
    pub lines: Option<Lines>,
    /// What is wrong, in one sentence that does not say where.
    pub message: String,
    /// What shows it, in sentences.
    pub evidence: String,
    /// What to do, in the code's language and for its compiler.
    pub change: String,
    /// An estimate of the wall time that the change saves.
    pub gain_s: Option<f64>,
    /// The wall time that it is about, if that is not its code's own.
    pub stake_s: Option<f64>,
    /// Those to mark, as sorted indices into the instructions of the function's graph.
    pub instructions: Vec<usize>,
    /// The code whose own time the gain comes out of, if that is more than its loop.
    pub covers: Vec<RowId>,
    /// The module's name, if what it finds is that the module has no debug information.
    pub without_lines: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lines {
    pub file: Arc<str>,
    pub first: u32,
    pub last: u32,
}

impl Finding {
    /// With its place filled in, and nothing said yet.
    pub fn at_loop(profile: &Profile, (function, index): LoopKey) -> Self {
        let source = profile.function(function).loops[index].shape.source.as_ref();
        let lines = source.map(|at| Lines { file: at.file.clone(), first: at.first_line, last: at.last_line });
        Self { function: Some(function), in_loop: Some(index), lines, ..Self::default() }
    }

    pub fn loop_key(&self) -> Option<LoopKey> {
        self.function.zip(self.in_loop)
    }

    /// Takes over the loops of other findings that say the same.
    pub fn stand_for(&mut self, others: &[Self], profile: &Profile) {
        let rows = |finding: &Self| match finding.covers.is_empty() {
            true => Vec::from_iter(finding.function.map(|function| (function, finding.in_loop))),
            false => finding.covers.clone(),
        };
        let added = Vec::from_iter(others.iter().flat_map(rows));
        let wall_s: f64 = added.iter().map(|&row| profile.metrics(row).exclusive_wall_s).sum();
        let place = |finding: &Self| {
            let lines = finding.lines.as_ref()?;
            Some(format!("{}:{}", lines.file.rsplit('/').next()?, lines.first))
        };
        let places = Vec::from_iter(others.iter().filter_map(place));
        self.evidence += &format!(" The same holds for {} more loops, which take {wall_s:.2} s", others.len());
        self.evidence += &if places.is_empty() { ".".to_owned() } else { format!(": {}.", places.join(", ")) };
        self.covers = [rows(self), added].concat();
    }

    /// Its gain, or without one a part of the wall time of the code that it is about.
    fn worth_s(&self, profile: &Profile) -> f64 {
        let stake_s = match (self.function, &self.covers[..]) {
            _ if self.without_lines.is_some() => 0.0,
            (None, _) => profile.wall_s,
            (Some(function), []) => profile.metrics((function, self.in_loop)).wall_s,
            (_, covers) => covers.iter().map(|&part| profile.metrics(part).exclusive_wall_s).sum(),
        };
        self.gain_s.unwrap_or(ASSUMED_SAVING * self.stake_s.unwrap_or(stake_s))
    }
}

/// Sorts them. Of several changes to the same code, each gains its share of the time that the larger ones leave.
pub fn rank(findings: &mut [Finding], profile: &Profile) {
    let sort = |findings: &mut [Finding]| {
        let gains = Vec::from_iter(findings.iter().filter_map(|finding| finding.loop_key().zip(finding.gain_s)));
        // At one loop, what has an estimate comes before what has none.
        let worth_s = |finding: &Finding| {
            let beside = gains.iter().filter(|(key, _)| finding.gain_s.is_none() && Some(*key) == finding.loop_key());
            beside.fold(finding.worth_s(profile), |worth_s, (_, gain_s)| worth_s.min(*gain_s))
        };
        findings.sort_by(|a, b| worth_s(b).total_cmp(&worth_s(a)).then(b.gain_s.is_some().cmp(&a.gain_s.is_some())));
    };
    sort(findings);
    let mut shares_left: BTreeMap<RowId, f64> = BTreeMap::new();
    for finding in findings.iter_mut() {
        let its_loop = finding.loop_key().filter(|_| finding.covers.is_empty() && finding.stake_s.is_none());
        let parts = || finding.covers.iter().copied().chain(its_loop.map(|(function, index)| (function, Some(index))));
        let stake_s: f64 = parts().map(|part| profile.metrics(part).exclusive_wall_s).sum();
        if let Some(gain_s) = finding.gain_s.filter(|_| stake_s > 0.0) {
            // With the time of a loop's callees it can be more than 1.
            let share = gain_s / stake_s;
            let take = |part: RowId| {
                let left = shares_left.entry(part).or_insert(1.0);
                profile.metrics(part).exclusive_wall_s * share * std::mem::replace(left, *left * (1.0 - share).max(0.0))
            };
            finding.gain_s = Some(parts().map(take).sum());
        }
    }
    sort(findings);
}
