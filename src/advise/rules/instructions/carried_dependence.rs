//! A scalar loop that would be vectorised, but for a value that one iteration hands to a later one.

use super::hot_loop::{Diagnosis, HotLoop};
use super::not_vectorized::has_the_shape;
use crate::advise::rules::so_many;
use crate::anatomy::{Carried, Cause, Class};
use crate::store::DependenceKind;

/// Of the loop's time, for a recurrence to be worth a word.
const LEAST_CHAIN_SHARE: f64 = 0.4;

/// Of the traced iterations, all but the first of each burst and of each entry.
const ALWAYS: f64 = 0.95;

pub fn judge(hot: &HotLoop) -> Option<Diagnosis> {
    let seen = hot.observed.and_then(|observed| observed.dependences.as_deref()).unwrap_or_default();
    let nearest = |class| seen.iter().filter(|carried| carried.class == class).min_by_key(|carried| carried.distance);
    if let Some(carried) = nearest(Class::Recurrence) {
        return recurrence(hot, carried);
    }
    let lanes = hot.code.widening(&hot.target);
    if hot.code.is_vectorized || !has_the_shape(hot) || lanes < 2.0 || hot.is_too_short_for(lanes) {
        return None;
    }
    // In a loop that was unrolled by hand, no one statement is at fault.
    if hot.code.moving().any(|stream| stream.copies > hot.code.anatomy.unroll) {
        return None;
    }
    // What is computed ahead must not need anything else that the loop writes.
    let flows = |but: Option<&Carried>| {
        let is_other = |other: &&Carried| but.is_none_or(|but| (but.from, but.to) != (other.from, other.to));
        seen.iter().filter(|other| other.kind == DependenceKind::Flow).filter(is_other).count()
    };
    let is_traced = hot.observed.is_some_and(|observed| observed.dependences.is_some());
    let feeds_back = hot.code.moving().any(|stream| stream.feeds_back);
    let mut diagnosis = match (in_a_register(hot), nearest(Class::Backward), nearest(Class::Reread)) {
        (Some(diagnosis), ..) if flows(None) == 0 && (is_traced || !feeds_back) => diagnosis,
        _ if !hot.code.handed_on.is_empty() => return None,
        (_, Some(carried), _) if flows(Some(carried)) == 0 => backward(hot, carried)?,
        (_, None, Some(carried)) => reread(hot, carried),
        _ => return None,
    };
    // A loop that is split passes over its data twice.
    let passes = if nearest(Class::Backward).is_some() || !hot.code.handed_on.is_empty() { 2.0 } else { 1.0 };
    let (saves, caveat) = hot.saving_by_vectors(hot.speed_up_by_vectors(lanes) / passes)?;
    diagnosis.evidence += caveat;
    diagnosis.change += &format!(
        " The loop can then be vectorised{}.",
        hot.flags_for_vectors().map_or(String::new(), |how| format!(": {how}"))
    );
    Some(Diagnosis { saves, ..diagnosis })
}

fn array(hot: &HotLoop, index: usize) -> String {
    hot.array_at(index).unwrap_or("an array".to_owned())
}

fn seen(hot: &HotLoop, carried: &Carried) -> String {
    let iterations = hot.observed.map_or(0, |observed| observed.iterations);
    let percent = 100.0 * carried.frequency;
    format!("The trace saw that in {percent:.*} % of {iterations} iterations.", if percent < 1.0 { 2 } else { 0 })
}

fn recurrence(hot: &HotLoop, carried: &Carried) -> Option<Diagnosis> {
    let waits = hot.share(&[Cause::DependencyChain]) >= LEAST_CHAIN_SHARE && carried.cycles >= hot.code.longest_chain();
    waits.then(|| Diagnosis {
        message: format!(
            "The loop reads an element of {} that it wrote {} before, so it waits for that and cannot use wider vectors.",
            array(hot, carried.to),
            so_many(carried.distance.into(), "iteration")
        ),
        evidence: format!("{} {}", seen(hot, carried), hot.cost_of(&[Cause::DependencyChain])),
        change: "If it was meant to read the old values, write to another array. If not, work on several independent sequences in the same loop.".to_owned(),
        saves: None,
        instructions: vec![carried.from, carried.to],
    })
}

/// Merely to run the writing statement first would be wrong where the other reads the old value too.
fn compute_ahead(written: &str, used: &str) -> String {
    format!(
        "Compute what it writes{written} in a loop of its own before this one, into a temporary array. Then take both that value and the earlier one{used} from there."
    )
}

fn backward(hot: &HotLoop, carried: &Carried) -> Option<Diagnosis> {
    let (name, distance) = (array(hot, carried.to), so_many(carried.distance.into(), "iteration"));
    let [first, second] = [carried.from, carried.to].map(|index| hot.at_line(index));
    let (what, change) = match carried.kind {
        DependenceKind::Flow => ("reads an element that it wrote", compute_ahead(&first, &second)),
        DependenceKind::Anti => (
            "overwrites an element that it read",
            format!(
                "Read that element{first} into a local variable at the top of the loop's body, before the statement which writes it{second}."
            ),
        ),
        DependenceKind::Output if carried.frequency < ALWAYS => return None,
        DependenceKind::Output => (
            "overwrites an element that it wrote",
            format!("Drop the store{first} from all but the last iterations, since the one{second} overwrites it."),
        ),
    };
    Some(Diagnosis {
        message: format!("In {name}, the loop {what} {distance} before, which keeps it from being vectorised."),
        evidence: seen(hot, carried),
        change,
        saves: None,
        instructions: vec![carried.from, carried.to],
    })
}

/// Without a store, it may be the compiler's own doing, as when it keeps a stencil's last element.
fn in_a_register(hot: &HotLoop) -> Option<Diagnosis> {
    let (value, store) = hot.code.handed_on.iter().find_map(|value| Some((value, value.stored?)))?;
    let [written, used] = [store, value.to].map(|index| hot.at_line(index));
    Some(Diagnosis {
        message: format!(
            "Each iteration uses the element of {} that the one before wrote, which keeps the loop from being vectorised.",
            array(hot, store)
        ),
        evidence:
            "The value stays in a register from one iteration to the next. It does not depend on its own last value."
                .to_owned(),
        change: compute_ahead(&written, &used),
        saves: None,
        instructions: vec![value.from, value.to, store],
    })
}

fn reread(hot: &HotLoop, carried: &Carried) -> Diagnosis {
    let (load, store) =
        if carried.kind == DependenceKind::Flow { (carried.to, carried.from) } else { (carried.from, carried.to) };
    Diagnosis {
        message: format!(
            "The loop reads one element of {} in every iteration, and also writes that row, so it cannot be vectorised.",
            array(hot, store)
        ),
        evidence: format!("The store reaches that element. {}", seen(hot, carried)),
        change: format!(
            "Read the element{} into a local variable before the loop. If the loop can change its value, split the loop at that iteration and read it again there.",
            hot.at_line(load)
        ),
        saves: None,
        instructions: vec![load, store],
    }
}
