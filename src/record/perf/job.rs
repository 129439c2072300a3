//! Perf events for a job that runs already: an inherited event for each of its threads, and its past from `/proc`.
#![allow(unsafe_code)]

use std::io;

use nix::unistd::Pid;

use super::{PerfError, PerfSampler, explain};
use crate::machine;
use crate::process::{self, ThreadState, Tracee};
use crate::record::code_map::CodeMap;
use crate::record::event::{Event, EventKind, NO_CPU};

/// A thread that starts while the events are opened may have inherited one or not, and two would count it twice. So
/// they are opened afresh, this often at most.
const ATTEMPTS: usize = 5;

/// `open` gives a sampler of one thread. Returns the events that tell what there was before.
pub fn attach_to_job(
    root: Pid,
    open: impl Fn(Pid) -> Result<PerfSampler, PerfError>,
) -> Result<(PerfSampler, Vec<Event>), PerfError> {
    let mut attempts = 1..ATTEMPTS;
    loop {
        let threads = living_threads(root);
        let sampler = follow_all(&threads, &open);
        let is_whole = sampler.is_ok() && living_threads(root).iter().all(|thread| threads.contains(thread));
        if is_whole || attempts.next().is_none() {
            let sampler = sampler?;
            // SAFETY: the request takes no pointer. It starts all the events that this thread has opened.
            if unsafe { libc::prctl(libc::PR_TASK_PERF_EVENTS_ENABLE, 0, 0, 0, 0) } == -1 {
                return Err(PerfError::Other(io::Error::last_os_error()));
            }
            return Ok((sampler, introduce(&living_threads(root))));
        }
    }
}

/// Each with its process.
fn living_threads(root: Pid) -> Vec<(Pid, Pid)> {
    let of_process = |pid: Pid| process::threads_of(pid).into_iter().map(move |thread| (pid, thread));
    let lives = |&(_, thread): &(Pid, Pid)| ThreadState::of(thread).is_some_and(|state| !state.has_ended);
    process::family_of(root).into_iter().flat_map(of_process).filter(lives).collect()
}

fn follow_all(
    threads: &[(Pid, Pid)],
    open: impl Fn(Pid) -> Result<PerfSampler, PerfError>,
) -> Result<PerfSampler, PerfError> {
    let (&(root, first), others) = threads.split_first().ok_or(PerfError::Other(io::ErrorKind::NotFound.into()))?;
    let (mut sampler, cpus) = (open(first)?, machine::online_cpus());
    for &(process, thread) in others {
        match sampler.follow(thread, &cpus).map_err(|cause| (cause.raw_os_error(), cause)) {
            Ok(()) | Err((Some(libc::ESRCH), _)) => {}
            // A set-uid helper.
            Err((Some(libc::EACCES), _)) if process != root => {}
            Err((_, cause)) => return Err(explain(cause, cpus.len())),
        }
    }
    Ok(sampler)
}

/// Each thread counts as asleep until it is seen on a CPU.
fn introduce(threads: &[(Pid, Pid)]) -> Vec<Event> {
    let mut events = Vec::new();
    for of_process in threads.chunk_by(|a, b| a.0 == b.0) {
        let (pid, first) = (of_process[0].0.as_raw() as u32, of_process[0].1);
        let mut tell = |thread: Pid, kind| {
            events.push(Event { time_ns: 0, cpu: NO_CPU, pid, tid: thread.as_raw() as u32, kind });
        };
        for &(_, thread) in of_process {
            let (tid, name) = (thread.as_raw() as u32, ThreadState::of(thread).unwrap_or_default().name);
            if thread == first {
                tell(first, EventKind::Exec(name));
                CodeMap::new(0).read(Tracee(first), 0).into_iter().for_each(|map| tell(first, map));
            } else {
                tell(first, EventKind::Spawn { pid, tid });
                tell(thread, EventKind::Rename { tid, name });
            }
            tell(thread, EventKind::SwitchOut { preempted: false });
        }
    }
    events
}
