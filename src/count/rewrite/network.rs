//! A function as a network in which flow is conserved: what enters a node leaves it along an edge.
//!
//! A call may never return, or return twice. So it leaves the network, and the instruction after it is a way in like
//! the entry. So are the targets of indirect jumps, and landing pads.

use std::ops::Range;

use super::Refusal;
use super::isa::{Facts, HOLDS_DATA, JUMPS_INTO_INSTRUCTION, isa};
use crate::binary::{self, Arch, Control, ElfAddress, Graph, Instruction, MachineCode};

pub struct Network {
    pub instructions: Vec<Instruction>,
    pub facts: Vec<Facts>,
    /// In address order. Padding that no path reaches is in none.
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    /// Whether an indirect jump has targets that are not known: a tail call, or perhaps a jump within the function.
    pub has_blind_jump: bool,
}

pub struct Node {
    pub instructions: Range<usize>,
    /// The edge from outside.
    pub way_in: Option<usize>,
    /// Whether only the call before it comes that way.
    pub is_only_returned_to: bool,
    /// The edges of a direct jump and of falling through.
    pub taken: Option<usize>,
    pub next: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Edge {
    /// A node; `None` for outside.
    pub from: Option<usize>,
    pub to: End,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Node(usize),
    /// In another function.
    Address(ElfAddress),
    /// Wherever a call, a return or an indirect jump goes. No counter can stand on such an edge.
    Away,
}

impl End {
    pub fn node(self) -> Option<usize> {
        if let Self::Node(node) = self { Some(node) } else { None }
    }
}

impl Network {
    /// `foreign` are the addresses that other functions may jump to.
    pub fn of(arch: Arch, code: &MachineCode, graph: &Graph, foreign: &[ElfAddress]) -> Result<Self, Refusal> {
        let isa = isa(arch);
        let instructions = graph.instructions.clone();
        if instructions.iter().any(|instruction| instruction.control == Control::Unknown) {
            return Err("it holds data, or an instruction that the decoder does not know");
        }
        let facts = instructions.iter().map(|instruction| isa.facts(instruction.address, code.bytes_of(instruction)));
        let facts = facts.collect::<Result<_, _>>()?;
        let is_blind = |instruction: &Instruction| {
            instruction.control == Control::IndirectJump
                && !code.jump_tables.iter().any(|table| table.jump == instruction.address)
                && binary::got_slot(arch, code, instruction).is_none()
        };
        let has_blind_jump = instructions.iter().any(is_blind);
        let mut network = Self { instructions, facts, nodes: Vec::new(), edges: Vec::new(), has_blind_jump };
        let (jumped_to, returned_to) = (network.jumped_to(code, foreign)?, network.returned_to(code));
        let reached = network.reached(code, &jumped_to)?;
        network.divide(code, &reached, &jumped_to, &returned_to)?;
        Ok(network)
    }

    pub fn starting_at(&self, address: ElfAddress) -> Option<usize> {
        self.instructions.binary_search_by_key(&address, |instruction| instruction.address).ok()
    }

    pub fn node_of(&self, instruction: usize) -> Option<usize> {
        let node = self.nodes.partition_point(|node| node.instructions.end <= instruction);
        self.nodes.get(node)?.instructions.contains(&instruction).then_some(node)
    }

    pub fn first(&self, node: usize) -> &Instruction {
        &self.instructions[self.nodes[node].instructions.start]
    }

    pub fn last(&self, node: usize) -> &Instruction {
        &self.instructions[self.nodes[node].instructions.end - 1]
    }

    /// The instruction at an address; `None` if that is in another function.
    fn inside(&self, code: &MachineCode, address: ElfAddress) -> Result<Option<usize>, Refusal> {
        match self.starting_at(address) {
            None if code.contains(address) => Err(JUMPS_INTO_INSTRUCTION),
            found => Ok(found),
        }
    }

    fn following(&self, index: usize) -> Option<usize> {
        (self.instructions.get(index + 1)?.address == self.instructions[index].end()).then_some(index + 1)
    }

