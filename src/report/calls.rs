//! The words and records about call stacks that the formats share.

use std::sync::Arc;

use serde::Serialize;

use super::columns::rounded;
use super::labels::{base_name, counted};
use crate::profile::{Caller, Profile};

pub const UNKNOWN_CALLERS: &str = "[unknown callers]";

/// How the times with callees are known, or why they are not.
pub fn note(profile: &Profile) -> String {
    let mut hosts = profile.run.recording.recorders.iter().map(|recorder| &recorder.host);
    match (profile.calls.stacks, hosts.find_map(|host| host.no_stacks.as_ref())) {
        (0, Some(reason)) => format!("None were sampled: {reason}."),
        (0, None) => "None were sampled.".to_owned(),
        (stacks, _) => format!(
            "Estimated from {}. The stack of {:.1} % of the CPU time is cut or missing, so a time with callees may \
             be too low by that much.",
            counted(stacks as usize, "stack"),
            profile.unknown_callers_pct()
        ),
    }
}

#[derive(Serialize)]
pub struct CallerRecord<'a> {
    /// `None` where the stack is cut or missing.
    pub function: Option<&'a str>,
    pub module: Option<String>,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
    pub cpu_s: Option<f64>,
    pub stacks: u64,
}

impl<'a> CallerRecord<'a> {
    pub fn of(profile: &'a Profile, caller: &Caller) -> Self {
        let function = caller.function.map(|index| profile.function(index));
        Self {
            function: function.map(|function| function.name.as_str()),
            module: function.and_then(|function| function.module_name()),
            file: caller.line.as_ref().map(|at| at.file.clone()),
            line: caller.line.as_ref().map(|at| at.line),
            cpu_s: caller.cpu_s.map(|cpu_s| rounded(cpu_s, 7)),
            stacks: caller.stacks,
        }
    }

    /// `None` in a run without stacks.
    pub fn of_function(profile: &'a Profile, index: usize) -> Option<Vec<Self>> {
        let callers = profile.calls.callers[index].iter().map(|caller| Self::of(profile, caller));
        (profile.calls.stacks > 0).then(|| callers.collect())
    }
}

#[derive(Serialize)]
pub struct MpiCallRecord<'a> {
    pub call: String,
    #[serde(flatten)]
    pub from: CallerRecord<'a>,
}

pub fn mpi_calls<'a>(profile: &'a Profile) -> Vec<MpiCallRecord<'a>> {
    let calls = profile.mpi_calls().into_iter();
    calls.map(|call| MpiCallRecord { from: CallerRecord::of(profile, &call.from), call: call.name }).collect()
}

/// The caller's short name, and `stream.c:210` or nothing.
pub fn origin<'a>(profile: &'a Profile, caller: &Caller) -> (&'a str, String) {
    let name = caller.function.map_or(UNKNOWN_CALLERS, |index| &profile.function(index).short_name);
    (name, caller.line.as_ref().map(|at| format!("{}:{}", base_name(&at.file), at.line)).unwrap_or_default())
}
