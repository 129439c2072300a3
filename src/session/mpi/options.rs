//! The options that every rank of a job gets through the rank registry.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::process::Program;
use crate::session::options::Sampling;

/// How every rank of a job is to be recorded.
#[derive(Serialize, Deserialize)]
pub struct RankOptions {
    pub sampling: Sampling,
    /// What an experiment set for this run. Open MPI passes nothing of it to other nodes.
    pub environment: BTreeMap<String, String>,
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
        assert_eq!((job.options.sampling.rate, job.options.sampling.count), (1000, false));
    }
}
