//! What the rules ask about a loop's data: which arrays it is, and what the loops around it do with them.

use std::cmp::Reverse;

use ordered_float::OrderedFloat;

use super::hot_loop::HotLoop;
use crate::anatomy::{ArrayUse, Cause, Induction, Observed, TracedStream};
use crate::profile::Misses;
use crate::store::{ArrayName, Dependence, DependenceKind};

/// Of a cost, the share from which an array is named as one of its causes.
const NOTABLE: f64 = 0.15;
const MOST_NAMED: usize = 3;

/// Iterations in a burst.
const SEVERAL: u64 = 3;

/// No loop quite reaches a roof or its core's bound.
const PRACTICAL: f64 = 1.3;

/// As "10 MB".
pub fn size(bytes: f64) -> String {
    let units = [(1e9, "GB"), (1e6, "MB"), (1e3, "KB")];
    let (unit, name) = units.into_iter().find(|&(unit, _)| bytes >= unit).unwrap_or((1.0, "bytes"));
    format!("{:.*} {name}", usize::from(bytes < 10.0 * unit && unit > 1.0), bytes / unit)
}

/// A variable's name is quoted as code, and a phrase is not.
pub fn noun(name: &ArrayName) -> String {
    if name.name.contains(' ') { name.name.clone() } else { format!("`{}`", name.name) }
}

/// As "`a` and `b`".
pub fn nouns(arrays: &[&ArrayUse]) -> String {
    let mut all: Vec<String> = Vec::new();
    for name in arrays.iter().map(|array| noun(&array.name)) {
        all.extend((!all.contains(&name) && all.len() < MOST_NAMED).then_some(name));
    }
    match all.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
        None => "its data".to_owned(),
    }
}

/// Those with a notable share of an amount, largest first.
pub fn culprits(observed: &Observed, amount: impl Fn(&Misses) -> f64) -> Vec<&ArrayUse> {
    let most = observed.arrays.iter().map(|array| amount(&array.misses)).fold(f64::MIN_POSITIVE, f64::max);
    let mut arrays = Vec::from_iter(observed.arrays.iter().filter(|array| amount(&array.misses) >= NOTABLE * most));
    arrays.sort_by_cached_key(|array| Reverse(OrderedFloat(amount(&array.misses))));
    arrays
}

pub fn instructions_of(arrays: &[&ArrayUse]) -> Vec<usize> {
    arrays.iter().flat_map(|array| array.instructions.iter().copied()).collect()
}

impl<'a> HotLoop<'a> {
    /// As a noun, by an index into the body's instructions.
    pub fn array_at(&self, index: usize) -> Option<String> {
        let traced = self.function.traced.as_ref()?;
        let address = self.structure.graph.instructions[self.body().instructions[index].at].address;
        traced.array_of(traced.trace.accesses.get(&address)?).map(noun)
    }

    /// As " at line 12", or nothing.
    pub fn at_line(&self, index: usize) -> String {
        let Some(at) = self.structure.line(self.body().instructions[index].at) else { return String::new() };
        match self.row().shape.source.as_ref().is_some_and(|own| own.file == at.file) {
            true => format!(" at line {}", at.line),
            false => format!(" at {}:{}", at.file.rsplit('/').next().unwrap_or_default(), at.line),
        }
    }

