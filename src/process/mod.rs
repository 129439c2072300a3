//! Starting, tracing and signalling a program, and its memory maps. Knows nothing of samples or loops.

mod job;
mod launch;
mod maps;
mod procfs;
mod program;
mod rank;
mod registers;
mod remote;
mod restart;
mod signals;
mod terminal;
mod tracee;
mod waking;

pub use job::Job;
pub use launch::{Exit, LaunchError, Running, Suspended, raise_descriptor_limit};
pub use maps::{AddressSpace, Mapping, ProcessAddress, own_vdso};
pub use procfs::{Accounts, CLOCK_TICK_NS, ThreadFiles, ThreadState, family_of, proc_is_ours, relative, threads_of};
pub use program::{Environment, Program};
pub use rank::Membership;
pub use registers::{HOST, Registers};
pub use remote::Region;
pub use restart::{Restarter, is_at_system_call};
pub use signals::{Signals, is_listed, pass_on_interrupt};
pub use terminal::TerminalWatch;
pub use tracee::{Event, RegisterSet, Tracee};
pub use waking::{await_children, has_hung_up, wake_on_time};
