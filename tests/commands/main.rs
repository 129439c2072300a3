//! The commands, used as a user would, on real programs.
#![allow(clippy::unwrap_used)]

mod anatomy;
mod attach;
mod compare;
mod counting;
mod damaged_runs;
mod experiment;
mod exports;
mod flops;
mod folders;
mod formats;
mod guest;
mod loop_advice;
mod machines;
mod matching;
mod mpi;
mod oneview;
mod pairs;
mod processes;
mod ptrace;
mod remedies;
mod run_advice;
mod runtimes;
mod scale;
mod signals;
mod sources;
mod stacks;
mod stored_runs;
mod support;
mod time_range;
