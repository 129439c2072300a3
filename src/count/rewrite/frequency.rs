//! A guess at how often each edge runs, from the loops alone. It decides only where counters stand, never a count.

use super::network::Network;
use crate::binary::{ElfAddress, Graph};

const TRIPS: f64 = 8.0;

/// By edge, for one call of the function.
pub fn of_edges(network: &Network, graph: &Graph, entry: ElfAddress) -> Vec<f64> {
    let blocks = of_blocks(graph, entry);
    let block_at = |instruction| graph.block_of(instruction);
    let frequency = |from: Option<usize>, to: Option<usize>| {
        let from = from.map(|node| block_at(network.nodes[node].instructions.end - 1));
        match (from, to.map(|node| block_at(network.nodes[node].instructions.start))) {
            (Some(from), Some(to)) if graph.blocks[from].successors.contains(&to) => {
                blocks[from] * share(graph, from, to)
            }
            (Some(block), _) | (_, Some(block)) => blocks[block],
            (None, None) => 0.0,
        }
    };
    let mut edges: Vec<f64> = network.edges.iter().map(|edge| frequency(edge.from, edge.to.node())).collect();
    // A way in at the head of a loop runs once for all its iterations.
    let entered = network.starting_at(entry).and_then(|index| network.nodes[network.node_of(index)?].way_in);
    entered.into_iter().for_each(|edge| edges[edge] = 1.0);
    edges
}

/// The part of a block's executions that go on to a successor.
fn share(graph: &Graph, from: usize, to: usize) -> f64 {
    let block = &graph.blocks[from];
    let leaves =
        |next: usize| block.innermost.is_some_and(|index| graph.loops[index].blocks.binary_search(&next).is_err());
    match block.successors[..] {
        [first, second] if leaves(first) != leaves(second) => (if leaves(to) { 1.0 } else { TRIPS - 1.0 }) / TRIPS,
        _ => 1.0 / block.successors.len() as f64,
    }
}

fn of_blocks(graph: &Graph, entry: ElfAddress) -> Vec<f64> {
    let mut frequencies = vec![0.0; graph.blocks.len()];
    let Some(entry) = graph.instruction_at(entry).map(|index| graph.block_of(index)) else { return frequencies };
    let mut is_done = vec![false; graph.blocks.len()];
    frequencies[entry] = 1.0;
    for block in postorder(graph, entry).into_iter().rev() {
        if graph.blocks[block].innermost.is_some_and(|index| graph.loops[index].header == block) {
            frequencies[block] *= TRIPS;
        }
        is_done[block] = true;
        for &next in graph.blocks[block].successors.iter().filter(|&&next| !is_done[next]) {
            frequencies[next] += frequencies[block] * share(graph, block, next);
        }
    }
    frequencies
}

fn postorder(graph: &Graph, entry: usize) -> Vec<usize> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; graph.blocks.len()]);
    let mut path = vec![(entry, graph.blocks[entry].successors.iter())];
    is_seen[entry] = true;
    while let Some((block, successors)) = path.last_mut() {
        match successors.find(|&&next| !is_seen[next]) {
            Some(&next) => {
                is_seen[next] = true;
                path.push((next, graph.blocks[next].successors.iter()));
            }
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order
}
