//! What `/proc` tells of a thread: its family, its state and the scheduler's accounts.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use nix::unistd::Pid;

/// `/proc` counts times in hundredths of a second, whatever the kernel's own tick.
pub const CLOCK_TICK_NS: u64 = 10_000_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ThreadState {
    pub name: Box<str>,
    /// On a CPU, or waiting for one.
    pub is_runnable: bool,
    /// In a wait that a signal would end.
    pub is_asleep: bool,
    /// In that or any other wait, as for a disk.
    pub is_blocked: bool,
    pub has_ended: bool,
    /// Of its process.
    pub threads: u64,
    /// From here on, its own.
    pub page_faults: u64,
    pub user_ns: u64,
    pub kernel_ns: u64,
    /// In ticks since the machine started. With the id, it tells a thread from any later one.
    pub started: u64,
    pub last_cpu: u32,
}

impl ThreadState {
    pub fn of(thread: Pid) -> Option<Self> {
        ThreadFiles::new(thread, false).state()
    }

    fn parse(line: &[u8]) -> Option<Self> {
        // The name may hold anything, brackets too.
        let (open, close) = (line.iter().position(|&b| b == b'(')?, line.iter().rposition(|&b| b == b')')?);
        let fields: Vec<&str> = str::from_utf8(&line[close + 1..]).ok()?.split_ascii_whitespace().collect();
        // As proc_pid_stat(5) numbers them.
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        Some(Self {
            name: String::from_utf8_lossy(line.get(open + 1..close)?).into(),
            is_runnable: *fields.first()? == "R",
            is_asleep: fields[0] == "S",
            is_blocked: matches!(fields[0], "S" | "D"),
            threads: field(20)?,
            has_ended: matches!(fields[0], "Z" | "X"),
            page_faults: field(10)? + field(12)?,
            user_ns: field(14)? * CLOCK_TICK_NS,
            kernel_ns: field(15)? * CLOCK_TICK_NS,
            started: field(22)?,
            last_cpu: field(39)? as u32,
        })
    }
}

/// Since the thread began. Exact while it is off its CPU, and up to a tick of the kernel behind otherwise.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Accounts {
    pub cpu_ns: u64,
    pub preempted_ns: u64,
    /// How often it came to a CPU.
    pub turns: u64,
}

/// A file that is read again and again. Keeping it open saves half the cost, and takes a descriptor.
struct Watched(PathBuf, Option<File>);

impl Watched {
    fn read<T>(&self, parse: fn(&[u8]) -> Option<T>) -> Option<T> {
        let mut bytes = [0; 1024];
        let length = match &self.1 {
            Some(file) => file.read_at(&mut bytes, 0),
            None => File::open(&self.0).ok()?.read_at(&mut bytes, 0),
        };
        parse(&bytes[..length.ok()?])
    }
}

pub struct ThreadFiles {
    state: Watched,
    accounts: Watched,
}

impl ThreadFiles {
    pub fn new(thread: Pid, keep_open: bool) -> Self {
        let watched = |name| {
            // The files of /proc/TID itself add up the whole process.
            let path = PathBuf::from(format!("/proc/{thread}/task/{thread}/{name}"));
            let file = keep_open.then(|| File::open(&path).ok()).flatten();
            Watched(path, file)
        };
        Self { state: watched("stat"), accounts: watched("schedstat") }
    }

    pub fn state(&self) -> Option<ThreadState> {
        self.state.read(ThreadState::parse)
    }

    /// A kernel that keeps no `schedstat` gives only the CPU time, and that to [`CLOCK_TICK_NS`].
    pub fn accounts(&self) -> Option<Accounts> {
        let coarse = |state: ThreadState| Accounts { cpu_ns: state.user_ns + state.kernel_ns, ..Accounts::default() };
        self.exact_accounts().or_else(|| self.state().map(coarse))
    }

    pub fn exact_accounts(&self) -> Option<Accounts> {
        self.accounts.read(|line| {
            let mut numbers = str::from_utf8(line).ok()?.split_ascii_whitespace().map(str::parse);
            let mut next = || numbers.next()?.ok();
            Some(Accounts { cpu_ns: next()?, preempted_ns: next()?, turns: next()? }).filter(|found| found.turns > 0)
        })
    }
}

/// A process's id from a thread's `status` file: `Tgid:` its own, `PPid:` its parent's or `TracerPid:` its tracer's.
pub fn relative(thread: Pid, key: &str) -> Option<Pid> {
    status_number(thread, key).filter(|&id| id > 0).map(|id| Pid::from_raw(id as i32))
}

/// The most that a process has held in memory so far.
pub fn peak_resident_bytes(process: Pid) -> Option<u64> {
    status_number(process, "VmHWM:").map(|kib| kib * 1024)
}

pub(super) fn status_number(thread: Pid, key: &str) -> Option<u64> {
    let status = fs::read(format!("/proc/{thread}/status")).ok()?;
    String::from_utf8_lossy(&status)
        .lines()
        .find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok())
}

/// The first thread comes first.
pub fn threads_of(process: Pid) -> Vec<Pid> {
    let entries = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Pid::from_raw).collect()
}

/// A process and its descendants, each after its parent. This process is left out, with its own.
pub fn family_of(process: Pid) -> Vec<Pid> {
    let mut family = vec![process];
    let mut next = 0;
    while let Some(&parent) = family.get(next) {
        for thread in threads_of(parent) {
            let children = fs::read_to_string(format!("/proc/{parent}/task/{thread}/children")).unwrap_or_default();
            let children = children.split_ascii_whitespace().flat_map(str::parse).map(Pid::from_raw);
            family.extend(children.filter(|&child| child != Pid::this()));
        }
        next += 1;
    }
    family
}

/// In a PID namespace without a `/proc` of its own, the numbers there are those of other processes.
pub fn proc_is_ours() -> bool {
    fs::read_link("/proc/self").is_ok_and(|link| link.as_os_str() == Pid::this().to_string().as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_looks_like_fields_is_only_a_name() {
        let numbers: Vec<String> = (4..=52).map(|number| number.to_string()).collect();
        let state = ThreadState::parse(format!("7 (a) Z (\n) R {}\n", numbers.join(" ")).as_bytes()).unwrap();
        assert!(&*state.name == "a) Z (\n" && state.is_runnable && !state.has_ended);
        assert_eq!((state.page_faults, state.kernel_ns, state.last_cpu), (22, 150_000_000, 39));
        assert_eq!(ThreadState::parse(b"7 (cut) R 1"), None);
    }
}
