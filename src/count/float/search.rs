//! Finds the instructions that meet subnormal operands, on x86-64.
//!
//! The thread runs for a moment with the exception unmasked. Hardware breakpoints keep it within code that cannot tell:
//! it has its own MXCSR and signal mask back before any call, return, system call or instruction that moves MXCSR.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use iced_x86::{Decoder, DecoderOptions, FlowControl, Mnemonic};
use nix::sys::ptrace::write_user;
use nix::sys::signal::{Signal, kill};

use super::{LAYOUT, Status};
use crate::process::{self, Event, Tracee};

const BREAKPOINTS: usize = 4;
/// The offset of `u_debugreg` in `struct user`.
const DEBUG_REGISTERS: usize = 848;
const DEBUG_CONTROL: usize = 7;
const MOST_INSTRUCTIONS: usize = 2000;
const LONGEST_INSTRUCTION: usize = 15;
const BLOCK: u64 = 4096;

/// At one look. Other threads' events wait meanwhile, so all searches take no more than one part in so many of the run.
const LONGEST: Duration = Duration::from_millis(2);
const TIME_PARTS: u32 = 5;

/// The kernel would reset the handlers of these, if they were raised while ignored or blocked.
const RAISED: [i32; 2] = [libc::SIGFPE, libc::SIGTRAP];

#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    Nothing,
    /// The instruction's address.
    Subnormal(u64),
    /// The thread has stopped for something else, which is left to be taken.
    OtherEvent,
}

pub struct Search {
    started: Instant,
    spent: Duration,
}

impl Search {
    pub fn new() -> Self {
        Self { started: Instant::now(), spent: Duration::ZERO }
    }

    /// Only in a thread that has met a subnormal operand, and that does not trap them itself.
    pub fn is_due(&self, status: &Status) -> bool {
        LAYOUT.subnormal_operand.is_some_and(|(flag, mask)| status.has(flag | mask))
            && self.spent <= self.started.elapsed() / TIME_PARTS
    }

    pub fn run(&mut self, tracee: Tracee, memory: &File, status: Status) -> io::Result<Found> {
        let Some((flag, mask)) = LAYOUT.subnormal_operand else { return Ok(Found::Nothing) };
        if ["SigIgn:", "SigPnd:", "ShdPnd:"].into_iter().any(|set| has_raised(tracee, set)) {
            return Ok(Found::Nothing);
        }
        let (began, blocked) = (Instant::now(), tracee.blocked_signals()?);
        let start = tracee.registers()?.program_counter();
        let mut blocks = BTreeMap::new();
        let exits = exits(start, |address| {
            let block = blocks.entry(address / BLOCK).or_insert_with(|| read_block(memory, address / BLOCK));
            successors(address, block.get((address % BLOCK) as usize..)?)
        });
        if exits.contains(&start) || set_breakpoints(tracee, &exits).is_err() {
            return Ok(Found::Nothing);
        }
        tracee.block_signals(RAISED.iter().fold(blocked, |mask, signal| mask & !(1 << (signal - 1))))?;
        status.set(tracee, flag | mask, false)?;
        let found = run_to_exception(tracee, flag)?;
        Status::of(tracee)?.set(tracee, flag | mask, true)?;
        tracee.block_signals(blocked)?;
        set_breakpoints(tracee, &BTreeSet::new())?;
        self.spent += began.elapsed();
        Ok(found)
    }
}

fn has_raised(tracee: Tracee, set: &str) -> bool {
    RAISED.into_iter().any(|signal| process::is_listed(&tracee.0.to_string(), set, signal))
}

fn run_to_exception(tracee: Tracee, subnormal_flag: u64) -> io::Result<Found> {
    let mut was_suspended = false;
    let found = loop {
        // A first thread that is resumed into its end has no event until the others have had theirs.
        if tracee.coming_event(false)? == Some(Event::Ending) {
            break Found::OtherEvent;
        }
        tracee.resume(0, false)?;
        let end = Instant::now() + LONGEST;
        while tracee.coming_event(false)?.is_none() {
            let Some(left) = end.checked_duration_since(Instant::now()) else {
                tracee.interrupt()?;
                break;
            };
            process::await_children(left);
        }
        match tracee.coming_event(true)? {
            // These can come between an exception and its signal.
            Some(event @ (Event::Paused | Event::Suspended)) if has_raised(tracee, "SigPnd:") => {
                was_suspended |= event == Event::Suspended;
            }
            Some(Event::Paused) => break Found::Nothing,
            Some(Event::Signal(libc::SIGTRAP)) if tracee.signal_code()? == libc::TRAP_HWBKPT => break Found::Nothing,
            // An exception of the program's own at the same instruction comes again.
            Some(Event::Signal(libc::SIGFPE)) if Status::of(tracee)?.has(subnormal_flag) => {
                break Found::Subnormal(tracee.registers()?.program_counter());
            }
            _ => break Found::OtherEvent,
        }
    };
    if found != Found::OtherEvent {
        tracee.take_stop();
    }
    if was_suspended {
        kill(tracee.0, Signal::SIGSTOP)?;
    }
    Ok(found)
}

