//! The instructions whose operands are subnormal often enough to cost time.

use crate::profile::Function;
use crate::store::{FunctionCounts, Run};

/// Of an instruction's catches, so many and this share must have come at once. A rare operand seldom does by chance.
const FEWEST_PROMPT: u32 = 2;
const LEAST_PROMPT_SHARE: f64 = 0.05;

/// As sorted indices into the function's instructions.
pub(super) fn frequent(function: &Function, run: &Run) -> Option<Vec<usize>> {
    let structure = function.structure.as_ref()?;
    let counts = run.counts.as_ref()?.function(function.module_id?, structure.code.code.entry)?;
    let FunctionCounts::Counted(executions) = counts else { return None };
    let is_frequent = |&&(address, catches): &&(_, u32)| {
        let late = executions.late_subnormals.iter().find(|late| late.0 == address).map_or(0, |late| late.1);
        let prompt = catches.saturating_sub(late);
        late == 0 || prompt >= FEWEST_PROMPT && f64::from(prompt) >= LEAST_PROMPT_SHARE * f64::from(catches)
    };
    let frequent = executions.subnormals.iter().filter(is_frequent);
    Some(frequent.filter_map(|&(address, _)| structure.graph.instruction_at(address)).collect())
}

impl Function<'_> {
    /// Those of a loop's own instructions.
    pub fn frequent_subnormals(&self, index: usize) -> impl Iterator<Item = usize> {
        let loop_of = |at: usize| self.structure.as_ref()?.loop_of(at);
        self.subnormals.iter().copied().filter(move |&at| loop_of(at) == Some(index))
    }
}
