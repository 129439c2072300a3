//! The loops of a binary that was not run.

use super::screen::{Ink, Screen, Terminal};
use super::table::{Line, Table};
use crate::profile::Nesting;
use crate::report::Inventory;
use crate::report::columns::Unit;
use crate::report::labels::{base_name, counted, figure, loop_title};

pub fn inventory(inventory: &Inventory, terminal: Terminal) -> String {
    let mut lines = Vec::new();
    for (function, ids) in inventory.numbered().filter(|(function, _)| !function.loops.is_empty()) {
        let declared =
            function.declaration.iter().map(|at| (Ink::Faint, format!("  {}:{}", base_name(&at.file), at.line)));
        let name = [(Ink::Strong, function.name.clone())].into_iter().chain(declared).collect();
        lines.push(Line { cells: vec![function.address.to_string()], bar: None, name });
        for (index, depth) in Nesting::of(&function.loops).walk() {
            let shape = &function.loops[index];
            let owner = shape
                .source
                .iter()
                .map(|source| &source.owner)
                .filter(|owner| !function.short_name.starts_with(*owner));
            let title = (Ink::Plain, format!("{}{}", "  ".repeat(depth + 1), loop_title(ids[index], shape)));
            lines.push(Line {
                cells: vec![
                    shape.header.to_string(),
                    shape.instructions.to_string(),
                    figure(shape.vectorized_pct, Unit::Percent),
                ],
                bar: None,
                name: [title].into_iter().chain(owner.map(|owner| (Ink::Faint, format!("  from {owner}")))).collect(),
            });
        }
    }
    let mut screen = Screen::new(terminal);
    let loops = counted(inventory.functions.iter().map(|function| function.loops.len()).sum(), "loop");
    let functions = counted(inventory.functions.len(), "function");
    screen.paragraph(Ink::Plain, "", &format!("{}: {}, {functions}, {loops}", inventory.module, inventory.arch));
    for warning in &inventory.warnings {
        screen.paragraph(Ink::Warning, "warning: ", warning);
    }
    if !lines.is_empty() {
        screen.end_line();
        let headings = ["Address", "Instructions", "Vectorised"].map(str::to_owned).into();
        Table { headings, name_heading: "Function or loop", optional_from: 1, lines }.draw(&mut screen);
    }
    screen.into_text()
}
