//! The run that each run's scaling is measured from. It is of the same build, or a faster build would pass for good scaling.

use super::Side;
use crate::store::{ModuleKind, ModuleRecord};

/// A difference in code with less of the CPU time does not make another build.
const NOTABLE_PCT: f64 = 1.0;

/// The first run of a build is the baseline of its later runs on other workers. A later run on as many workers differs
/// in something else, such as its input, and is a baseline too. A baseline that nothing scales from gets no efficiency.
pub fn assign(sides: &mut [Side], weak: bool) {
    let mut baselines: Vec<usize> = Vec::new();
    // Where the reference is not what was asked for, no count of workers can be trusted.
    let reference_ran_as_asked = sides[0].ran_as_asked();
    for index in 0..sides.len() {
        let side = &sides[index];
        if !(reference_ran_as_asked && side.ran_as_asked()) {
            continue;
        }
        let of_build = || baselines.iter().copied().filter(|&known| !side.is_other_build(&sides[known]));
        let is_another_series = of_build().any(|known| sides[known].workers == side.workers);
        match of_build().max_by_key(|&known| likeness(side, &sides[known])).filter(|_| !is_another_series) {
            Some(baseline) => {
                for member in [baseline, index] {
                    sides[member].scaling = Some(Scaling::of(sides, member, baseline, weak));
                }
            }
            None => baselines.push(index),
        }
    }
}

/// A side against its baseline.
#[derive(Clone, Copy)]
pub struct Scaling {
    /// An index into the sides: this one, or an earlier one.
    pub baseline: usize,
    /// How many times faster than the baseline it would ideally be.
    pub ideal_speedup: f64,
    /// `None` for a run without time.
    pub efficiency: Option<f64>,
    pub lost_s: f64,
}

impl Scaling {
    fn of(sides: &[Side], index: usize, baseline: usize, weak: bool) -> Self {
        let (side, before) = (&sides[index], &sides[baseline]);
        let ideal_speedup = if weak { 1.0 } else { side.workers as f64 / before.workers as f64 };
        Self {
            baseline,
            ideal_speedup,
            efficiency: side.speedup(before).map(|speedup| speedup / ideal_speedup),
            lost_s: side.wall_s.median - before.wall_s.median / ideal_speedup,
        }
    }
}

/// The arguments and the variables that the two have in common.
fn likeness(one: &Side, other: &Side) -> usize {
    let (one, other) = (one.typical().run, other.typical().run);
    let arguments = one.manifest.command.iter().filter(|word| other.manifest.command.contains(word));
    let variables = one.recording.host.environment.iter();
    let variables = variables.filter(|&(name, value)| other.recording.host.environment.get(name) == Some(value));
    arguments.count() + variables.count()
}

impl Side<'_> {
    /// Whether some of its user code is in another executable than the other's, or in another version of a library.
    /// A library that only more workers need makes no other build, and a JIT compiler's code is new in each run.
    pub(super) fn is_other_build(&self, other: &Self) -> bool {
        let others = || other.typical().run.recording.modules.iter();
        let has_rival = |own: &&ModuleRecord| match own.kind {
            ModuleKind::Executable => true,
            ModuleKind::Library => others().any(|other| other.name() == own.name()),
            _ => false,
        };
        let hot =
            self.typical().functions.iter().filter(|own| own.user_code && own.metrics.coverage_pct >= NOTABLE_PCT);
        hot.filter_map(|function| function.module).filter(has_rival).any(|own| {
            !others()
                .any(|other| own.build_id == other.build_id && (own.build_id.is_some() || own.stamp == other.stamp))
        })
    }
}
