//! From every run's machine functions and loops to source functions and source loops that all runs share.

mod alignment;
mod classes;
mod files;
mod functions;
mod lines;
mod modules;

use rayon::prelude::*;

use crate::binary::{LoopSource, SourceLine};
use crate::profile::{Profile, RowId};
use classes::Classes;
use files::{Files, Mentions};
use functions::{Callables, Claim, Claims};

pub use lines::LineTimes;
pub use modules::identities;

/// Source functions have the numbers below [`Matching::functions`], and source loops those from there to
/// [`Matching::rows`].
pub struct Matching<'a> {
    pub functions: usize,
    pub rows: usize,
    pub runs: Vec<Matched<'a>>,
    files: Files<'a>,
}

pub struct Matched<'a> {
    pub profile: &'a Profile<'a>,
    /// First those of the machine functions, then those of inlined functions.
    pub claims: Vec<Claim<'a>>,
    /// For each claim.
    pub functions: Vec<u32>,
    /// For each claim: whether the loops that were inlined into it stay with it, for want of lines in another run.
    pub by_symbol: Vec<bool>,
    /// For each machine function, for each of its loops.
    pub loops: Vec<Vec<MatchedLoop>>,
}

#[derive(Clone, Copy)]
pub struct MatchedLoop {
    /// The claim of the function that wrote it.
    pub owner: u32,
    /// The source function that gets its time.
    pub function: u32,
    pub row: u32,
    /// Its row before any were grouped.
    pub source_loop: u32,
}

impl<'a> Matching<'a> {
    pub fn of(profiles: &[&'a Profile<'a>]) -> Self {
        let modules = identities(profiles);
        let owning = functions::owning_callables(profiles);
        let claims: Vec<Claims> = profiles
            .par_iter()
            .enumerate()
            .map(|(run, profile)| Claims::of(run, profile, &modules[run], &owning))
            .collect();
        let mentions: Vec<_> =
            profiles.par_iter().zip(&claims).map(|(own, claims)| (own.run, mentions(own, claims))).collect();
        let files = Files::of(&mentions);
        let all: Vec<&Claim> = claims.iter().flat_map(|own| &own.claims).collect();
        let united = functions::unite(&all, &files);
        let (numbers, count) = united.classes.numbers();

        let mut first = 0;
        let matched = |(profile, Claims { claims, owners }): (&&'a Profile, Claims<'a>)| {
            let own = first..first + claims.len();
            first = own.end;
            let (functions, by_symbol) = (numbers[own.clone()].to_vec(), united.by_symbol[own].to_vec());
            let loops = owners.iter().enumerate().map(|(index, owners)| {
                let function = |owner: u32| functions[if by_symbol[index] { index } else { owner as usize }];
                let unnumbered =
                    |&owner: &u32| MatchedLoop { owner, function: function(owner), row: 0, source_loop: 0 };
                owners.iter().map(unnumbered).collect()
            });
            Matched { profile, claims, loops: loops.collect(), functions, by_symbol }
        };
        let runs = profiles.iter().zip(claims).map(matched).collect();
        let mut matching = Self { functions: count, rows: count, runs, files };
        matching.match_loops(&owning);
        matching
    }

