//! A fuzzer for the rings: whatever records they hold, the chunks that come of them join into a recording.
//!
//! `LOOPSCOPE_FUZZ=1000..9000` chooses other seeds.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;

use fastrand::Rng;
use perf_event_open_sys::bindings as perf;

use super::records::{self, Record};
use crate::record::event::Event;
use crate::record::tracker::Tracker;
use crate::store::{Ending, Host, Recording, Selection};

/// Above any `pid_max`, so that no process is looked into.
const FIRST_ID: u32 = 1 << 30;
const CODE: std::ops::Range<u64> = 0x40_0000..0x140_0000;
const STACK: u64 = 0x7000_0000;

/// Mostly a value that means something, since noise alone would end at the first check.
fn word(random: &mut Rng) -> u64 {
    match random.u8(..16) {
        0 => random.u64(..),
        1 => random.choice([0, 1, u64::MAX, 1 << 63, u32::MAX.into()]).unwrap(),
        2..6 => STACK + 8 * random.u64(..64),
        _ => random.u64(CODE),
    }
}

fn ids(random: &mut Rng) -> u64 {
    let pid = FIRST_ID + random.u32(..3);
    u64::from(pid) | u64::from(if random.bool() { pid } else { FIRST_ID + random.u32(..8) }) << 32
}

/// This test's own file has unwind tables to get lost in.
fn mapping(random: &mut Rng) -> Vec<u8> {
    let this_program = std::env::current_exe().unwrap();
    let inode = this_program.metadata().unwrap().ino();
    let path =
        random.choice([this_program.as_os_str().as_bytes(), b"[vdso]", b"//anon", b"/no/such\xff", b""]).unwrap();
    let (start, length) = if random.bool() { (CODE.start, CODE.end) } else { (word(random), word(random)) };
    let fields = [ids(random), start, length, word(random), random.u64(..24), inode, 0, 0];
    [&bytes(&fields), path, &[0]].concat()
}

fn bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

fn record(random: &mut Rng, time_ns: u64) -> Vec<u8> {
    let kind = [perf::PERF_RECORD_SAMPLE, perf::PERF_RECORD_SWITCH, random.u32(..16)][random.usize(..3)];
    let mut body = match kind {
        perf::PERF_RECORD_SAMPLE => {
            let size = 8 * random.u64(..64);
            let head = [word(random), ids(random), time_ns, random.u64(..3), word(random), STACK, word(random), size];
            bytes(&Vec::from_iter(head.into_iter().chain((0..size / 8).map(|_| word(random))).chain([size])))
        }
        perf::PERF_RECORD_MMAP2 => [mapping(random), bytes(&[ids(random), time_ns])].concat(),
        _ => bytes(&[ids(random), ids(random), word(random), ids(random), time_ns]),
    };
    match random.u8(..20) {
        0 => body.truncate(random.usize(..body.len())),
        1 => *random.choice(&mut body).unwrap() = random.u8(..),
        _ => {}
    }
    let size = if random.u16(..500) == 0 { random.u16(..) } else { 8 + body.len() as u16 };
    let misc = random.u16(..) & !7 | random.u16(1..3);
    [&kind.to_ne_bytes()[..], &misc.to_ne_bytes(), &size.to_ne_bytes(), &body].concat()
}

/// The samples and the stacks that were stored.
fn attempt(seed: u64) -> (u64, usize) {
    let mut random = Rng::with_seed(seed);
    let host = Host { rate_hz: 1000, kernel_sampled: random.bool(), ..Host::default() };
    let (mut tracker, mut now_ns, mut events) = (Tracker::new(&host, 0), 0, Vec::new());
    for _ in 0..40 {
        let ring = Vec::from_iter((0..random.u8(..40)).flat_map(|_| {
            now_ns += random.u64(..4_000_000);
            record(&mut random, now_ns)
        }));
        let cpu = random.u32(..4);
        events.extend(records::parse_stacks(&ring, cpu));
        events.extend(records::parse(&ring, cpu, host.kernel_sampled).filter_map(|record| match record {
            Record::Event(event) => Some(event),
            Record::Lost(_) | Record::Unthrottled { .. } => None,
        }));
        events.iter_mut().for_each(|Event { pid, .. }| *pid |= FIRST_ID);
        tracker.observe_until(&mut events, now_ns.saturating_sub(random.u64(..8_000_000)));
    }
    let mut recording = Recording::new(host, Selection::default());
    for chunk in tracker.finish(FIRST_ID, Ending::default()).0 {
        assert_eq!(recording.append(chunk), Ok(()));
    }
    (recording.samples, recording.stacks.len())
}

#[test]
fn any_records_give_a_recording_that_opens() {
    let seeds = std::env::var("LOOPSCOPE_FUZZ").unwrap_or("0..200".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    let (mut samples, mut stacks) = (0, 0);
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let stored = std::panic::catch_unwind(|| attempt(seed)).unwrap_or_else(|_| panic!("seed {seed}"));
        (samples, stacks) = (samples + stored.0, stacks + stored.1);
    }
    assert!(samples > 0 && stacks > 0, "nothing got past the parser");
}
