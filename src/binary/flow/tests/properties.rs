//! The loop finder against the definitions, and the whole layer against arbitrary bytes.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn blocks(successors: &[Vec<usize>]) -> Vec<Block> {
    let block = |(index, next): (usize, &Vec<usize>)| Block {
        instructions: index..index + 1,
        successors: next[..].into(),
        innermost: None,
    };
    successors.iter().enumerate().map(block).collect()
}

/// The nodes that paths from `start` reach without using a forbidden edge, `start` among them.
fn reach(graph: &[Vec<usize>], start: usize, allowed: impl Fn(usize, usize) -> bool) -> BTreeSet<usize> {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
    while let Some(node) = pending.pop() {
        if seen.insert(node) {
            pending.extend(graph[node].iter().filter(|&&next| allowed(node, next)));
        }
    }
    seen
}

fn natural_loop(graph: &[Vec<usize>], live: &BTreeSet<usize>, header: usize) -> Option<Vec<usize>> {
    let around_header = |start| reach(graph, start, |_, to| to != header);
    let is_latch = |node: &usize| graph[*node].contains(&header) && (header == 0 || !around_header(0).contains(node));
    let latches: BTreeSet<_> = live.iter().copied().filter(is_latch).collect();
    let is_member = |&node: &usize| node == header || !around_header(node).is_disjoint(&latches);
    (!latches.is_empty()).then(|| live.iter().copied().filter(is_member).collect())
}

fn graphs() -> impl Strategy<Value = Vec<Vec<usize>>> {
    (1..14usize).prop_flat_map(|count| vec(vec(0..count, 0..4), count))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn natural_loops_are_those_of_the_definition(graph in graphs()) {
        let live = reach(&graph, 0, |_, _| true);
        let expected: BTreeSet<_> =
            live.iter().filter_map(|&header| Some((header, natural_loop(&graph, &live, header)?))).collect();
        let loops = forest::find(&mut blocks(&graph), Some(0));
        let natural = loops.iter().filter(|found| !found.irreducible && live.contains(&found.header));
        prop_assert_eq!(&natural.clone().map(|found| (found.header, found.blocks.clone())).collect::<BTreeSet<_>>(), &expected);
        for found in natural {
            let around = expected.iter().filter(|(header, body)| *header != found.header && body.contains(&found.header));
            let parent = around.min_by_key(|(_, body)| body.len()).map(|(header, _)| *header);
            prop_assert_eq!(found.parent.map(|parent| loops[parent].header), parent);
        }
    }

    #[test]
    fn a_block_is_in_a_loop_exactly_if_it_is_on_a_cycle(graph in graphs()) {
        let mut blocks = blocks(&graph);
        let loops = forest::find(&mut blocks, Some(0));
        for (node, block) in blocks.iter().enumerate() {
            let cycles = graph[node].iter().any(|&next| reach(&graph, next, |_, _| true).contains(&node));
            prop_assert_eq!(block.innermost.is_some(), cycles);
        }
        for (index, found) in loops.iter().enumerate() {
            prop_assert_eq!(blocks[found.header].innermost, Some(index));
            prop_assert!(found.parent.is_none_or(|parent| parent < index));
        }
    }

    #[test]
    fn arbitrary_bytes_are_covered_without_a_panic(
        bytes in vec(any::<u8>(), 0..400),
        start in prop_oneof![Just(0), Just(0x1001), Just(u64::MAX - 400)],
        arch in prop_oneof![Just(Arch::X86_64), Just(Arch::Aarch64)],
    ) {
        let listing = Listing { arch, start, bytes, symbols: vec![("f", start)], landing_pads: vec![] };
        let (code, graph) = listing.recover();
        let mut end = ElfAddress(start);
        for instruction in graph.blocks.iter().flat_map(|block| &graph.instructions[block.instructions.clone()]) {
            prop_assert_eq!(instruction.address, end);
            prop_assert!(!disassemble(arch, &code, instruction).is_empty());
            arch.effect(end, code.bytes_of(instruction));
            end = instruction.end();
        }
        prop_assert_eq!(end.0, listing.end());
        loop_traits(arch, &code, &graph);
        arch.plt_stubs(ElfAddress(start), &listing.bytes);
        listing.addresses(Arch::addresses_formed);
        listing.addresses(Arch::jump_targets);
    }
}

#[test]
fn corrupt_stored_facts_are_ignored() {
    let part = |address| CodePart { address: ElfAddress(address), bytes: vec![0x90, 0x75, 0xfd, 0xc3] };
    let code = MachineCode {
        entry: ElfAddress(7),
        parts: vec![part(100), part(102), part(50), part(u64::MAX - 1)],
        jump_tables: vec![JumpTable { jump: ElfAddress(1), targets: vec![ElfAddress(u64::MAX)] }],
        dead_ends: vec![ElfAddress(9)],
        landing_pads: vec![LandingPad { calls: ElfAddress(200)..ElfAddress(0), pad: ElfAddress(100) }],
    };
    let graph = Graph::build(Arch::X86_64, &code);
    assert_eq!((graph.loops.len(), graph.header_address(0)), (1, ElfAddress(100)));
}

#[test]
fn a_hundred_thousand_blocks_need_no_deep_recursion() {
    let count = 100_000;
    let mut graph: Vec<_> = (0..count).map(|node| vec![(node + 1) % count]).collect();
    (2..count).step_by(2).for_each(|node| graph[node].push(node - 1));
    let loops = forest::find(&mut blocks(&graph), Some(0));
    assert_eq!((loops.len(), loops[0].blocks.len()), (count / 2, count));
}
