//! What stands before a figure that is not exact.

use std::fmt;

use serde::Serialize;

use crate::compare::RunWork;
use crate::profile::Work;

/// The later one is the greater doubt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum Mark {
    #[default]
    #[serde(rename = "")]
    Exact,
    /// A count that may lack some of the work.
    #[serde(rename = "?")]
    Partial,
    #[serde(rename = "~")]
    Estimate,
}

impl Mark {
    fn of(estimated: bool, partial: bool) -> Self {
        match (estimated, partial) {
            (true, _) => Self::Estimate,
            (false, true) => Self::Partial,
            (false, false) => Self::Exact,
        }
    }

    pub fn is_exact(&self) -> bool {
        *self == Self::Exact
    }
}

impl From<&Work> for Mark {
    fn from(work: &Work) -> Self {
        Self::of(work.estimate.is_some(), work.partial)
    }
}

impl From<&RunWork> for Mark {
    fn from(work: &RunWork) -> Self {
        Self::of(work.estimated, work.partial)
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Exact => "",
            Self::Partial => "?",
            Self::Estimate => "~",
        })
    }
}
