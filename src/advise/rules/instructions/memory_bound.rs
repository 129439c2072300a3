//! A loop that streams as fast as memory or the last cache allows. What can be reused is not known, so no gain is given.

use super::data::{culprits, instructions_of, nouns, size};
use super::hot_loop::{Diagnosis, HotLoop};
use crate::anatomy::{Cause, Limit, Stride};

/// Of the roof. A loop with many streams, or with more loads than stores, gets little more.
const NEAR_THE_ROOF: f64 = 0.4;

pub fn judge(hot: &HotLoop) -> Option<Diagnosis> {
    let timing = hot.timing.filter(|timing| timing.is_far)?;
    let roof = timing.roof?;
    if hot.observed.is_none() && hot.code.moving().any(|stream| stream.summary.stride == Stride::Unknown) {
        return None;
    }
    let need = hot.account.map_or(0.0, |account| account.need(&Cause::BANDWIDTH) / account.cycles);
    let is_the_cause =
        need >= NEAR_THE_ROOF && hot.account.is_some_and(|account| Cause::BANDWIDTH.contains(&account.cause));
    let is_on_the_roof = hot.observed.is_none() && timing.pace.limit == Some(Limit::Memory);
    if !is_the_cause && !is_on_the_roof {
        return None;
    }
    let level = roof.cache.map_or_else(|| "memory".to_owned(), |level| format!("the L{level} cache"));
    let (rate, top) = (timing.pace.stream_gb_s, roof.gb_s);
    let (evidence, instructions) = match hot.observed {
        Some(observed) => {
            let arrays = culprits(observed, |misses| misses.beyond(1, |served| served.bytes));
            let data = observed
                .footprint_bytes
                .map(|bytes| format!(", of {} in all,", size(bytes as f64)))
                .unwrap_or_default();
            let data = format!("It streams {}{data}", nouns(&arrays));
            let cost = hot.cost_of(&Cause::BANDWIDTH);
            (
                format!(
                    "{data} at about {rate:.1} GB/s, and the best mix of loads and stores reaches {top:.1} GB/s. {cost}"
                ),
                instructions_of(&arrays),
            )
        }
        None => (
            format!(
                "Its streams move at least {rate:.1} GB/s, where the roof is {top:.1} GB/s, and it takes {:.1} times as long as the core needs.",
                timing.slowness
            ),
            hot.code.moving().flat_map(|stream| stream.instructions.clone()).collect(),
        ),
    };
    Some(Diagnosis {
        message: format!("The bandwidth of {level} limits the loop, so faster arithmetic or wider vectors would gain little."),
        evidence,
        change: "Move fewer bytes: merge it with the loops that use the same arrays, work in blocks that fit a cache, or use a smaller type.".to_owned(),
        saves: None,
        instructions,
    })
}
