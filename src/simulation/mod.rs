//! Runs on more CPUs than a test machine has, with a known truth. The events go through the real recorder.

mod jobs;
mod large_run;
mod listing;
mod loop_rules;
mod loop_trace;
mod placement;
mod run_rules;
mod scaling;
mod sums;
mod tests;
mod workers;

use std::collections::BTreeMap;
use std::path::Path;

use fastrand::Rng;

use crate::binary::FileOffset;
use crate::process::ProcessAddress;
use crate::record::event::{Event, EventKind, FileIdentity, MapEvent, Periods};
use crate::record::tracker::Tracker;
use crate::store::{Code, Ending, FORMAT, Host, Manifest, RecorderFolder, Run, RunDirectory, Selection, Settings};

const CLOCK_ERROR_NS: u64 = 200_000;
const PID: u32 = 1000;
const MODULE_BYTES: u64 = 1 << 32;

/// A place to be sampled at: a module's index, and an offset in its file.
pub type Spot = (usize, u64);

/// The first module is the OpenMP runtime.
pub const SPINNING: Spot = (0, 0);

/// What one thread does in a phase, in turn, with microseconds.
pub type Steps = Vec<(Spot, f64)>;

#[derive(Clone, Copy, Default)]
pub struct Truth {
    pub wall_s: f64,
    pub active_s: f64,
}

/// Each thread has a CPU of its own, and meets the others at a barrier after each phase.
pub struct Simulation {
    /// Each has as many of the threads.
    nodes: Vec<(Host, Tracker)>,
    random: Rng,
    sleeps_at_barriers: bool,
    now_ns: u64,
    /// For each thread, the CPU time to its next sample.
    timers_ns: Vec<u64>,
    /// By module.
    pub truth: BTreeMap<usize, Truth>,
}

impl Simulation {
    pub fn new(threads: u32, modules: &[(&str, FileIdentity)], sleeps_at_barriers: bool, seed: u64) -> Self {
        Self::on_nodes(1, threads, modules, sleeps_at_barriers, seed)
    }

    pub fn on_nodes(
        nodes: u32,
        threads: u32,
        modules: &[(&str, FileIdentity)],
        sleeps_at_barriers: bool,
        seed: u64,
    ) -> Self {
        let nodes = (0..nodes).map(|number| node(number, threads / nodes, modules)).collect();
        let mut random = Rng::with_seed(seed);
        let timers_ns = (0..threads).map(|_| random.u64(1..1_000_000)).collect();
        Self { nodes, random, sleeps_at_barriers, now_ns: 0, timers_ns, truth: BTreeMap::new() }
    }

    pub fn seconds(&self) -> f64 {
        self.now_ns as f64 * 1e-9
    }

    /// All its steps are stretched by up to 5 %, as a real program's are from one round to the next.
    pub fn phase(&mut self, mut steps_of: impl FnMut(u32, &mut Rng) -> Steps) {
        let stretch = 1000.0 * (0.95 + 0.1 * self.random.f64());
        let in_ns = |steps: Steps| steps.into_iter().map(|(spot, us)| (spot, (us * stretch) as u64)).collect();
        let threads = 0..self.timers_ns.len() as u32;
        let mut plans: Vec<Vec<(Spot, u64)>> =
            threads.map(|thread| in_ns(steps_of(thread, &mut self.random))).collect();
        let phase_ns = plans.iter().map(|plan| length(plan)).max().unwrap();
        if !self.sleeps_at_barriers {
            plans.iter_mut().for_each(|plan| plan.push((SPINNING, phase_ns - length(plan))));
        }
        self.add_truth(&plans);

        let each = plans.len() / self.nodes.len();
        plans.chunks(each).enumerate().for_each(|(node, plans)| self.play(node, plans));
        self.now_ns += phase_ns;
    }

    fn play(&mut self, node: usize, plans: &[Vec<(Spot, u64)>]) {
        let (mut events, first) = (Vec::new(), (node * plans.len()) as u32);
        let periods = Periods::new(1000, self.nodes[node].0.first_rank);
        let event = |time_ns, thread, kind| event(time_ns, first, thread - first, kind);
        for (thread, plan) in (first..).zip(plans) {
            let (timer_ns, mut time_ns) = (&mut self.timers_ns[thread as usize], self.now_ns);
            let plan_end_ns = self.now_ns + length(plan);
            events.extend(self.sleeps_at_barriers.then(|| event(time_ns, thread, EventKind::SwitchIn)));
            for &(spot, step_ns) in plan {
                let end_ns = time_ns + step_ns;
                while time_ns + *timer_ns < end_ns {
                    time_ns += std::mem::replace(timer_ns, periods.on(thread - first));
                    // An interrupt takes a varying time to arrive.
                    let late_ns = (time_ns + self.random.u64(0..1000)).min(plan_end_ns);
                    events.push(event(late_ns, thread, EventKind::Sample(address(spot))));
                }
                *timer_ns -= end_ns - std::mem::replace(&mut time_ns, end_ns);
            }
            let sleep = EventKind::SwitchOut { preempted: false };
            events.extend(self.sleeps_at_barriers.then(|| event(time_ns, thread, sleep)));
        }
        events.sort_by_key(|event| event.time_ns);
        events.iter().for_each(|event| self.nodes[node].1.observe(event));
    }

