//! The page's flame graph, callers and MPI calls.

use std::cmp::Reverse;

use ordered_float::OrderedFloat;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Rounded;
use super::names::Names;
use crate::profile::{Caller, Function, Profile, RowId};
use crate::report::calls::{self, UNKNOWN_CALLERS};
use crate::report::labels::loop_title;

/// A box with less of the CPU time is left out, and so are the smallest beyond the most.
const LEAST_SHARE: f64 = 0.0002;
const MOST_BOXES: usize = 10_000;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Calls<'a> {
    /// How many stacks there are, and how much time has no whole one.
    note: String,
    cpu_s: f64,
    labels: Vec<CallLabel>,
    /// Two flame graphs, each with parents first and without its smallest boxes.
    functions: Vec<FlameBox>,
    with_loops: Vec<FlameBox>,
    /// For each of the page's functions, the largest first.
    callers: Vec<Vec<PageCaller<'a>>>,
    mpi: Vec<MpiCall<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct CallLabel {
    name: String,
    kind: CallKind,
    func: Option<usize>,
    #[serde(rename = "loop")]
    loop_id: Option<usize>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
enum CallKind {
    User,
    Loop,
    Runtime,
    System,
    Unknown,
}

/// Its parent, an index into `labels`, its CPU time with callees and without, and its stacks.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct FlameBox(Option<usize>, usize, Rounded, Rounded, u64);

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Caller"))]
struct PageCaller<'a> {
    name: &'a str,
    func: Option<usize>,
    /// As "stream.c:210", or empty.
    place: String,
    /// With callees. Null with too few stacks.
    cpu_s: Option<Rounded>,
    stacks: u64,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct MpiCall<'a> {
    call: String,
    from: PageCaller<'a>,
}

/// A flame graph of the idle time, by the stacks of the waits that it went into.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct WaitStacks {
    labels: Vec<CallLabel>,
    boxes: Vec<FlameBox>,
}

impl WaitStacks {
    pub fn of(profile: &Profile) -> Self {
        let (mut graph, mut numbers) = (Self::default(), FxHashMap::default());
        let stacks = profile.waits.iter().flatten().flat_map(|wait| &wait.stacks);
        for (stack, &wall_s) in stacks.filter(|(_, wall_s)| **wall_s > LEAST_SHARE * profile.wall_s) {
            let mut parent = None;
            for (depth, (name, is_users)) in stack.iter().enumerate() {
                let index = *numbers.entry((parent, name)).or_insert_with(|| {
                    let kind = if *is_users { CallKind::User } else { CallKind::System };
                    graph.labels.push(CallLabel { name: name.clone(), kind, func: None, loop_id: None });
                    graph.boxes.push(FlameBox(parent, graph.boxes.len(), Rounded(0.0), Rounded(0.0), 0));
                    graph.boxes.len() - 1
                });
                let FlameBox(_, _, total_s, own_s, _) = &mut graph.boxes[index];
                total_s.0 += wall_s;
                own_s.0 += if depth + 1 == stack.len() { wall_s } else { 0.0 };
                parent = Some(index);
            }
        }
        graph
    }
}

impl<'a> Calls<'a> {
    /// `shown` has the functions of the page, each with its index in the profile.
    pub fn of(profile: &'a Profile, shown: &[(usize, &Function)], names: &Names) -> Option<Self> {
        if profile.calls.stacks == 0 {
            return None;
        }
        let in_page: FxHashMap<usize, usize> = shown.iter().enumerate().map(|(at, &(index, _))| (index, at)).collect();
        let caller = |caller: &Caller| {
            let (name, place) = calls::origin(profile, caller);
            let name = caller.function.map_or(name, |index| names.function(profile.function(index)));
            let func = caller.function.and_then(|index| in_page.get(&index).copied());
            PageCaller { name, func, place, cpu_s: caller.cpu_s.map(Rounded), stacks: caller.stacks }
        };
        let callers = shown.iter().map(|&(index, _)| profile.calls.callers[index].iter().map(caller));
        let mpi = profile.mpi_calls().into_iter();

        let (mut labels, mut numbers) = (Vec::new(), FxHashMap::default());
        let mut label_of = |code: Option<RowId>| {
            *numbers.entry(code).or_insert_with(|| {
                labels.push(label(profile, code, &in_page, names));
                labels.len() - 1
            })
        };
        let [functions, with_loops] = [false, true].map(|with_loops| boxes(profile, with_loops, &mut label_of));
        Some(Self {
            note: calls::note(profile),
            cpu_s: profile.cpu_s,
            labels,
            functions,
            with_loops,
            callers: callers.map(Vec::from_iter).collect(),
            mpi: mpi.map(|call| MpiCall { from: caller(&call.from), call: call.name }).collect(),
        })
    }
}

fn label(profile: &Profile, code: Option<RowId>, in_page: &FxHashMap<usize, usize>, names: &Names) -> CallLabel {
    let Some((index, found)) = code else {
        return CallLabel { name: UNKNOWN_CALLERS.to_owned(), kind: CallKind::Unknown, func: None, loop_id: None };
    };
    let function = profile.function(index);
    let found = found.map(|found| &function.loops[found]);
    let kind = match function.category() {
        _ if function.user_code => found.map_or(CallKind::User, |_| CallKind::Loop),
        category if category.is_runtime() => CallKind::Runtime,
        _ => CallKind::System,
    };
    let name = found.map_or_else(|| names.function(function).to_owned(), |found| loop_title(found.id, &found.shape));
    CallLabel { name, kind, func: in_page.get(&index).copied(), loop_id: found.map(|found| found.id) }
}

fn boxes(profile: &Profile, with_loops: bool, label_of: &mut impl FnMut(Option<RowId>) -> usize) -> Vec<FlameBox> {
    let branches = profile.branches(with_loops);
    let mut sizes: Vec<f64> = branches.iter().map(|branch| branch.total_s).collect();
    sizes.sort_by_cached_key(|&size| Reverse(OrderedFloat(size)));
    let least_s = sizes.get(MOST_BOXES).map_or(0.0, |&size| size).max(LEAST_SHARE * profile.cpu_s);
    let mut kept: Vec<Option<usize>> = Vec::with_capacity(branches.len());
    let mut boxes = Vec::new();
    for branch in branches {
        let parent = branch.parent.map(|parent| kept[parent]);
        let is_kept = branch.total_s > least_s && parent != Some(None);
        kept.push(is_kept.then_some(boxes.len()));
        if is_kept {
            let (total_s, own_s) = (Rounded(branch.total_s), Rounded(branch.own_s));
            boxes.push(FlameBox(parent.flatten(), label_of(branch.code), total_s, own_s, branch.stacks));
        }
    }
    boxes
}
