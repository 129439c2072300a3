//! Signals that would end us wait in a descriptor instead, and reach the program exactly once.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use libc::{c_int, signalfd_siginfo};
use nix::sys::signal::{SigSet, SigmaskHow, Signal, raise};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, getpgid, getpgrp};

const RELAYED: [Signal; 8] = [
    Signal::SIGINT,
    Signal::SIGTERM,
    Signal::SIGHUP,
    Signal::SIGQUIT,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
    Signal::SIGXCPU,
];

static HAD_CTRL_C: AtomicBool = AtomicBool::new(false);

/// While it lives, a second Ctrl-C cannot cost the report, and a file size limit is an error, not a death.
pub struct Signals {
    descriptor: SignalFd,
    original_mask: SigSet,
    witness: Option<Witness>,
    stop: Option<Signal>,
}

impl Signals {
    /// Threads inherit the mask, so call this before any other thread exists.
    pub fn hold() -> io::Result<Self> {
        let held: SigSet = RELAYED.into_iter().chain([Signal::SIGCHLD, Signal::SIGXFSZ]).collect();
        let held = with_real_time(held);
        let original_mask = held.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let descriptor = SignalFd::with_flags(&held, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
        Ok(Self { descriptor, original_mask, witness: Witness::start(), stop: None })
    }

    pub fn original_mask(&self) -> SigSet {
        self.original_mask
    }

    /// Passes on the waiting signals that the program has not had already.
    pub fn relay(&mut self, program: Pid) {
        while let Some(info) = self.next() {
            let signal = info.ssi_signo as c_int;
            let witnessed = self.witness.as_ref().is_some_and(|witness| witness.received(signal));
            if witnessed {
                self.witness = Witness::start();
            }
            let shares_our_group = getpgid(Some(program)) == Ok(getpgrp());
            if !(shares_our_group && (is_from_keyboard(&info) || witnessed)) {
                send(program, &info);
            }
        }
    }

    /// The first signal so far that asked for an end. Call it only while no program runs: it relays nothing.
    pub fn stop_request(&mut self) -> Option<Signal> {
        while self.next().is_some() {}
        self.stop
    }

    fn next(&mut self) -> Option<signalfd_siginfo> {
        loop {
            let info = self.descriptor.read_signal().ok()??;
            if info.ssi_signo as c_int >= libc::SIGRTMIN() {
                return Some(info);
            }
            let Some(signal) = RELAYED.into_iter().find(|signal| *signal as u32 == info.ssi_signo) else { continue };
            // A held signal arrives even if it is ignored, as SIGHUP is under `nohup`.
            if !matches!(signal, Signal::SIGUSR1 | Signal::SIGUSR2) && !is_listed("self", "SigIgn:", signal as i32) {
                self.stop.get_or_insert(signal);
                HAD_CTRL_C.fetch_or(signal == Signal::SIGINT && is_from_keyboard(&info), Ordering::Relaxed);
            }
            return Some(info);
        }
    }
}

impl Drop for Signals {
    /// Takes note of a Ctrl-C that came with the program's end.
    fn drop(&mut self) {
        self.stop_request();
    }
}

/// A shell ends its loop at Ctrl-C only if the command died of it, and shows that as status 130 too. So a process that
/// is about to exit with `status` because of a Ctrl-C dies of it here.
pub fn pass_on_interrupt(status: u8) {
    if status == 128 + Signal::SIGINT as u8 && HAD_CTRL_C.load(Ordering::Relaxed) {
        let _ = SigSet::from(Signal::SIGINT).thread_unblock().and_then(|()| raise(Signal::SIGINT));
    }
}

fn is_from_keyboard(info: &signalfd_siginfo) -> bool {
    info.ssi_code == libc::SI_KERNEL && info.ssi_signo as c_int != libc::SIGHUP
}

fn with_real_time(set: SigSet) -> SigSet {
    let mut set = *set.as_ref();
    // SAFETY: the set is a copy of an initialised one, and these are valid signals.
    unsafe {
        (libc::SIGRTMIN()..=libc::SIGRTMAX()).for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        SigSet::from_sigset_t_unchecked(set)
    }
}

/// With its value, if it was queued with one.
fn send(program: Pid, info: &signalfd_siginfo) {
    let value = libc::sigval { sival_ptr: std::ptr::without_provenance_mut(info.ssi_ptr as usize) };
    // SAFETY: the value is only copied, never followed.
    unsafe {
        match info.ssi_code {
            libc::SI_QUEUE => libc::sigqueue(program.as_raw(), info.ssi_signo as c_int, value),
            _ => libc::kill(program.as_raw(), info.ssi_signo as c_int),
        }
    };
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

/// An idle process in our group. A signal does not say whether it was sent to us alone or to the group, in which
/// case the program has it too, and a second one would turn its orderly shutdown into a forced one.
/// The witness inherits our mask, so a signal to the group stays pending in it, where `/proc` shows it.
struct Witness(Child);

impl Witness {
    fn start() -> Option<Self> {
        let mut command = Command::new("cat");
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().ok().map(Self)
    }

    fn received(&self, signal: c_int) -> bool {
        // `timeout` and batch systems signal one process after another.
        std::thread::sleep(Duration::from_millis(10));
        is_listed(&self.0.id().to_string(), "ShdPnd:", signal)
    }
}

/// In one of the sets of signals that `/proc` shows for a process.
pub fn is_listed(process: &str, set: &str, signal: i32) -> bool {
    let status = std::fs::read(format!("/proc/{process}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let listed = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix(set)?.trim(), 16).ok());
    listed.is_some_and(|set| set >> (signal - 1) & 1 == 1)
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
