//! Starting and signalling a program, and its memory maps. Knows nothing of samples or loops.

mod launch;
mod maps;
mod program;
mod signals;

pub use launch::{Exit, LaunchError, Running, Suspended};
pub use maps::{AddressSpace, Mapping, ProcessAddress, own_vdso};
pub use program::{Environment, Program};
pub use signals::Signals;
