//! The findings of a comparison's page.

use serde::Serialize;

use super::rows::Rows;
use crate::report::comparison::Report;
use crate::report::comparison::findings::{self, Found, SharedFinding};
use crate::report::page::Rounded;

/// One rule at one place, in all runs.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "SharedFinding"))]
pub struct PageFinding<'a> {
    rule: &'static str,
    place: String,
    /// An index into the rows of `source`.
    row: Option<usize>,
    /// The side that ranks it highest.
    speaker: usize,
    /// By side.
    found: Vec<Option<PageFound<'a>>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Found"))]
struct PageFound<'a> {
    message: &'a str,
    change: &'a str,
    gain_s: Option<Rounded>,
}

impl<'a> PageFinding<'a> {
    pub fn all(report: &Report<'a>, rows: &Rows) -> Vec<Self> {
        let found = |Found { finding, gain_s, .. }: Found<'a>| PageFound {
            message: &finding.message,
            change: &finding.change,
            gain_s: gain_s.map(Rounded),
        };
        let describe = |shared: SharedFinding<'a>| Self {
            rule: shared.rule,
            row: shared.row.and_then(|row| rows.positions.get(&row).copied()),
            speaker: shared.speaker().map_or(0, |(side, _)| side),
            found: shared.found.iter().map(|own| own.map(found)).collect(),
            place: shared.place,
        };
        findings::of(report).into_iter().map(describe).collect()
    }
}
