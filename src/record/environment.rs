//! The environment variables that a run keeps. People mail reports, so it keeps only those that bear on performance.

use std::collections::BTreeMap;
use std::ffi::OsString;

const PREFIXES: &str = "OMP_ GOMP_ KMP_ LIBOMP_ TBB_ MKL_ OPENBLAS_ GOTO_ BLIS_ ARMPL_ DNNL_ ONEDNN_ GGML_ RAYON_ \
    MALLOC_ GFORTRAN_ OMPI_MCA_ MPICH_ I_MPI_ MV2_ UCX_ FI_PROVIDER GLIBC_TUNABLES LD_PRELOAD LD_LIBRARY_PATH \
    LD_BIND_NOW CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES SLURM_CPUS_ SLURM_CPU_BIND SLURM_NTASKS SLURM_NNODES";

/// A name that has one of these is left out even so: Open MPI passes its job key in an `OMPI_MCA_` variable.
const SECRETS: [&str; 9] = ["KEY", "TOKEN", "SECRET", "PASS", "AUTH", "CRED", "LICENSE", "PRECONDITION", "_URI"];

pub fn kept(variables: impl Iterator<Item = (OsString, OsString)>) -> BTreeMap<String, String> {
    variables
        .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()))
        .filter(|(name, _)| PREFIXES.split_whitespace().any(|prefix| name.starts_with(prefix)))
        .filter(|(name, _)| !SECRETS.iter().any(|word| name.to_uppercase().contains(word)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_left_out_whatever_their_prefix() {
        let names = ["OMP_NUM_THREADS", "DEPLOY_TOKEN", "HOME", "OMPI_MCA_orte_precondition_transports", "MKL_API_KEY"];
        let kept = kept(names.into_iter().map(|name| (name.into(), "1".into())));
        assert_eq!(kept.keys().collect::<Vec<_>>(), ["OMP_NUM_THREADS"]);
    }
}
