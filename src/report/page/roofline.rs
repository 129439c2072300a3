//! The data of the page's roofline.

use serde::Serialize;

use super::Rounded;
use crate::profile::{Loop, Profile};
use crate::report::work;

const MOST_LOOPS: usize = 20;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Roofline<'a> {
    /// What the peaks were measured with, as "AVX2".
    instructions: &'a str,
    warning: Option<&'static str>,
    /// Hottest first.
    loops: Vec<RooflineLoop>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct RooflineLoop {
    #[serde(rename = "loop")]
    loop_id: usize,
    verdict: String,
    /// Null for a loop without a verdict.
    roofs: Option<Roofs>,
}

/// For one loop's precision and cores.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Roofs {
    cores: usize,
    peak_gflops: Rounded,
    /// Names and GB/s, from the nearest cache to memory.
    bandwidths: Vec<(String, Rounded)>,
    /// The lowest roof that the loop does not exceed: an index into `bandwidths`, or null for the peak.
    nearest: Option<usize>,
    /// For a traced loop, one for each of `bandwidths`.
    traffic: Vec<Traffic>,
}

/// What passes through one level.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Traffic {
    /// FLOPs for each of its bytes. Null without any.
    intensity: Option<Rounded>,
    gb_s: Rounded,
    /// Of the level's bandwidth.
    pct: Rounded,
}

impl<'a> Roofline<'a> {
    /// `hot_loops` are those that the page holds, hottest first.
    pub fn of(profile: &'a Profile, hot_loops: impl Iterator<Item = &'a Loop>) -> Option<Self> {
        let peaks = profile.peaks.as_ref()?;
        let entry = |found: &Loop| match found.metrics.standing(peaks) {
            Ok(standing) => {
                let levels = standing.roofs.bandwidths.iter();
                let roofs = Roofs {
                    cores: standing.roofs.cores,
                    peak_gflops: Rounded(standing.peak_gflops),
                    bandwidths: levels.map(|level| (work::level_name(level), Rounded(level.gb_s))).collect(),
                    nearest: standing.level,
                    traffic: Vec::from_iter(standing.traffic.iter().map(|own| Traffic {
                        intensity: own.intensity.map(Rounded),
                        gb_s: Rounded(own.gb_s),
                        pct: Rounded(own.pct),
                    })),
                };
                RooflineLoop { loop_id: found.id, verdict: work::verdict(&standing), roofs: Some(roofs) }
            }
            Err(reason) => RooflineLoop { loop_id: found.id, verdict: format!("No verdict: {reason}"), roofs: None },
        };
        let shown = hot_loops.filter(|found| found.metrics.exclusive_wall_s >= work::LEAST_SHARE * profile.wall_s);
        Some(Self {
            instructions: &peaks.instructions,
            warning: peaks.disturbed.then_some(work::DISTURBED),
            loops: shown.take(MOST_LOOPS).map(entry).collect(),
        })
    }
}
