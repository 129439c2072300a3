//! The page's tree of functions and loops. Detail goes to the hottest code first, until the page is full.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Short;
use super::files::Files;
use super::listing::Listing;
use super::threads::Threads;
use crate::advise::Advice;
use crate::binary::Level;
use crate::profile::{Caveat, Function, Loop, Nesting, Profile};
use crate::report::analysis;
use crate::report::columns::{Column, Row};
use crate::report::facts::{Compiler, Fact};
use crate::report::labels::place;

const MOST_FUNCTIONS: usize = 5000;
const MOST_INSTRUCTIONS: usize = 40_000;
const MOST_UNSAMPLED_COUNTS: usize = 5000;
const MOST_THREAD_TIMES: usize = 200_000;

/// A function with fewer samples gets no listing, unless it is among the first few.
const FEWEST_SAMPLES_LISTED: u64 = 3;
const ALWAYS_LISTED: usize = 10;

#[derive(Serialize)]
pub struct Functions<'a> {
    functions: Vec<PageFunction<'a>>,
    omitted_functions: Omitted,
    modules: Vec<PageModule>,
}

#[derive(Serialize)]
struct Omitted {
    count: usize,
    wall_s: Short,
}

#[derive(Serialize)]
struct PageModule {
    name: String,
    path: String,
    coverage_pct: f64,
}

#[derive(Serialize)]
struct PageFunction<'a> {
    short_name: &'a str,
    name: &'a str,
    module: usize,
    file: Option<usize>,
    line: Option<u32>,
    compiler: Option<usize>,
    category: String,
    waiting: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    caveat: Option<String>,
    #[serde(skip_serializing_if = "str::is_empty")]
    mark: &'static str,
    values: Vec<Option<Short>>,
    loops: Vec<PageLoop<'a>>,
    listing: Option<Listing>,
    thread_times: Option<Vec<(usize, Short)>>,
}

#[derive(Serialize)]
struct PageLoop<'a> {
    id: usize,
    header: String,
    place: String,
    owner: Option<&'a str>,
    file: Option<usize>,
    first_line: Option<u32>,
    last_line: Option<u32>,
    line: Option<u32>,
    level: Level,
    irreducible: bool,
    spins: bool,
    #[serde(skip_serializing_if = "str::is_empty")]
    mark: &'static str,
    values: Option<Vec<Option<Short>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    counts: Option<Vec<Option<Short>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    analysis: Option<Vec<Fact>>,
    thread_times: Option<Vec<(usize, Short)>>,
    loops: Vec<PageLoop<'a>>,
}

struct Builder<'b> {
    advice: &'b Advice,
    columns: &'b [&'static Column],
    threads: &'b Threads<'b>,
    files: &'b mut Files,
    instructions_left: usize,
    thread_times_left: usize,
    counts_left: usize,
}

