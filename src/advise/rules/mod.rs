//! One rule a file.

use std::collections::BTreeMap;

use super::{Finding, LoopAnalysis, LoopKey};
use crate::profile::Profile;

type RunRule = fn(&Profile, &BTreeMap<LoopKey, LoopAnalysis>) -> Vec<Finding>;

/// The rules that look at the whole run.
pub const OF_THE_RUN: &[RunRule] = &[];
