//! One run, of a program or of an MPI job: recording it, counting it, loading it and writing its page.
//!
//! Callers give plain options and a [`Progress`] callback. Nothing here parses a command line or prints.

mod comparison;
mod count;
mod destination;
mod input;
pub mod inventory;
mod load;
pub mod mpi;
mod options;
mod other_work;
mod peaks;
mod profiler;
mod progress;
mod publish;
mod run;
pub mod sets;
mod study;
pub mod thread_pool;
mod timed_run;
mod trial;
pub mod undo;

pub use count::{add_counts, count, refuse_count_under_launcher};
pub use destination::Destination;
pub use input::StandardInput;
pub use load::{StoredRun, locate};
pub use options::{Analysis, DEFAULT_RATE_HZ, DebugFiles, RunOptions, Sampler, Sampling, parse_seconds};
pub use other_work::InputFiles;
pub use profiler::Profiler;
pub use progress::{Event, Progress};
pub use publish::Published;
pub use run::{attach, record, run};
pub use study::{Entry, Study};
pub use trial::{Finished, Trial};
