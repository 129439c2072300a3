//! What is said of a whole run and its machine, in the terminal and in the page alike.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use indicatif::HumanBytes;
use serde::Serialize;

use super::calls;
use super::columns::Unit;
use super::findings::SCENARIOS;
use super::labels::{counted, figure};
use super::mark::Mark;
use crate::advise::Advice;
use crate::machine::{Cpu, Machine, format_cpu_list};
use crate::profile::Profile;
use crate::store::{Ending, Host, Recording, Run};

/// A label and a value.
pub type Fact = (&'static str, String);

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Figure {
    #[serde(skip)]
    pub key: &'static str,
    pub label: &'static str,
    pub definition: &'static str,
    pub unit: Unit,
    pub value: Option<f64>,
    pub mark: Mark,
    /// Without a value, it is only in the JSON.
    #[serde(skip)]
    pub is_optional: bool,
}

impl Figure {
    /// Of a speed-up.
    pub fn estimate(key: &'static str, label: &'static str, value: Option<f64>, definition: &'static str) -> Self {
        Self { key, label, definition, unit: Unit::Ratio, value, mark: Mark::Estimate, is_optional: true }
    }
}

/// The most important first.
pub fn figures(profile: &Profile, advice: &Advice) -> Vec<Figure> {
    let figure = |key, label, unit, value, definition| Figure {
        key,
        label,
        definition,
        unit,
        value,
        mark: Mark::Exact,
        is_optional: false,
    };
    let total = profile.total.as_ref().ok();
    let optional = |figure: Figure| Figure { is_optional: true, ..figure };
    let marked = |figure: Figure| Figure { mark: profile.work().map_or(Mark::Exact, Mark::from), ..optional(figure) };
    let flops = profile.work().and_then(|work| work.flops());
    let globals = &profile.globals;
    let share = |pct: f64| (profile.run.recording.samples > 0).then_some(pct);
    let mut figures = vec![
        figure("wall_s", "Wall time", Unit::Seconds, Some(profile.wall_s), "From the program's start to its exit."),
        figure(
            "cpu_s",
            "CPU time",
            Unit::Seconds,
            Some(profile.cpu_s),
            "Of all threads together, by their own clocks.",
        ),
        figure(
            "workers",
            "Worker threads",
            Unit::Count,
            Some(profile.workers() as f64),
            "Threads with at least 5 % of the busiest one's CPU time, or in an OpenMP team. Threads and processes that \
             run one after another count as one.",
        ),
        marked(figure(
            "gflops",
            "GFLOP/s",
            Unit::Number,
            profile.gflops(),
            "The FLOPs of the code that was counted or estimated, over the run's wall time.",
        )),
        figure(
            "loops_pct",
            "In loops",
            Unit::Percent,
            share(globals.loops_pct),
            "The share of CPU time that is in loops, other than those that only wait.",
        ),
        figure(
            "waiting_pct",
            "Waiting",
            Unit::Percent,
            share(globals.waiting_pct),
            "The share of CPU time spent waiting for other threads: in MPI, OpenMP, TBB, pthreads, yields and spin loops.",
        ),
        figure(
            "perfect_balance_speedup",
            "Speed-up if balanced",
            Unit::Ratio,
            profile.perfect_balance_speedup(),
            "Of the whole run, were no thread to wait for another and all work spread evenly over the workers. Time \
             asleep stays.",
        ),
        figure(
            "perfect_runtime_speedup",
            "Speed-up if runtimes were free",
            Unit::Ratio,
            profile.perfect_runtime_speedup(),
            "Of the whole run, were the hardest-working thread to spend no time in MPI, OpenMP, TBB and pthreads.",
        ),
        figure(
            "innermost_loops_pct",
            "In innermost loops",
            Unit::Percent,
            share(globals.innermost_loops_pct),
            "The share of CPU time in loops that hold no other loop.",
        ),
        figure(
            "user_code_pct",
            "In user code",
            Unit::Percent,
            share(globals.user_code_pct),
            "The share of CPU time in the executable and in every library that is not a known runtime or system library.",
        ),
        figure(
            "profiled_s",
            "Busiest thread",
            Unit::Seconds,
            Some(profile.profiled_s),
            "The longest CPU time of any thread, or of threads that ran one after another.",
        ),
        figure("idle_s", "Idle", Unit::Seconds, Some(profile.idle_s), "Wall time during which no thread was on a CPU."),
        marked(figure("flops", "FLOPs", Unit::Amount, flops, "Of the code that was counted or estimated.")),
        marked(figure(
            "int_ops",
            "Integer vector operations",
            Unit::Amount,
            total.and_then(|total| Some(total.work.arithmetic()?.int_ops)),
            "Of the code that was counted or estimated.",
        )),
        optional(figure(
            "counted_pct",
            "With known FLOPs",
            Unit::Percent,
            total.map(|total| total.covered_pct),
            "The share of CPU time in code that was counted or estimated.",
        )),
        optional(figure(
            "array_efficiency_pct",
            "Array access efficiency",
            Unit::Percent,
            advice.array_efficiency_pct(profile),
            "That of the hot loops, weighted by their own coverage.",
        )),
        optional(figure(
            "explained_pct",
            "Explained",
            Unit::Percent,
            advice.explained_pct(profile),
            "The share of the hot loops' own time that is in loops with a known cause.",
        )),
        Figure::estimate(
            "findings_speedup",
            "Speed-up by the findings",
            advice.stages(profile).last().map(|stage| stage.speedup),
            "Estimated, were all the findings followed that have a gain.",
        ),
    ];
    figures.extend(SCENARIOS.iter().map(|scenario| {
        let speedup = advice.prospect(profile, scenario.of_loop).map(|prospect| prospect.speedup);
        Figure::estimate(scenario.key, scenario.label, speedup, scenario.definition)
    }));
    let found = profile.efficiencies();
    let efficiencies = [
        (
            "parallel_efficiency_pct",
            "Parallel efficiency",
            found.map(|found| found.parallel_pct),
            "The workers' mean useful time over the wall time, as POP defines it.",
        ),
        (
            "load_balance_pct",
            "Load balance",
            found.map(|found| found.load_balance_pct),
            "The workers' mean useful time over the longest.",
        ),
        (
            "communication_efficiency_pct",
            "Communication efficiency",
            found.map(|found| found.communication_pct),
            "The longest useful time of a worker over the wall time.",
        ),
    ];
    figures.extend(
        efficiencies
            .map(|(key, label, value, definition)| optional(figure(key, label, Unit::Percent, value, definition))),
    );
    figures
}

/// Those that a person is shown.
pub fn shown_figures(profile: &Profile, advice: &Advice) -> Vec<Figure> {
    figures(profile, advice).into_iter().filter(|figure| !figure.is_optional || figure.value.is_some()).collect()
}

pub fn started(host: &Host) -> String {
    humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_nanos(host.started_ns)).to_string()
}

