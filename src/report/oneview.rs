//! The CSV files that scripts read from a MAQAO ONE View experiment folder. What was not measured is an empty cell.

use std::cmp::Reverse;

use ordered_float::OrderedFloat;

use super::csv::{number, text};
use super::findings::{SCENARIOS, Scenario};
use super::labels::base_name;
use crate::advise::Advice;
use crate::binary::Level;
use crate::profile::{Category, Function, Loop, Metrics, Profile, Work};

const TIMES: &str = "time_p;time_s;time_s_min;time_s_avg;time_s_max;cov_deviation;time_deviation;nb_threads";
const EXPERT_LOOPS: &str = "ID;Module;Source Location;Source Function;Level;Max Time Over Threads (s);\
    Time w.r.t. Wall Time (s);Coverage (% app. time)";

/// Each file's path in the folder, and its bytes. `run` is 0 for the base run.
pub fn files(profile: &Profile, advice: &Advice, run: usize) -> anyhow::Result<[(String, Vec<u8>); 6]> {
    let loops = own_times(profile);
    let expert_run = [profile.wall_s, profile.profiled_s, profile.workers() as f64].map(|value| number(Some(value)));
    let functions_header = format!("function_id;module;function_name;source_info;{TIMES};cats;label_name;flops;");
    let loops_header = format!("loop_id;module;function_name;function_id;source_info;level;{TIMES};flops;");
    let categories = categories(profile);
    let categories_header: String =
        categories.iter().map(|category| text(&format!("{category} (%)").replace(';', ",")) + ";").collect();
    let (shared, lprof) = (format!("shared/run_{run}"), format!("shared/lprof_npsu_run_{run}"));
    Ok([
        (
            format!("{shared}/global_metrics.csv"),
            table("metric;help;value;color;details;", global_metrics(profile, advice))?,
        ),
        (format!("{shared}/expert_run.csv"), table("time;profiled_time;max_nb_threads;", [expert_run.into()])?),
        (format!("{shared}/expert_loops.csv"), table(EXPERT_LOOPS, loops.iter().map(OwnTime::expert_cells))?),
        (
            format!("{lprof}/lprof_functions.csv"),
            table(
                &functions_header,
                (0..).zip(&profile.functions).map(|numbered| function_cells(numbered, &categories)),
            )?,
        ),
        (format!("{lprof}/lprof_functions_cats_headers.csv"), table(&categories_header, [])?),
        (format!("{lprof}/lprof_loops.csv"), table(&loops_header, loops.iter().map(OwnTime::lprof_cells))?),
    ])
}

/// A row is filled up with empty cells, the one after a header's last `;` too.
fn table(header: &str, rows: impl IntoIterator<Item = Vec<String>>) -> anyhow::Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new().delimiter(b';').from_writer(Vec::new());
    writer.write_record(header.split(';'))?;
    for mut row in rows {
        row.resize(header.split(';').count(), String::new());
        writer.write_record(row)?;
    }
    Ok(writer.into_inner()?)
}

fn global_metrics(profile: &Profile, advice: &Advice) -> Vec<Vec<String>> {
    let share = |pct: f64| (profile.run.recording.samples > 0).then_some(pct);
    let globals = &profile.globals;
    let gflops = exact_flops(profile.work()).and(profile.gflops());
    let measured = [
        ("application_time", "Wall time of the run in seconds", Some(profile.wall_s)),
        ("profiled_time", "CPU time of the busiest thread in seconds", Some(profile.profiled_s)),
        ("loops_time", "Percentage of the CPU time in loops", share(globals.loops_pct)),
        ("innerloops_time", "Percentage of the CPU time in innermost loops", share(globals.innermost_loops_pct)),
        ("user_time", "Percentage of the CPU time in user code", share(globals.user_code_pct)),
        ("array_access_efficiency", "Percentage over the hot loops, by coverage", advice.array_efficiency_pct(profile)),
        ("GFlops", "Counted FLOPs over the wall time, in billions", gflops),
    ];
    let what_if = SCENARIOS.iter().flat_map(|Scenario { oneview, definition, of_loop, .. }| {
        let (speedup, loops) =
            advice.prospect(profile, *of_loop).map(|prospect| (prospect.speedup, prospect.loops as f64)).unzip();
        [
            vec![format!("speedup_if_{oneview}"), (*definition).to_owned(), number(speedup)],
            vec![
                format!("nb_loops_80_if_{oneview}"),
                "Fewest loops that give 80% of that gain".to_owned(),
                number(loops),
            ],
        ]
    });
    let measured = measured.map(|(metric, help, value)| vec![metric.to_owned(), help.to_owned(), number(value)]);
    measured.into_iter().chain(what_if).collect()
}

