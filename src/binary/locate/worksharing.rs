//! OpenMP's shared loops. The compiler replaces their `for` with a loop over one thread's share, which clang puts on
//! the pragma's line or the loop's, and gcc on none. Here they get the line of the `for` back.

use std::collections::BTreeSet;

use super::evidence::{Evidence, Position};
use super::range::LineRange;
use super::view::View;
use crate::binary::Symbol;
use crate::binary::debug_info::FileLine;
use crate::binary::names::outlined_from;

/// How far before its body's first statement a loop's header may begin.
const LONGEST_HEADER: u32 = 3;

pub fn restore_loop_lines(evidence: &Evidence, ranges: &mut [Option<LineRange>]) {
    let (view, graph) = (evidence.view, evidence.view.graph);
    let clang = clang_pragmas(view);
    let gcc = if clang.is_empty() { Gcc::detect(evidence, ranges) } else { None };
    if clang.is_empty() && gcc.is_none() {
        return;
    }
    let next_chunk = |name: &str| {
        name.starts_with("__kmpc_dispatch_next") || name.starts_with("GOMP_loop_") && name.ends_with("_next")
    };
    let fetchers: Vec<_> =
        runtime_calls(view, next_chunk).map(|call| graph.blocks[graph.block_of(call)].innermost).collect();
    for index in (0..ranges.len()).rev() {
        let Some(range) = ranges[index] else { continue };
        let children = (index + 1..ranges.len()).filter(|&child| graph.loops[child].parent == Some(index));
        let inner = children.filter_map(|child| ranges[child]).filter(|inner| inner.is_beside(&range));
        let inner = inner.map(|inner| inner.exit).min();
        let beside = || clang.iter().filter(|pragma| (pragma.scope, pragma.place.0) == (range.owner, range.file));
        let header = match &gcc {
            // The loop that fetches chunks is no loop of the source: it joins the one that it serves.
            _ if inner.is_some() && fetchers.contains(&Some(index)) => inner,
            Some(gcc) => {
                let is_outermost = graph.loops[index].parent.is_none_or(|up| fetchers.contains(&Some(up)));
                let is_known = range.is_known && !(is_outermost && gcc.has_borrowed_test(range, inner));
                gcc.header(index, LineRange { is_known, ..range }, inner)
            }
            None if !range.is_known && graph.loops[index].parent.is_some_and(|up| fetchers.contains(&Some(up))) => {
                beside().map(|pragma| pragma.header).filter(|&header| header <= range.first).max()
            }
            None => beside()
                .find(|pragma| (pragma.place.1..=pragma.header).contains(&range.exit))
                .map(|pragma| pragma.header),
        };
        if let Some(line) = header.filter(|&line| line <= range.last) {
            ranges[index] = Some(LineRange { first: line, exit: line, is_known: true, ..range });
        }
    }
}

fn runtime_calls<'v>(view: &'v View, wanted: impl Fn(&str) -> bool + 'v) -> impl Iterator<Item = usize> + 'v {
    (view.function.callees.iter())
        .filter(
            move |callee| matches!(&callee.symbol, Symbol::Plain(name) | Symbol::PltStub(Some(name)) if wanted(name)),
        )
        .flat_map(|callee| &callee.calls)
        .filter_map(|&call| view.graph.instruction_at(call))
}

/// A `#pragma omp for` under clang, and the line of its loop.
struct Pragma {
    scope: u32,
    place: FileLine,
    header: u32,
}

/// The call that asks the runtime for a share has the pragma's line, and the bounds that it passes have the loop's.
/// A call that asks for chunks may have the loop's line itself.
fn clang_pragmas(view: &View) -> Vec<Pragma> {
    let pragma = |call: usize, is_chunked: bool| {
        let (scope, place @ FileLine(file, line)) = (view.origins[call].scope, view.origins[call].place?);
        let setup = view.graph.blocks[view.graph.block_of(call)].instructions.start..call;
        let bounds = setup
            .filter_map(|other| view.place_in(other, scope))
            .filter(|other| other.0 == file && other.1 > line)
            .max();
        Some(match bounds {
            Some(FileLine(_, header)) => Pragma { scope, place, header },
            None if is_chunked => Pragma { scope, place: FileLine(file, line.saturating_sub(1)), header: line },
            None => Pragma {
                scope,
                place,
                header: view.lines_with_code(scope, file, line.checked_add(1)?..u32::MAX).next()?,
            },
        })
    };
    let fixed = runtime_calls(view, |name| name.starts_with("__kmpc_for_static_init")).map(|call| pragma(call, false));
    let chunked = runtime_calls(view, |name| name.starts_with("__kmpc_dispatch_init")).map(|call| pragma(call, true));
    fixed.chain(chunked).flatten().collect()
}

