//! A loop that streams as fast as memory or the last cache allows. What can be reused is not known, so no gain is given.

use super::hot_loop::{Diagnosis, HotLoop};
use crate::anatomy::{Limit, Stride};

pub fn judge(hot: &HotLoop) -> Option<Diagnosis> {
    let timing = hot.timing.filter(|timing| timing.pace.limit == Some(Limit::Memory) && timing.is_far)?;
    let roof = timing.roof?;
    if hot.code.moving().any(|stream| stream.summary.stride == Stride::Unknown) {
        return None;
    }
    let level = roof.cache.map_or_else(|| "memory".to_owned(), |level| format!("the L{level} cache"));
    Some(Diagnosis {
        message: format!("The bandwidth of {level} limits the loop, so faster arithmetic or wider vectors would gain nothing."),
        evidence: format!(
            "Its streams move at least {:.1} GB/s, where the roof is {:.1} GB/s, and it takes {:.1} times as long as the core needs.",
            timing.pace.stream_gb_s, roof.gb_s, timing.slowness
        ),
        change: "Move fewer bytes: merge it with the loops that use the same arrays, work in blocks that fit a cache, or use a smaller type.".to_owned(),
        saves: None,
        instructions: hot.code.moving().flat_map(|stream| stream.instructions.clone()).collect(),
    })
}
