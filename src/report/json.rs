//! The JSON of a run and of a binary's loops. Scripts rely on it: a field may be added, and never changed or removed.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Serialize, Serializer};

use super::analysis_json::{AnalysisJson, CauseJson};
use super::calls::{self, CallerRecord, MpiCallRecord};
use super::columns::{COLUMNS, Row, Unit, rounded};
use super::findings_json::FindingJson;
use super::wall_clock::{self, PythonJson, WaitJson};
use super::{Inventory, facts, work};
use crate::advise::Advice;
use crate::binary::{Level, SourceLine};
use crate::machine::{Machine, Peaks};
use crate::profile::{Category, Caveat, Function, LoopShape, Nesting, NodeLoad, Profile, Thread};
use crate::store::FloatingPoint;

pub(super) const SCHEMA: u32 = 1;

/// Names and values, in their order.
pub(super) struct Fields<Name>(pub Vec<(Name, Option<f64>, Unit)>);

impl<Name: Serialize> Serialize for Fields<Name> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let number = |value: f64, unit: Unit| match unit {
            Unit::Amount if value >= u64::MAX as f64 => serde_json::Value::from(value),
            Unit::Count | Unit::Amount => serde_json::Value::from(value as u64),
            Unit::Flag => serde_json::Value::from(value > 0.0),
            _ => serde_json::Value::from(rounded(value, 7)),
        };
        serializer.collect_map(self.0.iter().map(|(name, value, unit)| (name, value.map(|value| number(value, *unit)))))
    }
}

fn metrics(row: Row) -> Fields<&'static str> {
    let columns = COLUMNS.iter().filter(|column| !column.of_analysis && (row.shape.is_some() || !column.loops_only));
    Fields(columns.map(|column| (column.key, (column.value)(row), column.unit)).collect())
}

fn categories(shares: &[(Category, f64)]) -> Fields<String> {
    Fields(shares.iter().map(|(category, pct)| (category.to_string(), Some(*pct), Unit::Percent)).collect())
}

#[derive(Serialize)]
struct RunJson<'a> {
    schema: u32,
    kind: &'static str,
    name: &'a str,
    command: &'a [String],
    directory: &'a str,
    started: String,
    exit_code: Option<i32>,
    signal: Option<i32>,
    complete: bool,
    from_s: f64,
    region: Option<&'a str>,
    whole_s: f64,
    sampler: &'a str,
    rate_hz: u32,
    reached_rate_hz: u32,
    samples: u64,
    lost_samples: u64,
    #[serde(flatten)]
    figures: Fields<&'static str>,
    estimated: Option<bool>,
    partial: Option<bool>,
    floating_point: Option<FloatingPoint>,
    notes: Vec<String>,
    warnings: Vec<String>,
    categories: Fields<String>,
    hosts: Vec<HostJson<'a>>,
    job: Option<super::job::JobJson<'a>>,
    threads: Vec<ThreadJson<'a>>,
    functions: Vec<FunctionJson<'a>>,
    stacks: u64,
    unknown_callers_pct: Option<f64>,
    stacks_note: String,
    /// Those that have time only in their callees.
    calling_functions: Vec<FunctionJson<'a>>,
    mpi_calls: Option<Vec<MpiCallRecord<'a>>>,
    wall_clock: Fields<&'static str>,
    regions: Vec<wall_clock::RegionJson<'a>>,
    waits: Option<Vec<WaitJson<'a>>>,
    python: Vec<PythonJson<'a>>,
    findings: Vec<FindingJson<'a>>,
}

#[derive(Serialize)]
struct HostJson<'a> {
    #[serde(flatten)]
    machine: &'a Machine,
    environment: &'a BTreeMap<String, String>,
    peaks: Option<&'a Peaks>,
    ranks: Vec<u32>,
    #[serde(flatten)]
    load: Fields<&'static str>,
}

#[derive(Serialize)]
struct ThreadJson<'a> {
    host: &'a str,
    rank: Option<u32>,
    pid: u32,
    tid: u32,
    name: &'a str,
    process: &'a str,
    worker: bool,
    cpus: &'a [u32],
    #[serde(flatten)]
    times: Fields<&'static str>,
}

#[derive(Serialize)]
struct FunctionJson<'a> {
    name: &'a str,
    module: Option<String>,
    address: Option<u64>,
    file: Option<Arc<str>>,
    line: Option<u32>,
    compilation_options: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    categories: Option<Fields<String>>,
    #[serde(flatten)]
    metrics: Option<Fields<&'static str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    not_counted: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    partial_because: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    callers: Option<Vec<CallerRecord<'a>>>,
    loops: Vec<LoopJson<'a>>,
}

