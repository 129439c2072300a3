//! One traced thread, and what is done at its signals and system calls.

use std::cell::RefCell;
use std::io;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use super::arrays::Arrays;
use super::float::{self, Search, Status};
use super::host::{CONVENTIONS, CounterBase};
use super::library::Libraries;
use super::rewrite::{Step, Version};
use super::slabs::Slab;
use super::space::{Installed, Space};
use super::trace::{Burst, Tracing};
use super::transfer::Transfer;
use crate::process::{self, ABI, RegisterSet, Restarter, ThreadFiles, Tracee};
use crate::store::FloatingPoint;

const USES_CONTROL_BLOCK: bool = matches!(CONVENTIONS.counter_base, CounterBase::ThreadControlBlock);

/// A subnormal operand that is caught within so many iterations is likely to be one of many.
const PROMPT: u64 = 32;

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
    pub has_leak_sanitizer: bool,
    pub restarter: Restarter,
    /// When it was last looked at.
    user_ns: u64,
    burst: Option<Burst>,
}

/// What a new thread or process has from the thread that made it.
pub struct Birth {
    flags: u64,
    space: Rc<RefCell<Space>>,
    slab: Slab,
    interruptions: Vec<u64>,
    has_leak_sanitizer: bool,
    restarter: Restarter,
}

impl Thread {
    /// For one that is stopped at the end of its `exec`.
    pub fn first(tracee: Tracee, libraries: &mut Libraries) -> io::Result<Self> {
        let mut space = Space::new(tracee)?;
        let slab = space.take_slab(tracee, libraries)?;
        space.install_new(tracee, libraries)?;
        let is_loading = !space.loader.is_empty() && !libraries.list.is_empty();
        let has_leak_sanitizer = tracee.has_leak_sanitizer();
        let restarter = Restarter::of(tracee)?.expecting_filters();
        let thread =
            Self { is_loading, has_leak_sanitizer, ..Self::new(tracee, Rc::new(RefCell::new(space)), slab, restarter) };
        thread.bind().map(|_| thread)
    }

    fn new(tracee: Tracee, space: Rc<RefCell<Space>>, slab: Slab, restarter: Restarter) -> Self {
        let (interruptions, call, is_loading, has_leak_sanitizer, user_ns) = Default::default();
        Self {
            tracee,
            space,
            slab,
            owns_slab: true,
            interruptions,
            call,
            is_loading,
            has_leak_sanitizer,
            restarter,
            user_ns,
            burst: None,
        }
    }

    /// For one that is stopped in the call that makes another.
    pub fn birth(&self) -> io::Result<Birth> {
        let flags = match self.tracee.registers()?.call_in_progress() {
            (libc::SYS_clone, flags) => flags,
            (libc::SYS_clone3, arguments) => self.read_word(arguments)?,
            (number, _) if Some(number) == ABI.calls.vfork => (libc::CLONE_VM | libc::CLONE_VFORK) as u64,
            _ => 0,
        };
        let (space, slab, interruptions) = (Rc::clone(&self.space), self.slab.clone(), self.interruptions.clone());
        Ok(Birth {
            flags,
            space,
            slab,
            interruptions,
            has_leak_sanitizer: self.has_leak_sanitizer,
            restarter: self.restarter.for_sibling(),
        })
    }

