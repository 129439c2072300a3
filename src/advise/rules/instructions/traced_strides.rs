//! `strided-access` for a traced loop, whose strides are known, and so is what they cost.

use super::data::nouns;
use super::hot_loop::{Diagnosis, HotLoop, USUAL, WORTHWHILE};
use super::stride_cure::{Cure, cure};
use super::strided_access::{LARGEST_STRUCTURE, LEAST_OF_SAMPLES, LINE_BYTES, SPARSE};
use crate::anatomy::{ArrayUse, Cause, LoopInstruction, Observed, cost};
use crate::binary::Kind;

/// A loop that has just become fit for vectors seldom gains from more lanes than this.
const SURE_LANES: f64 = 4.0;

/// Of the misses' time.
const SAVED_BY_TILES: f64 = 0.7;

pub fn judge(hot: &HotLoop, observed: &Observed) -> Option<Diagnosis> {
    let is_sparse = |array: &&ArrayUse| {
        let is_usual = array.instructions.iter().any(|&index| hot.body().instructions[index].weight >= USUAL);
        let gap = array.stride_bytes.map_or(0.0, |stride| stride.abs() as f64);
        // Other accesses may fill the gaps, as those to the other fields of a structure do.
        let is_wasteful = gap > LARGEST_STRUCTURE || array.line_use_pct.is_some_and(|pct| pct <= 100.0 * SPARSE + 1.0);
        is_usual && f64::from(array.element_bytes) <= SPARSE * gap && is_wasteful
    };
    let arrays: Vec<&ArrayUse> = observed.arrays.iter().filter(is_sparse).collect();
    let (first, instructions) =
        (*arrays.first()?, Vec::from_iter(arrays.iter().flat_map(|array| array.instructions.clone())));
    let streams = Vec::from_iter(hot.code.moving().filter(|stream| instructions.contains(&stream.instructions[0])));
    let (stride, cure) = (first.stride_bytes?.abs(), cure(hot, &streams));
    let (account, swaps) = (hot.account?, matches!(cure, Cure::Swap(_)));
    // Padding is the smaller change, unless the loops can simply be swapped.
    if !swaps && account.share(&[Cause::CacheConflicts]) > account.share(&Cause::MISSES) {
        return None;
    }

    // With its elements side by side it moves only what it uses, from wherever that much data lies.
    let moved = |array: &ArrayUse| match instructions.contains(&array.instructions[0]) {
        true => array.misses.beyond(0, |served| served.bytes) * f64::from(array.element_bytes) / LINE_BYTES,
        false => array.misses.beyond(0, |served| served.bytes),
    };
    let caches = hot.function.traced.as_ref()?.all.cache_bytes;
    let data_bytes = first.footprint_bytes.unwrap_or(u64::MAX) as f64;
    let level = usize::from(data_bytes > caches[1] as f64) + usize::from(data_bytes > hot.roofs.last_cache_bytes);
    // After a swap, a chain runs along the outer loop, and vectors can follow.
    let vectors =
        hot.flags_for_vectors().is_none() && hot.code.anatomy.paths == 1 && (swaps || hot.code.chains.is_empty());
    let lanes = if vectors {
        (hot.target.widest(hot.body()) / f64::from(first.element_bytes.max(1))).clamp(1.0, SURE_LANES)
    } else {
        1.0
    };
    // What the compiler has packed by hand, from single elements, then needs no shuffles.
    let times = |instruction: &LoopInstruction| match instruction.kind() {
        Kind::Shuffle if vectors => 0.0,
        _ if instruction.is_packed() => 1.0,
        _ => 1.0 / lanes,
    };
    let chain = if swaps { 0.0 } else { hot.code.longest_chain() };
    let core = cost::throughput(hot.body(), times).max(1.0 / lanes).max(chain);
    let saves = hot
        .saving_at(core, level, observed.arrays.iter().map(moved).sum())
        .filter(|&saves| saves >= 1.0 - 1.0 / WORTHWHILE)?;
    let matters = account.share(&Cause::MISSES) + account.share(&[Cause::CacheConflicts]) >= LEAST_OF_SAMPLES;
    let is_chase = hot.code.chases_pointers();
    ((matters || swaps) && !is_chase).then(|| Diagnosis {
        message: format!(
            "The loop steps through {} by {stride} bytes, and uses only {} of them.",
            nouns(&arrays),
            first.element_bytes
        ),
        evidence: format!(
            "An iteration misses the L1 cache {:.1} times and the L2 cache {:.1} times. {}{}",
            observed.sum.l1(),
            observed.sum.l2(),
            hot.cost_of(&[Cause::CacheBandwidth, Cause::MemoryBandwidth, Cause::MemoryLatency, Cause::CacheConflicts]),
            if swaps && lanes > 1.0 { " Along the rows it could also be vectorised." } else { "" }
        ),
        change: cure.in_words(hot, stride as f64 <= LARGEST_STRUCTURE),
        // Tiles leave the accesses as scattered as they were, only nearer.
        saves: Some(if cure == Cure::Tile {
            saves.min(account.saving_without(&Cause::MISSES, SAVED_BY_TILES))
        } else {
            saves
        }),
        instructions,
    })
}
