//! Time that goes into page faults or into the allocator, at the user's code that causes it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ordered_float::OrderedFloat;

use super::{matters, of_the_run, parts_of, stack};
use crate::advise::Finding;
use crate::profile::{Category, Profile, RowId};

/// Of the wall time, for all places together.
const LEAST_SHARE: f64 = 0.05;

/// Fewer faults in a second of the kernel's time do not explain that time.
const FEWEST_FAULTS_A_SECOND: f64 = 50_000.0;

/// Faults that bring in so many times the most that the program was seen to hold are for the same data again.
/// It may have held more after the last look.
const AGAIN: f64 = 3.0;

/// Of the time, what a buffer that is kept saves.
const SAVED: f64 = 0.85;

const MOST_NAMED: usize = 3;

pub fn judge_faults(profile: &Profile) -> Option<Finding> {
    let (mut places, mut faults) = (BTreeMap::<RowId, f64>::new(), 0.0);
    for part in (0..profile.functions.len()).flat_map(|function| parts_of(profile, function)) {
        let Some((own, count)) = profile.metrics(part).exclusive_kernel.and_then(|own| Some((own, own.page_faults?)))
        else {
            continue;
        };
        if count > 0.0 && count >= FEWEST_FAULTS_A_SECOND * own.wall_s {
            faults += count;
            give_to_callers(profile, part, own.wall_s, &mut places);
        }
    }
    let (finding, wall_s, others) = at_costliest(profile, places)?;
    let recording = &profile.run.recording;
    let held = recording.recorders.iter().map(|recorder| recorder.resident_bytes).sum::<u64>() as f64;
    let touched = faults * recording.host.machine.page_bytes as f64;
    let is_again = held > 0.0 && touched > AGAIN * held;
    let (message, change) = match is_again {
        true => (
            "The program gives memory back and takes it again, and the kernel must clear each page anew.",
            "Allocate the buffers once and keep them. If they come from malloc, new or allocate, running with \
             MALLOC_TRIM_THRESHOLD_=4000000000 MALLOC_MMAP_MAX_=0 does the same."
                .to_owned(),
        ),
        false => (
            "The first touch of each page of fresh memory takes a page fault.",
            first_touch_cure(recording.host.machine.huge_pages.as_deref(), profile.workers()),
        ),
    };
    let holds = if held > 0.0 { format!(", and it holds {:.0} MB at most", held / 1e6) } else { String::new() };
    Some(Finding {
        message: message.to_owned(),
        evidence: format!(
            "About {faults:.0} page faults take {}. They bring in {:.0} MB{holds}.{others}",
            of_the_run(profile, wall_s),
            touched / 1e6
        ),
        change,
        gain_s: is_again.then(|| SAVED * wall_s * (1.0 - held / touched)),
        ..finding
    })
}

/// On huge pages, arrays of one size share cache sets. That can cost more than the faults did, and only a trial tells.
fn first_touch_cure(huge_pages: Option<&str>, workers: usize) -> String {
    let cures = [
        (huge_pages == Some("madvise")).then_some(
            "Huge pages take far fewer faults, but slow some loops: `loopscope tune -- COMMAND` times the program with \
             them, and keeps them only if they gain.",
        ),
        (workers > 1).then_some("Let each thread touch first the part that it works on."),
        Some("Use less fresh memory, as by giving a later phase the arrays of an earlier one."),
    ];
    Vec::from_iter(cures.into_iter().flatten()).join(" ")
}

pub fn judge_allocator(profile: &Profile) -> Option<Finding> {
    let mut places = BTreeMap::new();
    for (index, function) in
        profile.functions.iter().enumerate().filter(|(_, function)| *function.category() == Category::Memory)
    {
        give_to_callers(profile, (index, None), function.metrics.wall_s, &mut places);
    }
    let (finding, wall_s, others) = at_costliest(profile, places)?;
    matters(profile, wall_s, 2.0 * LEAST_SHARE).then(|| Finding {
        message: "Much of the time goes into allocating and freeing memory.".to_owned(),
        evidence: format!("The allocator takes {}.{others}", of_the_run(profile, wall_s)),
        change: "Allocate once outside the loop and use that memory again, reserve room in containers that grow, or keep small arrays on the stack.".to_owned(),
        ..finding
    })
}

/// The time stays with code that the user can change. That of other code goes to the nearest such callers, by its stacks.
fn give_to_callers(profile: &Profile, part: RowId, wall_s: f64, places: &mut BTreeMap<RowId, f64>) {
    let is_users = |&(function, _): &RowId| profile.can_change(profile.function(function));
    if is_users(&part) {
        *places.entry(part).or_default() += wall_s;
        return;
    }
    let frames = || profile.calls.frames.iter().filter(|frame| frame.code.is_some_and(|code| code.0 == part.0));
    let all_s: f64 = frames().map(|frame| frame.total_s).sum();
    for frame in frames().filter(|frame| frame.total_s > 0.0) {
        let caller = stack(profile, frame).filter_map(|above| above.code).find(is_users);
        *places.entry(caller.unwrap_or(part)).or_default() += wall_s * frame.total_s / all_s;
    }
    if all_s == 0.0 {
        *places.entry(part).or_default() += wall_s;
    }
}

/// With the time of all places, and a sentence on the others.
fn at_costliest(profile: &Profile, places: BTreeMap<RowId, f64>) -> Option<(Finding, f64, String)> {
    let mut places = Vec::from_iter(places);
    places.sort_by_cached_key(|place| Reverse(OrderedFloat(place.1)));
    let wall_s: f64 = places.iter().map(|(_, wall_s)| wall_s).sum();
    let (&(first, _), others) = places.split_first().filter(|_| matters(profile, wall_s, LEAST_SHARE))?;
    let function = profile.function(first.0);
    let finding = match (profile.can_change(function), first.0 < profile.functions.len()) {
        (true, true) => Finding::at(profile, first),
        (true, false) => Finding { lines: function.declaration().map(Into::into), ..Finding::default() },
        (false, _) => Finding::default(),
    };
    let name = |&((function, index), _): &(RowId, f64)| {
        let function = profile.function(function);
        let source = index.and_then(|index| function.loops[index].shape.source.as_ref());
        source.map_or_else(|| function.short_name.clone(), |at| format!("line {} in {}", at.first_line, at.owner))
    };
    let others = Vec::from_iter(
        others
            .iter()
            .filter(|(part, own_s)| *own_s >= 0.1 * wall_s && profile.can_change(profile.function(part.0)))
            .take(MOST_NAMED)
            .map(name),
    );
    let others =
        if others.is_empty() { String::new() } else { format!(" A part of that is for {}.", others.join(", ")) };
    Some((Finding { stake_s: Some(wall_s), ..finding }, wall_s, others))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn huge_pages_are_to_be_timed_and_only_where_a_program_can_ask_for_them() {
        assert!(first_touch_cure(Some("madvise"), 1).contains("loopscope tune"));
        for setting in [Some("always"), Some("never"), None] {
            assert!(!first_touch_cure(setting, 4).contains("Huge"));
        }
    }
}