impl<'a> Functions<'a> {
    pub fn of(
        profile: &'a Profile,
        advice: &Advice,
        shown: &[(usize, &'a Function)],
        columns: &[&'static Column],
        compilers: &[Compiler],
        threads: &Threads,
        files: &mut Files,
    ) -> Self {
        let omitted = profile.functions.get(MOST_FUNCTIONS..).unwrap_or_default();
        let modules = modules(shown.iter().map(|(_, function)| *function).chain(omitted));
        let mut namesakes: BTreeMap<&str, usize> = BTreeMap::new();
        for (_, function) in shown {
            *namesakes.entry(&function.short_name).or_default() += 1;
        }
        let mut builder = Builder {
            advice,
            columns,
            threads,
            files,
            instructions_left: MOST_INSTRUCTIONS,
            thread_times_left: MOST_THREAD_TIMES,
            counts_left: MOST_UNSAMPLED_COUNTS,
        };
        let functions = shown.iter().enumerate().map(|(rank, &(_, function))| {
            let (declaration, path) = (function.declaration(), module_path(function));
            PageFunction {
                short_name: if namesakes[&*function.short_name] > 1 { &function.name } else { &function.short_name },
                name: &function.name,
                module: modules.iter().position(|module| module.path == path).unwrap_or_default(),
                file: declaration.as_ref().map(|at| builder.files.index(&at.file)),
                line: declaration.map(|at| at.line),
                compiler: compilers
                    .iter()
                    .position(|compiler| Some(compiler.options) == function.compilation_options()),
                category: function.category().to_string(),
                waiting: function.waiting,
                caveat: function.caveat.as_ref().map(|caveat| match caveat {
                    Caveat::NotCounted(reason) => format!("Not counted: {reason}"),
                    Caveat::Partial(doubt) => format!("May be partial: {doubt}"),
                }),
                mark: Row::from(function).mark(),
                values: builder.values(function.into()),
                listing: builder.listing(function, rank),
                thread_times: builder.thread_times(&function.thread_times),
                loops: builder.loops(function, &function.nesting(), None),
            }
        });
        let wall_s = Short(omitted.iter().map(|function| function.metrics.wall_s).sum());
        Self { functions: functions.collect(), omitted_functions: Omitted { count: omitted.len(), wall_s }, modules }
    }

    pub fn len(&self) -> usize {
        self.functions.len()
    }
}

/// Each with its index in the profile. Those that only call others come last.
pub fn shown<'a, 'run>(profile: &'a Profile<'run>) -> Vec<(usize, &'a Function<'run>)> {
    profile.with_callers().into_iter().take(MOST_FUNCTIONS).collect()
}

fn module_path(function: &Function) -> String {
    function.module.map_or_else(|| function.name.clone(), |module| module.path().to_string_lossy().into())
}

/// Largest first.
fn modules<'a, 'run: 'a>(functions: impl Iterator<Item = &'a Function<'run>>) -> Vec<PageModule> {
    let mut modules: BTreeMap<String, PageModule> = BTreeMap::new();
    for function in functions {
        let name = function.module_name().unwrap_or_else(|| function.name.clone());
        let new = |path: &String| PageModule { name, path: path.clone(), coverage_pct: 0.0 };
        modules.entry(module_path(function)).or_insert_with_key(new).coverage_pct += function.metrics.coverage_pct;
    }
    let mut modules: Vec<PageModule> = modules.into_values().collect();
    modules.sort_by(|a, b| b.coverage_pct.total_cmp(&a.coverage_pct));
    modules
}

impl Builder<'_> {
    /// Those missing at the end are left out.
    fn values(&self, row: Row) -> Vec<Option<Short>> {
        let mut values: Vec<_> = self.columns.iter().map(|column| (column.value)(row).map(Short)).collect();
        while values.pop_if(|value| value.is_none()).is_some() {}
        values
    }

    /// For a loop without a sample, if the counting run knows of it.
    fn counts(&mut self, found: &Loop) -> Option<Vec<Option<Short>>> {
        found.metrics.trips?;
        self.counts_left = self.counts_left.checked_sub(1)?;
        Some(self.values(found.into()))
    }

    fn listing(&mut self, function: &Function, rank: usize) -> Option<Listing> {
        let is_users_caller = function.user_code && function.metrics.with_callees.is_some();
        if rank >= ALWAYS_LISTED && function.metrics.samples < FEWEST_SAMPLES_LISTED && !is_users_caller {
            return None;
        }
        let listing = Listing::of(function, self.instructions_left, self.files)?;
        self.instructions_left -= listing.len();
        Some(listing)
    }

    fn thread_times(&mut self, times: &[(u32, f64)]) -> Option<Vec<(usize, Short)>> {
        let times = self.threads.times(times);
        self.thread_times_left = self.thread_times_left.checked_sub(times.len())?;
        Some(times)
    }

    fn loops<'a>(&mut self, function: &'a Function, nesting: &Nesting, parent: Option<usize>) -> Vec<PageLoop<'a>> {
        let describe = |&index: &usize| {
            let found = &function.loops[index];
            let (source, ran) = (found.shape.source.as_ref(), found.metrics.samples > 0);
            PageLoop {
                id: found.id,
                header: found.shape.header.to_string(),
                place: place(&found.shape),
                owner: source.map(|source| source.owner.as_str()),
                file: source.map(|source| self.files.index(&source.file)),
                first_line: source.map(|source| source.first_line),
                last_line: source.map(|source| source.last_line),
                line: source.map(|source| source.exit_line),
                level: found.shape.level,
                irreducible: found.shape.irreducible,
                spins: found.shape.spins,
                mark: Row::from(found).mark(),
                values: (ran || found.metrics.with_callees.is_some())
                    .then(|| self.values(Row::of_loop(found, self.advice))),
                analysis: self.advice.analysis(found).map(analysis::facts),
                counts: if ran || found.metrics.with_callees.is_some() { None } else { self.counts(found) },
                thread_times: if ran { self.thread_times(&found.thread_times) } else { None },
                loops: self.loops(function, nesting, Some(index)),
            }
        };
        nesting.inside(parent).iter().map(describe).collect()
    }
}
