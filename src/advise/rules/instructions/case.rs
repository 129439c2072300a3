//! A hot loop as the instruction-level rules see it, and what they say of it.

use super::callees;
use crate::advise::anatomy::{Body, Dissection, Motion, Step};
use crate::advise::finding::undisturbed_s;
use crate::advise::model::{ChainKind, Limit};
use crate::advise::pace::Timing;
use crate::advise::rules::{FEWEST_SAMPLES, is_unoptimised};
use crate::advise::target::Target;
use crate::advise::toolchain::{Language, Toolchain};
use crate::advise::{Finding, LoopKey, cost, traffic};
use crate::binary::{Kind, Operation};
use crate::profile::{Function, Loop, Profile, Structure};

/// A loop with less of the wall time gets no advice. That of its cheap callees counts too.
const LEAST_SHARE: f64 = 0.01;

/// A change that gives less is not worth making.
pub const WORTHWHILE: f64 = 1.2;

/// What memory gives one core in a cycle, alone and among many.
const MEMORY_BYTES: [f64; 2] = [5.0, 2.0];

pub struct Case<'a> {
    pub profile: &'a Profile<'a>,
    pub key: LoopKey,
    pub function: &'a Function<'a>,
    pub structure: &'a Structure<'a>,
    pub found: &'a Dissection,
    /// By the index of the function's loops: this loop and its siblings.
    pub versions: &'a [Option<Dissection>],
    pub target: Target,
    pub timing: Option<Timing>,
}

#[derive(Default)]
pub struct Diagnosis {
    pub message: String,
    pub evidence: String,
    pub change: String,
    /// What the change saves, over the loop's own time. With callees it can be more than 1.
    pub saves: Option<f64>,
    /// Indices into the body's steps.
    pub steps: Vec<usize>,
}

