//! Binding threads to cores, so that a run's time does not depend on where the scheduler puts them.

use std::collections::BTreeSet;
use std::path::Path;

use super::Variant;
use crate::machine::Machine;
use crate::process::Environment;
use crate::profile::{Profile, Thread};

/// With one of these the user has chosen, if only to bind nothing.
const OPENMP_CHOICES: [&str; 5] = ["OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY", "KMP_HW_SUBSET"];
const MPI_CHOICES: [&str; 4] = ["OMPI_MCA_hwloc_", "OMPI_MCA_rmaps_base_mapping", "PRTE_MCA_hwloc_", "PRTE_MCA_rmaps_"];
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
    CoresPerRank(usize),
    FreeRanks,
}

impl Binding {
    pub fn of(variant: &Variant, machine: &Machine) -> Self {
        let Some(threads) = variant.counts.threads.filter(|_| variant.binds) else { return Self::None };
        let is_set = |names: &[&str]| {
            variant.program.variables().any(|(set, _)| names.iter().any(|name| set.to_string_lossy().starts_with(name)))
        };
        let is_a_tool = |word: &String| BINDING_TOOLS.iter().any(|tool| Path::new(word).ends_with(tool));
        let cores = machine.affinity.iter().map(|&cpu| core_of(cpu, machine)).collect::<BTreeSet<_>>().len();
        let launcher = variant.launcher();
        if variant.words().iter().any(is_a_tool) {
            Self::None
        } else if launcher.is_some() || variant.counts.ranks.is_some() {
            match variant.asked_workers() {
                _ if is_set(&MPI_CHOICES) || launcher.is_some_and(|launcher| launcher.places_ranks()) => Self::None,
                Some(workers) if workers <= cores => Self::CoresPerRank(threads),
                _ => Self::FreeRanks,
            }
        } else if is_set(&OPENMP_CHOICES) || threads > machine.affinity.len() {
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
            Self::CoresPerRank(cores) => vec![("OMPI_MCA_rmaps_base_mapping_policy", format!("slot:PE={cores}"))],
            Self::FreeRanks => vec![("OMPI_MCA_hwloc_base_binding_policy", "none".to_owned())],
        };
        variables.into_iter().map(|(name, value)| (name.to_owned(), Some(value))).collect()
    }

    /// An OpenMP runtime binds the first thread as it loads, and threads or processes that the program starts in any
    /// other way inherit that one place. No look at the executable tells: Python may load the runtime with a module.
    pub fn crowded_one_place(self, profile: &Profile) -> bool {
        let (recording, machine) = (&profile.run.recording, &profile.run.recording.host.machine);
        let place_of = |cpu: u32| if self == Self::Cores { core_of(cpu, machine) } else { cpu };
        let places: BTreeSet<u32> = machine.affinity.iter().map(|&cpu| place_of(cpu)).collect();
        let has_runtime = recording.modules.iter().any(|module| module.name().contains("omp"));
        if !matches!(self, Self::Cores | Self::Cpus) || places.len() < 2 || !has_runtime {
            return false;
        }
        // A process may start anywhere, so only its last CPUs tell where it was bound.
        let is_crowded = |thread: &&Thread| {
            let last = &recording.lanes[thread.record.id as usize].last_cpus;
            !last.is_empty() && last.iter().all(|&cpu| Some(&place_of(cpu)) == places.first())
        };
        let waits = |thread: &&Thread| thread.preempted_s > SHARING * (thread.preempted_s + thread.time_s);
        let crowded: Vec<&Thread> =
            profile.threads.iter().filter(|t| t.worker).filter(waits).filter(is_crowded).collect();
        // One process's first thread belongs there, and may wait because the machine is busy.
        crowded.len() > 1 || crowded.iter().any(|thread| thread.record.tid != thread.record.pid)
    }
}

fn core_of(cpu: u32, machine: &Machine) -> u32 {
    machine.cpus.iter().find(|known| known.id == cpu).and_then(|known| known.core).unwrap_or(cpu)
}

#[cfg(test)]
mod tests {
    use super::super::{Counts, command_of};
    use super::*;
    use crate::machine::Cpu;

    /// On four cores of two CPUs each.
    fn binding(line: &str, threads: usize, set: Option<&str>) -> Vec<String> {
        let cpus = (0..8).map(|id| Cpu { id, core: Some(id % 4), socket: None, node: None }).collect();
        let machine = Machine { cpus, affinity: (0..8).collect(), ..Machine::default() };
        let mut program = command_of(line);
        program.environment.extend(std::env::vars().map(|(name, _)| (name, None)));
        program.environment.extend(set.map(|name| (name.to_owned(), Some("false".to_owned()))));
        let variant = Variant::scaled(String::new(), program, Counts { threads: Some(threads), ranks: None });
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
        assert_eq!(binding("mpirun -n 2 ./app", 2, None), ["slot:PE=2"]);
        assert_eq!(binding("mpirun -n 2 ./app", 3, None), ["none"]);
    }

    #[test]
    fn the_users_own_binding_is_left_alone() {
        assert!(binding("./app", 2, Some("OMP_PROC_BIND")).is_empty());
        assert!(binding("/usr/bin/taskset -c 2,3 ./app", 2, None).is_empty());
        assert!(binding("mpirun --bind-to socket -n 2 ./app", 2, None).is_empty());
    }
}
