//! Takes one function out of its file: its bytes, its graph and the names of what it calls.

use std::collections::BTreeMap;

use super::elf::{Extent, Layout, Span};
use super::function::CallTarget;
use super::{Control, DebugInfo, ElfAddress, FunctionCode, Graph, Image, MachineCode, Recovery, Symbol, got_slot};

pub struct Extraction<'a> {
    layout: &'a Layout<'a>,
    recovery: Recovery<'a>,
    system_libraries: Vec<Span>,
}

impl<'a> Extraction<'a> {
    pub fn new(layout: &'a Layout<'a>) -> Self {
        Self { layout, recovery: Recovery::new(layout), system_libraries: layout.system_libraries() }
    }

    /// Also returns the first address of each cold part.
    pub fn function(&self, extent: &Extent, debug: Option<DebugInfo>) -> (FunctionCode, Graph, Vec<u64>) {
        let layout = self.layout;
        let entry = ElfAddress(extent.body.start);
        let recover =
            |extent: &Extent| self.recovery.function(entry, layout.parts(extent), layout.landing_pads(extent));
        let mut extent = extent.clone();
        let (mut code, mut graph) = recover(&extent);
        let jumps = graph.instructions.iter().filter_map(|instruction| Some(instruction.control.target()?.0));
        if layout.add_unnamed_cold_parts(&mut extent, jumps) {
            (code, graph) = recover(&extent);
        }
        let callees = self.callees(&extent, &code, &graph);
        let cold = extent.cold.iter().map(|span| span.start).collect();
        let in_c_library = self.system_libraries.iter().any(|span| span.contains(&entry.0));
        let symbol = layout.symbol(entry.0);
        (FunctionCode { arch: layout.arch(), symbol, code, callees, debug, in_c_library }, graph, cold)
    }

    fn callees(&self, extent: &Extent, code: &MachineCode, graph: &Graph) -> Vec<CallTarget> {
        let mut calls: BTreeMap<(ElfAddress, bool), Vec<ElfAddress>> = BTreeMap::new();
        let hoisted = BTreeMap::from_iter(self.recovery.hoisted_calls(code, graph));
        for instruction in &graph.instructions {
            let target = match instruction.control {
                Control::Call(Some(target)) => Some((target, false)),
                Control::Jump(target) | Control::Branch(target) if !extent.contains(target.0) => Some((target, false)),
                Control::Call(None) | Control::IndirectJump => {
                    let slot = got_slot(self.layout.arch(), code, instruction);
                    slot.or_else(|| hoisted.get(&instruction.address).copied()).map(|slot| (slot, true))
                }
                _ => None,
            };
            if let Some(target) = target {
                calls.entry(target).or_default().push(instruction.address);
            }
        }
        let named = calls.into_iter().map(|((address, is_slot), calls)| {
            let symbol = if is_slot { self.layout.symbol_behind(address.0) } else { self.layout.symbol(address.0) };
            CallTarget { symbol, address, calls }
        });
        named.filter(|callee| callee.symbol != Symbol::None).collect()
    }
}
