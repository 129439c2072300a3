//! Induction analysis: how each value changes from one iteration to the next.
//!
//! One iteration is run on symbols. A value is a sum of what registers held at the header and of results that are no
//! sums; what a register holds at the back edge then tells how it steps.

use rustc_hash::FxHashMap;

use super::body::Body;
use crate::binary::{Kind, Linear, Operation, Slot};

/// From the most regular to the least, so that a result moves as the greatest of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Induction {
    Invariant,
    By(i64),
    /// By the same amount each time, which is known only at run time.
    ByUnknown,
    Irregular,
    /// It comes from one or two bytes of data, as the index into a small table does.
    FromSmallData,
    FromData,
}

type Symbol = u32;

/// An affine expression: symbols with their factors, sorted, and a constant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Affine {
    pub terms: [(Symbol, i32); TERMS],
    pub constant: i64,
}

const TERMS: usize = 4;
/// The first symbols are the slots at the header, and this one follows them.
const IRREGULAR: Symbol = Operation::SLOTS as Symbol;

enum Value {
    AtHeader,
    Affine(Affine),
    Load {
        address: Affine,
        is_small: bool,
    },
    /// Of a range of [`Values::operands`], and at least this irregular unless they are all invariant.
    Result(u32, u32, Induction),
}

#[derive(Clone)]
struct State {
    slots: [Symbol; Operation::SLOTS],
    /// What this iteration has stored.
    cells: Vec<(Affine, Symbol)>,
}

#[derive(Default)]
struct Values {
    all: Vec<Value>,
    operands: Vec<Symbol>,
    loads: FxHashMap<Affine, Symbol>,
}

/// For each instruction, its address with that address's induction, and the induction of what it writes.
pub struct Inductions {
    pub addresses: Vec<Option<(Affine, Induction)>>,
    pub results: Vec<Induction>,
    /// What it writes. Two are equal where one instruction only copies or stores what the other computed.
    pub values: Vec<Affine>,
}

