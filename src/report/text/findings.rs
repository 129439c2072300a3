//! The findings, and the analysis of the hottest loops.

use super::screen::{Ink, Screen};
use crate::advise::{Advice, Finding};
use crate::profile::Profile;
use crate::report::columns::Unit;
use crate::report::labels::{counted, figure, loop_title};
use crate::report::{analysis, causes, findings};

/// Of the wall time, for a loop's analysis to be shown.
const LEAST_SHARE: f64 = 0.01;

/// Unless all are asked for.
const MOST_ANALYSES: usize = 3;
const MOST_ARRAYS: usize = 6;

/// The first few, without their evidence.
pub fn top(screen: &mut Screen, profile: &Profile, advice: &Advice) {
    let shown = findings::top(profile, advice);
    list(screen, profile, advice, &shown, false);
    if let more @ 1.. = advice.findings.len() - shown.len() {
        let text = format!("`loopscope report` has {}, and the evidence.", counted(more, "more finding"));
        screen.paragraph(Ink::Faint, "", &text);
    }
}

pub fn all(screen: &mut Screen, profile: &Profile, advice: &Advice) {
    list(screen, profile, advice, &Vec::from_iter(&advice.findings), true);
}

fn list(screen: &mut Screen, profile: &Profile, advice: &Advice, shown: &[&Finding], with_evidence: bool) {
    if shown.is_empty() {
        findings::of_installed_library(profile).inspect(|text| screen.paragraph(Ink::Plain, "", text));
        return;
    }
    screen.heading("Findings, by the estimated gain");
    let gain =
        |finding: &Finding| finding.gain_s.map_or("-".to_owned(), |s| format!("~{}", figure(Some(s), Unit::Seconds)));
    let indent = " ".repeat(10);
    for finding in shown {
        let (gain, place) = (format!("{:>8}  ", gain(finding)), format!(" at {}", findings::place(profile, finding)));
        let place = if finding.function.is_some() || finding.lines.is_some() { &place } else { "" };
        screen.line([(Ink::Good, &*gain), (Ink::Strong, finding.rule), (Ink::Plain, place)]);
        if with_evidence {
            screen.paragraph(Ink::Plain, &indent, &format!("{} {}", finding.message, finding.evidence));
            screen.paragraph(Ink::Plain, &indent, &finding.change);
        } else {
            screen.paragraph(Ink::Plain, &indent, &format!("{} {}", finding.message, finding.change));
        }
    }
    if let Some(steps) = findings::cumulative(profile, advice) {
        screen.paragraph(Ink::Faint, "Speed-up: ", &steps);
    }
}

pub fn analyses(screen: &mut Screen, profile: &Profile, advice: &Advice, shows_all: bool) {
    let (most_loops, most_arrays) = if shows_all { (usize::MAX, usize::MAX) } else { (MOST_ANALYSES, MOST_ARRAYS) };
    for (function, index) in profile.hot_loops().into_iter().take(most_loops) {
        let (function, found) = (&profile.functions[function], &profile.functions[function].loops[index]);
        let matters = found.metrics.exclusive_wall_s >= LEAST_SHARE * profile.wall_s;
        let Some(result) = advice.analysis(found).filter(|_| matters) else { continue };
        screen.heading(&format!("Analysis of {}", loop_title(found.id, &found.shape)));
        let account = result.account.iter().flat_map(causes::account_facts);
        let trace = result.observed.iter().flat_map(|observed| causes::trace_facts(function, observed));
        for (label, value) in account.chain(analysis::facts(result)).chain(trace) {
            screen.paragraph(Ink::Faint, &format!("{label:>12}  "), &value);
        }
        if let Some(observed) = &result.observed {
            super::causes::arrays(screen, observed, most_arrays);
        }
    }
    if let Some(note) = findings::without_mca(advice) {
        screen.end_line();
        screen.paragraph(Ink::Faint, "", &note);
    }
}
