//! Starting, tracing and signalling a program, and its memory maps. Knows nothing of samples or loops.

mod blocked;
mod filter;
mod host;
mod job;
mod launch;
mod launcher;
mod maps;
mod onlooker;
mod procfs;
mod program;
mod rank;
mod reads;
mod registers;
mod remote;
mod restart;
mod signals;
mod tracee;
mod unwind;
mod waking;
mod writers;

pub use blocked::Blocked;
pub use filter::{Filter, FilteredCall, When};
pub use host::{ABI, HOST};
pub use job::Job;
pub use launch::{Exit, LaunchError, Running, Suspended, raise_descriptor_limit};
pub use launcher::{Launch, LaunchedProgram, is_launch_command, is_launcher};
pub use maps::{AddressSpace, Mapping, ProcessAddress, own_vdso};
pub use onlooker::Onlooker;
pub use procfs::{
    Accounts, CLOCK_TICK_NS, ThreadFiles, ThreadState, family_of, peak_resident_bytes, proc_is_ours, relative,
    threads_of,
};
pub use program::{Environment, Program};
pub use rank::Membership;
pub use reads::ReadWatch;
pub use registers::Registers;
pub use remote::Region;
pub use restart::{Restarter, exposed_to_end_of, is_at_system_call, kernel_tells_arguments};
pub use signals::{Signals, is_listed, pass_on_interrupt};
pub use tracee::{Event, RegisterSet, Tracee};
pub use unwind::{StackCopy, unwind};
pub use waking::{await_children, has_hung_up, wake_on_time};
pub use writers::{CloseWatch, has_writer};
