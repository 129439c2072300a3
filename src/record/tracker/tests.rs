use super::*;
use crate::process::{Accounts, ProcessAddress};
use crate::store::{Recording, Selection};

#[test]
fn a_job_that_is_killed_has_written_nearly_all_of_its_time() {
    let mut tracker = Tracker::of_ranks(&Host { rate_hz: 1000, ..Host::default() }, 0);
    let (mut written_ns, mut chunks) = (0, 0);
    for now_ns in (500..100_000).map(|ms| ms * 1_000_000) {
        tracker.advance(now_ns);
        tracker.take_chunks().iter().for_each(|chunk| (written_ns, chunks) = (chunk.end_ns, chunks + 1));
        assert!(written_ns >= now_ns / 100 * 95, "{written_ns} of {now_ns}");
    }
    assert!(chunks < 220, "{chunks}");
}

#[test]
fn threads_that_come_and_go_keep_their_own_times_and_take_no_more_room() {
    let host = Host { rate_hz: 1000, kernel_sampled: true, ..Host::default() };
    let mut tracker = Tracker::new(&host, 0);
    let lifetime_ns = |number: u32| 1000 * u64::from(1 + number % 700);
    for number in 0..10_000 {
        let (start_ns, tid) = (u64::from(number) * 1_000_000, 2 + number);
        let mut observe = |time_ns, cpu, tid, kind| tracker.observe(&Event { time_ns, cpu, pid: 1, tid, kind });
        observe(start_ns, 0, 1, EventKind::Spawn { pid: 1, tid });
        observe(start_ns, 1, tid, EventKind::SwitchIn);
        observe(start_ns + lifetime_ns(number), 1, tid, EventKind::Exit);
    }
    assert!(tracker.threads.len() <= 1002, "{}", tracker.threads.len());
    let mut recording = Recording::new(host, Selection::default());
    let mut times_ns = vec![0; 10_001];
    for chunk in tracker.finish(1, Ending::default()).0 {
        chunk.tracks.iter().for_each(|track| times_ns[track.thread as usize] += track.cpu_ns);
        recording.append(chunk).unwrap();
    }
    assert!(recording.threads.iter().map(|thread| thread.tid).eq(1..10_002));
    assert!(times_ns[1..].iter().copied().eq((0..10_000).map(lifetime_ns)));
}

/// Two threads, of which the first has three quarters of one CPU and spends two thirds of that in the kernel.
#[test]
fn threads_keep_their_times_and_their_time_in_the_kernel_while_switches_go_unrecorded() {
    const MS: u64 = 1_000_000;
    for kernel_sampled in [true, false] {
        let host = Host { rate_hz: 1000, kernel_sampled, ..Host::default() };
        let (mut tracker, period_ns) = (Tracker::new(&host, 0), Periods::new(1000, 0).on(0));
        let event = |time_ns, tid, kind| Event { time_ns, cpu: 0, pid: 1, tid, kind };
        let mut events = vec![event(0, 1, EventKind::Spawn { pid: 1, tid: 2 })];
        for start_ns in (0..2000 * MS).step_by(40_000).filter(|start_ns| start_ns % (500 * MS) < 10 * MS) {
            for (tid, from_ns, to_ns) in [(1, 0, 30_000), (2, 30_000, 40_000)] {
                events.push(event(start_ns + from_ns, tid, EventKind::SwitchIn));
                events.push(event(start_ns + to_ns, tid, EventKind::SwitchOut { preempted: false }));
            }
        }
        for time_ns in (period_ns..2000 * MS).step_by(period_ns as usize) {
            let (tid, in_kernel) = (if time_ns % 40_000 < 30_000 { 1 } else { 2 }, time_ns % 40_000 < 20_000);
            let kind = if in_kernel { EventKind::KernelSample(None) } else { EventKind::Sample(ProcessAddress(8)) };
            events.extend((kernel_sampled || !in_kernel).then(|| event(time_ns, tid, kind)));
        }
        for time_ms in (10..2000).filter(|time_ms| time_ms % 50 == 0 || time_ms % 500 == 10) {
            let of = |quarters| Accounts { cpu_ns: time_ms * MS / 4 * quarters, preempted_ns: 0, turns: time_ms * 25 };
            let reading =
                Reading { accounts: [(1, of(3)), (2, of(1))].into_iter().collect(), is_paused: time_ms % 500 != 0 };
            events.push(event(time_ms * MS, 0, EventKind::Accounts(Box::new(reading))));
        }
        tracker.observe_until(&mut events, 2000 * MS);
        let mut recording = Recording::new(host, Selection::default());
        tracker.finish(1, Ending::default()).0.into_iter().for_each(|chunk| recording.append(chunk).unwrap());

        let in_kernel =
            |site: u32| recording.modules[recording.sites[site as usize].module as usize].name() == "[kernel]";
        for (history, [cpu_s, kernel_s]) in recording.histories.iter().zip([[1.5, 1.0], [0.5, 0.0]]) {
            let got_s: f64 =
                history.by_site.iter().filter(|(site, _)| in_kernel(**site)).map(|(_, time)| time.cpu_s).sum();
            let got = [history.cpu_s, history.share_s, history.cpu_s + history.blocked_s + history.preempted_s, got_s];
            let errors = got.iter().zip([cpu_s, cpu_s, 2.0, kernel_s]).map(|(got, truth)| (got - truth).abs());
            assert!(errors.zip([0.005, 0.005, 0.005, 0.03]).all(|(error, most)| error < most), "{got:?}");
        }
        assert_eq!(recording.unswitched_ns, 1960 * MS);
    }
}
