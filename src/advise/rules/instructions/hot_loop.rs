//! A hot loop as the instruction-level rules see it, and what they say of it.

use super::callees;
use crate::advise::Finding;
use crate::advise::rules::{FEWEST_SAMPLES, is_unoptimised, so_many};
use crate::advise::toolchain::{Language, Toolchain};
use crate::anatomy::{
    Account, Body, Cause, ChainKind, HotLoops, Induction, LoopCode, LoopInstruction, LoopKey, MeasuredLoop, Observed,
    Roofs, Target, Timing,
};
use crate::binary::{Kind, Operation};
use crate::profile::{Function, Loop, Profile, Structure};

/// A loop with less of the wall time gets no advice. That of its cheap callees counts too.
const LEAST_SHARE: f64 = 0.01;

/// A change that gives less is not worth making.
pub const WORTHWHILE: f64 = 1.2;

/// An instruction is usual if it runs in at least this share of the iterations, and rare if in less than this.
pub const USUAL: f64 = 0.3;
pub const RARE: f64 = 0.05;

/// The samples of a slow instruction fall on it and on those just after it: so many in all.
pub const SKID: usize = 3;

/// With no more instructions for each of those in question, a loop consists of little else.
const LITTLE_ELSE: usize = 12;

/// Of such a loop's time, what those instructions are taken to cost.
const ASSUMED_SHARE: f64 = 0.5;

/// With less of a loop's measured time, the core's work is not what slows it.
const LEAST_CORE_SHARE: f64 = 0.35;

/// Vectors pay if a loop fills them at least so many times each time that it is entered.
const FEWEST_VECTOR_TRIPS: f64 = 2.0;

/// Copies of one source loop differ in length by at most this share.
const COPIES_DIFFER: f64 = 0.25;

/// What a rule needs of a loop before it is asked.
#[derive(Clone, Copy)]
pub enum Need {
    /// It has no nested loop and one entry. Only then are its streams and chains known.
    Innermost,
    /// It calls rarely or never, so that its own instructions explain its time.
    NoCalls,
    /// Its time is not known to go elsewhere, which would leave a faster core little to gain.
    CoreMatters,
}

pub struct HotLoop<'a> {
    pub profile: &'a Profile<'a>,
    pub key: LoopKey,
    pub function: &'a Function<'a>,
    pub structure: &'a Structure<'a>,
    pub code: &'a LoopCode,
    /// By the index of the function's loops: this loop and its siblings.
    pub siblings: &'a [Option<LoopCode>],
    pub target: Target,
    pub timing: Option<Timing>,
    /// Where its measured cycles went. `None` without counts.
    pub account: Option<&'a Account>,
    /// `None` without a trace.
    pub observed: Option<&'a Observed>,
    pub roofs: &'a Roofs,
}

#[derive(Default)]
pub struct Diagnosis {
    /// What is wrong, in one sentence that does not say where.
    pub message: String,
    /// What shows it, in sentences.
    pub evidence: String,
    /// What to do, in the code's language and for its compiler.
    pub change: String,
    /// What the change saves, over the loop's own time. With callees it can be more than 1.
    pub saves: Option<f64>,
    /// Those to mark, as indices into the body's instructions.
    pub instructions: Vec<usize>,
}

impl<'a> HotLoop<'a> {
    pub fn new(profile: &'a Profile<'a>, all: &'a HotLoops, measured: &'a MeasuredLoop) -> Option<Self> {
        let (key, timing) = (measured.key, measured.timing);
        let (function, siblings) = (profile.function(key.0), all.code.get(&key.0)?);
        let (structure, code) = (function.structure.as_ref()?, siblings.get(key.1)?.as_ref()?);
        let target = Target::of(structure.arch, profile.run);
        let (account, observed, roofs) =
            (measured.analysis.account.as_ref(), measured.analysis.observed.as_ref(), &measured.roofs);
        Some(Self { profile, key, function, structure, code, siblings, target, timing, account, observed, roofs })
    }

    /// Of its measured time, from 0 to 1. It is 0 without an account.
    pub fn share(&self, causes: &[Cause]) -> f64 {
        self.account.map_or(0.0, |account| account.share(causes))
    }

