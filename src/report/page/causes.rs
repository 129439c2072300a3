//! Why a loop takes its time: the split of its cycles, and what a trace saw of it.

use serde::Serialize;

use super::Rounded;
use crate::anatomy::{Account, ArrayUse, Cause, Observed};
use crate::profile::Function;
use crate::report::causes;
use crate::report::labels::base_name;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct LoopCause {
    /// As in the JSON. `theme.css` has a colour for each.
    name: &'static str,
    label: &'static str,
    definition: &'static str,
}

impl LoopCause {
    pub fn all() -> Vec<Self> {
        let of = |cause: Cause| {
            let (label, definition) = causes::words(cause);
            Self { name: cause.name(), label, definition }
        };
        Cause::ALL.map(of).into()
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Account"))]
pub struct PageAccount {
    /// The name of one of `causes`.
    cause: &'static str,
    /// As "memory bandwidth, at its limit".
    verdict: String,
    at_limit: bool,
    /// Of an iteration, without nested loops and callees.
    cycles: Rounded,
    /// Causes' names with their cycles, largest first.
    parts: Vec<(&'static str, Rounded)>,
}

impl From<&Account> for PageAccount {
    fn from(account: &Account) -> Self {
        Self {
            cause: account.cause.name(),
            verdict: causes::verdict(account),
            at_limit: account.is_at_its_limit(),
            cycles: Rounded(account.cycles),
            parts: causes::notable_parts(account).map(|(cause, cycles)| (cause.name(), Rounded(cycles))).collect(),
        }
    }
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Trace"))]
pub struct PageTrace {
    /// Most misses first.
    arrays: Vec<PageArray>,
    /// Clauses. Empty where they were not looked for.
    dependences: Vec<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct PageArray {
    name: String,
    /// As "mesh.c:40", unless the name says that.
    place: Option<String>,
    access: &'static str,
    /// Null for irregular addresses.
    stride_bytes: Option<i64>,
    footprint_bytes: Option<u64>,
    line_use_pct: Option<Rounded>,
    /// In an iteration.
    l1_misses: Rounded,
    l2_misses: Rounded,
}

impl PageTrace {
    pub fn of(function: &Function, observed: &Observed) -> Self {
        let describe = |array: &ArrayUse| {
            let place = array.name.file.as_deref().zip(array.name.line);
            let place = place.map(|(file, line)| format!("{}:{line}", base_name(file)));
            PageArray {
                name: array.name.name.clone(),
                place: place.filter(|place| !array.name.name.contains(place)),
                access: causes::access(array),
                stride_bytes: array.stride_bytes,
                footprint_bytes: array.footprint_bytes,
                line_use_pct: array.line_use_pct.map(Rounded),
                l1_misses: Rounded(array.misses.l1()),
                l2_misses: Rounded(array.misses.l2()),
            }
        };
        Self {
            arrays: observed.arrays.iter().map(describe).collect(),
            dependences: causes::dependences(function, observed),
        }
    }
}
