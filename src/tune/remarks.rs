//! The compiler's own reason for each hot loop that stays scalar.

use std::ops::RangeInclusive;

use super::built::Built;
use super::evidence::unit;
use crate::advise::Advice;
use crate::anatomy::{LoopAnalysis, Role};
use crate::binary::{LoopSource, Name};
use crate::profile::{Function, Loop, Profile};
use crate::report::base_name;
use crate::store::ScalarLoop;

/// Of the wall time.
const LEAST_SHARE: f64 = 0.03;

const NAMES_A_LOOP: &str = "couldn't vectorize loop";
const NO_TYPE: &str = "no vectype";

/// Words of gcc's and clang's remarks, and what they mean. The first that fits counts.
const MEANINGS: [(&[&str], &str); 9] = [
    (&["clobbers memory", "call instruction", "library call", "function call"], "it calls a function"),
    (
        &["number of iterations", "number of loop iterations", "early exit", "latch block"],
        "its trip count is not known when it starts",
    ),
    (&["control flow", "switch statement"], "it has a branch"),
    (&["reorder floating-point", "unsafe fp math"], "it may not take the sum in another order"),
    (&["unsupported use", "identified as reduction", "phi"], "one iteration hands a value to the next"),
    (&["alias", "array bounds", "reorder memory"], "its arrays may overlap"),
    (&["dependen"], "an iteration may use what another writes"),
    (&["access pattern", "gather", "scatter", "data ref", "strided"], "it cannot load or store the data as vectors"),
    (&["cost", "profitable", "beneficial"], "it expects no gain"),
];

/// An innermost loop of a file that the build compiles, with enough time to matter.
pub struct HotLoop<'a> {
    pub function: &'a Function<'a>,
    pub row: &'a Loop,
    pub source: &'a LoopSource,
    pub analysis: &'a LoopAnalysis,
}

impl HotLoop<'_> {
    /// Hottest first, and one for each source loop.
    pub fn all<'a>(profile: &'a Profile, advice: &'a Advice, built: &Built) -> Vec<HotLoop<'a>> {
        let mut all = Vec::<HotLoop>::new();
        for (function, index) in profile.hot_loops() {
            let (function, row) = (&profile.functions[function], &profile.functions[function].loops[index]);
            let (Some(source), Some(analysis)) = (&row.shape.source, advice.analysis(row)) else { continue };
            let is_wanted = row.metrics.exclusive_wall_s >= LEAST_SHARE * profile.wall_s
                && unit(function).is_some_and(|name| built.sources.contains_key(name))
                && function.loops.iter().all(|other| other.shape.parent != Some(index))
                && !matches!(analysis.anatomy.role, Role::Peel | Role::Remainder)
                && all
                    .iter()
                    .all(|other| (&other.source.file, other.source.first_line) != (&source.file, source.first_line));
            all.extend(is_wanted.then_some(HotLoop { function, row, source, analysis }));
        }
        all
    }

    pub fn is_scalar(&self) -> bool {
        self.analysis.anatomy.lanes == Some(1)
    }

    /// gcc gives no instruction the line of an OpenMP loop's `for`. It lies between the loop before and the body.
    fn lines_of_its_head(&self) -> Option<RangeInclusive<u32>> {
        let (file, body) = (&self.source.file, self.source.first_line);
        let declared = self.source.owner_declaration.as_ref().filter(|declared| declared.file == *file)?;
        let others = self.function.loops.iter().filter_map(|other| other.shape.source.as_ref());
        let lines = others.filter(|other| other.file == *file).flat_map(|other| [other.first_line, other.last_line]);
        let before = lines.filter(|&line| line < body).fold(declared.line, u32::max);
        Name::is_openmp_region(&self.function.short_name).then_some(before + 1..=body)
    }

    pub fn place(&self) -> String {
        format!("{}:{}", base_name(&self.source.file), self.source.first_line)
    }
}

