//! Starts again the system calls that tracing breaks.
//!
//! The kernel restarts most calls after a stop, but `epoll_wait`, `sigtimedwait`, `semop` and sockets with a timeout
//! fail with EINTR. They also fail for a signal that the program ignores, which only a traced thread is woken by.

use std::io;
use std::time::{Duration, Instant};

use libc::c_int;

use super::procfs::status_number;
use super::{HOST, Registers, Tracee, is_listed};
use crate::binary::Arch;

const INTERRUPTED: i64 = -(libc::EINTR as i64);
/// The kernel's own result for a call that starts again unless a handler runs.
const RESTART_UNLESS_HANDLED: i64 = -514;
/// `svc #0`.
const AARCH64_CALL: u32 = 0xd400_0001;
const X86_EPOLL_WAIT: i64 = 232;

/// A program counter and a stack pointer.
type Place = (u64, u64);

fn place(registers: &Registers) -> Place {
    (registers.program_counter(), registers.stack_pointer())
}

/// A wait that ignored signals keep breaking.
struct Wait {
    at: Place,
    since: Instant,
    /// It is the same call while the thread has left its CPU only to sleep in it again, and to stop.
    most_switches: u64,
}

impl Wait {
    /// After a stop of any kind. One that comes before the call has begun again finds the thread an instruction back.
    fn after_stop(self, (counter, stack): Place, is_broken: bool) -> Option<Self> {
        let is_here = stack == self.at.1 && self.at.0.wrapping_sub(counter) <= 4;
        is_here.then_some(Self { most_switches: self.most_switches + 1 + u64::from(is_broken), ..self })
    }

    fn goes_on(&self, at: Place, switches: u64) -> bool {
        at == self.at && switches <= self.most_switches
    }
}

/// Of one thread.
#[derive(Default)]
pub struct Restarter {
    /// A call that was set back to its start at the last stop, on AArch64.
    rewound: Option<Place>,
    /// A call whose EINTR a handler has earned. On AArch64 the return from the handler looks like the call's own.
    earned: Option<Place>,
    wait: Option<Wait>,
}

impl Restarter {
    /// At a stop of the tracer's own making.
    pub fn paused(&mut self, tracee: Tracee, registers: Registers) -> io::Result<()> {
        self.rewound = None;
        self.earned.take_if(|earned| registers.stack_pointer() >= earned.1 && place(&registers) != *earned);
        if self.note_stop(tracee, &registers) && self.earned != Some(place(&registers)) {
            self.restart(tracee, registers)?;
        }
        Ok(())
    }

    /// At a stop for `signal`.
    pub fn signalled(&mut self, tracee: Tracee, signal: c_int) -> io::Result<()> {
        let mut registers = tracee.registers()?;
        let is_rewound = self.rewound == Some(place(&registers));
        if !self.note_stop(tracee, &registers) && !is_rewound {
            self.rewound = None;
        } else if is_listed(&tracee.0.to_string(), "SigCgt:", signal) {
            if is_rewound {
                registers.jump(registers.program_counter() + 4);
                registers.set_result(INTERRUPTED);
                tracee.set_registers(&registers)?;
            }
            (self.rewound, self.wait) = (None, None);
            self.earned = (HOST == Arch::Aarch64).then(|| place(&registers));
        } else if !is_rewound && self.has_timed_out(tracee, &registers) {
            registers.set_result(0);
            tracee.set_registers(&registers)?;
        } else if !is_rewound {
            self.restart(tracee, registers)?;
        }
        Ok(())
    }

    /// Returns whether the stop broke a call.
    fn note_stop(&mut self, tracee: Tracee, registers: &Registers) -> bool {
        let is_broken = is_broken(tracee, registers);
        self.wait = self.wait.take().and_then(|wait| wait.after_stop(place(registers), is_broken));
        is_broken
    }

    /// A call starts again with its whole timeout, so under a stream of signals it would never return.
    fn has_timed_out(&mut self, tracee: Tracee, registers: &Registers) -> bool {
        let Some(switches) = status_number(tracee.0, "voluntary_ctxt_switches:") else { return false };
        let same = self.wait.take().filter(|wait| wait.goes_on(place(registers), switches));
        let since = same.map_or_else(Instant::now, |wait| wait.since);
        let is_epoll = [libc::SYS_epoll_pwait, X86_EPOLL_WAIT][..if HOST == Arch::X86_64 { 2 } else { 1 }]
            .contains(&registers.call_in_progress().0);
        let timeout = u64::try_from(registers.argument(3) as i32).map(Duration::from_millis);
        let is_over = is_epoll && timeout.is_ok_and(|timeout| since.elapsed() >= timeout);
        self.wait = (!is_over).then_some(Wait { at: place(registers), since, most_switches: switches });
        is_over
    }

    fn restart(&mut self, tracee: Tracee, mut registers: Registers) -> io::Result<()> {
        if HOST == Arch::X86_64 {
            registers.set_result(RESTART_UNLESS_HANDLED);
        } else {
            // The result has replaced the first argument.
            let (number, _) = registers.call_in_progress();
            registers.prepare_call(number, &[tracee.first_argument()?]);
            registers.jump(registers.program_counter() - 4);
            self.rewound = Some(place(&registers));
        }
        tracee.set_registers(&registers)
    }
}

/// `close` has done its work even when it says EINTR.
fn is_broken(tracee: Tracee, registers: &Registers) -> bool {
    registers.result() == INTERRUPTED
        && registers.call_in_progress().0 != libc::SYS_close
        && match HOST {
            Arch::X86_64 => registers.call_in_progress().0 >= 0,
            Arch::Aarch64 => instructions_around(tracee, registers)[0] == AARCH64_CALL,
        }
}

/// Whether a stopped thread is on its way out of a system call, or was set back to make it again.
pub fn is_at_system_call(tracee: Tracee, registers: &Registers) -> bool {
    match HOST {
        // An interrupt that was held back during the call comes at its return address, which `syscall` leaves in `rcx`.
        Arch::X86_64 => {
            registers.call_in_progress().0 >= 0 || *registers.clone().general(1) == registers.program_counter()
        }
        Arch::Aarch64 => instructions_around(tracee, registers).contains(&AARCH64_CALL),
    }
}

/// On AArch64: the last instruction and the next.
fn instructions_around(tracee: Tracee, registers: &Registers) -> [u32; 2] {
    let both = tracee.word_at(registers.program_counter().wrapping_sub(4)).unwrap_or(0);
    [both as u32, (both >> 32) as u32]
}

#[cfg(test)]
mod tests {
    use super::*;

    const CALL: Place = (0x1004, 0x7000);

    fn after(stops: &[(Place, bool)]) -> Option<Wait> {
        let wait = Wait { at: CALL, since: Instant::now(), most_switches: 10 };
        stops.iter().try_fold(wait, |wait, &(at, is_broken)| wait.after_stop(at, is_broken))
    }

    #[test]
    fn stops_between_two_signals_do_not_make_a_wait_a_new_one() {
        let wait = after(&[((0x1000, 0x7000), false), (CALL, true), (CALL, true)]).unwrap();
        assert!(wait.goes_on(CALL, 15));
        assert!(!wait.goes_on(CALL, 16), "an event ended one sleep");
    }

    #[test]
    fn a_stop_elsewhere_shows_that_a_wait_has_ended() {
        assert!(after(&[((0x1008, 0x7000), false)]).is_none());
        assert!(after(&[((0x1004, 0x6000), true)]).is_none());
    }
}
