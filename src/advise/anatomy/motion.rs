//! How each value changes from one iteration to the next.
//!
//! One iteration is run on symbols. A value is a sum of what registers held at the header and of results that are no
//! sums; what a register holds at the back edge then tells how it steps.

use rustc_hash::FxHashMap;

use super::body::Body;
use crate::binary::{Kind, Linear, Operation, Slot};

/// From the most regular to the least, so that a result moves as the greatest of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Motion {
    Fixed,
    By(i64),
    /// By the same amount each time, which is known only at run time.
    ByUnknown,
    Irregular,
    /// It comes from one or two bytes of data, as the index into a small table does.
    FromSmallData,
    FromData,
}

type Symbol = u32;

/// Symbols with their factors, sorted, and a constant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sum {
    pub terms: [(Symbol, i32); TERMS],
    pub constant: i64,
}

const TERMS: usize = 4;
/// The first symbols are the slots at the header, and this one follows them.
const IRREGULAR: Symbol = Operation::SLOTS as Symbol;

enum Value {
    AtHeader,
    Sum(Sum),
    Load {
        address: Sum,
        is_small: bool,
    },
    /// Of a range of [`Values::operands`], and at least this irregular unless they are all fixed.
    Result(u32, u32, Motion),
}

#[derive(Clone)]
struct State {
    slots: [Symbol; Operation::SLOTS],
    /// What this iteration has stored.
    cells: Vec<(Sum, Symbol)>,
}

#[derive(Default)]
struct Values {
    all: Vec<Value>,
    operands: Vec<Symbol>,
    loads: FxHashMap<Sum, Symbol>,
}

/// Each step's address and its motion, and the motion of what it writes.
pub struct Traced {
    pub addresses: Vec<Option<(Sum, Motion)>>,
    pub results: Vec<Motion>,
}

/// Also fills in the steps' operands. `constant` gives what a register is known to hold on entering the loop.
pub fn trace(body: &mut Body, constant: &mut dyn FnMut(Slot) -> Option<i64>) -> Traced {
    let room = 2 * body.steps.len() + Operation::SLOTS;
    let mut values = Values { all: Vec::with_capacity(room), operands: Vec::with_capacity(room), ..Values::default() };
    values.all.extend((0..=IRREGULAR).map(|_| Value::AtHeader));
    let mut start = State { slots: std::array::from_fn(|slot| slot as Symbol), cells: Vec::new() };
    let written = body.steps.iter().fold(0, |all, step| all | written_by(&step.operation));
    let added = body.steps.iter().flat_map(|step| {
        [step.operation.result.map(|own| own.1), step.operation.access.and_then(|own| own.write_back)]
    });
    let fixed = added.flatten().fold(0, |all, sum| all | sum.slots()) & !written;
    for slot in slots(fixed).filter(|&slot| slot < Operation::STACK_POINTER) {
        if let Some(constant) = constant(slot) {
            start.slots[usize::from(slot)] = values.add(Value::Sum(Sum { constant, ..Sum::default() }));
        }
    }

    let mut states: Vec<State> = Vec::with_capacity(body.parts.len());
    let mut seen = Vec::with_capacity(body.steps.len());
    for part in &body.parts {
        let mut state = values.join(part.predecessors.iter().map(|&at| &states[at])).unwrap_or_else(|| start.clone());
        seen.extend(body.steps[part.steps.clone()].iter().map(|step| values.run(&step.operation, &mut state)));
        states.push(state);
    }
    let ends = states.iter().zip(&body.parts).filter(|(_, part)| part.repeats).map(|(state, _)| state);
    let end = values.join(ends).unwrap_or(start);
    let motions = values.settle(&end);
    for (step, seen) in body.steps.iter_mut().zip(&seen) {
        step.operand = motions[seen.operand as usize];
        step.stays = seen.address.is_some_and(|address| address.motion(&motions) == Motion::Fixed);
    }
    Traced {
        addresses: seen.iter().map(|seen| seen.address.map(|sum| (sum, sum.motion(&motions)))).collect(),
        results: seen.iter().map(|seen| motions[seen.result as usize]).collect(),
    }
}

pub fn written_by(operation: &Operation) -> u128 {
    let base = operation.access.filter(|access| access.write_back.is_some()).map(|access| access.address.terms[0].0);
    operation.writes | base.map_or(0, |base| 1 << base)
}

pub fn slots(mut set: u128) -> impl Iterator<Item = Slot> {
    std::iter::from_fn(move || {
        let slot = (set != 0).then(|| set.trailing_zeros() as Slot)?;
        set &= set - 1;
        Some(slot)
    })
}

struct Seen {
    address: Option<Sum>,
    operand: Symbol,
    result: Symbol,
}

