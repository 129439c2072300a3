//! A loop whose addresses come from data. How much order there is in that data is not known, and so nor is the gain.

use super::hot_loop::{Diagnosis, HotLoop, Need, USUAL};
use crate::anatomy::Induction;

/// The share of the loop's memory operations that must be indirect, and that of its samples which they must have.
const LEAST_OF_ACCESSES: f64 = 0.25;
const LEAST_OF_SAMPLES: f64 = 0.25;

pub fn judge(hot: &HotLoop) -> Option<Diagnosis> {
    let (code, body) = (hot.code, hot.body());
    let indirect = code
        .moving()
        .filter(|stream| stream.induction == Induction::FromData && !stream.is_column())
        .flat_map(|stream| &stream.instructions);
    let instructions: Vec<usize> =
        indirect.copied().filter(|&index| body.instructions[index].weight >= USUAL).collect();
    let accesses: f64 = instructions.iter().map(|&index| body.instructions[index].weight).sum();
    let all = body.count(|instruction| instruction.operation.access.is_some() && !instruction.stays);
    if instructions.is_empty() || accesses < LEAST_OF_ACCESSES * all {
        return None;
    }
    // A trace tells whether they miss. If they do not, only a gather is slower than a plain access.
    let gathers = |&index: &usize| body.instructions[index].operation.access.is_some_and(|access| access.gathers);
    if hot.observed.is_some() && !(instructions.iter().any(gathers) && hot.meets(Need::CoreMatters)) {
        return None;
    }
    let (_, evidence) = hot.weight_of(&instructions, LEAST_OF_SAMPLES)?;
    let chases = code.chases_pointers();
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
    Some(Diagnosis { message: message.to_owned(), evidence, change: change.to_owned(), saves: None, instructions })
}
