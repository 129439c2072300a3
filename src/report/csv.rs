//! One line for each function and each loop, for a spreadsheet. What was not measured is an empty cell.

use super::Inventory;
use super::columns::{COLUMNS, Row, rounded};
use super::labels::printable;
use crate::advise::{Advice, Anatomy};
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
    fn function_cells(&self) -> Vec<String> {
        let (file, line) = (self.declaration.as_ref().map(|at| &*at.file), self.declaration.as_ref().map(|at| at.line));
        let mut cells = vec!["function".to_owned(), text(self.name), text(self.module)];
        cells.resize(7, String::new());
        cells.extend([file.map(text), line.map(|line| line.to_string()), None].map(Option::unwrap_or_default));
        cells.push(self.compilation_options.map(text).unwrap_or_default());
        cells
    }

    fn loop_cells(&self, shape: &LoopShape, id: usize, parent_id: Option<usize>) -> Vec<String> {
        let source = shape.source.as_ref();
        let cells = [
            Some("loop".to_owned()),
            Some(text(self.name)),
            Some(text(self.module)),
            Some(id.to_string()),
            parent_id.map(|id| id.to_string()),
            Some(shape.level.to_string()),
            Some(shape.header.to_string()),
            source.map(|source| text(&source.file)),
            source.map(|source| source.first_line.to_string()),
            source.map(|source| source.last_line.to_string()),
            None,
        ];
        cells.map(Option::unwrap_or_default).into()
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
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(PLACE.into_iter().chain(COLUMNS.iter().map(|column| column.key)))?;
    let mut write = |place: Vec<String>, row: Row| {
        writer.write_record(place.into_iter().chain(COLUMNS.iter().map(|column| number((column.value)(row)))))
    };
    for (_, function) in profile.with_callers() {
        let owner = Owner {
            name: &function.name,
            module: &function.module_name().unwrap_or_default(),
            declaration: function.declaration(),
            compilation_options: function.compilation_options(),
        };
        write(owner.function_cells(), function.into())?;
        for (index, _) in function.nesting().walk() {
            let found = &function.loops[index];
            let parent_id = found.shape.parent.map(|parent| function.loops[parent].id);
            write(owner.loop_cells(&found.shape, found.id, parent_id), Row::of_loop(found, advice))?;
        }
    }
    Ok(writer.into_inner()?)
}

type Figure = fn(&Anatomy) -> Option<f64>;

const ANATOMY: [(&str, Figure); 12] = [
    ("lanes", |own| own.lanes.map(f64::from)),
    ("unroll", |own| own.unroll.map(f64::from)),
    ("vector_bits", |own| own.vector_bits.map(f64::from)),
    ("vector_length_pct", |own| own.vector_length_pct),
    ("fma_pct", |own| own.fma_pct),
    ("array_efficiency_pct", |own| own.array_efficiency_pct),
    ("paths", |own| Some(own.paths as f64)),
    ("spills", |own| Some(own.mix.spill_loads + own.mix.spill_stores)),
    ("divisions", |own| Some(own.mix.divisions)),
    ("conversions", |own| Some(own.mix.conversions)),
    ("calls", |own| Some(own.mix.calls)),
    ("chain_cycles", |own| own.chains.first().map(|chain| chain.cycles)),
];

pub fn inventory(inventory: &Inventory) -> anyhow::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let figures = || ["instructions", "vectorized_pct", "role"].into_iter().chain(ANATOMY.map(|(key, _)| key));
    writer.write_record(PLACE.into_iter().chain(figures()))?;
    for ((function, ids), anatomies) in inventory.numbered().zip(&inventory.anatomies) {
        let owner = Owner {
            name: &function.name,
            module: &inventory.module,
            declaration: function.declaration.clone(),
            compilation_options: function.compilation_options.as_deref(),
        };
        writer.write_record(owner.function_cells().into_iter().chain(figures().map(|_| String::new())))?;
        for (index, _) in Nesting::of(&function.loops).walk() {
            let shape = &function.loops[index];
            let place = owner.loop_cells(shape, ids[index], shape.parent.map(|parent| ids[parent]));
            let anatomy = anatomies[index].as_ref();
            let role = anatomy.map(|own| own.role.name().to_owned()).unwrap_or_default();
            let sizes = [shape.instructions.to_string(), number(shape.vectorized_pct), role];
            let rest = ANATOMY.map(|(_, figure)| number(anatomy.and_then(figure)));
            writer.write_record(place.into_iter().chain(sizes).chain(rest))?;
        }
    }
    Ok(writer.into_inner()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_never_becomes_a_formula() {
        assert_eq!(["=cmd|x", " +1", "@x", "\t=1", "f-1"].map(text), ["'=cmd|x", "' +1", "'@x", r"\t=1", "f-1"]);
    }
}
