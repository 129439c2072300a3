//! The processes that record a node's ranks: how a wrapper reaches one, and how any recorder of a job ends.

use std::io;
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sched::{CpuSet, sched_setaffinity};
use nix::unistd::Pid;

use super::options::{RankOptions, add_environment};
use super::rendezvous;
use crate::machine;
use crate::process::{Membership, Program};
use crate::record::{self, Answer, Link, NodeRecorder, NodeSocket, OpenFiles};
use crate::session::load::StoredRun;
use crate::session::options::Sampler;
use crate::session::profiler::Profiler;
use crate::session::progress::Progress;
use crate::session::publish::Published;
use crate::session::thread_pool;
use crate::store::{
    EventWriter, Host, JobSpec, RankRegistry, RecorderFolder, Replacement, RunDirectory, Selection, StoreError,
};

/// A recorder ends with its last rank, and may do so just as another comes.
const LONGEST_SEARCH: Duration = Duration::from_secs(20);

/// On one node. Each locks about 0.8 MB for each CPU.
const MOST_RECORDERS: usize = 8;

/// Who samples a rank.
pub enum RecordedBy {
    Node(Link),
    /// No recorder can sample it.
    Itself,
    /// All recorders are full, and rings of its own would lock as much memory as a recorder's.
    Ptrace,
}

/// Has one of the node's recorders sample `program`, and starts one if none has room.
pub fn join(
    registry: &RankRegistry,
    job: &JobSpec<RankOptions>,
    rank: u32,
    program: Pid,
    progress: Progress,
) -> RecordedBy {
    if matches!(job.options.sampling.sampler, Some(Sampler::Ptrace)) {
        return RecordedBy::Itself;
    }
    let mut is_first_left_out = false;
    for number in 0..MOST_RECORDERS {
        match ask(registry, job, number, rank, program) {
            Some((link, Answer::Taken { .. })) => return RecordedBy::Node(link),
            Some((_, Answer::Full { turned_away })) => is_first_left_out = turned_away == 0,
            Some((_, Answer::Refused)) | None => return RecordedBy::Itself,
        }
    }
    if job.options.sampling.sampler.is_some() {
        return RecordedBy::Itself;
    }
    if is_first_left_out {
        progress.warn(&format!(
            "some ranks on {} are sampled by ptrace, at a lower rate, because there are too few file descriptors. \
             Raise the limit with `ulimit -Hn`",
            machine::host_name()
        ));
    }
    RecordedBy::Ptrace
}

/// Asks the recorder of this number, and starts it if it is not there.
fn ask(
    registry: &RankRegistry,
    job: &JobSpec<RankOptions>,
    number: usize,
    rank: u32,
    program: Pid,
) -> Option<(Link, Answer)> {
    let run = registry.run().canonicalize().ok()?;
    let name = format!("{} {run:?} {} {number}", job.token, machine::host_name());
    let socket = NodeSocket::new(&rendezvous::digest(&name)).ok()?;
    let join = |mut link: Link| link.join(rank, program).map(|answer| (link, answer));
    let began = Instant::now();
    while began.elapsed() < LONGEST_SEARCH {
        if let Ok(listener) = socket.listen() {
            let link = socket.connect().ok()?;
            // In a process group of its own, since a launcher kills a rank's whole group.
            let mut recorder = Command::new(std::env::current_exe().ok()?)
                .args(["record-node", "--"])
                .args([registry.run().as_os_str(), rank.to_string().as_ref()])
                .stdin(OwnedFd::from(listener))
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .process_group(0)
                .spawn()
                .ok()?;
            return join(link).inspect_err(|_| _ = recorder.kill().and_then(|()| recorder.wait())).ok();
        }
        match socket.connect().and_then(join) {
            Ok(answered) => return Some(answered),
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => break,
            Err(_) => std::thread::sleep(Duration::from_millis(2)),
        }
    }
    None
}

