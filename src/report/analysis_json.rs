//! A loop's analysis in JSON.

use serde::Serialize;

use super::columns::rounded;
use crate::anatomy::{Account, Anatomy, ArrayUse, Bound, Cause, LoopAnalysis, Pace};

#[derive(Serialize)]
pub(super) struct AnalysisJson<'a> {
    #[serde(flatten)]
    anatomy: &'a Anatomy,
    bound: Option<&'a Bound>,
    pace: Option<Pace>,
    account: Option<AccountJson>,
}

#[derive(Serialize)]
struct AccountJson {
    cycles: f64,
    at_limit: bool,
    parts: Vec<PartJson>,
}

#[derive(Serialize)]
struct PartJson {
    cause: Cause,
    cycles: f64,
}

/// The fields of a run's loop that say why it takes its time. Each is null where it is not known.
#[derive(Default, Serialize)]
pub(super) struct CauseJson<'a> {
    cause: Option<Cause>,
    footprint_bytes: Option<u64>,
    arrays: Option<Vec<ArrayJson<'a>>>,
    dependence_distance: Option<u32>,
}

#[derive(Serialize)]
struct ArrayJson<'a> {
    name: &'a str,
    file: Option<&'a str>,
    line: Option<u32>,
    stride_bytes: Option<i64>,
    loads: bool,
    stores: bool,
    footprint_bytes: Option<u64>,
    line_use_pct: Option<f64>,
    l1_misses_per_iteration: f64,
    l2_misses_per_iteration: f64,
}

impl From<&Account> for AccountJson {
    fn from(account: &Account) -> Self {
        let parts = account.parts().into_iter().map(|(cause, cycles)| PartJson { cause, cycles: rounded(cycles, 3) });
        Self { cycles: rounded(account.cycles, 3), at_limit: account.is_at_its_limit(), parts: parts.collect() }
    }
}

impl<'a> From<&'a LoopAnalysis> for CauseJson<'a> {
    fn from(analysis: &'a LoopAnalysis) -> Self {
        let observed = analysis.observed.as_ref();
        Self {
            cause: analysis.account.as_ref().map(|account| account.cause),
            footprint_bytes: observed.and_then(|observed| observed.footprint_bytes),
            arrays: observed.map(|observed| observed.arrays.iter().map(ArrayJson::from).collect()),
            dependence_distance: observed.and_then(|observed| observed.dependence_distance()),
        }
    }
}

impl<'a> From<&'a ArrayUse> for ArrayJson<'a> {
    fn from(array: &'a ArrayUse) -> Self {
        Self {
            name: &array.name.name,
            file: array.name.file.as_deref(),
            line: array.name.line,
            stride_bytes: array.stride_bytes,
            loads: array.loads,
            stores: array.stores,
            footprint_bytes: array.footprint_bytes,
            line_use_pct: array.line_use_pct.map(|pct| rounded(pct, 3)),
            l1_misses_per_iteration: rounded(array.misses.l1(), 3),
            l2_misses_per_iteration: rounded(array.misses.l2(), 3),
        }
    }
}

impl<'a> From<&'a LoopAnalysis> for AnalysisJson<'a> {
    fn from(analysis: &'a LoopAnalysis) -> Self {
        let account = analysis.account.as_ref().map(AccountJson::from);
        Self { anatomy: &analysis.anatomy, bound: analysis.bound.as_ref(), pace: analysis.pace, account }
    }
}

impl<'a> From<&'a Anatomy> for AnalysisJson<'a> {
    fn from(anatomy: &'a Anatomy) -> Self {
        Self { anatomy, bound: None, pace: None, account: None }
    }
}