pub fn scalar_loops(loops: &[HotLoop], wall_s: f64, remarks: &str) -> Vec<ScalarLoop> {
    let describe = |hot: &HotLoop| ScalarLoop {
        function: hot.source.owner.clone(),
        place: hot.place(),
        wall_pct: 100.0 * hot.row.metrics.exclusive_wall_s / wall_s,
        reason: match hot.analysis.anatomy.role {
            Role::Fallback => Some(
                "The compiler made a vector version too, which is skipped when arrays overlap or the loop is short."
                    .to_owned(),
            ),
            _ => {
                let file = base_name(&hot.source.file);
                reason(remarks, file, hot.source.first_line..=hot.source.last_line)
                    .or_else(|| reason_of_the_last(remarks, file, hot.lines_of_its_head()?))
            }
        },
    };
    loops.iter().filter(|hot| hot.is_scalar()).map(describe).collect()
}

/// As `a.c:9:27: missed: not vectorized: …` of gcc's and `a.c:9:27: remark: … [-Rpass…]` of clang's. The text of
/// gcc's internal remarks begins with a space.
fn parse(line: &str) -> Option<(&str, u32, &str)> {
    let (place, text) = line.split_once(": missed: ").or_else(|| line.split_once(": remark: "))?;
    let mut parts = place.rsplitn(3, ':').skip(1);
    let (number, file) = (parts.next()?.parse().ok()?, parts.next()?);
    Some((base_name(file), number, text.split(" [-Rpass").next()?.trim_end()))
}

/// A sentence. clang puts the remarks on an OpenMP loop at its directive.
fn reason(remarks: &str, file: &str, lines: RangeInclusive<u32>) -> Option<String> {
    let before = lines.start().saturating_sub(1);
    let at_directive = || reason_within(remarks, file, before..=before).filter(|found| found.starts_with("clang"));
    reason_within(remarks, file, lines).or_else(at_directive)
}

/// For the last loop that gcc names on these lines.
fn reason_of_the_last(remarks: &str, file: &str, lines: RangeInclusive<u32>) -> Option<String> {
    let named = remarks.lines().filter_map(parse).filter(|&(name, _, text)| name == file && text == NAMES_A_LOOP);
    let last = named.map(|(_, number, _)| number).filter(|number| lines.contains(number)).max()?;
    reason_within(remarks, file, last..=last)
}

/// gcc names the loop in one remark, and gives its reason in the next, at a statement that may be inlined.
fn reason_within(remarks: &str, file: &str, lines: RangeInclusive<u32>) -> Option<String> {
    let (mut follows_its_name, mut first_call, mut internal) = (false, None, Vec::new());
    for (name, number, text) in remarks.lines().filter_map(parse) {
        let is_here = name == file && lines.contains(&number);
        match text {
            _ if text.starts_with(' ') => internal.extend(is_here.then_some(text.trim_start())),
            NAMES_A_LOOP => follows_its_name = is_here,
            "loop not vectorized" => {}
            _ if text.contains("nested loop") || text.contains("outer") => {
                (follows_its_name, internal) = (false, vec![])
            }
            _ if follows_its_name && text.contains(NO_TYPE) => {
                return Some(sentence("gcc", first_failure(&internal).unwrap_or(text)));
            }
            _ if follows_its_name => return Some(sentence("gcc", text)),
            _ if is_here && text.starts_with("statement clobbers memory") => _ = first_call.get_or_insert(text),
            _ if is_here && (text.starts_with("loop not vectorized") || text.contains("vectorization is not")) => {
                return Some(sentence("clang", text));
            }
            _ => {}
        }
    }
    first_call.map(|text| sentence("gcc", text))
}

/// gcc tries ever smaller vectors and reports its last failure, which is mostly that one element fills the vector.
/// The reason is the last internal remark of an earlier try.
fn first_failure<'a>(internal: &[&'a str]) -> Option<&'a str> {
    internal.iter().copied().take_while(|text| !text.starts_with("bad ") && !text.contains(NO_TYPE)).last()
}

