//! Formats that other tools open. A run without stacks gives its flat profile, as stacks of one frame.

mod firefox;
mod folded;
mod pprof;
pub mod xlsx;

pub use firefox::firefox;
pub use folded::folded;
pub use pprof::pprof;

use super::calls::UNKNOWN_CALLERS;
use crate::profile::Profile;

/// `None` stands for callers that are not known.
fn name<'a>(profile: &'a Profile, function: Option<usize>) -> &'a str {
    function.map_or(UNKNOWN_CALLERS, |index| &profile.function(index).name)
}

/// The calendar time at which what is shown begins.
fn started_ns(profile: &Profile) -> u64 {
    let recording = &profile.run.recording;
    recording.host.started_ns.saturating_add(recording.selection.range_ns.start)
}