/// gcc leaves a shared loop's header nothing but the mark of its counter's declaration, and in Fortran not that.
struct Gcc<'g> {
    evidence: &'g Evidence<'g>,
    measured: Vec<Option<LineRange>>,
    pragmas: BTreeSet<FileLine>,
    /// The marked statements that are in no loop.
    declarations: BTreeSet<Position>,
}

impl<'g> Gcc<'g> {
    fn detect(evidence: &'g Evidence, ranges: &[Option<LineRange>]) -> Option<Self> {
        let (view, graph) = (evidence.view, evidence.view.graph);
        let is_region = matches!(&view.function.symbol, Symbol::Plain(raw) if outlined_from(raw).is_some());
        let calls: Vec<usize> = runtime_calls(view, |name| name == "omp_get_num_threads").collect();
        if !is_region && calls.is_empty() && runtime_calls(view, |name| name.starts_with("GOMP_loop_")).next().is_none()
        {
            return None;
        }
        // Where there are marks, these calls inherit the line of the statement before them.
        let calls = calls.into_iter().filter(|_| evidence.statements.is_empty());
        let entry = graph.instruction_at(view.function.code.entry).filter(|_| is_region);
        let pragmas = calls.chain(entry).filter_map(|instruction| view.origins[instruction].place).collect();
        let mut declarations: BTreeSet<Position> = evidence.statements.iter().copied().collect();
        for block in graph.blocks.iter().filter(|block| block.innermost.is_some()) {
            for statement in evidence.statements_in(block.instructions.clone()) {
                declarations.remove(&statement);
            }
        }
        Some(Self { evidence, measured: ranges.to_vec(), pragmas, declarations })
    }

    /// The test of a shared loop around a nest has no line, and so seems to have that of the inner loop before it.
    /// Its own line is then between a pragma and that one.
    fn has_borrowed_test(&self, range: LineRange, inner: Option<u32>) -> bool {
        let mut above = range.exit.saturating_sub(LONGEST_HEADER + 1)..range.exit.saturating_sub(1);
        inner == Some(range.exit) && above.any(|line| self.pragmas.contains(&FileLine(range.file, line)))
    }

    /// The header's line for a loop that has no test of its own. `inner` is the first line of the loops within it.
    fn header(&self, index: usize, range: LineRange, inner: Option<u32>) -> Option<u32> {
        let view = self.evidence.view;
        let code_in = |lines| view.lines_with_code(range.owner, range.file, lines);
        let is_pragma = |line| self.pragmas.contains(&FileLine(range.file, line));
        if range.is_known && !is_pragma(range.exit) {
            return None;
        }
        let own_first =
            if is_pragma(range.first) { code_in(range.first.checked_add(1)?..u32::MAX).next()? } else { range.first };
        let body = self.first_of_any_version(index, range, own_first).min(inner.unwrap_or(u32::MAX));
        let above = body.checked_sub(1).filter(|&above| above > 0)?;
        let declares = |line| {
            self.declarations
                .range((FileLine(range.file, line), 0)..=(FileLine(range.file, line), u32::MAX))
                .next()
                .is_some()
        };
        let ends_another_loop =
            self.measured.iter().flatten().any(|other| other.is_beside(&range) && other.last == above);
        if is_pragma(above) || ends_another_loop || (declares(body) && !declares(above)) {
            return Some(body);
        }
        // A comment or a brace may stand between the header and the body, and a pragma always before the header.
        let window = (body.saturating_sub(LONGEST_HEADER)..body).rev().take_while(|&line| !is_pragma(line));
        let marked = window.skip_while(|&line| !declares(line)).take_while(|&line| declares(line)).last();
        let marked = marked.filter(|&line| declares(above) || code_in(line..body).next().is_none());
        // gfortran puts a pragma on its last line, so the loop is on the next.
        let after_pragma = code_in(0..body).next_back().filter(|&line| view.debug.is_fortran() && is_pragma(line));
        Some(
            marked
                .or(after_pragma.map(|line| line + 1).filter(|_| view.graph.loops[index].parent.is_none()))
                .unwrap_or(above),
        )
    }

    /// A version of the loop from which gcc removed a branch may lack the body's first statements.
    fn first_of_any_version(&self, index: usize, own: LineRange, first: u32) -> u32 {
        let loops = &self.evidence.view.graph.loops;
        let siblings = self.measured.iter().zip(loops).filter(|(_, other)| other.parent == loops[index].parent);
        let versions = siblings.filter_map(|(range, _)| *range).filter(|other| {
            !other.is_known
                && other.is_beside(&own)
                && other.first != own.first
                && (other.first..=other.last).contains(&first)
        });
        versions.map(|other| other.first).min().unwrap_or(first)
    }
}
