//! The process that records a node's ranks: how a wrapper reaches it, and how any recorder of a job ends.

use std::io;
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sched::{CpuSet, sched_setaffinity};
use nix::unistd::Pid;

use super::rank::{self, Orders};
use super::{NodeArguments, meeting};
use crate::cli::published::Published;
use crate::cli::recorder::Recorder;
use crate::cli::{loading, output, workers};
use crate::machine;
use crate::process::{Membership, Program};
use crate::record::{self, Link, Method, NodeRecorder, NodeSocket, OpenFiles};
use crate::report::text;
use crate::store::{EventWriter, Host, Job, RecorderFolder, Roll, RunDirectory, StoreError, View};

/// A recorder ends with its last rank, and may do so just as another comes.
const LONGEST_SEARCH: Duration = Duration::from_secs(20);

/// Has the node's recorder sample `program`, and starts one if there is none. `None` if the rank must record itself.
pub fn join(roll: &Roll, job: &Job<Orders>, rank: u32, program: Pid) -> Option<Link> {
    if job.orders.sampling.request().method == Some(Method::Ptrace) {
        return None;
    }
    let run = roll.run().canonicalize().ok()?;
    let socket = NodeSocket::new(&meeting::digest(&format!("{} {run:?} {}", job.token, machine::host_name()))).ok()?;
    let began = Instant::now();
    while began.elapsed() < LONGEST_SEARCH {
        if let Ok(listener) = socket.listen() {
            let mut link = socket.connect().ok()?;
            // In a process group of its own, since a launcher kills a rank's whole group.
            let mut recorder = Command::new(std::env::current_exe().ok()?)
                .args(["record-node", "--"])
                .args([roll.run().as_os_str(), rank.to_string().as_ref()])
                .stdin(OwnedFd::from(listener))
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .process_group(0)
                .spawn()
                .ok()?;
            return match link.join(rank, program) {
                Ok(is_taken) => is_taken.then_some(link),
                Err(_) => recorder.kill().and_then(|()| recorder.wait()).ok().and(None),
            };
        }
        match socket.connect().and_then(|mut link| Ok(link.join(rank, program)?.then_some(link))) {
            Ok(link) => return link,
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => break,
            Err(_) => std::thread::sleep(Duration::from_millis(2)),
        }
    }
    None
}

/// Its standard input is the socket to listen on. Nobody sees an error of its own: the ranks then record themselves,
/// and meet the same cause.
pub fn record_node(arguments: &NodeArguments) -> anyhow::Result<u8> {
    let began = Instant::now();
    leave_the_rank_behind();
    crate::process::raise_descriptor_limit()?;
    let (roll, size) = (Roll::timed(&arguments.directory), Membership::of(std::process::id()).and_then(|own| own.size));
    let job = roll.job::<Orders>()?;
    if job.is_led {
        // Paths in the options start there, wherever the ranks run.
        let _ = std::env::set_current_dir(RunDirectory::open(roll.run())?.1.directory);
    }
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    nix::unistd::dup2_stdin(std::fs::File::open("/dev/null")?)?;

    let mut environment = Program::default();
    rank::add_environment(&mut environment, &job.orders.environment);
    let measure = || record::clock_offset(job.clock.as_ref()?, &machine::host_name());
    let node = NodeRecorder::start(&environment, job.orders.sampling.request(), arguments.first_rank, measure)?;
    let (folder, writer) = begin(&roll, arguments.first_rank, node.host());
    let recorded = node.record(listener, writer?)?;
    let kept = Kept { folder, files: recorded.files, failure: recorded.failure, writer: recorded.writer };
    let text = conclude(&roll, &job, kept, &recorded.ranks, size, began);
    recorded.last.into_iter().for_each(|link| link.part_with(&text));
    Ok(0)
}

/// It must not take all its time from the core of one rank, nor hold the descriptors whose closing a launcher awaits.
fn leave_the_rank_behind() {
    let mut everywhere = CpuSet::new();
    machine::online_cpus().into_iter().for_each(|cpu| everywhere.set(cpu as usize).unwrap_or(()));
    let _ = sched_setaffinity(Pid::from_raw(0), &everywhere);
    let names = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten().map(|entry| entry.file_name());
    let inherited = Vec::from_iter(names.filter_map(|name| name.to_str()?.parse::<RawFd>().ok()));
    inherited.into_iter().filter(|&descriptor| descriptor > 2).for_each(|own| nix::unistd::close(own).unwrap_or(()));
}

pub fn begin(roll: &Roll, rank: u32, host: &Host) -> (Option<RecorderFolder>, Result<EventWriter, StoreError>) {
    match RunDirectory::open(roll.run()).and_then(|(directory, _)| directory.add_recorder(rank, host)) {
        Ok((folder, writer)) => (Some(folder), Ok(writer)),
        Err(cause) => (None, Err(cause)),
    }
}

/// What a recorder has when its ranks have ended.
pub struct Kept {
    pub folder: Option<RecorderFolder>,
    pub files: OpenFiles,
    pub failure: Option<StoreError>,
    pub writer: Option<EventWriter>,
}

/// Keeps the code that the `ranks` ran, and if they are the job's last, writes its report. Returns what to print.
pub fn conclude(
    roll: &Roll,
    job: &Job<Orders>,
    kept: Kept,
    ranks: &[u32],
    size: Option<u32>,
    began: Instant,
) -> String {
    let (recorder, mut text) = (Recorder(&job.orders.sampling), String::new());
    let stopped = kept.failure.map(|cause| anyhow::Error::from(cause).context("the recording stopped early"));
    let mut faults = Vec::from_iter(stopped);
    workers::start();
    let keep_code = |folder: RecorderFolder| {
        let recording = folder.recording(View::default())?;
        let code = recorder.sampled_code(&recording, &kept.files);
        anyhow::Ok(folder.write_code(&code)?)
    };
    faults.extend(kept.folder.map(keep_code).and_then(Result::err));
    drop(kept.writer);
    faults.extend(ranks.iter().try_for_each(|&rank| roll.sign_out(rank)).err().map(Into::into));

    if !job.is_led && meeting::is_last(roll, size, began) {
        let reported = loading::load(roll.run(), &recorder.0.analysis).and_then(|(directory, run)| {
            Ok(Published::of(&directory, &run)?.show(|profile, advice, page| {
                text = text::summary(profile, advice, page, output::terminal(None));
            })?)
        });
        faults.extend(reported.err());
    }
    text + &faults.iter().map(output::complaint).collect::<String>()
}
