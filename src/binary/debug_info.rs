//! What DWARF says of one function, in the form that a run stores. Indices may be corrupt when they come back from
//! disk, so every use checks them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ElfAddress, SourceLine, SourcePath};

/// A file, by its index, and a line in it, never 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileLine(pub u32, pub u32);

/// A row of the line table, stored as a tuple. The last row at an address holds until the next; the others there
/// mark statements that have no instruction of their own.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(from = "RowTuple", into = "RowTuple")]
pub struct Row {
    pub address: ElfAddress,
    pub place: Option<FileLine>,
    pub column: u32,
    pub begins_statement: bool,
}

type RowTuple = (ElfAddress, Option<FileLine>, u32, bool);

impl From<RowTuple> for Row {
    fn from((address, place, column, begins_statement): RowTuple) -> Self {
        Self { address, place, column, begins_statement }
    }
}

impl From<Row> for RowTuple {
    fn from(row: Row) -> Self {
        (row.address, row.place, row.column, row.begins_statement)
    }
}

/// A function of the source, or a region that a compiler made into one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Routine {
    /// The mangled name where there is one, or else the qualified name in the source.
    pub name: Option<Arc<str>>,
    pub declared: Option<FileLine>,
    /// For an OpenMP region, the routine in whose text it stands.
    pub outlined_from: Option<u32>,
}

/// The function itself, which comes first, or one inlined call in it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Scope {
    /// Always an earlier scope.
    pub parent: Option<u32>,
    pub routine: u32,
    pub called_at: Option<FileLine>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DebugInfo {
    pub(super) files: Vec<SourcePath>,
    /// In address order.
    pub(super) rows: Vec<Row>,
    pub(super) routines: Vec<Routine>,
    /// Empty when only the line table could be read.
    pub(super) scopes: Vec<Scope>,
    /// In address order: the innermost scope from each address on.
    pub(super) spans: Vec<(ElfAddress, u32)>,
    /// A `DW_LANG_*` code.
    pub(super) language: Option<u16>,
    pub(super) options: Option<Arc<str>>,
    /// The base name of the file that was compiled, which for a header's function is not its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) unit: Option<Arc<str>>,
    /// For Rust, the folder of the root of the crate that was compiled. Other crates' generic code is compiled with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) crate_folder: Option<Arc<str>>,
    /// For a library's function that evaluates an expression template, if only one line leads to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) caller: Option<Caller>,
}

/// The line of the user's that calls a function, by itself or through other functions of the same library.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Caller {
    /// The qualified name in the source.
    pub function: String,
    pub declared: Option<FileLine>,
    pub at: FileLine,
}

impl DebugInfo {
    /// The compiler and its flags.
    pub fn options_mut(&mut self) -> Option<&mut Arc<str>> {
        self.options.as_mut()
    }

    pub(super) fn row_at(&self, address: ElfAddress) -> Option<&Row> {
        self.rows[..self.rows.partition_point(|row| row.address <= address)].last()
    }

    /// The innermost scope at an address, and the address from which it has been so.
    pub(super) fn span_at(&self, address: ElfAddress) -> Option<(ElfAddress, u32)> {
        self.spans[..self.spans.partition_point(|&(start, _)| start <= address)].last().copied()
    }

    /// A scope and those around it, innermost first.
    pub(super) fn ancestry(&self, scope: u32) -> impl Iterator<Item = (u32, &Scope)> {
        let numbered = |index: u32| Some((index, self.scopes.get(index as usize)?));
        std::iter::successors(numbered(scope), move |&(index, scope)| numbered(scope.parent.filter(|&up| up < index)?))
    }

    pub(super) fn routine(&self, scope: u32) -> Option<&Routine> {
        self.routines.get(self.scopes.get(scope as usize)?.routine as usize)
    }

    /// A scope's routine, or for an OpenMP region the function that it was taken from.
    pub(super) fn source_routine(&self, scope: u32) -> Option<&Routine> {
        let routine = self.routine(scope)?;
        Some(routine.outlined_from.and_then(|source| self.routines.get(source as usize)).unwrap_or(routine))
    }

    pub(super) fn source_line(&self, FileLine(file, line): FileLine) -> Option<SourceLine> {
        Some(SourceLine { file: self.files.get(file as usize)?.display(), line })
    }

    pub(super) fn is_from_gcc(&self) -> bool {
        self.options.as_deref().is_some_and(|options| options.starts_with("GNU "))
    }

    pub(super) fn is_rust(&self) -> bool {
        self.language == Some(gimli::DW_LANG_Rust.0)
    }

    pub(super) fn is_fortran(&self) -> bool {
        self.language.is_some_and(|code| is_fortran(gimli::DwLang(code)))
    }
}

pub(super) fn is_fortran(language: gimli::DwLang) -> bool {
    use gimli::{
        DW_LANG_Fortran03, DW_LANG_Fortran08, DW_LANG_Fortran18, DW_LANG_Fortran77, DW_LANG_Fortran90,
        DW_LANG_Fortran95,
    };
    [DW_LANG_Fortran77, DW_LANG_Fortran90, DW_LANG_Fortran95, DW_LANG_Fortran03, DW_LANG_Fortran08, DW_LANG_Fortran18]
        .contains(&language)
}
