//! The page's findings, and what they come to.

use serde_json::{Value, json};

use super::Short;
use crate::advise::{Advice, Finding};
use crate::profile::Profile;
use crate::report::findings;

pub fn of(profile: &Profile, advice: &Advice, functions_shown: usize) -> Value {
    let place = |finding: &Finding| {
        let shown = finding.function.filter(|&index| index < functions_shown);
        let id = shown.zip(finding.in_loop).map(|(function, index)| profile.functions[function].loops[index].id);
        json!({ "label": findings::place(profile, finding), "func": shown, "loop": id })
    };
    let describe = |finding: &Finding| {
        let structure = finding.function.and_then(|index| profile.functions[index].structure.as_ref());
        let address = |&at: &usize| Some(structure?.graph.instructions[at].address.to_string());
        json!({
            "rule": finding.rule,
            "place": place(finding),
            "message": finding.message,
            "evidence": finding.evidence,
            "change": finding.change,
            "gain_s": finding.gain_s.map(Short),
            "instructions": Vec::from_iter(finding.instructions.iter().filter_map(address)),
        })
    };
    let stages = advice.stages(profile).into_iter();
    json!({
        "findings": Vec::from_iter(advice.findings.iter().map(describe)),
        "stages": Vec::from_iter(stages.map(|own| json!({ "place": place(own.finding), "speedup": Short(own.speedup) }))),
        "prospects": findings::prospects(profile, advice),
        "without_mca": findings::without_mca(advice),
    })
}
