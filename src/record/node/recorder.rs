//! The loop of a node's recorder: ranks come and go, and all their events pass through one ring for each CPU.

use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;

use anyhow::Context;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::resource::{Resource, getrlimit};
use nix::unistd::Pid;

use super::calendar_ns;
use super::link::{Answer, Link, Message};
use crate::machine::{Machine, online_cpus};
use crate::process::Program;
use crate::record::event::Periods;
use crate::record::marks::MarkFile;
use crate::record::perf::PerfSampler;
use crate::record::recorder::{Output, Recorder, monotonic_ns};
use crate::record::sampler::{Request, Sampler};
use crate::record::tracker::{PARTS_OF_A_JOB, Tracker};
use crate::record::{OpenFiles, environment};
use crate::store::{Ending, EventWriter, Host, StoreError};

/// For its socket, the run's files and what it reads in `/proc`.
const OWN_DESCRIPTORS: usize = 32;

pub struct NodeRecorder {
    sampler: PerfSampler,
    host: Host,
    origin_ns: u64,
    marks: Option<MarkFile>,
    wrappers: Vec<Wrapper>,
    /// The ranks that have gone.
    ended: Vec<Ended>,
    /// When the latest rank came.
    joined_ns: u64,
    /// For more ranks.
    spare_descriptors: usize,
    turned_away: u32,
}

struct Wrapper {
    link: Link,
    /// Its rank and that rank's process, once it has joined.
    rank: Option<(u32, u32)>,
}

struct Ended {
    rank: u32,
    pid: u32,
    /// `None` if its wrapper was killed.
    ending: Option<Ending>,
}

pub struct NodeRecorded {
    pub ranks: Vec<u32>,
    pub files: OpenFiles,
    pub failure: Option<StoreError>,
    pub writer: Option<EventWriter>,
    /// The wrapper that left last, which waits to be told.
    pub last: Option<Link>,
}

