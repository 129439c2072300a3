//! The environment variables that a run keeps. People mail reports, so it keeps only those that bear on performance.

use std::collections::BTreeMap;
use std::ffi::OsString;

use crate::process::Program;

const PREFIXES: &str = "OMP_ GOMP_ KMP_ LIBOMP_ TBB_ MKL_ OPENBLAS_ GOTO_ BLIS_ ARMPL_ DNNL_ ONEDNN_ GGML_ RAYON_ \
    MALLOC_ GFORTRAN_ OMPI_MCA_ MPICH_ I_MPI_ MV2_ UCX_ FI_PROVIDER GLIBC_TUNABLES LD_PRELOAD LD_LIBRARY_PATH \
    LD_BIND_NOW CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES SLURM_CPUS_ SLURM_CPU_BIND SLURM_NTASKS SLURM_NNODES";

/// What Open MPI's launcher tells each rank of its job. It differs from run to run, and is nobody's setting.
const OF_THE_LAUNCHER: &str = "OMPI_MCA_orte_ OMPI_MCA_ess OMPI_MCA_pmix OMPI_MCA_initial_wdir OMPI_MCA_shmem_RUNTIME \
    OMPI_MCA_mpi_oversubscribe OMPI_MCA_plm OMPI_MCA_num_procs";

/// A name that has one of these is left out even so: Open MPI passes its job key in an `OMPI_MCA_` variable.
const SECRETS: [&str; 9] = ["KEY", "TOKEN", "SECRET", "PASS", "AUTH", "CRED", "LICENSE", "PRECONDITION", "_URI"];

/// A variable that was set for this program alone is what its run is about, whatever its name.
pub fn kept(program: &Program) -> BTreeMap<String, String> {
    kept_of(program.variables(), |name| program.environment.contains_key(name))
}

pub fn kept_of(
    variables: impl Iterator<Item = (OsString, OsString)>,
    is_own: impl Fn(&str) -> bool,
) -> BTreeMap<String, String> {
    let begins = |name: &str, prefixes: &str| prefixes.split_whitespace().any(|prefix| name.starts_with(prefix));
    let is_wanted = |name: &str| begins(name, PREFIXES) && !begins(name, OF_THE_LAUNCHER);
    variables
        .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()))
        .filter(|(name, _)| is_wanted(name) || is_own(name))
        .filter(|(name, _)| !SECRETS.iter().any(|word| name.to_uppercase().contains(word)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_left_out_whatever_their_prefix() {
        let secrets = ["DEPLOY_TOKEN", "OMPI_MCA_orte_precondition_transports", "MKL_API_KEY"];
        let names = secrets.into_iter().chain(["OMP_NUM_THREADS", "SIDE"]);
        let environment = names.map(|name| (name.to_owned(), Some("1".to_owned()))).collect();
        let kept = kept(&Program { environment, ..Program::default() });
        assert!(kept["OMP_NUM_THREADS"] == "1" && kept["SIDE"] == "1");
        assert!(!secrets.iter().chain(&["PATH"]).any(|name| kept.contains_key(*name)));
    }
}
