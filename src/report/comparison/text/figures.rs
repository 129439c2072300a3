//! Seconds and their changes, as the cells of a grid.

use super::grid::Span;
use crate::compare::{Change, Verdict};
use crate::report::text::screen::Ink;

/// `~` and `?` are not among them: in every report those mark an estimate and a partial count.
pub const MARKS: &str = "( ) within the noise   * work moved elsewhere   † code gone or new   - none";

/// Seconds without their unit, in 6 characters up to a day.
pub fn seconds(value: f64) -> String {
    let places = [9.9995, 99.995, 999.95].iter().filter(|&&limit| value.abs() < limit).count();
    format!("{value:.places$}")
}

pub fn signed(value: f64) -> String {
    let digits = seconds(value.abs());
    match value {
        _ if digits.chars().all(|c| matches!(c, '0' | '.')) => digits,
        ..0.0 => format!("-{digits}"),
        _ => format!("+{digits}"),
    }
}

/// One character always follows the figure, so that the digits line up.
pub fn marked(change: &Change, figure: &str) -> Span {
    match change.verdict {
        Verdict::Faster => (Ink::Good, format!("{figure} ")),
        Verdict::Slower => (Ink::Bad, format!("{figure} ")),
        Verdict::Noise => (Ink::Faint, format!("({figure})")),
        Verdict::Unmatched => (Ink::Plain, format!("{figure}†")),
        Verdict::Moved(_) => (Ink::Plain, format!("{figure}*")),
    }
}

pub fn plain(text: String) -> Span {
    (Ink::Plain, text)
}
