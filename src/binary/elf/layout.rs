//! Which function each byte of code belongs to, and what that function is called.

use std::sync::{Arc, OnceLock};

use object::elf;
use rustc_hash::FxHashMap;

use super::cold::NamedColdParts;
use super::dynamic::{Dynamic, Slot};
use super::symbols::{self, Kind, Symbols, Table};
use super::unwind::Unwind;
use super::{ElfFile, GoTable, Span, landing_pads};
use crate::binary::{Arch, Callee, CodePart, ElfAddress, Image, LandingPad, Symbol};

/// The most that counts as one function when nothing in the file says where it ends.
pub const LONGEST_UNSIZED: u64 = 64 << 10;

/// The item whose range holds an address, among items that are sorted and disjoint.
pub fn holding<T>(items: &[T], address: u64, span: impl Fn(&T) -> &Span) -> Option<&T> {
    let after = items.partition_point(|item| span(item).start <= address);
    items[..after].last().filter(|item| address < span(item).end)
}

/// The range around an address that none of the sorted, disjoint items holds.
fn between<T>(items: &[T], address: u64, span: impl Fn(&T) -> &Span) -> Span {
    let after = items.partition_point(|item| span(item).start <= address);
    items[..after].last().map_or(0, |item| span(item).end)..items.get(after).map_or(u64::MAX, |item| span(item).start)
}

fn overlap(a: &Span, b: &Span) -> Span {
    a.start.max(b.start)..a.end.min(b.end)
}

/// What says that a range of code is one piece.
#[derive(Clone, Copy)]
pub enum Evidence<'l> {
    Symbol(&'l symbols::Symbol<'l>),
    /// A PLT stub, which jumps through the slot at this address.
    Stub(u64),
    UnwindEntry,
    /// Only that it lies between ranges that are known.
    None,
}

/// The ranges of one function.
#[derive(Clone)]
pub struct Extent {
    pub body: Span,
    pub cold: Vec<Span>,
}

impl Extent {
    /// In address order.
    pub fn spans(&self) -> Vec<Span> {
        let mut spans: Vec<Span> = self.cold.iter().chain([&self.body]).cloned().collect();
        spans.sort_by_cached_key(|span| span.start);
        spans
    }

    pub fn contains(&self, address: u64) -> bool {
        self.body.contains(&address) || self.cold.iter().any(|span| span.contains(&address))
    }
}

pub struct Layout<'a> {
    pub(super) file: &'a ElfFile,
    code: Vec<Span>,
    dynamic: Dynamic<'a>,
    pub(super) symbols: Symbols<'a>,
    pub(super) unwind: Unwind<'a>,
    pub(super) named_cold: NamedColdParts,
    /// The PLT sections, and their stubs with the slot of each, sorted.
    linkage_tables: Vec<Span>,
    stubs: Vec<(Span, u64)>,
    /// For each function that an ifunc may resolve to, that ifunc's index.
    variants: OnceLock<FxHashMap<u64, usize>>,
    pub stripped: bool,
    pub(super) linker_folds: bool,
    go_code: Span,
    compiler: Option<Arc<str>>,
}

