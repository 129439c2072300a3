//! Starting and signalling a program, and its memory maps. Knows nothing of samples or loops.

mod launch;
mod maps;
mod signals;

pub use launch::{Exit, LaunchError, Program, Running, Suspended};
pub use maps::{AddressSpace, Mapping, ProcessAddress, own_vdso};
pub use signals::Signals;