impl NodeRecorder {
    /// `program` has the ranks' environment, and `clock` measures this host's offset and its error.
    pub fn start(
        program: &Program,
        request: Request,
        first_rank: u32,
        clock: impl FnOnce() -> Option<(i64, u64)>,
    ) -> anyhow::Result<Self> {
        // Before the rings, which on a large node would take its descriptor.
        let marks = MarkFile::open();
        // The rings belong to events of this process, which never begin and so outlast every rank.
        let cpus = online_cpus();
        let sampler = PerfSampler::attach(Pid::this(), &cpus, Periods::new(request.rate_hz, first_rank), request)?;
        let (limit, of_a_process) =
            (getrlimit(Resource::RLIMIT_NOFILE)?.0 as usize, sampler.events_on_a_cpu() * cpus.len());
        // The rest is for the files of the ranks' code. It tries its first rank in any case.
        let spare_descriptors =
            (limit - limit / 8).saturating_sub(OWN_DESCRIPTORS + of_a_process).max(of_a_process + 1);
        let mut host = Host {
            machine: Machine::describe(),
            environment: environment::kept(program),
            rate_hz: request.rate_hz,
            first_rank,
            looks: true,
            ..Host::default()
        };
        sampler.describe(&mut host);
        host.set_clock(clock());
        host.started_ns = calendar_ns();
        let origin_ns = monotonic_ns()?;
        let (wrappers, ended, turned_away) = Default::default();
        Ok(Self {
            sampler,
            host,
            origin_ns,
            marks,
            wrappers,
            ended,
            joined_ns: origin_ns,
            spare_descriptors,
            turned_away,
        })
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    /// Returns when no wrapper is left.
    pub fn record(mut self, listener: UnixListener, writer: EventWriter) -> anyhow::Result<NodeRecorded> {
        listener.set_nonblocking(true)?;
        let output = Output::new(Ok(writer), self.marks.take().zip(Some(self.origin_ns)));
        let tracker = Tracker::of_ranks(&self.host, self.origin_ns);
        let (mut recorder, mut last) = (Recorder::new(tracker, output, self.origin_ns, Vec::new()), None);
        loop {
            while let Ok((stream, _)) = listener.accept() {
                self.wrappers.extend(Link::new(stream).ok().map(|link| Wrapper { link, rank: None }));
            }
            if self.wrappers.is_empty() {
                break;
            }
            last = None;
            let due_in_ms = recorder.round(&mut self.sampler)?;
            for index in self.sleep(&listener, monotonic_ns()?, due_in_ms)?.into_iter().rev() {
                last = self.listen_to(index, &mut recorder.tracker).or(last);
            }
        }
        drop(listener);

        // The first failure is the node's.
        let endings: Option<Vec<Ending>> = self.ended.iter().map(|ended| ended.ending).collect();
        let ending = endings.and_then(|all| {
            let cpu_ns = all.iter().map(|ending| ending.cpu_ns).sum();
            let first = all.iter().find(|ending| ending.exit_code != Some(0)).or(all.first())?;
            Some(Ending { cpu_ns, ..*first })
        });
        let (output, files) = recorder.finish(&mut self.sampler, self.ended.iter().map(|ended| ended.pid), ending)?;
        let ranks = self.ended.iter().map(|ended| ended.rank).collect();
        Ok(NodeRecorded { ranks, files, failure: output.failure, writer: output.writer, last })
    }

    /// Returns the link of a wrapper whose rank has just ended.
    fn listen_to(&mut self, index: usize, tracker: &mut Tracker) -> Option<Link> {
        let ending = match (self.wrappers[index].link.receive(), self.wrappers[index].rank) {
            (Ok(Message::Join { rank, wrapper: own_pid, program, cpus }), None) => {
                // In another PID namespace, the number of its program is not ours for it.
                let is_near = own_pid == self.wrappers[index].link.peer;
                let answer = if is_near { self.take(Pid::from_raw(program), &cpus) } else { Answer::Refused };
                let wrapper = &mut self.wrappers[index];
                if wrapper.link.send(&answer).is_ok() && matches!(answer, Answer::Taken { .. }) {
                    tracker.expect_rank(program as u32, rank);
                    wrapper.rank = Some((rank, program as u32));
                    self.joined_ns = monotonic_ns().ok()?;
                    return None;
                }
                None
            }
            (Ok(Message::Ended(ending)), _) => Some(ending),
            _ => None,
        };
        let wrapper = self.wrappers.remove(index);
        self.ended.extend(wrapper.rank.map(|(rank, pid)| Ended { rank, pid, ending }));
        ending.map(|_| wrapper.link)
    }

    fn take(&mut self, program: Pid, cpus: &[u32]) -> Answer {
        // One more is its wrapper's link.
        let needed = self.sampler.events_on_a_cpu() * cpus.len() + 1;
        let Some(spare) = self.spare_descriptors.checked_sub(needed) else {
            self.turned_away += 1;
            return Answer::Full { turned_away: self.turned_away - 1 };
        };
        self.spare_descriptors = spare;
        self.sampler.follow(program, cpus).map_or(Answer::Refused, |()| Answer::Taken { recorder: std::process::id() })
    }

    /// For about the length of a chunk at most. Returns the wrappers that have something to say.
    fn sleep(&self, listener: &UnixListener, now_ns: u64, next_look_ms: u64) -> anyhow::Result<Vec<usize>> {
        let links = self.wrappers.iter().map(|wrapper| wrapper.link.as_fd());
        let all = links.chain([listener.as_fd()]).chain(self.sampler.descriptors());
        let mut watched = Vec::from_iter(all.map(|descriptor| PollFd::new(descriptor, PollFlags::POLLIN)));
        let age_ms = now_ns.saturating_sub(self.joined_ns) / 1_000_000;
        match poll(&mut watched, (age_ms / PARTS_OF_A_JOB).clamp(8, 200).min(next_look_ms) as u16) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(cause) => return Err(cause).context("cannot wait for samples"),
        }
        Ok((0..self.wrappers.len()).filter(|&index| watched[index].any() == Some(true)).collect())
    }
}