    /// The loops around it, from the inside out.
    pub fn around(&self) -> impl Iterator<Item = usize> + use<'a> {
        let loops = &self.function.loops;
        std::iter::successors(self.row().shape.parent, |&outer| loops[outer].shape.parent)
    }

    /// As "the loop at line 12".
    pub fn name_of_loop(&self, index: usize) -> String {
        let source = self.function.loops[index].shape.source.as_ref();
        source.map_or("the loop around it".to_owned(), |at| format!("the loop at line {}", at.first_line))
    }

    /// Those that a loop around it carries. `None` unless its iterations are short enough for a burst to hold several.
    pub fn dependences_of(&self, outer: usize) -> Option<&'a [Dependence]> {
        let seen = self.function.traced.as_ref()?.of_loop(self.function, outer)?;
        (seen.iterations >= SEVERAL * u64::from(seen.bursts.max(1))).then_some(&seen.dependences)
    }

    /// Whether a trace saw an iteration of that loop read what an earlier one wrote.
    pub fn feeds_itself(&self, outer: usize) -> Option<bool> {
        Some(self.dependences_of(outer)?.iter().any(|dependence| dependence.kind == DependenceKind::Flow))
    }

    /// Whether it reads an array that it writes, at another element than the one that it writes.
    fn reads_elsewhere_what_it_writes(&self) -> bool {
        let is_written = |load: &TracedStream| {
            let name = self.array_at(load.instructions[0]);
            let is_same = |store: &TracedStream| name.is_some() && name == self.array_at(store.instructions[0]);
            self.code
                .moving()
                .any(|store| store.summary.stores && store.instructions != load.instructions && is_same(store))
        };
        self.code
            .moving()
            .filter(|stream| stream.summary.loads)
            .any(|stream| stream.reads_beside_its_stores || is_written(stream))
    }

    /// Whether changing places with that loop would break a dependence that a trace saw, or may break one that it could not see.
    pub fn cannot_swap_with(&self, outer: usize) -> bool {
        let graph = &self.structure.graph;
        let loop_of = |address: Option<_>| self.structure.loop_of(graph.instruction_at(address?)?);
        let is_inside = |address| self.versions().any(|(version, _)| loop_of(address) == Some(version));
        // What a column finally leaves, or a sum that is stored as it grows, is not ready until its inner loop has ended.
        let needs_a_whole_column = |dependence: &Dependence| {
            let stays = self
                .body()
                .instructions
                .iter()
                .any(|found| found.stays && Some(graph.instructions[found.at].address) == dependence.from);
            let feeds_this = is_inside(dependence.to) && (stays || !is_inside(dependence.from));
            dependence.kind == DependenceKind::Flow && (feeds_this || loop_of(dependence.to) == Some(outer))
        };
        let Some(all) = self.dependences_of(outer) else { return self.reads_elsewhere_what_it_writes() };
        all.iter().any(|dependence| dependence.forbids_interchange || needs_a_whole_column(dependence))
    }

    /// The nearest loop around that takes this one over the same part of an array again, with new data beside it,
    /// while nothing in it writes that array.
    pub fn loop_that_rereads(&self, array: &ArrayUse) -> Option<usize> {
        let stream = self.code.stream_of(array.instructions[0])?;
        let (depth, outer) =
            self.around().enumerate().find(|&(depth, _)| stream.across.get(depth) == Some(&Induction::Invariant))?;
        let brings_new_data =
            self.code.streams.iter().any(|other| other.across.get(depth) > Some(&Induction::Invariant));
        (brings_new_data && !array.stores && self.feeds_itself(outer) != Some(true)).then_some(outer)
    }

    /// The share of its time that is saved if an iteration needs so many cycles of the core, and so many bytes from
    /// a level of [`crate::anatomy::Roofs::level`]. What its account does not put down to the core or to misses stays.
    pub fn saving_at(&self, core_cycles: f64, level: usize, bytes: f64) -> Option<f64> {
        let account = self.account?;
        let needed = PRACTICAL * core_cycles.max(self.roofs.cycles_for(level, bytes)?) / account.cycles;
        Some((1.0 - needed - account.share(&[Cause::Branches, Cause::FalseSharing, Cause::Subnormals])).max(0.0))
    }

    /// A sentence on the share of these causes.
    pub fn cost_of(&self, causes: &[Cause]) -> String {
        let sentence = |account: &crate::anatomy::Account| {
            format!(
                "That takes about {:.0} % of the loop's {:.1} cycles an iteration.",
                100.0 * account.share(causes),
                account.cycles
            )
        };
        self.account.map(sentence).unwrap_or_default()
    }
}
