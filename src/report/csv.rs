//! One line for each function and each loop, for a spreadsheet. What was not measured is an empty cell.

use super::Inventory;
use super::columns::{COLUMNS, Row, rounded};
use super::labels::printable;
use super::sheet::{Cell, Cells, Sheet};
use crate::advise::Advice;
use crate::anatomy::Anatomy;
use crate::binary::SourceLine;
use crate::profile::{LoopShape, Nesting, Profile};

const PLACE: [&str; 11] = [
    "kind",
    "function",
    "module",
    "id",
    "parent_id",
    "level",
    "header",
    "file",
    "first_line",
    "last_line",
    "compilation_options",
];

/// What a function's line and its loops' lines begin with.
struct Owner<'a> {
    name: &'a str,
    module: &'a str,
    declaration: Option<SourceLine>,
    compilation_options: Option<&'a str>,
}

impl Owner<'_> {
    fn function_cells(&self) -> Cells {
        let (file, line) = self.declaration.as_ref().map(|at| (&at.file, at.line)).unzip();
        let mut cells = vec![Cell::text("function"), Cell::text(self.name), Cell::text(self.module)];
        cells.resize(7, Cell::Empty);
        cells.extend([Cell::optional_text(file), Cell::line(line), Cell::Empty]);
        cells.push(Cell::optional_text(self.compilation_options));
        cells
    }

    fn loop_cells(&self, shape: &LoopShape, id: usize, parent_id: Option<usize>) -> Cells {
        let source = shape.source.as_ref();
        vec![
            Cell::text("loop"),
            Cell::text(self.name),
            Cell::text(self.module),
            Cell::id(Some(id)),
            Cell::id(parent_id),
            Cell::text(shape.level),
            Cell::text(shape.header),
            Cell::optional_text(source.map(|source| &source.file)),
            Cell::line(source.map(|source| source.first_line)),
            Cell::line(source.map(|source| source.last_line)),
            Cell::Empty,
        ]
    }
}

/// A spreadsheet would run a cell that begins like a formula, unless an apostrophe comes first.
pub(super) fn text(value: &str) -> String {
    let value = printable(value);
    if value.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{value}") } else { value.into_owned() }
}

pub(super) fn number(value: Option<f64>) -> String {
    value.map(|value| rounded(value, 7).to_string()).unwrap_or_default()
}

pub fn run(profile: &Profile, advice: &Advice) -> anyhow::Result<Vec<u8>> {
    sheet(profile, advice).to_csv()
}

pub(super) fn sheet<'a>(profile: &'a Profile, advice: &'a Advice) -> Sheet<'a> {
    let functions = profile.with_callers();
    // The one column of text keeps its place when figures are added.
    let before_cause = COLUMNS.iter().take_while(|column| column.key != "footprint_bytes").count();
    let with_figures = move |mut cells: Cells, row: Row| {
        cells.extend(COLUMNS.iter().map(|column| Cell::number((column.value)(row))));
        let account = row.analysis.and_then(|analysis| analysis.account.as_ref());
        cells.insert(PLACE.len() + before_cause, Cell::optional_text(account.map(|account| account.cause.name())));
        cells
    };
    let mut headings = Vec::from_iter(PLACE.into_iter().chain(COLUMNS.iter().map(|column| column.key)));
    headings.insert(PLACE.len() + before_cause, "cause");
    Sheet::new(headings, functions.len(), move |block| {
        let (_, function) = functions[block];
        let owner = Owner {
            name: &function.name,
            module: &function.module_name().unwrap_or_default(),
            declaration: function.declaration(),
            compilation_options: function.compilation_options(),
        };
        let mut rows = vec![with_figures(owner.function_cells(), function.into())];
        for (index, _) in function.nesting().walk() {
            let found = &function.loops[index];
            let parent_id = found.shape.parent.map(|parent| function.loops[parent].id);
            rows.push(with_figures(owner.loop_cells(&found.shape, found.id, parent_id), Row::of_loop(found, advice)));
        }
        rows
    })
}

type Figure = fn(&Anatomy) -> Option<f64>;

pub(super) const ANATOMY: [(&str, Figure); 12] = [
    ("lanes", |anatomy| anatomy.lanes.map(f64::from)),
    ("unroll", |anatomy| anatomy.unroll.map(f64::from)),
    ("vector_bits", |anatomy| anatomy.vector_bits.map(f64::from)),
    ("vector_length_pct", |anatomy| anatomy.vector_length_pct),
    ("fma_pct", |anatomy| anatomy.fma_pct),
    ("array_efficiency_pct", |anatomy| anatomy.array_efficiency_pct),
    ("paths", |anatomy| Some(anatomy.paths as f64)),
    ("spills", |anatomy| Some(anatomy.mix.spills())),
    ("divisions", |anatomy| Some(anatomy.mix.divisions)),
    ("conversions", |anatomy| Some(anatomy.mix.conversions)),
    ("calls", |anatomy| Some(anatomy.mix.calls)),
    ("chain_cycles", |anatomy| anatomy.chains.first().map(|chain| chain.cycles)),
];

pub fn inventory(inventory: &Inventory) -> anyhow::Result<Vec<u8>> {
    let figures = ["instructions", "vectorized_pct", "role"].into_iter().chain(ANATOMY.map(|(key, _)| key));
    let headings = Vec::from_iter(PLACE.into_iter().chain(figures));
    let functions = inventory.numbered();
    let block = |block: usize| {
        let (function, ids) = &functions[block];
        let owner = Owner {
            name: &function.name,
            module: &inventory.module,
            declaration: function.declaration.clone(),
            compilation_options: function.compilation_options.as_deref(),
        };
        let mut rows = vec![owner.function_cells()];
        rows[0].resize(headings.len(), Cell::Empty);
        for (index, _) in Nesting::of(&function.loops).walk() {
            let (shape, anatomy) = (&function.loops[index], inventory.anatomies[block][index].as_ref());
            let mut cells = owner.loop_cells(shape, ids[index], shape.parent.map(|parent| ids[parent]));
            cells.extend([Some(shape.instructions as f64), shape.vectorized_pct].map(Cell::number));
            cells.push(Cell::optional_text(anatomy.map(|anatomy| anatomy.role.name())));
            cells.extend(ANATOMY.map(|(_, figure)| Cell::number(anatomy.and_then(figure))));
            rows.push(cells);
        }
        rows
    };
    Sheet::new(&headings, functions.len(), block).to_csv()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_never_becomes_a_formula() {
        assert_eq!(["=cmd|x", " +1", "@x", "\t=1", "f-1"].map(text), ["'=cmd|x", "' +1", "'@x", r"\t=1", "f-1"]);
    }
}
