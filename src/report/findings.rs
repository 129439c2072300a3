//! What is said of the findings and of their sum, in the terminal and in the page alike.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::columns::Unit;
use super::facts::Figure;
use super::labels::{base_name, counted, figure};
use crate::advise::{Advice, Finding};
use crate::anatomy::{NoBounds, WhatIf};
use crate::binary::{Gap, is_interpreter};
use crate::profile::{Category, Function, Profile, Warning};
use crate::store::ModuleKind;

const IN_SUMMARY: usize = 3;

pub struct Scenario {
    pub key: &'static str,
    pub label: &'static str,
    pub definition: &'static str,
    /// Its name in `global_metrics.csv`, after `speedup_if_` and `nb_loops_80_if_`.
    pub oneview: &'static str,
    pub of_loop: fn(&WhatIf) -> Option<f64>,
}

pub const SCENARIOS: [Scenario; 4] = [
    Scenario {
        key: "no_scalar_integer_speedup",
        label: "Speed-up without scalar integer work",
        definition: "Estimated by llvm-mca, were the loop control and address arithmetic free.",
        oneview: "clean",
        of_loop: |what_if| Some(what_if.no_scalar_integer),
    },
    Scenario {
        key: "float_vectorized_speedup",
        label: "Speed-up if arithmetic were vectorised",
        definition: "Estimated by llvm-mca, were the floating-point arithmetic done on the widest vectors.",
        oneview: "fp_vect",
        of_loop: |what_if| Some(what_if.float_vectorized),
    },
    Scenario {
        key: "fully_vectorized_speedup",
        label: "Speed-up if fully vectorised",
        definition: "Estimated by llvm-mca, were the loads and stores on the widest vectors too.",
        oneview: "fully_vectorised",
        of_loop: |what_if| Some(what_if.fully_vectorized),
    },
    Scenario {
        key: "float_only_speedup",
        label: "Speed-up with arithmetic only",
        definition: "Estimated by llvm-mca, were all but the floating-point arithmetic free.",
        oneview: "FP_only",
        of_loop: |what_if| what_if.float_only,
    },
];

/// A what-if speed-up of the whole program.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Prospect {
    #[serde(flatten)]
    pub figure: Figure,
    /// The fewest that give 80 % of its gain.
    pub loops: usize,
}

pub fn prospects(profile: &Profile, advice: &Advice) -> Vec<Prospect> {
    let of = |scenario: &Scenario| {
        let prospect = advice.prospect(profile, scenario.of_loop)?;
        let figure = Figure::estimate(scenario.key, scenario.label, Some(prospect.speedup), scenario.definition);
        Some(Prospect { figure, loops: prospect.loops })
    };
    SCENARIOS.iter().filter_map(of).collect()
}

/// `stream.c:346-348`, where it has lines.
pub fn lines(finding: &Finding) -> Option<String> {
    let at = finding.lines.as_ref()?;
    let last = if at.last > at.first { format!("-{}", at.last) } else { String::new() };
    Some(format!("{}:{}{last}", base_name(&at.file), at.first))
}

/// `stream.c:346-348 in triad`, as far as that is known.
pub fn place(profile: &Profile, finding: &Finding) -> String {
    let Some(function) = finding.function.map(|index| profile.function(index)) else {
        return lines(finding).unwrap_or_else(|| "the whole run".to_owned());
    };
    let found = finding.in_loop.map(|index| &function.loops[index]);
    let owner = found.and_then(|found| found.shape.source.as_ref()).map_or(&function.short_name, |at| &at.owner);
    let at = lines(finding).or_else(|| Some(format!("loop {}", found?.id)));
    at.map_or_else(|| owner.clone(), |at| format!("{at} in {owner}"))
}

/// As "~1.40x if you fix 1 loop, ~1.62x if you fix 2 loops". A step that shows no further gain is left out.
pub fn cumulative(profile: &Profile, advice: &Advice) -> Option<String> {
    let stages = advice.stages(profile);
    let shown = (1..).zip(&stages).filter(|&(count, _)| count <= 2 || count == stages.len());
    let mut steps = Vec::from_iter(shown.map(|(count, stage)| (count, figure(Some(stage.speedup), Unit::Ratio))));
    steps.dedup_by(|later, earlier| later.1 == earlier.1);
    let steps = steps.into_iter().map(|(count, speedup)| {
        let noun = if stages[..count].iter().all(|stage| stage.finding.in_loop.is_some()) { "loop" } else { "place" };
        format!("~{speedup} if you fix {}", counted(count, noun))
    });
    (!stages.is_empty()).then(|| steps.collect::<Vec<_>>().join(", "))
}

/// For a run that is mostly in a library which gets no findings: why, and what its caller can do.
pub fn of_installed_library(profile: &Profile) -> Option<String> {
    let is_installed = |function: &&Function| {
        let is_a_library = function.module.is_some_and(|module| module.kind == ModuleKind::Library);
        is_a_library && (function.user_code || *function.category() == Category::Math) && !profile.can_change(function)
    };
    let mut shares: BTreeMap<String, f64> = BTreeMap::new();
    for function in profile.functions.iter().filter(is_installed) {
        *shares.entry(function.module_name()?).or_default() += function.metrics.coverage_pct;
    }
    let (name, pct) = shares.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    (pct > 50.0 && !is_interpreter(&name)).then(|| {
        format!(
            "{pct:.0} % of the CPU time is in {name}, an installed library, so its loops get no findings. Call it less \
             often or on less data, or use a build of it for this CPU."
        )
    })
}

/// What `llvm-mca` would add if it is missing, or how it failed.
pub fn without_mca(advice: &Advice) -> Option<String> {
    advice.no_bounds.as_ref().map(without_bounds)
}

pub fn without_bounds(cause: &NoBounds) -> String {
    match cause {
        NoBounds::NoProgram => {
            "With llvm-mca on the PATH, each hot loop also gets its cycles, its limiting unit and what-if speed-ups."
                .to_owned()
        }
        NoBounds::Failed(program, cause) => format!(
            "The loops' cycles and what-if speed-ups are missing, because {} {cause}. LOOPSCOPE_MCA names another llvm-mca.",
            program.display()
        ),
    }
}

/// Those that open a summary. The machine loops of one source loop would say the same.
pub fn top<'a>(profile: &Profile, advice: &'a Advice) -> Vec<&'a Finding> {
    let mut said = BTreeSet::new();
    advice
        .findings
        .iter()
        .filter(|finding| said.insert((place(profile, finding), &finding.message)))
        .take(IN_SUMMARY)
        .collect()
}

/// The warnings, less those that the findings beside them say in full.
pub fn other_warnings(profile: &Profile, shown: &[&Finding]) -> Vec<String> {
    let is_said = |warning: &&Warning| match warning {
        Warning::Subnormals(loops) => {
            shown.iter().filter(|finding| finding.rule == "subnormals").count() >= loops.len()
        }
        Warning::Gap(first, Gap::NoDebugInfo | Gap::NoDebugInfoIn(_), others) => others
            .iter()
            .chain([first])
            .all(|name| shown.iter().any(|finding| finding.without_lines.as_ref() == Some(name))),
        _ => false,
    };
    profile.warnings.iter().filter(|warning| !is_said(warning)).map(ToString::to_string).collect()
}
