//! The `ptrace` requests. Signals are plain numbers, since real-time ones must pass through too.
#![allow(unsafe_code)]

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use libc::c_int;
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;

use super::{Exit, FilteredCall, Registers};

const GET_SIGNAL_MASK: u32 = 0x420a;
const SET_SIGNAL_MASK: u32 = 0x420b;
const GET_SYSCALL_INFO: u32 = 0x420e;
const SYSCALL_STOP: c_int = libc::SIGTRAP | 0x80;
const SECCOMP_STOP: c_int = libc::SIGTRAP | libc::PTRACE_EVENT_SECCOMP << 8;
/// `PTRACE_SYSCALL_INFO_SECCOMP`.
const SECCOMP_CALL: u8 = 3;
/// The program must not go on without us: its code is no longer what its files hold.
const BEFORE_EXEC: c_int =
    libc::PTRACE_O_EXITKILL | libc::PTRACE_O_TRACEEXEC | libc::PTRACE_O_TRACESYSGOOD | libc::PTRACE_O_TRACESECCOMP;

/// Those of the calling thread alone, which is the only one that may make requests of them.
const OWN_TRACEES: c_int = libc::WEXITED | libc::__WALL | libc::__WNOTHREAD;

/// A thread that we trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tracee(pub Pid);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Ended(ExitStatus),
    /// It is about to end, and still has its registers and memory.
    Ending,
    /// It has made a thread or a process, which [`Tracee::other`] names.
    Cloned,
    /// [`Tracee::other`] names the thread that did it, which has taken the process's id.
    Executed,
    /// It is new, or was interrupted.
    Paused,
    /// Its process is stopped, as by Ctrl-Z.
    Suspended,
    /// At the start or the end of a system call.
    SystemCall,
    /// Before a system call that a [`super::Filter`] stops at.
    Filtered,
    /// This is about to be delivered.
    Signal(c_int),
}

impl Event {
    fn of(code: c_int, status: c_int) -> Self {
        match (code, status >> 8, status & 0xff) {
            (libc::CLD_EXITED, ..) => Self::Ended(ExitStatus::from_raw(status << 8)),
            (libc::CLD_KILLED | libc::CLD_DUMPED, ..) => Self::Ended(ExitStatus::from_raw(status)),
            (_, libc::PTRACE_EVENT_EXIT, _) => Self::Ending,
            (_, libc::PTRACE_EVENT_CLONE | libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK, _) => Self::Cloned,
            (_, libc::PTRACE_EVENT_SECCOMP, _) => Self::Filtered,
            (_, libc::PTRACE_EVENT_EXEC, _) => Self::Executed,
            (_, libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => Self::Paused,
            (_, libc::PTRACE_EVENT_STOP, _) => Self::Suspended,
            (.., SYSCALL_STOP) => Self::SystemCall,
            (.., signal) => Self::Signal(signal),
        }
    }
}

/// The sets of registers that [`Tracee::read`] knows, by their ELF note types.
#[derive(Clone, Copy)]
pub enum RegisterSet {
    General = 1,
    FloatingPoint = 2,
    ThreadPointer = 0x401,
    Sve = 0x405,
}

fn wait(kind: libc::idtype_t, id: i32, options: c_int) -> io::Result<Option<(Tracee, Event)>> {
    // SAFETY: `siginfo_t` holds only integers and pointers, for which zero is valid.
    let mut info: libc::siginfo_t = unsafe { std::mem::zeroed() };
    // SAFETY: the pointer is to a live local of the type that `waitid` writes.
    if unsafe { libc::waitid(kind, id as libc::id_t, &mut info, OWN_TRACEES | options) } == -1 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: `waitid` fills in these fields of the union, or leaves them zero.
    let (pid, status) = unsafe { (info.si_pid(), info.si_status()) };
    Ok((pid != 0).then(|| (Tracee(Pid::from_raw(pid)), Event::of(info.si_code, status))))
}

impl Tracee {
    /// What has happened to any tracee or other child, without waiting.
    pub fn next_event() -> io::Result<Option<(Self, Event)>> {
        match wait(libc::P_ALL, 0, libc::WNOHANG) {
            Err(cause) if cause.raw_os_error() == Some(libc::ECHILD) => Ok(None),
            outcome => outcome,
        }
    }

