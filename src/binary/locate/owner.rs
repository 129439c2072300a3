//! Which of the functions inlined around a loop wrote it.

use rustc_hash::FxHashMap;

use super::evidence::Evidence;
use super::exits::MachineLoop;
use super::view::{Origin, View};

/// The deepest scopes that hold a loop's exit tests and nearly all of its instructions.
#[derive(Clone, Copy, Default)]
pub struct Holders {
    pub any: u32,
    /// Outside system headers and packages.
    pub user: Option<u32>,
    /// The one that the loop stands in, unless it only drives other code.
    pub owner: u32,
}

pub fn choose(evidence: &Evidence, machine_loop: &MachineLoop, tests: &[Origin]) -> Holders {
    let view = evidence.view;
    if view.scopes.len() == 1 {
        return Holders::default();
    }
    let origins = machine_loop.instructions.iter().map(|&instruction| view.origins[instruction]);
    let all: Vec<Origin> = origins.filter(|origin| origin.place.is_some()).collect();
    let (held, tests_held) = (count_by_scope(view, &all), count_by_scope(view, tests));
    // In a short loop a few strays are a large share. They are copies and sums, whereas the body of
    // `while (next()) total += x` is work, however little there is of it beside the inlined `next`.
    let works_outside = |scope: u32| {
        let mut outside = machine_loop.instructions.iter().copied().filter(|&instruction| {
            view.origins[instruction].place.is_some() && view.frames(instruction).all(|frame| frame.scope != scope)
        });
        outside.any(|instruction| evidence.is_anchored(instruction) || evidence.computes(instruction))
    };
    let holds = |scope: u32, count: usize| {
        tests_held.get(&scope).copied().unwrap_or(0) == tests.len()
            && (count * 10 >= all.len() * 9 || (count * 5 >= all.len() * 3 && !works_outside(scope)))
    };
    let users =
        || held.iter().map(|(&scope, &count)| (scope, count)).filter(|&(scope, _)| view.scopes[scope as usize].is_user);
    let holders: Vec<u32> =
        held.iter().filter(|&(&scope, &count)| holds(scope, count)).map(|(&scope, _)| scope).collect();
    let user = holders.iter().copied().filter(|&scope| view.scopes[scope as usize].is_user).max();
    // A library's loop that was not inlined into the user's function may still have the user's closure as its body.
    let body = || {
        let heaviest = users().max_by_key(|&(scope, count)| (count, std::cmp::Reverse(scope)));
        heaviest.filter(|&(_, count)| count * 8 >= all.len()).map(|(scope, _)| scope)
    };
    Holders { any: holders.into_iter().max().unwrap_or(0), user, owner: user.or_else(body).unwrap_or(0) }
}

fn count_by_scope(view: &View, origins: &[Origin]) -> FxHashMap<u32, usize> {
    let mut counts = FxHashMap::default();
    for run in origins.chunk_by(|a, b| a.scope == b.scope) {
        for frame in view.outwards(run[0]) {
            *counts.entry(frame.scope).or_default() += run.len();
        }
    }
    counts
}
