//! The table of the events that are sampled beside CPU time. Nothing else in `record/` or `store/` names one.

use perf_event_open_sys::bindings as perf;

use crate::record::Request;
use crate::store::INSTRUCTIONS;

pub struct SampledEvent {
    /// As `perf list` has it. Runs store it, so it never changes.
    pub name: &'static str,
    pub source: Source,
    /// About how many occur in a nanosecond of busy code. The period follows from it, so that the event's samples come
    /// about as often as those of CPU time.
    pub per_ns: f64,
    /// Whether a sample has its thread, time and call stack. Without, it has only its address.
    pub with_stack: bool,
    pub is_wanted: fn(&Request) -> bool,
}

/// The `type` and `config` of `perf_event_open`. Only what happens in user code is counted.
#[derive(Clone, Copy)]
pub struct Source {
    pub kind: u32,
    pub config: u32,
}

pub static EVENTS: &[SampledEvent] = &[SampledEvent {
    name: INSTRUCTIONS,
    source: Source { kind: perf::PERF_TYPE_HARDWARE, config: perf::PERF_COUNT_HW_INSTRUCTIONS },
    per_ns: 5.0,
    with_stack: false,
    is_wanted: |request| request.instructions,
}];
