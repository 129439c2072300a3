//! The page's flame graph, callers and MPI calls.

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::Short;
use crate::profile::{Caller, Function, Part, Profile};
use crate::report::calls::{self, UNKNOWN_CALLERS};
use crate::report::labels::loop_title;

/// A box with less of the CPU time is left out, and so are the smallest beyond the most.
const LEAST_SHARE: f64 = 0.0002;
const MOST_BOXES: usize = 10_000;
const MOST_CALLERS: usize = 12;
const MOST_MPI_CALLS: usize = 50;

/// `shown` has the functions of the page, each with its index in the profile.
pub fn of(profile: &Profile, shown: &[(usize, &Function)]) -> Value {
    if profile.calls.stacks == 0 {
        return Value::Null;
    }
    let in_page: FxHashMap<usize, usize> = shown.iter().enumerate().map(|(at, &(index, _))| (index, at)).collect();
    let caller = |caller: &Caller| {
        let (name, place) = calls::origin(profile, caller);
        let func = caller.function.and_then(|index| in_page.get(&index));
        json!({ "name": name, "func": func, "place": place, "cpu_s": caller.cpu_s.map(Short), "stacks": caller.stacks })
    };
    let callers = shown.iter().map(|&(index, _)| profile.calls.callers[index].iter().take(MOST_CALLERS).map(caller));
    let mpi = profile.mpi_calls().into_iter().take(MOST_MPI_CALLS);

    let (mut labels, mut numbers) = (Vec::new(), FxHashMap::default());
    let mut label_of = |code: Option<Part>| {
        *numbers.entry(code).or_insert_with(|| {
            labels.push(label(profile, code, &in_page));
            labels.len() - 1
        })
    };
    let [functions, with_loops] = [false, true].map(|with_loops| boxes(profile, with_loops, &mut label_of));
    json!({
        "note": calls::note(profile),
        "cpu_s": profile.cpu_s,
        "labels": labels,
        "functions": functions,
        "with_loops": with_loops,
        "callers": callers.map(Vec::from_iter).collect::<Vec<_>>(),
        "mpi": mpi.map(|call| json!({ "call": call.name, "from": caller(&call.from) })).collect::<Vec<_>>(),
    })
}

fn label(profile: &Profile, code: Option<Part>, in_page: &FxHashMap<usize, usize>) -> Value {
    let Some((index, found)) = code else {
        return json!({ "name": UNKNOWN_CALLERS, "kind": "unknown", "func": null, "loop": null });
    };
    let function = profile.function(index);
    let found = found.map(|found| &function.loops[found]);
    let kind = match function.category() {
        _ if function.user_code => found.map_or("user", |_| "loop"),
        category if category.is_runtime() => "runtime",
        _ => "system",
    };
    let name = found.map_or_else(|| function.short_name.clone(), |found| loop_title(found.id, &found.shape));
    json!({ "name": name, "kind": kind, "func": in_page.get(&index), "loop": found.map(|found| found.id) })
}

fn boxes(profile: &Profile, with_loops: bool, label_of: &mut impl FnMut(Option<Part>) -> usize) -> Vec<Value> {
    let branches = profile.branches(with_loops);
    let mut sizes: Vec<f64> = branches.iter().map(|branch| branch.total_s).collect();
    sizes.sort_by(|a, b| b.total_cmp(a));
    let least_s = sizes.get(MOST_BOXES).map_or(0.0, |&size| size).max(LEAST_SHARE * profile.cpu_s);
    let mut kept: Vec<Option<usize>> = Vec::with_capacity(branches.len());
    let mut boxes = Vec::new();
    for branch in branches {
        let parent = branch.parent.map(|parent| kept[parent]);
        let is_kept = branch.total_s > least_s && parent != Some(None);
        kept.push(is_kept.then_some(boxes.len()));
        if is_kept {
            boxes.push(json!([
                parent,
                label_of(branch.code),
                Short(branch.total_s),
                Short(branch.own_s),
                branch.stacks
            ]));
        }
    }
    boxes
}
