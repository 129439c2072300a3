//! Where the wall clock went, the regions, the waits and the lines of Python.

use super::screen::{Ink, Screen};
use super::table::{Line, Table};
use crate::advise::Advice;
use crate::profile::Profile;
use crate::report::columns::Unit;
use crate::report::labels::figure;
use crate::report::wall_clock::{self, TimedLine};

/// Of the wall time, for a row of the summary.
const SUMMARY_SHARE: f64 = 0.02;
const SUMMARY_ROWS: usize = 5;

pub fn lines(screen: &mut Screen, profile: &Profile, advice: &Advice) {
    let all = [
        ("Wall time: ", wall_clock::line(profile, advice)),
        ("Parallel efficiency: ", wall_clock::efficiencies(profile)),
    ];
    for (label, text) in all {
        text.into_iter().for_each(|text| screen.paragraph(Ink::Plain, label, &text));
    }
}

/// A summary has only the rows that cost the run much time.
pub fn tables(screen: &mut Screen, profile: &Profile, is_summary: bool) {
    let tables = [
        ("Regions", "Name, for --region", wall_clock::regions(profile)),
        ("Lines of Python", "Line, and what its time goes into", wall_clock::python(profile)),
        ("Waits", "Caller, and what it waits for", wall_clock::waits(profile)),
    ];
    for (heading, name_heading, mut rows) in tables {
        if is_summary {
            rows.retain(|row| row.wall_s >= SUMMARY_SHARE * profile.wall_s && row.blocked_s != Some(0.0));
            rows.truncate(SUMMARY_ROWS);
        }
        let Some(first) = rows.first() else { continue };
        let headings = ["Wall time"].into_iter().chain(first.blocked_s.map(|_| "Blocked")).map(str::to_owned).collect();
        let lines = rows.into_iter().flat_map(|TimedLine { place, detail, wall_s, blocked_s }| {
            let cells =
                [wall_s].into_iter().chain(blocked_s).map(|time_s| figure(Some(time_s), Unit::Seconds)).collect();
            let detail = (!detail.is_empty())
                .then(|| Line { name: vec![(Ink::Faint, format!("  {detail}"))], ..Line::default() });
            [Line { cells, bar: Some(wall_s / profile.wall_s), name: vec![(Ink::Strong, place)] }]
                .into_iter()
                .chain(detail)
        });
        screen.heading(heading);
        Table { headings, name_heading, optional_from: 1, lines: lines.collect() }.draw(screen);
    }
}
