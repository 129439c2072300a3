//! Completes a function's bytes with what the file around them says: jump tables and calls that never return.

use super::dead_ends::DeadEnds;
use super::slice::{EffectCache, Slicer};
use super::{CodePart, Graph, LandingPad, MachineCode, listing, tables};
use crate::binary::{Arch, Control, ElfAddress};

/// What flow recovery may ask of the file around a function.
pub trait Image: Sync {
    fn arch(&self) -> Arch;
    /// The bytes from an address to the end of its segment.
    fn bytes_at(&self, address: ElfAddress) -> Option<&[u8]>;
    /// Eight bytes, with relative relocations applied.
    fn pointer_at(&self, address: ElfAddress) -> Option<ElfAddress>;
    /// The raw symbol that is bound to a GOT slot.
    fn import_at(&self, slot: ElfAddress) -> Option<&str>;
    /// The function that begins at an address. A PLT stub has the name of the symbol that it imports.
    fn function_at(&self, entry: ElfAddress) -> Option<Callee<'_>>;
    /// Where this file itself defines the symbol that is bound to a slot: a library calls its own through the PLT.
    fn definition_at(&self, slot: ElfAddress) -> Option<ElfAddress>;
}

#[derive(Clone, Copy, Debug)]
pub struct Callee<'a> {
    pub symbol: Option<&'a str>,
    pub end: ElfAddress,
}

/// One for each module, shared by threads.
pub struct Recovery<'a> {
    image: &'a dyn Image,
    dead_ends: DeadEnds<'a>,
}

impl<'a> Recovery<'a> {
    pub fn new(image: &'a dyn Image) -> Self {
        Self { image, dead_ends: DeadEnds::new(image) }
    }

    pub fn function(
        &self,
        entry: ElfAddress,
        parts: Vec<CodePart>,
        landing_pads: Vec<LandingPad>,
    ) -> (MachineCode, Graph) {
        let arch = self.image.arch();
        let mut code = MachineCode { entry, parts, landing_pads, ..MachineCode::default() };
        code.parts.sort_by_cached_key(|part| part.address);
        let linear = listing::linear(arch, &code);
        let is_linear = linear.is_some();
        let instructions = linear.unwrap_or_else(|| listing::resynchronised(arch, &code));
        code.dead_ends = self.dead_ends.find(&code, &instructions);
        code.jump_tables = tables::find(self.image, &code, &instructions);
        // Table targets start instructions, so a linear sweep stays in step. Any other listing depends on the new facts.
        let graph =
            if is_linear { Graph::from_instructions(arch, &code, instructions) } else { Graph::build(arch, &code) };
        (code, graph)
    }

    /// Calls in loops through a register that was loaded from one slot, with that slot. rustc and `-fno-plt` make them.
    pub fn hoisted_calls(&self, code: &MachineCode, graph: &Graph) -> Vec<(ElfAddress, ElfAddress)> {
        let in_loops = graph.blocks.iter().filter(|block| block.innermost.is_some());
        let all = in_loops.flat_map(|block| block.instructions.clone());
        let mut calls = all.filter(|&at| graph.instructions[at].control == Control::Call(None)).peekable();
        if calls.peek().is_none() {
            return Vec::new();
        }
        let mut effects = EffectCache::new(self.image.arch(), code, &graph.instructions);
        let mut slicer = Slicer::new(self.image, &mut effects, &graph.blocks);
        calls.filter_map(|at| Some((graph.instructions[at].address, slicer.only_slot(at)?))).collect()
    }
}
