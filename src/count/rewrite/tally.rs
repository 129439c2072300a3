//! From the counters of some edges to the executions of every instruction.

use super::Departures;
use super::network::Network;
use super::placement::Placement;
use crate::binary::ElfAddress;
use crate::store::{Doubt, Executions};

pub fn executions(network: &Network, placement: &Placement, totals: &[u64], departures: &Departures) -> Executions {
    let flows = flows(network, placement, totals, departures);
    let mut inflows = vec![0; network.nodes.len()];
    for (edge, flow) in network.edges.iter().zip(&flows) {
        edge.to.node().into_iter().for_each(|to| inflows[to] += flow);
    }
    let mut counts = vec![0; network.instructions.len()];
    for (node, mut count) in network.nodes.iter().zip(inflows) {
        for index in node.instructions.clone() {
            count -= departures.get(&index).map_or(0, |&left| i128::from(left));
            counts[index] = count;
        }
    }
    let plain = |count: i128| u64::try_from(count).unwrap_or(0);
    let addresses = network.instructions.iter().map(|instruction| instruction.address);
    let mut steps: Vec<(ElfAddress, u64)> = addresses.zip(counts.iter().copied().map(plain)).collect();
    steps.dedup_by_key(|(_, count)| *count);

    let mut edges = Vec::new();
    for (edge, &flow) in network.edges.iter().zip(&flows) {
        let Some(to) = edge.to.node() else { continue };
        let call = to.checked_sub(1).filter(|_| network.nodes[to].is_only_returned_to);
        edges.extend(
            edge.from.or(call).map(|from| (network.last(from).address, network.first(to).address, plain(flow))),
        );
    }
    edges.sort_unstable();
    // A branch to the next instruction is two edges between the same addresses.
    edges.dedup_by(|next, kept| {
        let is_same = (next.0, next.1) == (kept.0, kept.1);
        kept.2 += if is_same { next.2 } else { 0 };
        is_same
    });
    let doubt = flows.iter().chain(&counts).any(|&count| count < 0).then_some(Doubt::Unbalanced);
    Executions { steps, edges, doubt, ..Executions::default() }
}

/// By edge. A leaf of the spanning tree has one edge whose flow is not known, which takes what is left over there.
fn flows(network: &Network, placement: &Placement, totals: &[u64], departures: &Departures) -> Vec<i128> {
    let outside = network.nodes.len();
    let ends =
        |edge: usize| (network.edges[edge].from.unwrap_or(outside), network.edges[edge].to.node().unwrap_or(outside));
    let mut surplus = vec![0i128; outside + 1];
    for (&instruction, &left) in departures {
        surplus[network.node_of(instruction).unwrap_or(outside)] -= i128::from(left);
    }
    // By node: how many of its edges are not known, and the exclusive-or of their indices, which names the last one.
    let mut unknown = vec![(0, 0); outside + 1];
    let mut flows = vec![0; network.edges.len()];
    for (edge, slot) in placement.slots.iter().enumerate() {
        let (from, to) = ends(edge);
        match slot {
            Some(slot) => {
                flows[edge] = totals[*slot as usize].into();
                surplus[from] -= flows[edge];
                surplus[to] += flows[edge];
            }
            None => [from, to].into_iter().for_each(|end| unknown[end] = (unknown[end].0 + 1, unknown[end].1 ^ edge)),
        }
    }
    for mut leaf in 0..outside {
        while let (1, edge) = unknown[leaf]
            && leaf != outside
        {
            let (from, to) = ends(edge);
            flows[edge] = if leaf == from { surplus[leaf] } else { -surplus[leaf] };
            surplus[from] -= flows[edge];
            surplus[to] += flows[edge];
            [from, to].into_iter().for_each(|end| unknown[end] = (unknown[end].0 - 1, unknown[end].1 ^ edge));
            leaf = from + to - leaf;
        }
    }
    flows
}