    /// Like [`Self::next_event`]. An end is first told to `before_reaping`, while its parent does not know of it.
    pub fn next_event_with(before_reaping: impl FnOnce(Self)) -> io::Result<Option<(Self, Event)>> {
        let Some((tracee, event)) = Self::coming_event_of_any()? else { return Ok(None) };
        if matches!(event, Event::Ended(_)) {
            before_reaping(tracee);
        }
        wait(libc::P_PID, tracee.0.as_raw(), libc::WNOHANG)
    }

    /// Its next event, which is left for [`Self::next_event`] unless the thread is resumed first.
    pub fn coming_event(self, wait_for_it: bool) -> io::Result<Option<Event>> {
        let options = libc::WNOWAIT | if wait_for_it { 0 } else { libc::WNOHANG };
        Ok(wait(libc::P_PID, self.0.as_raw(), options)?.map(|(_, event)| event))
    }

    /// The same of any tracee, without waiting. An end is told again until [`Self::reap`].
    pub fn coming_event_of_any() -> io::Result<Option<(Self, Event)>> {
        match wait(libc::P_ALL, 0, libc::WNOHANG | libc::WNOWAIT) {
            Err(cause) if cause.raw_os_error() == Some(libc::ECHILD) => Ok(None),
            outcome => outcome,
        }
    }

    /// Takes its event, unless that is its end. After [`Event::Executed`] by another thread than the first, no request works until then.
    pub fn take_stop(self) {
        let options = WaitPidFlag::WSTOPPED | WaitPidFlag::WNOHANG | WaitPidFlag::__WALL;
        let _ = waitid(Id::Pid(self.0), options);
    }

    /// Takes note of its end, which its parent, if that is another process, learns of only now.
    pub fn reap(self) -> io::Result<Option<Exit>> {
        Exit::of(self.0, libc::__WALL)
    }

    /// Traces it with all that it starts, without stopping it. It goes on if the tracer ends.
    pub fn watch(self) -> io::Result<()> {
        let children = libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK;
        self.ask(libc::PTRACE_SEIZE, children | libc::PTRACE_O_TRACEEXEC | libc::PTRACE_O_TRACESYSGOOD)
    }

    /// For a child that is yet to `exec`.
    pub fn seize(pid: Pid) -> io::Result<Self> {
        Self(pid).ask(libc::PTRACE_SEIZE, BEFORE_EXEC).map(|()| Self(pid))
    }

    /// From now on its threads and children are traced too, and their ends are seen.
    pub fn follow(self) -> io::Result<()> {
        let children = libc::PTRACE_O_TRACECLONE | libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK;
        self.ask(libc::PTRACE_SETOPTIONS, BEFORE_EXEC | children | libc::PTRACE_O_TRACEEXIT)
    }

    /// `signal` is 0 for none.
    pub fn resume(self, signal: c_int, until_system_call: bool) -> io::Result<()> {
        self.ask(if until_system_call { libc::PTRACE_SYSCALL } else { libc::PTRACE_CONT }, signal)
    }

    /// Leaves it suspended until a SIGCONT comes.
    pub fn listen(self) -> io::Result<()> {
        self.ask(libc::PTRACE_LISTEN, 0)
    }

    pub fn interrupt(self) -> io::Result<()> {
        self.ask(libc::PTRACE_INTERRUPT, 0)
    }

    pub fn detach(self, signal: c_int) -> io::Result<()> {
        self.ask(libc::PTRACE_DETACH, signal)
    }

    pub fn other(self) -> io::Result<Self> {
        let [id] = self.fetch(libc::PTRACE_GETEVENTMSG, 0)?;
        Ok(Self(Pid::from_raw(id as i32)))
    }

    /// The `si_code` of the signal that it is stopped with: positive if the kernel raised it.
    pub fn signal_code(self) -> io::Result<i32> {
        Ok(self.fetch::<16>(libc::PTRACE_GETSIGINFO, 0)?[1] as i32)
    }

    /// At [`Event::SystemCall`]: the call's number, or `None` at its end.
    pub fn call_begun(self) -> io::Result<Option<i64>> {
        let info = self.fetch::<4>(GET_SYSCALL_INFO, 32)?;
        Ok((info[0] as u8 == 1).then_some(info[3].cast_signed()))
    }

    /// At [`Event::Filtered`].
    pub fn filtered_call(self) -> io::Result<FilteredCall> {
        self.fetch(GET_SYSCALL_INFO, 88).map(FilteredCall::of)
    }

