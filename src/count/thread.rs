//! One traced thread, and what is done at its signals and system calls.

use std::cell::RefCell;
use std::io;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use super::float::{Status, Trap};
use super::library::Libraries;
use super::rewrite::Step;
use super::slabs::Slab;
use super::space::Space;
use super::transfer::Transfer;
use crate::binary::Arch;
use crate::process::{self, HOST, RegisterSet, Restarter, Tracee};
use crate::store::FloatingPoint;

pub struct Thread {
    pub tracee: Tracee,
    pub space: Rc<RefCell<Space>>,
    slab: Slab,
    /// The child of a `vfork` uses its parent's, who waits.
    owns_slab: bool,
    /// The stack pointers at which handlers interrupted a copy. Their returns must lead back into it.
    interruptions: Vec<u64>,
    /// The system call that it was last seen to begin.
    call: Option<i64>,
    /// The loader is mapping the program's libraries, and will run their ifunc resolvers before it tells of them.
    pub is_loading: bool,
    pub trap: Trap,
    restarter: Restarter,
    /// Its user and system time when last looked at.
    ticks: (u64, u64),
}

/// What a new thread or process has from the thread that made it.
pub struct Birth {
    flags: u64,
    space: Rc<RefCell<Space>>,
    slab: Slab,
    interruptions: Vec<u64>,
    trap: Trap,
}

impl Thread {
    /// For one that is stopped at the end of its `exec`.
    pub fn first(tracee: Tracee, libraries: &mut Libraries) -> io::Result<Self> {
        let mut space = Space::new(tracee)?;
        let slab = space.take_slab(tracee, libraries.capacity)?;
        space.update(tracee, libraries)?;
        let is_loading = !space.loader.is_empty();
        let thread = Self { is_loading, ..Self::new(tracee, Rc::new(RefCell::new(space)), slab) };
        thread.bind().map(|_| thread)
    }

    fn new(tracee: Tracee, space: Rc<RefCell<Space>>, slab: Slab) -> Self {
        let (interruptions, call, is_loading, trap, restarter, ticks) = Default::default();
        Self { tracee, space, slab, owns_slab: true, interruptions, call, is_loading, trap, restarter, ticks }
    }

    /// For one that is stopped in the call that makes another.
    pub fn birth(&self) -> io::Result<Birth> {
        let flags = match self.tracee.registers()?.call_in_progress() {
            (libc::SYS_clone, flags) => flags,
            (libc::SYS_clone3, arguments) => self.read_word(arguments)?,
            #[cfg(target_arch = "x86_64")]
            (libc::SYS_vfork, _) => (libc::CLONE_VM | libc::CLONE_VFORK) as u64,
            _ => 0,
        };
        let (space, slab, interruptions) = (Rc::clone(&self.space), self.slab.clone(), self.interruptions.clone());
        Ok(Birth { flags, space, slab, interruptions, trap: self.trap })
    }

    /// For one that is stopped before its first instruction.
    pub fn born(tracee: Tracee, birth: Birth, libraries: &Libraries) -> io::Result<Self> {
        let has = |flag: i32| birth.flags & flag as u64 != 0;
        let (shares_memory, has_own_storage) = (has(libc::CLONE_VM), has(libc::CLONE_SETTLS));
        if shares_memory && !has_own_storage && (has(libc::CLONE_VFORK) || HOST == Arch::Aarch64) {
            if !has(libc::CLONE_VFORK) && birth.space.borrow().has_copies() {
                return Err(io::Error::other("it makes a thread with no thread-local storage of its own"));
            }
            return Ok(Self { owns_slab: false, ..Self::new(tracee, birth.space, birth.slab) });
        }
        let (space, interruptions) = if shares_memory {
            (birth.space, Vec::new())
        } else {
            (Rc::new(RefCell::new(birth.space.borrow().copy_for(tracee)?)), birth.interruptions)
        };
        let slab = space.borrow_mut().take_slab(tracee, libraries.capacity)?;
        let thread = Self { interruptions, trap: birth.trap, ..Self::new(tracee, space, slab) };
        thread.bind().map(|_| thread)
    }

    /// Tells the thread where its counters are. Returns whether it did not know.
    fn bind(&self) -> io::Result<bool> {
        let address = self.slab.address;
        if HOST == Arch::X86_64 {
            let mut registers = self.tracee.registers()?;
            let was_unbound = std::mem::replace(registers.gs_base(), address) != address;
            return self.tracee.set_registers(&registers).map(|()| was_unbound);
        }
        let mut pointer = [0];
        self.tracee.read(RegisterSet::ThreadPointer, &mut pointer)?;
        if pointer == [0] {
            // Until the C library makes a thread control block, the slab is one.
            pointer = [address];
            self.tracee.write(RegisterSet::ThreadPointer, &pointer)?;
        }
        let was_unbound = self.read_word(pointer[0] + 8)? != address;
        self.space.borrow().memory.write_all_at(&address.to_le_bytes(), pointer[0] + 8).map(|()| was_unbound)
    }

