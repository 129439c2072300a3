//! Which cores the kernels run on, and over how much data.

use std::collections::BTreeMap;

use crate::machine::{Cache, Machine, read_number};

/// Where the machine does not tell its caches, they are taken to be no larger than this together.
const UNKNOWN_CACHE_BYTES: u64 = 64 << 20;

#[derive(Debug, PartialEq)]
pub struct Team {
    /// One of each core.
    pub cpus: Vec<u32>,
    /// A cache's level or `None` for memory, and the bytes for each core that lie in it and in no nearer one.
    pub working_sets: Vec<(Option<u32>, u64)>,
}

/// One core, all of them, and up to two teams between.
pub fn teams(machine: &Machine) -> Vec<Team> {
    let limit = read_number("/sys/fs/cgroup/memory.max").into_iter().chain(machine.memory_bytes).min();
    teams_within(machine, limit.unwrap_or(u64::MAX) / 4)
}

fn teams_within(machine: &Machine, room: u64) -> Vec<Team> {
    let allowed = machine.cpus.iter().filter(|cpu| machine.affinity.contains(&cpu.id));
    let cores: BTreeMap<_, u32> = allowed.rev().map(|cpu| ((cpu.socket, cpu.core.unwrap_or(cpu.id)), cpu.id)).collect();
    let cores: Vec<u32> = cores.into_values().collect();
    let mut sizes = Vec::from([0.0, 1.0, 2.0, 3.0].map(|step| (cores.len() as f64).powf(step / 3.0).round() as usize));
    sizes.dedup();
    let team = |size: usize| Team {
        // Spread out, they have the most cache and the most memory channels that so many cores can have.
        cpus: (0..size).map(|at| cores[at * cores.len() / size]).collect(),
        working_sets: working_sets(machine, size as u64, room),
    };
    sizes.into_iter().filter(|_| !cores.is_empty()).map(team).collect()
}

fn working_sets(machine: &Machine, cores: u64, room: u64) -> Vec<(Option<u32>, u64)> {
    let allowed = machine.affinity.len() as u64;
    let share = |cache: &Cache| {
        let instances = allowed.div_ceil(cache.shared_by.max(1) as u64);
        cache.bytes / cores.div_ceil(instances.max(1))
    };
    let mut caches: Vec<&Cache> = machine.caches.iter().collect();
    caches.sort_by_key(|cache| cache.level);
    let (mut sets, mut nearer) = (Vec::new(), 0);
    for cache in &caches {
        // No more than is needed to leave the nearer caches: other tenants of a machine use a shared one too.
        let bytes = if nearer == 0 { share(cache) / 2 } else { (share(cache) / 2).min(4 * nearer) };
        // A cache with no more to offer each core than the nearer ones gives no roof.
        sets.extend((bytes > nearer).then_some((Some(cache.level), bytes)));
        nearer += share(cache);
    }
    let cached = if caches.is_empty() { UNKNOWN_CACHE_BYTES / cores } else { nearer };
    let bytes = (6 * cached).min(room / cores);
    sets.extend((bytes >= 3 * cached).then_some((None, bytes)));
    sets
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::Cpu;

    const MIB: u64 = 1 << 20;

    /// Two sockets of 32 cores, each core with two CPUs.
    fn server() -> Machine {
        let cache = |level, bytes, shared_by| Cache { level, bytes, shared_by, ..Cache::default() };
        Machine {
            cpus: (0..128).map(|id| Cpu { id, core: Some(id % 64), socket: Some(id % 64 / 32), node: None }).collect(),
            affinity: (0..128).collect(),
            caches: vec![cache(1, MIB / 32, 2), cache(2, 2 * MIB, 2), cache(3, 64 * MIB, 64)],
            ..Machine::default()
        }
    }

    #[test]
    fn teams_take_one_cpu_of_a_core_and_spread_over_the_sockets() {
        let teams = teams_within(&server(), u64::MAX);
        assert_eq!(Vec::from_iter(teams.iter().map(|team| team.cpus.len())), [1, 4, 16, 64]);
        assert_eq!(teams[1].cpus, [0, 16, 32, 48]);
        let confined = teams_within(&Machine { affinity: vec![5, 69], ..server() }, u64::MAX);
        assert_eq!(Vec::from_iter(confined.into_iter().map(|team| team.cpus)), [[5]]);
    }

    #[test]
    fn a_level_that_cannot_be_told_from_a_nearer_one_gets_no_roof() {
        let levels = |team: &Team| Vec::from_iter(team.working_sets.iter().map(|(level, _)| *level));
        let teams = teams_within(&server(), u64::MAX);
        assert_eq!(levels(&teams[0]), [Some(1), Some(2), Some(3), None]);
        assert_eq!(levels(&teams[3]), [Some(1), Some(2), None]);
        assert_eq!(levels(&teams_within(&server(), 100 * MIB)[0]), [Some(1), Some(2), Some(3)]);
    }
}
