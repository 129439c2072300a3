//! Experiments: variants of a program, each built and recorded some number of times into one set of runs.
//!
//! `scale`, `experiment`, `oneview` and `run --repeat` translate their input into a [`Plan`], which [`execute`] runs.
//! Callers give plain options and a progress callback. Nothing here uses clap or prints.

mod batch_job;
mod binaries;
mod binding;
mod command;
mod config;
pub mod file;
mod listing;
pub mod oneview;
mod open_mpi;
mod plan;
mod resume;
mod run_check;
mod runner;
mod scale;
mod variant;

pub use listing::list;
pub use plan::Plan;
pub use runner::{Finished, execute};
pub use scale::Scaling;
pub use variant::Parallelism;
