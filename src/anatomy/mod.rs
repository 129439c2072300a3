//! What a loop's instructions say of it: its memory streams, its dependency chains, and the bounds on its speed.
//! With counts and a trace, also where its cycles went.
//!
//! It works on either instruction set, with or without a run, and gives no advice. `docs/findings.md` defines its figures.

mod account;
mod body;
mod cause;
mod chains;
mod chosen_loops;
mod claims;
mod constants;
pub mod cost;
mod dependences;
mod figures;
mod hot_loops;
mod induction;
mod loop_code;
mod mca;
mod model;
mod observed;
mod pace;
mod streams;
mod survey;
mod target;
pub mod traffic;
mod versions;

pub use account::Account;
pub use body::{Block, Body, LoopInstruction};
pub use cause::Cause;
pub use chosen_loops::without_a_run;
pub use claims::WINDOW;
pub use dependences::{Carried, Class};
pub use hot_loops::{HotLoops, LoopKey, MeasuredLoop, anatomy_of};
pub use induction::Induction;
pub use loop_code::{LoopCode, frame_pointer};
pub use mca::{NoBounds, find as llvm_mca};
pub use model::{Anatomy, Bound, Chain, ChainKind, Limit, LoopAnalysis, Pace, Role, Stride, WhatIf};
pub use observed::{ArrayUse, Observed};
pub use pace::{Roofs, Timing};
pub use streams::TracedStream;
pub use survey::Survey;
pub use target::Target;
