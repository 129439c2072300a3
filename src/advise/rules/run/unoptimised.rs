//! Whether a function was compiled without optimisation. Not every compiler records its flags, so the code tells.

use crate::advise::architectures::Practice;
use crate::advise::toolchain::{Language, Toolchain};
use crate::anatomy::frame_pointer;
use crate::binary::{Kind, Operation, Operations};
use crate::profile::Function;

/// The share of its instructions that use the stack frame, if the flags say -O0 and if there are none.
const LEAST_ON_STACK: [f64; 2] = [0.1, 0.25];

/// The share of its blocks that take a value from a register that another block set.
const MOST_CARRYING: f64 = 0.25;

pub fn is_unoptimised(function: &Function) -> bool {
    stack_share(function).is_some()
}

/// For such a function: the share of its instructions that load or store a variable in the stack frame.
pub fn stack_share(function: &Function) -> Option<f64> {
    let (structure, toolchain) = (function.structure.as_ref()?, Toolchain::of(function));
    if toolchain.optimisation().is_some_and(|level| level != "0") || toolchain.language == Language::Assembly {
        return None;
    }
    let (graph, operations) = (&structure.graph, Operations::new(structure.arch, 16));
    let frame = frame_pointer(structure, &operations);
    let bases = [Some(Operation::STACK_POINTER), frame].into_iter().flatten().fold(0u128, |all, base| all | 1 << base);
    let (mut all, mut on_stack, mut carrying) = (0.0, 0.0, 0.0);
    for block in &graph.blocks {
        // Results of calls, and of `?:`, do arrive in registers.
        let (mut known, mut carries) = (bases | 1 | 1 << Operation::VECTORS | !0 << Operation::PREDICATES, false);
        for instruction in &graph.instructions[block.instructions.clone()] {
            let operation = operations.of(instruction, structure.code.code.bytes_of(instruction));
            let address = operation.access.map_or(0, |access| access.address.slots());
            // An instruction that writes part of a vector register seems to read it.
            let merged = operation.writes >> Operation::VECTORS << Operation::VECTORS;
            carries |= (operation.reads & !merged | address) & !known != 0;
            known |= operation.writes;
            all += f64::from(operation.kind != Kind::Idle);
            // Pairs save and restore registers, as x86-64's pushes and pops do.
            let saves = operation.access.is_some_and(|access| access.second.is_some() || access.write_back.is_some());
            on_stack += f64::from(address != 0 && address & !bases == 0 && !saves);
        }
        carrying += f64::from(carries);
    }
    let share = on_stack / f64::max(all, 1.0);
    let has_frame = frame.is_some()
        || !Practice::on(structure.arch).always_sets_frame_pointer
        || toolchain.language == Language::Rust;
    // The first block takes the arguments.
    let forgets = carrying <= 1.0 + MOST_CARRYING * (graph.blocks.len() as f64 - 1.0);
    let looks_so = has_frame && forgets && share >= LEAST_ON_STACK[1];
    (looks_so || toolchain.optimisation().is_some() && share >= LEAST_ON_STACK[0]).then_some(share)
}