pub fn ending(ending: Option<Ending>) -> String {
    match ending {
        Some(Ending { signal: Some(number), .. }) => match nix::sys::signal::Signal::try_from(number) {
            Ok(signal) => format!("killed by {signal}"),
            Err(_) => format!("killed by signal {number}"),
        },
        Some(Ending { exit_code: Some(code), .. }) => format!("exit status {code}"),
        Some(_) => "attached to a running job".to_owned(),
        None => "not recorded".to_owned(),
    }
}

/// As "2.00 s to 5.00 s of 9.12 s" or "the region solve, 3.00 s of 9.12 s", unless the whole run is shown.
pub fn excerpt(run: &Run) -> Option<String> {
    let Recording { selection, end_ns, whole_ns, .. } = &run.recording;
    let seconds = |time_ns: u64| figure(Some(time_ns as f64 * 1e-9), Unit::Seconds);
    let part = match run.shown_region() {
        Some(name) => format!("the region {name}, {}", seconds(*end_ns)),
        None => format!("{} to {}", seconds(selection.range_ns.start), seconds(selection.range_ns.start + end_ns)),
    };
    run.recording.is_excerpt().then(|| format!("{part} of {}", seconds(*whole_ns)))
}

pub fn of_run(profile: &Profile) -> Vec<Fact> {
    let (manifest, recording) = (&profile.run.manifest, &profile.run.recording);
    let kernel = if recording.host.kernel_sampled { "sampled" } else { "estimated from missing samples" };
    let switches = match recording.unswitched_ns {
        _ if recording.host.sampler == "ptrace" => "counted".to_owned(),
        0 => "recorded".to_owned(),
        time_ns => format!(
            "too many to record for {}; there they are counted, and how many threads ran at once is an estimate",
            figure(Some(time_ns as f64 * 1e-9), Unit::Seconds)
        ),
    };
    vec![
        ("Folder", manifest.directory.clone()),
        ("Started", started(&recording.host)),
        ("Ended", ending(recording.ending)),
        ("Shown", excerpt(profile.run).unwrap_or_else(|| "the whole run".to_owned())),
        ("Sampler", format!("{}, {:.0} Hz of CPU time", recording.host.sampler, profile.rate_hz())),
        ("Samples", format!("{}, and {} records lost", recording.samples, recording.lost)),
        ("Context switches", switches),
        ("Kernel time", kernel.to_owned()),
        ("Call stacks", calls::note(profile)),
        ("Recorded by", format!("loopscope {}", manifest.loopscope)),
    ]
}