    pub fn row(&self) -> &'a Loop {
        &self.function.loops[self.key.1]
    }

    /// Its wall time, less that of nested loops. Without a sample it is taken to have half a sample's.
    pub fn own_s(&self) -> f64 {
        Some(self.row().metrics.exclusive_wall_s).filter(|&own_s| own_s > 0.0).unwrap_or(0.5 / self.profile.rate_hz())
    }

    pub fn body(&self) -> &'a Body {
        &self.code.body
    }

    pub fn toolchain(&self) -> Toolchain<'a> {
        Toolchain::of(self.function)
    }

    /// Of the machine loops made of one source loop, only the one that takes the most time is judged.
    pub fn deserves_advice(&self) -> bool {
        let (row, function) = (self.row(), self.function);
        let own_s = self.own_s();
        // Unrolling the loop around it divides its time among copies.
        let is_copy = |other: &&Loop| {
            row.shape.source.is_some()
                && other.shape.source == row.shape.source
                && other.id != row.id
                && other.shape.instructions.abs_diff(row.shape.instructions) as f64
                    <= COPIES_DIFFER * row.shape.instructions as f64
        };
        let copies_s: f64 = function.loops.iter().filter(is_copy).map(|other| other.metrics.exclusive_wall_s).sum();
        let called_s = callees::of(self).map_or(0.0, |calls| calls.wall_s);
        let (stake_s, samples) = (own_s + copies_s + called_s, row.metrics.samples as f64);
        let is_measured = samples > 1.0 && samples * stake_s / own_s >= FEWEST_SAMPLES
            || called_s > own_s && row.metrics.with_callees.is_some();
        let is_hot = is_measured && stake_s >= LEAST_SHARE * self.profile.undisturbed_s();
        let is_users =
            self.profile.can_change(function) && !function.waiting && self.toolchain().language != Language::Assembly;
        let leads = self.versions().all(|(index, _)| function.loops[index].metrics.cpu_s <= row.metrics.cpu_s);
        is_hot && is_users && leads && !row.shape.spins && !is_unoptimised(function)
    }

    /// All versions of its source loop, with their indices.
    pub fn versions(&self) -> impl Iterator<Item = (usize, &'a LoopCode)> + use<'a> {
        let main = self.code.main.unwrap_or(self.key.1);
        let all = self.siblings.iter().enumerate().filter_map(|(index, sibling)| Some((index, sibling.as_ref()?)));
        all.filter(move |(index, sibling)| sibling.main.unwrap_or(*index) == main)
    }

    /// The general registers that it uses, or the vector registers.
    pub fn registers_used(&self, vectors: bool) -> u32 {
        let used = |operation: &Operation| {
            operation.reads | operation.writes | operation.access.map_or(0, |access| access.address.slots())
        };
        let all = self.body().instructions.iter().fold(0, |all, instruction| all | used(&instruction.operation));
        ((all >> if vectors { Operation::VECTORS } else { 0 }) as u32).count_ones()
    }

    /// Those that run in most iterations.
    pub fn usual(&self, is_meant: impl Fn(&LoopInstruction) -> bool) -> Vec<usize> {
        let instructions = &self.body().instructions;
        (0..instructions.len()).filter(|&at| instructions[at].weight >= USUAL && is_meant(&instructions[at])).collect()
    }

    pub fn callee_name(&self, instruction: &LoopInstruction) -> Option<String> {
        self.structure.code.callee_name(&self.structure.graph.instructions[instruction.at])
    }

    pub fn meets(&self, need: Need) -> bool {
        match need {
            Need::Innermost => self.body().is_simple,
            Need::NoCalls => self.body().count(|instruction| instruction.kind() == Kind::Call) < RARE,
            Need::CoreMatters => self.account.is_none_or(|account| account.share(&Cause::CORE) >= LEAST_CORE_SHARE),
        }
    }

    /// But for its calls, nothing in it is known to keep it from being vectorised.
    pub fn vectors_would_follow(&self) -> bool {
        self.code.moving().count() > 0
            && self.code.moving().all(|stream| stream.induction < Induction::FromSmallData && !stream.feeds_back)
            && self.code.chains.iter().all(|chain| chain.summary.kind == ChainKind::Reduction)
            && self.code.handed_on.is_empty()
    }

    /// The share of its samples on these instructions, and on the next few, which wait for them.
    pub fn share_near(&self, instructions: &[usize]) -> f64 {
        let is_near = |at: usize| instructions.iter().any(|&index| (index..index + SKID).contains(&at));
        self.body()
            .instructions
            .iter()
            .enumerate()
            .filter(|(at, _)| is_near(*at))
            .map(|(_, instruction)| instruction.share)
            .sum()
    }

    /// A loop that is little more than these instructions runs all at once, so where its samples fall says nothing.
    pub fn consists_of(&self, instructions: &[usize]) -> bool {
        let divides = self.body().count(|instruction| instruction.kind().divides()) > 0.0;
        self.code.anatomy.paths == 1 && !divides && self.body().instructions.len() <= LITTLE_ELSE * instructions.len()
    }

    /// The share of its time that these accesses take, with a sentence on it. `None` if it is under `least`.
    pub fn weight_of(&self, accesses: &[usize], least: f64) -> Option<(f64, String)> {
        let (body, share) = (self.body(), self.share_near(accesses));
        let meant: f64 = accesses.iter().map(|&index| body.instructions[index].weight).sum();
        let all = body.count(|instruction| instruction.operation.access.is_some() && !instruction.stays);
        let count = format!("This affects {meant:.0} of {} in an iteration.", so_many(all.round(), "memory operation"));
        if share >= least {
            let samples =
                format!("{:.0} % of the loop's samples fall on or just after those instructions.", 100.0 * share);
            return Some((share, format!("{count} {samples}")));
        }
        let length = so_many(body.instructions.len() as f64, "instruction");
        self.consists_of(accesses).then(|| (ASSUMED_SHARE, format!("{count} The loop has only {length}.")))
    }

    /// Whether its counts show too few iterations for vectors that hold `widening` times as many as now.
    pub fn is_too_short_for(&self, widening: f64) -> bool {
        let copies = f64::from(self.code.anatomy.unroll.unwrap_or(1));
        let trips = self.row().metrics.trips;
        trips.is_some_and(|trips| {
            trips.entries.is_some_and(|entries| trips.iterations * copies < FEWEST_VECTOR_TRIPS * widening * entries)
        })
    }

    pub fn finding(&self, rule: &'static str, diagnosis: Diagnosis) -> Finding {
        let Diagnosis { message, evidence, change, saves, instructions } = diagnosis;
        let mut instructions: Vec<usize> =
            instructions.iter().map(|&index| self.body().instructions[index].at).collect();
        instructions.sort_unstable();
        instructions.dedup();
        let gain_s = saves.map(|share| share * self.own_s());
        Finding { rule, message, evidence, change, gain_s, instructions, ..Finding::at_loop(self.profile, self.key) }
    }
}
