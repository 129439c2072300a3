//! Starting, tracing and signalling a program, and its memory maps. Knows nothing of samples or loops.

mod launch;
mod maps;
mod program;
mod registers;
mod remote;
mod signals;
mod terminal;
mod tracee;

pub use launch::{Exit, LaunchError, Running, Suspended};
pub use maps::{AddressSpace, Mapping, ProcessAddress, own_vdso};
pub use program::{Environment, Program};
pub use registers::{HOST, Registers};
pub use remote::Region;
pub use signals::{Signals, is_listed};
pub use terminal::TerminalWatch;
pub use tracee::{Event, RegisterSet, Tracee};
