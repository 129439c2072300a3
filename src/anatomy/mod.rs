//! What a loop's instructions say of it: its memory streams, its dependency chains, and the bounds on its speed.
//!
//! It works on either instruction set, with or without a run, and gives no advice. `docs/findings.md` defines its figures.

mod body;
mod chains;
mod chosen_loops;
mod constants;
pub mod cost;
mod figures;
mod hot_loops;
mod induction;
mod loop_code;
mod mca;
mod model;
mod pace;
mod streams;
mod survey;
mod target;
pub mod traffic;
mod versions;

pub use body::{Body, LoopInstruction};
pub use chosen_loops::without_a_run;
pub use hot_loops::{HotLoops, LoopKey, MeasuredLoop, anatomy_of};
pub use induction::Induction;
pub use loop_code::{LoopCode, frame_pointer};
pub use mca::{NoBounds, find as llvm_mca};
#[cfg(test)]
pub use model::Chain;
pub use model::{Anatomy, Bound, ChainKind, Limit, LoopAnalysis, Pace, Role, Stride, WhatIf};
pub use pace::Timing;
pub use streams::TracedStream;
pub use survey::Survey;
pub use target::Target;
