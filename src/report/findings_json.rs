//! Findings in a run's JSON.

use serde::Serialize;

use super::columns::rounded;
use crate::advise::Finding;
use crate::profile::Profile;

#[derive(Serialize)]
pub(super) struct FindingJson<'a> {
    rule: &'a str,
    function: Option<&'a str>,
    loop_id: Option<usize>,
    file: Option<&'a str>,
    first_line: Option<u32>,
    last_line: Option<u32>,
    message: &'a str,
    evidence: &'a str,
    change: &'a str,
    gain_s: Option<f64>,
    /// Addresses in the ELF file.
    instructions: Vec<u64>,
}

impl<'a> FindingJson<'a> {
    pub fn of(finding: &'a Finding, profile: &'a Profile) -> Self {
        let function = finding.function.map(|index| profile.function(index));
        let structure = function.and_then(|function| function.structure.as_ref());
        let address = |&index: &usize| Some(structure?.graph.instructions[index].address.0);
        let lines = finding.lines.as_ref();
        Self {
            rule: finding.rule,
            function: function.map(|function| &*function.name),
            loop_id: function.zip(finding.in_loop).map(|(function, index)| function.loops[index].id),
            file: lines.map(|lines| &*lines.file),
            first_line: lines.map(|lines| lines.first),
            last_line: lines.map(|lines| lines.last),
            message: &finding.message,
            evidence: &finding.evidence,
            change: &finding.change,
            gain_s: finding.gain_s.map(|gain_s| rounded(gain_s, 4)),
            instructions: finding.instructions.iter().filter_map(address).collect(),
        }
    }
}