impl Sum {
    fn used(&self) -> impl Iterator<Item = (Symbol, i64)> + use<> {
        self.terms.into_iter().take_while(|term| term.1 != 0).map(|(symbol, factor)| (symbol, factor.into()))
    }

    /// `None` with too many terms, or a factor too large for a stride.
    fn plus(mut self, other: &Self, factor: i64) -> Option<Self> {
        self.constant = self.constant.wrapping_add(other.constant.wrapping_mul(factor));
        for (symbol, own) in other.used() {
            let same = self.terms.iter().position(|term| term.0 == symbol && term.1 != 0);
            let term = &mut self.terms[same.or(self.terms.iter().position(|term| term.1 == 0))?];
            let total = i32::try_from(own.wrapping_mul(factor).wrapping_add(term.1.into())).ok()?;
            *term = if total == 0 { (0, 0) } else { (symbol, total) };
        }
        if !self.terms.is_sorted_by_key(|term| (term.1 == 0, term.0)) {
            self.terms.sort_unstable_by_key(|term| (term.1 == 0, term.0));
        }
        Some(self)
    }

    fn of(symbol: Symbol) -> Self {
        let mut sum = Self::default();
        sum.terms[0] = (symbol, 1);
        sum
    }

    fn motion(&self, motions: &[Motion]) -> Motion {
        let (mut step, mut rest) = (0i64, Motion::Fixed);
        for (symbol, factor) in self.used() {
            match motions[symbol as usize] {
                Motion::By(own) => step = step.wrapping_add(own.wrapping_mul(factor)),
                other => rest = rest.max(other),
            }
        }
        if step == 0 { rest } else { rest.max(Motion::By(step)) }
    }
}

impl Values {
    fn add(&mut self, value: Value) -> Symbol {
        self.all.push(value);
        self.all.len() as Symbol - 1
    }

    fn result(&mut self, operands: impl Iterator<Item = Symbol>, least: Motion) -> Symbol {
        let start = self.operands.len() as u32;
        self.operands.extend(operands);
        self.add(Value::Result(start, self.operands.len() as u32, least))
    }

    fn as_sum(&self, symbol: Symbol) -> Sum {
        if let Value::Sum(sum) = self.all[symbol as usize] { sum } else { Sum::of(symbol) }
    }

    fn evaluate(&mut self, linear: &Linear, state: &State) -> Sum {
        let held = |slot: Slot| state.slots[usize::from(slot)];
        let constant = Sum { constant: linear.constant, ..Sum::default() };
        let sum = linear.used().try_fold(constant, |sum, (slot, factor)| sum.plus(&self.as_sum(held(slot)), factor));
        sum.unwrap_or_else(|| Sum::of(self.result(linear.used().map(|(slot, _)| held(slot)), Motion::Irregular)))
    }

    fn load(&mut self, address: Sum, bytes: u32, state: &State) -> Symbol {
        let stored = state.cells.iter().find(|cell| cell.0 == address).map(|cell| cell.1);
        stored.or(self.loads.get(&address).copied()).unwrap_or_else(|| {
            let symbol = self.add(Value::Load { address, is_small: bytes <= 2 });
            self.loads.insert(address, symbol);
            symbol
        })
    }

    fn run(&mut self, operation: &Operation, state: &mut State) -> Seen {
        let memory = usize::from(Operation::MEMORY);
        let access = operation.access.map(|access| (access, self.evaluate(&access.address, state)));
        let halves = access.and_then(|(access, address)| {
            let upper = Sum { constant: address.constant.wrapping_add(i64::from(access.bytes / 2)), ..address };
            Some((usize::from(access.second?), upper))
        });
        if let Some((access, address)) = access.filter(|(access, _)| access.loads) {
            state.slots[memory] = self.load(address, access.bytes, state);
        }
        let written_back =
            access.and_then(|(own, _)| Some((own.address.terms[0].0, self.evaluate(&own.write_back?, state))));
        let key = operation.key_operand.filter(|_| operation.kind.divides()).map(|slot| state.slots[usize::from(slot)]);
        let sum = operation.result.map(|(slot, linear)| (usize::from(slot), self.evaluate(&linear, state)));

        // What is chosen by a comparison of data is not itself an index from data.
        let chooses = |slot| slot == Operation::FLAGS && operation.kind != Kind::Branch;
        let operands =
            slots(operation.reads).map(|slot| if chooses(slot) { IRREGULAR } else { state.slots[usize::from(slot)] });
        let unknown = matches!(operation.kind, Kind::Call | Kind::Special).then_some(IRREGULAR);
        let scales = matches!(operation.kind, Kind::IntegerMultiply | Kind::VectorMultiply);
        let least = if scales { Motion::ByUnknown } else { Motion::Irregular };
        let opaque = self.result(operands.chain(unknown), least);
        let second = halves.map(|(slot, _)| state.slots[slot]);
        slots(operation.writes).for_each(|slot| state.slots[usize::from(slot)] = opaque);
        let result = sum.map_or(opaque, |(slot, sum)| {
            state.slots[slot] = self.add(Value::Sum(sum));
            state.slots[slot]
        });
        match access {
            Some((access, address)) if access.stores => {
                let cells = [Some((address, state.slots[memory])), halves.map(|(_, upper)| upper).zip(second)];
                for cell in cells.into_iter().flatten() {
                    state.cells.retain(|other| other.0 != cell.0);
                    state.cells.push(cell);
                }
            }
            Some((access, _)) => {
                halves.into_iter().for_each(|(slot, upper)| state.slots[slot] = self.load(upper, access.bytes, state))
            }
            None => {}
        }
        if let Some((base, sum)) = written_back {
            state.slots[usize::from(base)] = self.add(Value::Sum(sum));
        }
        Seen { address: access.map(|(_, address)| address), operand: key.unwrap_or(opaque), result }
    }

