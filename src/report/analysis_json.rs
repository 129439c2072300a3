//! A loop's analysis in JSON.

use serde::Serialize;

use crate::anatomy::{Anatomy, Bound, LoopAnalysis, Pace};

#[derive(Serialize)]
pub(super) struct AnalysisJson<'a> {
    #[serde(flatten)]
    anatomy: &'a Anatomy,
    bound: Option<&'a Bound>,
    pace: Option<Pace>,
}

impl<'a> From<&'a LoopAnalysis> for AnalysisJson<'a> {
    fn from(analysis: &'a LoopAnalysis) -> Self {
        Self { anatomy: &analysis.anatomy, bound: analysis.bound.as_ref(), pace: analysis.pace }
    }
}

impl<'a> From<&'a Anatomy> for AnalysisJson<'a> {
    fn from(anatomy: &'a Anatomy) -> Self {
        Self { anatomy, bound: None, pace: None }
    }
}
