//! Chosen loops of a binary that was not run, in MAQAO CQA's formats.

use std::fmt::Write;

use super::csv::{ANATOMY, number, text as cell};
use super::findings::{SCENARIOS, without_bounds};
use super::labels::{base_name, counted, loop_title, place, printable};
use super::text::Terminal;
use super::text::screen::{Ink, Screen};
use crate::anatomy::{LoopAnalysis, NoBounds};
use crate::binary::{self, Arch};
use crate::profile::{Outline, Structure};

const ASSUMPTION: &str =
    "Cycles and speed-ups (~) are estimates for one usual iteration, with all data in the first cache.";

const UNBOUNDED: &str = "no estimate: the loop has a call, a loop or an instruction that is not modelled";

pub struct Review {
    pub module: String,
    pub arch: Arch,
    pub functions: Vec<ReviewedFunction>,
    /// Whether the code outside loops is shown too.
    pub bodies: bool,
    /// Whether it is known which CPU the loops are for.
    pub names_a_cpu: bool,
    pub warnings: Vec<String>,
    pub no_bounds: Option<NoBounds>,
}

pub struct ReviewedFunction {
    pub outline: Outline,
    pub instructions: usize,
    /// The assembly of what is in no loop.
    pub body: Vec<String>,
    pub loops: Vec<ReviewedLoop>,
}

pub struct ReviewedLoop {
    /// Into the outline's loops.
    pub index: usize,
    pub id: usize,
    pub analysis: LoopAnalysis,
    pub assembly: Vec<String>,
}

/// CQA's levels of detail.
#[derive(Clone, Copy, PartialEq)]
pub enum Confidence {
    Gain,
    Potential,
    Hint,
    Expert,
}

impl Confidence {
    pub const ALL: [(&str, Self); 4] =
        [("gain", Self::Gain), ("potential", Self::Potential), ("hint", Self::Hint), ("expert", Self::Expert)];

    fn of_fact(label: &str) -> Self {
        match label {
            "Vectors" | "Core's bound" | "What if" => Self::Gain,
            "An iteration" | "Spills" | "Paths" => Self::Hint,
            _ => Self::Potential,
        }
    }
}

/// The instructions of a loop less its nested loops, or for `None` those that are in no loop.
pub fn assembly(structure: &Structure, index: Option<usize>) -> Vec<String> {
    let inside = structure.graph.instructions.iter().enumerate().filter(|(at, _)| structure.loop_of(*at) == index);
    let line = |instruction: &binary::Instruction| {
        format!("{}  {}", instruction.address, binary::disassemble(structure.arch, &structure.code.code, instruction))
    };
    inside.map(|(_, instruction)| line(instruction)).collect()
}

/// What is said of one loop, or of one function's body.
struct Section<'a> {
    title: String,
    facts: Vec<(&'static str, String)>,
    assembly: &'a [String],
}

fn sections<'a>(review: &'a Review, levels: &[Confidence]) -> Vec<Section<'a>> {
    let mut sections = Vec::new();
    let listed = |assembly: &'a [String]| if levels.contains(&Confidence::Expert) { assembly } else { &[] };
    for ReviewedFunction { outline, instructions, body, loops } in &review.functions {
        if review.bodies {
            let declared = outline.declaration.iter().map(|at| format!(" - {}:{}", base_name(&at.file), at.line));
            let size = format!("{instructions}, of which {} are outside loops and get no estimate", body.len());
            let facts = vec![("Instructions", size), ("Loops", outline.loops.len().to_string())];
            let title = format!("Function {}{}", outline.name, declared.collect::<String>());
            sections.push(Section { title, facts, assembly: listed(body) });
        }
        for found in loops {
            let shape = &outline.loops[found.index];
            let mut facts = vec![("Function", outline.name.clone())];
            facts.push(("Address", format!("{}, {}", shape.header, counted(shape.instructions, "instruction"))));
            let has_bounds = review.no_bounds.is_none() && review.names_a_cpu;
            let unbounded =
                (has_bounds && found.analysis.bound.is_none()).then(|| ("Core's bound", UNBOUNDED.to_owned()));
            let all = super::analysis::facts(&found.analysis).into_iter().chain(unbounded);
            facts.extend(all.filter(|(label, _)| levels.contains(&Confidence::of_fact(label))));
            sections.push(Section { title: loop_title(found.id, shape), facts, assembly: listed(&found.assembly) });
        }
    }
    sections
}

fn headline(review: &Review) -> String {
    let loops = review.functions.iter().map(|function| function.loops.len()).sum();
    let functions = counted(review.functions.len(), "function");
    format!("{}: {}, {} in {functions}", review.module, review.arch, counted(loops, "loop"))
}

