//! The commands, used as a user would, on real programs.
#![allow(clippy::unwrap_used)]

mod folders;
mod formats;
mod guest;
mod machines;
mod processes;
mod runtimes;
mod signals;
mod sources;
mod stored_runs;
mod support;
