//! The dependency chains that run from one iteration into the next, on the usual path.

use super::body::Body;
use super::motion::{Motion, Traced, slots};
use crate::advise::cost;
use crate::advise::model::{Chain, ChainKind};
use crate::binary::{Kind, Operation};

/// A chain, with its steps in order.
#[derive(Clone, Debug)]
pub struct Cycle {
    pub chain: Chain,
    pub steps: Vec<usize>,
    /// After so many it is back where it began: 2 for `a[i] = f(a[i - 2])` in registers.
    pub iterations: u32,
}

/// A step of the path. Places in memory that one iteration stores and the next loads have the slots after the last.
struct Link {
    step: usize,
    reads: u128,
    addresses: u128,
    writes: u128,
}

const MOST_ITERATIONS: u32 = 8;
const REAL: u128 = (1 << Operation::SLOTS) - 1;
const MEMORY: u128 = 1 << Operation::MEMORY;

/// Longest first.
pub fn find(body: &Body, traced: &Traced) -> Vec<Cycle> {
    let links = links(body, traced);
    let (mut carried, mut written, mut stepping) = (0, 0, 0);
    for link in &links {
        carried |= (link.reads | link.addresses) & !written;
        written |= link.writes;
        let is_regular = traced.results[link.step] < Motion::Irregular;
        stepping = if is_regular { stepping | link.writes } else { stepping & !link.writes };
    }
    let counts_lanes = |cycle: &Cycle| {
        body.steps[cycle.steps[cycle.steps.len() - 1]].is_packed()
            && cycle.chain.kind == ChainKind::Recurrence
            && cycle.steps.iter().all(|&step| matches!(body.steps[step].kind(), Kind::Copy | Kind::VectorLogic))
    };
    let starts = slots(carried & written & !stepping & !(1 << Operation::FLAGS));
    let mut all: Vec<Cycle> =
        starts.filter_map(|slot| follow(body, &links, slot.into(), carried)).filter(|own| !counts_lanes(own)).collect();
    all.sort_by(|a, b| b.chain.cycles.total_cmp(&a.chain.cycles));
    let mut taken = vec![false; body.steps.len()];
    all.retain(|cycle| cycle.steps.iter().filter(|&&step| std::mem::replace(&mut taken[step], true)).count() == 0);
    all
}

fn links(body: &Body, traced: &Traced) -> Vec<Link> {
    let link = |&step: &usize| {
        let operation = &body.steps[step].operation;
        let addresses = operation.access.filter(|access| access.loads).map_or(0, |access| access.address.slots());
        Link { step, reads: operation.reads & !MEMORY, addresses, writes: operation.writes & !MEMORY }
    };
    let mut links: Vec<Link> = body.path.iter().map(link).collect();
    let places = |step: usize| traced.addresses[step].filter(|(_, motion)| *motion < Motion::ByUnknown);
    let mut cells = Vec::new();
    for link in links.iter_mut().filter(|link| body.steps[link.step].stores()) {
        let Some((address, motion)) = places(link.step) else { continue };
        // Where the next iteration's load of the same bytes points, in this iteration's terms.
        let mut behind = address;
        behind.constant = behind.constant.wrapping_sub(if let Motion::By(step) = motion { step } else { 0 });
        let cell = cells.iter().position(|known| *known == behind).unwrap_or(cells.len());
        if Operation::SLOTS + cell < u128::BITS as usize {
            cells.resize(cells.len().max(cell + 1), behind);
            link.writes |= 1 << (Operation::SLOTS + cell);
        }
    }
    for link in links.iter_mut().filter(|link| body.steps[link.step].loads()) {
        let cell = places(link.step).and_then(|(address, _)| cells.iter().position(|known| *known == address));
        link.reads |= cell.map_or(0, |cell| 1 << (Operation::SLOTS + cell));
    }
    links
}

