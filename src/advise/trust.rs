//! Whether a run's figures can be trusted: by its length, its samples, the machine's load, its build and its end.

use serde::Serialize;

use super::rules::is_unoptimised;
use crate::profile::{Function, Profile, Warning};
use crate::store::Ending;

/// Each pair has the limit for a doubt, and that for a poor grade.
const LEAST_WALL_S: [f64; 2] = [0.5, 0.1];
const LEAST_SAMPLES: [f64; 2] = [500.0, 100.0];
const MOST_PREEMPTED_PCT: [f64; 2] = [5.0, 25.0];
const MOST_UNOPTIMISED_PCT: [f64; 2] = [5.0, 25.0];

/// Of the CPU time. Colder functions say nothing of the build.
const LEAST_JUDGED_PCT: f64 = 0.5;

/// The later one is the worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    Unknown,
    Good,
    Doubtful,
    Poor,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Check {
    pub topic: &'static str,
    pub grade: Grade,
    /// In a few words, as "4.2 s long".
    pub brief: String,
    /// What that means for the figures, and for a doubt its remedy.
    pub detail: String,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Trust {
    /// The worst of the checks'.
    pub grade: Grade,
    pub checks: Vec<Check>,
}

impl Trust {
    pub fn of(profile: &Profile) -> Self {
        let mut checks = vec![length(profile), samples(profile), load(profile), build(profile)];
        checks.extend(ending(profile.run.recording.ending));
        Self { grade: checks.iter().map(|check| check.grade).fold(Grade::Unknown, Grade::max), checks }
    }
}

fn grade(is_beyond: impl Fn(f64) -> bool, [doubtful, poor]: [f64; 2]) -> Grade {
    match (is_beyond(poor), is_beyond(doubtful)) {
        (true, _) => Grade::Poor,
        (_, true) => Grade::Doubtful,
        _ => Grade::Good,
    }
}

fn length(profile: &Profile) -> Check {
    let grade = grade(|least| profile.wall_s < least, LEAST_WALL_S);
    let detail = match grade {
        Grade::Good => "It is long enough that loading and cold caches weigh little.",
        _ => "Loading, cold caches and any brief disturbance weigh heavily in so short a run. Run a larger problem.",
    };
    let digits = if grade == Grade::Good { 1 } else { 3 };
    Check { topic: "Length", grade, brief: format!("{:.digits$} s long", profile.wall_s), detail: detail.to_owned() }
}

fn samples(profile: &Profile) -> Check {
    if profile.only_waits() {
        let detail =
            "It waits nearly all the time, and waits need no samples. The shares of its CPU time may be rough.";
        return Check {
            topic: "Samples",
            grade: Grade::Good,
            brief: "mostly waits".to_owned(),
            detail: detail.to_owned(),
        };
    }
    let count = profile.run.recording.samples;
    let mut grade = grade(|least| (count as f64) < least, LEAST_SAMPLES);
    let mut brief = format!("{count} sample{}", if count == 1 { "" } else { "s" });
    let mut detail = match count {
        0 => "Without samples, no time can be put down to any code.".to_owned(),
        // Two standard deviations of a binomial share.
        _ => format!("A share of 10 % is known to ±{:.1} points.", 200.0 * (0.1 * 0.9 / count as f64).sqrt()),
    };
    if grade != Grade::Good {
        detail += " Run a larger problem, or raise --rate.";
    }
    if profile.warnings.iter().any(|warning| matches!(warning, Warning::Lost(_) | Warning::Unsampled { .. })) {
        grade = grade.max(Grade::Doubtful);
        brief += ", with gaps";
        detail += " Some of the CPU time has no sample: see the warnings.";
    }
    Check { topic: "Samples", grade, brief, detail }
}

fn load(profile: &Profile) -> Check {
    let check = |grade, brief: &str, detail| Check { topic: "Load", grade, brief: brief.to_owned(), detail };
    if profile.warnings.iter().any(|warning| matches!(warning, Warning::CoarseAccounts)) {
        let detail = "This kernel does not tell how long a thread waits for a CPU.";
        return check(Grade::Unknown, "load not known", detail.to_owned());
    }
    let pct = profile.preempted_pct();
    let waited = format!("The workers waited for a CPU during {pct:.1} % of the time that they were ready to run.");
    match grade(|most| pct > most, MOST_PREEMPTED_PCT) {
        Grade::Good => {
            let unseen = " Other programs' use of the shared caches and the memory is not measured.";
            check(Grade::Good, "CPUs were free", waited + unseen)
        }
        _ if profile.only_waits() => check(Grade::Good, "load does not matter", waited + " They seldom were."),
        grade => {
            let remedy = " Wall times are too long. Use fewer threads, or a quieter machine.";
            check(grade, &format!("waited for a CPU {pct:.0} % of the time"), waited + remedy)
        }
    }
}

fn build(profile: &Profile) -> Check {
    let check = |grade, brief: &str, detail| Check { topic: "Build", grade, brief: brief.to_owned(), detail };
    let is_judged = |function: &&Function| {
        function.metrics.coverage_pct >= LEAST_JUDGED_PCT && function.structure.is_some() && function.user_code
    };
    let judged = Vec::from_iter(profile.functions.iter().filter(is_judged));
    if judged.is_empty() {
        return check(Grade::Unknown, "build not known", "None of the program's own machine code is hot.".to_owned());
    }
    let share = |wanted: fn(&Function) -> bool| -> f64 {
        judged.iter().filter(|function| wanted(function)).map(|function| function.metrics.coverage_pct).sum()
    };
    let unoptimised_pct = share(is_unoptimised);
    let grade = grade(|most| unoptimised_pct > most, MOST_UNOPTIMISED_PCT);
    if grade != Grade::Good {
        let detail = format!(
            "{unoptimised_pct:.0} % of the CPU time is in code that was compiled without optimisation. An optimised \
             build spends its time elsewhere, so profile that."
        );
        return check(grade, "unoptimised build", detail);
    }
    if profile.warnings.iter().any(|warning| matches!(warning, Warning::SourceNewer(_) | Warning::SourceChanged(_))) {
        let detail = "The times hold, but the source may not be the one that was compiled. Build it again.";
        return check(Grade::Doubtful, "source edited after the build", detail.to_owned());
    }
    let has_lines = |function: &Function| function.structure.iter().any(|known| known.lines().next().is_some());
    if 2.0 * share(has_lines) < share(|_| true) {
        let detail = "The hot code is optimised. Most of it has no debug information, so it goes by its addresses.";
        return check(Grade::Good, "optimised, without source lines", detail.to_owned());
    }
    check(Grade::Good, "optimised build", "The hot code is optimised, and has its source lines.".to_owned())
}

/// Nothing for a run that ended well.
fn ending(ending: Option<Ending>) -> Option<Check> {
    let (brief, detail) = match ending {
        None => ("recording incomplete".to_owned(), "It shows only what was stored before it stopped."),
        Some(Ending { signal: Some(number), .. }) => {
            (format!("killed by signal {number}"), "The program did not finish its work.")
        }
        Some(Ending { exit_code: Some(code), .. }) if code != 0 => {
            (format!("exit status {code}"), "The program may have failed before it did its usual work.")
        }
        Some(_) => return None,
    };
    Some(Check { topic: "End", grade: Grade::Doubtful, brief, detail: detail.to_owned() })
}