impl<'a> Case<'a> {
    pub fn row(&self) -> &'a Loop {
        &self.function.loops[self.key.1]
    }

    pub fn body(&self) -> &'a Body {
        &self.found.body
    }

    pub fn toolchain(&self) -> Toolchain<'a> {
        Toolchain::of(self.function)
    }

    /// Of the machine loops made of one source loop, only the one that takes the most time is judged.
    pub fn deserves_advice(&self) -> bool {
        let (row, function) = (self.row(), self.function);
        let own_s = row.metrics.exclusive_wall_s;
        // Unrolling the loop around it divides its time among copies.
        let is_copy = |other: &&Loop| {
            row.shape.source.is_some()
                && other.shape.source == row.shape.source
                && other.id != row.id
                && other.shape.instructions.abs_diff(row.shape.instructions) <= row.shape.instructions / 4
        };
        let copies_s: f64 = function.loops.iter().filter(is_copy).map(|other| other.metrics.exclusive_wall_s).sum();
        let stake_s = own_s + copies_s + callees::of(self).map_or(0.0, |calls| calls.wall_s);
        let is_hot = stake_s >= LEAST_SHARE * undisturbed_s(self.profile)
            && row.metrics.samples > 1
            && row.metrics.samples as f64 * stake_s / own_s >= FEWEST_SAMPLES;
        let is_users = function.user_code && !function.waiting && self.toolchain().language != Language::Assembly;
        let leads = self.family().all(|(index, _)| function.loops[index].metrics.cpu_s <= row.metrics.cpu_s);
        is_hot && is_users && leads && !row.shape.spins && !is_unoptimised(function)
    }

    /// All versions of its source loop, with their indices.
    pub fn family(&self) -> impl Iterator<Item = (usize, &'a Dissection)> + use<'a> {
        let main = self.found.main.unwrap_or(self.key.1);
        let all = self.versions.iter().enumerate().filter_map(|(index, own)| Some((index, own.as_ref()?)));
        all.filter(move |(index, own)| own.main.unwrap_or(*index) == main)
    }

    /// The general registers that it uses, or the vector registers.
    pub fn registers_used(&self, vectors: bool) -> u32 {
        let used = |own: &Operation| own.reads | own.writes | own.access.map_or(0, |access| access.address.slots());
        let all = self.body().steps.iter().fold(0, |all, step| all | used(&step.operation));
        ((all >> if vectors { Operation::VECTORS } else { 0 }) as u32).count_ones()
    }

    /// Those that run in most iterations.
    pub fn usual(&self, is_meant: impl Fn(&Step) -> bool) -> Vec<usize> {
        let steps = &self.body().steps;
        (0..steps.len()).filter(|&at| steps[at].weight >= 0.3 && is_meant(&steps[at])).collect()
    }

    pub fn callee_name(&self, step: &Step) -> Option<String> {
        self.structure.code.callee_name(&self.structure.graph.instructions[step.at])
    }

    pub fn calls(&self) -> bool {
        self.body().count(|step| step.kind() == Kind::Call) >= 0.05
    }

    /// But for its calls, nothing in it is known to keep it from being vectorised.
    pub fn vectors_would_follow(&self) -> bool {
        self.found.moving().count() > 0
            && self.found.moving().all(|flow| flow.motion < Motion::FromSmallData && !flow.feeds_back)
            && self.found.cycles.iter().all(|cycle| cycle.chain.kind == ChainKind::Reduction)
    }

    /// The share of its samples on these steps, and on the next few, which wait for them.
    pub fn share_near(&self, steps: &[usize]) -> f64 {
        let is_near = |at: usize| steps.iter().any(|&step| (step..step + 3).contains(&at));
        self.body().steps.iter().enumerate().filter(|(at, _)| is_near(*at)).map(|(_, step)| step.share).sum()
    }

    /// In a loop that is little more than these steps, where the samples fall says nothing: all of it runs at once.
    pub fn consists_of(&self, steps: &[usize]) -> bool {
        let divides = self.body().count(|step| step.kind().divides()) > 0.0;
        self.found.anatomy.paths == 1 && !divides && self.body().steps.len() <= 12 * steps.len()
    }

    /// The share of its time that these accesses take, with a sentence on it. `None` if it is under `least`.
    pub fn weight_of(&self, accesses: &[usize], least: f64) -> Option<(f64, String)> {
        let (body, share) = (self.body(), self.share_near(accesses));
        let own: f64 = accesses.iter().map(|&step| body.steps[step].weight).sum();
        let all = body.count(|step| step.operation.access.is_some() && !step.stays);
        let count = format!("This concerns {own:.0} of {} in an iteration", so_many(all.round(), "memory operation"));
        if share >= least {
            let samples = format!("with the instructions just after, {:.0} % of the loop's samples", 100.0 * share);
            return Some((share, format!("{count} and, {samples}.")));
        }
        self.consists_of(accesses).then(|| (0.5, format!("{count}, which has only {} instructions.", body.steps.len())))
    }

    /// By its counts, it ends before it could twice do so many times its present work at once.
    pub fn is_too_short_for(&self, widening: f64) -> bool {
        let copies = f64::from(self.found.anatomy.unroll.unwrap_or(1));
        let trips = self.row().metrics.trips;
        trips.is_some_and(|trips| {
            trips.entries.is_some_and(|entries| trips.iterations * copies < 2.0 * widening * entries)
        })
    }

    pub fn limit(&self) -> Option<Limit> {
        self.timing.and_then(|timing| timing.pace.limit)
    }

    /// On a typical core, with each step done so many times as `times` says and the longest chain at `chain` cycles.
    pub fn speed_up(&self, times: impl Fn(&Step) -> f64, chain: f64) -> f64 {
        self.found.typical_cycles() / cost::throughput(self.body(), times).max(chain).max(f64::MIN_POSITIVE)
    }

    /// The share of its time that a faster core saves. `None` if memory leaves no room for it to matter.
    pub fn saving(&self, speed_up: f64) -> Option<f64> {
        let speed_up = speed_up.min(self.timing.map_or(f64::INFINITY, |timing| timing.headroom()));
        // Time that the core's work does not explain is not saved by doing less of it.
        let explained = self.timing.map_or(1.0, |timing| (2.0 / timing.slowness).min(1.0));
        (speed_up >= WORTHWHILE).then_some(explained * (1.0 - 1.0 / speed_up))
    }

    /// The same for wider vectors, with a sentence on why if there is no figure. Without counts there is one only if
    /// half of it would remain were all the data in memory.
    pub fn saving_by_vectors(&self, speed_up: f64) -> (Option<f64>, &'static str) {
        let bytes_a_cycle = MEMORY_BYTES[usize::from(self.row().metrics.threads > 4)];
        let room = self.found.typical_cycles() * bytes_a_cycle / traffic::most_bytes(self.found);
        let has_roof = self.timing.is_some_and(|timing| timing.roof.is_some() || timing.pace.limit.is_some());
        match self.saving(speed_up) {
            None => (
                None,
                " It is close to the bandwidth of the cache or memory that holds its data, so this alone gains little.",
            ),
            Some(saves) if has_roof || 1.0 - 1.0 / room >= saves / 2.0 => (Some(saves), ""),
            Some(_) if self.timing.is_some() => (None, " Memory may limit it, so the gain is not known."),
            Some(_) => (None, " Memory may limit it: --count tells, and then gives the gain."),
        }
    }

    pub fn finding(&self, rule: &'static str, diagnosis: Diagnosis) -> Finding {
        let Diagnosis { message, evidence, change, saves, steps } = diagnosis;
        let mut instructions: Vec<usize> = steps.iter().map(|&step| self.body().steps[step].at).collect();
        instructions.sort_unstable();
        instructions.dedup();
        let gain_s = saves.map(|share| share * self.row().metrics.exclusive_wall_s);
        Finding { message, evidence, change, gain_s, instructions, ..Finding::at_loop(rule, self.profile, self.key) }
    }
}

/// As "1 division" or "2.5 divisions".
pub fn so_many(count: f64, noun: &str) -> String {
    let count = (10.0 * count).round() / 10.0;
    format!("{count} {noun}{}", if count == 1.0 { "" } else { "s" })
}