impl<'a> Layout<'a> {
    /// `debug_file` has the symbols that were stripped from `file`.
    pub fn read(file: &'a ElfFile, debug_file: Option<&'a ElfFile>) -> Self {
        let (code, dynamic, unwind) = (file.code(), Dynamic::read(file), Unwind::read(file));
        let linkage_tables: Vec<Span> = (file.sections.iter())
            .filter(|section| section.name.starts_with(".plt") || section.name == ".iplt")
            .map(|section| section.span())
            .filter(|span| code.contains(span))
            .collect();
        let mut stubs: Vec<_> = linkage_tables.iter().flat_map(|span| stubs_in(file, span)).collect();
        stubs.sort_by_cached_key(|(span, _)| span.start);

        let full = [Some(file), debug_file].map(|file| Table::in_section(file?, elf::SHT_SYMTAB));
        // mold gives its stubs symbols such as `puts$plt`; their slots name them under every linker.
        let compiled: Vec<Span> = code.iter().filter(|span| !linkage_tables.contains(span)).cloned().collect();
        let (stripped, go) = (full.iter().all(Option::is_none), GoTable::find(file));
        let listed = full.into_iter().flatten().chain([dynamic.symbols]).flat_map(Table::code_symbols);
        let of_go = go.filter(|_| stripped).into_iter().flat_map(|table| table.functions(file));
        let of_go = of_go.map(|(span, name)| symbols::Symbol::of_function(span, name));
        let symbols = Symbols::collect(listed.chain(of_go).collect(), &compiled, &unwind);
        let named_cold = NamedColdParts::find(file, &symbols, &unwind);
        Self {
            file,
            code,
            dynamic,
            symbols,
            unwind,
            named_cold,
            linkage_tables,
            stubs,
            variants: OnceLock::new(),
            stripped,
            // Packagers move the signatures to the debug file.
            linker_folds: file.linker_folds() || debug_file.is_some_and(ElfFile::linker_folds),
            go_code: go.and_then(|table| table.code(file)).unwrap_or_default(),
            compiler: file.compiler().map(Arc::from),
        }
    }

    /// The likely compiler of a function that has no debug information.
    pub fn compiler_at(&self, entry: u64) -> Option<Arc<str>> {
        if self.go_code.contains(&entry) { Some("Go".into()) } else { self.compiler.clone() }
    }

    /// Where the C and Fortran libraries lie, if they are linked in.
    pub fn system_libraries(&self) -> Vec<Span> {
        self.c_library().into_iter().chain(self.fortran_library()).collect()
    }

    /// Linkers keep the order of their inputs, and it is the last, unless the user's code was compiled at link time:
    /// then `main` comes after it too.
    fn c_library(&self) -> Option<Span> {
        let imports_nothing = self.dynamic.symbols.count <= 1;
        let mut symbols = self.symbols.ranges.iter().filter(|_| imports_nothing);
        symbols.find(|symbol| symbol.name() == b"main")?;
        Some(symbols.find(|symbol| symbol.starts_with(b"__libc_start_"))?.span.start..u64::MAX)
    }

    /// An archive's members lie together, but for their cold parts.
    fn fortran_library(&self) -> Option<Span> {
        let is_its = |symbol: &&symbols::Symbol| symbol.starts_with(b"_gfortran") && !symbol.name().contains(&b'.');
        let mut own = self.symbols.ranges.iter().filter(is_its);
        Some(own.next()?.span.start..own.next_back()?.span.end)
    }

    pub fn is_code(&self, address: u64) -> bool {
        holding(&self.code, address, |span| span).is_some()
    }

    pub(super) fn is_in_linkage_table(&self, address: u64) -> bool {
        self.linkage_tables.iter().any(|span| span.contains(&address))
    }

    /// The one piece of code that holds an address. Pieces never overlap.
    pub(super) fn piece_at(&self, address: u64) -> Option<(Span, Evidence<'_>)> {
        let section = holding(&self.code, address, |span| span)?;
        if let Some(symbol) = self.symbols.at(address) {
            return Some((symbol.span.clone(), Evidence::Symbol(symbol)));
        }
        if let Some((span, slot)) = self.stub_at(address) {
            return Some((span, Evidence::Stub(slot)));
        }
        let unnamed = overlap(section, &between(&self.symbols.ranges, address, |symbol| &symbol.span));
        let free = overlap(&unnamed, &between(&self.stubs, address, |(span, _)| span));
        let (span, evidence) = match self.unwind.span_at(address) {
            Some(span) => (overlap(&free, &span), Evidence::UnwindEntry),
            None => {
                let gap = overlap(&free, &self.unwind.gap_around(address));
                let start = address - address.checked_sub(gap.start)? % LONGEST_UNSIZED;
                (start..gap.end.min(start.saturating_add(LONGEST_UNSIZED)), Evidence::None)
            }
        };
        span.contains(&address).then_some((span, evidence))
    }

