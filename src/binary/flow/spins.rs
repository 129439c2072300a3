//! Spin-waits that need not be loops of their own: compilers merge them with the loop around them.
//!
//! A cycle that stores nothing, and computes no register from its own earlier value, does the same in every round.
//! Only another thread or the clock can end it. Such a cycle may also be a retry that is hardly ever taken, so it must
//! show that it means to wait, too.

use super::{Graph, MachineCode};
use crate::binary::isa::{Usage, Work};
use crate::binary::{Arch, Control, ElfAddress, Instruction};

/// OpenBLAS waits with 8. x86-64 pads with long ones, and AArch64 with up to 3.
const FEWEST_NOPS: usize = 4;

const MOST_BLOCKS: usize = 5;

/// Sorted blocks. `yields` are the calls that give up the CPU.
pub fn spinning_blocks(arch: Arch, code: &MachineCode, graph: &Graph, yields: &[ElfAddress]) -> Vec<usize> {
    // `None` for an instruction that stores, computes on vector registers or makes another call.
    let if_quiet = |instruction: &Instruction| {
        let usage = || arch.usage(code.bytes_of(instruction));
        match instruction.control {
            Control::Call(_) => yields.contains(&instruction.address).then(|| Usage { pauses: true, ..usage() }),
            Control::Unknown | Control::IndirectJump => None,
            _ => Some(usage())
                .filter(|usage| !usage.stores && matches!(usage.work, Work::None | Work::Step | Work::Integer)),
        }
    };
    let mut quiet = |block: usize| -> Option<Vec<Usage>> {
        graph.instructions[graph.blocks[block].instructions.clone()].iter().map(if_quiet).collect()
    };
    let mut spinning = Vec::new();
    for block in (0..graph.blocks.len()).filter(|&block| graph.blocks[block].innermost.is_some()) {
        let Some(usages) = quiet(block) else { continue };
        let nops = usages.iter().filter(|usage| usage.is_nop).count();
        let only_polls = graph.blocks[block].successors.contains(&block)
            && usages.iter().any(|usage| usage.loads && !usage.on_stack);
        if (only_polls || usages.iter().any(|usage| usage.pauses) || nops >= FEWEST_NOPS)
            && let Some((blocks, round)) = shortest_cycle(graph, block, usages, &mut quiet)
            && !has_recurrence(&round)
        {
            spinning.extend(blocks);
        }
    }
    spinning.sort_unstable();
    spinning.dedup();
    spinning
}

/// Its blocks, and their instructions' usages in the order of a round.
fn shortest_cycle(
    graph: &Graph,
    start: usize,
    usages: Vec<Usage>,
    quiet: &mut impl FnMut(usize) -> Option<Vec<Usage>>,
) -> Option<(Vec<usize>, Vec<Usage>)> {
    let mut paths = std::collections::VecDeque::from([(vec![start], usages)]);
    while let Some((blocks, usages)) = paths.pop_front() {
        let successors = &graph.blocks[*blocks.last()?].successors;
        if successors.contains(&start) {
            return Some((blocks, usages));
        }
        for &next in successors.iter().filter(|next| blocks.len() < MOST_BLOCKS && !blocks.contains(next)) {
            paths.extend(quiet(next).map(|more| ([&blocks[..], &[next]].concat(), [&usages[..], &more].concat())));
        }
    }
    None
}

fn has_recurrence(round: &[Usage]) -> bool {
    let follow = |dependent: u32, usage: &Usage| match (usage.reads | usage.addresses) & dependent {
        0 => dependent & !usage.writes,
        _ => dependent | usage.writes,
    };
    // The registers that still depend on what the first round found in those that change.
    let mut dependent = round.iter().fold(0, |written, usage| written | usage.writes);
    loop {
        let before = dependent;
        dependent = round.iter().fold(before, follow);
        if dependent == before {
            return dependent != 0 || round.iter().any(|usage| usage.writes_back);
        }
    }
}
