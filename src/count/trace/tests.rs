//! Bursts that are written here, of a nest of two loops with a load, a store and a branch in the inner one.

use std::collections::BTreeMap;
use std::time::Duration;

use super::caches::Geometry;
use super::replay::{Recorded, Replay};
use super::table::TracedFunction;
use crate::binary::ElfAddress;
use crate::count::rewrite::{ADDRESS_BITS, Exit, Probe, Touch, TraceMap, TracedLoop, TracedNode};
use crate::store::{DependenceKind, FunctionTrace};

const OUTER: ElfAddress = ElfAddress(0x10);
const LOAD: ElfAddress = ElfAddress(0x20);
const STORE: ElfAddress = ElfAddress(0x24);
const BRANCH: ElfAddress = ElfAddress(0x28);
const FAR_AWAY: u64 = 1 << 40;

fn nest() -> TracedFunction {
    let probe = |instruction, begins, stores: Option<bool>| {
        let touch = stores.map(|stores| Touch { bytes: 8, loads: !stores, stores });
        Probe { instruction, begins, touch }
    };
    let node = |innermost, is_header, exit| TracedNode { innermost: Some(innermost), is_header, is_entry: false, exit };
    let probes = vec![
        probe(OUTER, Some(0), None),
        probe(LOAD, Some(1), Some(false)),
        probe(STORE, None, Some(true)),
        probe(ElfAddress(0x30), Some(2), None),
    ];
    let nodes = vec![node(0, true, Exit::Onward), node(1, true, Exit::Branch(BRANCH, 2)), node(1, false, Exit::Onward)];
    let loops = vec![TracedLoop { header: OUTER, parent: None }, TracedLoop { header: LOAD, parent: Some(0) }];
    TracedFunction { module: 0, entry: ElfAddress(0), map: TraceMap { probes, nodes, loops, ..TraceMap::default() } }
}

/// `iteration` gives the load's address, the store's, and whether the branch is taken.
fn burst(outer: u64, inner: u64, mut iteration: impl FnMut(u64, u64) -> (u64, u64, bool)) -> Vec<u64> {
    let mut records = Vec::new();
    for i in 0..outer {
        records.push(0);
        for j in 0..inner {
            let (load, store, is_taken) = iteration(i, j);
            records.extend([1 << ADDRESS_BITS | load, 2 << ADDRESS_BITS | store]);
            records.extend((!is_taken).then_some(3 << ADDRESS_BITS));
        }
    }
    records
}

/// Each burst with its thread.
fn replayed(bursts: impl IntoIterator<Item = (i32, Vec<u64>)>) -> FunctionTrace {
    let mut replay = Replay::new(Geometry { shift: 6, levels: [(32 << 10, 8), (256 << 10, 8)] });
    replay.add_function(nest());
    for (thread, records) in bursts {
        replay.run(&Recorded { process: 1, thread, at: Duration::ZERO, records });
    }
    replay.finish(&BTreeMap::new()).modules[&0][&ElfAddress(0)].clone()
}

fn loads(outer: u64, inner: u64, address: impl Fn(u64) -> u64) -> crate::store::AccessTrace {
    replayed([(1, burst(outer, inner, |_, j| (address(j), FAR_AWAY + 64, true)))]).accesses[&LOAD].clone()
}

#[test]
fn a_column_misses_by_conflicts_only_if_its_rows_share_a_set() {
    let (aligned, padded) = (loads(100, 32, |row| 4096 * row), loads(100, 32, |row| 4160 * row));
    assert_eq!((aligned.stride, aligned.at_stride), (4096, aligned.steps));
    assert_eq!(aligned.l2_hits.conflicts + aligned.l2_misses.all, aligned.accesses);
    assert_eq!(aligned.used_bytes, 8 * aligned.evicted);
    assert_eq!(padded.l2_hits.all + padded.l2_misses.all + padded.first_touches.all, 0);
}

#[test]
fn a_column_is_seen_to_move_along_the_rows() {
    let found = replayed([(1, burst(10, 20, |column, row| (8000 * row + 8 * column, 64, true)))]);
    assert_eq!([LOAD, STORE].map(|at| found.accesses[&at].outer_stride), [Some(8), Some(0)]);
}

#[test]
fn a_stream_misses_once_a_line_and_is_prefetched() {
    let stream = loads(4, 8192, |j| 8 * j);
    let misses = stream.l2_hits.all + stream.first_touches.all;
    assert!(misses.abs_diff(stream.accesses / 8) <= 1, "{stream:?}");
    assert!(stream.l2_hits.unprefetched <= 4 && stream.l2_hits.conflicts == 0, "{stream:?}");
    assert!((stream.reuse_lines / stream.l2_hits.all).abs_diff(1024) < 10, "{stream:?}");
    assert_eq!(stream.used_bytes, 64 * stream.evicted);
}