fn set_breakpoints(tracee: Tracee, addresses: &BTreeSet<u64>) -> io::Result<()> {
    let enabled = (0..addresses.len()).map(|index| 1 << (2 * index)).sum();
    for (register, value) in addresses.iter().copied().enumerate().chain([(DEBUG_CONTROL, enabled)]) {
        write_user(tracee.0, std::ptr::without_provenance_mut(DEBUG_REGISTERS + 8 * register), value.cast_signed())?;
    }
    Ok(())
}

/// With enough of the next block for its last instruction.
fn read_block(memory: &File, number: u64) -> Vec<u8> {
    let mut bytes = vec![0; BLOCK as usize + LONGEST_INSTRUCTION];
    let length = memory.read_at(&mut bytes, number * BLOCK).unwrap_or(0);
    bytes.truncate(length);
    bytes
}

/// `None` for an instruction that could tell, or that leads where it cannot be seen.
fn successors(address: u64, bytes: &[u8]) -> Option<[u64; 2]> {
    use Mnemonic::{Ldmxcsr, Stmxcsr, Vldmxcsr, Vstmxcsr};
    let decoded = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
    match decoded.flow_control() {
        _ if decoded.is_save_restore_instruction() => None,
        _ if matches!(decoded.mnemonic(), Stmxcsr | Vstmxcsr | Ldmxcsr | Vldmxcsr) => None,
        FlowControl::Next => Some([decoded.next_ip(); 2]),
        FlowControl::UnconditionalBranch => Some([decoded.near_branch_target(); 2]),
        FlowControl::ConditionalBranch => Some([decoded.next_ip(), decoded.near_branch_target()]),
        _ => None,
    }
}

/// The ways out of as much of the code around `start` as the breakpoints can enclose. It grows nearest first, so that
/// it takes in a loop before what follows the loop.
fn exits(start: u64, mut successors: impl FnMut(u64) -> Option<[u64; 2]>) -> BTreeSet<u64> {
    let (mut seen, mut open, mut ends) = (BTreeSet::from([start]), BTreeSet::from([(0, start)]), Vec::new());
    let mut best = seen.clone();
    while let Some((_, address)) = open.pop_first().filter(|_| seen.len() < MOST_INSTRUCTIONS) {
        match successors(address) {
            Some(next) => {
                open.extend(next.into_iter().filter(|&to| seen.insert(to)).map(|to| (to.abs_diff(start), to)))
            }
            None => ends.push(address),
        }
        if open.len() + ends.len() <= BREAKPOINTS {
            best = open.iter().map(|(_, address)| address).chain(&ends).copied().collect();
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exits_of(code: &[u8], start: u64) -> Vec<u64> {
        exits(start, |address| successors(address, code.get(address as usize..)?)).into_iter().collect()
    }

    #[test]
    fn a_loop_is_enclosed_up_to_where_it_reads_mxcsr_or_returns() {
        // 0: mulsd; 4: jz 11; 6: dec ecx; 8: jnz 0; 10: ret; 11: stmxcsr (%rax); 14: jmp 6
        let code = b"\xf2\x0f\x59\xc1\x74\x05\xff\xc9\x75\xf6\xc3\x0f\xae\x18\xeb\xf6";
        assert_eq!(exits_of(code, 6), [10, 11]);
        assert_eq!(exits_of(code, 11), [11]);
    }

    #[test]
    fn code_with_more_ways_out_than_breakpoints_is_enclosed_in_part() {
        // Six times: jnz over a ret.
        assert_eq!(exits_of(&b"\x75\x01\xc3".repeat(6), 0), [2, 5, 8, 9]);
    }
}