    /// For one that is stopped before its first instruction.
    pub fn born(tracee: Tracee, birth: Birth, libraries: &Libraries) -> io::Result<Self> {
        let has = |flag: i32| birth.flags & flag as u64 != 0;
        let (shares_memory, has_own_storage) = (has(libc::CLONE_VM), has(libc::CLONE_SETTLS));
        if shares_memory && !has_own_storage && (has(libc::CLONE_VFORK) || USES_CONTROL_BLOCK) {
            // Its parent waits for it too.
            let is_leak_check = birth.has_leak_sanitizer && !has(libc::CLONE_THREAD | libc::CLONE_VFORK);
            if !has(libc::CLONE_VFORK) && !is_leak_check && birth.space.borrow().has_copies() {
                return Err(io::Error::other("it makes a thread with no thread-local storage of its own"));
            }
            let thread = Self::new(tracee, birth.space, birth.slab, birth.restarter);
            return Ok(Self { owns_slab: false, has_leak_sanitizer: is_leak_check, ..thread });
        }
        let (space, interruptions) = if shares_memory {
            (birth.space, Vec::new())
        } else {
            (Rc::new(RefCell::new(birth.space.borrow().copy_for(tracee)?)), birth.interruptions)
        };
        if shares_memory && libraries.traces() {
            space.borrow_mut().data.stack_tops.insert(tracee, tracee.registers()?.stack_pointer());
        }
        let slab = space.borrow_mut().take_slab(tracee, libraries)?;
        let restarter = if shares_memory { birth.restarter } else { Restarter::of(tracee)?.expecting_filters() };
        let thread = Self {
            interruptions,
            has_leak_sanitizer: birth.has_leak_sanitizer,
            ..Self::new(tracee, space, slab, restarter)
        };
        thread.bind().map(|_| thread)
    }

    /// Tells the thread where its counters are. Returns whether it did not know.
    fn bind(&self) -> io::Result<bool> {
        match CONVENTIONS.counter_base {
            CounterBase::Segment => self.bind_by_segment(self.slab.address),
            CounterBase::ThreadControlBlock => self.bind_by_control_block(self.slab.address),
        }
    }

    fn bind_by_segment(&self, address: u64) -> io::Result<bool> {
        let mut registers = self.tracee.registers()?;
        let was_unbound = std::mem::replace(registers.gs_base(), address) != address;
        self.tracee.set_registers(&registers).map(|()| was_unbound)
    }

    fn bind_by_control_block(&self, address: u64) -> io::Result<bool> {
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
        self.is_loading || !self.interruptions.is_empty() || self.has_leak_sanitizer || self.restarter.watches_calls()
    }

