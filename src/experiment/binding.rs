//! Binding threads to cores, so that a run's time does not depend on where the scheduler puts them.

use std::collections::BTreeSet;
use std::path::Path;

use super::open_mpi;
use super::variant::Variant;
use crate::binary::Library;
use crate::machine::Machine;
use crate::process::Environment;
use crate::profile::{Profile, Thread};

/// With one of these the user has chosen, if only to bind nothing.
const OPENMP_CHOICES: [&str; 5] = ["OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY", "KMP_HW_SUBSET"];
/// `srun` reads the first since Slurm 22.05. Inside a job, a step has the CPUs that the user asked for.
const SLURM_CHOICES: [&str; 3] = ["SRUN_CPUS_PER_TASK", "SLURM_CPUS_PER_TASK", "SLURM_JOB_ID"];
const BINDING_TOOLS: [&str; 4] = ["taskset", "numactl", "likwid-pin", "hwloc-bind"];

/// A thread that waits for a CPU for more of the time that it could run shares that CPU.
const SHARING: f64 = 0.25;

#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    None,
    /// One OpenMP thread on each core, or with more threads than cores on each CPU.
    Cores,
    Cpus,
    /// Under MPI, OpenMP's own binding would put every rank's first thread on the same core, unless the ranks have
    /// cores of their own. So only the ranks are placed. Open MPI's default would give two ranks one core each,
    /// whatever their threads; other launchers ignore these variables and have no such default.
    CoresPerRank {
        cores: usize,
        oversubscribes: bool,
    },
    FreeRanks,
    /// Outside a job, `srun` asks Slurm for one CPU for each rank, whatever its threads.
    CpusPerTask(usize),
}

impl Binding {
    pub fn of(variant: &Variant, machine: &Machine) -> Self {
        let Some(threads) = variant.parallelism.threads.filter(|_| variant.binds) else { return Self::None };
        let is_a_tool = |word: &String| BINDING_TOOLS.iter().any(|tool| Path::new(word).ends_with(tool));
        let cores = machine.affinity.iter().map(|&cpu| core_of(cpu, machine)).collect::<BTreeSet<_>>().len();
        let has_chosen = variant.settings().iter().any(|(name, _)| OPENMP_CHOICES.contains(&name.as_str()));
        if variant.words().iter().any(is_a_tool) {
            Self::None
        } else if variant.launcher().is_some() || variant.parallelism.ranks.is_some() {
            let open_mpi::Choices { places_ranks, spreads_ranks, oversubscribes } = open_mpi::Choices::of(variant);
            match variant.asked_workers() {
                _ if places_ranks => Self::None,
                _ if is_its_own_slurm_job(variant) => Self::CpusPerTask(threads),
                // A second mapping would conflict with the user's.
                Some(workers) if workers <= cores && !spreads_ranks => {
                    Self::CoresPerRank { cores: threads, oversubscribes }
                }
                // The user's binding of threads would put those of all free ranks on the same cores.
                _ if has_chosen => Self::None,
                _ => Self::FreeRanks,
            }
        } else if has_chosen || threads > machine.affinity.len() {
            Self::None
        } else if threads > cores {
            Self::Cpus
        } else {
            Self::Cores
        }
    }

    pub fn environment(self) -> Environment {
        let variables = match self {
            Self::None => vec![],
            Self::Cores => vec![("OMP_PROC_BIND", "close".to_owned()), ("OMP_PLACES", "cores".to_owned())],
            Self::Cpus => vec![("OMP_PROC_BIND", "spread".to_owned()), ("OMP_PLACES", "threads".to_owned())],
            Self::CoresPerRank { cores, oversubscribes } => open_mpi::cores_per_rank(cores, oversubscribes),
            Self::FreeRanks => open_mpi::no_binding(),
            Self::CpusPerTask(cpus) => vec![(SLURM_CHOICES[0], cpus.to_string())],
        };
        variables.into_iter().map(|(name, value)| (name.to_owned(), Some(value))).collect()
    }

    /// An OpenMP runtime binds the first thread as it loads, and threads or processes that the program starts in any
    /// other way inherit that one place. No look at the executable tells: Python may load the runtime with a module.
    pub fn crowded_one_place(self, profile: &Profile) -> bool {
        let (recording, machine) = (&profile.run.recording, &profile.run.recording.host.machine);
        let place_of = |cpu: u32| if self == Self::Cores { core_of(cpu, machine) } else { cpu };
        let places: BTreeSet<u32> = machine.affinity.iter().map(|&cpu| place_of(cpu)).collect();
        let has_runtime = recording.modules.iter().any(|module| Library::of(&module.name()) == Some(Library::OpenMp));
        if !matches!(self, Self::Cores | Self::Cpus) || places.len() < 2 || !has_runtime {
            return false;
        }
        // A process may start anywhere, so only its last CPUs tell where it was bound.
        let is_crowded = |thread: &&Thread| {
            let last = &recording.histories[thread.record.id as usize].last_cpus;
            !last.is_empty() && last.iter().all(|&cpu| Some(&place_of(cpu)) == places.first())
        };
        let waits = |thread: &&Thread| thread.preempted_s > SHARING * (thread.preempted_s + thread.time_s);
        let crowded: Vec<&Thread> =
            profile.threads.iter().filter(|t| t.worker).filter(waits).filter(is_crowded).collect();
        // One process's first thread belongs there, and may wait because the machine is busy.
        crowded.len() > 1 || crowded.iter().any(|thread| thread.record.tid != thread.record.pid)
    }
}

fn is_its_own_slurm_job(variant: &Variant) -> bool {
    variant.launcher().is_some_and(|launch| Path::new(launch.launcher()).ends_with("srun"))
        && !variant.settings().iter().any(|(name, _)| SLURM_CHOICES.contains(&name.as_str()))
}

