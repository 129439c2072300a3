//! One run of a unit's line program, which keeps the rows of the wanted functions.

use super::units::Unit;
use crate::binary::ElfAddress;
use crate::binary::debug_info::{FileLine, Row};
use crate::binary::elf::{Extent, Layout, Span};

/// The rows of each function in address order, with the unit's own file numbers. Every range of a function ends in
/// a row without a place, so that no line reaches over code that has none.
pub fn read(unit: &Unit, layout: &Layout, functions: &[&Extent]) -> gimli::Result<Vec<Vec<Row>>> {
    let mut parts: Vec<SpanRows> = (functions.iter().enumerate())
        .flat_map(|(function, extent)| {
            extent.spans().into_iter().map(move |span| SpanRows { span, function, rows: Vec::new() })
        })
        .collect();
    parts.sort_by_cached_key(|part| part.span.start);

    if let Some(program) = unit.raw.line_program.clone() {
        let (mut rows, mut sequence) = (program.rows(), Vec::new());
        while let Some((_, row)) = rows.next_row()? {
            let line = row.line().and_then(|line| u32::try_from(line.get()).ok()).filter(|_| !row.end_sequence());
            let column = match row.column() {
                gimli::ColumnType::Column(column) => column.get() as u32,
                gimli::ColumnType::LeftEdge => 0,
            };
            let address = ElfAddress(row.address());
            // A row that the next one hides matters only as the mark of a statement.
            sequence.pop_if(|last: &mut Row| last.address == address && !last.begins_statement);
            let place = line.map(|line| FileLine(row.file_index() as u32, line));
            sequence.push(Row { address, place, column, begins_statement: row.is_stmt() });
            if row.end_sequence() {
                // A function that the linker dropped keeps its rows, from address 0 on and over others' code.
                if layout.is_code(sequence[0].address.0) {
                    distribute(&sequence, &mut parts);
                }
                sequence.clear();
            }
        }
    }
    let mut rows = vec![Vec::new(); functions.len()];
    for part in parts {
        rows[part.function].extend(part.rows);
    }
    Ok(rows)
}

struct SpanRows {
    span: Span,
    function: usize,
    rows: Vec<Row>,
}

fn distribute(sequence: &[Row], parts: &mut [SpanRows]) {
    let [first, .., end] = sequence else { return };
    let from = parts.partition_point(|part| part.span.end <= first.address.0);
    for part in parts[from..].iter_mut().take_while(|part| part.span.start < end.address.0) {
        let span = part.span.start.max(first.address.0)..part.span.end.min(end.address.0);
        // Functions that the linker folded into one describe the same addresses: the first description stands.
        if span.is_empty() || part.rows.last().is_some_and(|last| last.address.0 > span.start) {
            continue;
        }
        let inside = &sequence[sequence.partition_point(|row| row.address.0 < span.start)..];
        if inside.first().is_some_and(|row| row.address.0 > span.start)
            && let Some(running) = sequence[..sequence.len() - inside.len()].last()
        {
            part.rows.push(Row { address: ElfAddress(span.start), begins_statement: false, ..*running });
        }
        part.rows.extend(inside.iter().take_while(|row| row.address.0 < span.end));
        part.rows.push(Row { address: ElfAddress(span.end), ..Row::default() });
    }
}