    fn join<'a>(&mut self, mut states: impl Iterator<Item = &'a State>) -> Option<State> {
        let mut joined = states.next()?.clone();
        for other in states {
            for (own, &theirs) in joined.slots.iter_mut().zip(&other.slots) {
                *own = self.either(*own, theirs);
            }
            for (address, own) in &mut joined.cells {
                let theirs = other.cells.iter().find(|cell| cell.0 == *address).map_or(IRREGULAR, |cell| cell.1);
                *own = self.either(*own, theirs);
            }
            let is_new = |cell: &&(Sum, Symbol)| joined.cells.iter().all(|own| own.0 != cell.0);
            let new: Vec<_> = other.cells.iter().filter(is_new).map(|cell| (cell.0, IRREGULAR)).collect();
            joined.cells.extend(new);
        }
        Some(joined)
    }

    fn either(&mut self, one: Symbol, other: Symbol) -> Symbol {
        let agree = one == other || self.as_sum(one) == self.as_sum(other);
        if agree { one } else { self.result([one, other, IRREGULAR].into_iter(), Motion::Irregular) }
    }

    /// Each symbol's motion. A few rounds let a step reach the registers that are copied from others.
    fn settle(&self, end: &State) -> Vec<Motion> {
        let mut motions = vec![Motion::Irregular; self.all.len()];
        motions[..Operation::SLOTS].fill(Motion::Fixed);
        let written: Vec<usize> = (0..Operation::SLOTS).filter(|&slot| end.slots[slot] as usize != slot).collect();
        written.iter().for_each(|&slot| motions[slot] = Motion::Irregular);
        let reloads = end.cells.iter().any(|(address, _)| self.loads.contains_key(address));
        for round in 0..4 {
            let mut changed = false;
            for symbol in written.iter().copied().chain(IRREGULAR as usize..self.all.len()) {
                // Only registers at the header, and loads of what is stored, depend on later symbols.
                if symbol == IRREGULAR as usize {
                    changed |= round == 0;
                    if !changed && !reloads {
                        return motions;
                    }
                    continue;
                }
                let carried = |last: Symbol| self.carried(symbol as Symbol, last, &motions);
                let motion = match &self.all[symbol] {
                    Value::AtHeader => carried(end.slots[symbol]),
                    Value::Sum(sum) => sum.motion(&motions),
                    Value::Load { address, is_small } => match address.motion(&motions) {
                        Motion::Fixed => end
                            .cells
                            .iter()
                            .find(|cell| cell.0 == *address)
                            .map_or(Motion::Fixed, |cell| carried(cell.1)),
                        _ if *is_small => Motion::FromSmallData,
                        _ => Motion::FromData,
                    },
                    Value::Result(start, end, least) => {
                        let operands = self.operands[*start as usize..*end as usize].iter();
                        let most = operands.map(|&operand| motions[operand as usize]).max();
                        most.filter(|most| *most != Motion::Fixed).map_or(Motion::Fixed, |most| most.max(*least))
                    }
                };
                changed |= std::mem::replace(&mut motions[symbol], motion) != motion;
            }
            if !changed {
                break;
            }
        }
        motions
    }

    /// Of what is `first` at the header and `last` at the back edge.
    fn carried(&self, first: Symbol, last: Symbol, motions: &[Motion]) -> Motion {
        if first == last {
            return Motion::Fixed;
        }
        let sum = self.as_sum(last);
        match sum.plus(&Sum::of(first), -1).filter(|_| sum.used().any(|term| term == (first, 1))) {
            Some(step) if step == Sum::default() => Motion::Fixed,
            Some(step) if step.used().next().is_none() => Motion::By(step.constant),
            Some(step) if step.motion(motions) == Motion::Fixed => Motion::ByUnknown,
            Some(_) => Motion::Irregular,
            None => sum.motion(motions),
        }
    }
}
