//! The commands, used as a user would, on real programs.
#![allow(clippy::unwrap_used)]

mod anatomy;
mod attach;
mod compare;
mod counting;
mod damaged_runs;
mod debug_log;
mod experiment;
mod exports;
mod flops;
mod folders;
mod formats;
mod guest;
mod input;
mod loop_advice;
mod machines;
mod matching;
mod mpi;
mod names;
mod oneview;
mod pairs;
mod processes;
mod ptrace;
mod remedies;
mod run_advice;
mod runtimes;
mod scale;
mod secrets;
mod signals;
mod sources;
mod stacks;
mod stored_runs;
mod support;
mod time_range;
mod unchanged;
mod undo;