    /// Every CPU stands still for a while, in the code that it is sampled in next.
    pub fn stall(&mut self, periods: u64) {
        self.now_ns += periods * 1_000_000;
    }

    /// By the definitions, instant by instant.
    fn add_truth(&mut self, plans: &[Vec<(Spot, u64)>]) {
        let mut changes: Vec<(u64, usize, i32)> = Vec::new();
        for alike in plans.chunk_by(|one, next| one == next) {
            let (mut time_ns, threads) = (0, alike.len() as i32);
            for &((module, _), step_ns) in &alike[0] {
                changes.extend([(time_ns, module, threads), (time_ns + step_ns, module, -threads)]);
                time_ns += step_ns;
            }
        }
        changes.sort_unstable();
        let mut inside: BTreeMap<usize, i32> = BTreeMap::new();
        let mut since_ns = 0;
        for (time_ns, module, change) in changes {
            let span_s = (time_ns - std::mem::replace(&mut since_ns, time_ns)) as f64 * 1e-9;
            if span_s > 0.0 {
                let working: i32 = inside.range(1..).map(|(_, count)| count).sum();
                for (&module, &count) in inside.iter().filter(|(_, count)| **count > 0) {
                    let truth = self.truth.entry(module).or_default();
                    truth.active_s += span_s;
                    truth.wall_s += match (module, working) {
                        (0, 0) => span_s,
                        (0, _) => 0.0,
                        _ => span_s * f64::from(count) / f64::from(working),
                    };
                }
            }
            *inside.entry(module).or_default() += change;
        }
    }

    /// Stores it in an empty folder.
    pub fn store(self, path: &Path) -> (RunDirectory, Manifest) {
        let name = "synthetic".to_owned();
        let manifest = Manifest { format: FORMAT, command: vec![name.clone()], name, ..Manifest::default() };
        std::fs::create_dir_all(path).unwrap();
        std::fs::write(path.join("loopscope.json"), serde_json::to_string(&manifest).unwrap()).unwrap();
        let (directory, manifest) = RunDirectory::open(path).unwrap();
        for (number, (host, mut tracker)) in (0..).zip(self.nodes) {
            tracker.advance(self.now_ns);
            let chunks = tracker.finish(PID, Ending { exit_code: Some(0), ..Ending::default() }).0;
            directory.recorder(number).write_recording(&host, &chunks);
        }
        (directory, manifest)
    }

    pub fn run(self) -> Run {
        self.run_in(Settings::default(), usize::MAX)
    }

    /// As a report with these settings reads it, if each recorder may keep only so many ticks.
    pub fn run_in(self, settings: Settings, most_ticks: usize) -> Run {
        let scratch = tempfile::tempdir().unwrap();
        let (directory, manifest) = self.store(scratch.path());
        let read = |folder: &RecorderFolder, view: Selection| {
            Ok((folder.recording(Selection { most_ticks: view.most_ticks.min(most_ticks), ..view })?, Code::default()))
        };
        directory.read(Manifest { settings, ..manifest }, read).unwrap()
    }
}

/// Its calendar clock is seconds off the first node's, and is known to be so to within [`CLOCK_ERROR_NS`].
fn node(number: u32, threads: u32, modules: &[(&str, FileIdentity)]) -> (Host, Tracker) {
    let ahead_ns = u64::from(number) * 3_000_000_000;
    let mut host = Host {
        sampler: "perf".to_owned(),
        rate_hz: 1000,
        kernel_sampled: true,
        first_rank: number,
        started_ns: ahead_ns + u64::from(number) * 70_001 % CLOCK_ERROR_NS,
        clock_offset_ns: -(ahead_ns as i64),
        clock_error_ns: Some(CLOCK_ERROR_NS),
        ..Host::default()
    };
    host.machine.host = format!("node{number}");
    let mut tracker = Tracker::new(&host, 0);
    let mut observe = |thread, kind| tracker.observe(&event(0, number * threads, thread, kind));
    observe(0, EventKind::Exec("simulated".into()));
    let runtime = ("/nowhere/libgomp.so.1", FileIdentity::Inode(0));
    for (index, (path, identity)) in (1..).zip(modules).chain([(0, &runtime)]) {
        let (start, offset) = (address((index, 0)), FileOffset(0));
        let map = MapEvent { start, length: MODULE_BYTES, offset, path: path.into(), identity: identity.clone() };
        observe(0, EventKind::Map(Box::new(map)));
    }
    for thread in 1..threads {
        observe(0, EventKind::Spawn { pid: PID, tid: PID + number * threads + thread });
        observe(thread, EventKind::SwitchIn);
    }
    (host, tracker)
}

fn length(plan: &[(Spot, u64)]) -> u64 {
    plan.iter().map(|step| step.1).sum()
}

fn address((module, offset): Spot) -> ProcessAddress {
    ProcessAddress((module as u64 + 1) * MODULE_BYTES + offset)
}

/// Of the thread on `cpu` of the node whose threads are numbered from `first`.
fn event(time_ns: u64, first: u32, cpu: u32, kind: EventKind) -> Event {
    Event { time_ns, cpu, pid: PID, tid: PID + first + cpu, kind }
}
