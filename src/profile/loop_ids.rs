//! The ids of a run's loops: from 1 in the order of the report, or as `loopscope loops` numbers each file's.

use super::Nesting;
use super::places::FunctionPlace;
use crate::store::{ModuleKind, Run};

/// A library's ids begin at a multiple of this, so that none occurs twice in a run.
pub const IDS_OF_A_FILE: usize = 1_000_000;

/// Beside files that were numbered, the loops of any other count on from here.
const BEFORE_THE_REST: usize = 900_000;

/// For each of the function's loops. `last_id` counts through the loops of the run that need an id of its own.
pub fn of(run: &Run, place: &FunctionPlace, last_id: &mut usize) -> Vec<usize> {
    let nesting = Nesting::of(&place.loops);
    let files = &run.code.loops_before;
    let mut ids = nesting.number(last_id);
    if let Some(mut before) = in_file(run, place) {
        ids = nesting.number(&mut before);
    } else if !files.is_empty() {
        ids.iter_mut().for_each(|id| *id += BEFORE_THE_REST);
    }
    ids
}

fn in_file(run: &Run, place: &FunctionPlace) -> Option<usize> {
    let (files, path) = (&run.code.loops_before, place.module?.path().to_string_lossy());
    let before = *files.get(&*path)?.get(&place.structure.as_ref()?.code.code.entry)?;
    let mut executables = run.recording.modules.iter().filter(|module| module.kind == ModuleKind::Executable);
    let first = executables.find(|module| files.contains_key(&*module.path().to_string_lossy()));
    let number = match first.is_some_and(|first| first.path().to_string_lossy() == path) {
        true => 0,
        false => 1 + files.keys().position(|known| *known == path)?,
    };
    (before < BEFORE_THE_REST - place.loops.len().min(BEFORE_THE_REST)).then(|| number * IDS_OF_A_FILE + before)
}
