//! The environment variables that a run keeps. People mail reports, so it keeps only those that bear on performance,
//! with their secrets masked.

use std::collections::BTreeMap;
use std::ffi::OsString;

use crate::process::Program;
use crate::secrets::mask_variable;

const PREFIXES: &str = "OMP_ GOMP_ KMP_ LIBOMP_ TBB_ MKL_ OPENBLAS_ GOTO_ BLIS_ ARMPL_ DNNL_ ONEDNN_ GGML_ RAYON_ \
    MALLOC_ GFORTRAN_ OMPI_MCA_ MPICH_ I_MPI_ MV2_ UCX_ FI_PROVIDER GLIBC_TUNABLES LD_PRELOAD LD_LIBRARY_PATH \
    LD_BIND_NOW CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES SLURM_CPUS_ SLURM_CPU_BIND SLURM_NTASKS SLURM_NNODES \
    PRTE_MCA_rmaps_ PRTE_MCA_hwloc_";

/// What Open MPI's launcher tells each rank of its job. It differs from run to run, and is nobody's setting.
const OF_THE_LAUNCHER: &str = "OMPI_MCA_orte_ OMPI_MCA_ess OMPI_MCA_pmix OMPI_MCA_initial_wdir OMPI_MCA_shmem_RUNTIME \
    OMPI_MCA_mpi_oversubscribe OMPI_MCA_plm OMPI_MCA_num_ OMPI_MCA_PREFIXES OMPI_MCA_cpu_type";

/// What Open MPI's ranks need to join the job: its key, and the addresses of its daemons.
const JOB_KEYS: [&str; 2] = ["precondition", "_uri"];

/// A variable that was set for this program alone is what its run is about, whatever its name.
pub fn kept(program: &Program) -> BTreeMap<String, String> {
    kept_of(program.variables(), |name| program.environment.contains_key(name))
}

pub fn kept_of(
    variables: impl Iterator<Item = (OsString, OsString)>,
    is_own: impl Fn(&str) -> bool,
) -> BTreeMap<String, String> {
    let begins = |name: &str, prefixes: &str| prefixes.split_whitespace().any(|prefix| name.starts_with(prefix));
    let is_wanted = |name: &str| {
        begins(name, PREFIXES) && !begins(name, OF_THE_LAUNCHER) && !JOB_KEYS.iter().any(|part| name.contains(part))
    };
    variables
        .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()))
        .filter(|(name, _)| is_wanted(name) || is_own(name))
        .map(|(name, value)| (name.clone(), mask_variable(&name, &value)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_whatever_their_prefix() {
        let names = ["DEPLOY_TOKEN", "MKL_API_KEY", "OMP_NUM_THREADS", "NUM_PASSES"];
        let environment = names.map(|name| (name.to_owned(), Some("1024".to_owned()))).into();
        let kept = kept(&Program { environment, ..Program::default() });
        assert_eq!(names.map(|name| kept[name].as_str()), ["***", "***", "1024", "1024"]);
        assert!(!kept.contains_key("PATH"));
    }

    #[test]
    fn the_key_of_an_mpi_job_is_left_out() {
        let inherited = ["OMPI_MCA_opa_precondition_transports", "OMPI_MCA_btl"].map(|name| (name.into(), "x".into()));
        assert_eq!(Vec::from_iter(kept_of(inherited.into_iter(), |_| false).into_keys()), ["OMPI_MCA_btl"]);
    }
}