    /// By instruction, whether it is a way in other than by a return.
    fn jumped_to(&self, code: &MachineCode, foreign: &[ElfAddress]) -> Result<Vec<bool>, Refusal> {
        let mut ways = vec![code.entry];
        ways.extend(code.jump_tables.iter().flat_map(|table| &table.targets));
        ways.extend(code.landing_pads.iter().map(|landing| landing.pad));
        ways.extend(foreign.iter().filter(|&&target| self.starting_at(target).is_some()));
        for (instruction, facts) in self.instructions.iter().zip(&self.facts) {
            if let Control::Call(Some(callee)) = instruction.control {
                ways.push(callee);
            }
            match facts.refers.filter(|&(address, _)| code.contains(address)) {
                Some((_, true)) => return Err(HOLDS_DATA),
                Some((label, false)) if label != code.entry && self.has_blind_jump => {
                    return Err("it computes the target of a jump");
                }
                Some((label, false)) => ways.push(label),
                None => {}
            }
        }
        let mut is_way = vec![false; self.instructions.len()];
        for address in ways {
            if let Some(index) = self.inside(code, address)? {
                is_way[index] = true;
            }
        }
        Ok(is_way)
    }

    /// By instruction, whether it follows a call that can return.
    fn returned_to(&self, code: &MachineCode) -> Vec<bool> {
        let mut is_way = vec![false; self.instructions.len()];
        for (index, instruction) in self.instructions.iter().enumerate() {
            if let (Control::Call(_), Some(next)) = (instruction.control, self.following(index)) {
                is_way[next] = !code.dead_ends.contains(&instruction.address);
            }
        }
        is_way
    }

    /// Code that no path reaches is either data or entered in a way that is not known, so it must not be changed.
    fn reached(&self, code: &MachineCode, ways: &[bool]) -> Result<Vec<bool>, Refusal> {
        let mut reached = vec![false; ways.len()];
        let mut pending: Vec<usize> = (0..ways.len()).filter(|&index| ways[index]).collect();
        while let Some(index) = pending.pop() {
            if std::mem::replace(&mut reached[index], true) {
                continue;
            }
            let control = self.instructions[index].control;
            if let Some(target) = control.target() {
                pending.extend(self.inside(code, target)?);
            }
            if !matches!(control, Control::Jump(_) | Control::IndirectJump | Control::Return) {
                pending.extend(self.following(index));
            }
        }
        let is_lost = |index: usize| {
            !reached[index] && !self.facts[index].padding && self.instructions[index].control != Control::Trap
        };
        match ((0..ways.len()).any(is_lost), self.has_blind_jump) {
            (false, _) => Ok(reached),
            (true, true) => Err("it has an indirect jump whose targets are not known"),
            (true, false) => Err("it holds bytes that no known path reaches"),
        }
    }

    fn divide(
        &mut self,
        code: &MachineCode,
        reached: &[bool],
        jumped_to: &[bool],
        returned_to: &[bool],
    ) -> Result<(), Refusal> {
        let mut leads = jumped_to.to_vec();
        leads.push(true);
        for (index, instruction) in self.instructions.iter().enumerate() {
            // A signal handler can resume after a trap.
            let goes_on = matches!(instruction.control, Control::Next | Control::Trap);
            leads[index + 1] |= !goes_on || !reached[index] || self.following(index).is_none();
            if let Some(target) = instruction.control.target().and_then(|target| self.starting_at(target)) {
                leads[target] = true;
            }
        }
        let mut start = 0;
        for end in (1..leads.len()).filter(|&end| leads[end]) {
            if reached[start] {
                let way_in = (jumped_to[start] || returned_to[start]).then_some(self.edges.len());
                self.edges.extend(way_in.map(|_| Edge { from: None, to: End::Node(self.nodes.len()) }));
                let is_only_returned_to = returned_to[start] && !jumped_to[start];
                self.nodes.push(Node {
                    instructions: start..end,
                    way_in,
                    is_only_returned_to,
                    taken: None,
                    next: None,
                });
            }
            start = end;
        }
        for node in 0..self.nodes.len() {
            let last = *self.last(node);
            let mut connect = |address: Option<ElfAddress>| -> Result<_, Refusal> {
                let Some(address) = address else { return Ok(None) };
                let inside = self.inside(code, address)?.and_then(|index| self.node_of(index));
                self.edges.push(Edge { from: Some(node), to: inside.map_or(End::Address(address), End::Node) });
                Ok(Some(self.edges.len() - 1))
            };
            let falls = matches!(last.control, Control::Next | Control::Trap | Control::Branch(_));
            let (taken, next) = (connect(last.control.target())?, connect(falls.then(|| last.end()))?);
            (self.nodes[node].taken, self.nodes[node].next) = (taken, next);
            if taken.or(next).is_none() {
                self.edges.push(Edge { from: Some(node), to: End::Away });
            }
        }
        Ok(())
    }
}
