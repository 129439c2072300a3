//! Work from a counting run: how often each instruction ran, times what it does.

use rayon::prelude::*;

use super::{Caveat, Own, Trips, Work, weigh};
use crate::binary::Scales;
use crate::profile::Structure;
use crate::profile::places::{Place, Places};
use crate::store::{Counts, Doubt, Executions, FunctionCounts, Run};

/// For each node.
pub(super) fn nodes(run: &Run, counts: &Counts, places: &Places) -> Vec<Own> {
    let of_place = |place: &Place| {
        let not_counted = |reason: String| {
            let mut nodes = vec![Own::default(); place.loops.len() + 1];
            nodes[0].caveat = Some(Caveat::NotCounted(reason));
            nodes
        };
        let Some((structure, module)) = place.structure.as_ref().zip(place.module) else {
            return not_counted("the run does not hold its code".to_owned());
        };
        let number = run.recording.modules.iter().position(|known| std::ptr::eq(known, module));
        match number.and_then(|number| counts.function(number as u32, structure.code.code.entry)) {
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
pub(super) fn function(structure: &Structure, executions: &Executions, counts: &Counts) -> Vec<Own> {
    let graph = &structure.graph;
    let doubt = executions.doubt.as_ref().or(counts.doubts.first());
    let subnormals = counts.floating_point.subnormal_operands.filter(|occurred| !occurred);
    let mut works = vec![Work { partial: doubt.is_some(), subnormals, ..Work::default() }; graph.loops.len() + 1];
    let node = |instruction| structure.loop_of(instruction).map_or(0, |index| index + 1);

    let mut scales = Scales::new(structure.arch, counts.sve_bytes);
    for (at, instruction) in graph.instructions.iter().enumerate() {
        let times = executions.at(instruction.address);
        if times > 0 {
            works[node(at)].add(&weigh(&mut scales, structure, at).into(), times as f64);
        }
    }
    for at in executions.subnormals.iter().filter_map(|&(address, _)| graph.instruction_at(address)) {
        works[node(at)].subnormals = Some(true);
    }

    let own = |(node, work): (usize, Work)| Own {
        work: Some(Box::new(work)),
        trips: node.checked_sub(1).map(|index| Trips {
            iterations: executions.at(graph.header_address(index)) as f64,
            entries: executions.entries(graph, index).map(|entries| entries as f64),
        }),
        caveat: doubt.filter(|_| node == 0).map(|doubt| Caveat::Partial(doubt.to_string())),
    };
    works.into_iter().enumerate().map(own).collect()
}
