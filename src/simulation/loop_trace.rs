//! The trace of a listing's function, from the words of a case's `trace=` setting.
//!
//! | Word | Meaning |
//! |---|---|
//! | `stride:N` | The first access of each loop steps by N bytes, and the others by 8. `stride:0` stays in place |
//! | `random` | The first access has no stride |
//! | `l2`, `memory` | Each time, the first access misses, and that level serves it |
//! | `conflicts`, `shared` | Those misses are conflicts; its line is falsely shared |
//! | `coin` | The first branch of each innermost loop is mispredicted half of the time |
//! | `flow:N`, `anti:N` | The innermost loop carries such a dependence between its first load and its first store |

use std::collections::BTreeMap;

use crate::binary::{Control, FunctionCode, Graph};
use crate::store::{
    AccessTrace, ArrayName, BranchTrace, Dependence, DependenceKind, FunctionTrace, LoopTrace, Misses, Trace,
};

const ITERATIONS: u64 = 100_000;

pub fn trace(module: u32, (code, graph): &(FunctionCode, Graph), setting: &str) -> Trace {
    let words: BTreeMap<&str, i64> = (setting.split(','))
        .map(|word| word.split_once(':').map_or((word, 0), |(key, value)| (key, value.parse().unwrap())))
        .collect();
    let is_far = words.contains_key("memory");
    let footprint_bytes = if is_far { 1 << 30 } else { 8 << 10 };
    let mut found = FunctionTrace { working_set_bytes: footprint_bytes, ..FunctionTrace::default() };
    let (mut load, mut store) = (None, None);
    for instruction in &graph.instructions {
        if let Control::Branch(_) = instruction.control {
            let is_coin = words.contains_key("coin") && found.branches.is_empty();
            let mispredictions = u64::from(is_coin) * ITERATIONS / 2;
            found
                .branches
                .insert(instruction.address, BranchTrace { executions: ITERATIONS, taken: 0, mispredictions });
        }
        if let Some(access) = code.arch.operation(instruction, code.code.bytes_of(instruction), 32).access {
            (if access.stores { &mut store } else { &mut load }).get_or_insert(instruction.address);
            let plain = AccessTrace {
                lanes: 1,
                accesses: ITERATIONS,
                steps: ITERATIONS,
                stride: access.bytes.into(),
                at_stride: ITERATIONS,
                footprint_bytes: 8 << 10,
                arrays: [(u32::from(!found.accesses.is_empty()), 1)].into(),
                ..AccessTrace::default()
            };
            let is_first = found.accesses.is_empty();
            let access = if is_first { first_access(AccessTrace { footprint_bytes, ..plain }, &words) } else { plain };
            found.accesses.insert(instruction.address, access);
        }
    }
    let kinds = [("flow", DependenceKind::Flow, store, load), ("anti", DependenceKind::Anti, load, store)];
    let dependences = Vec::from_iter(kinds.into_iter().filter_map(|(word, kind, from, to)| {
        let distance = *words.get(word)? as u32;
        Some(Dependence { from, to, kind, distance, offset: 0, times: ITERATIONS, forbids_interchange: false })
    }));
    for index in 0..graph.loops.len() {
        let dependences = if index + 1 == graph.loops.len() { dependences.clone() } else { Vec::new() };
        found.loops.insert(
            graph.header_address(index),
            LoopTrace { iterations: ITERATIONS, bursts: 10, footprint_bytes, dependences },
        );
    }
    let arrays = ["first", "other"].map(|name| ArrayName { name: name.to_owned(), file: None, line: None });
    let modules = [(module, [(code.code.entry, found)].into())].into();
    Trace { bursts: 1, line_bytes: 64, cache_bytes: [32 << 10, 1 << 20], modules, arrays: arrays.into() }
}

fn first_access(mut access: AccessTrace, words: &BTreeMap<&str, i64>) -> AccessTrace {
    let times = |word: &str| u64::from(words.contains_key(word)) * ITERATIONS;
    access.stride = words.get("stride").copied().unwrap_or(access.stride);
    access.at_stride -= times("random");
    let is_foreseen = access.at_stride > 0 && access.stride <= 2048;
    let misses =
        |all| Misses { all, unprefetched: if is_foreseen { 0 } else { all }, conflicts: all.min(times("conflicts")) };
    (access.l2_hits, access.first_touches) = (misses(times("l2")), misses(times("memory")));
    (access.compared, access.falsely_shared) = (ITERATIONS, times("shared"));
    access
}
