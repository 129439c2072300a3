//! The cycles that a loop needs on the run's own CPU, from `llvm-mca`.

mod models;
mod output;
mod program;

pub use program::find;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use self::output::Region;
use super::chains::TracedChain;
use super::model::{Bound, ChainKind, WhatIf};
use super::target::Target;
use super::{LoopCode, LoopInstruction};
use crate::binary::{self, Kind, Lanes};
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

pub fn bounds(program: Option<&Path>, loops: &[(&Structure, &LoopCode)], machine: &Machine, target: &Target) -> Bounds {
    let missing = |cause| Bounds { missing: Some(cause), ..Bounds::default() };
    let Some(program) = program else { return missing(NoBounds::NoProgram) };
    let mut regions: Vec<Vec<String>> = Vec::new();
    for &(structure, code) in loops {
        let text = |instructions: &[usize]| {
            instructions.iter().map(|&index| line(structure, &code.body.instructions[index])).collect()
        };
        let is_modelled = |index: &usize| !matches!(code.body.instructions[*index].kind(), Kind::Call | Kind::Special);
        let path = &code.body.path;
        let fits = code.body.is_simple && path.len() <= LONGEST_PATH && path.iter().all(is_modelled);
        let chain = code.chains.first().filter(|chain| fits && !chain.summary.through_memory && chain.iterations == 1);
        regions.extend([
            if fits { text(path) } else { Vec::new() },
            chain.map_or(Vec::new(), |chain| text(&chain.instructions)),
        ]);
    }
    let instructions: usize = regions.iter().map(Vec::len).sum();
    let iterations = (BUDGET / instructions.max(1)).clamp(2, 100);
    let models = models::of(target.arch, machine);
    if instructions == 0 {
        return Bounds::default();
    }
    let (model, results) = match program::run(program, target.arch, &models.names, iterations, &regions) {
        Ok(done) => done,
        Err(cause) => return missing(NoBounds::Failed(program.to_owned(), cause)),
    };
    let stand_in = !models.is_known || model != models.names[0];
    let bound = |(&(_, code), pair): (&(_, &LoopCode), &[Option<Region>])| {
        let chain = |(at, chain): (usize, &TracedChain)| match &pair[1] {
            Some(region) if at == 0 => region.chain_cycles(code.body.instructions[chain.instructions[0]].loads()),
            Some(_) | None => chain.summary.cycles,
        };
        let mut chains: Vec<f64> = code.chains.iter().enumerate().map(chain).collect();
        // The typical latencies of the others must not outweigh this CPU's own for the longest.
        let scale =
            chains.first().zip(code.chains.first()).map_or(1.0, |(modelled, chain)| modelled / chain.summary.cycles);
        chains.iter_mut().skip(1).for_each(|cycles| *cycles *= scale.min(1.0));
        let (cycles, limit, what_if) = estimate(code, pair[0].as_ref()?, &chains, target);
        Some(Bound { cpu: model.to_owned(), stand_in, cycles, limit, what_if })
    };
    Bounds { loops: loops.iter().zip(results.chunks_exact(2)).map(bound).collect(), missing: None }
}

/// Where a branch leads does not matter to it, and an address may be out of the assembler's range.
fn line(structure: &Structure, instruction: &LoopInstruction) -> String {
    let decoded = &structure.graph.instructions[instruction.at];
    let mut text = binary::disassemble(structure.arch, &structure.code.code, decoded);
    let has_address = decoded.control.target().is_some() || structure.arch.ends_with_data_address(&text);
    if let Some(start) = text.rfind(' ').filter(|_| has_address) {
        text.truncate(start);
        let _ = write!(text, " elsewhere");
    }
    if instruction.kind() == Kind::Idle && text.contains("nop") { "nop".to_owned() } else { text }
}

/// The what-ifs scale each instruction's use of the units, so they need no more simulation.
fn estimate(code: &LoopCode, region: &Region, chains: &[f64], target: &Target) -> (f64, String, WhatIf) {
    let body = &code.body;
    let cycles = |times: &dyn Fn(&LoopInstruction) -> f64| {
        let (busiest, unit) = region.busiest(|row| times(&body.instructions[body.path[row]]));
        let waits = code.chains.iter().zip(chains).map(|(chain, cycles)| {
            let mut computing = chain
                .instructions
                .iter()
                .map(|&index| &body.instructions[index])
                .filter(|instruction| instruction.kind() != Kind::Copy);
            let least = computing.next().map_or(1.0, times);
            cycles * if chain.summary.kind == ChainKind::Reduction { least } else { least.ceil() }
        });
        let longest = waits.fold(0.0, f64::max);
        if longest > busiest { (longest, Bound::CHAIN.to_owned()) } else { (busiest, unit) }
    };
    let (now, limit) = cycles(&|_| 1.0);
    let now = now.max(1.0);
    let speed_up = |times: &dyn Fn(&LoopInstruction) -> f64, least: f64| (now / cycles(times).0.max(least)).max(1.0);
    let widened = 1.0 / code.widening(target);
    let is_float = |instruction: &LoopInstruction| instruction.kind().is_float_arithmetic();
    let is_integer = |instruction: &LoopInstruction| {
        instruction.operation.lanes == Lanes::None && instruction.kind() != Kind::Branch
    };
    let computes = body.path.iter().any(|&index| is_float(&body.instructions[index]));
    let float_vectorized = speed_up(&|instruction| if is_float(instruction) { widened } else { 1.0 }, 1.0);
    let fully_vectorized = speed_up(&|instruction| if instruction.scattered { 1.0 } else { widened }, widened);
    let what_if = WhatIf {
        no_scalar_integer: if body.count(LoopInstruction::is_data) > 0.0 {
            speed_up(&|instruction| f64::from(!is_integer(instruction)), 1.0)
        } else {
            1.0
        },
        float_vectorized,
        fully_vectorized,
        float_only: computes.then(|| speed_up(&|instruction| f64::from(is_float(instruction)), 1.0)),
    };
    ((100.0 * now).round() / 100.0, limit, what_if)
}
