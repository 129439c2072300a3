//! What is said of the whole wall clock, of regions, of waits and of Python's lines, in the terminal, the page and the JSON.

use std::cmp::Reverse;
use std::sync::Arc;

use ordered_float::OrderedFloat;
use serde::Serialize;

use super::columns::rounded;
use super::labels::{base_name, counted, loop_title};
use crate::advise::Advice;
use crate::compare::{Side, region_times, wait_times};
use crate::profile::{Activity, Efficiencies, Profile, PythonRow, Region, RowId, UNSEEN, Wait, WaitPlace};
use crate::store::WaitKind;

/// Of the wall time, and of a line's.
const LEAST_SHARE: f64 = 0.005;
const LEAST_NATIVE_SHARE: f64 = 0.1;

/// Its key in the JSON, and its name.
fn names(activity: Activity) -> (&'static str, &'static str) {
    match activity {
        Activity::Computing => ("computing_s", "computing"),
        Activity::Memory => ("memory_s", "memory"),
        Activity::WaitingForThreads => ("waiting_for_threads_s", "waiting for threads"),
        Activity::Mpi => ("mpi_s", "MPI"),
        Activity::Io => ("io_s", "I/O"),
        Activity::Kernel => ("kernel_s", "kernel"),
        Activity::Idle => ("other_idle_s", "asleep or without a CPU"),
    }
}

pub fn by_key(profile: &Profile, advice: &Advice) -> Vec<(&'static str, f64)> {
    Activity::ALL.map(|activity| names(activity).0).into_iter().zip(advice.wall_clock(profile)).collect()
}

/// A part of the wall time.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ActivityTime {
    /// As in the JSON. `theme.css` has a colour for each.
    key: &'static str,
    name: &'static str,
    wall_s: f64,
}

/// Those worth naming, the largest first. None for a run without samples.
pub fn activities(profile: &Profile, advice: &Advice) -> Vec<ActivityTime> {
    let all = Activity::ALL.map(names).into_iter().zip(advice.wall_clock(profile));
    let mut parts = Vec::from_iter(all.map(|((key, name), wall_s)| ActivityTime { key, name, wall_s }));
    let is_known = profile.run.recording.samples > 0 || profile.only_waits();
    parts.retain(|part| is_known && part.wall_s >= LEAST_SHARE * profile.wall_s && part.wall_s > 0.0);
    parts.sort_by_cached_key(|part| Reverse(OrderedFloat(part.wall_s)));
    parts
}

/// As "computing 70 %, I/O 30 %". `None` for a run without samples.
pub fn line(profile: &Profile, advice: &Advice) -> Option<String> {
    let parts = activities(profile, advice).into_iter();
    let parts = parts.map(|part| format!("{} {:.0} %", part.name, 100.0 * part.wall_s / profile.wall_s));
    parts.reduce(|first, second| format!("{first}, {second}"))
}

pub fn efficiencies(profile: &Profile) -> Option<String> {
    let Efficiencies { parallel_pct, load_balance_pct, communication_pct } = profile.efficiencies()?;
    Some(format!(
        "{parallel_pct:.0} %, from load balance {load_balance_pct:.0} % and communication {communication_pct:.0} %"
    ))
}

/// A row of the regions, of the waits or of Python's lines, as a person reads it.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct TimedLine {
    /// As `io.c:12 in load`.
    pub place: String,
    pub detail: String,
    pub wall_s: f64,
    /// Only of a wait.
    pub blocked_s: Option<f64>,
}

/// Where it is, and what it waits for.
pub fn of_wait(place: &WaitPlace) -> (String, String) {
    let line = place.line.as_ref().map(|at| format!("{}:{} in ", base_name(&at.file), at.line)).unwrap_or_default();
    let kind = match place.kind {
        WaitKind::Sleep => "sleep",
        WaitKind::Io => "I/O",
        WaitKind::Lock => "lock",
        WaitKind::Child => "child",
        WaitKind::Other => "other",
    };
    let target = place.target.as_ref().map(|target| format!(" on {target}")).unwrap_or_default();
    match &place.function {
        _ if place.call == UNSEEN => ("[not seen]".to_owned(), "ready to run, or between two looks".to_owned()),
        function => {
            let call = if place.call == kind { kind.to_owned() } else { format!("{kind}: {}", place.call) };
            (line + function.as_deref().unwrap_or("[no frame of yours]"), call + &target)
        }
    }
}

/// Those worth a look, the costliest first.
pub fn waits(profile: &Profile) -> Vec<TimedLine> {
    let matters = |wait: &&Wait| wait.wall_s.max(wait.blocked_s / 10.0) >= LEAST_SHARE * profile.wall_s;
    let row = |Wait { place, blocked_s, wall_s, .. }: &Wait| {
        let (place, detail) = of_wait(place);
        TimedLine { place, detail, wall_s: rounded(*wall_s, 5), blocked_s: Some(rounded(*blocked_s, 5)) }
    };
    profile.waits.iter().flatten().filter(matters).map(row).collect()
}

pub fn regions(profile: &Profile) -> Vec<TimedLine> {
    let row = |Region { name, wall_s, entries }: &Region| TimedLine {
        place: name.clone(),
        detail: format!("entered {}", counted(*entries, "time")),
        wall_s: rounded(*wall_s, 5),
        blocked_s: None,
    };
    profile.regions.iter().map(row).collect()
}

