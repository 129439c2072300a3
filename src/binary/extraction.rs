//! Takes one function out of its file: its bytes, its graph and the names of what it calls.

use std::collections::BTreeMap;

use super::dwarf::Reader;
use super::elf::{Extent, Layout, Span};
use super::function::CallTarget;
use super::{
    Control, DebugInfo, ElfAddress, FunctionCode, Graph, Image, MachineCode, Name, Recovery, Symbol, got_slot,
};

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
    pub fn function(
        &self,
        extent: &Extent,
        debug: Option<DebugInfo>,
        reader: Option<&Reader>,
    ) -> (FunctionCode, Graph, Vec<u64>) {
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
        let in_c_library = self.system_libraries.iter().any(|span| span.contains(&extent.body.start));
        let symbol = layout.symbol(entry.0);
        let module_compiler = layout.compiler_at(entry.0).filter(|_| debug.is_none() && !in_c_library);
        let mut function = FunctionCode {
            arch: layout.arch(),
            symbol,
            code,
            callees,
            debug,
            in_c_library,
            module_compiler,
            folded: None,
        };
        if !in_c_library {
            let reader = reader.filter(|_| function.debug.is_some());
            function.fold_with(without_aliases(&function.symbol, layout.folded_into(entry.0), reader));
        }
        (function, graph, cold)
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

/// The symbol table shows a C alias as it shows a folded function, but DWARF defines only the function.
pub(super) fn without_aliases(own: &Symbol, others: Vec<String>, reader: Option<&Reader>) -> Vec<String> {
    let (Symbol::Plain(own), Some(reader), false) = (own, reader, others.is_empty()) else { return others };
    let is_function = |raw: &String| {
        let name = Name::of_source(raw).full;
        name.starts_with('_') || !raw.starts_with(&name) || reader.defines(&name) != Some(false)
    };
    let functions = Vec::from_iter(others.iter().filter(|raw| is_function(raw)).cloned());
    match functions.len() + usize::from(is_function(own)) {
        // The unit has only a line table.
        0 => others,
        1 => Vec::new(),
        _ => functions,
    }
}
