//! The CPU, its topology, and what the kernel allows. Knows nothing of the program.

mod cpu_list;
mod peaks;
mod processor;

use std::collections::BTreeSet;
use std::path::Path;

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::{Pid, SysconfVar, sysconf};
use serde::{Deserialize, Serialize};

pub use cpu_list::format_cpu_list;
pub use peaks::{Bandwidth, Peaks, Roofs};

const CPUS: &str = "/sys/devices/system/cpu";

/// Stored with a run. What the machine does not tell is `None`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Machine {
    pub host: String,
    pub architecture: String,
    pub cpu_model: Option<String>,
    /// As `/proc/cpuinfo` names them.
    pub cpu_features: Vec<String>,
    pub sve_bits: Option<u32>,
    pub cpus: Vec<Cpu>,
    /// The CPUs that the program was allowed to start on.
    pub affinity: Vec<u32>,
    pub caches: Vec<Cache>,
    /// Those of all CPUs. Older runs lack them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shared_caches: Vec<SharedCache>,
    pub memory_bytes: Option<u64>,
    pub page_bytes: u64,
    pub governor: Option<String>,
    pub huge_pages: Option<String>,
    pub kernel: Option<String>,
    pub system: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cpu {
    pub id: u32,
    /// The lowest-numbered CPU of its core.
    pub core: Option<u32>,
    pub socket: Option<u32>,
    pub node: Option<u32>,
}

/// A data or unified cache of the first CPU.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cache {
    pub level: u32,
    pub bytes: u64,
    pub shared_by: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ways: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line_bytes: Option<u32>,
}

/// A data or unified cache, and the CPUs that use it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedCache {
    pub level: u32,
    pub bytes: u64,
    pub cpus: Vec<u32>,
}

impl Machine {
    pub fn describe() -> Self {
        let cpuinfo = read("/proc/cpuinfo").unwrap_or_default();
        let online = online_cpus();
        let nodes = read_cpu_list("/sys/devices/system/node/online").into_iter();
        let nodes: Vec<(u32, Vec<u32>)> =
            nodes.map(|node| (node, read_cpu_list(format!("/sys/devices/system/node/node{node}/cpulist")))).collect();
        let cpu = |&id: &u32| Cpu {
            id,
            core: read_cpu_list(format!("{CPUS}/cpu{id}/topology/thread_siblings_list")).first().copied(),
            socket: read_number(format!("{CPUS}/cpu{id}/topology/physical_package_id")),
            node: nodes.iter().find(|(_, cpus)| cpus.contains(&id)).map(|(node, _)| *node),
        };
        let first = format!("{CPUS}/cpu{}", online.first().unwrap_or(&0));
        Self {
            host: host_name(),
            architecture: std::env::consts::ARCH.to_owned(),
            cpu_model: processor::model(&cpuinfo),
            cpu_features: processor::features(&cpuinfo),
            sve_bits: read_number::<u32>("/proc/sys/abi/sve_default_vector_length").map(|bytes| bytes * 8),
            cpus: online.iter().map(cpu).collect(),
            affinity: affinity(),
            caches: (0..8).filter_map(|index| cache(&format!("{first}/cache/index{index}"))).collect(),
            shared_caches: shared_caches(CPUS, &online),
            memory_bytes: nix::sys::sysinfo::sysinfo().ok().map(|info| info.ram_total()),
            page_bytes: page_size() as u64,
            governor: read(format!("{first}/cpufreq/scaling_governor")),
            huge_pages: read("/sys/kernel/mm/transparent_hugepage/enabled")
                .and_then(|choices| Some(choices.split_once('[')?.1.split_once(']')?.0.to_owned())),
            kernel: read("/proc/sys/kernel/osrelease"),
            system: read("/etc/os-release").and_then(|release| {
                release.lines().find_map(|line| Some(line.strip_prefix("PRETTY_NAME=")?.trim_matches('"').to_owned()))
            }),
        }
    }
}

/// Their numbers have holes where CPUs are offline.
pub fn online_cpus() -> Vec<u32> {
    let online = read_cpu_list(format!("{CPUS}/online"));
    if online.is_empty() { affinity() } else { online }
}

/// Those of this process's cpuset, as a batch system or a container sets it. A program can widen its affinity to all of
/// them, and to no others.
pub fn usable_cpus() -> Vec<u32> {
    let online = online_cpus();
    permitted_cpus(online.iter().copied()).ok().filter(|permitted| !permitted.is_empty()).unwrap_or(online)
}

pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into()
}

pub fn page_size() -> usize {
    sysconf(SysconfVar::PAGE_SIZE).ok().flatten().map_or(4096, |bytes| bytes as usize)
}

