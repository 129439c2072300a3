//! Where threads were blocked, and which of those waits cost the run time.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ordered_float::OrderedFloat;

use super::Thread;
use super::places::Places;
use crate::binary::SourceLine;
use crate::store::{Recording, Span, WaitKind, WaitSite};

/// The call of the row for idle time in which no look found a wait.
pub const UNSEEN: &str = "not seen";

/// Of the time in which all threads slept. Looks that found so much of it stand for all.
const LEAST_SEEN: f64 = 0.5;

/// Those at one line of the user's, in one call.
#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    pub place: WaitPlace,
    /// Of all threads.
    pub blocked_s: f64,
    /// Its share of the idle time.
    pub wall_s: f64,
    /// Parts of that, by the functions on the stack. The outermost is first, and the call is last.
    pub stacks: BTreeMap<Vec<Frame>, f64>,
}

/// A function's name, and whether it is the user's.
pub type Frame = (String, bool);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WaitPlace {
    /// The user's innermost frame, in Python if the thread ran that. `None` if the stack has none.
    pub function: Option<String>,
    pub line: Option<SourceLine>,
    /// The function that this frame called, or else the system call.
    pub call: String,
    pub kind: WaitKind,
    pub target: Option<String>,
}

impl Wait {
    fn at(place: WaitPlace, wall_s: f64) -> Self {
        Self { place, blocked_s: 0.0, wall_s, stacks: BTreeMap::new() }
    }
}

/// The costliest first. `None` for a run that did not look for them.
pub(super) fn of(recording: &Recording, places: &Places, threads: &[Thread], idle_s: f64) -> Option<Vec<Wait>> {
    recording.has_looks().then_some(())?;
    let mut sums = BTreeMap::<(u32, Option<u32>), [f64; 2]>::new();
    let mut add = |span: &Span, which: usize, time_us: f64| {
        span.wait.into_iter().for_each(|wait| sums.entry((wait, span.line)).or_default()[which] += time_us * 1e-6);
    };
    for span in recording.histories.iter().flat_map(|history| &history.spans) {
        add(span, 0, (span.time_us.end - span.time_us.start) as f64);
    }
    for recorder in &recording.recorders {
        for look in &recorder.idle_us {
            let sleeping = recorder.threads.clone().filter_map(|thread| {
                let spans = &recording.histories[thread].spans;
                let span = spans
                    .get(spans.partition_point(|span| span.time_us.end < look.end))
                    .filter(|span| span.time_us.start < look.end)?;
                Some((blame(&recording.wait_sites[span.wait? as usize], &threads[thread]), span))
            });
            let sleeping = Vec::from_iter(sleeping);
            let most = sleeping.iter().map(|(blame, _)| *blame).max();
            let culprits = Vec::from_iter(sleeping.iter().filter(|(blame, _)| Some(*blame) == most));
            culprits.iter().for_each(|(_, span)| add(span, 1, (look.end - look.start) as f64 / culprits.len() as f64));
        }
    }
    // The threads' own clocks know the idle time better, and a node may be idle while another works.
    let seen_s: f64 = sums.values().map(|[_, wall_s]| wall_s).sum();
    let preempted_s: f64 = threads.iter().map(|thread| thread.preempted_s).sum();
    let asleep_s = idle_s - preempted_s.min(idle_s - seen_s).max(0.0);
    let explained_s = if seen_s >= LEAST_SEEN * asleep_s { asleep_s } else { seen_s };
    let scale = if seen_s > 0.0 { explained_s / seen_s } else { 0.0 };
    let mut by_place = BTreeMap::new();
    for ((wait, line), [blocked_s, wall_s]) in sums {
        let (place, stack) = place(recording, places, &recording.wait_sites[wait as usize], line);
        let sum = by_place.entry(place.clone()).or_insert_with(|| Wait::at(place, 0.0));
        (sum.blocked_s, sum.wall_s) = (sum.blocked_s + blocked_s.max(scale * wall_s), sum.wall_s + scale * wall_s);
        *sum.stacks.entry(stack).or_default() += scale * wall_s;
    }
    let unseen = WaitPlace { function: None, line: None, call: UNSEEN.to_owned(), kind: WaitKind::Other, target: None };
    let mut all = Vec::from_iter(
        by_place.into_values().chain((explained_s < idle_s).then(|| Wait::at(unseen, idle_s - explained_s))),
    );
    all.sort_by_cached_key(|wait| Reverse([wait.wall_s, wait.blocked_s].map(OrderedFloat)));
    Some(all)
}

/// Of the threads that sleep while none runs, those with the most are what the run waits for. A lock or a child only
/// passes another's wait on, and a helper thread may sleep or poll for the whole run.
fn blame(wait: &WaitSite, thread: &Thread) -> (bool, bool) {
    (!matches!(wait.kind, WaitKind::Lock | WaitKind::Child), thread.worker || thread.record.tid == thread.record.pid)
}

fn place(recording: &Recording, places: &Places, wait: &WaitSite, python: Option<u32>) -> (WaitPlace, Vec<Frame>) {
    let mut place =
        WaitPlace { function: None, line: None, call: wait.call.clone(), kind: wait.kind, target: wait.target.clone() };
    if let Some(at) = python.map(|line| &recording.python_lines[line as usize]) {
        (place.function, place.line) =
            (Some(at.function.clone()), Some(SourceLine { file: at.file.as_str().into(), line: at.line }));
        return (place, vec![(at.function.clone(), true), (wait.call.clone(), false)]);
    }
    let sites = std::iter::successors(wait.site, |&site| recording.sites[site as usize].caller);
    let frames = Vec::from_iter(sites.map(|site| {
        let site = &places.sites[site as usize];
        let function = &places.functions[site.function];
        let line = || function.structure.as_ref()?.line(site.instruction?).cloned();
        (function, line())
    }));
    // A function of the standard library's headers is in the user's file, and is not the user's.
    let users = || frames.iter().enumerate().filter(|(_, (function, _))| function.kind.user_code);
    let Some((depth, (function, line))) =
        users().find(|(_, (_, line))| line.as_ref().is_some_and(|line| !line.is_system())).or(users().next())
    else {
        return (place, vec![(wait.call.clone(), false)]);
    };
    let callee = depth.checked_sub(1).map(|callee| &frames[callee].0.name).filter(|name| !name.base.is_empty());
    place.call = callee.map_or(place.call, |name| {
        name.short.trim_start_matches("__GI_").trim_start_matches('_').trim_start_matches("libc_").to_owned()
    });
    let callers = frames[depth..].iter().rev().map(|(caller, _)| (caller.name.short.clone(), caller.kind.user_code));
    let stack = callers.chain([(place.call.clone(), false)]).collect();
    (WaitPlace { function: Some(function.name.short.clone()), line: line.clone(), ..place }, stack)
}
