//! Turns a running program into chunks of (thread, time, module, file offset). Knows nothing of lines or loops.
//!
//! A sampler delivers [`event::Event`]s. All that follows is the same for any sampler.

mod clocks;
mod code_map;
mod environment;
pub mod event;
mod jit;
mod looks;
mod marks;
mod modules;
mod moved_text;
mod node;
mod perf;
mod ptrace;
mod recorder;
mod sampler;
mod session;
mod sites;
mod stacks;
mod switching;
pub mod tracker;
mod unswitched;
mod weighted;

pub use environment::kept as kept_environment;
pub use modules::OpenFiles;
pub use node::{Answer, ClockServer, Link, NodeRecorder, NodeSocket, calendar_ns, clock_offset};
pub use ptrace::OnlookingSession;
pub use sampler::{Method, Request};
pub use session::Session;
