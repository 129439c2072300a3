//! Taking a function's loops apart into their instructions, memory streams and dependency chains.

use std::collections::BTreeMap;

use super::body::{Body, InstructionProfile, LoopInstruction};
use super::chains::{self, TracedChain};
use super::dependences::{self, HandedOn};
use super::model::{Anatomy, ChainKind, Stride};
use super::streams::{self, TracedStream};
use super::target::Target;
use super::{constants, cost, figures, induction, versions};
use crate::binary::{Kind, Lanes, Operation, Operations, Slot};
use crate::profile::{LoopShape, Structure};

/// A frame pointer is set up within so many instructions of a function's entry.
const PROLOGUE: usize = 24;

/// In instructions. Larger loops are not followed for the sake of a loop in them.
const LARGEST_NEST: usize = 3000;

/// A loop's anatomy, with the details that the rules need.
pub struct LoopCode {
    pub anatomy: Anatomy,
    pub body: Body,
    pub streams: Vec<TracedStream>,
    /// Longest first.
    pub chains: Vec<TracedChain>,
    pub handed_on: Vec<HandedOn>,
    /// In a run, for the loops around it from the inside out: whether one hands on a value in a register too.
    pub handed_on_around: Vec<bool>,
    /// It takes several consecutive elements at once.
    pub is_vectorized: bool,
    /// The main loop, if it is not that itself.
    pub main: Option<usize>,
}

impl LoopCode {
    /// By an index into the body's instructions.
    pub fn stream_of(&self, index: usize) -> Option<&TracedStream> {
        self.streams.iter().find(|stream| stream.instructions.contains(&index))
    }

    pub fn chases_pointers(&self) -> bool {
        self.chains.iter().any(|chain| chain.summary.kind == ChainKind::PointerChase)
    }

    /// The streams that do not stay in one place.
    pub fn moving(&self) -> impl Iterator<Item = &TracedStream> {
        self.streams.iter().filter(|stream| stream.summary.stride != Stride::Zero)
    }

    pub fn longest_chain(&self) -> f64 {
        self.chains.first().map_or(0.0, |chain| chain.summary.cycles)
    }

    /// Of an iteration, on a typical core.
    pub fn typical_cycles(&self) -> f64 {
        cost::throughput(&self.body, |_| 1.0).max(self.longest_chain()).max(1.0)
    }

    /// How many times more of the source's iterations the widest registers would hold.
    pub fn widening(&self, target: &Target) -> f64 {
        let running = || self.body.instructions.iter().filter(|instruction| instruction.weight >= 0.5);
        let now = match self.is_vectorized {
            true => running()
                .filter(|instruction| instruction.is_packed())
                .map(|instruction| instruction.operation.bytes)
                .max(),
            false => {
                let computing = running().filter(|instruction| instruction.kind().is_float_arithmetic());
                let moving = running()
                    .filter(|instruction| !instruction.stays)
                    .filter_map(|instruction| instruction.operation.access);
                let pieces = moving.map(|access| access.bytes >> u8::from(access.second.is_some()));
                // A sum of small integers needs lanes as wide as itself.
                let sums = self.chains.iter().filter(|chain| chain.summary.kind == ChainKind::Reduction);
                let summing = sums.flat_map(|chain| &chain.instructions).map(|&index| &self.body.instructions[index]);
                let summing = summing.filter(|instruction| instruction.kind() == Kind::Integer);
                computing.chain(summing).map(|instruction| instruction.operation.bytes).chain(pieces).max()
            }
        };
        (target.widest(&self.body) / f64::from(now.unwrap_or(8).max(1))).max(1.0)
    }
}

/// One for each of the function's loops that is wanted.
pub fn analyse<'a>(
    structure: &Structure,
    shapes: &[&LoopShape],
    target: Target,
    observed: impl Into<Option<InstructionProfile<'a>>>,
    is_wanted: impl Fn(usize) -> bool,
) -> Vec<Option<LoopCode>> {
    let mut analyser = Analyser::new(structure, shapes, target, observed.into());
    let mut loops = Vec::from_iter((0..shapes.len()).map(|index| is_wanted(index).then(|| analyser.analyse(index))));
    let versions = Vec::from_iter(loops.iter().map(|code| code.as_ref().map(versions::Version::of)));
    for (index, role, main) in versions::roles(&structure.graph, shapes, &versions) {
        loops[index].iter_mut().for_each(|code| (code.anatomy.role, code.main) = (role, Some(main)));
    }
    loops
}

