//! What a sampler reports, in terms that belong to no one sampler.

use std::f64::consts::GOLDEN_RATIO;
use std::path::PathBuf;

use crate::binary::FileOffset;
use crate::process::{ProcessAddress, StackCopy};

/// For an event that does not show its thread on a CPU.
pub const NO_CPU: u32 = u32::MAX;

/// Something that the thread `tid` did on `cpu`.
#[derive(Debug, PartialEq)]
pub struct Event {
    /// `CLOCK_MONOTONIC`.
    pub time_ns: u64,
    pub cpu: u32,
    pub pid: u32,
    pub tid: u32,
    pub kind: EventKind,
}

#[derive(Debug, PartialEq)]
pub enum EventKind {
    Sample(ProcessAddress),
    /// With the address from which the kernel was entered.
    KernelSample(Option<ProcessAddress>),
    /// A sample of an event other than CPU time. `weight` is how much of the event it stands for.
    Weighted {
        event: &'static str,
        at: Location,
        weight: u64,
    },
    /// A sample of the call stack. It says nothing of time, so a sampler that stops a thread once sends a `Sample` too.
    Stack(Box<StackCopy>),
    /// From a sampler that sees no context switches, in their place.
    Usage(Usage),
    /// Such a sampler's sample.
    Poll(Poll),
    /// A look at all threads, which is no one thread's event.
    Looked(Box<super::looks::Round>),
    /// The same for a reading of their accounts, while switches go unrecorded.
    Accounts(Box<super::switching::Reading>),
    SwitchIn,
    SwitchOut {
        preempted: bool,
    },
    /// It started a thread or a process.
    Spawn {
        pid: u32,
        tid: u32,
    },
    Exec(Box<str>),
    Rename {
        tid: u32,
        name: Box<str>,
    },
    Map(Box<MapEvent>),
    Exit,
    /// From now until its next event, what happens on this CPU is not reported.
    Blind,
}

#[derive(Debug, PartialEq)]
pub enum Location {
    Address(ProcessAddress),
    Stack(Box<StackCopy>),
}

/// A frame that lies further from the stack pointer is not reached.
pub const MOST_STACK_BYTES: usize = 32 << 10;

/// What a thread has used since its last such event, by the kernel's accounts.
#[derive(Debug, PartialEq)]
pub struct Usage {
    pub cpu_ns: u64,
    pub preempted_ns: u64,
    pub switches: u32,
    /// About how many threads were on a CPU when it was, itself included.
    pub running: u16,
    pub last_cpu: u32,
}

/// Where a running thread was found, at `time_ns`.
#[derive(Debug, PartialEq)]
pub struct Poll {
    pub address: ProcessAddress,
    /// It had entered the kernel from there.
    pub in_kernel: bool,
    /// The CPU time that it stands for.
    pub cpu_ns: u64,
    pub time_ns: u64,
    pub running: u16,
}

/// A new executable mapping.
#[derive(Debug, PartialEq)]
pub struct MapEvent {
    pub start: ProcessAddress,
    pub length: u64,
    pub offset: FileOffset,
    /// In the process's own mount namespace.
    pub path: PathBuf,
    pub identity: FileIdentity,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FileIdentity {
    BuildId(Vec<u8>),
    Inode(u64),
}

/// The CPU time between two samples on each CPU of a host: 2.5 to 7 % off the nominal period, and never the same on two.
///
/// The kernel cannot vary a period, and a round one would see the same moment of a 1 ms cycle for ever. With one period
/// for all, two threads' samples would also keep one distance, and say nothing of what they do at the same instant.
#[derive(Clone, Copy)]
pub struct Periods {
    pub nominal_ns: u64,
    /// Sets a host apart from the others of its job, whose busy CPUs have the same numbers.
    shift: u32,
}

impl Periods {
    pub fn new(rate_hz: u32, first_rank: u32) -> Self {
        const MORE_THAN_CPUS: u32 = 1009;
        Self { nominal_ns: 1_000_000_000 / u64::from(rate_hz), shift: first_rank.wrapping_mul(MORE_THAN_CPUS) }
    }

    pub fn on(self, cpu: u32) -> u64 {
        period_on(cpu.wrapping_add(self.shift), self.nominal_ns)
    }
}

/// As [`Periods`] has it without a shift.
pub fn period_on(cpu: u32, nominal_ns: u64) -> u64 {
    let offset = 0.025 + 0.045 * (f64::from(cpu) * GOLDEN_RATIO + 0.25).fract();
    (nominal_ns as f64 * if cpu.is_multiple_of(2) { 1.0 - offset } else { 1.0 + offset }) as u64
}
