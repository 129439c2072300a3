//! One recorder for all the ranks of a job on a node.
//!
//! A sampled process needs a ring on each CPU, and locked memory is an allowance for each user, so 128 ranks cannot
//! each have their own. The recorder is a process apart from the ranks' wrappers: a wrapper must exit when its rank
//! fails, or the launcher would not know; and the launcher then kills the others, whose data must not go with them.

mod clock;
mod link;
mod recorder;
mod resolver;

pub use clock::{ClockServer, calendar_ns, clock_offset};
pub use link::{Answer, Link, NodeSocket};
pub use recorder::NodeRecorder;
