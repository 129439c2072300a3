//! The page's tree of functions and loops. Detail goes to the hottest code first, until the page is full.

use serde::Serialize;

use super::causes::{PageAccount, PageTrace};
use super::files::Files;
use super::listing::Listing;
use super::names::Names;
use super::threads::Threads;
use super::{Omitted, Rounded};
use crate::advise::Advice;
use crate::binary::Level;
use crate::profile::{Caveat, CompilerShare, Function, Loop, Metrics, ModuleShare, Nesting, Profile};
use crate::report::analysis;
use crate::report::columns::{Column, Row};
use crate::report::facts::Fact;
use crate::report::labels::place;
use crate::report::mark::Mark;

const MOST_FUNCTIONS: usize = 5000;
const MOST_INSTRUCTIONS: usize = 40_000;
const MOST_UNSAMPLED_COUNTS: usize = 5000;
const MOST_THREAD_TIMES: usize = 200_000;

/// A function with fewer samples gets no listing, unless it is among the first few.
const FEWEST_SAMPLES_LISTED: u64 = 3;
const ALWAYS_LISTED: usize = 10;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Functions<'a> {
    /// Hottest first.
    functions: Vec<PageFunction<'a>>,
    /// What is left of `functions` when there are too many to show.
    omitted_functions: Omitted,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct PageFunction<'a> {
    /// Without parameters or template arguments, where that is unambiguous.
    short_name: &'a str,
    name: &'a str,
    /// An index into `modules`.
    module: usize,
    /// An index into `files`.
    file: Option<usize>,
    line: Option<u32>,
    /// An index into `compilers`.
    compiler: Option<usize>,
    /// The category with most of its time.
    category: String,
    /// Whether most of its time is waiting for other threads.
    waiting: bool,
    /// Whether the user can change its source and flags.
    can_change: bool,
    /// Why it was not counted, or why its counts may be partial.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    caveat: Option<String>,
    #[serde(skip_serializing_if = "Mark::is_exact")]
    #[cfg_attr(test, ts(as = "Option<Mark>", optional))]
    mark: Mark,
    /// One for each of `columns`, less the nulls at the end.
    values: Vec<Option<Rounded>>,
    /// In address order.
    loops: Vec<PageLoop<'a>>,
    /// Null for code too cold to be worth its size in the page, and for rows without code, as `[kernel]`.
    listing: Option<Listing>,
    /// Pairs of an index into `threads` and CPU time, less the threads with none. Null for cold code.
    thread_times: Option<Vec<(usize, Rounded)>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct PageLoop<'a> {
    /// Unique in the run.
    id: usize,
    /// The header block's address in the ELF file, as "0x11a0".
    header: String,
    /// "stream.c:346-348", perhaps with " [...]"; or the header's address where there are no lines.
    place: String,
    /// The source function that holds the loop: after inlining or OpenMP outlining, not the machine function.
    owner: Option<&'a str>,
    file: Option<usize>,
    first_line: Option<u32>,
    last_line: Option<u32>,
    /// The line of the loop's exit test: usually the `for` statement.
    line: Option<u32>,
    #[cfg_attr(test, ts(as = "String"))]
    level: Level,
    /// A cycle with several ways in.
    irreducible: bool,
    /// Whether it only waits for another thread.
    spins: bool,
    #[serde(skip_serializing_if = "Mark::is_exact")]
    #[cfg_attr(test, ts(as = "Option<Mark>", optional))]
    mark: Mark,
    /// Null for a loop without a sample, which is folded away by default.
    values: Option<Vec<Option<Rounded>>>,
    /// In their place: each index at which its values are not the page's `unsampled_values`, and its own there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(test, ts(as = "Option<Vec<(usize, Option<Rounded>)>>", optional))]
    own_values: Vec<(usize, Option<Rounded>)>,
    /// For a hot loop: what its instructions say.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    analysis: Option<Vec<Fact>>,
    /// For a hot loop that was counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    account: Option<PageAccount>,
    /// For a hot loop that was traced.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    trace: Option<PageTrace>,
    thread_times: Option<Vec<(usize, Rounded)>>,
    loops: Vec<PageLoop<'a>>,
}

/// The page's other lists, which functions and loops hold indices into.
#[derive(Clone, Copy)]
pub struct Lists<'b> {
    pub names: &'b Names<'b>,
    pub unsampled_values: &'b [Option<Rounded>],
    pub columns: &'b [&'static Column],
    pub modules: &'b [ModuleShare],
    pub compilers: &'b [CompilerShare<'b>],
    pub threads: &'b Threads<'b>,
}

