//! Which of the functions inlined around a loop wrote it.

use rustc_hash::FxHashMap;

use super::view::{LoopView, View};

/// The deepest scope of the user's that holds the loop's exit tests and nearly all of its instructions.
pub fn choose(view: &View, machine_loop: &LoopView) -> u32 {
    if view.scopes.len() == 1 {
        return 0;
    }
    let located = |instructions: &[usize]| -> Vec<usize> {
        instructions.iter().copied().filter(|&instruction| view.origins[instruction].place.is_some()).collect()
    };
    let (all, exits) = (located(&machine_loop.instructions), located(&machine_loop.exits));
    let (held, exits_held) = (count_by_scope(view, &all), count_by_scope(view, &exits));
    let holds = |scope: u32, count: usize| {
        exits_held.get(&scope).copied().unwrap_or(0) == exits.len() && count * 4 >= all.len() * 3
    };
    let users =
        || held.iter().map(|(&scope, &count)| (scope, count)).filter(|&(scope, _)| view.scopes[scope as usize].is_user);
    let holder = users().filter(|&(scope, count)| holds(scope, count)).map(|(scope, _)| scope).max();
    // A library's loop that was not inlined into the user's function may still have the user's closure as its body.
    let body = || {
        let heaviest = users().max_by_key(|&(scope, count)| (count, std::cmp::Reverse(scope)));
        heaviest.filter(|&(_, count)| count * 8 >= all.len()).map(|(scope, _)| scope)
    };
    holder.or_else(body).unwrap_or(0)
}

fn count_by_scope(view: &View, instructions: &[usize]) -> FxHashMap<u32, usize> {
    let mut counts = FxHashMap::default();
    for run in instructions.chunk_by(|&a, &b| view.origins[a].scope == view.origins[b].scope) {
        for frame in view.frames(run[0]) {
            *counts.entry(frame.scope).or_default() += run.len();
        }
    }
    counts
}
