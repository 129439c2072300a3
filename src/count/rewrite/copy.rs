//! Lays out the copy: the nodes in their order, with what each edge needs on the way between them.
//!
//! A traced function is laid out twice, with the same counters. The second version also has the probes, and a thread
//! can cross between the two at any instruction.

use super::Refusal;
use super::assembler::{Assembled, Assembler, Label, Target};
use super::isa::Isa;
use super::network::{End, Network};
use super::placement::{Loan, Placement};
use super::probes::Probes;
use super::trampolines::Trampolines;
use crate::binary::{Control, MachineCode};

/// A copy starts at a multiple of this, and so do its loops where that is free: a cache line.
pub const ALIGNMENT: u64 = 64;
/// Seldom does one instruction become more bytes than this, with its probes and all that its edges need.
const GROWTH: usize = 256;

pub struct Copy {
    pub assembled: Assembled,
    /// By way in, the offset that it leads to.
    pub arrivals: Vec<u32>,
    /// Where the tracing version starts, or the copy ends.
    pub tracing_start: u32,
}

pub fn assemble(
    isa: &dyn Isa,
    code: &MachineCode,
    (network, placement): (&Network, &Placement),
    trampolines: &Trampolines,
    probes: Option<&Probes>,
) -> Result<Copy, Refusal> {
    let mut out = Assembler::default();
    let mut counting = Layout::new(isa, network, placement, &mut out, None);
    let mut arrivals = counting.all(code, trampolines)?;
    let (counting_nodes, tracing_start) = (counting.nodes, out.here());
    if let Some(probes) = probes {
        let mut tracing = Layout::new(isa, network, placement, &mut out, Some((probes, &counting_nodes)));
        for ((node, arrival), (_, traced)) in arrivals.iter_mut().zip(tracing.all(code, trampolines)?) {
            let dispatch = out.label();
            out.bind(dispatch);
            probes.isa.dispatch(&mut out, placement.needs_any_flag[*node], *arrival, traced);
            *arrival = dispatch;
        }
    }
    let arrivals = arrivals.iter().filter_map(|&(_, label)| Some(out.here() - out.distance_back(label)?)).collect();
    Ok(Copy { assembled: out.finish(), arrivals, tracing_start })
}

struct Layout<'a> {
    isa: &'a dyn Isa,
    network: &'a Network,
    placement: &'a Placement,
    out: &'a mut Assembler,
    nodes: Vec<Label>,
    edges: Vec<Label>,
    /// For the tracing version: the probes, and the nodes of the counting one.
    probes: Option<(&'a Probes, &'a [Label])>,
}

impl<'a> Layout<'a> {
    fn new(
        isa: &'a dyn Isa,
        network: &'a Network,
        placement: &'a Placement,
        out: &'a mut Assembler,
        probes: Option<(&'a Probes, &'a [Label])>,
    ) -> Self {
        let nodes = network.nodes.iter().map(|_| out.label()).collect();
        let edges = network.edges.iter().map(|_| out.label()).collect();
        Self { isa, network, placement, out, nodes, edges, probes }
    }

    /// Returns the node of each way in, and where that way begins.
    fn all(&mut self, code: &MachineCode, trampolines: &Trampolines) -> Result<Vec<(usize, Label)>, Refusal> {
        let (isa, network) = (self.isa, self.network);
        let (leads_in, is_detour) = self.arrange();
        for node in 0..network.nodes.len() {
            if let Some(edge) = leads_in[node] {
                if network.edges[edge].from.is_some_and(|from| from >= node) {
                    let gap = u64::from(self.out.here()).wrapping_neg() % ALIGNMENT;
                    self.out.append(&isa.trap().repeat(gap as usize / isa.trap().len()));
                }
                self.edge(edge);
            }
            let falls_into = leads_in.get(node + 1).is_some_and(Option::is_none).then_some(End::Node(node + 1));
            self.node(code, node, trampolines.keeps_call[node], falls_into)?;
        }
        for edge in (0..network.edges.len()).filter(|&edge| is_detour[edge]) {
            self.edge(edge);
            self.go_to(network.edges[edge].to);
        }
        let ways = network.nodes.iter().enumerate().filter_map(|(index, node)| Some((index, node.way_in?)));
        Ok(ways.map(|(node, way)| (node, if self.is_bare(way) { self.nodes[node] } else { self.edges[way] })).collect())
    }

