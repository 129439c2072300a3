//! The probes of a tracing copy, and the map that says what each record of a trace means.
//!
//! A record is one word: a probe's id in the top 16 bits, and the address that it saw below. Each node writes at least
//! one, so the records also give the thread's path.

use std::ops::Range;

use super::assembler::{Assembler, Label};
use super::network::Network;
use crate::binary::{Arch, Control, ElfAddress, Graph, Instruction, MachineCode, Operation};

pub type ProbeId = u16;

pub const ADDRESS_BITS: u32 = 48;

/// What an instruction does to memory, as far as a trace goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probed {
    /// Nothing, or it uses a fixed place on the stack.
    Nothing,
    /// Each lane writes a record.
    Access(Touch, u32),
    Untraceable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Touch {
    pub bytes: u32,
    pub loads: bool,
    pub stores: bool,
}

/// No probe changes a flag, and each leaves the registers as it found them.
pub trait ProbeIsa: Sync {
    fn probed(&self, bytes: &[u8], operation: &Operation) -> Probed;
    /// Writes a record for each lane of an instruction that is about to run. Their ids count up from `id`.
    fn record(&self, out: &mut Assembler, instruction: &Instruction, bytes: &[u8], operation: &Operation, id: ProbeId);
    /// Writes a record without an address.
    fn mark(&self, out: &mut Assembler, id: ProbeId);
    /// If the buffer is full, ends the burst and jumps to `counting`.
    fn check_room(&self, out: &mut Assembler, counting: Label);
    /// Jumps to `tracing` during a burst, and else to `counting`.
    fn dispatch(&self, out: &mut Assembler, keep_flags: bool, counting: Label, tracing: Label);
}

/// What a function's tracing copy may use.
#[derive(Clone, Copy)]
pub struct TraceOptions {
    pub first_id: usize,
    pub sve_bytes: u32,
}

#[derive(Clone, Debug, Default)]
pub struct TraceMap {
    pub first_id: usize,
    pub probes: Vec<Probe>,
    pub nodes: Vec<TracedNode>,
    /// As in the function's graph.
    pub loops: Vec<TracedLoop>,
    pub untraceable: Vec<ElfAddress>,
}

#[derive(Clone, Copy, Debug)]
pub struct Probe {
    pub instruction: ElfAddress,
    /// The node whose first record it writes.
    pub begins: Option<usize>,
    /// `None` for one that only marks its node.
    pub touch: Option<Touch>,
}

#[derive(Clone, Copy, Debug)]
pub struct TracedNode {
    pub innermost: Option<usize>,
    pub is_header: bool,
    pub is_entry: bool,
    pub exit: Exit,
}

/// How a node ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Within the function.
    Onward,
    /// A conditional branch, with the node that it falls through to.
    Branch(ElfAddress, usize),
    /// An indirect jump, as that of a `switch`.
    Computed(ElfAddress),
    Call,
    /// A return, or a jump to another function.
    Away,
}

#[derive(Clone, Copy, Debug)]
pub struct TracedLoop {
    pub header: ElfAddress,
    pub parent: Option<usize>,
}

/// The map, and what laying out the copy needs beside it.
pub struct Probes {
    pub map: TraceMap,
    pub isa: &'static dyn ProbeIsa,
    /// By instruction, the ids that it writes.
    pub ids: Vec<Range<usize>>,
    pub operations: Vec<std::rc::Rc<Operation>>,
    /// By node. Every cycle has a node that checks, so no more records than there are probes come between two checks.
    pub checks_room: Vec<bool>,
}

impl Probes {
    /// `None` if the ids run out, or if a probe's stores could make an exclusive store fail.
    pub fn of(arch: Arch, code: &MachineCode, graph: &Graph, network: &Network, options: TraceOptions) -> Option<Self> {
        if network.facts.iter().any(|facts| facts.exclusive.is_some()) {
            return None;
        }
        let isa = super::isa::probe_isa(arch);
        let operation = |instruction| arch.operation(instruction, code.bytes_of(instruction), options.sve_bytes);
        let operations: Vec<_> = network.instructions.iter().map(operation).collect();
        let loops = (0..graph.loops.len())
            .map(|index| TracedLoop { header: graph.header_address(index), parent: graph.loops[index].parent });
        let mut map = TraceMap { first_id: options.first_id, loops: loops.collect(), ..TraceMap::default() };
        let mut ids = vec![0..0; network.instructions.len()];
        for (number, node) in network.nodes.iter().enumerate() {
            let first = map.probes.len();
            for index in node.instructions.clone() {
                let (instruction, start) = (&network.instructions[index], map.end_id());
                match isa.probed(code.bytes_of(instruction), &operations[index]) {
                    Probed::Nothing => {}
                    Probed::Untraceable => map.untraceable.push(instruction.address),
                    Probed::Access(touch, lanes) => {
                        let probe = Probe { instruction: instruction.address, begins: None, touch: Some(touch) };
                        map.probes.extend((0..lanes).map(|_| probe));
                    }
                }
                ids[index] = start..map.end_id();
            }
            if map.probes.len() == first {
                ids[node.instructions.start] = map.end_id()..map.end_id() + 1;
                map.probes.push(Probe { instruction: network.first(number).address, begins: None, touch: None });
            }
            map.probes[first].begins = Some(number);
            map.nodes.push(traced_node(code, graph, network, number));
        }
        let mut checks_room: Vec<bool> = network.nodes.iter().map(|node| node.way_in.is_some()).collect();
        for (from, to) in network.edges.iter().filter_map(|edge| edge.from.zip(edge.to.node())) {
            checks_room[to] |= to <= from;
        }
        (map.end_id() <= usize::from(ProbeId::MAX)).then_some(Self { map, isa, ids, operations, checks_room })
    }

    /// The probes of the instruction with this index.
    pub fn emit(&self, out: &mut Assembler, index: usize, instruction: &Instruction, bytes: &[u8]) {
        let Some(id) = self.ids[index].clone().next() else { return };
        match self.map.probes[id - self.map.first_id].touch {
            Some(_) => self.isa.record(out, instruction, bytes, &self.operations[index], id as ProbeId),
            None => self.isa.mark(out, id as ProbeId),
        }
    }
}

impl TraceMap {
    pub fn end_id(&self) -> usize {
        self.first_id + self.probes.len()
    }
}

fn traced_node(code: &MachineCode, graph: &Graph, network: &Network, number: usize) -> TracedNode {
    let (node, first, last) = (&network.nodes[number], network.first(number), network.last(number));
    let innermost = graph.blocks[graph.block_of(node.instructions.start)].innermost;
    let inside = |edge: Option<usize>| network.edges[edge?].to.node();
    let exit = match (last.control, inside(node.taken), inside(node.next)) {
        (Control::Call(_), ..) => Exit::Call,
        (Control::Branch(_), _, Some(next)) => Exit::Branch(last.address, next),
        (Control::IndirectJump, ..) if code.jump_tables.iter().any(|table| table.jump == last.address) => {
            Exit::Computed(last.address)
        }
        (_, None, None) => Exit::Away,
        _ => Exit::Onward,
    };
    let is_header = innermost.is_some_and(|index| graph.header_address(index) == first.address);
    TracedNode { innermost, is_header, is_entry: first.address == code.entry, exit }
}