/// Its standard input is the socket to listen on. Nobody sees an error of its own: the ranks then record themselves,
/// and meet the same cause. Once it has recorded, it sends its last rank the job's summary, if it wrote the report, and
/// its faults, as text from `summarise` and `describe`.
pub fn record_node(
    path: &Path,
    first_rank: u32,
    progress: Progress,
    summarise: impl FnOnce(&Published) -> String,
    describe: impl Fn(&anyhow::Error) -> String,
) -> anyhow::Result<()> {
    let began = Instant::now();
    detach_from_rank();
    crate::process::raise_descriptor_limit()?;
    let (registry, size) =
        (RankRegistry::timed(path), Membership::of(std::process::id()).and_then(|member| member.size));
    let job = registry.job::<RankOptions>()?;
    if job.has_outer_loopscope {
        // Paths in the options start there, wherever the ranks run.
        let _ = std::env::set_current_dir(RunDirectory::open(registry.run())?.1.directory);
    }
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    nix::unistd::dup2_stdin(std::fs::File::open("/dev/null")?)?;

    let mut environment = Program::default();
    add_environment(&mut environment, &job.options.environment);
    let measure = || record::clock_offset(job.clock.as_ref()?, &machine::host_name());
    let node =
        NodeRecorder::start(&environment, job.options.sampling_here(size).request(progress), first_rank, measure)?;
    let (folder, writer) = begin(&registry, first_rank, node.host());
    let recorded = node.record(listener, writer?)?;
    let ended = RecordedRanks {
        folder,
        files: recorded.files,
        failure: recorded.failure,
        writer: recorded.writer,
        ranks: recorded.ranks,
    };
    let mut text = String::new();
    let faults = finish(&registry, &job, ended, size, began, progress, |published| text = summarise(published));
    text.extend(faults.iter().map(describe));
    recorded.last.into_iter().for_each(|link| link.part_with(&text));
    Ok(())
}

/// It must not take all its time from the core of one rank, nor hold the descriptors whose closing a launcher awaits.
fn detach_from_rank() {
    let mut everywhere = CpuSet::new();
    machine::online_cpus().into_iter().for_each(|cpu| everywhere.set(cpu as usize).unwrap_or(()));
    let _ = sched_setaffinity(Pid::from_raw(0), &everywhere);
    let names = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten().map(|entry| entry.file_name());
    let inherited = Vec::from_iter(names.filter_map(|name| name.to_str()?.parse::<RawFd>().ok()));
    inherited.into_iter().filter(|&descriptor| descriptor > 2).for_each(|open| nix::unistd::close(open).unwrap_or(()));
}

pub fn begin(
    registry: &RankRegistry,
    rank: u32,
    host: &Host,
) -> (Option<RecorderFolder>, Result<EventWriter, StoreError>) {
    match RunDirectory::open(registry.run()).and_then(|(directory, _)| directory.add_recorder(rank, host)) {
        Ok((folder, writer)) => (Some(folder), Ok(writer)),
        Err(cause) => (None, Err(cause)),
    }
}

/// What a recorder has when its ranks have ended.
pub struct RecordedRanks {
    pub folder: Option<RecorderFolder>,
    pub files: OpenFiles,
    pub failure: Option<StoreError>,
    pub writer: Option<EventWriter>,
    pub ranks: Vec<u32>,
}

/// Keeps the code that the ranks ran, and if they are the job's last, writes its report. Returns the faults.
pub fn finish(
    registry: &RankRegistry,
    job: &JobSpec<RankOptions>,
    ended: RecordedRanks,
    size: Option<u32>,
    began: Instant,
    progress: Progress,
    inspect: impl FnOnce(&Published),
) -> Vec<anyhow::Error> {
    let profiler = Profiler { sampling: &job.options.sampling, progress };
    let stopped = ended.failure.map(|cause| anyhow::Error::from(cause).context("the recording stopped early"));
    let mut faults = Vec::from_iter(stopped);
    thread_pool::start();
    let keep_code = |folder: RecorderFolder| {
        let recording = folder.recording(Selection::default())?;
        let code = profiler.sampled_code(&recording, &ended.files);
        anyhow::Ok(folder.write_code(&code)?)
    };
    faults.extend(ended.folder.map(keep_code).and_then(Result::err));
    drop(ended.writer);
    faults.extend(ended.ranks.iter().try_for_each(|&rank| registry.mark_done(rank)).err().map(Into::into));

    if !job.has_outer_loopscope && rendezvous::is_last(registry, size, began) {
        let reported = StoredRun::open_with(registry.run(), &profiler.sampling.analysis)
            .and_then(|stored| Ok(Published::write(&stored, progress)?.show(inspect)?));
        faults.extend(reported.and_then(|()| Ok(Replacement::finish(registry.run())?)).err());
    }
    faults
}
