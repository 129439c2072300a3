//! What a loop's instructions say of it, on either instruction set and with or without a run.

mod body;
mod chains;
mod constants;
mod figures;
mod motion;
mod streams;
mod survey;
mod versions;

use std::collections::BTreeMap;

pub use body::{Body, Step, Usage};
pub use chains::Cycle;
pub use motion::Motion;
pub use streams::Flow;
pub use survey::Survey;

use super::cost;
use super::model::{Anatomy, ChainKind, Stride};
use super::target::Target;
use crate::binary::{Arch, Kind, Lanes, Operation, Operations, Slot};
use crate::profile::{LoopShape, Structure};

/// A frame pointer is set up within so many instructions of a function's entry.
const PROLOGUE: usize = 24;

/// In instructions. Larger loops are not followed for the sake of a loop in them.
const LARGEST_NEST: usize = 3000;

/// A loop's anatomy, with the details that the rules need.
pub struct Dissection {
    pub anatomy: Anatomy,
    pub body: Body,
    pub flows: Vec<Flow>,
    /// Longest first.
    pub cycles: Vec<Cycle>,
    /// It takes several consecutive elements at once.
    pub is_vectorized: bool,
    /// The main loop, if it is not that itself.
    pub main: Option<usize>,
}

impl Dissection {
    /// The streams that do not stay in one place.
    pub fn moving(&self) -> impl Iterator<Item = &Flow> {
        self.flows.iter().filter(|flow| flow.stream.stride != Stride::Zero)
    }

    pub fn longest_chain(&self) -> f64 {
        self.cycles.first().map_or(0.0, |cycle| cycle.chain.cycles)
    }

    /// Of an iteration, on a typical core.
    pub fn typical_cycles(&self) -> f64 {
        cost::throughput(&self.body, |_| 1.0).max(self.longest_chain()).max(1.0)
    }

    /// How many times more of the source's iterations the widest registers would hold.
    pub fn widening(&self, target: &Target) -> f64 {
        let running = || self.body.steps.iter().filter(|step| step.weight >= 0.5);
        let now = match self.is_vectorized {
            true => running().filter(|step| step.is_packed()).map(|step| step.operation.bytes).max(),
            false => {
                let computing = running().filter(|step| step.kind().is_float_arithmetic());
                let moving = running().filter(|step| !step.stays).filter_map(|step| step.operation.access);
                let pieces = moving.map(|access| access.bytes >> u8::from(access.second.is_some()));
                // A sum of small integers needs lanes as wide as itself.
                let sums = self.cycles.iter().filter(|cycle| cycle.chain.kind == ChainKind::Reduction);
                let summing = sums.flat_map(|cycle| &cycle.steps).map(|&step| &self.body.steps[step]);
                let summing = summing.filter(|step| step.kind() == Kind::Integer);
                computing.chain(summing).map(|step| step.operation.bytes).chain(pieces).max()
            }
        };
        (target.widest(&self.body) / f64::from(now.unwrap_or(8).max(1))).max(1.0)
    }
}

/// One for each of the function's loops that is wanted.
pub fn dissect(
    structure: &Structure,
    shapes: &[&LoopShape],
    target: Target,
    usage: Usage,
    is_wanted: impl Fn(usize) -> bool,
) -> Vec<Option<Dissection>> {
    let mut dissector = Dissector::new(structure, shapes, target, Some(usage));
    let mut loops = Vec::from_iter((0..shapes.len()).map(|index| is_wanted(index).then(|| dissector.dissect(index))));
    let versions = Vec::from_iter(loops.iter().map(|found| found.as_ref().map(versions::Version::of)));
    for (index, role, main) in versions::roles(&structure.graph, shapes, &versions) {
        loops[index].iter_mut().for_each(|found| (found.anatomy.role, found.main) = (role, Some(main)));
    }
    loops
}

/// What the loops of one function share.
struct Dissector<'a> {
    structure: &'a Structure<'a>,
    shapes: &'a [&'a LoopShape],
    target: Target,
    usage: Option<Usage<'a>>,
    operations: Operations,
    frame: Option<Slot>,
    constants: constants::Constants<'a>,
    nests: BTreeMap<usize, (Body, motion::Traced)>,
}

impl<'a> Dissector<'a> {
    fn new(structure: &'a Structure, shapes: &'a [&'a LoopShape], target: Target, usage: Option<Usage<'a>>) -> Self {
        let mut operations = Operations::new(structure.arch, target.sve_bytes());
        let (frame, constants) = (frame_pointer(structure, &mut operations), constants::Constants::new(structure));
        Self { structure, shapes, target, usage, operations, frame, constants, nests: BTreeMap::new() }
    }

    fn dissect(&mut self, index: usize) -> Dissection {
        let Self { structure, shapes, target, usage, frame, ref mut operations, ref constants, ref mut nests } = *self;
        let mut body = Body::of(structure, index, operations, frame, usage);
        let (mut flows, mut cycles) = (Vec::new(), Vec::new());
        if body.is_simple {
            let mut constant =
                |slot| (structure.arch == Arch::Aarch64).then(|| constants.entering(index, slot, operations))?;
            let traced = motion::trace(&mut body, &mut constant);
            flows = streams::find(&mut body, &traced);
            cycles = chains::find(&body, &traced);
            let around = std::iter::successors(shapes[index].parent, |&parent| shapes[parent].parent);
            let can_be_traced =
                |&outer: &usize| !shapes[outer].irreducible && shapes[outer].instructions <= LARGEST_NEST;
            for outer in around.take_while(|outer| usage.is_some() && can_be_traced(outer)) {
                let (nest, traced) = nests.entry(outer).or_insert_with(|| {
                    let mut nest = Body::of_blocks(structure, outer, operations, frame, true);
                    let traced = motion::trace(&mut nest, &mut |_| None);
                    (nest, traced)
                });
                streams::follow_across(&mut flows, &body, nest, traced);
            }
        }
        let is_whole_vector = |step: &Step| {
            let Operation { access, element, lanes, .. } = *step.operation;
            lanes == Lanes::Many && access.is_some_and(|access| access.bytes > element.max(8))
        };
        let units = || flows.iter().filter(|flow| flow.stream.stride == Stride::Unit);
        let is_vectorized = units().flat_map(|flow| &flow.steps).any(|&step| is_whole_vector(&body.steps[step]))
            || body.count(|step| step.is_data() && step.is_packed()) > 0.7 * body.count(Step::is_data);
        let mut found = Dissection { anatomy: Anatomy::default(), body, flows, cycles, is_vectorized, main: None };
        found.anatomy = figures::of(&found, structure, &target);
        found
    }
}

pub fn frame_pointer(structure: &Structure, operations: &mut Operations) -> Option<Slot> {
    let (code, frame) = (&structure.code.code, operations.frame_pointer());
    let prologue = structure.graph.instructions.iter().skip(structure.graph.instruction_at(code.entry)?).take(PROLOGUE);
    let mut results = prologue.filter_map(|instruction| operations.of(instruction, code.bytes_of(instruction)).result);
    let is_copy = |constant| constant == 0 || structure.arch == Arch::Aarch64;
    results
        .any(|(to, sum)| to == frame && sum.slots() == 1 << Operation::STACK_POINTER && is_copy(sum.constant))
        .then_some(frame)
}
