//! A run's nodes and ranks, as the JSON has them.

use serde::Serialize;

use super::columns::Unit;
use super::json::Fields;
use crate::profile::{Load, NodeLoad, Profile, rank_imbalance};

#[derive(Serialize)]
pub struct JobJson<'a> {
    size: Option<u32>,
    #[serde(flatten)]
    figures: Fields<&'static str>,
    ranks: Vec<RankJson<'a>>,
}

#[derive(Serialize)]
struct RankJson<'a> {
    rank: u32,
    host: &'a str,
    exit_code: Option<i32>,
    signal: Option<i32>,
    #[serde(flatten)]
    load: Fields<&'static str>,
}

/// `None` for a run without ranks.
pub fn of<'a>(profile: &Profile<'a>) -> Option<JobJson<'a>> {
    let ranks = profile.ranks();
    let figures = Fields(vec![("rank_imbalance", rank_imbalance(&ranks), Unit::Ratio)]);
    let ranks = Vec::from_iter(ranks.into_iter().map(|rank| RankJson {
        rank: rank.rank,
        host: rank.host,
        exit_code: rank.end.and_then(|end| end.exit_code),
        signal: rank.end.and_then(|end| end.signal),
        load: load(rank.load),
    }));
    (!ranks.is_empty()).then(|| JobJson { size: profile.run.recording.job_size(), figures, ranks })
}

pub(super) fn of_node(node: &NodeLoad) -> Fields<&'static str> {
    let (mut fields, error_s) = (load(node.load), node.host.clock_error_ns.map(|error_ns| error_ns as f64 * 1e-9));
    let offset_s = error_s.map(|_| node.host.clock_offset_ns as f64 * 1e-9);
    fields.0.extend([("clock_offset_s", offset_s, Unit::Seconds), ("clock_error_s", error_s, Unit::Seconds)]);
    fields
}

fn load(load: Load) -> Fields<&'static str> {
    Fields(vec![
        ("threads", Some(load.threads as f64), Unit::Count),
        ("workers", Some(load.workers as f64), Unit::Count),
        ("time_s", Some(load.time_s), Unit::Seconds),
        ("working_s", Some(load.working_s()), Unit::Seconds),
        ("waiting_s", Some(load.waiting_s), Unit::Seconds),
        ("preempted_s", Some(load.preempted_s), Unit::Seconds),
    ])
}
