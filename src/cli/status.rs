//! Exit statuses that several commands share.

use nix::sys::signal::{SigSet, Signal, raise};

use crate::process::Exit;
use crate::session::mpi::RankOutcome;

/// Under `run` the usual statuses are the program's, so ours is the one that `env` and `timeout` use.
pub const RUN_FAILED: u8 = 125;

pub fn of_rank(outcome: RankOutcome) -> u8 {
    match outcome {
        RankOutcome::Ran(exit) => end_like(exit),
        RankOutcome::Refused => RUN_FAILED,
        RankOutcome::Stopped(signal) => 128 + signal as u8,
    }
}

/// Dies of the rank's signal, so that the launcher says what it would say without a wrapper.
fn end_like(exit: Exit) -> u8 {
    let signal = std::os::unix::process::ExitStatusExt::signal(&exit.status).map(Signal::try_from);
    if let Some(Ok(signal)) = signal {
        // The core dump worth having is the rank's.
        let _ = nix::sys::prctl::set_dumpable(false);
        // Rust's own handler of SIGSEGV and SIGBUS steps aside at the first.
        let _ = SigSet::from(signal).thread_unblock().and(raise(signal)).and(raise(signal));
    }
    exit.shell_status()
}
