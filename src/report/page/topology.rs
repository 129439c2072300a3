//! A node's CPUs and caches with the threads that ran on them, for the page's picture of the machine.

use serde::Serialize;

use super::Rounded;
use super::threads::Threads;
use crate::machine::SharedCache;
use crate::profile::{CpuLoad, NodeLoad, Profile};

const MOST_THREADS_OF_A_CPU: usize = 8;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Topology<'a> {
    cpus: Vec<PageCpu>,
    /// Empty if the run does not say which CPUs share them.
    caches: Vec<PageCache<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Cpu"))]
struct PageCpu {
    id: u32,
    /// The lowest-numbered CPU of its core.
    core: Option<u32>,
    socket: Option<u32>,
    numa_node: Option<u32>,
    /// Whether the program is known not to have been allowed on it.
    barred: bool,
    /// The part of the wall time in which the program ran on it. Null if the run has no times by CPU.
    busy_pct: Option<Rounded>,
    /// Those with most time on it: an index into `threads`, and that time.
    threads: Vec<(usize, Option<Rounded>)>,
    thread_count: usize,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "SharedCache"))]
struct PageCache<'a> {
    level: u32,
    bytes: u64,
    cpus: &'a [u32],
}

impl<'a> Topology<'a> {
    pub fn of(profile: &Profile<'a>, node: &NodeLoad<'a>, threads: &Threads) -> Self {
        let cpu = |load: CpuLoad| {
            let listed =
                load.threads.iter().filter_map(|&(at, time_s)| Some((threads.index(at)?, time_s.map(Rounded))));
            PageCpu {
                id: load.cpu.id,
                core: load.cpu.core,
                socket: load.cpu.socket,
                numa_node: load.cpu.node,
                barred: load.barred,
                busy_pct: load.busy_pct.map(Rounded),
                threads: listed.take(MOST_THREADS_OF_A_CPU).collect(),
                thread_count: load.threads.len(),
            }
        };
        let cache = |cache: &'a SharedCache| PageCache { level: cache.level, bytes: cache.bytes, cpus: &cache.cpus };
        Self {
            cpus: profile.cpu_loads(node).into_iter().map(cpu).collect(),
            caches: node.host.machine.shared_caches.iter().map(cache).collect(),
        }
    }
}
