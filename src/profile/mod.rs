//! Pure functions from samples and structure to metrics. Knows nothing of the operating system.
//!
//! `docs/metrics.md` defines every figure.

mod accounts;
mod active;
mod breakdown;
mod calls;
mod category;
mod chains;
mod concurrency;
mod job;
mod job_warnings;
mod kernel;
mod libraries;
mod loop_ids;
mod merging;
mod metrics;
mod model;
mod ownership;
mod places;
mod python;
mod recorders;
mod roofline;
mod rows;
mod stages;
mod structure;
mod summary;
mod ticks;
mod timeline;
mod waiting;
mod waits;
mod wall;
mod wall_clock;
mod warnings;
mod work;
mod workers;

pub use breakdown::{CompilerShare, ModuleShare};
pub use calls::{Caller, Calls, FEWEST_STACKS, Frame, WithCallees};
pub use category::{Category, Rules};
pub use job::{Load, NodeLoad, RankLoad, rank_imbalance};
pub use kernel::KernelWork;
pub use loop_ids::IDS_OF_A_FILE;
pub use merging::{Merged, RowId};
pub use metrics::Metrics;
pub use model::{Function, Loop, Profile, Thread};
pub use ownership::is_packaged;
pub use python::PythonRow;
pub use roofline::Standing;
pub use structure::{LoopShape, Nesting, Outline, Structure};
pub use summary::Globals;
pub use timeline::{Series, Timeline};
pub use waits::{UNSEEN, Wait, WaitPlace};
pub use wall_clock::{Activity, Efficiencies, WallClock};
pub use warnings::Warning;
pub use work::{Caveat, Misses, NoEstimate, Served, Total, Traced, Trips, Work};
pub use workers::Worker;
