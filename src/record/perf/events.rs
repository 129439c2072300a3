//! The table of the events that are sampled beside CPU time. Nothing else in `record/` or `store/` names one.

use perf_event_open_sys::bindings as perf;

use crate::record::Request;
use crate::store::{BRANCH_MISSES, INSTRUCTIONS, L1_LOAD_MISSES, PAGE_FAULTS};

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

pub static EVENTS: &[SampledEvent] = &[
    SampledEvent {
        name: INSTRUCTIONS,
        source: Source { kind: perf::PERF_TYPE_HARDWARE, config: perf::PERF_COUNT_HW_INSTRUCTIONS },
        per_ns: 5.0,
        with_stack: false,
        is_wanted: |request| request.instructions,
    },
    SampledEvent {
        name: L1_LOAD_MISSES,
        source: Source {
            kind: perf::PERF_TYPE_HW_CACHE,
            config: perf::PERF_COUNT_HW_CACHE_L1D
                | perf::PERF_COUNT_HW_CACHE_OP_READ << 8
                | perf::PERF_COUNT_HW_CACHE_RESULT_MISS << 16,
        },
        per_ns: 0.5,
        with_stack: false,
        is_wanted: |request| request.misses,
    },
    SampledEvent {
        name: BRANCH_MISSES,
        source: Source { kind: perf::PERF_TYPE_HARDWARE, config: perf::PERF_COUNT_HW_BRANCH_MISSES },
        per_ns: 0.05,
        with_stack: false,
        is_wanted: |request| request.misses,
    },
    SampledEvent {
        name: PAGE_FAULTS,
        source: Source { kind: perf::PERF_TYPE_SOFTWARE, config: perf::PERF_COUNT_SW_PAGE_FAULTS },
        per_ns: 1e-4,
        with_stack: false,
        is_wanted: |_| true,
    },
];
