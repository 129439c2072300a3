//! The cycles that a loop needs on the run's own CPU, from `llvm-mca`.

mod models;
mod output;
mod program;

pub use program::find;

use std::fmt::Write;
use std::path::PathBuf;

use self::output::Region;
use super::anatomy::{Cycle, Dissection, Step};
use super::model::{Bound, ChainKind, WhatIf};
use super::target::Target;
use crate::binary::{self, Arch, Kind, Lanes};
use crate::machine::Machine;
use crate::profile::Structure;

/// Instructions to simulate in all, at about 2 µs each.
const BUDGET: usize = 40_000;
const LONGEST_PATH: usize = 1500;

#[derive(Default)]
pub struct Bounds {
    /// For each loop.
    pub loops: Vec<Option<Bound>>,
    pub missing: Option<NoBounds>,
}

/// Why no loop has a bound.
#[derive(Debug)]
pub enum NoBounds {
    NoProgram,
    /// The program, and what it did, as "took more than 5 s".
    Failed(PathBuf, String),
}

/// One call for all loops.
pub fn bounds(loops: &[(&Structure, &Dissection)], machine: &Machine, target: &Target) -> Bounds {
    let missing = |cause| Bounds { missing: Some(cause), ..Bounds::default() };
    let Some(program) = find() else { return missing(NoBounds::NoProgram) };
    let mut regions: Vec<Vec<String>> = Vec::new();
    for &(structure, found) in loops {
        let text = |steps: &[usize]| steps.iter().map(|&step| line(structure, &found.body.steps[step])).collect();
        let is_modelled = |step: &usize| !matches!(found.body.steps[*step].kind(), Kind::Call | Kind::Special);
        let path = &found.body.path;
        let fits = found.body.is_simple && path.len() <= LONGEST_PATH && path.iter().all(is_modelled);
        let chain = found.cycles.first().filter(|cycle| fits && !cycle.chain.through_memory && cycle.iterations == 1);
        regions.extend([if fits { text(path) } else { Vec::new() }, chain.map_or(Vec::new(), |own| text(&own.steps))]);
    }
    let instructions: usize = regions.iter().map(Vec::len).sum();
    let iterations = (BUDGET / instructions.max(1)).clamp(2, 100);
    let models = models::of(target.arch, machine);
    if instructions == 0 {
        return Bounds::default();
    }
    let (model, results) = match program::run(&program, target.arch, &models.names, iterations, &regions) {
        Ok(done) => done,
        Err(cause) => return missing(NoBounds::Failed(program, cause)),
    };
    let stand_in = !models.is_known || model != models.names[0];
    let bound = |(&(_, found), pair): (&(_, &Dissection), &[Option<Region>])| {
        let chain = |(at, cycle): (usize, &Cycle)| match &pair[1] {
            Some(region) if at == 0 => region.chain_cycles(found.body.steps[cycle.steps[0]].loads()),
            Some(_) | None => cycle.chain.cycles,
        };
        let mut chains: Vec<f64> = found.cycles.iter().enumerate().map(chain).collect();
        // The typical latencies of the others must not outweigh this CPU's own for the longest.
        let scale = chains.first().zip(found.cycles.first()).map_or(1.0, |(own, cycle)| own / cycle.chain.cycles);
        chains.iter_mut().skip(1).for_each(|cycles| *cycles *= scale.min(1.0));
        let (cycles, limit, what_if) = judge(found, pair[0].as_ref()?, &chains, target);
        Some(Bound { cpu: model.to_owned(), stand_in, cycles, limit, what_if })
    };
    Bounds { loops: loops.iter().zip(results.chunks_exact(2)).map(bound).collect(), missing: None }
}

/// Where a branch leads does not matter to it, and an address may be out of the assembler's range.
fn line(structure: &Structure, step: &Step) -> String {
    let instruction = &structure.graph.instructions[step.at];
    let mut text = binary::disassemble(structure.arch, &structure.code.code, instruction);
    let has_address = instruction.control.target().is_some()
        || structure.arch == Arch::Aarch64
            && (text.starts_with("adr") || text.starts_with("ldr") && !text.contains('['));
    if let Some(start) = text.rfind(' ').filter(|_| has_address) {
        text.truncate(start);
        let _ = write!(text, " elsewhere");
    }
    if structure.arch == Arch::X86_64 && step.kind() == Kind::Idle && text.contains("nop") {
        "nop".to_owned()
    } else {
        text
    }
}

/// The what-ifs scale each instruction's use of the units, so they need no more simulation.
fn judge(found: &Dissection, region: &Region, chains: &[f64], target: &Target) -> (f64, String, WhatIf) {
    let body = &found.body;
    let cycles = |times: &dyn Fn(&Step) -> f64| {
        let (busiest, unit) = region.busiest(|row| times(&body.steps[body.path[row]]));
        let waits = found.cycles.iter().zip(chains).map(|(cycle, cycles)| {
            let mut computing =
                cycle.steps.iter().map(|&step| &body.steps[step]).filter(|step| step.kind() != Kind::Copy);
            let least = computing.next().map_or(1.0, times);
            cycles * if cycle.chain.kind == ChainKind::Reduction { least } else { least.ceil() }
        });
        let longest = waits.fold(0.0, f64::max);
        if longest > busiest { (longest, "dependency chain".to_owned()) } else { (busiest, unit) }
    };
    let (now, limit) = cycles(&|_| 1.0);
    let now = now.max(1.0);
    let speed_up = |times: &dyn Fn(&Step) -> f64, least: f64| (now / cycles(times).0.max(least)).max(1.0);
    let widened = 1.0 / found.widening(target);
    let is_float = |step: &Step| step.kind().is_float_arithmetic();
    let is_integer = |step: &Step| step.operation.lanes == Lanes::None && step.kind() != Kind::Branch;
    let computes = body.path.iter().any(|&step| is_float(&body.steps[step]));
    let what_if = WhatIf {
        no_scalar_integer: if body.count(Step::is_data) > 0.0 {
            speed_up(&|step| f64::from(!is_integer(step)), 1.0)
        } else {
            1.0
        },
        float_vectorized: speed_up(&|step| if is_float(step) { widened } else { 1.0 }, 1.0),
        fully_vectorized: speed_up(&|step| if step.scattered { 1.0 } else { widened }, widened),
        float_only: computes.then(|| speed_up(&|step| f64::from(is_float(step)), 1.0)),
    };
    ((100.0 * now).round() / 100.0, limit, what_if)
}
