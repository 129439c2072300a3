//! The analysis of chosen loops without a run, on a CPU that the caller names.

use super::model::LoopAnalysis;
use super::target::Target;
use super::{loop_code, mca};
use crate::machine::Machine;
use crate::profile::{LoopShape, Structure};

/// Loops share the instructions that one call of `llvm-mca` simulates.
const LOOPS_IN_A_CALL: usize = 50;

/// One for each of the `chosen` indices into `shapes`. Without a machine, none has a bound.
pub fn without_a_run(
    structure: &Structure,
    shapes: &[LoopShape],
    chosen: &[usize],
    machine: Option<&Machine>,
) -> (Vec<LoopAnalysis>, Option<mca::NoBounds>) {
    let target = machine.map_or(Target::unknown(structure.arch), |machine| Target::on(structure.arch, machine));
    // A loop's siblings tell whether it is a peel or a remainder.
    let is_wanted = |index: usize| chosen.iter().any(|&other| shapes[other].parent == shapes[index].parent);
    let all = loop_code::analyse(structure, &Vec::from_iter(shapes), target, None, is_wanted);
    let code = Vec::from_iter(chosen.iter().filter_map(|&index| Some((structure, all[index].as_ref()?))));
    let (mut analyses, mut missing) = (Vec::new(), None);
    for loops in code.chunks(LOOPS_IN_A_CALL) {
        let bounds =
            machine.map(|machine| mca::bounds(mca::find().as_deref(), loops, machine, &target)).unwrap_or_default();
        for (at, (_, code)) in loops.iter().enumerate() {
            let bound = bounds.loops.get(at).cloned().flatten();
            analyses.push(LoopAnalysis {
                anatomy: code.anatomy.clone(),
                bound,
                pace: None,
                account: None,
                observed: None,
            });
        }
        missing = missing.or(bounds.missing);
    }
    (analyses, missing)
}