/// The longest way from a slot's value at the header to its value at the back edge, in as few iterations as there is
/// one. Only the `carried` slots take a value into the next.
fn follow(body: &Body, links: &[Link], start: usize, carried: u128) -> Option<Cycle> {
    /// When a value is ready, and the index of what produced it among those reached.
    type Ready = (f64, Option<u32>);
    let mut ready: [Ready; 128] = [(0.0, None); 128];
    let mut tainted: u128 = 1 << start;
    // Each with the one before it, and the slots by which it was reached.
    let mut reached: Vec<(&Link, Option<u32>, u128)> = Vec::with_capacity(links.len());
    let mut iterations = 0;
    loop {
        let at_header = tainted;
        for link in links {
            let inputs = (link.reads | link.addresses) & tainted;
            tainted &= !link.writes;
            let Some((cycles, before)) =
                slots(inputs).map(|slot| ready[usize::from(slot)]).max_by(|a, b| a.0.total_cmp(&b.0))
            else {
                continue;
            };
            let waits_for_load = inputs & (link.addresses | !REAL) != 0;
            let own =
                cost::latency(&body.steps[link.step].operation) + if waits_for_load { cost::LOAD_LATENCY } else { 0.0 };
            slots(link.writes).for_each(|slot| ready[usize::from(slot)] = (cycles + own, Some(reached.len() as u32)));
            tainted |= link.writes;
            reached.push((link, before, inputs));
        }
        (tainted, iterations) = (tainted & carried, iterations + 1);
        if tainted & 1 << start != 0 {
            break;
        }
        if tainted == 0 || tainted == at_header || iterations == MOST_ITERATIONS {
            return None;
        }
    }
    let (cycles, last) = Some(ready[start]).filter(|(cycles, _)| *cycles > 0.0)?;
    let mut chain: Vec<_> =
        std::iter::successors(last, |&at| reached[at as usize].1).map(|at| reached[at as usize]).collect();
    chain.reverse();

    let operation = |link: &Link| &body.steps[link.step].operation;
    let is_key = |link: &Link, inputs: u128| {
        operation(link)
            .key_operand
            .is_some_and(|key| inputs == 1 << key || key == Operation::MEMORY && inputs & REAL == 0)
    };
    let family = |&(link, _, inputs): &(&Link, _, u128)| match operation(link).kind {
        Kind::Copy | Kind::ChangePrecision => None,
        // `s = x - s` is no sum.
        _ if operation(link).negates_key && is_key(link, inputs) => Some(Kind::Special),
        Kind::Fma if is_key(link, inputs) => Some(Kind::FloatAdd),
        Kind::Integer if operation(link).result.is_none_or(|(_, sum)| sum.used().any(|term| term.1 != 1)) => {
            Some(Kind::Special)
        }
        other => Some(other),
    };
    let mut families = chain.iter().filter_map(family);
    let reduces = families.next().is_some_and(|first| {
        matches!(
            first,
            Kind::FloatAdd
                | Kind::FloatMultiply
                | Kind::FloatExtreme
                | Kind::Integer
                | Kind::VectorLogic
                | Kind::VectorMultiply
        ) && families.all(|other| other == first)
    });
    // A sum that is kept in a register may still be stored each time, for fear that something else reads it.
    let is_private = reached.iter().all(|(link, ..)| {
        let step = &body.steps[link.step];
        (step.stays || !step.stores()) && (step.kind() == Kind::Copy || chain.iter().any(|own| own.0.step == link.step))
    });
    let through_memory = chain.iter().any(|(_, _, inputs)| inputs & !REAL != 0);
    let kind = match () {
        () if chain.iter().any(|(link, _, inputs)| inputs & link.addresses != 0) => ChainKind::PointerChase,
        () if reduces && is_private && iterations == 1 => ChainKind::Reduction,
        () => ChainKind::Recurrence,
    };
    let steps: Vec<usize> = chain.iter().map(|(link, ..)| link.step).collect();
    Some(Cycle { chain: Chain { kind, cycles: cycles / f64::from(iterations), through_memory }, steps, iterations })
}
