//! A module that was built without optimisation, without -g, or for less than the CPU offers.

use std::collections::BTreeMap;

use super::unoptimised::stack_share;
use super::{matters, of_the_run, parts_of};
use crate::advise::Finding;
use crate::advise::architectures::{Practice, WideVectors};
use crate::advise::toolchain::{Compiler, Language, Toolchain};
use crate::anatomy::{Cause, Chain, ChainKind, LoopAnalysis, LoopKey};
use crate::binary::{Gap, Lanes, Operations};
use crate::profile::{Function, Profile, RowId, is_packaged};
use crate::store::{KeptModule, ModuleKind, ModuleRecord};

/// Of the wall time, for the code that a flag would change.
const LEAST_SHARE: f64 = 0.05;

/// The same for a packaged program, whose user would first have to build it.
const LEAST_PACKAGED_SHARE: f64 = 0.3;

/// Colder functions are not looked at.
const MOST_FUNCTIONS: usize = 200;

/// Of a scalar loop's instructions, for FMA and wider vectors to matter.
const LEAST_ARITHMETIC: f64 = 0.15;

/// Instructions in a cycle. A recurrence that leaves the core fewer sets the loop's speed.
const USUAL_ISSUE: f64 = 3.0;

/// Of a loop's measured time, where that is known.
const LEAST_CORE_SHARE: f64 = 0.5;

/// Fewer multiplications of integers may only form addresses.
const FEWEST_PRODUCTS: f64 = 8.0;

/// With each use of the stack, optimising removes about half as much again, in copies and address arithmetic.
const SAVED_FOR_EACH_ACCESS: f64 = 1.5;
const MOST_SAVED: f64 = 0.8;

struct Module<'a> {
    profile: &'a Profile<'a>,
    record: &'a ModuleRecord,
    /// The user's, hottest first.
    functions: Vec<usize>,
}

pub fn judge(profile: &Profile, loops: &BTreeMap<LoopKey, LoopAnalysis>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let users =
        profile.functions.iter().enumerate().filter(|(_, function)| profile.can_change(function) && !function.waiting);
    let users: Vec<(usize, &Function)> = users.take(MOST_FUNCTIONS).collect();
    for (number, kept) in &profile.run.code.modules {
        let record = profile.run.recording.modules.get(*number as usize);
        let (Some(record), KeptModule::Code(code)) = (record, kept) else { continue };
        if record.kind == ModuleKind::Jit {
            continue;
        }
        let in_module = users.iter().filter(|(_, function)| function.module_id == Some(*number));
        let module = Module { profile, record, functions: in_module.map(|(index, _)| *index).collect() };
        let is_own = !is_packaged(record);
        findings.extend(is_own.then(|| module.unoptimised()).flatten().or_else(|| module.for_older_cpus(loops)));
        if let Some(language) = code.gaps.iter().find_map(Gap::without_debug_info).filter(|_| is_own) {
            findings.extend(module.without_lines(language));
        }
    }
    findings
}

