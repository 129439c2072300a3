//! Page faults and the kernel's time, at the code that caused them.

use super::places::{Hierarchy, Node, Places};
use super::rows::Rows;
use super::ticks::Tick;
use super::{Function, Metrics};
use crate::store::{PAGE_FAULTS, Recording};

/// No fault that needs no disk takes longer, with its share of giving the page back.
const LONGEST_FAULT_S: f64 = 5e-6;

/// What a function or a loop has the kernel do.
#[derive(Clone, Copy, Debug, Default)]
pub struct KernelWork {
    /// Estimated from samples. `None` where they were not sampled.
    pub page_faults: Option<f64>,
    /// The wall time that the row `[kernel]` has on its behalf.
    pub wall_s: f64,
}

/// By node, without nested loops.
pub(super) struct Draft(Vec<KernelWork>, Vec<Vec<Node>>);

impl Draft {
    pub fn of(recording: &Recording, places: &Places, ticks: &[Tick]) -> Self {
        // Those of a time range are not kept apart.
        let faults = recording.event(PAGE_FAULTS).filter(|_| !recording.is_excerpt());
        let mut nodes = vec![KernelWork { page_faults: faults.map(|_| 0.0), wall_s: 0.0 }; places.rows()];
        for (&site, sum) in faults.iter().flat_map(|faults| &faults.by_site) {
            *nodes[places.sites[site as usize].node as usize].page_faults.get_or_insert(0.0) += sum.weight as f64;
        }
        let mut hidden_s = 0.0;
        for tick in ticks.iter().filter(|tick| places.sites[tick.site as usize].in_kernel && !tick.waiting) {
            *match recording.sites[tick.site as usize].caller {
                Some(entry) => &mut nodes[places.sites[entry as usize].node as usize].wall_s,
                None => &mut hidden_s,
            } += f64::from(tick.wall_s);
        }
        // An ordinary user's samples do not tell from where the kernel was entered, but those of page faults do.
        let all_faults =
            faults.filter(|_| !recording.host.kernel_sampled).map_or(0.0, |faults| faults.sum().weight as f64);
        let fault_s = if all_faults > 0.0 { (hidden_s / all_faults).min(LONGEST_FAULT_S) } else { 0.0 };
        nodes.iter_mut().for_each(|node| node.wall_s += fault_s * node.page_faults.unwrap_or(0.0));
        let is_empty = |work: &KernelWork| work.wall_s == 0.0 && work.page_faults.is_none_or(|faults| faults == 0.0);
        let around = (0..)
            .zip(&nodes)
            .map(|(node, work)| if is_empty(work) { Vec::new() } else { places.enclosing(node).collect() });
        let around = around.collect();
        Self(nodes, around)
    }

    pub fn enter(self, functions: &mut [Function], rows: &Rows) {
        let Self(own, around) = self;
        let mut totals = vec![KernelWork::default(); own.len()];
        for (work, nodes) in own.iter().zip(&around) {
            for total in nodes.iter().map(|&node| node as usize) {
                totals[total].wall_s += work.wall_s;
                *totals[total].page_faults.get_or_insert(0.0) += work.page_faults.unwrap_or(0.0);
            }
        }
        for (&node, &(function, index)) in rows {
            let Function { metrics, loops, .. } = &mut functions[function];
            let Metrics { kernel, exclusive_kernel, .. } = index.map_or(metrics, |index| &mut loops[index].metrics);
            let (own, total) = (own[node as usize], totals[node as usize]);
            let page_faults = own.page_faults.map(|_| total.page_faults.unwrap_or(0.0));
            (*kernel, *exclusive_kernel) = (Some(KernelWork { page_faults, ..total }), Some(own));
        }
    }
}
