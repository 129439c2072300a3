//! About a second of a recording. Modules, sites and threads are numbered from 0 in the order of their first
//! mention, and a chunk refers only to those of itself and of earlier chunks, so any prefix of a recording is whole.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::{CounterTotals, EventSamples, Looks, Marks};
use crate::binary::FileOffset;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Chunk {
    pub start_ns: u64,
    pub end_ns: u64,
    pub modules: Vec<ModuleRecord>,
    pub sites: Vec<Site>,
    /// New threads, and those whose record changed.
    pub threads: Vec<ThreadRecord>,
    pub tracks: Vec<Track>,
    /// Samples that the sampler delivered. The tracks hold fewer if thinned, and more where ticks were inferred.
    pub samples: u64,
    /// Records that did not fit in the kernel's buffers.
    pub lost: u64,
    /// The time in which context switches went unrecorded, so that the threads' concurrency is an estimate.
    #[serde(default)]
    pub unswitched_ns: u64,
    /// Only in the last chunk of a whole recording.
    pub ending: Option<Ending>,
    /// Call stacks of CPU time. They are fewer than the ticks and stand for no time of their own.
    #[serde(default)]
    pub stacks: Stacks,
    /// The other events, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub events: BTreeMap<String, EventSamples>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub looks: Option<Looks>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub marks: Option<Marks>,
    /// Only in older runs: sites, and their numbers of samples. Reading moves them to `events`.
    #[serde(default, rename = "retired", skip_serializing)]
    pub old_instruction_samples: Vec<(u32, u32)>,
}

/// Samples of call stacks, in the order of time. The lists have one length.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stacks {
    pub threads: Vec<u32>,
    /// From the stack before, of any thread, or for the first from the chunk's start.
    pub gaps_us: Vec<u32>,
    /// The innermost frame. A caller's offset lies inside its call instruction. A stack that could not be followed
    /// to its end has an outermost frame in the module of kind [`ModuleKind::Unknown`].
    pub sites: Vec<u32>,
    /// Empty for the stacks of CPU time, which weigh the same.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub weights: Vec<u64>,
    /// In a long run, each stands for 2 to the power of this many.
    pub halvings: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ModuleKind {
    Executable,
    Library,
    Vdso,
    /// One function that a JIT compiler has announced.
    Jit,
    /// Any other executable memory with no file.
    Anonymous,
    Kernel,
    /// An address in no known mapping.
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModuleRecord {
    pub kind: ModuleKind,
    pub path: ByteBuf,
    pub build_id: Option<ByteBuf>,
    /// The file as it was when mapped; `None` if it had been deleted or replaced before it could be opened.
    pub stamp: Option<FileStamp>,
    /// An ELF image of the vDSO or of a JIT compiler's function, which are in no file.
    pub image: Option<ByteBuf>,
}

impl ModuleRecord {
    pub fn without_file(kind: ModuleKind, name: &str) -> Self {
        Self { kind, path: ByteBuf::from(name), build_id: None, stamp: None, image: None }
    }

    pub fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.path))
    }

    /// The base name.
    pub fn name(&self) -> String {
        self.path().file_name().unwrap_or(self.path().as_os_str()).to_string_lossy().into()
    }
}

/// Changes whenever a file is rewritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileStamp {
    pub bytes: u64,
    pub modified_ns: i64,
}

impl FileStamp {
    pub fn of(metadata: &Metadata) -> Self {
        let modified_ns = metadata.mtime().saturating_mul(1_000_000_000).saturating_add(metadata.mtime_nsec());
        Self { bytes: metadata.len(), modified_ns }
    }
}

/// A sampled address. A call stack is a chain of sites; a sample in the kernel has the code that entered it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    pub module: u32,
    pub offset: FileOffset,
    /// Always an earlier site.
    pub caller: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ThreadRecord {
    pub id: u32,
    pub pid: u32,
    pub tid: u32,
    pub rank: Option<u32>,
    /// The size of its job, for a rank that has no wrapper to say so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job_size: Option<u32>,
    pub name: String,
    pub process: String,
    pub started_ns: u64,
    /// `None` if it outlived the recording.
    pub ended_ns: Option<u64>,
    /// How many CPUs its affinity mask had when last read. `None` for a thread that lived too briefly, and in older runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowed_cpus: Option<u32>,
}

/// One thread during one chunk. The three lists of ticks have one length.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Track {
    pub thread: u32,
    /// By the thread's context switches, not by its samples.
    pub cpu_ns: u64,
    /// Its wall time, were each instant shared equally among the host's threads that are on a CPU.
    pub share_ns: u64,
    pub preempted_ns: u64,
    pub blocked_ns: u64,
    pub switches: u64,
    pub cpus: Vec<u32>,
    /// Its time on each of `cpus`. Older runs lack it.
    #[serde(default)]
    pub on_cpus_ns: Vec<u64>,
    /// The CPU time that the ticks stand for, in equal parts.
    pub ticked_ns: u64,
    /// From the tick before, or for the first from the chunk's start.
    pub tick_gaps_us: Vec<u32>,
    pub tick_sites: Vec<u32>,
    /// How many of the host's threads were on a CPU.
    pub tick_running: Vec<u16>,
    /// The indices of the ticks during which the CPU stood still, as when a hypervisor takes it. They are part of
    /// `cpu_ns`, though the thread's own clock leaves them out.
    #[serde(default)]
    pub stolen_ticks: Vec<u32>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Ending {
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// By the kernel's own accounts, to hold the threads' clocks against.
    pub cpu_ns: u64,
    /// Only in older runs. Reading moves it to the chunk's `events`.
    #[serde(default, rename = "retired", skip_serializing)]
    pub old_instruction_totals: Option<CounterTotals>,
}
