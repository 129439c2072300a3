//! Makes a copy of a function that counts, and patches the original with entry trampolines that lead there.
//! Pure: no process.
//!
//! Every address that the program can see stays in the original: return addresses, the targets of jump tables, landing
//! pads and pointers to functions. So unwinding, `longjmp` and comparisons of pointers work as before.

mod aarch64;
mod aarch64_hooks;
mod aarch64_probes;
mod assembler;
mod copy;
mod cross_jumps;
mod frequency;
mod hooks;
mod isa;
mod network;
mod placement;
mod probes;
mod tally;
#[cfg(test)]
mod tests;
mod trampolines;
mod x86;
mod x86_hooks;
mod x86_probes;

use std::collections::BTreeMap;

pub use assembler::{Step, Target};
pub use copy::ALIGNMENT;
pub use cross_jumps::jumps_into;
pub use hooks::{Condition, HASH_BITS, Hooked, Hooks, KEPT_BELOW, RETURN_BELOW, WayOut, slot_of};
pub use isa::{CURSOR, FIRST_COUNTER, Isa, MINUS_END, Slot, hook_isa, isa};
pub use placement::Loan;
pub use probes::{ADDRESS_BITS, Exit, ProbeId, Touch, TraceMap, TraceOptions};
#[cfg(test)]
pub use probes::{Probe, TracedLoop, TracedNode};
pub use trampolines::{Patch, padding};

use crate::binary::{Arch, ElfAddress, Graph, MachineCode};
use crate::store::Executions;
use assembler::Assembled;
use network::Network;
use placement::Placement;
use probes::Probes;
use trampolines::Trampolines;

/// Why a function is left alone, as a clause.
pub type Refusal = &'static str;

/// By instruction: how many more threads left the copy before it than came in there, other than along an edge.
pub type Departures = BTreeMap<usize, i64>;

/// What the rest of the module says about a function.
#[derive(Default)]
pub struct Surroundings<'a> {
    /// The addresses in it that other functions jump to.
    pub targets: Vec<ElfAddress>,
    /// For each part, the bytes that follow it.
    pub following: Vec<&'a [u8]>,
    /// `None` if it is only to be counted.
    pub trace: Option<TraceOptions>,
}

/// Of a function's copy. Both count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Version {
    Counting,
    Tracing,
}

pub struct Rewritten {
    isa: &'static dyn Isa,
    network: Network,
    placement: Placement,
    trampolines: Trampolines,
    copy: Assembled,
    /// By instruction, its offset in each version. Padding that no path reaches has none.
    offsets: Vec<[Option<u32>; 2]>,
    /// By trampoline, the offset that it leads to.
    arrivals: Vec<u32>,
    /// `None` without a tracing version.
    pub trace_map: Option<TraceMap>,
}

impl Rewritten {
    /// The function's counters take the slots from `first_slot` to [`Self::end_slot`].
    pub fn of(arch: Arch, code: &MachineCode, around: &Surroundings, first_slot: Slot) -> Result<Self, Refusal> {
        let isa = isa(arch);
        let graph = Graph::build(arch, code);
        let network = Network::of(arch, code, &graph, &around.targets)?;
        let placement = Placement::of(isa, &network, &graph, code.entry, first_slot)?;
        let trampolines = Trampolines::of(isa, code, &network, &around.following)?;
        let probes = around.trace.and_then(|options| Probes::of(arch, code, &graph, &network, options));
        let copy::Copy { assembled: copy, arrivals, tracing_start } =
            copy::assemble(isa, code, (&network, &placement), &trampolines, probes.as_ref())?;
        let mut offsets = vec![[None; 2]; network.instructions.len()];
        for &(offset, step) in &copy.steps {
            if let Step::Original(index) = step {
                offsets[index as usize][usize::from(offset >= tracing_start)] = Some(offset);
            }
        }
        let trace_map = probes.map(|probes| probes.map);
        Ok(Self { isa, network, placement, trampolines, copy, offsets, arrivals, trace_map })
    }

    pub fn end_slot(&self) -> Slot {
        self.placement.end_slot
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.placement.slots.iter().flatten().copied()
    }

    pub fn size(&self) -> u64 {
        self.copy.bytes.len() as u64
    }

    /// The copy as it must be at `address`, and what replaces the original, in a module that was moved by `bias`.
    pub fn link(&self, address: u64, bias: u64) -> Result<(Vec<u8>, Vec<Patch>), Refusal> {
        const TOO_FAR: Refusal = "there is no free memory near enough to it";
        let copy = self.copy.link(address, bias).ok_or(TOO_FAR)?;
        let arrivals = self.arrivals.iter().map(|&offset| address + u64::from(offset));
        Ok((copy, self.trampolines.link(self.isa, arrivals, bias).ok_or(TOO_FAR)?))
    }

    /// The bytes that [`Self::link`] replaces.
    pub fn originals(&self) -> &[Patch] {
        &self.trampolines.originals
    }

    /// What the copy does from an offset on, if no jump is taken.
    pub fn steps_from(&self, offset: u32) -> impl Iterator<Item = Step> {
        let steps = &self.copy.steps;
        steps[steps.partition_point(|&(start, _)| start < offset)..].iter().map(|&(_, step)| step)
    }

    /// The innermost loop around an offset of the copy, if there is one. `None` if the function is not traced.
    pub fn traced_loop_at(&self, offset: u32) -> Option<Option<usize>> {
        let original = self.steps_from(offset).find_map(|step| match step {
            Step::Original(index) => self.network.node_of(index as usize),
            _ => None,
        });
        Some(self.trace_map.as_ref()?.nodes[original?].innermost)
    }

    pub fn instruction_at(&self, address: ElfAddress) -> Option<usize> {
        self.network.starting_at(address)
    }

    pub fn address_of(&self, instruction: usize) -> ElfAddress {
        self.network.instructions[instruction].address
    }

    pub fn offset_of(&self, instruction: usize, version: Version) -> Option<u32> {
        self.offsets[instruction][version as usize]
    }

    /// The trampoline that a thread came through, if it is now at `address` on its way to the copy.
    pub fn trampoline_before(&self, address: ElfAddress) -> Option<ElfAddress> {
        self.trampolines.list.iter().find(|trampoline| trampoline.jump == address).map(|trampoline| trampoline.address)
    }

    /// The registers that hold counters while an instruction runs.
    pub fn loans_at(&self, instruction: usize) -> &[Loan] {
        self.network.node_of(instruction).map_or(&[], |node| self.placement.loans_in(node))
    }

    /// `totals` has every slot's sum over all threads.
    pub fn executions(&self, totals: &[u64], departures: &Departures) -> Executions {
        tally::executions(&self.network, &self.placement, totals, departures)
    }
}
