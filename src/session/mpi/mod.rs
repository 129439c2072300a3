//! MPI jobs. A wrapper stands before each rank's program, whether the user wrote it under the launcher or a loopscope
//! around the launcher inserted it. `docs/internals/recording.md` has the method.

mod counting;
mod launcher;
mod membership;
mod node;
mod options;
mod rank;
mod rendezvous;
mod wrapper;

pub use counting::count_as_rank;
pub(super) use counting::{count_job, follow_job};
pub use launcher::{NoRanks, WrappedLaunch};
pub use membership::{membership, refuse_repeats};
pub use node::record_node;
pub use rank::run_as_rank;
pub use rendezvous::RankOutcome;
pub use wrapper::wrap_rank;
