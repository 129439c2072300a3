//! The data of a run's page, as `web/data.d.ts` describes it, cut down to a size that opens at once.

mod calls;
pub(super) mod files;
mod findings;
mod functions;
pub(super) mod listing;
mod roofline;
mod threads;

use serde::Serialize;
use serde_json::json;

use super::columns::{self, Column, rounded};
use super::labels::{command_line, loop_title};
use super::{facts, html, work};
use crate::advise::Advice;
use crate::profile::{Profile, Series};
use crate::report::findings::{other_warnings, top};
use files::Files;
use functions::Functions;
use threads::Threads;

const MOST_HOT_LOOPS: usize = 50;

/// A number with no more digits than the page shows.
#[derive(Clone, Copy)]
pub(super) struct Short(pub f64);

impl Serialize for Short {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match rounded(self.0, 5) {
            whole if whole.fract() == 0.0 => serializer.serialize_i64(whole as i64),
            value => serializer.serialize_f64(value),
        }
    }
}

pub fn run(profile: &Profile, advice: &Advice) -> serde_json::Result<String> {
    #[derive(Serialize)]
    struct Page<'a> {
        #[serde(flatten)]
        head: serde_json::Value,
        #[serde(flatten)]
        functions: Functions<'a>,
    }
    let (manifest, recording) = (&profile.run.manifest, &profile.run.recording);
    let columns: Vec<&Column> = columns::measured(&profile.functions, advice).collect();
    let compilers = facts::compilers(profile);
    let threads = Threads::of(profile);
    let mut files = Files::default();
    let shown = functions::shown(profile);
    let functions = Functions::of(profile, advice, &shown, &columns, &compilers, &threads, &mut files);
    let hot_loops = profile.hot_loops().into_iter().filter(|(function, _)| *function < functions.len());
    let roofline =
        roofline::of(profile, hot_loops.clone().map(|(function, index)| &profile.functions[function].loops[index]));
    let hot_loops =
        hot_loops.take(MOST_HOT_LOOPS).map(|(function, index)| (function, profile.functions[function].loops[index].id));
    let categories = profile.categories.iter().filter(|(_, pct)| *pct > 0.0).map(
        |(category, pct)| json!({ "name": category.to_string(), "pct": Short(*pct), "waiting": category.is_runtime() }),
    );
    let head = json!({
        "kind": "run",
        "version": env!("CARGO_PKG_VERSION"),
        "name": manifest.name,
        "command": command_line(&manifest.command),
        "wall_s": profile.wall_s,
        "excerpt": facts::excerpt(recording),
        "idle_s": profile.idle_s,
        "samples": recording.samples,
        "complete": profile.is_complete(),
        "warnings": other_warnings(profile, &top(profile, advice)),
        "globals": facts::shown_figures(profile, advice),
        "advice": findings::of(profile, advice, functions.len()),
        "work_notes": work::notes(profile),
        "roofline": roofline,
        "calls": calls::of(profile, &shown),
        "categories": categories.collect::<Vec<_>>(),
        "columns": columns,
        "hot_loops": hot_loops.collect::<Vec<_>>(),
        "files": files.excerpts(&profile.run.code.sources),
        "threads": threads.listed(),
        "omitted_threads": threads.omitted(),
        "timeline": timeline(profile, &threads, functions.len()),
        "facts": facts::of_run(profile),
        "hosts": threads.hosts(),
        "job": super::job::of(profile),
        "compilers": compilers,
    });
    html::render(&manifest.name, &Page { head, functions })
}

fn timeline(profile: &Profile, threads: &Threads, functions_shown: usize) -> serde_json::Value {
    let describe = |series: &Series| {
        let (label, kind, function, id) = match *series {
            Series::Code(index, found) => {
                let function = &profile.functions[index];
                let found = found.map(|found| &function.loops[found]);
                let label =
                    found.map_or_else(|| function.short_name.clone(), |found| loop_title(found.id, &found.shape));
                (label, "code", Some(index).filter(|&index| index < functions_shown), found.map(|found| found.id))
            }
            Series::OtherWork => ("Other work".to_owned(), "other", None, None),
            Series::Kernel => ("Kernel".to_owned(), "kernel", None, None),
            Series::Waiting => ("Waiting".to_owned(), "waiting", None, None),
        };
        json!({ "label": label, "kind": kind, "func": function, "loop": id })
    };
    let mut rows: Vec<(Option<usize>, Vec<Vec<u8>>)> = profile
        .timeline
        .rows
        .iter()
        .map(|row| (row.thread.and_then(|t| threads.index(t)), percentages(&row.shares)))
        .collect();
    rows.sort_by_key(|(thread, _)| thread.unwrap_or(usize::MAX));
    json!({
        "bins": profile.timeline.bins,
        "bin_s": profile.timeline.bin_s,
        "series": profile.timeline.series.iter().map(describe).collect::<Vec<_>>(),
        "rows": rows.iter().map(|(thread, shares)| json!({ "thread": thread, "shares": shares })).collect::<Vec<_>>(),
    })
}

/// A series that is nowhere in the row becomes an empty list.
fn percentages(shares: &[Vec<f64>]) -> Vec<Vec<u8>> {
    let convert = |bins: &Vec<f64>| {
        let bins: Vec<u8> = bins.iter().map(|share| (100.0 * share.min(1.0)).round() as u8).collect();
        if bins.iter().all(|&pct| pct == 0) { Vec::new() } else { bins }
    };
    shares.iter().map(convert).collect()
}