    /// Of the call that has just ended, whose result has replaced it on AArch64. The kernel keeps a copy, and gives that
    /// only at a stop for seccomp: so this stop is called one for a moment. Setting the call's number again, to have
    /// `/proc` show the copy, would overwrite it on current kernels.
    pub fn first_argument(self) -> io::Result<u64> {
        let own = self.fetch::<16>(libc::PTRACE_GETSIGINFO, 0)?;
        let mut for_seccomp = [0; 16];
        for_seccomp[..2].copy_from_slice(&[libc::SIGTRAP as u64, SECCOMP_STOP as u64]);
        self.set_signal_info(&for_seccomp)?;
        let call = self.fetch::<5>(GET_SYSCALL_INFO, 40);
        self.set_signal_info(&own)?;
        let [kind, .., first] = call?;
        if kind as u8 == SECCOMP_CALL { Ok(first) } else { Err(io::ErrorKind::Unsupported.into()) }
    }

    fn set_signal_info(self, info: &[u64; 16]) -> io::Result<()> {
        // SAFETY: the kernel reads a `siginfo_t`, which has these 128 bytes.
        unsafe { self.request(libc::PTRACE_SETSIGINFO, 0, info.as_ptr().expose_provenance()) }
    }

    pub fn word_at(self, address: u64) -> io::Result<u64> {
        Ok(self.fetch::<1>(libc::PTRACE_PEEKTEXT, address as usize)?[0])
    }

    pub fn blocked_signals(self) -> io::Result<u64> {
        Ok(self.fetch::<1>(GET_SIGNAL_MASK, 8)?[0])
    }

    pub fn block_signals(self, mask: u64) -> io::Result<()> {
        // SAFETY: the kernel reads the 8 bytes that it is told of.
        unsafe { self.request(SET_SIGNAL_MASK, 8, (&raw const mask).expose_provenance()) }
    }

    /// Fills `words` from its start, and returns how many bytes the kernel had for it.
    pub fn read(self, set: RegisterSet, words: &mut [u64]) -> io::Result<usize> {
        let mut buffer = libc::iovec { iov_base: words.as_mut_ptr().cast(), iov_len: size_of_val(words) };
        // SAFETY: the kernel writes at most `iov_len` bytes to `words`, and their number to `buffer`.
        unsafe { self.request(libc::PTRACE_GETREGSET, set as usize, (&raw mut buffer).expose_provenance()) }?;
        Ok(buffer.iov_len)
    }

    pub fn write(self, set: RegisterSet, words: &[u64]) -> io::Result<()> {
        let mut buffer = libc::iovec { iov_base: words.as_ptr().cast_mut().cast(), iov_len: size_of_val(words) };
        // SAFETY: the kernel reads at most `iov_len` bytes of `words`, and writes only to `buffer`.
        unsafe { self.request(libc::PTRACE_SETREGSET, set as usize, (&raw mut buffer).expose_provenance()) }
    }

    /// Fails with [`io::ErrorKind::Unsupported`] for a 32-bit process.
    pub fn registers(self) -> io::Result<Registers> {
        let mut registers = Registers::default();
        let is_whole = self.read(RegisterSet::General, &mut registers.0)? == size_of::<Registers>();
        if is_whole { Ok(registers) } else { Err(io::ErrorKind::Unsupported.into()) }
    }

    pub fn set_registers(self, registers: &Registers) -> io::Result<()> {
        self.write(RegisterSet::General, &registers.0)
    }

    fn ask(self, request: u32, value: c_int) -> io::Result<()> {
        // SAFETY: the requests that come here take a number, not a pointer.
        unsafe { self.request(request, 0, value as usize) }
    }

    fn fetch<const WORDS: usize>(self, request: u32, size: usize) -> io::Result<[u64; WORDS]> {
        let mut words = [0; WORDS];
        // SAFETY: each caller asks for as many words as its request writes.
        unsafe { self.request(request, size, words.as_mut_ptr().expose_provenance()) }?;
        Ok(words)
    }

    /// # Safety
    /// Where the request takes `data` for a pointer, it must be valid for what the kernel does with it.
    unsafe fn request(self, request: u32, address: usize, data: usize) -> io::Result<()> {
        let (request, thread) = (libc::c_long::from(request), libc::c_long::from(self.0.as_raw()));
        // SAFETY: by this function's own condition.
        match unsafe { libc::syscall(libc::SYS_ptrace, request, thread, address, data) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }
}