fn core_of(cpu: u32, machine: &Machine) -> u32 {
    machine.cpus.iter().find(|known| known.id == cpu).and_then(|known| known.core).unwrap_or(cpu)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::experiment::command::command_of;
    use crate::experiment::variant::Parallelism;
    use crate::machine::Cpu;

    /// On four cores of two CPUs each.
    fn binding(line: &str, threads: usize, set: Option<&str>) -> Vec<String> {
        let cpus = (0..8).map(|id| Cpu { id, core: Some(id % 4), socket: None, node: None }).collect();
        let machine = Machine { cpus, affinity: (0..8).collect(), ..Machine::default() };
        let mut program = command_of(line);
        program.environment.extend(std::env::vars().map(|(name, _)| (name, None)));
        let set = set.map(|set| set.split_once('=').unwrap_or((set, "false")));
        program.environment.extend(set.map(|(name, value)| (name.to_owned(), Some(value.to_owned()))));
        let variant = Variant::scaled(String::new(), program, Parallelism { threads: Some(threads), ranks: None });
        Binding::of(&variant, &machine).environment().into_values().flatten().collect()
    }

    #[test]
    fn threads_get_a_core_each_then_a_cpu_each_then_no_binding() {
        assert_eq!(binding("./app", 4, None), ["cores", "close"]);
        assert_eq!(binding("./app", 5, None), ["threads", "spread"]);
        assert!(binding("./app", 9, None).is_empty());
    }

    #[test]
    fn ranks_get_cores_of_their_own_and_never_openmps_binding() {
        assert_eq!(binding("mpirun -n 2 ./app", 2, None), ["slot:PE=2"; 2]);
        assert_eq!(binding("mpirun -n 2 ./app", 3, None), ["none"; 2]);
        assert_eq!(binding("mpirun -n 2 ./app --bind-to rank_file", 2, None), ["slot:PE=2"; 2]);
        assert_eq!(binding("mpirun -n 2 ./app", 2, Some("OMP_PROC_BIND")), ["slot:PE=2"; 2]);
    }

    #[test]
    fn ranks_that_are_only_spread_over_nodes_do_not_get_one_core_each() {
        for options in ["-N 1", "--map-by node -n 2", "--map-by ppr:1:NODE", "--use-hwthread-cpus -n 2"] {
            assert_eq!(binding(&format!("mpirun {options} ./app"), 2, None), ["none"; 2], "{options}");
            assert!(binding(&format!("mpirun {options} --bind-to core ./app"), 2, None).is_empty(), "{options}");
        }
        assert_eq!(binding("mpirun -n 2 ./app", 2, Some("PRTE_MCA_rmaps_default_mapping_policy=node")), ["none"; 2]);
        for policy in ["node:PE=2", "ppr:1:node:pe=2", "ppr:1:socket", "numa"] {
            assert!(binding(&format!("mpirun --map-by {policy} -n 2 ./app"), 2, None).is_empty(), "{policy}");
        }
    }

    #[test]
    fn srun_outside_a_job_asks_for_a_cpu_for_each_thread() {
        assert_eq!(binding("srun -n 64 ./app", 4, None), ["4"]);
        assert!(binding("srun -c 8 -n 64 ./app", 4, None).is_empty());
        assert!(!binding("srun -n 64 ./app", 4, Some("SLURM_JOB_ID")).contains(&"4".to_owned()));
    }

    #[test]
    fn oversubscribing_is_kept_and_is_no_binding() {
        let inherited = Some("PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe");
        assert_eq!(binding("mpirun -n 2 ./app", 2, inherited), ["slot:PE=2,oversubscribe", "slot:PE=2:oversubscribe"]);
        assert_eq!(binding("mpirun --map-by :OVERSUBSCRIBE -n 2 ./app", 2, None), ["slot:PE=2"; 2]);
        assert_eq!(binding("mpirun --mca rmaps_base_oversubscribe 1 -n 2 ./app", 2, None), ["slot:PE=2"; 2]);
    }

    #[test]
    fn a_binding_in_open_mpis_file_is_left_alone() {
        let home = tempfile::tempdir().unwrap();
        std::fs::create_dir(home.path().join(".prte")).unwrap();
        let with = |text: &str| {
            std::fs::write(home.path().join(".prte/mca-params.conf"), text).unwrap();
            binding(&format!("HOME={} mpirun -n 2 ./app", home.path().display()), 2, None)
        };
        assert!(with("hwloc_default_binding_policy = package\n").is_empty());
        assert_eq!(with("# hwloc_default_binding_policy = package\n"), ["slot:PE=2"; 2]);
    }

    #[test]
    fn the_users_own_binding_is_left_alone() {
        assert!(binding("./app", 2, Some("OMP_PROC_BIND")).is_empty());
        assert!(binding("/usr/bin/taskset -c 2,3 ./app", 2, None).is_empty());
        assert!(binding("mpirun --bind-to socket -n 2 ./app", 2, None).is_empty());
        assert!(binding("mpirun --prtemca hwloc_default_binding_policy none -n 2 ./app", 2, None).is_empty());
        assert!(binding("mpirun -n 2 ./app", 2, Some("PRTE_MCA_rmaps_default_mapping_policy")).is_empty());
        assert!(binding("OMPI_MCA_hwloc_base_binding_policy=none mpirun -n 2 ./app", 2, None).is_empty());
        assert!(binding("mpirun -x OMP_PLACES=cores -n 64 ./app", 2, None).is_empty());
        assert!(binding("env OMP_PLACES=sockets ./app", 2, None).is_empty());
    }
}