/// Also fills in the instructions' operands. `constant` gives what a register is known to hold on entering the loop.
pub fn trace(body: &mut Body, constant: &mut dyn FnMut(Slot) -> Option<i64>) -> Inductions {
    let room = 2 * body.instructions.len() + Operation::SLOTS;
    let mut values = Values { all: Vec::with_capacity(room), operands: Vec::with_capacity(room), ..Values::default() };
    values.all.extend((0..=IRREGULAR).map(|_| Value::AtHeader));
    let mut start = State { slots: std::array::from_fn(|slot| slot as Symbol), cells: Vec::new() };
    let written = body.instructions.iter().fold(0, |all, instruction| all | written_by(&instruction.operation));
    let added = body.instructions.iter().flat_map(|instruction| {
        [
            instruction.operation.result.map(|(_, sum)| sum),
            instruction.operation.access.and_then(|access| access.write_back),
        ]
    });
    let fixed = added.flatten().fold(0, |all, sum| all | sum.slots()) & !written;
    for slot in slots(fixed).filter(|&slot| slot < Operation::STACK_POINTER) {
        if let Some(constant) = constant(slot) {
            start.slots[usize::from(slot)] = values.add(Value::Affine(Affine { constant, ..Affine::default() }));
        }
    }

    let mut states: Vec<State> = Vec::with_capacity(body.blocks.len());
    let mut seen = Vec::with_capacity(body.instructions.len());
    for block in &body.blocks {
        let mut state = values.join(block.predecessors.iter().map(|&at| &states[at])).unwrap_or_else(|| start.clone());
        seen.extend(
            body.instructions[block.instructions.clone()]
                .iter()
                .map(|instruction| values.run(&instruction.operation, &mut state)),
        );
        states.push(state);
    }
    let ends = states.iter().zip(&body.blocks).filter(|(_, block)| block.repeats).map(|(state, _)| state);
    let end = values.join(ends).unwrap_or(start);
    let inductions = values.settle(&end);
    for (instruction, seen) in body.instructions.iter_mut().zip(&seen) {
        instruction.operand = inductions[seen.operand as usize];
        instruction.stays = seen.address.is_some_and(|address| address.induction(&inductions) == Induction::Invariant);
    }
    Inductions {
        addresses: seen.iter().map(|seen| seen.address.map(|sum| (sum, sum.induction(&inductions)))).collect(),
        values: seen.iter().map(|seen| values.as_affine(seen.result)).collect(),
        results: seen.iter().map(|seen| inductions[seen.result as usize]).collect(),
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
    address: Option<Affine>,
    operand: Symbol,
    result: Symbol,
}

impl Affine {
    fn used(&self) -> impl Iterator<Item = (Symbol, i64)> + use<> {
        self.terms.into_iter().take_while(|term| term.1 != 0).map(|(symbol, factor)| (symbol, factor.into()))
    }

    /// `None` with too many terms, or a factor too large for a stride.
    fn plus(mut self, other: &Self, factor: i64) -> Option<Self> {
        self.constant = self.constant.wrapping_add(other.constant.wrapping_mul(factor));
        for (symbol, scale) in other.used() {
            let same = self.terms.iter().position(|term| term.0 == symbol && term.1 != 0);
            let term = &mut self.terms[same.or(self.terms.iter().position(|term| term.1 == 0))?];
            let total = i32::try_from(scale.wrapping_mul(factor).wrapping_add(term.1.into())).ok()?;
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

    fn induction(&self, inductions: &[Induction]) -> Induction {
        let (mut stride, mut rest) = (0i64, Induction::Invariant);
        for (symbol, factor) in self.used() {
            match inductions[symbol as usize] {
                Induction::By(by) => stride = stride.wrapping_add(by.wrapping_mul(factor)),
                other => rest = rest.max(other),
            }
        }
        if stride == 0 { rest } else { rest.max(Induction::By(stride)) }
    }
}

impl Values {
    fn add(&mut self, value: Value) -> Symbol {
        self.all.push(value);
        self.all.len() as Symbol - 1
    }

    fn result(&mut self, operands: impl Iterator<Item = Symbol>, least: Induction) -> Symbol {
        let start = self.operands.len() as u32;
        self.operands.extend(operands);
        self.add(Value::Result(start, self.operands.len() as u32, least))
    }

    fn as_affine(&self, symbol: Symbol) -> Affine {
        if let Value::Affine(sum) = self.all[symbol as usize] { sum } else { Affine::of(symbol) }
    }

    fn evaluate(&mut self, linear: &Linear, state: &State) -> Affine {
        let held = |slot: Slot| state.slots[usize::from(slot)];
        let constant = Affine { constant: linear.constant, ..Affine::default() };
        let sum = linear.used().try_fold(constant, |sum, (slot, factor)| sum.plus(&self.as_affine(held(slot)), factor));
        sum.unwrap_or_else(|| Affine::of(self.result(linear.used().map(|(slot, _)| held(slot)), Induction::Irregular)))
    }

    fn load(&mut self, address: Affine, bytes: u32, state: &State) -> Symbol {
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
            let upper = Affine { constant: address.constant.wrapping_add(i64::from(access.bytes / 2)), ..address };
            Some((usize::from(access.second?), upper))
        });
        if let Some((access, address)) = access.filter(|(access, _)| access.loads) {
            state.slots[memory] = self.load(address, access.bytes, state);
        }
        let written_back =
            access.and_then(|(access, _)| Some((access.address.terms[0].0, self.evaluate(&access.write_back?, state))));
        let key = operation.key_operand.filter(|_| operation.kind.divides()).map(|slot| state.slots[usize::from(slot)]);
        let sum = operation.result.map(|(slot, linear)| (usize::from(slot), self.evaluate(&linear, state)));

        // What is chosen by a comparison of data is not itself an index from data.
        let chooses = |slot| slot == Operation::FLAGS && operation.kind != Kind::Branch;
        let operands =
            slots(operation.reads).map(|slot| if chooses(slot) { IRREGULAR } else { state.slots[usize::from(slot)] });
        let unknown = matches!(operation.kind, Kind::Call | Kind::Special).then_some(IRREGULAR);
        let scales = matches!(operation.kind, Kind::IntegerMultiply | Kind::VectorMultiply);
        let least = if scales { Induction::ByUnknown } else { Induction::Irregular };
        let opaque = self.result(operands.chain(unknown), least);
        let second = halves.map(|(slot, _)| state.slots[slot]);
        slots(operation.writes).for_each(|slot| state.slots[usize::from(slot)] = opaque);
        let result = sum.map_or(opaque, |(slot, sum)| {
            state.slots[slot] = self.add(Value::Affine(sum));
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
            state.slots[usize::from(base)] = self.add(Value::Affine(sum));
        }
        Seen { address: access.map(|(_, address)| address), operand: key.unwrap_or(opaque), result }
    }

    fn join<'a>(&mut self, mut states: impl Iterator<Item = &'a State>) -> Option<State> {
        let mut joined = states.next()?.clone();
        for other in states {
            for (ours, &theirs) in joined.slots.iter_mut().zip(&other.slots) {
                *ours = self.either(*ours, theirs);
            }
            for (address, ours) in &mut joined.cells {
                let theirs = other.cells.iter().find(|cell| cell.0 == *address).map_or(IRREGULAR, |cell| cell.1);
                *ours = self.either(*ours, theirs);
            }
            let is_new = |cell: &&(Affine, Symbol)| joined.cells.iter().all(|known| known.0 != cell.0);
            let new: Vec<_> = other.cells.iter().filter(is_new).map(|cell| (cell.0, IRREGULAR)).collect();
            joined.cells.extend(new);
        }
        Some(joined)
    }

    fn either(&mut self, one: Symbol, other: Symbol) -> Symbol {
        let agree = one == other || self.as_affine(one) == self.as_affine(other);
        if agree { one } else { self.result([one, other, IRREGULAR].into_iter(), Induction::Irregular) }
    }

    /// Each symbol's induction. A few rounds let a step reach the registers that are copied from others.
    fn settle(&self, end: &State) -> Vec<Induction> {
        let mut inductions = vec![Induction::Irregular; self.all.len()];
        inductions[..Operation::SLOTS].fill(Induction::Invariant);
        let written: Vec<usize> = (0..Operation::SLOTS).filter(|&slot| end.slots[slot] as usize != slot).collect();
        written.iter().for_each(|&slot| inductions[slot] = Induction::Irregular);
        let reloads = end.cells.iter().any(|(address, _)| self.loads.contains_key(address));
        for round in 0..4 {
            let mut changed = false;
            for symbol in written.iter().copied().chain(IRREGULAR as usize..self.all.len()) {
                // Only registers at the header, and loads of what is stored, depend on later symbols.
                if symbol == IRREGULAR as usize {
                    changed |= round == 0;
                    if !changed && !reloads {
                        return inductions;
                    }
                    continue;
                }
                let carried = |last: Symbol| self.carried(symbol as Symbol, last, &inductions);
                let induction = match &self.all[symbol] {
                    Value::AtHeader => carried(end.slots[symbol]),
                    Value::Affine(sum) => sum.induction(&inductions),
                    Value::Load { address, is_small } => match address.induction(&inductions) {
                        Induction::Invariant => end
                            .cells
                            .iter()
                            .find(|cell| cell.0 == *address)
                            .map_or(Induction::Invariant, |cell| carried(cell.1)),
                        _ if *is_small => Induction::FromSmallData,
                        _ => Induction::FromData,
                    },
                    Value::Result(start, end, least) => {
                        let operands = self.operands[*start as usize..*end as usize].iter();
                        let most = operands.map(|&operand| inductions[operand as usize]).max();
                        most.filter(|most| *most != Induction::Invariant)
                            .map_or(Induction::Invariant, |most| most.max(*least))
                    }
                };
                changed |= std::mem::replace(&mut inductions[symbol], induction) != induction;
            }
            if !changed {
                break;
            }
        }
        inductions
    }

    /// Of what is `first` at the header and `last` at the back edge.
    fn carried(&self, first: Symbol, last: Symbol, inductions: &[Induction]) -> Induction {
        if first == last {
            return Induction::Invariant;
        }
        let sum = self.as_affine(last);
        match sum.plus(&Affine::of(first), -1).filter(|_| sum.used().any(|term| term == (first, 1))) {
            Some(stride) if stride == Affine::default() => Induction::Invariant,
            Some(stride) if stride.used().next().is_none() => Induction::By(stride.constant),
            Some(stride) if stride.induction(inductions) == Induction::Invariant => Induction::ByUnknown,
            Some(_) => Induction::Irregular,
            None => sum.induction(inductions),
        }
    }
}
