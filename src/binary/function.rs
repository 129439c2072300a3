//! One function as a run stores it, and the questions that it can answer without its file.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Arch, DebugInfo, ElfAddress, Instruction, MachineCode, Name, Part, SourceLine, SourcePath};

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
        Name::of_function(&self.symbol, self.code.entry, self.debug.as_ref())
    }

    /// Where the source function is declared, for its clones and OpenMP regions too. With only a line table, the
    /// line of the first instruction.
    pub fn declaration(&self) -> Option<SourceLine> {
        let debug = self.debug.as_ref()?;
        let declared = debug.source_routine(0).and_then(|routine| routine.declared);
        debug.source_line(declared.or_else(|| debug.row_at(self.code.entry)?.place)?)
    }

    pub fn holds_any(&self, addresses: &BTreeSet<ElfAddress>) -> bool {
        let next = |part: &Part| Some(addresses.range(part.address..).next()?.0 - part.address.0);
        self.code.parts.iter().any(|part| next(part).is_some_and(|within| within < part.bytes.len() as u64))
    }

    pub fn compilation_options(&self) -> Option<&str> {
        self.debug.as_ref()?.options.as_deref()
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
}
