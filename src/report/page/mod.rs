//! The data of a run's page, cut down to a size that opens at once. `web/data.d.ts` is generated from it.
//!
//! Times are seconds, `_pct` is 0 to 100, and what was not measured is null. Every string may be the user's text, so it
//! must never become markup.

mod calls;
mod causes;
pub(super) mod files;
mod findings;
mod functions;
pub(super) mod listing;
mod names;
mod roofline;
mod threads;
mod timeline;
mod topology;

use std::collections::BTreeSet;

use serde::Serialize;

use super::columns::{self, Column, rounded};
use super::facts::{self, Fact, Figure};
use super::findings::{other_warnings, top};
use super::labels::command_line;
use super::wall_clock::{self, ActivityTime, TimedLine};
use super::{html, work};
use crate::advise::{Advice, Trust};
use crate::profile::{CompilerShare, Metrics, ModuleShare, Profile};
use calls::Calls;
use causes::LoopCause;
use files::{Files, SourceFile};
use findings::PageAdvice;
use functions::Functions;
use names::Names;
use roofline::Roofline;
use threads::{Host, Job, OmittedThreads, PageThread, Threads};
use timeline::Timeline;

const MOST_HOT_LOOPS: usize = 50;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct RunPage<'a> {
    #[cfg_attr(test, ts(type = r#""run""#))]
    kind: &'static str,
    version: &'static str,
    name: &'a str,
    /// Quoted for a shell.
    command: String,
    wall_s: f64,
    cpu_s: f64,
    idle_s: f64,
    /// The stretch of the run that is shown, unless that is all of it.
    excerpt: Option<String>,
    samples: u64,
    /// False if the recording was cut short.
    complete: bool,
    /// Each is a sentence that names its remedy.
    warnings: Vec<String>,
    trust: Trust,
    /// Figures of the whole run, the most important first.
    globals: Vec<Figure>,
    /// Where the wall time went, the largest part first. Empty without samples.
    wall_clock: Vec<ActivityTime>,
    regions: TimedLines,
    waits: TimedLines,
    wait_stacks: calls::WaitStacks,
    python: TimedLines,
    advice: PageAdvice<'a>,
    /// All that a loop's cycles can be put down to.
    causes: Vec<LoopCause>,
    /// For a run without a trace that leaves much unexplained.
    explain_hint: Option<String>,
    /// Sentences on how the FLOPs are known, or on how to get them.
    work_notes: Vec<String>,
    /// Null without peaks, which are measured only for runs with FLOPs.
    roofline: Option<Roofline<'a>>,
    /// Null without call stacks.
    calls: Option<Calls<'a>>,
    /// Shares of CPU time, largest first.
    categories: Vec<Category>,
    columns: Vec<&'static Column>,
    /// The values of a loop that has none of its own, since it had no sample.
    unsampled_values: Vec<Option<Rounded>>,
    /// The loops with the most wall time outside their nested loops: an index into `functions`, and the loop's `id`.
    hot_loops: Vec<(usize, usize)>,
    modules: Vec<Module>,
    compilers: Vec<Compiler<'a>>,
    files: Vec<SourceFile>,
    /// Sorted by rank, process and thread.
    threads: Vec<PageThread<'a>>,
    /// The least busy threads, when there are too many to list.
    omitted_threads: OmittedThreads,
    timeline: Timeline,
    /// Label and value: folder, start, exit status, sampler, rate, lost samples.
    facts: Vec<Fact>,
    hosts: Vec<Host<'a>>,
    /// Null for a run without MPI ranks.
    job: Option<Job<'a>>,
    #[serde(flatten)]
    functions: Functions<'a>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Category {
    name: String,
    pct: Rounded,
    /// MPI, OMP, TBB and Pthread.
    waiting: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Module {
    name: String,
    path: String,
    coverage_pct: f64,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Compiler<'a> {
    options: &'a str,
    modules: BTreeSet<String>,
    coverage_pct: f64,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct TimedLines {
    /// The costliest first.
    lines: Vec<TimedLine>,
    omitted: Omitted,
}

impl TimedLines {
    /// `all` has the wall time of each, whether it is among `lines` or not.
    fn of(lines: Vec<TimedLine>, all: impl Iterator<Item = f64> + Clone) -> Self {
        let wall_s = all.clone().sum::<f64>() - lines.iter().map(|line| line.wall_s).sum::<f64>();
        Self { omitted: Omitted { count: all.count() - lines.len(), wall_s: Rounded(wall_s.max(0.0)) }, lines }
    }
}

/// The rest of a list that is cut.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Omitted {
    count: usize,
    wall_s: Rounded,
}