#[derive(Serialize)]
pub struct RegionJson<'a> {
    name: &'a str,
    wall_s: f64,
    entries: usize,
}

pub fn regions_json<'a>(profile: &'a Profile) -> Vec<RegionJson<'a>> {
    let json = |Region { name, wall_s, entries }: &'a Region| RegionJson {
        name,
        wall_s: rounded(*wall_s, 7),
        entries: *entries,
    };
    profile.regions.iter().map(json).collect()
}

pub fn python(profile: &Profile) -> Vec<TimedLine> {
    let row = |row: &PythonRow| {
        let (waiting, working): (Vec<_>, _) =
            row.native.iter().partition(|((function, _), _)| profile.functions[*function].waiting);
        let waiting_s = waiting.into_iter().map(|(_, wall_s): (RowId, f64)| wall_s).sum();
        let native = working.into_iter().map(|((function, index), wall_s)| {
            let function = &profile.functions[function];
            let found = index
                .map(|index| format!("{} in ", loop_title(function.loops[index].id, &function.loops[index].shape)));
            (found.unwrap_or_default() + &function.short_name, wall_s)
        });
        let mut parts =
            Vec::from_iter(native.chain([
                ("the interpreter".to_owned(), row.interpreter_s),
                ("waiting for threads".to_owned(), waiting_s),
            ]));
        parts.retain(|(_, wall_s)| *wall_s >= LEAST_NATIVE_SHARE * row.wall_s);
        parts.sort_by_cached_key(|part| Reverse(OrderedFloat(part.1)));
        let parts = Vec::from_iter(
            parts.into_iter().map(|(name, wall_s)| format!("{name} {:.0} %", 100.0 * wall_s / row.wall_s)),
        );
        let place = format!("{}:{} in {}", base_name(&row.at.file), row.at.line, row.at.function);
        TimedLine { place, detail: parts.join(", "), wall_s: rounded(row.wall_s, 5), blocked_s: None }
    };
    profile.python.iter().filter(|row| row.wall_s >= LEAST_SHARE * profile.wall_s).map(row).collect()
}

#[derive(Serialize)]
pub struct WaitJson<'a> {
    function: Option<&'a str>,
    file: Option<Arc<str>>,
    line: Option<u32>,
    call: &'a str,
    kind: WaitKind,
    target: Option<&'a str>,
    blocked_s: f64,
    wall_s: f64,
}

pub fn waits_json<'a>(profile: &'a Profile) -> Option<Vec<WaitJson<'a>>> {
    let json = |Wait { place, blocked_s, wall_s, .. }: &'a Wait| WaitJson {
        function: place.function.as_deref(),
        file: place.line.as_ref().map(|at| at.file.clone()),
        line: place.line.as_ref().map(|at| at.line),
        call: &place.call,
        kind: place.kind,
        target: place.target.as_deref(),
        blocked_s: rounded(*blocked_s, 7),
        wall_s: rounded(*wall_s, 7),
    };
    Some(profile.waits.as_ref()?.iter().map(json).collect())
}

#[derive(Serialize)]
pub struct PythonJson<'a> {
    function: &'a str,
    file: &'a str,
    line: u32,
    wall_s: f64,
    interpreter_s: f64,
    native: Vec<NativeJson<'a>>,
}

#[derive(Serialize)]
struct NativeJson<'a> {
    function: &'a str,
    #[serde(rename = "loop")]
    in_loop: Option<usize>,
    wall_s: f64,
}

pub fn python_json<'a>(profile: &'a Profile) -> Vec<PythonJson<'a>> {
    let json = |row: &'a PythonRow| {
        let native = row.native.iter().map(|&((function, index), wall_s)| {
            let function = &profile.functions[function];
            NativeJson {
                function: &function.name,
                in_loop: index.map(|index| function.loops[index].id),
                wall_s: rounded(wall_s, 7),
            }
        });
        let [wall_s, interpreter_s] = [row.wall_s, row.interpreter_s].map(|time_s| rounded(time_s, 7));
        PythonJson {
            function: &row.at.function,
            file: &row.at.file,
            line: row.at.line,
            wall_s,
            interpreter_s,
            native: native.collect(),
        }
    };
    profile.python.iter().map(json).collect()
}

/// A wait or a region in a comparison.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ComparedTime {
    /// As `load, I/O: read`.
    pub name: String,
    /// By side. Null for one that did not look for waits, or lacks the region.
    pub wall_s: Vec<Option<f64>>,
}

pub fn compared(sides: &[Side]) -> Vec<ComparedTime> {
    let rows = wait_times(sides).into_iter().map(|row| {
        let (place, detail) = of_wait(&row.place);
        let wall_s = row.wall_s.into_iter().map(|wall_s| Some(rounded(wall_s?, 7))).collect();
        ComparedTime { name: format!("{place}, {detail}"), wall_s }
    });
    rows.collect()
}

pub fn compared_regions(sides: &[Side]) -> Vec<ComparedTime> {
    let row = |(name, wall_s): (&str, Vec<Option<f64>>)| ComparedTime {
        name: name.to_owned(),
        wall_s: wall_s.into_iter().map(|wall_s| Some(rounded(wall_s?, 7))).collect(),
    };
    region_times(sides).into_iter().map(row).collect()
}
