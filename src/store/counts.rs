//! What a counting run found, summed over its threads and processes.
//!
//! Counts are kept by instruction address, not by block or loop, so they hold for any graph of the same bytes.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Trace;
use crate::binary::{ElfAddress, Graph};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    /// The counting run's own wall time. No figure is derived from it.
    pub wall_ns: u64,
    /// Of all its threads. It only tells whether it did less work than the timed run.
    #[serde(default)]
    pub cpu_ns: u64,
    /// Why every count may be partial. Empty for a counting run that went as the timed run did.
    pub doubts: Vec<Doubt>,
    /// The length of an SVE vector, where the CPU has them.
    pub sve_bytes: Option<u32>,
    pub floating_point: FloatingPoint,
    /// By the module's number in the recording, then by the function's entry. Every sampled function is here.
    pub modules: BTreeMap<u32, BTreeMap<ElfAddress, FunctionCounts>>,
    /// `None` unless the run traced too.
    #[serde(default)]
    pub trace: Option<Trace>,
}

/// The floating-point status of the threads: true if it was seen in any of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FloatingPoint {
    /// An instruction computed with a subnormal operand. `None` on AArch64, which has no flag for that.
    pub subnormal_operands: Option<bool>,
    /// A result was too small for a normal number: it became a subnormal one, or zero.
    pub underflow: bool,
    /// Subnormal results are replaced by zero.
    pub flush_to_zero: bool,
    /// Subnormal operands are read as zero.
    pub operands_as_zero: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FunctionCounts {
    Counted(Executions),
    /// The reason, as a clause such as "it makes system calls itself".
    NotCounted(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Executions {
    /// In address order. Each instruction ran as often as the last step at or before it says.
    pub steps: Vec<(ElfAddress, u64)>,
    /// In order: from a block's last instruction to an instruction of the function, by a direct jump or by falling
    /// through. The edges of indirect jumps and of exceptions are not here.
    pub edges: Vec<(ElfAddress, ElfAddress, u64)>,
    /// Instructions that were caught with a subnormal operand, and how often. These are samples, not counts.
    pub subnormals: Vec<(ElfAddress, u32)>,
    /// Of those catches, the ones that came only after many iterations without such an operand.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub late_subnormals: Vec<(ElfAddress, u32)>,
    /// Why this function's counts may be partial, beyond [`Counts::doubts`].
    pub doubt: Option<Doubt>,
}

/// Shown as a clause that follows "the counts may be partial:".
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Doubt {
    /// A process of the counting run was ended by this signal.
    Killed(i32),
    /// So many processes that had the function's module loaded outlived the program.
    Survivors(u32),
    /// The exit statuses, as a shell gives them.
    OtherStatus {
        timed: u8,
        counted: u8,
    },
    /// The timed run's recording has no end, so the counts cover more than the times do.
    TimedRunCutShort,
    OtherArguments,
    /// A module, by its base name, is another build than in the timed run.
    Rebuilt(String),
    /// A process could not be instrumented, for this reason.
    Unreached(String),
    /// A thread ended before it could be seen where it was.
    ThreadLost,
    /// The function has samples, yet did not run.
    NeverRan,
    /// Control entered or left the function in a way that was not seen.
    Unbalanced,
    /// The counting run read from a terminal.
    Typed,
    /// Of a job's ranks, so many were timed and so many counted.
    OtherRanks {
        timed: u32,
        counted: u32,
        size: u32,
    },
    /// The timed run was a job whose ranks had wrappers, and the counting run had none.
    NoRanks,
    /// The nodes' SVE vectors differ in length.
    OtherVectors,
    /// A file, by its base name, was there for the timed run and not for the counting run.
    InputGone(String),
    /// The counting run read a file, by its base name, that the timed run had changed.
    InputChanged(String),
    /// The counting run took far less CPU time than the counted functions had in the timed run.
    LessWork,
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Killed(signal) => write!(f, "signal {signal} ended a process of the counting run"),
            Self::Survivors(1) => write!(f, "a process outlived the program"),
            Self::Survivors(processes) => write!(f, "{processes} processes outlived the program"),
            Self::OtherStatus { timed, counted } => {
                write!(f, "the counting run ended with status {counted}, and the timed run with {timed}")
            }
            Self::TimedRunCutShort => write!(f, "the timed run was cut short"),
            Self::OtherArguments => write!(f, "the counting run had other arguments than the timed run"),
            Self::Rebuilt(module) => write!(f, "{module} was rebuilt after the timed run"),
            Self::Unreached(reason) => write!(f, "a process could not be instrumented ({reason})"),
            Self::ThreadLost => write!(f, "a thread ended unseen"),
            Self::NeverRan => write!(f, "it ran in the timed run but not in the counting run"),
            Self::Unbalanced => write!(f, "control entered or left it unseen"),
            Self::Typed => write!(f, "the counting run read from the terminal, so its input may have differed"),
            Self::OtherRanks { timed, counted, size } => {
                write!(f, "of {size} ranks, {timed} were timed and {counted} were counted")
            }
            Self::NoRanks => write!(f, "the timed run was an MPI job, and the counting run had no known launcher"),
            Self::InputGone(name) => {
                write!(f, "{name} was removed during the timed run, so the counting run lacked it")
            }
            Self::InputChanged(name) => write!(f, "the counting run read {name}, which the timed run had changed"),
            Self::LessWork => write!(f, "the counting run did far less work than the timed run, whose files it found"),
            Self::OtherVectors => write!(f, "the nodes have SVE vectors of different lengths"),
        }
    }
}

impl Counts {
    pub fn function(&self, module: u32, entry: ElfAddress) -> Option<&FunctionCounts> {
        self.modules.get(&module)?.get(&entry)
    }
}

impl Executions {
    /// How often the instruction at an address ran. Two instructions of one block differ if a call between them
    /// did not return, or returned twice.
    pub fn at(&self, address: ElfAddress) -> u64 {
        let after = self.steps.partition_point(|&(start, _)| start <= address);
        after.checked_sub(1).map_or(0, |step| self.steps[step].1)
    }

    /// The executions of a loop's header that came from outside the loop. `None` if indirect jumps or exceptions
    /// lead there from both sides, since those are counted only where they land.
    pub fn entries(&self, graph: &Graph, index: usize) -> Option<u64> {
        let (header, members) = (graph.loops[index].header, &graph.loops[index].blocks);
        let address = graph.header_address(index);
        let (inside, outside): (Vec<usize>, Vec<usize>) = (0..graph.blocks.len())
            .filter(|&block| graph.blocks[block].successors.contains(&header))
            .partition(|block| members.binary_search(block).is_ok());
        let arrivals = |blocks: &[usize]| {
            blocks.iter().try_fold(0u64, |sum, &block| {
                let last = graph.instructions[graph.blocks[block].instructions.end - 1].address;
                match self.edges.binary_search_by_key(&(last, address), |&(from, to, _)| (from, to)) {
                    Ok(edge) => sum.checked_add(self.edges[edge].2),
                    Err(_) => (self.at(last) == 0).then_some(sum),
                }
            })
        };
        match arrivals(&inside) {
            Some(repeats) => self.at(address).checked_sub(repeats),
            // The header is the function's entry, and calls are no edges.
            None if outside.is_empty() => None,
            None => arrivals(&outside),
        }
    }
}