/// What the loops of one function share.
pub struct Analyser<'a> {
    pub structure: &'a Structure<'a>,
    pub shapes: &'a [&'a LoopShape],
    target: Target,
    observed: Option<InstructionProfile<'a>>,
    operations: Operations,
    pub frame: Option<Slot>,
    constants: constants::Constants<'a>,
    nests: BTreeMap<usize, (Body, induction::Inductions)>,
}

impl<'a> Analyser<'a> {
    pub fn new(
        structure: &'a Structure,
        shapes: &'a [&'a LoopShape],
        target: Target,
        observed: Option<InstructionProfile<'a>>,
    ) -> Self {
        let operations = Operations::new(structure.arch, target.sve_bytes());
        let (frame, constants) = (frame_pointer(structure, &operations), constants::Constants::new(structure));
        Self { structure, shapes, target, observed, operations, frame, constants, nests: BTreeMap::new() }
    }

    pub fn analyse(&mut self, index: usize) -> LoopCode {
        let Self { structure, shapes, target, observed, frame, ref operations, ref constants, ref mut nests } = *self;
        let mut body = Body::of(structure, index, operations, frame, observed);
        let (mut streams, mut chains, mut handed_on) = (Vec::new(), Vec::new(), Vec::new());
        let mut handed_on_around = Vec::new();
        if body.is_simple {
            let mut constant = |slot| {
                structure.arch.properties().has_short_immediates.then(|| constants.entering(index, slot, operations))?
            };
            let traced = induction::trace(&mut body, &mut constant);
            body.narrow_half_vectors();
            streams = streams::find(&mut body, &traced);
            chains = chains::find(&body, &traced);
            if observed.is_some() {
                handed_on = dependences::handed_on(&body, &traced, &chains);
            }
            let around = std::iter::successors(shapes[index].parent, |&parent| shapes[parent].parent);
            let can_be_traced =
                |&outer: &usize| !shapes[outer].irreducible && shapes[outer].instructions <= LARGEST_NEST;
            for outer in around.take_while(|outer| observed.is_some() && can_be_traced(outer)) {
                let (nest, traced) = nests.entry(outer).or_insert_with(|| {
                    let mut nest = Body::of_blocks(structure, outer, operations, frame, true);
                    let traced = induction::trace(&mut nest, &mut |_| None);
                    (nest, traced)
                });
                streams::follow_across(&mut streams, &body, nest, traced);
                handed_on_around.push(dependences::hands_on_around(nest, &body, &chains));
            }
        }
        let is_whole_vector = |instruction: &LoopInstruction| {
            let Operation { access, element, lanes, .. } = *instruction.operation;
            lanes == Lanes::Many && access.is_some_and(|access| access.bytes > element.max(8))
        };
        let units = || streams.iter().filter(|stream| stream.summary.stride == Stride::Unit);
        let is_vectorized =
            units().flat_map(|stream| &stream.instructions).any(|&index| is_whole_vector(&body.instructions[index]))
                || body.count(|instruction| instruction.is_data() && instruction.is_packed())
                    > 0.7 * body.count(LoopInstruction::is_data);
        let mut code = LoopCode {
            anatomy: Anatomy::default(),
            body,
            streams,
            chains,
            handed_on,
            handed_on_around,
            is_vectorized,
            main: None,
        };
        code.anatomy = figures::of(&code, structure, &target);
        code
    }
}

pub fn frame_pointer(structure: &Structure, operations: &Operations) -> Option<Slot> {
    let (code, frame) = (&structure.code.code, structure.arch.properties().frame_pointer);
    let prologue = structure.graph.instructions.iter().skip(structure.graph.instruction_at(code.entry)?).take(PROLOGUE);
    let mut results = prologue.filter_map(|instruction| operations.of(instruction, code.bytes_of(instruction)).result);
    let is_copy = |constant| constant == 0 || structure.arch.properties().offsets_frame_pointer;
    results
        .any(|(to, sum)| to == frame && sum.slots() == 1 << Operation::STACK_POINTER && is_copy(sum.constant))
        .then_some(frame)
}
