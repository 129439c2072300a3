//! The options that every rank of a job gets through the rank registry.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::machine;
use crate::process::Program;
use crate::session::options::Sampling;

/// How every rank of a job is to be recorded.
#[derive(Serialize, Deserialize)]
pub struct RankOptions {
    pub sampling: Sampling,
    /// What an experiment set for this run. Open MPI passes nothing of it to other nodes.
    pub environment: BTreeMap<String, String>,
}

impl RankOptions {
    /// On this node, in a job of so many ranks.
    pub fn sampling_here(&self, ranks: Option<u32>) -> Sampling {
        self.sampling.for_ranks(ranks.unwrap_or(1), machine::online_cpus().len())
    }
}

/// What a rank has of its own, as from the launcher's options, stays.
pub fn add_environment(program: &mut Program, environment: &BTreeMap<String, String>) {
    for (name, value) in environment {
        let chosen = std::env::var_os(name).map_or(Ok(value.clone()), |chosen| chosen.into_string());
        program.environment.extend(chosen.ok().map(|value| (name.clone(), Some(value))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::RankRegistry;

    #[test]
    fn the_options_of_a_job_that_a_release_stored_still_read() {
        let run = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/1-job");
        let job = RankRegistry::timed(run.as_ref()).job::<RankOptions>().unwrap();
        assert!(job.has_outer_loopscope);
        assert_eq!((job.options.sampling.rate, job.options.sampling.count), (Some(1000), false));
    }

    #[test]
    fn the_default_rate_falls_on_a_node_full_of_ranks() {
        let rate = |rate, ranks, cpus| Sampling { rate, ..Sampling::default() }.for_ranks(ranks, cpus).rate_hz();
        assert_eq!([rate(None, 4, 384), rate(None, 4096, 32), rate(None, 4096, 384)], [1000, 1000, 125]);
        assert_eq!(rate(Some(1000), 384, 384), 1000);
    }
}