#[derive(Serialize)]
struct LoopJson<'a> {
    id: usize,
    header: u64,
    file: Option<&'a str>,
    first_line: Option<u32>,
    last_line: Option<u32>,
    source_function: Option<&'a str>,
    level: Level,
    irreducible: bool,
    spins: bool,
    instructions: usize,
    #[serde(flatten)]
    metrics: Fields<&'static str>,
    #[serde(flatten)]
    cause: Option<CauseJson<'a>>,
    analysis: Option<AnalysisJson<'a>>,
    loops: Vec<LoopJson<'a>>,
}

pub fn run(profile: &Profile, advice: &Advice) -> serde_json::Result<String> {
    let (manifest, recording) = (&profile.run.manifest, &profile.run.recording);
    let host = &recording.host;
    let ending = recording.ending.unwrap_or_default();
    let total = profile.work();
    let has_stacks = profile.calls.stacks > 0;
    let with_callers = |(index, function)| FunctionJson {
        callers: CallerRecord::of_function(profile, index),
        ..function_json(function, index, advice)
    };
    let mut functions: Vec<FunctionJson> = profile.with_callers().into_iter().map(with_callers).collect();
    let calling_functions = functions.split_off(profile.functions.len());
    to_text(&RunJson {
        schema: SCHEMA,
        kind: "run",
        name: &manifest.name,
        command: &manifest.command,
        directory: &manifest.directory,
        started: facts::started(host),
        exit_code: ending.exit_code,
        signal: ending.signal,
        complete: profile.is_complete(),
        from_s: recording.selection.range_ns.start as f64 / 1e9,
        region: profile.run.shown_region(),
        whole_s: recording.whole_ns as f64 / 1e9,
        sampler: &host.sampler,
        rate_hz: host.rate_hz,
        reached_rate_hz: profile.rate_hz().round() as u32,
        samples: recording.samples,
        lost_samples: recording.lost,
        figures: Fields(
            facts::figures(profile, advice).iter().map(|figure| (figure.key, figure.value, figure.unit)).collect(),
        ),
        estimated: total.map(|work| work.estimate.is_some()),
        partial: total.map(|work| work.partial),
        floating_point: profile.run.counts.as_ref().map(|counts| counts.floating_point),
        notes: work::notes(profile, true),
        warnings: profile.warnings.iter().map(ToString::to_string).collect(),
        categories: categories(&profile.categories),
        hosts: profile.nodes().iter().map(|node| host_json(node, profile)).collect(),
        job: super::job::of(profile),
        threads: profile
            .threads
            .iter()
            .map(|thread| thread_json(thread, &profile.host_of(thread).machine.host))
            .collect(),
        functions,
        stacks: profile.calls.stacks,
        unknown_callers_pct: has_stacks.then(|| rounded(profile.unknown_callers_pct(), 7)),
        stacks_note: calls::note(profile),
        calling_functions,
        wall_clock: Fields(
            wall_clock::by_key(profile, advice)
                .into_iter()
                .map(|(key, wall_s)| (key, Some(wall_s), Unit::Seconds))
                .collect(),
        ),
        regions: wall_clock::regions_json(profile),
        waits: wall_clock::waits_json(profile),
        python: wall_clock::python_json(profile),
        mpi_calls: has_stacks.then(|| calls::mpi_calls(profile)),
        findings: advice.findings.iter().map(|finding| FindingJson::of(finding, profile)).collect(),
    })
}

fn host_json<'a>(node: &NodeLoad<'a>, profile: &'a Profile) -> HostJson<'a> {
    let machine = &node.host.machine;
    let peaks = profile.peaks.as_ref().filter(|_| machine.cpu_model == profile.run.recording.host.machine.cpu_model);
    let ranks = node.ranks.iter().copied().collect();
    HostJson { machine, environment: &node.host.environment, peaks, ranks, load: super::job::of_node(node) }
}

fn thread_json<'a>(thread: &'a Thread, host: &'a str) -> ThreadJson<'a> {
    let record = thread.record;
    let seconds = |name, value: f64| (name, Some(value), Unit::Seconds);
    ThreadJson {
        host,
        rank: record.rank,
        pid: record.pid,
        tid: record.tid,
        name: &record.name,
        process: &record.process,
        worker: thread.worker,
        cpus: &thread.cpus,
        times: Fields(vec![
            seconds("time_s", thread.time_s),
            seconds("kernel_s", thread.kernel_s),
            seconds("waiting_s", thread.waiting_s),
            seconds("preempted_s", thread.preempted_s),
            seconds("blocked_s", thread.blocked_s),
            ("switches", Some(thread.switches as f64), Unit::Count),
        ]),
    }
}