pub fn warnings(review: &Review) -> Vec<String> {
    review.warnings.iter().cloned().chain(review.no_bounds.iter().map(without_bounds)).collect()
}

fn assumption(review: &Review) -> Option<&'static str> {
    review
        .functions
        .iter()
        .flat_map(|function| &function.loops)
        .any(|found| found.analysis.bound.is_some())
        .then_some(ASSUMPTION)
}

pub fn text(review: &Review, levels: &[Confidence], terminal: Terminal) -> String {
    let mut screen = Screen::new(terminal);
    screen.paragraph(Ink::Plain, "", &headline(review));
    assumption(review).iter().for_each(|note| screen.paragraph(Ink::Faint, "", note));
    warnings(review).iter().for_each(|warning| screen.paragraph(Ink::Warning, "warning: ", warning));
    for section in sections(review, levels) {
        screen.heading(&section.title);
        for (label, value) in &section.facts {
            screen.paragraph(Ink::Faint, &format!("{label:>12}  "), value);
        }
        section
            .assembly
            .iter()
            .for_each(|line| screen.line([(Ink::Plain, "              "), (Ink::Plain, line.as_str())]));
    }
    screen.into_text()
}

pub fn html(review: &Review, levels: &[Confidence]) -> String {
    let escaped = |text: &str| printable(text).replace('&', "&amp;").replace('<', "&lt;");
    let notes = assumption(review).map(str::to_owned).into_iter().chain(warnings(review));
    let mut body: String = notes.map(|note| format!("<p>{}</p>\n", escaped(&note))).collect();
    for Section { title, facts, assembly } in sections(review, levels) {
        let facts: String = facts.iter().map(|(label, value)| format!("<dt>{label}<dd>{}", escaped(value))).collect();
        let _ = writeln!(body, "<h2>{}</h2>\n<dl>{facts}</dl>", escaped(&title));
        if !assembly.is_empty() {
            let lines = Vec::from_iter(assembly.iter().map(|line| escaped(line))).join("\n");
            let _ = writeln!(body, "<details><summary>Assembly</summary><pre>{lines}</pre></details>");
        }
    }
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>{0}</title>\n<style>\
         :root{{color-scheme:light dark;font:15px/1.5 system-ui,sans-serif}}body{{max-width:60em;margin:2em auto}}\
         h1{{font-size:1.4em}}h2{{font-size:1.1em;margin-top:2em}}dl{{display:grid;grid-template-columns:8em 1fr}}\
         dt{{color:GrayText}}dd{{margin:0;overflow-wrap:anywhere}}</style>\n<h1>{0}</h1>\n{body}",
        escaped(&headline(review))
    )
}

pub fn csv(review: &Review) -> anyhow::Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new().delimiter(b';').from_writer(Vec::new());
    let place_keys = ["kind", "function", "id", "header", "source", "level", "instructions", "vectorized_pct", "role"];
    let keys = place_keys.into_iter().chain(ANATOMY.map(|(key, _)| key)).map(str::to_owned);
    let estimates = ["cycles", "limit"].into_iter().chain(SCENARIOS.iter().map(|scenario| scenario.key));
    let header = Vec::from_iter(keys.chain(["cpu".to_owned()]).chain(estimates.map(|key| format!("estimated_{key}"))));
    writer.write_record(&header)?;
    let mut write = |mut row: Vec<String>| {
        row.resize(header.len(), String::new());
        writer.write_record(row)
    };
    for ReviewedFunction { outline, instructions, loops, .. } in &review.functions {
        if review.bodies {
            let declared = outline.declaration.as_ref().map(|at| cell(&format!("{}:{}", base_name(&at.file), at.line)));
            let (name, address, none) = (cell(&outline.name), outline.address.to_string(), String::new);
            write(vec![
                "function".into(),
                name,
                none(),
                address,
                declared.unwrap_or_default(),
                none(),
                instructions.to_string(),
            ])?;
        }
        for ReviewedLoop { index, id, analysis: LoopAnalysis { anatomy, bound, .. }, .. } in loops {
            let shape = &outline.loops[*index];
            let mut row =
                vec!["loop".into(), cell(&outline.name), id.to_string(), shape.header.to_string(), cell(&place(shape))];
            row.extend([shape.level.to_string(), shape.instructions.to_string(), number(shape.vectorized_pct)]);
            row.push(anatomy.role.name().to_owned());
            row.extend(ANATOMY.map(|(_, figure)| number(figure(anatomy))));
            if let Some(bound) = bound {
                row.extend([cell(&bound.cpu), number(Some(bound.cycles)), cell(&bound.limit)]);
                row.extend(SCENARIOS.iter().map(|scenario| number((scenario.of_loop)(&bound.what_if))));
            }
            write(row)?;
        }
    }
    Ok(writer.into_inner()?)
}
