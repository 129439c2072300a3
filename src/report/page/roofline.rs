//! The data of the page's roofline.

use serde_json::{Value, json};

use super::Short;
use crate::profile::{Loop, Profile};
use crate::report::work;

const MOST_LOOPS: usize = 20;

/// `hot_loops` are those that the page holds, hottest first.
pub fn of<'a>(profile: &Profile, hot_loops: impl Iterator<Item = &'a Loop>) -> Option<Value> {
    let peaks = profile.peaks.as_ref()?;
    let entry = |found: &Loop| match found.metrics.standing(peaks) {
        Ok(standing) => {
            let bandwidths = standing.roofs.bandwidths.iter().map(|own| (work::level_name(own), Short(own.gb_s)));
            let roofs = json!({
                "cores": standing.roofs.cores,
                "peak_gflops": Short(standing.peak_gflops),
                "bandwidths": Vec::from_iter(bandwidths),
                "nearest": standing.level,
            });
            json!({ "loop": found.id, "verdict": work::verdict(&standing), "roofs": roofs })
        }
        Err(reason) => json!({ "loop": found.id, "verdict": format!("No verdict: {reason}"), "roofs": null }),
    };
    let shown = hot_loops.filter(|found| found.metrics.exclusive_wall_s >= work::LEAST_SHARE * profile.wall_s);
    Some(json!({
        "instructions": peaks.instructions,
        "warning": peaks.disturbed.then_some(work::DISTURBED),
        "loops": Vec::from_iter(shown.take(MOST_LOOPS).map(entry)),
    }))
}
