//! Where threads run, on a machine with two NUMA nodes.

use super::tests::{A, simulate_job};
use super::{PID, address};
use crate::advise::Advice;
use crate::machine::Cpu;
use crate::profile::{Profile, Rules};
use crate::record::event::{Event, EventKind};

const THREADS: u32 = 4;

/// The findings on placement, if each thread spends each of 600 ms on the CPU that `cpu_of` gives for it and that time.
fn findings(cpu_of: impl Fn(u32, u64) -> u32) -> Vec<String> {
    findings_of(THREADS, None, |ms| {
        Vec::from_iter((0..THREADS).map(|thread| (thread, cpu_of(thread, ms), EventKind::Sample(address(A)))))
    })
}

/// The same for the events of each millisecond, with their thread and CPU.
fn findings_of(
    threads: u32,
    allowed_cpus: Option<u32>,
    events: impl Fn(u64) -> Vec<(u32, u32, EventKind)>,
) -> Vec<String> {
    let mut simulation = simulate_job(1, threads, false, 0.0, |_, _| {});
    let (host, tracker) = &mut simulation.nodes[0];
    host.machine.cpus = (0..8).map(|id| Cpu { id, core: Some(id), socket: None, node: Some(id / 4) }).collect();
    host.machine.affinity = (0..8).collect();
    for ms in 0..600 {
        for (thread, cpu, kind) in events(ms) {
            tracker.observe(&Event { time_ns: ms * 1_000_000, cpu, pid: PID, tid: PID + thread, kind });
        }
    }
    simulation.now_ns = 600_000_000;
    let mut run = simulation.run();
    run.recording.threads.iter_mut().for_each(|thread| thread.allowed_cpus = allowed_cpus);
    let advice = Advice::of(&Profile::of(&run, &Rules::default()));
    advice.findings.iter().filter(|own| own.rule == "thread-placement").map(|own| own.message.clone()).collect()
}

#[test]
fn threads_that_start_on_one_node_and_are_bound_to_the_other_do_not_roam() {
    assert_eq!(findings(|thread, ms| if ms < 2 { thread } else { 4 + thread }), [""; 0]);
}

#[test]
fn threads_that_work_on_both_nodes_do() {
    let found = findings(|thread, ms| if ms < 400 { thread } else { 4 + thread });
    assert_eq!(found, ["The threads are not bound, and move between NUMA nodes."]);
}

/// Two threads are always ready, and one at a time gets a CPU.
fn findings_of_turns(allowed_cpus: Option<u32>, cpu_of: impl Fn(u64) -> u32) -> Vec<String> {
    let turn = |ms: u64| ((ms / 10 % 2) as u32, cpu_of(ms));
    findings_of(2, allowed_cpus, |ms| {
        let ((thread, cpu), before) = (turn(ms), turn(ms.saturating_sub(1)));
        let out = (before != (thread, cpu)).then_some((before.0, before.1, EventKind::SwitchOut { preempted: true }));
        out.into_iter().chain([(thread, cpu, EventKind::Sample(address(A)))]).collect()
    })
}

#[test]
fn threads_that_other_programs_keep_waiting_are_not_misplaced() {
    assert_eq!(findings_of_turns(None, |ms| (ms / 100 % 2) as u32), [""; 0]);
    assert_eq!(findings_of_turns(Some(8), |_| 0), [""; 0]);
    assert_eq!(findings_of_turns(Some(1), |_| 0), ["2 threads share one CPU, though the program may use 8."]);
}

#[test]
fn more_threads_than_cpus_compete_for_them() {
    let with_threads = |threads: u32| {
        findings_of(threads, Some(8), |ms| {
            let on = |cpu: u32, ms: u64| cpu + 8 * (ms as u32 / 10 % (threads / 8));
            let turn = |cpu: u32| {
                let before = Some(on(cpu, ms.saturating_sub(1))).filter(|&before| before != on(cpu, ms));
                let out = before.map(|before| (before, cpu, EventKind::SwitchOut { preempted: true }));
                out.into_iter().chain([(on(cpu, ms), cpu, EventKind::Sample(address(A)))])
            };
            // Each thread starts on the CPU of its number.
            let surplus = (8..threads).filter(|_| ms == 0);
            let waiting = surplus.map(|thread| (thread, thread, EventKind::SwitchOut { preempted: true }));
            waiting.chain((0..8).flat_map(turn)).collect()
        })
    };
    assert_eq!(with_threads(16), ["16 threads compete for 8 CPUs."]);
    assert_eq!(with_threads(8), [""; 0]);
}