    /// By node, the edge whose instructions stand just before it; and by edge, whether they stand after all nodes.
    ///
    /// Only edges that are jumped to have the choice. So a loop's counter stands before its head, and its branch stays
    /// the only one in an iteration.
    fn arrange(&self) -> (Vec<Option<usize>>, Vec<bool>) {
        let (network, frequencies) = (self.network, &self.placement.frequencies);
        let mut is_detour = vec![false; network.edges.len()];
        let mut leads_in = vec![None; network.nodes.len()];
        let mut best = vec![-1.0; network.nodes.len()];
        for edge in network.nodes.iter().filter_map(|node| node.next) {
            network.edges[edge].to.node().into_iter().for_each(|to| best[to] = frequencies[edge]);
        }
        for (index, node) in network.nodes.iter().enumerate() {
            let branch = node.taken.filter(|_| matches!(network.last(index).control, Control::Branch(_)));
            for edge in branch.into_iter().chain(node.way_in).filter(|&edge| !self.is_bare(edge)) {
                is_detour[edge] = true;
                if let Some(to) = network.edges[edge].to.node().filter(|&to| frequencies[edge] > best[to]) {
                    (leads_in[to], best[to]) = (Some(edge), frequencies[edge]);
                }
            }
        }
        leads_in.iter().flatten().for_each(|&edge| is_detour[edge] = false);
        (leads_in, is_detour)
    }

    /// The loans that end along an edge, and those that begin.
    fn loans(&self, edge: usize) -> (&'a [Loan], &'a [Loan]) {
        let (placement, edge) = (self.placement, self.network.edges[edge]);
        let [from, to] = [edge.from, edge.to.node()];
        if from.and_then(|node| placement.borrowers[node]) == to.and_then(|node| placement.borrowers[node]) {
            return (&[], &[]);
        }
        [from, to].map(|node| node.map_or(&[][..], |node| placement.loans_in(node))).into()
    }

    /// Whether a branch can go straight to the edge's end.
    fn is_bare(&self, edge: usize) -> bool {
        let (ending, beginning) = self.loans(edge);
        let is_inner = self.network.edges[edge].to.node().is_some();
        is_inner && self.placement.slots[edge].is_none() && ending.is_empty() && beginning.is_empty()
    }

    fn edge(&mut self, edge: usize) {
        self.out.bind(self.edges[edge]);
        let (ending, beginning) = self.loans(edge);
        ending.iter().for_each(|loan| self.isa.repay(self.out, loan));
        if let Some(slot) = self.placement.slots[edge] {
            let to = self.network.edges[edge].to.node();
            match to.and_then(|to| self.placement.loans_in(to).iter().find(|loan| loan.counter == slot)) {
                Some(loan) => self.isa.bump(self.out, loan.register),
                None => self.isa.count(self.out, slot, to.is_none_or(|to| self.placement.needs_flags[to])),
            }
        }
        beginning.iter().for_each(|loan| self.isa.lend(self.out, loan));
    }

    fn go_to(&mut self, end: End) {
        match end {
            End::Node(node) => self.isa.jump(self.out, Target::Label(self.nodes[node])),
            End::Address(address) => self.isa.jump(self.out, Target::Original(address)),
            End::Away => {}
        }
    }

    /// `falls_into` is what comes next in the copy.
    fn node(
        &mut self,
        code: &MachineCode,
        index: usize,
        keeps_call: bool,
        falls_into: Option<End>,
    ) -> Result<(), Refusal> {
        let (isa, network) = (self.isa, self.network);
        let node = &network.nodes[index];
        self.out.bind(self.nodes[index]);
        if let Some((probes, counting)) = self.probes.filter(|(probes, _)| probes.checks_room[index]) {
            probes.isa.check_room(self.out, counting[index]);
        }
        for number in node.instructions.clone() {
            let instruction = &network.instructions[number];
            let bytes = code.bytes_of(instruction);
            if let Some((probes, _)) = self.probes {
                probes.emit(self.out, number, instruction, bytes);
            }
            self.out.begin_original(number);
            match (instruction.control, node.taken) {
                (Control::Jump(_), Some(edge)) => {
                    self.edge(edge);
                    self.go_to(network.edges[edge].to);
                }
                (Control::Branch(_), Some(edge)) => {
                    let straight = network.edges[edge].to.node().filter(|_| self.is_bare(edge));
                    let label = straight.map_or(self.edges[edge], |to| self.nodes[to]);
                    isa.branch(self.out, bytes, label, network.instructions.len() * GROWTH);
                }
                (Control::Call(_), _) if keeps_call => self.go_to(End::Address(instruction.address)),
                (Control::Call(_), _) => isa.call(self.out, instruction, bytes)?,
                _ => isa.moved(self.out, instruction, bytes),
            }
        }
        if let Some(edge) = node.next {
            self.edge(edge);
            if Some(network.edges[edge].to) != falls_into {
                self.go_to(network.edges[edge].to);
            }
        }
        Ok(())
    }
}
