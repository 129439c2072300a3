//! Work from samples of retired instructions: each stands for so many instructions like those of its block.
//!
//! A sample lands some instructions late, so it tells its loop far better than its block. The estimate is therefore
//! held between what the loop's paths allow, which for a loop with one path leaves no choice.

use std::collections::BTreeMap;
use std::fmt;

use rayon::prelude::*;

use super::amounts::Estimate;
use super::{Own, Work, weigh};
use crate::binary::{Graph, Level, Scales};
use crate::profile::Structure;
use crate::profile::places::{Place, Places};
use crate::store::Recording;

/// Of the CPU time, what the event must have been counting for; and of its count, what the samples must stand for.
const LEAST_SEEN: f64 = 0.95;

/// A loop whose paths take more steps to list is bounded by its blocks.
const MOST_STEPS: usize = 4096;

/// Shown as a clause.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoEstimate {
    NoEvent,
    CutShort,
    Multiplexed,
    Throttled,
    Unsampled,
}

impl fmt::Display for NoEstimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoEvent => "no instruction counter was sampled",
            Self::CutShort => "the recording was cut short",
            Self::Multiplexed => "the instruction counter ran for only a part of the time",
            Self::Throttled => "the kernel throttled the samples of instructions",
            Self::Unsampled => "too many instructions went without a sample",
        })
    }
}

/// The instructions that one sample stands for, if the samples can be trusted.
pub(super) fn period(recording: &Recording, cpu_s: f64) -> Result<f64, NoEstimate> {
    let period = recording.host.instruction_period.ok_or(NoEstimate::NoEvent)? as f64;
    let retired = recording.ending.and_then(|ending| ending.retired).ok_or(NoEstimate::CutShort)?;
    let samples: f64 = recording.retired.values().map(|&samples| samples as f64).sum();
    if retired.throttled {
        Err(NoEstimate::Throttled)
    } else if retired.counting_ns as f64 * 1e-9 < LEAST_SEEN * cpu_s {
        Err(NoEstimate::Multiplexed)
    } else if samples == 0.0 || samples * period < LEAST_SEEN * retired.instructions as f64 {
        Err(NoEstimate::Unsampled)
    } else {
        Ok(period)
    }
}

/// For each node.
pub(super) fn nodes(recording: &Recording, places: &Places, cpu_s: f64) -> Result<Vec<Own>, NoEstimate> {
    let period = period(recording, cpu_s)?;
    let mut samples = vec![BTreeMap::new(); places.functions.len()];
    for (&site, &count) in &recording.retired {
        let site = &places.sites[site as usize];
        if let Some((structure, at)) = places.functions[site.function].structure.as_ref().zip(site.instruction) {
            *samples[site.function].entry(structure.graph.block_of(at)).or_default() += count as f64;
        }
    }
    let sve_bytes = recording.host.machine.sve_bits.map(|bits| bits / 8);
    let of_place = |(place, samples): (&Place, &BTreeMap<usize, f64>)| match &place.structure {
        Some(structure) => function(structure, samples, period, sve_bytes),
        None => vec![Own::default()],
    };
    Ok(places.functions.par_iter().zip(&samples).flat_map_iter(of_place).collect())
}

/// The function's own node, and then its loops'. `samples` are by block.
pub(super) fn function(
    structure: &Structure,
    samples: &BTreeMap<usize, f64>,
    period: f64,
    sve_bytes: Option<u32>,
) -> Vec<Own> {
    let graph = &structure.graph;
    let mut scales = Scales::new(structure.arch, sve_bytes);
    let own = |index: Option<usize>| {
        let is_own = |block: &usize| graph.blocks[*block].innermost == index;
        let hit: Vec<(usize, f64)> = samples.iter().map(|(&b, &n)| (b, n)).filter(|(block, _)| is_own(block)).collect();
        let mut work = Work { estimate: Some(Estimate::default()), ..Work::default() };
        if !hit.is_empty() {
            let sum = |block: usize| {
                let mut sum = Work::default();
                let instructions = graph.blocks[block].instructions.clone();
                instructions.for_each(|at| sum.add(&weigh(&mut scales, structure, at).into(), 1.0));
                (block, sum)
            };
            work = estimate(graph, index, &(0..graph.blocks.len()).filter(is_own).map(sum).collect(), &hit, period);
        }
        Own { work: Some(Box::new(work)), ..Own::default() }
    };
    [None].into_iter().chain((0..graph.loops.len()).map(Some)).map(own).collect()
}

/// `blocks` has the work of one pass through each of the node's own blocks.
fn estimate(
    graph: &Graph,
    index: Option<usize>,
    blocks: &BTreeMap<usize, Work>,
    hit: &[(usize, f64)],
    period: f64,
) -> Work {
    let along = |path: &[usize], samples: f64| {
        let length: usize = path.iter().map(|&block| graph.blocks[block].instructions.len()).sum();
        let mut work = Work::default();
        path.iter().for_each(|block| work.add(&blocks[block], samples * period / length as f64));
        work
    };
    let mut by_blocks = Work::default();
    hit.iter().for_each(|&(block, samples)| by_blocks.add(&along(&[block], samples), 1.0));

    let samples = hit.iter().map(|(_, samples)| samples).sum();
    let paths = index.and_then(|index| paths(graph, index));
    let paths = paths.unwrap_or_else(|| blocks.keys().map(|&block| vec![block]).collect());
    let mut bounds: Vec<Work> = paths.iter().map(|path| along(path, samples)).collect();
    bounds.sort_by(|a, b| a.all_flops().total_cmp(&b.all_flops()));
    let (poorest, richest) = (bounds.first().unwrap_or(&by_blocks), bounds.last().unwrap_or(&by_blocks));
    let (low, high) = (poorest.all_flops(), richest.all_flops());
    let chosen = match by_blocks.all_flops() {
        flops if flops < low || bounds.len() == 1 => poorest,
        flops if flops > high => richest,
        _ => &by_blocks,
    };
    let mut work =
        Work { estimate: Some(Estimate { samples, low: low.round(), high: high.round() }), ..chosen.clone() };
    work.round();
    work
}

/// The ways round an innermost loop, as lists of blocks.
fn paths(graph: &Graph, index: usize) -> Option<Vec<Vec<usize>>> {
    let found = &graph.loops[index];
    if found.irreducible || !matches!(graph.level(index), Level::Single | Level::Innermost) {
        return None;
    }
    let (mut pending, mut paths) = (vec![vec![found.header]], Vec::new());
    for _ in 0..MOST_STEPS {
        let Some(path) = pending.pop() else { return Some(paths) };
        for &next in &graph.blocks[*path.last()?].successors {
            if next == found.header {
                paths.push(path.clone());
            } else if graph.blocks[next].innermost == Some(index) {
                pending.push([&path[..], &[next]].concat());
            }
        }
    }
    None
}
