//! The wall time of lines of Python, with the native code that they call.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ordered_float::OrderedFloat;

use super::places::Places;
use super::rows::Rows;
use super::ticks::Tick;
use super::{RowId, Wait};
use crate::binary::is_interpreter;
use crate::store::{PythonLine, Recording, Span};

/// A look may be later than the end of a line, so a sample belongs to a line for sure only within a longer stay there.
const SURELY_WITHIN_US: u64 = 15_000;

/// A sample further from any look at Python is in other code.
const NEAR_US: u64 = 20_000;

pub struct PythonRow<'run, Code = RowId> {
    pub at: &'run PythonLine,
    /// With its waits, as far as they cost the run time.
    pub wall_s: f64,
    /// Parts of that. The native code is known only where the thread stayed at the line for a while.
    pub interpreter_s: f64,
    pub native: Vec<(Code, f64)>,
    /// Of the interpreter's time, that for the line itself and not for the Python of a package that it calls.
    pub own_interpreter_s: f64,
}

type Draft<'run> = PythonRow<'run, super::places::Node>;

/// The spans with a line that each thread's samples go by.
struct Spans<'run> {
    /// By thread: those in which it ran, and all.
    own: Vec<[Vec<&'run Span>; 2]>,
    /// For a thread that runs no Python, the first of its process that does. It works for that one.
    callers: Vec<Option<usize>>,
}

impl<'run> Spans<'run> {
    fn new(recording: &'run Recording) -> Self {
        let own = Vec::from_iter(recording.histories.iter().map(|history| {
            let all = history.spans.iter().filter(|span| span.line.is_some());
            [all.clone().filter(|span| span.wait.is_none()).collect(), Vec::from_iter(all)]
        }));
        let process = |thread: usize| (recording.threads[thread].rank, recording.threads[thread].pid);
        let runs_python = |thread: &usize| !own[*thread][1].is_empty();
        let first =
            BTreeMap::from_iter((0..own.len()).rev().filter(runs_python).map(|thread| (process(thread), thread)));
        let callers =
            (0..own.len()).map(|thread| first.get(&process(thread)).copied().filter(|_| !runs_python(&thread)));
        Self { callers: callers.collect(), own }
    }

    fn of(&self, thread: usize) -> &[&'run Span] {
        self.callers[thread].map_or(&self.own[thread][0], |caller| &self.own[caller][1])
    }
}

/// Each sample goes to the line at which the next look found its thread.
pub(super) fn draft<'run>(
    recording: &'run Recording,
    places: &Places,
    ticks: &[Tick],
    waits: &[Wait],
) -> Vec<Draft<'run>> {
    let mut rows = BTreeMap::<&PythonLine, (f64, f64, BTreeMap<_, f64>, f64)>::new();
    // A line is stored twice if it both ran and called a package.
    let key = |at: &'run PythonLine| (&at.file, at.line, &at.function);
    let lines = BTreeMap::from_iter(recording.python_lines.iter().map(|at| (key(at), at)));
    let interprets = Vec::from_iter(
        places.functions.iter().map(|place| place.module.is_some_and(|module| is_interpreter(&module.name()))),
    );
    let spans = Spans::new(recording);
    for tick in ticks.iter().filter(|_| !recording.python_lines.is_empty()) {
        let spans = spans.of(tick.thread as usize);
        let next = spans.partition_point(|span| span.time_us.end < tick.time_us);
        let distance = |span: &&Span| {
            span.time_us.start.saturating_sub(tick.time_us).max(tick.time_us.saturating_sub(span.time_us.end))
        };
        let around = spans[next.saturating_sub(1)..].iter().take(2).copied();
        let Some((span, line)) = around
            .min_by_key(distance)
            .filter(|span| distance(span) <= NEAR_US)
            .and_then(|span| Some((span, span.line?)))
        else {
            continue;
        };
        let at = &recording.python_lines[line as usize];
        let (row, wall_s) = (rows.entry(lines[&key(at)]).or_default(), f64::from(tick.wall_s));
        row.0 += wall_s;
        if interprets[places.sites[tick.site as usize].function] {
            row.1 += wall_s;
            row.3 += if at.is_in_package { 0.0 } else { wall_s };
        } else if span.time_us.end - span.time_us.start >= SURELY_WITHIN_US {
            *row.2.entry(tick.node).or_default() += wall_s;
        }
    }
    for wait in waits.iter().filter(|wait| wait.wall_s > 0.0) {
        let is_at = |at: &&PythonLine| {
            wait.place.function.as_ref() == Some(&at.function)
                && wait.place.line.as_ref().is_some_and(|line| (&*line.file, line.line) == (&at.file, at.line))
        };
        lines.values().copied().find(is_at).into_iter().for_each(|at| rows.entry(at).or_default().0 += wait.wall_s);
    }
    let row = |(at, (wall_s, interpreter_s, native, own_interpreter_s))| PythonRow {
        at,
        own_interpreter_s,
        wall_s,
        interpreter_s,
        native: Vec::from_iter::<BTreeMap<_, f64>>(native),
    };
    rows.into_iter().map(row).collect()
}

/// The costliest first, as is the native code of each.
pub(super) fn finish<'run>(drafts: Vec<Draft<'run>>, rows: &Rows) -> Vec<PythonRow<'run>> {
    let finish = |PythonRow { at, wall_s, interpreter_s, native, own_interpreter_s }: Draft<'run>| {
        let mut native =
            Vec::from_iter(native.into_iter().filter_map(|(node, wall_s)| Some((*rows.get(&node)?, wall_s))));
        native.sort_by_cached_key(|entry| Reverse(OrderedFloat(entry.1)));
        PythonRow { at, wall_s, interpreter_s, native, own_interpreter_s }
    };
    let mut all = Vec::from_iter(drafts.into_iter().map(finish));
    all.sort_by_cached_key(|row| Reverse(OrderedFloat(row.wall_s)));
    all
}
