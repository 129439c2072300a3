//! Work from samples of retired instructions: each stands for so many instructions like those of its block.
//!
//! A sample lands some instructions late, so it tells its loop far better than its block. The estimate is therefore
//! held between what the loop's paths allow, which for a loop with one path leaves no choice.

use std::collections::BTreeMap;
use std::fmt;

use ordered_float::OrderedFloat;
use rayon::prelude::*;

use super::amounts::Estimate;
use super::{NodeWork, Work, instruction_work};
use crate::binary::{Graph, Level};
use crate::profile::Structure;
use crate::profile::places::{FunctionPlace, Places};
use crate::store::{INSTRUCTIONS, RecordedEvent, Recording};

/// Of the CPU time, what the event must have been counting for; and of its count, what the samples must stand for.
const LEAST_SEEN: f64 = 0.95;

/// Of the counter's time. Code that retires more instructions is throttled more, so the rest cannot stand for much.
const MOST_THROTTLED: f64 = 0.1;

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

/// The samples of instructions, unless SVE vectors differ among the hosts: an instruction's work then does too.
fn instructions(recording: &Recording) -> Result<&RecordedEvent, NoEstimate> {
    let sve_bits = recording.host.machine.sve_bits;
    let is_uniform = recording.recorders.iter().all(|recorder| recorder.host.machine.sve_bits == sve_bits);
    recording.event(INSTRUCTIONS).filter(|_| is_uniform).ok_or(NoEstimate::NoEvent)
}

fn mean_weight(event: &RecordedEvent) -> f64 {
    let sum = event.sum();
    sum.weight as f64 / sum.samples as f64
}

/// The instructions that a sample of the mean weight stands for, if the samples can be trusted.
pub(super) fn period(recording: &Recording, cpu_s: f64) -> Result<f64, NoEstimate> {
    let event = instructions(recording)?;
    let (sum, totals) = (event.sum(), recording.ending.and(event.totals).ok_or(NoEstimate::CutShort)?);
    let throttled = totals.throttled_ns as f64 / totals.counting_ns.max(1) as f64;
    if totals.throttled && (totals.throttled_ns == 0 || throttled > MOST_THROTTLED) {
        Err(NoEstimate::Throttled)
    } else if totals.counting_ns as f64 * 1e-9 < LEAST_SEEN * cpu_s {
        Err(NoEstimate::Multiplexed)
    } else if sum.samples == 0 || sum.weight == 0 || (sum.weight as f64) < LEAST_SEEN * totals.count as f64 {
        Err(NoEstimate::Unsampled)
    } else {
        Ok(mean_weight(event) / (1.0 - throttled.min(MOST_THROTTLED)))
    }
}

/// For each node.
pub(super) fn nodes(recording: &Recording, places: &Places, cpu_s: f64) -> Result<Vec<NodeWork>, NoEstimate> {
    let (event, period) = (instructions(recording)?, period(recording, cpu_s)?);
    let mean_weight = mean_weight(event);
    let mut samples = vec![BTreeMap::new(); places.functions.len()];
    for (&site, sum) in &event.by_site {
        let site = &places.sites[site as usize];
        if let Some((structure, at)) = places.functions[site.function].structure.as_ref().zip(site.instruction) {
            *samples[site.function].entry(structure.graph.block_of(at)).or_default() += sum.weight as f64 / mean_weight;
        }
    }
    let sve_bytes = recording.host.machine.sve_bits.map(|bits| bits / 8);
    let of_place = |(place, samples): (&FunctionPlace, &BTreeMap<usize, f64>)| match &place.structure {
        Some(structure) => function(structure, samples, period, sve_bytes),
        None => vec![NodeWork::default()],
    };
    Ok(places.functions.par_iter().zip(&samples).flat_map_iter(of_place).collect())
}

/// The function's own node, and then its loops'. `samples` are by block.
pub(super) fn function(
    structure: &Structure,
    samples: &BTreeMap<usize, f64>,
    period: f64,
    sve_bytes: Option<u32>,
) -> Vec<NodeWork> {
    let graph = &structure.graph;
    let of_node = |index: Option<usize>| {
        let is_own = |block: &usize| graph.blocks[*block].innermost == index;
        let hit: Vec<(usize, f64)> = samples.iter().map(|(&b, &n)| (b, n)).filter(|(block, _)| is_own(block)).collect();
        let mut work = Work { estimate: Some(Estimate::default()), ..Work::default() };
        if !hit.is_empty() {
            let sum = |block: usize| {
                let mut sum = Work::default();
                let instructions = graph.blocks[block].instructions.clone();
                instructions.for_each(|at| sum.add(&instruction_work(structure, at, sve_bytes).into(), 1.0));
                (block, sum)
            };
            work = estimate(graph, index, &(0..graph.blocks.len()).filter(is_own).map(sum).collect(), &hit, period);
        }
        NodeWork { work: Some(Box::new(work)), ..NodeWork::default() }
    };
    [None].into_iter().chain((0..graph.loops.len()).map(Some)).map(of_node).collect()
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
    bounds.sort_by_cached_key(|bound| OrderedFloat(bound.all_flops()));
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
