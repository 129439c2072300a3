//! The run directory and its format version. Knows nothing of how figures are derived.
//!
//! A release must open every run that an earlier one stored. So a stored type only ever gains fields, with
//! `#[serde(default)]`; any other change needs a new [`FORMAT`] and a reader that converts. See `docs/run-format.md`.

mod chunk;
mod claim;
mod code;
mod counts;
mod directory;
mod events;
mod files;
mod folder;
mod frames;
mod history;
mod job;
mod limits;
mod lock;
mod looks;
mod manifest;
mod merge;
mod recording;
mod regions;
mod replacement;
mod selection;
mod set;
mod trace;
mod tuning;

pub use chunk::{Chunk, Ending, FileStamp, ModuleKind, ModuleRecord, Site, Stacks, ThreadRecord, Track};
pub use claim::Claim;
pub use code::{Code, KeptModule, Source, SourceText};
pub use counts::{Counts, Doubt, Executions, FloatingPoint, FunctionCounts};
pub use directory::{EventWriter, RunDirectory, folder_name};
pub use events::{
    BRANCH_MISSES, CounterTotals, EventSamples, INSTRUCTIONS, L1_LOAD_MISSES, PAGE_FAULTS, RecordedEvent, SampleSum,
};
pub use folder::RecorderFolder;
pub use history::ThreadHistory;
pub use job::{ClockSource, JobSpec, Rank, RankEnd, RankRegistry};
pub use lock::FolderLock;
pub use looks::{Looks, PythonLine, Span, WaitKind, WaitSite};
pub use manifest::{FORMAT, Host, MOST_RATE_HZ, Manifest, Settings};
pub use recording::{RecordedHost, Recording};
pub use regions::{MOST_MARKS, Mark, Marks};
pub use replacement::Replacement;
pub use selection::{Miss, Selection, Stretches};
pub use set::{MOST_REPEATS, SetDirectory, SetManifest, SetWriter, StoredVariant};
pub use trace::{
    AccessTrace, ArrayName, BranchTrace, Dependence, DependenceKind, FunctionTrace, LoopTrace, Misses, Trace,
};
pub use tuning::{
    Best, BestChange, Candidate, LoopGain, PATCH, Patch, SCRIPT, ScalarLoop, Speedup, Status, Tuning, write_script,
};

use std::io;
use std::path::{Path, PathBuf};

use crate::machine::Peaks;

/// All that a run directory holds.
#[derive(Debug)]
pub struct Run {
    pub manifest: Manifest,
    pub recording: Recording,
    pub code: Code,
    /// `None` without a counting run.
    pub counts: Option<Counts>,
    /// `None` unless the run has FLOPs to put under them.
    pub peaks: Option<Peaks>,
}

impl Run {
    /// The name of the region that is shown, if only that is.
    pub fn shown_region(&self) -> Option<&str> {
        self.recording.selection.region.as_ref().and(self.manifest.settings.region.as_deref())
    }

    /// Why all of the run is shown, though its settings ask for a part.
    pub fn miss(&self) -> Option<Miss> {
        let (settings, recording) = (&self.manifest.settings, &self.recording);
        match &settings.region {
            Some(_) if recording.has_too_many_marks => Some(Miss::TooManyMarks),
            Some(name) if !recording.regions.contains_key(name) => {
                Some(Miss::Region { name: name.clone(), known: recording.regions.keys().cloned().collect() })
            }
            region => (settings.range_ns() != recording.selection.range_ns
                || region.is_some() != recording.selection.region.is_some())
            .then(|| Miss::Range {
                region: region.clone(),
                whole_s: recording.whole_ns as f64 * 1e-9,
                from_s: settings.from_s.unwrap_or(0.0),
            }),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{} exists already; choose another folder with -o, or add --replace", .0.display())]
    Exists(PathBuf),
    #[error("{} is not a loopscope run, and --replace removes nothing else; choose another folder", .0.display())]
    NotReplaceable(PathBuf),
    #[error("another loopscope is still recording into {}", .0.display())]
    Busy(PathBuf),
    #[error("{} is not a loopscope run: give the folder that `loopscope run` wrote", .0.display())]
    NotARun(PathBuf),
    #[error("{} holds no samples: its recording has only just begun, or was killed as it began", .0.display())]
    NothingRecorded(PathBuf),
    #[error("{} has format {found}, and this loopscope reads up to {known}: use a newer one", .path.display())]
    TooNew { path: PathBuf, found: u32, known: u32 },
    #[error("{} is damaged: {reason}", .path.display())]
    Damaged { path: PathBuf, reason: String },
    #[error("{} has {}", .0.display(), .1)]
    TooLarge(PathBuf, &'static limits::Limit),
    #[error("cannot {action} {}: {cause}", .path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
}

impl StoreError {
    fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }

    fn damaged(path: &Path, reason: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), reason: reason.to_string() }
    }
}
