//! Small functions, given as listings: `name:` begins a symbol, and any other line is an address, bytes and a remark.

mod aarch64;
mod properties;
mod spins;
mod x86_flow;
mod x86_instructions;
mod x86_tables;

use super::traits::LoopTraits;
use super::*;
use crate::binary::{Arch, ElfAddress};

/// The function under test is `f`, with `f.cold` if there is one. A symbol `name@got` is the slot of an import.
struct Listing {
    arch: Arch,
    start: u64,
    bytes: Vec<u8>,
    symbols: Vec<(&'static str, u64)>,
    landing_pads: Vec<LandingPad>,
}

fn x86(text: &'static str) -> Listing {
    Listing::new(Arch::X86_64, text)
}

fn arm(text: &'static str) -> Listing {
    Listing::new(Arch::Aarch64, text)
}

impl Listing {
    fn new(arch: Arch, text: &'static str) -> Self {
        let mut listing = Self { arch, start: 0x1000, bytes: vec![], symbols: vec![], landing_pads: vec![] };
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            if let Some(name) = line.strip_suffix(':') {
                listing.symbols.push((name, listing.end()));
                continue;
            }
            let fields: Vec<_> = line.split_whitespace().collect();
            assert_eq!(u64::from_str_radix(fields[0], 16), Ok(listing.end()), "{line}");
            let byte = |at| u8::from_str_radix(&fields[1][at..at + 2], 16).unwrap();
            listing.bytes.extend((0..fields[1].len()).step_by(2).map(byte));
        }
        listing
    }

    fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    fn with_landing_pad(mut self, calls: std::ops::Range<u64>, pad: u64) -> Self {
        self.landing_pads
            .push(LandingPad { calls: ElfAddress(calls.start)..ElfAddress(calls.end), pad: ElfAddress(pad) });
        self
    }

    fn export(&self, name: &str) -> Option<ElfAddress> {
        self.symbols.iter().find(|symbol| symbol.0 == name).map(|symbol| ElfAddress(symbol.1))
    }

    fn part(&self, name: &str) -> Option<CodePart> {
        let address = self.export(name)?;
        let size = self.function_at(address)?.end.0 - address.0;
        Some(CodePart { address, bytes: self.bytes_at(address)?[..size as usize].to_vec() })
    }

    fn recover(&self) -> (MachineCode, Graph) {
        let parts = ["f", "f.cold"].into_iter().filter_map(|name| self.part(name)).collect();
        let (code, graph) = Recovery::new(self).function(self.export("f").unwrap(), parts, self.landing_pads.clone());
        let stored = rmp_serde::from_slice(&rmp_serde::to_vec_named(&code).unwrap()).unwrap();
        assert_eq!(Graph::build(self.arch, &stored), graph);
        (code, graph)
    }

    /// Each natural loop's header and its parent's.
    fn loops(&self) -> Vec<(u64, Option<u64>)> {
        let graph = self.recover().1;
        assert!(graph.loops.iter().all(|found| !found.irreducible));
        let header = |index| graph.header_address(index).0;
        (0..graph.loops.len()).map(|index| (header(index), graph.loops[index].parent.map(header))).collect()
    }

    fn is_in_a_loop(&self, address: u64) -> bool {
        let graph = self.recover().1;
        graph.blocks[graph.block_of(graph.instruction_at(ElfAddress(address)).unwrap())].innermost.is_some()
    }

    /// The targets of each jump that has any.
    fn tables(&self) -> Vec<Vec<u64>> {
        self.recover().0.jump_tables.iter().map(|table| table.targets.iter().map(|target| target.0).collect()).collect()
    }

    fn dead_ends(&self) -> Vec<u64> {
        self.recover().0.dead_ends.iter().map(|call| call.0).collect()
    }

    fn traits(&self) -> Vec<LoopTraits> {
        let (code, graph) = self.recover();
        loop_traits(self.arch, &code, &graph)
    }

    fn vectorized(&self) -> Vec<Option<f64>> {
        self.traits().iter().map(|traits| traits.vectorized_pct).collect()
    }

    fn spins(&self) -> Vec<bool> {
        self.traits().iter().map(|traits| traits.spins).collect()
    }

    fn text(&self) -> Vec<String> {
        let (code, graph) = self.recover();
        graph.instructions.iter().map(|instruction| disassemble(self.arch, &code, instruction)).collect()
    }

    /// Each stub's start and end, and its slot.
    fn stubs(&self) -> Vec<(u64, u64, u64)> {
        let CodePart { address, bytes } = self.part("f").unwrap();
        let stubs = self.arch.plt_stubs(address, &bytes);
        stubs.into_iter().map(|(stub, slot)| (stub.start.0, stub.end.0, slot.0)).collect()
    }

    fn addresses(&self, find: fn(Arch, ElfAddress, &[u8]) -> Vec<ElfAddress>) -> Vec<u64> {
        let CodePart { address, bytes } = self.part("f").unwrap();
        find(self.arch, address, &bytes).iter().map(|found| found.0).collect()
    }
}

impl Image for Listing {
    fn arch(&self) -> Arch {
        self.arch
    }

    fn bytes_at(&self, address: ElfAddress) -> Option<&[u8]> {
        self.bytes.get(address.0.checked_sub(self.start)? as usize..)
    }

    fn pointer_at(&self, address: ElfAddress) -> Option<ElfAddress> {
        Some(ElfAddress(u64::from_le_bytes(*self.bytes_at(address)?.first_chunk()?)))
    }

    fn import_at(&self, slot: ElfAddress) -> Option<&str> {
        self.symbols.iter().find(|symbol| symbol.1 == slot.0)?.0.strip_suffix("@got")
    }

    fn function_at(&self, entry: ElfAddress) -> Option<Callee<'_>> {
        let index = self.symbols.iter().position(|symbol| symbol.1 == entry.0)?;
        let end = self.symbols.get(index + 1).map_or(self.end(), |next| next.1);
        Some(Callee { symbol: Some(self.symbols[index].0), end: ElfAddress(end) })
    }

    fn definition_at(&self, slot: ElfAddress) -> Option<ElfAddress> {
        self.export(self.import_at(slot)?)
    }
}