/// These files have no place to mark an estimate, or a count that may be partial.
fn exact_flops(work: Option<&Work>) -> Option<f64> {
    work?.exact_flops()
}

fn time_cells(metrics: &Metrics) -> [String; 8] {
    [
        Some(metrics.coverage_pct),
        Some(metrics.weighted_time_s),
        Some(metrics.min_time_s),
        metrics.mean_time_s(),
        Some(metrics.max_time_s),
        Some(metrics.deviation_coverage),
        Some(metrics.deviation_time_s),
        Some(metrics.threads as f64),
    ]
    .map(number)
}

/// ONE View's ten in its order, then those that only this run has.
fn categories(profile: &Profile) -> Vec<Category> {
    use Category::*;
    let mut all = vec![Exe, Mpi, Omp, Math, System, Pthread, Io, String, Memory, Others];
    for (category, _) in profile.functions.iter().flat_map(|function| &function.categories) {
        if !all.contains(category) {
            all.push(category.clone());
        }
    }
    all
}

fn function_cells((id, function): (usize, &Function), categories: &[Category]) -> Vec<String> {
    let lines = || {
        let declared = function.declaration()?;
        let in_file = function.structure.as_ref()?.lines().filter(|at| at.file == declared.file);
        let numbers = || in_file.clone().map(|at| at.line).filter(|&line| line > 0);
        Some(format!("{}:{}-{}", base_name(&declared.file), numbers().min()?, numbers().max()?))
    };
    let place = [id.to_string(), module(function), text(&function.name), text(&lines().unwrap_or_default())];
    let flops = number(exact_flops(function.metrics.work.as_deref()));
    let share = |category: &Category| {
        function.categories.iter().find(|(known, _)| known == category).map_or(0.0, |&(_, pct)| pct)
    };
    let shares =
        Vec::from_iter(categories.iter().map(|category| number(Some((100.0 * share(category)).round() / 100.0))));
    [&place[..], &time_cells(&function.metrics), &[shares.join(","), text(&function.short_name), flops]].concat()
}

fn module(function: &Function) -> String {
    text(&function.module_name().unwrap_or_default())
}

/// A loop less its nested loops, so that a script may add up the rows.
struct OwnTime<'a> {
    function_id: usize,
    function: &'a Function<'a>,
    found: &'a Loop,
    metrics: Metrics,
}

/// Hottest first.
fn own_times<'a>(profile: &'a Profile) -> Vec<OwnTime<'a>> {
    let mut loops = Vec::new();
    for (function_id, function) in profile.functions.iter().enumerate() {
        let sampled = function.loops.iter().enumerate().filter(|(_, found)| found.metrics.exclusive_coverage_pct > 0.0);
        let row =
            |(index, found)| OwnTime { function_id, function, found, metrics: profile.less_nested(function, index) };
        loops.extend(sampled.map(row));
    }
    loops.sort_by_cached_key(|found| Reverse(OrderedFloat(found.metrics.coverage_pct)));
    loops
}

impl OwnTime<'_> {
    fn lines(&self) -> String {
        let source = self.found.shape.source.as_ref();
        source
            .map(|at| text(&format!("{}:{}-{}", base_name(&at.file), at.first_line, at.last_line)))
            .unwrap_or_default()
    }

    fn level(&self) -> String {
        match self.found.shape.level {
            Level::Single => "Single",
            Level::Outermost => "Outermost",
            Level::InBetween => "InBetween",
            Level::Innermost => "Innermost",
        }
        .to_owned()
    }

    fn expert_cells(&self) -> Vec<String> {
        let Self { function, found, metrics, .. } = self;
        let place = [format!("Loop {}", found.id), module(function), self.lines(), text(&function.name), self.level()];
        let times =
            [metrics.max_time_s, metrics.weighted_time_s, metrics.coverage_pct].map(|value| number(Some(value)));
        [&place[..], &times].concat()
    }

    fn lprof_cells(&self) -> Vec<String> {
        let Self { function_id, function, found, metrics } = self;
        let names = [found.id.to_string(), module(function), text(&function.name), function_id.to_string()];
        let flops = number(exact_flops(found.metrics.exclusive_work.as_deref()));
        [&names[..], &[self.lines(), self.level()], &time_cells(metrics), &[flops]].concat()
    }
}
