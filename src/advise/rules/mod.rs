//! One rule a file.

mod instructions;

use std::collections::BTreeMap;

pub use instructions::{Case, of_loop};

use super::{Finding, LoopAnalysis, LoopKey};
use crate::profile::Profile;

type RunRule = fn(&Profile, &BTreeMap<LoopKey, LoopAnalysis>) -> Vec<Finding>;

/// The rules that look at the whole run.
pub const OF_THE_RUN: &[RunRule] = &[];