    fn stub_at(&self, address: u64) -> Option<(Span, u64)> {
        if !self.file.sections.is_empty() {
            return holding(&self.stubs, address, |(span, _)| span).cloned();
        }
        // With no section to say where the PLT is, a stub is known by its slot alone. A compiled function that
        // ends in such a jump has an unwind entry of its own, while stubs share one or have none.
        let start = address & !15;
        let (span, slot) = stubs_in(self.file, &(start..start + 16)).next()?;
        let is_stub = span.start == start && !self.unwind.starts_at(start) && self.dynamic.slots.contains_key(&slot);
        (is_stub && span.contains(&address)).then_some((span, slot))
    }

    /// The function that holds an address.
    pub fn extent_at(&self, address: u64) -> Option<Extent> {
        let (piece, evidence) = self.piece_at(address)?;
        let body = match evidence {
            Evidence::Symbol(_) => self.named_cold.body_of(piece.start),
            Evidence::UnwindEntry => self.body_rejoined_by(&piece),
            Evidence::Stub(_) | Evidence::None => None,
        };
        Some(self.extent_of(body.unwrap_or(piece)))
    }

    fn extent_of(&self, body: Span) -> Extent {
        Extent { cold: self.named_cold.parts_of(body.start), body }
    }

    /// Every function in address order, without PLT stubs and the padding between functions.
    pub fn extents(&self) -> Vec<Extent> {
        let mut extents = Vec::new();
        for section in self.code.iter().filter(|span| !self.linkage_tables.contains(span)) {
            let mut address = section.start;
            while let Some((piece, evidence)) = self.piece_at(address).filter(|_| address < section.end) {
                address = piece.end;
                let is_function = match evidence {
                    Evidence::Symbol(_) => self.named_cold.body_of(piece.start).is_none(),
                    Evidence::UnwindEntry => true,
                    Evidence::Stub(_) => false,
                    Evidence::None => !self.is_padding(&piece),
                };
                if is_function {
                    extents.push(self.extent_of(piece));
                }
            }
        }
        extents
    }

    /// Padding is shorter than the alignment that it reaches, and does nothing but lead there.
    fn is_padding(&self, gap: &Span) -> bool {
        let filler = self.file.arch.properties().padding_bytes;
        self.file.bytes_in(gap).is_none_or(|bytes| bytes.iter().all(|byte| filler.contains(byte)))
    }

    pub fn parts(&self, extent: &Extent) -> Vec<CodePart> {
        let part =
            |span: Span| Some(CodePart { address: ElfAddress(span.start), bytes: self.file.bytes_in(&span)?.to_vec() });
        extent.spans().into_iter().filter_map(part).collect()
    }

    pub fn landing_pads(&self, extent: &Extent) -> Vec<LandingPad> {
        let of_part = |span: Span| {
            let (start, table) = self.unwind.exception_table(span.start)?;
            let mut pads = landing_pads::read(self.file.bytes_at(table)?, table, start).ok()?;
            pads.retain(|pad| span.contains(&{ pad.calls.start.0 }) && extent.contains(pad.pad.0));
            Some(pads)
        };
        extent.spans().into_iter().filter_map(of_part).flatten().collect()
    }

    /// What the file calls the function that begins at an address.
    pub fn symbol(&self, entry: u64) -> Symbol {
        let text = |name: &[u8]| String::from_utf8_lossy(name).into_owned();
        let own = match self.piece_at(entry).filter(|(piece, _)| piece.start == entry) {
            Some((_, Evidence::Symbol(symbol))) if symbol.kind == Kind::Resolver => {
                return Symbol::IfuncResolver(text(symbol.name()));
            }
            Some((_, Evidence::Symbol(symbol))) => Some(text(symbol.name())),
            Some((_, Evidence::Stub(slot))) => return Symbol::PltStub(self.bound_to(slot).map(text)),
            Some(_) if self.is_in_linkage_table(entry) => return Symbol::PltStub(None),
            _ => None,
        };
        match self.variants().get(&entry) {
            Some(&ifunc) => Symbol::IfuncVariant { ifunc: text(self.symbols.ifuncs[ifunc].name()), own },
            None => own.map_or(Symbol::None, Symbol::Plain),
        }
    }