    fn match_loops(&mut self, owning: &Callables) {
        struct Facts<'p> {
            run: usize,
            /// The function that gets its time, and the one that wrote it.
            functions: (u32, u32),
            address: (u32, u64),
            exit: Option<files::Position>,
            first: Option<files::Position>,
            last: Option<files::Position>,
            expression: Option<&'p str>,
            shares_line: bool,
            /// The loop around it, if it has no lines of its own and that one has.
            part_of: Option<usize>,
        }
        let facts_of_run = |(run, own): (usize, &Matched<'a>)| {
            let mut facts: Vec<Facts> = Vec::new();
            for (index, function) in own.profile.functions.iter().enumerate() {
                for (at, (found, matched)) in function.loops.iter().zip(&own.loops[index]).enumerate() {
                    let source = found.shape.source.as_ref();
                    let callable = source.and_then(|source| functions::moved_to(source, owning));
                    let position = |line: u32| {
                        let own_place = SourceLine { file: source?.file.clone(), line };
                        let at = callable.map_or(own_place, |(_, declaration)| declaration.clone());
                        self.files.position_in(run, own.claims[matched.owner as usize].declaration.as_ref(), &at)
                    };
                    let around = found.shape.parent.filter(|&parent| function.loops[parent].shape.source.is_some());
                    facts.push(Facts {
                        run,
                        functions: (matched.function, own.functions[matched.owner as usize]),
                        address: (own.claims[index].module.build, found.shape.header.0),
                        exit: source.and_then(|source| position(source.exit_line)),
                        first: source.and_then(|source| position(source.first_line)),
                        last: source.and_then(|source| position(source.last_line)),
                        expression: source.and_then(LoopSource::expression),
                        shares_line: source.is_some_and(LoopSource::shares_librarys_line),
                        part_of: around.filter(|_| source.is_none()).map(|parent| at - parent),
                    });
                }
            }
            facts
        };
        let facts: Vec<Facts> = self.runs.par_iter().enumerate().flat_map_iter(facts_of_run).collect();
        let mut classes = Classes::new(facts.len());
        classes.join_by(|at| {
            Some((facts[at].functions, facts[at].exit?, facts[at].expression.filter(|_| facts[at].shares_line)))
        });
        classes.join_by(|at| Some((facts[at].functions.0, facts[at].address)));
        for (at, own) in facts.iter().enumerate() {
            classes.join(at, at - own.part_of.unwrap_or(0));
        }
        // Compilers may put the test of a `do` loop, or of a `for` that spans lines, on different lines.
        classes.join_strangers(|at| Some((facts[at].functions, facts[at].first?)), |at| facts[at].run);
        // Of an expression that spans lines, gcc gives the last and clang that of its `=`.
        classes.join_strangers(|at| Some((facts[at].functions, facts[at].expression?)), |at| facts[at].run);
        // At -O1, gcc may leave no instruction of an OpenMP loop with the line of its `for`.
        classes.join_strangers(|at| Some((facts[at].functions, facts[at].last?)), |at| facts[at].run);
        let (numbers, count) = classes.numbers();
        self.rows = self.functions + count;
        for (matched, number) in self.runs.iter_mut().flat_map(|run| run.loops.iter_mut().flatten()).zip(numbers) {
            matched.row = self.functions as u32 + number;
            matched.source_loop = matched.row;
        }
    }
}

fn mentions<'a>(profile: &Profile, claims: &Claims<'a>) -> Mentions<'a> {
    let mut mentions = Mentions::default();
    for claim in &claims.claims {
        if let Some(declaration) = &claim.declaration {
            mentions.entry(declaration.file.clone()).or_insert((claim.module.build, Vec::new())).1.push(claim.name);
        }
    }
    for (function, claim) in profile.functions.iter().zip(&claims.claims) {
        for source in function.loops.iter().filter_map(|found| found.shape.source.as_ref()) {
            mentions.entry(source.file.clone()).or_insert((claim.module.build, Vec::new()));
        }
    }
    mentions
}

impl Matched<'_> {
    /// Every machine function, each followed by its loops.
    pub fn parts(&self) -> impl Iterator<Item = RowId> {
        let with_loops = |(function, loops): (usize, &Vec<MatchedLoop>)| {
            std::iter::once(None).chain((0..loops.len()).map(Some)).map(move |index| (function, index))
        };
        self.loops.iter().enumerate().flat_map(with_loops)
    }

    /// The row that gets a part's exclusive time.
    pub fn row_of(&self, (function, index): RowId) -> u32 {
        index.map_or(self.functions[function], |index| self.loops[function][index].row)
    }

    pub fn function_of(&self, (function, index): RowId) -> u32 {
        index.map_or(self.functions[function], |index| self.loops[function][index].function)
    }

    /// The machine loops around a part, and then its machine function.
    pub fn around(&self, part: RowId) -> impl Iterator<Item = RowId> {
        let outer =
            |&(function, index): &RowId| Some((function, self.profile.functions[function].loops[index?].shape.parent));
        std::iter::successors(outer(&part), outer)
    }

    /// Its own row, the loops of the same source function around it, and that function. A loop of a caller does not
    /// hold the time of an inlined function, as it would not if the function had been called.
    pub fn rows_of(&self, part: RowId) -> Vec<u32> {
        let function = self.function_of(part);
        let outer = self.around(part).filter(|&outer| self.function_of(outer) == function);
        let mut rows = vec![self.row_of(part)];
        for row in outer.map(|outer| self.row_of(outer)).chain([function]) {
            if !rows.contains(&row) {
                rows.push(row);
            }
        }
        rows
    }

    /// The exclusive wall time of each row.
    pub fn own_times(&self, rows: usize) -> Vec<f64> {
        let mut times = vec![0.0; rows];
        self.parts().for_each(|part| times[self.row_of(part) as usize] += self.profile.metrics(part).exclusive_wall_s);
        times
    }
}
