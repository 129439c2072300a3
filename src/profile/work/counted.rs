//! Work from a counting run: how often each instruction ran, times what it does.

use rayon::prelude::*;

use super::{Caveat, NodeWork, Trips, Work, instruction_work};
use crate::profile::Structure;
use crate::profile::places::{FunctionPlace, Places};
use crate::store::{Counts, Doubt, Executions, FunctionCounts};

/// For each node.
pub(super) fn nodes(counts: &Counts, places: &Places) -> Vec<NodeWork> {
    let of_place = |place: &FunctionPlace| {
        let not_counted = |reason: String| {
            let mut nodes = vec![NodeWork::default(); place.loops.len() + 1];
            nodes[0].caveat = Some(Caveat::NotCounted(reason));
            nodes
        };
        let Some((structure, module)) = place.structure.as_ref().zip(place.module_id) else {
            return not_counted("the run does not hold its code".to_owned());
        };
        match counts.function(module, structure.code.code.entry) {
            Some(FunctionCounts::Counted(Executions { doubt: Some(doubt @ Doubt::NeverRan), .. })) => {
                not_counted(doubt.to_string())
            }
            Some(FunctionCounts::Counted(executions)) => function(structure, executions, counts),
            Some(FunctionCounts::NotCounted(reason)) => not_counted(reason.clone()),
            None => not_counted("the counting run did not know of it".to_owned()),
        }
    };
    places.functions.par_iter().flat_map_iter(of_place).collect()
}

/// The function's own node, and then its loops'.
pub(super) fn function(structure: &Structure, executions: &Executions, counts: &Counts) -> Vec<NodeWork> {
    let graph = &structure.graph;
    let doubt = executions.doubt.as_ref().or(counts.doubts.first());
    let subnormals = counts.floating_point.subnormal_operands.filter(|occurred| !occurred);
    let mut works = vec![Work { partial: doubt.is_some(), subnormals, ..Work::default() }; graph.loops.len() + 1];
    let node = |instruction| structure.loop_of(instruction).map_or(0, |index| index + 1);

    for (at, instruction) in graph.instructions.iter().enumerate() {
        let times = executions.at(instruction.address);
        if times > 0 {
            works[node(at)].add(&instruction_work(structure, at, counts.sve_bytes).into(), times as f64);
        }
    }
    for at in executions.subnormals.iter().filter_map(|&(address, _)| graph.instruction_at(address)) {
        works[node(at)].subnormals = Some(true);
    }

    let of_node = |(node, work): (usize, Work)| NodeWork {
        work: Some(Box::new(work)),
        trips: node.checked_sub(1).map(|index| Trips {
            iterations: executions.at(graph.header_address(index)) as f64,
            entries: executions.entries(graph, index).map(|entries| entries as f64),
        }),
        caveat: doubt.filter(|_| node == 0).map(|doubt| Caveat::Partial(doubt.to_string())),
    };
    works.into_iter().enumerate().map(of_node).collect()
}