/// A number with no more digits than the page shows.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct Rounded(pub f64);

impl Serialize for Rounded {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match rounded(self.0, 5) {
            whole if whole.fract() == 0.0 => serializer.serialize_i64(whole as i64),
            value => serializer.serialize_f64(value),
        }
    }
}

pub fn run(profile: &Profile, advice: &Advice) -> serde_json::Result<String> {
    html::render(&profile.run.manifest.name, &data(profile, advice))
}

/// How many of the profile's first functions have a page.
pub(super) fn functions_shown(profile: &Profile) -> usize {
    functions::shown(profile).len()
}

pub(super) fn data<'a>(profile: &'a Profile, advice: &'a Advice) -> RunPage<'a> {
    let (manifest, recording) = (&profile.run.manifest, &profile.run.recording);
    let columns: Vec<&Column> = columns::measured(&profile.functions, advice).collect();
    let (modules, compilers) = (profile.module_shares(), profile.compiler_shares());
    let threads = Threads::of(profile);
    let mut files = Files::default();
    let shown = functions::shown(profile);
    let names = Names::of(&shown);
    let unsampled_values = functions::values(&columns, (&Metrics::default()).into());
    let lists = functions::Lists {
        names: &names,
        unsampled_values: &unsampled_values,
        columns: &columns,
        modules: &modules,
        compilers: &compilers,
        threads: &threads,
    };
    let functions = Functions::of(profile, advice, &shown, lists, &mut files);
    let hot_loops = profile.hot_loops().into_iter().filter(|(function, _)| *function < shown.len());
    let hot_loops = hot_loops.map(|(function, index)| (function, &profile.functions[function].loops[index]));
    let categories = profile.categories.iter().filter(|(_, pct)| *pct > 0.0).map(|(category, pct)| Category {
        name: category.to_string(),
        pct: Rounded(*pct),
        waiting: category.is_runtime(),
    });
    let explain_hint = super::causes::hint(profile, advice);
    RunPage {
        kind: "run",
        version: env!("CARGO_PKG_VERSION"),
        name: &manifest.name,
        command: command_line(&manifest.command),
        wall_s: profile.wall_s,
        cpu_s: profile.cpu_s,
        idle_s: profile.idle_s,
        excerpt: facts::excerpt(profile.run),
        samples: recording.samples,
        complete: profile.is_complete(),
        warnings: other_warnings(profile, &top(profile, advice)),
        trust: Trust::of(profile),
        globals: facts::shown_figures(profile, advice),
        wall_clock: wall_clock::activities(profile, advice),
        regions: TimedLines::of(wall_clock::regions(profile), profile.regions.iter().map(|region| region.wall_s)),
        waits: TimedLines::of(wall_clock::waits(profile), profile.waits.iter().flatten().map(|wait| wait.wall_s)),
        wait_stacks: calls::WaitStacks::of(profile),
        python: TimedLines::of(wall_clock::python(profile), profile.python.iter().map(|row| row.wall_s)),
        advice: PageAdvice::of(profile, advice, &shown),
        causes: LoopCause::all(),
        work_notes: work::notes(profile, explain_hint.is_none()),
        explain_hint,
        roofline: Roofline::of(profile, hot_loops.clone().map(|(_, found)| found)),
        calls: Calls::of(profile, &shown, &names),
        categories: categories.collect(),
        unsampled_values,
        columns,
        hot_loops: hot_loops.take(MOST_HOT_LOOPS).map(|(function, found)| (function, found.id)).collect(),
        modules: Vec::from_iter(modules.into_iter().map(|ModuleShare { name, path, coverage_pct }| Module {
            name,
            path,
            coverage_pct,
        })),
        compilers: Vec::from_iter(
            compilers.into_iter().map(|CompilerShare { options, modules, coverage_pct }| Compiler {
                options,
                modules,
                coverage_pct,
            }),
        ),
        files: files.excerpts(&profile.run.code.sources),
        threads: threads.listed(),
        omitted_threads: threads.omitted(),
        timeline: Timeline::of(profile, &threads, &names, shown.len()),
        facts: facts::of_run(profile),
        hosts: threads.hosts(),
        job: Job::of(profile),
        functions,
    }
}