    /// The function that a call through a slot of the global offset table reaches.
    pub fn symbol_behind(&self, slot: u64) -> Symbol {
        match self.bound_to(slot) {
            Some(name) => Symbol::Plain(String::from_utf8_lossy(name).into_owned()),
            None if self.is_in_offset_table(slot) => {
                self.dynamic.pointer_at(slot).map_or(Symbol::None, |entry| self.symbol(entry))
            }
            None => Symbol::None,
        }
    }

    /// Other pointers are variables, whose first value says nothing of the call.
    fn is_in_offset_table(&self, slot: u64) -> bool {
        self.file.section(".got").is_some_and(|table| table.span().contains(&slot))
    }

    fn bound_to(&self, slot: u64) -> Option<&'a [u8]> {
        match *self.dynamic.slots.get(&slot)? {
            Slot::Import(index) => self.dynamic.symbols.name(index),
            Slot::Resolved(resolver) => self.symbols.ifunc_with_resolver(resolver).map(symbols::Symbol::name),
        }
    }

    pub(super) fn variants(&self) -> &FxHashMap<u64, usize> {
        self.variants.get_or_init(|| {
            let mut ifuncs: Vec<_> = self.symbols.ifuncs.iter().enumerate().collect();
            // `memcpy` and `memmove` share variants: the plainest name comes first, and keeps them.
            ifuncs.sort_by_cached_key(|(_, ifunc)| ifunc.obscurity());
            let mut variants = FxHashMap::default();
            for (index, ifunc) in ifuncs {
                let Some((resolver, _)) = self.piece_at(ifunc.span.start) else { continue };
                let bytes = self.file.bytes_in(&resolver).unwrap_or_default();
                for target in self.file.arch.addresses_formed(ElfAddress(resolver.start), bytes) {
                    variants.entry(target.0).or_insert(index);
                }
            }
            variants
        })
    }
}

fn stubs_in(file: &ElfFile, span: &Span) -> impl Iterator<Item = (Span, u64)> + use<> {
    let stubs = file.arch.plt_stubs(ElfAddress(span.start), file.bytes_in(span).unwrap_or_default());
    stubs.into_iter().map(|(stub, slot)| (stub.start.0..stub.end.0, slot.0))
}

impl Image for Layout<'_> {
    fn arch(&self) -> Arch {
        self.file.arch
    }

    fn bytes_at(&self, address: ElfAddress) -> Option<&[u8]> {
        self.file.bytes_at(address.0)
    }

    fn pointer_at(&self, address: ElfAddress) -> Option<ElfAddress> {
        self.dynamic.pointer_at(address.0).map(ElfAddress)
    }

    fn import_at(&self, slot: ElfAddress) -> Option<&str> {
        str::from_utf8(self.bound_to(slot.0)?).ok()
    }

    fn definition_at(&self, slot: ElfAddress) -> Option<ElfAddress> {
        let Slot::Import(index) = *self.dynamic.slots.get(&{ slot.0 })? else { return None };
        self.dynamic.symbols.function(index).map(ElfAddress)
    }

    fn function_at(&self, entry: ElfAddress) -> Option<Callee<'_>> {
        let (piece, evidence) = self.piece_at(entry.0).filter(|(piece, _)| piece.start == entry.0)?;
        let name = match evidence {
            Evidence::Symbol(symbol) => Some(symbol.name()),
            Evidence::Stub(slot) => self.bound_to(slot),
            Evidence::UnwindEntry => None,
            Evidence::None => return None,
        };
        Some(Callee { symbol: name.and_then(|name| str::from_utf8(name).ok()), end: ElfAddress(piece.end) })
    }
}
