//! Directives that are tried on copies of the sources, and offered as a patch if they gain.

mod directive;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::built::{Built, Family, is_fortran};
use super::candidates::Candidates;
use super::evidence::unit;
use super::ledger::Ledger;
use super::recipe::{Change, Files, Recipe};
use super::remarks::HotLoop;
use super::search::{LEAST_GAIN, Trials, gain};
use crate::advise::Advice;
use crate::anatomy::ChainKind;
use crate::report::base_name;
use crate::session::StoredRun;
use crate::store::{PATCH, Patch};
use directive::Clauses;

const SIMD: &str = "-fopenmp-simd";
const MOST_LOOPS: usize = 4;

/// A line to put before a loop.
#[derive(Clone)]
struct Edit {
    path: PathBuf,
    line: u32,
    directive: String,
}

/// `None` if no directive is both safe and surely faster than the `winner`.
pub fn search(ledger: &mut Ledger, candidates: &Candidates, winner: &Recipe) -> anyhow::Result<Option<Patch>> {
    let Some(run) = ledger.runs(winner).last() else { return Ok(None) };
    let (path, is_worth_a_trace) = (run.directory.path().to_owned(), !edits(run, candidates, winner, false).is_empty());
    if !is_worth_a_trace || !ledger.has_time() {
        return Ok(None);
    }
    let sampled = ledger.measured(winner).clone();
    let (Ok(built), limit) = (ledger.build(&sampled)?, 2 * ledger.run_limit()) else { return Ok(None) };
    let traced = ledger.bench.trace(winner, &built, limit, &path)?;

    let (mut best, mut kept) = (winner.clone(), Vec::<Edit>::new());
    for edit in edits(&traced, candidates, winner, true).into_iter().take(MOST_LOOPS) {
        let more = [kept.clone(), vec![edit]].concat();
        let recipe = with_edits(winner, &more, &ledger.bench.scratch.0)?;
        ledger.run(&recipe)?;
        if gain(ledger, [&best, &recipe]).is_some_and(|gain| gain >= LEAST_GAIN) {
            (best, kept) = (recipe.clone(), more);
        }
        ledger.settle(&recipe, &best)?;
    }
    let Some(speedup) = (best != *winner).then(|| ledger.confirm([winner, &best])).transpose()?.flatten() else {
        return Ok(None);
    };
    let flag = best
        .files_with(SIMD)
        .map(|files| format!(", and add {SIMD} to your build's own flags for {files}"))
        .unwrap_or_default();
    let here = std::env::current_dir()?;
    let holds_all = |folder: &&Path| kept.iter().all(|edit| edit.path.starts_with(folder));
    let root = here.ancestors().find(holds_all).unwrap_or(&here);
    let place = if root == here { String::new() } else { format!(" in {}", root.display()) };
    let change = format!(
        "Apply {PATCH}{place} with `patch -p1`{flag}. It promises that the iterations are independent. A trace saw no \
         dependence, but it sees only a sample of the iterations: you must know that no call of the loop has one."
    );
    Ok(Some(Patch { speedup, change, diff: diff(&kept, root)? }))
}

/// For the hot loops that could take a directive. Only a run that `is_traced` shows that none has a dependence.
fn edits(run: &StoredRun, candidates: &Candidates, recipe: &Recipe, is_traced: bool) -> Vec<Edit> {
    let profile = run.profile();
    let advice = Advice::with_llvm_mca(&profile, None);
    let loops = HotLoop::all(&profile, &advice, &candidates.built);
    let is_independent = |hot: &&HotLoop| {
        let seen = hot.analysis.observed.as_ref();
        seen.is_some_and(|seen| !seen.keeps_a_stored_value && seen.dependences.as_ref().is_some_and(Vec::is_empty))
    };
    loops
        .iter()
        .filter(|hot| !is_traced || is_independent(hot))
        .filter_map(|hot| edit(hot, candidates, recipe))
        .collect()
}

