//! The page's findings, and what they come to.

use serde::Serialize;

use super::Rounded;
use crate::advise::{Advice, Finding};
use crate::profile::{Function, Profile};
use crate::report::findings::{self, Prospect};

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Advice"))]
pub struct PageAdvice<'a> {
    /// Largest gain first.
    findings: Vec<PageFinding<'a>>,
    /// The places of the findings that have a gain, the largest first.
    stages: Vec<Stage>,
    prospects: Vec<Prospect>,
    /// What llvm-mca would add, if it is missing.
    without_mca: Option<String>,
    /// What to say in place of findings, if the time is in an installed library.
    of_installed_library: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Finding"))]
struct PageFinding<'a> {
    rule: &'a str,
    place: CodeLink,
    message: &'a str,
    evidence: &'a str,
    change: &'a str,
    gain_s: Option<Rounded>,
    /// Addresses, as in the function's listing.
    instructions: Vec<String>,
}

/// Its function and loop are null where the page has none to lead to.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct CodeLink {
    /// All of it in words, for where the page has no code to name it by.
    label: String,
    /// As "stream.c:346-348".
    lines: Option<String>,
    func: Option<usize>,
    #[serde(rename = "loop")]
    loop_id: Option<usize>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Stage {
    place: CodeLink,
    /// With this stage and all before it.
    speedup: Rounded,
}

impl<'a> PageAdvice<'a> {
    pub fn of(profile: &Profile, advice: &'a Advice, shown: &[(usize, &Function)]) -> Self {
        let place = |finding: &Finding| {
            let func = shown.iter().position(|&(index, _)| Some(index) == finding.function);
            let loop_id = func.zip(finding.in_loop).map(|(func, index)| shown[func].1.loops[index].id);
            CodeLink { label: findings::place(profile, finding), lines: findings::lines(finding), func, loop_id }
        };
        let describe = |finding: &'a Finding| {
            let structure = finding.function.and_then(|index| profile.function(index).structure.as_ref());
            let address = |&at: &usize| Some(structure?.graph.instructions[at].address.to_string());
            PageFinding {
                rule: finding.rule,
                place: place(finding),
                message: &finding.message,
                evidence: &finding.evidence,
                change: &finding.change,
                gain_s: finding.gain_s.map(Rounded),
                instructions: finding.instructions.iter().filter_map(address).collect(),
            }
        };
        let stages = advice.stages(profile).into_iter();
        Self {
            findings: advice.findings.iter().map(describe).collect(),
            stages: stages
                .map(|stage| Stage { place: place(stage.finding), speedup: Rounded(stage.speedup) })
                .collect(),
            prospects: findings::prospects(profile, advice),
            without_mca: findings::without_mca(advice),
            of_installed_library: findings::of_installed_library(profile),
        }
    }
}
