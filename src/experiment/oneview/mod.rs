//! MAQAO's flags and config files: ONE View's and LProf's become a plan or a single run, and CQA's a choice of loops.

mod batch;
pub mod cqa;
mod flags;
mod keys;
pub mod lprof;
mod placeholders;
mod run;
mod run_keys;
mod sampling;
pub mod template;
mod uarch;
mod words;

pub use flags::Flags;
pub use run::{Outcome, run};