struct Builder<'b> {
    advice: &'b Advice,
    lists: Lists<'b>,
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
        lists: Lists,
        files: &mut Files,
    ) -> Self {
        let mut builder = Builder {
            advice,
            lists,
            files,
            instructions_left: MOST_INSTRUCTIONS,
            thread_times_left: MOST_THREAD_TIMES,
            counts_left: MOST_UNSAMPLED_COUNTS,
        };
        let functions = shown.iter().enumerate().map(|(rank, &(_, function))| {
            let (declaration, path) = (function.declaration(), function.module_path());
            PageFunction {
                short_name: lists.names.function(function),
                name: &function.name,
                module: lists.modules.iter().position(|module| module.path == path).unwrap_or_default(),
                file: declaration.as_ref().map(|at| builder.files.index(&at.file)),
                line: declaration.map(|at| at.line),
                compiler: lists
                    .compilers
                    .iter()
                    .position(|compiler| Some(compiler.options) == function.compilation_options()),
                category: function.category().to_string(),
                waiting: function.waiting,
                can_change: profile.can_change(function),
                caveat: function.caveat.as_ref().map(|caveat| match caveat {
                    Caveat::NotCounted(reason) => format!("Not counted: {reason}"),
                    Caveat::Partial(doubt) => format!("May be partial: {doubt}"),
                }),
                mark: Row::from(function).mark(),
                values: values(lists.columns, function.into()),
                listing: builder.listing(function, rank),
                thread_times: builder.thread_times(&function.thread_times),
                loops: builder.loops(function, &function.nesting(), None),
            }
        });
        let omitted = profile.functions.get(MOST_FUNCTIONS..).unwrap_or_default();
        let wall_s = Rounded(omitted.iter().map(|function| function.metrics.wall_s).sum());
        Self { functions: functions.collect(), omitted_functions: Omitted { count: omitted.len(), wall_s } }
    }
}

/// Each with its index in the profile. Those that only call others come last.
pub fn shown<'a, 'run>(profile: &'a Profile<'run>) -> Vec<(usize, &'a Function<'run>)> {
    profile.with_callers().into_iter().take(MOST_FUNCTIONS).collect()
}

/// Those missing at the end are left out.
pub fn values(columns: &[&Column], row: Row) -> Vec<Option<Rounded>> {
    let mut values: Vec<_> = columns.iter().map(|column| (column.value)(row).map(Rounded)).collect();
    while values.pop_if(|value| value.is_none()).is_some() {}
    values
}

impl Builder<'_> {
    /// For a loop without a sample: what its code says, and its counts while the page has room for them.
    fn own_values(&mut self, found: &Loop) -> Vec<(usize, Option<Rounded>)> {
        let (nothing, has_counts) = (Metrics::default(), found.metrics.trips.is_some() && self.counts_left > 0);
        self.counts_left -= usize::from(has_counts);
        let row = Row { metrics: if has_counts { &found.metrics } else { &nothing }, ..found.into() };
        let all = self.lists.columns.iter().map(|column| (column.value)(row).map(Rounded)).enumerate();
        all.filter(|&(at, value)| value != self.lists.unsampled_values.get(at).copied().flatten()).collect()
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

    fn thread_times(&mut self, times: &[(u32, f64)]) -> Option<Vec<(usize, Rounded)>> {
        let times = self.lists.threads.times(times);
        self.thread_times_left = self.thread_times_left.checked_sub(times.len())?;
        Some(times)
    }

    fn loops<'a>(&mut self, function: &'a Function, nesting: &Nesting, parent: Option<usize>) -> Vec<PageLoop<'a>> {
        let describe = |&index: &usize| {
            let found = &function.loops[index];
            let (source, ran) = (found.shape.source.as_ref(), found.metrics.samples > 0);
            let has_values = ran || found.metrics.with_callees.is_some();
            let result = self.advice.analysis(found);
            PageLoop {
                id: found.id,
                header: found.shape.header.to_string(),
                place: place(&found.shape),
                owner: self.lists.names.owner(found),
                file: source.map(|source| self.files.index(&source.file)),
                first_line: source.map(|source| source.first_line),
                last_line: source.map(|source| source.last_line),
                line: source.map(|source| source.exit_line),
                level: found.shape.level,
                irreducible: found.shape.irreducible,
                spins: found.shape.spins,
                mark: Row::from(found).mark(),
                values: has_values.then(|| values(self.lists.columns, Row::of_loop(found, self.advice))),
                analysis: result.map(analysis::facts),
                account: result.and_then(|result| result.account.as_ref()).map(PageAccount::from),
                trace: result.and_then(|result| Some(PageTrace::of(function, result.observed.as_ref()?))),
                own_values: if has_values { Vec::new() } else { self.own_values(found) },
                thread_times: if ran { self.thread_times(&found.thread_times) } else { None },
                loops: self.loops(function, nesting, Some(index)),
            }
        };
        nesting.inside(parent).iter().map(describe).collect()
    }
}
