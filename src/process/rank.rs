//! What a launcher tells a process of its place in an MPI job.

use std::collections::BTreeMap;
use std::fs;

/// The variables of a rank's number, the job's size and the job's identity. The first that a process has counts: the
/// daemons of `mpirun` may themselves be Slurm's tasks, and pass that on to their ranks.
const FAMILIES: [(&str, &str, &str); 9] = [
    (
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        "PMIX_NAMESPACE OMPI_MCA_ess_base_jobid OMPI_MCA_orte_precondition_transports",
    ),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MPIRUN_ID"),
    ("PMI_RANK", "PMI_SIZE", "I_MPI_HYDRA_UUID PALS_APID FLUX_JOB_ID"),
    ("PMIX_RANK", "SLURM_STEP_NUM_TASKS", "PMIX_NAMESPACE"),
    ("PALS_RANKID", "PMI_SIZE", "PALS_APID"),
    ("PMI_ID", "PMI_SIZE", ""),
    ("ALPS_APP_PE", "PMI_SIZE", "ALPS_APP_ID"),
    ("FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_JOB_ID"),
    (SLURM_RANK, "SLURM_STEP_NUM_TASKS", ""),
];

const SLURM_RANK: &str = "SLURM_PROCID";

/// From here on, Slurm's steps are a batch script, the shell of `salloc` and the like.
const SLURM_SPECIAL_STEPS: u32 = 0xffff_fff0;

#[derive(Clone, Debug, PartialEq)]
pub struct Membership {
    pub rank: u32,
    pub size: Option<u32>,
    /// The same in all ranks of a job, and as far as the launcher allows, in no other job's. It may hold a secret.
    pub job: String,
    /// Whether nothing but Slurm's own variables says so, as for any command that `srun` starts.
    pub is_only_a_task: bool,
}

impl Membership {
    /// Of a process of this user's, by the environment that its program started with.
    pub fn of(pid: u32) -> Option<Self> {
        let bytes = fs::read(format!("/proc/{pid}/environ")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        Self::read(&text.split('\0').filter_map(|entry| entry.split_once('=')).collect(), || hydra_port(pid))
    }

    fn read(variables: &BTreeMap<&str, &str>, hydra_port: impl FnOnce() -> Option<String>) -> Option<Self> {
        let number = |name: &str| variables.get(name)?.parse::<u32>().ok();
        let values = |names: &str| {
            let values = Vec::from_iter(names.split(' ').filter_map(|name| variables.get(name).copied()));
            (!values.is_empty()).then(|| values.join(" "))
        };
        let (family, rank) = FAMILIES.into_iter().find_map(|family| Some((family, number(family.0)?)))?;
        let is_only_a_task = family.0 == SLURM_RANK;
        if is_only_a_task && number("SLURM_STEP_ID")? >= SLURM_SPECIAL_STEPS {
            return None;
        }
        let job = values(family.2)
            .or_else(|| (!is_only_a_task).then(hydra_port)?)
            .or_else(|| values("SLURM_JOB_ID SLURM_STEP_ID"));
        let size = number(family.1).filter(|&size| size > rank);
        Some(Self { rank, size, job: job.unwrap_or_default(), is_only_a_task })
    }
}

/// Hydra names its job nowhere but in the arguments of each node's proxy: the address at which `mpiexec` listens.
fn hydra_port(mut pid: u32) -> Option<String> {
    loop {
        let status = fs::read(format!("/proc/{pid}/status")).ok()?;
        pid = String::from_utf8_lossy(&status)
            .lines()
            .find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())?;
        let arguments = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
        let arguments = String::from_utf8_lossy(&arguments);
        let mut words = arguments.split('\0');
        if words.next()?.ends_with("hydra_pmi_proxy") {
            return words.skip_while(|word| *word != "--control-port").nth(1).map(str::to_owned);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &str, hydra: Option<&str>) -> Option<(u32, Option<u32>, String)> {
        let variables = variables.split(' ').filter_map(|entry| entry.split_once('=')).collect();
        Membership::read(&variables, || hydra.map(str::to_owned)).map(|found| (found.rank, found.size, found.job))
    }

    #[test]
    fn a_step_of_slurm_has_ranks_and_a_batch_script_has_none() {
        let script = "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=4";
        assert_eq!(read(script, None), None);
        assert_eq!(read(&format!("{script} SLURM_STEP_ID=4294967290"), None), None);
        let step = "SLURM_JOB_ID=7 SLURM_PROCID=2 SLURM_STEP_ID=1 SLURM_STEP_NUM_TASKS=4";
        assert_eq!(read(step, None), Some((2, Some(4), "7 1".to_owned())));
    }

    #[test]
    fn a_launcher_inside_slurm_has_the_last_word() {
        let daemon = "SLURM_JOB_ID=7 SLURM_PROCID=1 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2";
        let open_mpi = format!("{daemon} OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 PMIX_NAMESPACE=99");
        assert_eq!(read(&open_mpi, None), Some((5, Some(8), "99".to_owned())));
        let mpich = format!("{daemon} PMI_RANK=5 PMI_SIZE=8");
        assert_eq!(read(&mpich, Some("head:4000")), Some((5, Some(8), "head:4000".to_owned())));
    }
}
