//! LeakSanitizer stops a process's threads with `ptrace` to read their registers, which the kernel refuses for threads
//! that we trace. So we answer its requests ourselves. A process that was let go could not change its files any more,
//! nor be kept from it.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::FileExt;

use crate::process::{RegisterSet, Tracee};

/// As numbers, since the C libraries give them different types.
const GET_REGISTERS: u64 = 12;
const ATTACH: u64 = 16;
const DETACH: u64 = 17;
const GET_REGISTER_SET: u64 = 0x4204;
/// The status that `wait4` gives for a thread that has been attached to.
const STOPPED: i32 = libc::SIGSTOP << 8 | 0x7f;
/// More than either set of registers has.
const MOST_WORDS: usize = 128;

/// The task of the sanitizer that makes the requests.
type Checker = Tracee;

#[derive(Default)]
pub struct LeakChecks {
    /// The number and the arguments of the call that each is in.
    calls: BTreeMap<Checker, (i64, [u64; 4])>,
    /// By thread. Once it has stopped, it has the signal that it is to go on with.
    attached: BTreeMap<Tracee, (Checker, Option<i32>)>,
}

/// What the tracer must do for a checker.
pub enum Request {
    None,
    /// Stop this thread. If it can, the checker waits for that.
    Attach(Tracee),
    /// Resume this thread with this signal.
    Detach(Tracee, i32),
}

impl LeakChecks {
    /// At the start of a system call in a process that has the sanitizer.
    pub fn before_call(&mut self, checker: Checker) -> io::Result<()> {
        let mut registers = checker.registers()?;
        let (number, first) = registers.call_in_progress();
        self.calls.insert(checker, (number, std::array::from_fn(|index| registers.argument(index))));
        if registers.begins_leak_check() {
            registers.set_argument(0, first & !(libc::CLONE_UNTRACED as u64));
            checker.set_registers(&registers)?;
        }
        Ok(())
    }

    /// At its end. If it is a request about a thread of ours, it has failed.
    pub fn after_call(&mut self, checker: Checker) -> io::Result<Request> {
        let Some((number, arguments)) = self.calls.remove(&checker) else { return Ok(Request::None) };
        let thread = Tracee(nix::unistd::Pid::from_raw(arguments[usize::from(number == libc::SYS_ptrace)] as i32));
        let signal = self.attached.get(&thread).filter(|(by, _)| *by == checker).and_then(|&(_, signal)| signal);
        let write = |bytes: &[u8], address| checker.memory()?.write_all_at(bytes, address);
        let mut request = Request::None;
        let result = match (number, arguments, signal) {
            (libc::SYS_ptrace, [ATTACH, ..], None) if !self.attached.contains_key(&thread) => {
                return Ok(Request::Attach(thread));
            }
            (libc::SYS_wait4, [_, status, ..], Some(_)) => {
                write(&STOPPED.to_ne_bytes(), status).map(|()| thread.0.as_raw().into())
            }
            (libc::SYS_ptrace, [GET_REGISTERS, .., address], Some(_)) => {
                registers(thread, RegisterSet::General as u64).and_then(|bytes| write(&bytes, address)).map(|()| 0)
            }
            (libc::SYS_ptrace, [GET_REGISTER_SET, _, set, vector], Some(_)) => {
                registers(thread, set).and_then(|mut bytes| {
                    bytes.truncate(checker.word_at(vector + 8)? as usize);
                    write(&bytes, checker.word_at(vector)?)?;
                    write(&bytes.len().to_ne_bytes(), vector + 8).map(|()| 0)
                })
            }
            (libc::SYS_ptrace, [DETACH, ..], Some(signal)) => {
                self.attached.remove(&thread);
                request = Request::Detach(thread, signal);
                Ok(0)
            }
            _ => return Ok(Request::None),
        };
        set_result(checker, result.unwrap_or(-i64::from(libc::EINVAL))).map(|()| request)
    }

    /// For a thread that was asked to stop.
    pub fn attach(&mut self, checker: Checker, thread: Tracee) {
        self.attached.insert(thread, (checker, None));
    }

    /// At any stop of a thread. If it must stay there, returns the checker, which can go on.
    pub fn hold(&mut self, thread: Tracee, signal: i32) -> io::Result<Option<Checker>> {
        let Some((checker, held @ None)) = self.attached.get_mut(&thread) else { return Ok(None) };
        *held = Some(signal);
        set_result(*checker, 0).map(|()| Some(*checker))
    }

    /// For a task that ends. Returns those that have waited for it, each with its signal.
    pub fn forget(&mut self, task: Tracee) -> Vec<(Tracee, i32)> {
        self.calls.remove(&task);
        let concerned = self.attached.extract_if(.., |&thread, (checker, _)| thread == task || *checker == task);
        let waiting = concerned.filter_map(|(thread, (checker, signal))| match signal {
            Some(signal) => (checker == task).then_some((thread, signal)),
            None => (thread == task).then_some((checker, 0)),
        });
        waiting.collect()
    }
}

/// The sanitizer asks for larger sets first, and makes do with these.
fn registers(thread: Tracee, set: u64) -> io::Result<Vec<u8>> {
    let known = [RegisterSet::General, RegisterSet::FloatingPoint].into_iter().find(|&known| known as u64 == set);
    let mut words = [0; MOST_WORDS];
    let length = thread.read(known.ok_or(io::ErrorKind::Unsupported)?, &mut words)?;
    Ok(words.into_iter().flat_map(u64::to_ne_bytes).take(length).collect())
}

fn set_result(checker: Checker, result: i64) -> io::Result<()> {
    let mut registers = checker.registers()?;
    registers.set_result(result);
    checker.set_registers(&registers)
}