impl Module<'_> {
    fn wall_s(&self, parts: &[RowId]) -> f64 {
        parts.iter().map(|&part| self.profile.metrics(part).exclusive_wall_s).sum()
    }

    /// At the hottest of them, if together they matter.
    fn finding(&self, parts: &[RowId], least_share: f64) -> Option<(Finding, Toolchain<'_>)> {
        let &hottest = parts.iter().max_by(|&&a, &&b| self.wall_s(&[a]).total_cmp(&self.wall_s(&[b])))?;
        let toolchain = Toolchain::of(&self.profile.functions[hottest.0]);
        matters(self.profile, self.wall_s(parts), least_share).then(|| (Finding::at(self.profile, hottest), toolchain))
    }

    fn unoptimised(&self) -> Option<Finding> {
        let profile = self.profile;
        let shares =
            self.functions.iter().filter_map(|&function| Some((function, stack_share(&profile.functions[function])?)));
        let shares: Vec<(usize, f64)> = shares.collect();
        let covers: Vec<RowId> = shares.iter().flat_map(|&(function, _)| parts_of(profile, function)).collect();
        let ((finding, toolchain), wall_s) = (self.finding(&covers, LEAST_SHARE)?, self.wall_s(&covers));
        let share =
            shares.iter().map(|&(function, share)| share * profile.functions[function].metrics.wall_s).sum::<f64>()
                / wall_s;
        let flags = if toolchain.optimisation().is_some() { "Its flags say so, and it" } else { "It" };
        Some(Finding {
            message: format!("Code of {} was built without optimisation.", self.record.name()),
            evidence: format!(
                "{flags} keeps its variables in memory: {:.0} % of its instructions use the stack. It takes {}.",
                100.0 * share,
                of_the_run(profile, wall_s)
            ),
            change: match toolchain.compiler {
                Compiler::Rustc => "Build with --release, and `debug = true` in that profile.".to_owned(),
                Compiler::Other => format!("Build {}, and keep the debug information.", toolchain.optimised()),
                _ => format!("Build {}, and keep -g.", toolchain.optimised()),
            },
            gain_s: Some(wall_s * (SAVED_FOR_EACH_ACCESS * share).min(MOST_SAVED)),
            covers,
            ..finding
        })
    }

    fn without_lines(&self, language: Language) -> Option<Finding> {
        let (lacking, change) = match language.takes_c_flags() {
            true => ("-g", "Add -g, and do not strip it".to_owned()),
            false => ("debug information", format!("To get lines, {}", language.how_to_get_lines())),
        };
        let parts: Vec<RowId> = self.functions.iter().flat_map(|&function| parts_of(self.profile, function)).collect();
        Some(Finding {
            message: format!("{} was built without {lacking}, so nothing in it has a source line.", self.record.name()),
            evidence: format!(
                "It has no debug information, and takes {}.",
                of_the_run(self.profile, self.wall_s(&parts))
            ),
            change: format!("{change}. The code stays as fast."),
            without_lines: Some(self.record.name()),
            ..self.finding(&parts, LEAST_SHARE)?.0
        })
    }

    /// The gain is that of the loops' own findings. On AArch64 only SVE adds much, which `narrow-vectors` judges.
    fn for_older_cpus(&self, loops: &BTreeMap<LoopKey, LoopAnalysis>) -> Option<Finding> {
        let (profile, features) = (self.profile, &self.profile.run.recording.host.machine.cpu_features);
        let has = |feature: &str| features.iter().any(|offered| offered == feature);
        let candidates = loops
            .iter()
            .filter(|((function, _), analysis)| self.functions.contains(function) && could_use_avx(analysis));
        let parts: Vec<RowId> = candidates.map(|(&(function, index), _)| (function, Some(index))).collect();
        let is_packaged = is_packaged(self.record);
        let (finding, toolchain) =
            self.finding(&parts, if is_packaged { LEAST_PACKAGED_SHARE } else { LEAST_SHARE })?;
        // A module with any AVX was either built for it, or chooses its kernels when it runs.
        let is_sse_only = self.functions.iter().all(|&function| has_only_sse(&profile.functions[function]));
        let target = toolchain.flags().rev().find(|flag| flag.starts_with("-march="));
        let native = toolchain.for_this_cpu();
        // No way of building makes vectors of Go's loops, or changes assembly.
        let could_change = !matches!(toolchain.language, Language::Go | Language::Assembly);
        (has("avx2") && has("fma") && is_sse_only && could_change).then(|| Finding {
            message: format!(
                "{} was built for an older CPU: it uses SSE only, and this one has {} and FMA.",
                self.record.name(),
                if has("avx512f") { "AVX-512" } else { "AVX2" }
            ),
            evidence: format!(
                "Its hot functions have no AVX instruction{}. Loops that could use them take {}.",
                target.map(|target| format!(", and its flags say {target}")).unwrap_or_default(),
                of_the_run(profile, self.wall_s(&parts))
            ),
            change: match is_packaged {
                true => format!("It is a packaged build, made for every CPU. Build it from source {native}."),
                false => format!("Build {native}, if it is to run on this kind of CPU only."),
            },
            ..finding
        })
    }
}

fn could_use_avx(LoopAnalysis { anatomy, account, .. }: &LoopAnalysis) -> bool {
    let is_recurrence = |chain: &&Chain| chain.kind != ChainKind::Reduction;
    let waits = anatomy
        .chains
        .iter()
        .find(is_recurrence)
        .is_some_and(|chain| USUAL_ISSUE * chain.cycles >= anatomy.mix.instructions);
    if waits || account.as_ref().is_some_and(|account| account.share(&Cause::CORE) < LEAST_CORE_SHARE) {
        return false;
    }
    let (mix, least) = (anatomy.mix, LEAST_ARITHMETIC * anatomy.mix.instructions.max(1.0));
    let floats = mix.float_adds + mix.float_multiplies;
    // As in a quantised dot product. A hash multiplies as much, but each product waits for the last.
    let sums_products = mix.integer_multiplies >= (least / 2.0).max(FEWEST_PRODUCTS)
        && anatomy.chains.iter().all(|chain| chain.kind == ChainKind::Reduction);
    anatomy.lanes > Some(1) || floats >= least || floats > 0.0 && anatomy.vector_bits.is_some() || sums_products
}

fn has_only_sse(function: &Function) -> bool {
    let Some(structure) = &function.structure else { return true };
    let operations = Operations::new(structure.arch, 16);
    let mut all = structure
        .graph
        .instructions
        .iter()
        .map(|instruction| operations.of(instruction, structure.code.code.bytes_of(instruction)));
    Practice::on(structure.arch).wide_vectors == WideVectors::Avx
        && all.all(|operation| {
            operation.lanes == Lanes::None
                || operation.fixed_width
                || operation.element > 8 && operation.bytes == operation.element
        })
}
