//! What is said of the findings and of their sum, in the terminal and in the page alike.

use serde::Serialize;

use super::columns::Unit;
use super::facts::Figure;
use super::labels::{base_name, counted, figure};
use crate::advise::{self, Advice, Finding, WhatIf};
use crate::profile::Profile;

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
        of_loop: |own| Some(own.no_scalar_integer),
    },
    Scenario {
        key: "float_vectorized_speedup",
        label: "Speed-up if arithmetic were vectorised",
        definition: "Estimated by llvm-mca, were the floating-point arithmetic done on the widest vectors.",
        oneview: "fp_vect",
        of_loop: |own| Some(own.float_vectorized),
    },
    Scenario {
        key: "fully_vectorized_speedup",
        label: "Speed-up if fully vectorised",
        definition: "Estimated by llvm-mca, were the loads and stores on the widest vectors too.",
        oneview: "fully_vectorised",
        of_loop: |own| Some(own.fully_vectorized),
    },
    Scenario {
        key: "float_only_speedup",
        label: "Speed-up with arithmetic only",
        definition: "Estimated by llvm-mca, were all but the floating-point arithmetic free.",
        oneview: "FP_only",
        of_loop: |own| own.float_only,
    },
];

/// A what-if speed-up of the whole program.
#[derive(Serialize)]
pub struct Prospect {
    #[serde(flatten)]
    pub figure: Figure,
    /// The fewest that give 80 % of its gain.
    pub loops: usize,
}

pub fn prospects(profile: &Profile, advice: &Advice) -> Vec<Prospect> {
    let of = |scenario: &Scenario| {
        let own = advice.prospect(profile, scenario.of_loop)?;
        let figure = Figure::estimate(scenario.key, scenario.label, Some(own.speedup), scenario.definition);
        Some(Prospect { figure, loops: own.loops })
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
    let Some(function) = finding.function.map(|index| &profile.functions[index]) else {
        return lines(finding).unwrap_or_else(|| "the whole run".to_owned());
    };
    let found = finding.in_loop.map(|index| &function.loops[index]);
    let owner = found.and_then(|found| found.shape.source.as_ref()).map_or(&function.short_name, |at| &at.owner);
    let at = lines(finding).or_else(|| Some(format!("loop {}", found?.id)));
    at.map_or_else(|| owner.clone(), |at| format!("{at} in {owner}"))
}

/// As "~1.40x from 1 loop, ~1.62x from 2 loops, ~1.70x from 5 loops".
pub fn cumulative(profile: &Profile, advice: &Advice) -> Option<String> {
    let stages = advice.stages(profile);
    let shown = (1..).zip(&stages).filter(|&(count, _)| count <= 2 || count == stages.len());
    let steps = shown.map(|(count, stage)| {
        let noun = if stages[..count].iter().all(|own| own.finding.in_loop.is_some()) { "loop" } else { "place" };
        format!("~{} from {}", figure(Some(stage.speedup), Unit::Ratio), counted(count, noun))
    });
    (!stages.is_empty()).then(|| steps.collect::<Vec<_>>().join(", "))
}

/// What `llvm-mca` would add, if it is missing.
pub fn without_mca(advice: &Advice) -> Option<&'static str> {
    let lacks = !advice.loops.is_empty() && advice.loops.values().all(|own| own.bound.is_none());
    (lacks && advise::llvm_mca().is_none()).then_some(
        "With llvm-mca on the PATH, each hot loop also gets its cycles, its limiting unit and what-if speed-ups.",
    )
}
