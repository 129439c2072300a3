//! A loop that waits for data which it fetches in no order, or fetches again and again.

use super::data::{culprits, instructions_of, nouns, size};
use super::hot_loop::{Diagnosis, HotLoop, WORTHWHILE};
use crate::advise::toolchain::Language;
use crate::anatomy::{ArrayUse, Cause, Induction};
use crate::profile::Misses;

/// Of the loop's time.
const LEAST_SHARE: f64 = 0.3;

/// Of an array's misses.
const MOSTLY: f64 = 0.8;

/// Data of more bytes than this has more pages than a TLB holds.
const TLB_REACH: f64 = 16e6;

/// A block takes this share of the second cache, which leaves room for the other data.
const BLOCK_SHARE: f64 = 0.25;

/// So many iterations cover the latency of memory in most loops.
const PREFETCH_DISTANCE: u32 = 16;

/// No prefetcher sees its accesses coming.
pub fn judge_unforeseen(hot: &HotLoop) -> Option<Diagnosis> {
    let observed = hot.observed.filter(|_| hot.share(&[Cause::MemoryLatency]) >= LEAST_SHARE)?;
    let is_chase = hot.code.chases_pointers();
    let unforeseen =
        |misses: &Misses| misses.beyond(usize::from(!is_chase), |served| served.unprefetched - served.conflicts);
    let mut arrays = culprits(observed, unforeseen);
    // One with a short stride misses only where it starts anew.
    arrays.retain(|array| array.stride_bytes.is_none() || unforeseen(&array.misses) >= MOSTLY * array.misses.l2());
    let (first, names) = (*arrays.first()?, nouns(&arrays));
    let data_bytes = arrays.iter().filter_map(|array| array.footprint_bytes).max().map(|bytes| bytes as f64);
    let (message, change) = match first.stride_bytes {
        Some(stride) => (
            format!("The loop waits for {names}: a step of {} bytes is too long for the prefetchers.", stride.abs()),
            "Store the elements that it uses one after another next to each other.".to_owned(),
        ),
        None if is_chase => (
            format!("The loop waits for {names}: each load misses the cache, and gives the address of the next."),
            "Follow several independent chains or searches in the same loop, so that their misses overlap, or store the elements in the order of their use.".to_owned(),
        ),
        None => (format!("The loop waits for {names}, whose addresses come in no order that a prefetcher could follow."), reorder(hot, first)),
    };
    Some(Diagnosis {
        message,
        evidence: format!(
            "An iteration has {:.2} such cache misses{}. {}",
            unforeseen(&observed.sum),
            data_bytes.map(|bytes| format!(", in about {} of data", size(bytes))).unwrap_or_default(),
            hot.cost_of(&[Cause::MemoryLatency])
        ),
        change: change + huge_pages(hot, data_bytes.unwrap_or(0.0)),
        saves: None,
        instructions: instructions_of(&arrays),
    })
}

fn reorder(hot: &HotLoop, array: &ArrayUse) -> String {
    let stream = hot.code.stream_of(array.instructions[0]);
    let is_long = hot.row().metrics.trips.and_then(|trips| trips.mean()) > Some(f64::from(2 * PREFETCH_DISTANCE));
    let is_indexed = is_long && stream.is_some_and(|stream| stream.induction == Induction::FromData);
    let prefetch = match hot.toolchain().language {
        Language::C | Language::Cpp if is_indexed => {
            format!(
                " Failing that, call `__builtin_prefetch` on the element that it needs {PREFETCH_DISTANCE} iterations later."
            )
        }
        _ => String::new(),
    };
    format!(
        "Sort the work or renumber the data, so that accesses which follow each other lie close together.{prefetch}"
    )
}

/// A sentence, where the kernel gives huge pages only to programs that ask.
fn huge_pages(hot: &HotLoop, data_bytes: f64) -> &'static str {
    match hot.profile.run.recording.host.machine.huge_pages.as_deref() {
        Some("madvise") if data_bytes > TLB_REACH => {
            " Huge pages make each miss cheaper: with glibc 2.35 or later, run it with GLIBC_TUNABLES=glibc.malloc.hugetlb=1."
        }
        _ => "",
    }
}

/// A loop around it passes over the same data again, which has left the cache by then.
pub fn judge_refetched(hot: &HotLoop) -> Option<Diagnosis> {
    let (observed, account) =
        (hot.observed?, hot.account.filter(|account| account.share(&Cause::BANDWIDTH) >= LEAST_SHARE)?);
    let far_bytes = |misses: &Misses| misses.beyond(1, |served| served.bytes);
    let array = *culprits(observed, far_bytes).first()?;
    let outer = hot.name_of_loop(hot.loop_that_rereads(array)?);
    let second_cache = hot.function.traced.as_ref()?.all.cache_bytes[1] as f64;
    let (core, others) = (account.need(&Cause::CORE), far_bytes(&observed.sum) - far_bytes(&array.misses));
    let from_second = hot.saving_at(core, 0, observed.sum.beyond(0, |served| served.bytes))?;
    let saves = from_second.min(hot.saving_at(core, 1, others).unwrap_or(from_second));
    // A loop that stays far below one level's roof would stay as far below the next one's.
    let at_roof = |level: usize| hot.roofs.cycles_for(level, observed.sum.beyond(level, |served| served.bytes));
    let now = (0..3).filter_map(at_roof).fold(0.0, f64::max);
    let (saves, passed) =
        (saves.min(account.share(&Cause::BANDWIDTH) * (1.0 - at_roof(0)? / now)), array.footprint_bytes? as f64);
    (saves >= 1.0 - 1.0 / WORTHWHILE).then(|| Diagnosis {
        message: format!("The loop fetches {} again in each iteration of {outer}, since it does not fit the L2 cache.", nouns(&[array])),
        evidence: format!(
            "It passes over {}, and that cache holds {}. {}",
            size(passed),
            size(second_cache),
            hot.cost_of(&Cause::BANDWIDTH)
        ),
        change: format!(
            "Block the nest: divide that array into blocks of about {}, and run all iterations of {outer} on one block before the next.",
            size(BLOCK_SHARE * second_cache)
        ),
        saves: Some(saves),
        instructions: array.instructions.clone(),
    })
}