#[test]
fn a_footprint_is_found_from_bursts_that_see_a_tenth_of_it() {
    let (mut random, lines) = (fastrand::Rng::with_seed(1), 200_000);
    // It uses few of the lines between its first and its last, so their span tells nothing.
    let mut address = || 64 * 101 * random.u64(..lines);
    let found = replayed((0..10).map(|_| (1, burst(1, 2000, |_, _| (address(), 0, true)))));
    let load = &found.accesses[&LOAD];
    for bytes in [load.footprint_bytes, found.loops[&LOAD].footprint_bytes, found.working_set_bytes] {
        assert!((0.6..1.6).contains(&(bytes as f64 / (64 * lines) as f64)), "{bytes}");
    }
    assert!(load.first_touches.unprefetched as f64 > 0.95 * load.accesses as f64);
}

#[test]
fn a_dependence_has_its_kind_its_distance_and_the_loop_that_carries_it() {
    let carried = |address: fn(u64, u64) -> (u64, u64)| {
        let found = replayed([(1, burst(4, 16, |i, j| (8 * address(i, j).0, 8 * address(i, j).1, true)))]);
        [OUTER, LOAD].map(|header| {
            let all = found.loops[&header].dependences.iter();
            Vec::from_iter(all.map(|found| (found.kind, found.distance, found.forbids_interchange)))
        })
    };
    let row = |load, store| [vec![], vec![(load, store, false)]];
    assert_eq!(carried(|i, j| (100 * i + j, 100 * i + j + 3)), row(DependenceKind::Flow, 3));
    assert_eq!(carried(|i, j| (100 * i + j + 2, 100 * i + j)), row(DependenceKind::Anti, 2));
    assert_eq!(carried(|i, j| (100 * i + j, 100 * i + j)), [vec![], vec![]]);
    assert_eq!(carried(|i, j| (100 * i + j, 100 * i + 100 + j)), [vec![(DependenceKind::Flow, 1, false)], vec![]]);
    assert_eq!(carried(|i, j| (100 * i + j + 1, 100 * i + 100 + j)), [vec![(DependenceKind::Flow, 1, true)], vec![]]);
}

#[test]
fn a_dependence_is_counted_only_at_its_least_distance() {
    // It reads the array backward while it writes it forward, and the two meet once.
    let found = replayed([(1, burst(1, 100, |_, j| (8 * (99 - j), 8 * j, true)))]);
    let flow = found.loops[&LOAD].dependences.iter().find(|found| found.kind == DependenceKind::Flow).unwrap();
    assert_eq!((flow.distance, flow.times), (1, 1));
}

#[test]
fn a_pattern_of_branches_is_learnt_and_a_coin_is_not() {
    let missed = |is_taken: &mut dyn FnMut(u64) -> bool| {
        let branch = replayed([(1, burst(1, 20_000, |_, j| (0, 64, is_taken(j))))]).branches[&BRANCH];
        branch.mispredictions as f64 / branch.executions as f64
    };
    let mut random = fastrand::Rng::with_seed(2);
    assert!(missed(&mut |j| j % 27 != 0) < 0.002);
    assert!((missed(&mut |_| random.bool()) - 0.5).abs() < 0.03);
    assert!((0.09..0.14).contains(&missed(&mut |_| random.u8(..10) > 0)));
}

#[test]
fn a_line_is_falsely_shared_only_if_another_thread_writes_other_bytes_of_it() {
    let shared = |thread, other| {
        let of = |place: u64| burst(1, 100, |_, _| (place, place, true));
        let store = replayed([(1, of(0)), (thread, of(other))]).accesses[&STORE].clone();
        (store.compared > 0, store.falsely_shared > 0)
    };
    assert_eq!(
        [shared(2, 8), shared(2, 0), shared(2, 64), shared(1, 8)].map(|found| found.1),
        [true, false, false, false]
    );
    assert_eq!([shared(2, 64).0, shared(1, 8).0], [true, false]);
}

#[test]
fn the_footprint_of_two_sweeps_has_nothing_of_what_lies_between_their_arrays() {
    let (bytes, gap) = (4 << 20, 400 << 20);
    let found = replayed([1, 2, 3, 4].map(|fifth| {
        let at = move |j: u64| fifth * bytes / 5 + 64 * j;
        (1, burst(1, 1000, |_, j| (at(j), gap + at(j), true)))
    }));
    for (found, truth) in
        [(found.accesses[&LOAD].footprint_bytes, bytes), (found.loops[&LOAD].footprint_bytes, 2 * bytes)]
    {
        assert!((0.8..1.2).contains(&(found as f64 / truth as f64)), "{found} for {truth}");
    }
}