    fn read_word(&self, address: u64) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.space.borrow().memory.read_exact_at(&mut bytes, address).map(|()| u64::from_le_bytes(bytes))
    }

    pub fn watches_calls(&self) -> bool {
        self.is_loading || !self.interruptions.is_empty() || self.trap.is_watching()
    }

    pub fn at_system_call(&mut self, libraries: &mut Libraries) -> io::Result<()> {
        let begun = self.tracee.call_begun()?;
        let ended = std::mem::replace(&mut self.call, begun).filter(|_| begun.is_none());
        if self.is_loading {
            let mut space = self.space.borrow_mut();
            let here = self.tracee.registers()?.program_counter();
            self.is_loading = space.loader.contains(&here) || space.is_in_notifier(here);
            // The loader closes a file once all of it is mapped.
            if ended == Some(libc::SYS_close) {
                space.update(self.tracee, libraries)?;
            }
        }
        if ended == Some(libc::SYS_rt_sigreturn) {
            let space = self.space.borrow();
            let mut transfer = Transfer::new(self.tracee, &space, &self.slab)?;
            if self.interruptions.contains(&transfer.registers.stack_pointer()) {
                self.interruptions.retain(|&stack| stack != transfer.registers.stack_pointer());
                transfer.enter(libraries)?;
            }
        }
        if ended.is_some() { self.trap.after_call(self.tracee) } else { Ok(()) }
    }

    /// Returns whether the signal is the program's own. `was_trapping` says that subnormal operands raised one.
    pub fn at_signal(&mut self, signal: i32, was_trapping: bool, libraries: &mut Libraries) -> io::Result<bool> {
        let code = self.tracee.signal_code()?;
        let here = self.tracee.registers()?.program_counter();
        if signal == libc::SIGSTOP && code == libc::SI_TKILL && self.space.borrow().is_in_notifier(here) {
            self.space.borrow_mut().update(self.tracee, libraries)?;
            return self.bind().map(|_| false);
        }
        let space = self.space.borrow();
        let mut transfer = Transfer::new(self.tracee, &space, &self.slab)?;
        match signal {
            _ if code <= 0 => {}
            libc::SIGFPE if was_trapping => {
                if let Some(place) = space.in_copy(here, libraries)
                    && let subject = &mut libraries.list[place.library].subjects[place.subject]
                    && let Some(Step::Original(index)) = subject.rewritten.steps_from((here - place.copy) as u32).next()
                {
                    *subject.subnormals.entry(subject.rewritten.address_of(index as usize)).or_default() += 1;
                }
                return Ok(false);
            }
            // A way in that has no door. `int3` has run by now, and `brk` has not.
            libc::SIGTRAP => {
                transfer.registers.jump(here.wrapping_sub((HOST == Arch::X86_64).into()));
                if transfer.enter(libraries)? {
                    return Ok(false);
                }
                transfer.registers.jump(here);
            }
            // The C library has made a thread control block, with no system call that would tell of it.
            libc::SIGSEGV if HOST == Arch::Aarch64 && space.in_copy(here, libraries).is_some() && self.bind()? => {
                if transfer.leave(libraries)? {
                    transfer.enter(libraries)?;
                }
                return Ok(false);
            }
            _ => {}
        }
        if process::is_listed(&self.tracee.0.to_string(), "SigCgt:", signal) {
            let has_left = transfer.leave(libraries)?;
            // One that is there already belongs to a handler that never returned.
            self.interruptions.retain(|&stack| stack != transfer.registers.stack_pointer());
            self.interruptions.extend(has_left.then(|| transfer.registers.stack_pointer()));
        }
        self.restarter.signalled(self.tracee, signal).map(|()| true)
    }

    /// For one that was interrupted.
    pub fn at_pause(&mut self, seen: &mut FloatingPoint, libraries: &Libraries) -> io::Result<()> {
        let status = Status::of(self.tracee)?;
        status.add_to(seen);
        let registers = self.tracee.registers()?;
        if self.space.borrow().in_copy(registers.program_counter(), libraries).is_some() {
            return self.trap.start(self.tracee, status);
        }
        self.restarter.paused(self.tracee, registers)
    }

    /// Whether it runs now, and has been in user code alone since the last look. An interruption can cut a read or a
    /// write short, so no other thread gets one.
    pub fn is_computing(&mut self) -> bool {
        let stat = std::fs::read(self.tracee.proc(&format!("task/{}/stat", self.tracee.0))).unwrap_or_default();
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<&str> = stat.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
        let ticks = |index: usize| fields.get(index).and_then(|field| field.parse().ok()).unwrap_or(0);
        let (user, system) = std::mem::replace(&mut self.ticks, (ticks(11), ticks(12)));
        fields.first() == Some(&"R") && self.ticks.0 > user && self.ticks.1 == system
    }

    /// For one that will run no copy again. Returns whether it still knew where its counters are.
    pub fn leave(&mut self, libraries: &mut Libraries) -> io::Result<bool> {
        let space = self.space.borrow();
        let mut transfer = Transfer::new(self.tracee, &space, &self.slab)?;
        transfer.leave(libraries)?;
        Ok(HOST != Arch::X86_64 || *transfer.registers.gs_base() == self.slab.address || !space.has_copies())
    }

    pub fn retire(self, libraries: &mut Libraries) -> io::Result<()> {
        if self.owns_slab {
            self.slab.empty_into(&mut libraries.totals)?;
            self.space.borrow_mut().give_back(self.slab);
        }
        Ok(())
    }
}