/// The features that decide how fast numerical code can be.
const NOTABLE_FEATURES: &str = "sse4_2 avx avx2 fma avx512f avx512_bf16 avx512_fp16 avx512_vnni avx_vnni amx_tile \
    asimd asimdhp asimddp i8mm bf16 sve sve2 sme";

pub fn of_machine(machine: &Machine) -> Vec<Fact> {
    let distinct = |noun: &str, of: fn(&Cpu) -> Option<u32>| {
        let all: Option<BTreeSet<u32>> = machine.cpus.iter().map(of).collect();
        all.map(|all| counted(all.len(), noun))
    };
    let topology = [
        distinct("CPU", |cpu| Some(cpu.id)),
        distinct("core", |cpu| cpu.core),
        distinct("socket", |cpu| cpu.socket),
        distinct("NUMA node", |cpu| cpu.node),
    ];
    let features =
        NOTABLE_FEATURES.split_whitespace().filter(|name| machine.cpu_features.iter().any(|has| has == name));
    let caches = machine
        .caches
        .iter()
        .map(|cache| format!("L{} {} KiB for {}", cache.level, cache.bytes / 1024, counted(cache.shared_by, "CPU")));
    let facts = [
        ("Processor", machine.cpu_model.clone()),
        ("Architecture", Some(machine.architecture.clone())),
        ("Vector features", Some(features.collect::<Vec<_>>().join(" "))),
        ("SVE length", machine.sve_bits.map(|bits| format!("{bits} bits"))),
        ("Topology", Some(topology.into_iter().flatten().collect::<Vec<_>>().join(", "))),
        ("Allowed CPUs", Some(format_cpu_list(&machine.affinity))),
        ("Data caches", Some(caches.collect::<Vec<_>>().join(", "))),
        ("Memory", machine.memory_bytes.map(|bytes| HumanBytes(bytes).to_string())),
        ("Page size", Some(format!("{} KiB", machine.page_bytes / 1024))),
        ("Transparent huge pages", machine.huge_pages.clone()),
        ("Frequency governor", machine.governor.clone()),
        ("System", machine.system.clone()),
        ("Kernel", machine.kernel.clone()),
    ];
    facts.into_iter().filter_map(|(label, value)| Some((label, value.filter(|value| !value.is_empty())?))).collect()
}