    /// Returns whether it is at the call's start.
    pub fn at_system_call(&mut self, libraries: &mut Libraries) -> io::Result<bool> {
        let begun = self.tracee.call_begun()?;
        let ended = std::mem::replace(&mut self.call, begun).filter(|_| begun.is_none());
        let registers = self.tracee.registers()?;
        let here = self.restarter.program_registers().unwrap_or(registers).program_counter();
        let is_entering = self.restarter.at_system_call(self.tracee, registers)?;
        if self.is_loading {
            let mut space = self.space.borrow_mut();
            self.is_loading = space.loader.contains(&here) || space.is_in_notifier(here);
            // The loader closes a file once all of it is mapped.
            if ended == Some(libc::SYS_close) {
                space.install_new(self.tracee, libraries)?;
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
        Ok(is_entering)
    }

    /// For one that the filter has stopped. Returns whether that was in a hook of the allocator.
    pub fn at_allocator(&mut self, tracing: &mut Tracing) -> io::Result<bool> {
        let registers = self.tracee.registers()?;
        let Some(stop) = Arrays::stop(&self.space.borrow(), &registers)? else { return Ok(false) };
        if Arrays::ends_block(&self.space.borrow(), &stop) {
            self.collect_burst(tracing)?;
        }
        tracing.arrays.at_stop(self.tracee, &mut self.space.borrow_mut(), &registers, stop).map(|()| true)
    }

    /// Returns whether the signal is the program's own.
    pub fn at_signal(&mut self, signal: i32, libraries: &mut Libraries) -> io::Result<bool> {
        let code = self.tracee.signal_code()?;
        let here = self.tracee.registers()?.program_counter();
        if signal == libc::SIGSTOP && code == libc::SI_TKILL && self.space.borrow().is_in_notifier(here) {
            self.space.borrow_mut().take_notice(self.tracee, libraries)?;
            return self.bind().map(|_| false);
        }
        self.restarter.signalled(self.tracee, signal)?;
        let space = self.space.borrow();
        let mut transfer = Transfer::new(self.tracee, &space, &self.slab)?;
        match signal {
            _ if code <= 0 => {}
            // A way in that has no trampoline. `int3` has run by now, and `brk` has not.
            libc::SIGTRAP => {
                transfer.registers.jump(here.wrapping_sub(CONVENTIONS.past_trap));
                if transfer.enter(libraries)? {
                    return Ok(false);
                }
                transfer.registers.jump(here);
            }
            // The C library has made a thread control block, with no system call that would tell of it.
            libc::SIGSEGV if USES_CONTROL_BLOCK && space.in_copy(here, libraries).is_some() && self.bind()? => {
                if transfer.leave(libraries)? {
                    transfer.enter(libraries)?;
                }
                return Ok(false);
            }
            _ => {}
        }
        if process::is_listed(&self.tracee.0.to_string(), "SigCgt:", signal) {
            drop(space);
            self.space.borrow_mut().leave_hooks(self.tracee)?;
            let space = self.space.borrow();
            let mut transfer = Transfer::new(self.tracee, &space, &self.slab)?;
            let has_left = transfer.leave(libraries)?;
            // The move may have skipped a record.
            self.burst.iter().try_for_each(|_| Burst::end(&self.slab))?;
            // One that is there already belongs to a handler that never returned.
            self.interruptions.retain(|&stack| stack != transfer.registers.stack_pointer());
            self.interruptions.extend(has_left.then(|| transfer.registers.stack_pointer()));
        }
        Ok(true)
    }

    /// For one that was interrupted. Returns whether it has stopped again since, with an event that is yet to be taken.
    pub fn at_pause(
        &mut self,
        seen: &mut FloatingPoint,
        search: &mut Search,
        tracing: Option<&mut Tracing>,
        libraries: &mut Libraries,
    ) -> io::Result<bool> {
        let (status, registers) = (Status::of(self.tracee)?, self.tracee.registers()?);
        status.add_to(seen);
        self.restarter.paused(self.tracee, registers)?;
        let installed = self.space.borrow().in_copy(registers.program_counter(), libraries);
        if let Some(tracing) = tracing
            && self.renew_burst((installed, registers.program_counter()), tracing, libraries)?
        {
            return Ok(false);
        }
        if installed.is_none() {
            return Ok(false);
        }
        let space = self.space.borrow();
        if !search.is_due(&status) {
            return Ok(false);
        }
        let progress = |libraries: &Libraries| Transfer::new(self.tracee, &space, &self.slab)?.progress(libraries);
        let (before, found) = (progress(libraries)?, search.run(self.tracee, &space.memory, status)?);
        if let float::Found::Subnormal(address) = found
            && let Some(installed) = space.in_copy(address, libraries)
            && let is_late = progress(libraries)?.wrapping_sub(before) > PROMPT
            && let subject = &mut libraries.list[installed.library].subjects[installed.subject]
            && let Some(Step::Original(index)) = subject.rewritten.steps_from((address - installed.copy) as u32).next()
        {
            let address = subject.rewritten.address_of(index as usize);
            *subject.subnormals.entry(address).or_default() += 1;
            if is_late {
                *subject.late_subnormals.entry(address).or_default() += 1;
            }
        }
        Ok(found == float::Found::OtherEvent)
    }

    /// For one that is stopped: ends a burst that has lasted too long, and begins one if that is due. Returns whether
    /// it is in a burst now.
    fn renew_burst(
        &mut self,
        (installed, here): (Option<Installed>, u64),
        tracing: &mut Tracing,
        libraries: &mut Libraries,
    ) -> io::Result<bool> {
        if self.burst.as_ref().is_some_and(Burst::is_overdue) {
            Transfer::new(self.tracee, &self.space.borrow(), &self.slab)?.switch_to(Version::Counting, libraries)?;
            self.collect_burst(tracing)?;
        }
        let Some(installed) = installed.filter(|_| self.burst.is_none() && self.owns_slab) else {
            return Ok(self.burst.is_some());
        };
        let subject = &mut libraries.list[installed.library].subjects[installed.subject];
        let place = subject.rewritten.traced_loop_at((here - installed.copy) as u32);
        let bursts = place.map(|place| subject.bursts.entry(place).or_default());
        let mut space = self.space.borrow_mut();
        let Some(buffer) = tracing.wants_burst(bursts.as_deref().copied()).then(|| space.free_buffers.pop()).flatten()
        else {
            return Ok(false);
        };
        bursts.into_iter().for_each(|bursts| *bursts += 1);
        self.burst = Some(Burst::begin(&self.slab, buffer)?);
        Transfer::new(self.tracee, &space, &self.slab)?.switch_to(Version::Tracing, libraries).map(|()| true)
    }

    /// For one that runs no probe now, or never will again.
    fn collect_burst(&mut self, tracing: &mut Tracing) -> io::Result<()> {
        let Some(burst) = self.burst.take() else { return Ok(()) };
        let began = burst.began;
        let (records, buffer) = burst.take(&self.slab)?;
        let mut space = self.space.borrow_mut();
        space.free_buffers.push(buffer);
        tracing.add_burst(self.tracee, &space, began, records);
        Ok(())
    }

    /// Notes whether it sleeps, and interrupts it if it has computed since, to trace it or to search for subnormals.
    pub fn look(&mut self, mut tracing: Option<&mut Tracing>) {
        let traces = tracing.is_some();
        // If it is gone, an event says so.
        tracing.iter_mut().for_each(|tracing| _ = tracing.arrays.look(&mut self.space.borrow_mut()));
        if let Some((burst, tracing)) = self.burst.as_ref().zip(tracing) {
            let is_asleep = || ThreadFiles::new(self.tracee.0, false).state().is_some_and(|state| state.is_asleep);
            // No traced code sleeps, and the thread comes back to it only where it asks whether the burst has ended.
            if burst.is_overdue() && is_asleep() {
                let _ = Burst::end(&self.slab);
            }
            if Burst::has_ended(&self.slab) && (!burst.is_overdue() || is_asleep()) {
                let _ = self.collect_burst(tracing);
            }
        }
        let files = ThreadFiles::new(self.tracee.0, false);
        let Some(state) = files.state() else { return };
        let turns = state.is_asleep.then(|| files.exact_accounts()).flatten().map_or(0, |accounts| accounts.turns);
        self.restarter.look(self.tracee, &state, turns);
        let has_computed = std::mem::replace(&mut self.user_ns, state.user_ns) < state.user_ns;
        if (traces || CONVENTIONS.float.subnormal_operand.is_some()) && state.is_runnable && has_computed {
            // If it is gone, an event says so.
            let _ = self.restarter.interrupt(self.tracee);
        }
    }

    /// For one that will run no copy again. Returns whether it still knew where its counters are.
    pub fn leave(&mut self, libraries: &mut Libraries) -> io::Result<bool> {
        let space = self.space.borrow();
        let mut transfer = Transfer::new(self.tracee, &space, &self.slab)?;
        transfer.leave(libraries)?;
        Ok(CONVENTIONS.counter_base != CounterBase::Segment
            || *transfer.registers.gs_base() == self.slab.address
            || !space.has_copies())
    }

    pub fn retire(mut self, libraries: &mut Libraries, tracing: Option<&mut Tracing>) -> io::Result<()> {
        tracing.into_iter().try_for_each(|tracing| self.collect_burst(tracing))?;
        self.space.borrow_mut().data.stack_tops.remove(&self.tracee);
        if self.owns_slab {
            self.slab.empty_into(&mut libraries.totals)?;
            self.space.borrow_mut().give_back(self.slab);
        }
        Ok(())
    }
}
