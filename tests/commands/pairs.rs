//! The harness for a rule's test pair: an ailing program on which it fires, and the cure on which it is silent.

use serde_json::Value;

use crate::support::{Bench, Run, marked_line};

/// Tests that use the second need clang.
pub const COMPILERS: [&str; 2] = ["gcc", "clang-19"];

impl Run {
    pub fn findings(&self, rule: &str) -> Vec<&Value> {
        self.list("findings").iter().filter(|finding| finding["rule"] == rule).collect()
    }

    /// Those whose lines hold a test program's `@mark`.
    pub fn findings_at(&self, rule: &str, source: &str, mark: &str) -> Vec<&Value> {
        let line = Some(marked_line(source, mark));
        let is_there = |finding: &&Value| {
            finding["file"].as_str().is_some_and(|file| file.ends_with(source))
                && (finding["first_line"].as_u64()..=finding["last_line"].as_u64()).contains(&line)
        };
        self.findings(rule).into_iter().filter(is_there).collect()
    }

    /// For a program that holds both, as loops marked `@sick_RULE` and `@well_RULE`. Returns the finding.
    #[track_caller]
    pub fn assert_marked_pair(&self, rule: &str, source: &str) -> &Value {
        let [sick, well] = ["sick", "well"].map(|state| self.findings_at(rule, source, &format!("{state}_{rule}")));
        assert!(!sick.is_empty() && well.is_empty(), "{rule}: {:#}", self.0["findings"]);
        sick[0]
    }
}

impl Bench {
    /// For two runs, each given as the words after `loopscope run`. Returns the first one's finding.
    #[track_caller]
    pub fn assert_pair(&self, rule: &str, sick: &str, well: &str) -> Value {
        let [ailing, cured] = [sick, well].map(|words| self.profile(words).0);
        assert!(!ailing.findings(rule).is_empty(), "{rule} is missed in {sick}: {:#}", ailing.0["findings"]);
        assert!(cured.findings(rule).is_empty(), "{rule} is said of {well}: {:#}", cured.0["findings"]);
        ailing.findings(rule)[0].clone()
    }
}