fn sentence(compiler: &str, text: &str) -> String {
    let text = text.split_once("not vectorized").map_or(text, |(_, reason)| reason.trim_start_matches([':', ',']));
    // What follows is the compiler's intermediate code, or its advice.
    let words = text.split([':', ';']).next().unwrap_or(text).split(". ").next().unwrap_or(text);
    let words = [" *", " between ", " (--"].iter().fold(words, |words, end| words.split(end).next().unwrap_or(words));
    let words = words.trim().trim_end_matches('.');
    let fits = |(signs, _): &&(&[&str], &str)| signs.iter().any(|sign| words.to_lowercase().contains(sign));
    match MEANINGS.iter().find(fits) {
        Some((_, meaning)) => format!("{compiler} made no vectors because {meaning} (\"{words}\")."),
        None => format!("{compiler} made no vectors, and says: \"{words}\"."),
    }
}

#[test]
fn a_loop_gets_the_remark_at_its_own_lines_in_plain_words() {
    let remarks = "\
src/a.c:4:23: missed: couldn't vectorize loop
src/a.c:4:23: missed: not vectorized: multiple nested loops.
src/a.c:5:27: missed: couldn't vectorize loop
src/a.h:2:10: missed: not vectorized: no vectype for stmt: _4 = *_3;
src/a.c:9:27: missed: couldn't vectorize loop
src/a.c:9:27: missed: not vectorized: control flow in loop.
b.c:9:5: remark: loop not vectorized [-Rpass-missed=loop-vectorize]
b.c:10:13: remark: loop not vectorized: cannot prove it is safe to reorder floating-point operations; allow it [-Rpass-analysis=loop-vectorize]";
    let of = |file, lines| reason(remarks, file, lines);
    assert!(of("a.c", 4..=6).is_some_and(|text| text.ends_with("and says: \"no vectype for stmt\".")));
    assert_eq!(
        of("a.c", 9..=11).as_deref(),
        Some("gcc made no vectors because it has a branch (\"control flow in loop\").")
    );
    assert!(
        of("b.c", 9..=10).is_some_and(|text| text.starts_with("clang made no vectors because it may not take the sum"))
    );
    assert_eq!(of("b.c", 4..=6), None);
}

#[test]
fn clangs_reason_for_an_openmp_loop_is_at_its_directive() {
    let remarks = "a.c:7:1: remark: loop not vectorized: cannot identify array bounds [-Rpass-analysis=loop-vectorize]";
    assert!(reason(remarks, "a.c", 8..=9).is_some_and(|found| found.contains("may overlap")));
    assert_eq!(reason(remarks, "a.c", 9..=9), None);
}

#[test]
fn gccs_reason_for_an_openmp_loop_is_at_the_last_head_before_its_body() {
    let remarks = "\
a.c:8:3: missed: couldn't vectorize loop
a.h:2:13: missed: not vectorized: complicated access pattern.
a.c:4:3: missed: couldn't vectorize loop
a.c:4:3: missed: not vectorized: control flow in loop.";
    assert!(reason_of_the_last(remarks, "a.c", 2..=12).is_some_and(|found| found.contains("access pattern")));
    assert_eq!(reason_of_the_last(remarks, "a.c", 9..=12), None);
}

#[test]
fn gccs_reason_is_not_that_its_smallest_vectors_hold_one_element() {
    let ending = "\
a.c:7:9: missed:   not vectorized: no vectype for stmt: _5 = *_4;
a.c:6:14: missed:  bad data references.
a.c:6:14: missed: couldn't vectorize loop
a.c:7:9: missed: not vectorized: no vectype for stmt: _5 = *_4;";
    let of =
        |first_try: &str| reason(&format!("a.c:2:1: missed:   step unknown.\n{first_try}\n{ending}"), "a.c", 6..=7);
    let carried = "\
a.c:7:9: missed:   not vectorized, possible dependence between data-refs *_4 and *_7
a.c:6:14: missed:  bad data dependence.";
    assert!(of(carried).is_some_and(|text| text.ends_with("what another writes (\"possible dependence\").")));
    let overlap = "a.c:6:14: missed:   number of versioning for alias run-time tests exceeds 10 (--param vect-max)";
    assert!(of(overlap).is_some_and(|text| text.contains("may overlap") && text.ends_with("exceeds 10\").")));
}