pub fn perf_event_paranoid() -> Option<i32> {
    read_number("/proc/sys/kernel/perf_event_paranoid")
}

/// The locked memory for each CPU that a user's perf events get beyond `ulimit -l`.
pub fn perf_event_mlock_kb() -> Option<u64> {
    read_number("/proc/sys/kernel/perf_event_mlock_kb")
}

/// Yama's limit on who may trace whom, where the kernel has it.
pub fn ptrace_scope() -> Option<i32> {
    read_number("/proc/sys/kernel/yama/ptrace_scope")
}

/// The number that perf events know a PMU by.
pub fn pmu_type(name: &str) -> Option<u32> {
    read_number(format!("/sys/bus/event_source/devices/{name}/type"))
}

/// Those of the `cpus` that a thread of ours can be pinned to. A batch system's cpuset forbids the others.
pub fn permitted_cpus(cpus: impl IntoIterator<Item = u32>) -> std::io::Result<Vec<u32>> {
    let mut wanted = CpuSet::new();
    cpus.into_iter().try_for_each(|cpu| wanted.set(cpu as usize))?;
    let own = sched_getaffinity(Pid::from_raw(0))?;
    // The kernel keeps what it permits of a mask, and refuses it if that is nothing.
    let permitted = sched_setaffinity(Pid::from_raw(0), &wanted).map(|()| affinity()).unwrap_or_default();
    sched_setaffinity(Pid::from_raw(0), &own)?;
    Ok(permitted)
}

fn affinity() -> Vec<u32> {
    let allowed = sched_getaffinity(Pid::from_raw(0)).unwrap_or_default();
    (0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu) == Ok(true)).map(|cpu| cpu as u32).collect()
}

fn cache(folder: &str) -> Option<Cache> {
    read(format!("{folder}/type")).filter(|kind| kind != "Instruction")?;
    Some(Cache {
        level: read_number(format!("{folder}/level"))?,
        bytes: read(format!("{folder}/size"))?.strip_suffix('K')?.parse::<u64>().ok()? * 1024,
        shared_by: read_cpu_list(format!("{folder}/shared_cpu_list")).len(),
        ways: read_number(format!("{folder}/ways_of_associativity")),
        line_bytes: read_number(format!("{folder}/coherency_line_size")),
    })
}

/// Each is read once, at the first of its CPUs. The cores of one processor may have different ones.
fn shared_caches(root: &str, online: &[u32]) -> Vec<SharedCache> {
    let mut found = Vec::new();
    for index in 0..8 {
        let mut seen = BTreeSet::new();
        for id in online {
            let folder = format!("{root}/cpu{id}/cache/index{index}");
            if seen.contains(id) {
                continue;
            }
            let cpus = read_cpu_list(format!("{folder}/shared_cpu_list"));
            seen.extend(cpus.iter().copied());
            if !cpus.is_empty() {
                found.extend(cache(&folder).map(|Cache { level, bytes, .. }| SharedCache { level, bytes, cpus }));
            }
        }
    }
    found
}

fn read(path: impl AsRef<Path>) -> Option<String> {
    std::fs::read_to_string(path).ok().map(|text| text.trim().to_owned())
}

fn read_number<T: std::str::FromStr>(path: impl AsRef<Path>) -> Option<T> {
    read(path)?.parse().ok()
}

fn read_cpu_list(path: impl AsRef<Path>) -> Vec<u32> {
    read(path).and_then(|text| cpu_list::parse(&text)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_data_cache_is_listed_once_with_its_own_size_and_cpus() {
        let root = tempfile::tempdir().unwrap();
        for (cpu, core, size) in [(0, "0,2", "48K"), (1, "1", "32K"), (2, "0,2", "48K")] {
            let caches =
                [["Data", "1", size, core], ["Instruction", "1", "64K", core], ["Unified", "2", "1024K", "0-2"]];
            for (index, texts) in caches.into_iter().enumerate() {
                let folder = root.path().join(format!("cpu{cpu}/cache/index{index}"));
                std::fs::create_dir_all(&folder).unwrap();
                for (name, text) in ["type", "level", "size", "shared_cpu_list"].into_iter().zip(texts) {
                    std::fs::write(folder.join(name), text).unwrap();
                }
            }
        }
        let expected = [(1, 48, vec![0, 2]), (1, 32, vec![1]), (2, 1024, vec![0, 1, 2])];
        let expected = expected.map(|(level, kib, cpus)| SharedCache { level, bytes: kib * 1024, cpus });
        assert_eq!(shared_caches(root.path().to_str().unwrap(), &[0, 1, 2]), expected);
    }
}