fn edit(hot: &HotLoop, candidates: &Candidates, recipe: &Recipe) -> Option<Edit> {
    let (Built { sources, .. }, anatomy) = (&candidates.built, &hot.analysis.anatomy);
    let name = unit(hot.function).filter(|&name| name == base_name(&hot.source.file))?;
    let (source, line) = (&sources[name], hot.source.first_line);
    let clauses = Clauses::of(&fs::read_to_string(&source.path).ok()?, line, is_fortran(name))?;
    let has_sum = !anatomy.chains.is_empty();
    let fits = anatomy.chains.iter().all(|chain| chain.kind == ChainKind::Reduction)
        && anatomy.mix.calls < 0.01
        && has_sum == clauses.reduces()
        && (has_sum && candidates.can_compare || !has_sum && hot.is_scalar());
    let optimises = recipe.files_with("-O3").is_some_and(|files| files.has(name)) || source.has("-O3");
    let directive = match (is_fortran(name), candidates.family(recipe, name)) {
        (true, _) => format!("!$omp simd{clauses}"),
        (_, Family::Gcc) if !has_sum && optimises => "#pragma GCC ivdep".to_owned(),
        (_, Family::Clang) if !has_sum => "#pragma clang loop vectorize(assume_safety)".to_owned(),
        _ => format!("#pragma omp simd{clauses}"),
    };
    fits.then(|| Edit { path: source.path.clone(), line, directive })
}

/// By path: its text, and its text with the edits.
fn applied(edits: &[Edit]) -> std::io::Result<BTreeMap<&Path, [String; 2]>> {
    let mut files = BTreeMap::new();
    for path in edits.iter().map(|edit| edit.path.as_path()) {
        let (old, mut new) = (fs::read_to_string(path)?, String::new());
        // In Fortran's fixed form a directive starts in the first column.
        let is_fixed = path
            .extension()
            .is_some_and(|ending| ["f", "for", "f77"].iter().any(|fixed| ending.eq_ignore_ascii_case(fixed)));
        for (number, text) in (1..).zip(old.split_inclusive('\n')) {
            if let Some(edit) = edits.iter().find(|edit| edit.path == path && edit.line == number) {
                let indent = if is_fixed { "" } else { &text[..text.len() - text.trim_start().len()] };
                new += &format!("{indent}{}{}", edit.directive, if text.ends_with("\r\n") { "\r\n" } else { "\n" });
            }
            new += text;
        }
        files.insert(path, [old, new]);
    }
    Ok(files)
}

fn with_edits(winner: &Recipe, edits: &[Edit], scratch: &Path) -> anyhow::Result<Recipe> {
    let name_of = |edit: &Edit| edit.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut changes = Vec::new();
    for (path, [_, text]) in applied(edits)? {
        let copy = tempfile::tempdir_in(scratch)?.keep().join(path.file_name().unwrap_or_default());
        fs::write(&copy, text)?;
        let own = edits.iter().filter(|edit| edit.path == path);
        let name =
            Vec::from_iter(own.map(|edit| format!("{} at {}:{}", edit.directive, name_of(edit), edit.line))).join(", ");
        changes.push(Change::Patched { original: path.to_owned(), copy, name });
    }
    let with_simd = edits.iter().filter(|edit| edit.directive.contains("omp simd")).map(name_of).collect();
    changes.extend(
        Some(Files::Only(with_simd))
            .filter(|files| *files != Files::Only([].into()))
            .map(|files| Change::Flags(SIMD, files)),
    );
    Ok(winner.with(&changes))
}

/// For `patch -p1` and `git apply` in `root`. The tab ends a name that has spaces.
fn diff(edits: &[Edit], root: &Path) -> anyhow::Result<String> {
    let mut all = String::new();
    for (path, [old, new]) in applied(edits)? {
        let name = path.strip_prefix(root)?.display();
        all += &similar::TextDiff::from_lines(&old, &new)
            .unified_diff()
            .header(&format!("a/{name}\t"), &format!("b/{name}\t"))
            .to_string();
    }
    Ok(all)
}
