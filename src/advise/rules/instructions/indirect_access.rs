//! A loop whose addresses come from data. How much order there is in that data is not known, and so nor is the gain.

use super::case::{Case, Diagnosis};
use crate::advise::anatomy::Motion;
use crate::advise::model::ChainKind;

pub fn judge(case: &Case) -> Option<Diagnosis> {
    let (found, body) = (case.found, case.body());
    let indirect =
        found.moving().filter(|flow| flow.motion == Motion::FromData && !flow.is_column()).flat_map(|flow| &flow.steps);
    let steps: Vec<usize> = indirect.copied().filter(|&step| body.steps[step].weight >= 0.3).collect();
    let accesses: f64 = steps.iter().map(|&step| body.steps[step].weight).sum();
    let all = body.count(|step| step.operation.access.is_some() && !step.stays);
    if steps.is_empty() || accesses < 0.25 * all || case.calls() {
        return None;
    }
    let (_, evidence) = case.weight_of(&steps, 0.25)?;
    let chases = found.cycles.iter().any(|cycle| cycle.chain.kind == ChainKind::PointerChase);
    let (message, change) = if chases {
        (
            "The loop follows links, so each load must wait for the one before it.",
            "Keep the elements in an array, in the order of their use, or walk several lists at once.",
        )
    } else {
        (
            "The loop takes addresses from data, so these elements are fetched or stored one by one.",
            "Store the data in the order of its use, so that the index goes away. Failing that, sort or renumber the indices so that neighbours lie together.",
        )
    };
    Some(Diagnosis { message: message.to_owned(), evidence, change: change.to_owned(), saves: None, steps })
}