fn function_json<'a>(function: &'a Function, number: usize, advice: &'a Advice) -> FunctionJson<'a> {
    let (file, line) = file_and_line(function.declaration());
    let describe = |index: usize| {
        let found = &function.loops[index];
        let analysis = advice.loops.get(&(number, index));
        let cause = Some(analysis.map(CauseJson::from).unwrap_or_default());
        (found.id, &found.shape, metrics(found.into()), cause, analysis.map(AnalysisJson::from))
    };
    let (not_counted, partial_because) = match &function.caveat {
        Some(Caveat::NotCounted(reason)) => (Some(&**reason), None),
        Some(Caveat::Partial(doubt)) => (None, Some(&**doubt)),
        None => (None, None),
    };
    FunctionJson {
        name: &function.name,
        module: function.module_name(),
        address: function.structure.as_ref().map(|structure| structure.code.code.entry.0),
        file,
        line,
        compilation_options: function.compilation_options(),
        categories: Some(categories(&function.categories)),
        metrics: Some(metrics(function.into())),
        not_counted,
        partial_because,
        callers: None,
        loops: loops(&function.nesting(), None, &describe),
    }
}

fn file_and_line(declaration: Option<SourceLine>) -> (Option<Arc<str>>, Option<u32>) {
    declaration.map(|declaration| (declaration.file, declaration.line)).unzip()
}

/// A loop's id, shape, metrics, cause and analysis.
type Described<'a> = (usize, &'a LoopShape, Fields<&'static str>, Option<CauseJson<'a>>, Option<AnalysisJson<'a>>);

fn loops<'a>(nesting: &Nesting, parent: Option<usize>, describe: &dyn Fn(usize) -> Described<'a>) -> Vec<LoopJson<'a>> {
    let one = |&index: &usize| {
        let (id, shape, metrics, cause, analysis) = describe(index);
        let source = shape.source.as_ref();
        LoopJson {
            id,
            header: shape.header.0,
            file: source.map(|source| &*source.file),
            first_line: source.map(|source| source.first_line),
            last_line: source.map(|source| source.last_line),
            source_function: source.map(|source| source.owner.as_str()),
            level: shape.level,
            irreducible: shape.irreducible,
            spins: shape.spins,
            instructions: shape.instructions,
            metrics,
            cause,
            analysis,
            loops: loops(nesting, Some(index), describe),
        }
    };
    nesting.inside(parent).iter().map(one).collect()
}

/// In pieces, which a pipe takes as they are. Checking or indenting a large library's would take as long as making them.
pub fn inventory(inventory: &Inventory) -> serde_json::Result<Vec<Vec<u8>>> {
    #[derive(Serialize)]
    struct InventoryJson<'a> {
        schema: u32,
        kind: &'static str,
        architecture: String,
        warnings: &'a [String],
    }
    let functions = inventory.numbered().into_par_iter().zip(&inventory.anatomies).enumerate().map_init(
        Vec::new,
        |piece: &mut Vec<u8>, (at, ((function, ids), anatomies))| {
            let (file, line) = file_and_line(function.declaration.clone());
            let describe = |index: usize| {
                let shape = &function.loops[index];
                (
                    ids[index],
                    shape,
                    Fields(vec![("vectorized_pct", shape.vectorized_pct, Unit::Percent)]),
                    None,
                    anatomies[index].as_ref().map(AnalysisJson::from),
                )
            };
            piece.clear();
            piece.extend((at > 0).then_some(b','));
            let described = FunctionJson {
                name: &function.name,
                module: Some(inventory.module.clone()),
                address: Some(function.address.0),
                file,
                line,
                compilation_options: function.compilation_options.as_deref(),
                categories: None,
                metrics: None,
                not_counted: None,
                partial_because: None,
                callers: None,
                loops: loops(&Nesting::of(&function.loops), None, &describe),
            };
            serde_json::to_writer(&mut *piece, &described).map(|()| piece.clone())
        },
    );
    let functions: Vec<Vec<u8>> = functions.collect::<Result<_, _>>()?;
    let (architecture, warnings) = (inventory.arch.to_string(), &inventory.warnings);
    let head = serde_json::to_vec(&InventoryJson { schema: SCHEMA, kind: "loops", architecture, warnings })?;
    let start = [&head[..head.len() - 1], b",\"functions\":["].concat();
    Ok([start].into_iter().chain(functions).chain([b"]}\n".into()]).collect())
}

fn to_text(document: &impl Serialize) -> serde_json::Result<String> {
    Ok(serde_json::to_string_pretty(document)? + "\n")
}
