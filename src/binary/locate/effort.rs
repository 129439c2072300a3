//! How much of a loop's work is its own, and how much that of the code which it was given.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use super::evidence::{Evidence, Position};
use crate::binary::{Kind, Operation, Operations};

const FLAGS: u128 = 1 << Operation::FLAGS;
const MEMORY: u128 = 1 << Operation::MEMORY;

/// A loop's instructions by the innermost scope of each.
pub type ByScope = BTreeMap<u32, Vec<usize>>;

/// What an instruction adds to a loop, beyond counting, addressing and loading.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    None,
    Store,
    /// A step that a reduction may take.
    Combine,
    /// Other floating-point arithmetic, or a call.
    Compute,
}

/// The work that a loop does outside what it was given.
#[derive(Clone, Copy, PartialEq)]
pub enum Own {
    Nothing,
    /// It stores a result, or adds it up, as `transform` and `reduce` do.
    Little,
    Much,
}

pub struct Efforts<'e> {
    evidence: &'e Evidence<'e>,
    operations: OnceCell<RefCell<Operations>>,
}

impl<'e> Efforts<'e> {
    pub fn new(evidence: &'e Evidence<'e>) -> Self {
        Self { evidence, operations: OnceCell::new() }
    }

    pub fn of(&self, instruction: usize) -> Effort {
        match self.operation(instruction).kind {
            // A compiler may fuse the body's last product with the driver's sum.
            Kind::FloatAdd | Kind::Fma | Kind::FloatExtreme => Effort::Combine,
            Kind::FloatMultiply | Kind::FloatDivide | Kind::SquareRoot | Kind::Call => Effort::Compute,
            _ if self.evidence.stores(instruction) => Effort::Store,
            _ => Effort::None,
        }
    }

    /// Unrolling repeats instructions, so it is their places in the text that count.
    pub fn own_work(&self, held: &ByScope, is_given: impl Fn(u32) -> bool) -> Own {
        let (mut stores, mut combines) = (BTreeSet::<Option<Position>>::new(), BTreeSet::new());
        for &instruction in
            held.iter().filter(|&(&scope, _)| !is_given(scope)).flat_map(|(_, instructions)| instructions)
        {
            match self.of(instruction) {
                Effort::None => false,
                Effort::Store => stores.insert(self.evidence.position(instruction)),
                Effort::Combine => combines.insert(self.evidence.position(instruction)),
                Effort::Compute => return Own::Much,
            };
        }
        match stores.len().max(combines.len()) {
            0 => Own::Nothing,
            1 => Own::Little,
            _ => Own::Much,
        }
    }

    /// As [`Self::own_work`], with the work on integers, as in a hash, a histogram or a sort.
    pub fn beside_callable(&self, held: &ByScope, is_given: impl Fn(u32) -> bool) -> Own {
        let own = self.own_work(held, &is_given);
        let by_address: BTreeMap<usize, bool> =
            held.iter().flat_map(|(&scope, all)| all.iter().copied().zip(std::iter::repeat(is_given(scope)))).collect();
        let is_kernel = own == Own::Much || self.sorts_by(&by_address) || self.computes_with_results(&by_address);
        if is_kernel { Own::Much } else { own }
    }

    /// Whether the callable only compares, and the loop itself moves the data.
    fn sorts_by(&self, is_given: &BTreeMap<usize, bool>) -> bool {
        let part = |given: bool| is_given.iter().filter(move |&(_, &own)| own == given).map(|(&at, _)| at);
        let written = part(true).fold(0, |all, at| all | self.operation(at).writes);
        written == FLAGS && part(false).any(|at| self.of(at) == Effort::Store)
    }

    /// Every loop has integer arithmetic, for its counters and addresses. It is work where it takes what the callable
    /// made of the data. Values are followed within a block, where their way is certain.
    fn computes_with_results(&self, is_given: &BTreeMap<usize, bool>) -> bool {
        let (mut block, mut data, mut results) = (usize::MAX, 0_u128, 0_u128);
        let mut lines = BTreeSet::new();
        // A key such as `x & 255` becomes part of the loop's load, and leaves no instruction of its own.
        let is_absorbed = is_given.values().all(|&is_given| !is_given);
        let operations = is_given.keys().map(|&at| self.operation(at));
        let counters = operations
            .filter(|operation| operation.kind == Kind::Integer)
            .fold(0, |all, operation| all | operation.writes);
        for (&at, &is_given) in is_given {
            let (operation, own_block) = (self.operation(at), self.evidence.view.graph.block_of(at));
            if own_block != block {
                (block, data, results) = (own_block, 0, 0);
            }
            let address = operation.access.map_or(0, |access| access.address.slots());
            let loads =
                operation.access.is_some_and(|access| access.loads) && address & (1 << Operation::STACK_POINTER) == 0;
            let (written, takes_result) = (operation.writes & !(FLAGS | MEMORY), operation.reads & results != 0);
            match operation.kind {
                _ if is_given => {}
                _ if address & results != 0 && self.evidence.stores(at) => return true,
                _ if !takes_result || written == 0 => {}
                Kind::IntegerMultiply | Kind::IntegerDivide | Kind::VectorMultiply => return true,
                Kind::Integer | Kind::VectorLogic => lines.extend(self.evidence.view.origins[at].place),
                _ => {}
            }
            let takes_data = loads || operation.reads & data != 0;
            let is_stepped =
                address & counters != 0 || operation.access.is_some_and(|access| access.write_back.is_some());
            let makes_result = (is_given && takes_data) || (is_absorbed && loads && is_stepped);
            let set = |slots: u128, holds: bool| if holds { slots | written } else { slots & !written };
            (data, results) = (set(data, takes_data), set(results, takes_result || makes_result));
        }
        lines.len() > 1
    }

    fn operation(&self, index: usize) -> Operation {
        let (function, instruction) = (self.evidence.view.function, &self.evidence.view.graph.instructions[index]);
        let operations = self.operations.get_or_init(|| Operations::new(function.arch, 16).into());
        *operations.borrow_mut().of(instruction, function.code.bytes_of(instruction))
    }
}
