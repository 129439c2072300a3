use std::collections::BTreeMap;

use super::*;
use crate::binary::{Arch, CodePart, ElfAddress, FunctionCode, Graph, MachineCode};
use crate::store::{
    CounterTotals, Counts, Doubt, Ending, Executions, INSTRUCTIONS, RecordedEvent, Recording, SampleSum,
};

/// A loop of three blocks, of which the second can be skipped, and a string copy after it.
const BRANCHY: [&[u8]; 9] = [
    &[0x90],                   //  0: nop
    &[0xc5, 0xf5, 0x59, 0x07], //  1: vmulpd (%rdi),%ymm1,%ymm0
    &[0x74, 0x08],             //  5: je 15
    &[0xf3, 0x0f, 0x58, 0xc1], //  7: addss %xmm1,%xmm0
    &[0xf3, 0x0f, 0x11, 0x07], // 11: movss %xmm0,(%rdi)
    &[0xff, 0xc9],             // 15: dec %ecx
    &[0x75, 0xee],             // 17: jne 1
    &[0xf3, 0xa4],             // 19: rep movsb
    &[0xc3],                   // 21: ret
];

fn with_structure<T>(inspect: impl FnOnce(&Structure) -> T) -> T {
    let parts = vec![CodePart { address: ElfAddress(0), bytes: BRANCHY.concat() }];
    let code = FunctionCode { code: MachineCode { parts, ..MachineCode::default() }, ..FunctionCode::default() };
    inspect(&Structure::new(Arch::X86_64, &code, Graph::build(Arch::X86_64, &code.code)).0)
}

/// Two calls with 100 iterations in all, 30 of them through the middle block.
fn count(counts: &Counts) -> Vec<NodeWork> {
    let steps = [(0, 2), (1, 100), (7, 30), (15, 100), (19, 2)].map(|(at, times)| (ElfAddress(at), times)).into();
    let edges = vec![(ElfAddress(0), ElfAddress(1), 2), (ElfAddress(17), ElfAddress(1), 98)];
    let executions = Executions { steps, edges, ..Executions::default() };
    with_structure(|structure| counted::function(structure, &executions, counts))
}

#[test]
fn counts_weigh_each_block_and_a_string_copy_costs_only_its_own_rows_bytes() {
    let nodes = count(&Counts::default());
    let (outside, inside) = (nodes[0].work.as_ref().unwrap(), nodes[1].work.as_ref().unwrap());
    assert_eq!((inside.double, inside.single, inside.vector), (400.0, 30.0, 400.0));
    assert_eq!((inside.intensity(), inside.partial), (Some(430.0 / (3200.0 + 120.0)), false));
    assert_eq!(nodes[1].trips.unwrap().mean(), Some(50.0));
    assert_eq!((outside.flops(), outside.traffic()), (Some(0.0), None));
}

#[test]
fn a_doubt_about_the_run_marks_every_row() {
    let nodes = count(&Counts { doubts: vec![Doubt::Killed(9)], ..Counts::default() });
    assert!(nodes.iter().all(|node| node.work.as_ref().unwrap().partial));
    assert_eq!(nodes[0].caveat, Some(Caveat::Partial(Doubt::Killed(9).to_string())));
}

#[test]
fn skid_cannot_move_an_estimate_beyond_the_loops_paths() {
    let estimate = |samples: &[(usize, f64)]| {
        let samples = BTreeMap::from_iter(samples.iter().copied());
        with_structure(|structure| estimate::function(structure, &samples, 6.0, None)).remove(1).work.unwrap()
    };
    // 600 instructions: 4 FLOPs in 4 on the short path, and 5 in 6 on the long one.
    let all_late = estimate(&[(3, 100.0)]);
    let range = all_late.estimate.unwrap();
    assert_eq!((all_late.flops(), range.low, range.high), (Some(500.0), 500.0, 600.0));
    assert_eq!(estimate(&[(1, 100.0)]).flops(), Some(600.0));
    assert_eq!(estimate(&[(1, 40.0), (2, 20.0), (3, 40.0)]).flops(), Some(540.0));
    assert_eq!(estimate(&[(1, 3.0)]).flops(), None);
}

#[test]
fn samples_that_missed_a_part_of_the_run_give_no_estimate() {
    let period = |totals: Option<CounterTotals>| {
        let event =
            RecordedEvent { by_site: [(0, SampleSum::of(99, 1000))].into(), totals, ..RecordedEvent::default() };
        let events = [(INSTRUCTIONS.to_owned(), event)].into();
        let recording = Recording { ending: Some(Ending::default()), events, ..Recording::default() };
        estimate::period(&recording, 1.0)
    };
    let whole = CounterTotals { count: 100_000, counting_ns: 1_000_000_000, throttled: false, throttled_ns: 0 };
    assert_eq!(period(Some(whole)), Ok(1000.0));
    assert_eq!(period(Some(CounterTotals { counting_ns: 600_000_000, ..whole })), Err(NoEstimate::Multiplexed));
    assert_eq!(period(Some(CounterTotals { count: 120_000, ..whole })), Err(NoEstimate::Unsampled));
    assert_eq!(period(Some(CounterTotals { throttled: true, ..whole })), Err(NoEstimate::Throttled));
    let throttled =
        |throttled_ns| period(Some(CounterTotals { throttled: true, throttled_ns, ..whole })).map(f64::round);
    assert_eq!([4_000_000, 300_000_000].map(throttled), [Ok(1004.0), Err(NoEstimate::Throttled)]);
    assert_eq!(period(None), Err(NoEstimate::CutShort));
}
