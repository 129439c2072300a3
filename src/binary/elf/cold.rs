//! The parts that a compiler moves out of a function because it expects them to run rarely. A loop may pass through
//! one, so the function's graph needs them.

use rustc_hash::FxHashMap;

use super::layout::{Evidence, Extent, Layout};
use super::symbols::{Symbol, Symbols};
use super::unwind::Unwind;
use super::{ElfFile, Span};
use crate::binary::ElfAddress;

/// The parts that have a symbol, keyed by first addresses.
#[derive(Default)]
pub struct NamedColdParts {
    bodies: FxHashMap<u64, Span>,
    parts: FxHashMap<u64, Vec<Span>>,
}

impl NamedColdParts {
    pub fn find(file: &ElfFile, symbols: &Symbols, unwind: &Unwind) -> Self {
        let local = symbols.ranges.iter().filter(|symbol| symbol.object_file.is_some());
        let cold: Vec<_> = local.filter_map(|part| Some((part, body_name(part, unwind)?))).collect();
        let mut found = Self::default();
        if cold.is_empty() {
            return found;
        }
        let mut namesakes: FxHashMap<&[u8], Vec<&Symbol>> = cold.iter().map(|&(_, name)| (name, Vec::new())).collect();
        for (name, symbol) in symbols.names() {
            namesakes.entry(name).and_modify(|bodies| bodies.push(symbol));
        }
        for (part, name) in cold {
            if let Some(body) = namesakes.get(name).and_then(|bodies| choose_body(file, part, bodies)) {
                found.bodies.insert(part.span.start, body.span.clone());
                found.parts.entry(body.span.start).or_default().push(part.span.clone());
            }
        }
        found
    }

    pub fn body_of(&self, part: u64) -> Option<Span> {
        self.bodies.get(&part).cloned()
    }

    pub fn parts_of(&self, body: u64) -> Vec<Span> {
        self.parts.get(&body).cloned().unwrap_or_default()
    }
}

/// `f` for `f.cold`. With a number it is a part under gcc 8, but under LLVM a function that `f` calls.
fn body_name<'a>(part: &Symbol<'a>, unwind: &Unwind) -> Option<&'a [u8]> {
    let name = part.name();
    name.strip_suffix(b".cold").or_else(|| {
        let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        name[..name.len() - digits].strip_suffix(b".cold.").filter(|_| unwind.begins_within_a_frame(part.span.start))
    })
}

/// Static functions of different files may share a name: then the jumps decide, or else the object file.
fn choose_body<'s, 'a>(file: &ElfFile, part: &Symbol, bodies: &[&'s Symbol<'a>]) -> Option<&'s Symbol<'a>> {
    if let [only] = bodies {
        return Some(only);
    }
    let leads_into = |from: &Span, to: &Span| exits(file, from).any(|target| to.contains(&target));
    let linked = bodies.iter().find(|body| leads_into(&body.span, &part.span));
    linked.or_else(|| bodies.iter().find(|body| body.object_file == part.object_file)).copied()
}

fn exits(file: &ElfFile, span: &Span) -> impl Iterator<Item = u64> + use<> {
    let targets = file.arch.jump_targets(ElfAddress(span.start), file.bytes_in(span).unwrap_or_default());
    targets.into_iter().map(|target| target.0)
}

/// In a stripped file a part has only its unwind entry, as a static function has.
impl Layout<'_> {
    /// Adds the parts that a function's jumps lead to, and says whether there were any.
    pub fn add_unnamed_cold_parts(&self, extent: &mut Extent, targets: impl Iterator<Item = u64>) -> bool {
        let known = extent.cold.len();
        for target in targets {
            if !extent.contains(target)
                && let Some((part, Evidence::UnwindEntry)) = self.piece_at(target)
                && self.is_part_of(&extent.body, &part, target)
            {
                extent.cold.push(part);
            }
        }
        extent.cold.len() > known
    }

    /// A tail call also jumps to another entry, but to one that starts without a frame and never jumps back.
    fn is_part_of(&self, body: &Span, part: &Span, target: u64) -> bool {
        if self.unwind.begins_within_a_frame(body.start) || !self.unwind.starts_at(body.start) {
            return false;
        }
        if self.unwind.begins_within_a_frame(part.start) {
            return !self.is_in_linkage_table(part.start);
        }
        let first_way_back = || exits(self.file, part).filter(|back| body.contains(back)).min();
        target == part.start
            && !self.variants().contains_key(&part.start)
            && first_way_back().is_some_and(|back| back != body.start)
    }

    /// The function that an unnamed piece is a part of, if the piece jumps back to it.
    pub(super) fn body_rejoined_by(&self, piece: &Span) -> Option<Span> {
        let mut bodies: Vec<Span> = exits(self.file, piece)
            .filter_map(|back| self.piece_at(back).map(|(body, _)| body).filter(|body| body.start != back))
            .collect();
        bodies.dedup();
        bodies.into_iter().find(|body| {
            exits(self.file, body).any(|target| piece.contains(&target) && self.is_part_of(body, piece, target))
        })
    }
}
