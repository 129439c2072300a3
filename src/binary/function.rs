//! One function as a run stores it, and the questions that it can answer without its file.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Arch, CodePart, DebugInfo, ElfAddress, Instruction, MachineCode, Name, SourceLine, SourcePath};

/// Hundreds of instances of a template can be folded into one.
const MOST_FOLDED_NAMES: usize = 2;

/// What the file calls a function. Names are raw: mangled, with their clone suffixes, without a version.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Symbol {
    #[default]
    None,
    Plain(String),
    /// The stub for an imported function; without a name, the code that stubs share or a stripped ifunc's stub.
    PltStub(Option<String>),
    /// The code that picks the variant of this ifunc.
    IfuncResolver(String),
    /// A function that an ifunc's resolver may pick, with its own name unless that was stripped.
    IfuncVariant {
        ifunc: String,
        own: Option<String>,
    },
}

impl Symbol {
    pub(super) fn is_mangled(&self) -> bool {
        matches!(self, Self::Plain(raw) if raw.starts_with("_Z") || raw.starts_with("_R"))
    }
}

/// A function that is called, and the instructions that call it or jump to it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CallTarget {
    pub symbol: Symbol,
    /// Its entry, or the slot that it is called through.
    pub address: ElfAddress,
    /// In address order.
    pub calls: Vec<ElfAddress>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FunctionCode {
    pub arch: Arch,
    pub symbol: Symbol,
    pub code: MachineCode,
    pub callees: Vec<CallTarget>,
    pub debug: Option<DebugInfo>,
    /// It lies where an executable has a C or Fortran library that was linked into it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_c_library: bool,
    /// Without debug information: the compiler that its file names, unless that is gcc.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub module_compiler: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folded: Option<Folded>,
}

/// The other functions that have the same code, of which the linker or the compiler kept one copy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Folded {
    /// The raw names of the first few.
    pub names: Vec<String>,
    pub count: usize,
    /// All are instances of one template, and so have the same source lines.
    pub share_source: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The short name.
    pub function: Option<String>,
    pub at: Option<SourceLine>,
}

impl CallTarget {
    /// The short name.
    pub fn name(&self) -> Option<String> {
        Name::of_function(&self.symbol, self.address, None).map(|name| name.short)
    }
}

impl FunctionCode {
    /// None if neither a symbol nor DWARF names it.
    pub fn name(&self) -> Option<Name> {
        let own = match &self.symbol {
            // What follows a dot is part of the name, even if it reads like a clone's suffix.
            Symbol::Plain(raw) if self.producer().starts_with("Go") => Name::plain(raw.clone()),
            symbol => Name::of_function(symbol, self.code.entry, self.debug.as_ref())?,
        };
        Some(match &self.folded {
            Some(folded) => own.folded_with(&folded.names, folded.count),
            None => own,
        })
    }

    /// Nothing says which of them ran, so it keeps its lines only if they are those of all.
    pub(super) fn fold_with(&mut self, mut names: Vec<String>) {
        let Symbol::Plain(raw) = &self.symbol else { return };
        if names.is_empty() {
            return;
        }
        let own = Name::of_source(raw);
        let is_other_source = |raw: &String| {
            let other = Name::of_source(raw);
            other.base != own.base || !own.is_generic() || !other.is_generic()
        };
        names.sort_by_cached_key(|raw| !is_other_source(raw));
        let (count, share_source) = (names.len(), !is_other_source(&names[0]));
        if let Some(debug) = self.debug.as_mut().filter(|_| !share_source) {
            (debug.rows, debug.routines, debug.scopes, debug.spans) = Default::default();
        }
        names.truncate(MOST_FOLDED_NAMES);
        self.folded = Some(Folded { names, count, share_source });
    }

    /// Where the source function is declared, for its clones and OpenMP regions too. With only a line table, the
    /// line of the first instruction.
    pub fn declaration(&self) -> Option<SourceLine> {
        let debug = self.debug.as_ref()?;
        let declared = debug.source_routine(0).and_then(|routine| routine.declared);
        debug.source_line(declared.or_else(|| debug.row_at(self.code.entry)?.place)?)
    }

    pub fn holds_any(&self, addresses: &BTreeSet<ElfAddress>) -> bool {
        let next = |part: &CodePart| Some(addresses.range(part.address..).next()?.0 - part.address.0);
        self.code.parts.iter().any(|part| next(part).is_some_and(|within| within < part.bytes.len() as u64))
    }

    pub fn compilation_options(&self) -> Option<&str> {
        self.debug.as_ref()?.options.as_deref()
    }

    /// The base name of the source file whose compilation gave this code.
    pub fn compilation_unit(&self) -> Option<&str> {
        self.debug.as_ref()?.unit.as_deref()
    }

    pub fn source_files(&self) -> impl Iterator<Item = &SourcePath> {
        self.debug.iter().flat_map(|debug| &debug.files)
    }

    /// The line and the column of an instruction, which tell the operations of one statement apart.
    pub fn position_of(&self, address: ElfAddress) -> Option<(u32, u32)> {
        let row = self.debug.as_ref()?.row_at(address)?;
        Some((row.place?.1, row.column))
    }

    /// The short name of what a call or a tail call reaches.
    pub fn callee_name(&self, call: &Instruction) -> Option<String> {
        let callee = self.callees.iter().find(|callee| callee.calls.binary_search(&call.address).is_ok())?;
        callee.name()
    }

    /// The inlined calls at an address, innermost first and ending with the function itself.
    pub fn frames_at(&self, address: ElfAddress) -> Vec<Frame> {
        let own_name = || self.name().map(|name| name.short);
        let Some(debug) = &self.debug else { return vec![Frame { function: own_name(), at: None }] };
        let mut place = debug.row_at(address).and_then(|row| row.place);
        let mut frames = Vec::new();
        let innermost = debug.span_at(address).map_or(0, |(_, scope)| scope);
        for (index, scope) in debug.ancestry(innermost).filter(|&(index, _)| index != 0) {
            let name = debug.routine(index).and_then(|routine| routine.name.as_deref());
            let function = name.map(|raw| Name::of_symbol(raw).short);
            frames.push(Frame { function, at: place.and_then(|place| debug.source_line(place)) });
            place = scope.called_at;
        }
        frames.push(Frame { function: own_name(), at: place.and_then(|place| debug.source_line(place)) });
        frames
    }

    /// For inlined code, a key that is the same wherever [`Self::frames_at`] is, and costs no demangling.
    pub fn inlining_at(&self, address: ElfAddress) -> Option<impl Eq + std::hash::Hash + use<>> {
        let debug = self.debug.as_ref()?;
        let (_, scope) = debug.span_at(address).filter(|&(_, scope)| scope != 0)?;
        Some((scope, debug.row_at(address).and_then(|row| row.place)))
    }
}
