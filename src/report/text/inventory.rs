//! The loops of a binary that was not run.

use super::screen::{Ink, Screen, Terminal};
use super::table::{Line, Table};
use crate::anatomy::{Anatomy, ChainKind, Role, Stride};
use crate::profile::Nesting;
use crate::report::Inventory;
use crate::report::columns::Unit;
use crate::report::labels::{base_name, counted, figure, loop_title};

pub fn inventory(inventory: &Inventory, terminal: Terminal) -> String {
    let mut lines = Vec::new();
    let functions = inventory.numbered().into_iter().zip(&inventory.anatomies);
    for ((function, ids), anatomies) in functions.filter(|((function, _), _)| !function.loops.is_empty()) {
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
            let sizes =
                [shape.header.to_string(), shape.instructions.to_string(), figure(shape.vectorized_pct, Unit::Percent)];
            let anatomy = anatomies[index].as_ref();
            let notes =
                anatomy.map(notes).filter(|notes| !notes.is_empty()).map(|notes| (Ink::Faint, format!("  {notes}")));
            lines.push(Line {
                cells: sizes.into_iter().chain(anatomy.into_iter().flat_map(cells)).collect(),
                bar: None,
                name: [title]
                    .into_iter()
                    .chain(owner.map(|owner| (Ink::Faint, format!("  from {owner}"))))
                    .chain(notes)
                    .collect(),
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
        let headings = ["Address", "Instructions", "Vectorised", "Lanes", "Unroll", "Width", "FMA", "Access", "Paths"]
            .map(str::to_owned)
            .into();
        Table { headings, name_heading: "Function or loop", optional_from: 1, lines }.draw(&mut screen);
    }
    screen.into_text()
}

fn cells(anatomy: &Anatomy) -> [String; 6] {
    let count = |count: Option<u32>| figure(count.map(f64::from), Unit::Count);
    let share = |pct| figure(pct, Unit::Percent);
    [
        count(anatomy.lanes),
        count(anatomy.unroll),
        share(anatomy.vector_length_pct),
        share(anatomy.fma_pct),
        share(anatomy.array_efficiency_pct),
        if anatomy.paths < 10_000 { anatomy.paths.to_string() } else { "many".to_owned() },
    ]
}

/// What sets it apart from a plain main loop.
fn notes(anatomy: &Anatomy) -> String {
    let role = (anatomy.role != Role::Main).then(|| anatomy.role.name());
    let chain = anatomy.chains.first().map(|chain| match chain.kind {
        ChainKind::Reduction => "reduction",
        ChainKind::Recurrence => "recurrence",
        ChainKind::PointerChase => "pointer chase",
    });
    let streams = |stride| anatomy.streams.iter().filter(|stream| stream.stride == stride).count();
    let mix = &anatomy.mix;
    let counts = [
        (streams(Stride::Constant), "strided stream"),
        (streams(Stride::Indirect), "indirect stream"),
        ((mix.spill_loads + mix.spill_stores) as usize, "spill"),
        (mix.divisions as usize, "division"),
        (mix.conversions as usize, "conversion"),
        (mix.calls as usize, "call"),
    ];
    let counts = counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun));
    role.into_iter().chain(chain).map(str::to_owned).chain(counts).collect::<Vec<_>>().join(", ")
}
