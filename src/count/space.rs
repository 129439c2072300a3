//! The memory of a traced process: the copies that are installed in it, and its threads' counters.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use super::arrays::{Data, HOOK_BYTES};
use super::library::{Libraries, Library};
use super::loader::{self, GRAIN, LibraryList, Mapped, Notice};
use super::rewrite::{Patch, isa};
use super::slabs::Slab;
use super::trace::{BUFFER_BYTES, BUFFERS};
use crate::binary::ElfAddress;
use crate::process::{HOST, Region, Tracee};

/// Our own page in the process starts with a system call instruction. These come after it.
const NAME_AT: u64 = 16;
const NOTIFIER_AT: u64 = 32;

pub struct Space {
    pub memory: File,
    page: u64,
    /// The code of a dynamic loader that has yet to map the program's libraries.
    pub loader: Range<u64>,
    library_list: Option<LibraryList>,
    /// The mapped code that has been looked at, in order.
    seen: Vec<Region>,
    installations: Vec<Installation>,
    free_slabs: Vec<Slab>,
    slabs: u64,
    /// The buffers for bursts that no thread is using.
    pub free_buffers: Vec<Slab>,
    pub data: Data,
    /// The process that it began in.
    pub owner: Tracee,
}

/// A library's copies in a process.
#[derive(Clone)]
pub struct Installation {
    pub library: usize,
    pub bias: u64,
    pub copies: Range<u64>,
    /// By subject, whether its original leads to its copy.
    is_patched: Rc<[bool]>,
    /// One patch of each patched subject, at its address in the process. All are gone once the library is unloaded,
    /// even if loaded again since. A program that moves code onto huge pages may have restored only some.
    witnesses: Rc<[Patch]>,
}

/// An instrumented function, and where its original and its copy are in this process.
#[derive(Clone, Copy)]
pub struct Installed {
    pub library: usize,
    pub subject: usize,
    pub bias: u64,
    /// Where the subject's copy starts.
    pub copy: u64,
}

impl Space {
    /// For a thread that is stopped after its `exec`, with no instruction run.
    pub fn new(tracee: Tracee) -> io::Result<Self> {
        let (isa, memory, start) = (isa(HOST), tracee.memory()?, tracee.registers()?.program_counter());
        let (loader, seen, installations, free_slabs, slabs, free_buffers, data) = Default::default();
        let mut space = Self {
            memory,
            page: start,
            loader,
            library_list: None,
            seen,
            installations,
            free_slabs,
            slabs,
            free_buffers,
            data,
            owner: tracee,
        };
        let regions = tracee.regions()?;
        let first = regions.iter().find(|region| region.addresses.contains(&start)).ok_or(io::ErrorKind::NotFound)?;

        let original = space.read(start, isa.system_call().len())?;
        space.write(start, isa.system_call())?;
        let page = space.allocate(tracee, &regions, &first.addresses, GRAIN);
        space.write(start, &original)?;
        space.page = page?.ok_or(io::ErrorKind::OutOfMemory)?;
        space.write(space.page, isa.system_call())?;
        space.write(space.page + NAME_AT, b"loopscope\0")?;
        space.write(space.page + NOTIFIER_AT, &isa.stop_and_return())?;

        let Some(mapped) = Mapped::open(tracee, first) else { return Ok(space) };
        if let Some(notifier) = mapped.notifier(isa)
            && let Some(jump) = isa.jump_between(notifier.address.0, space.page + NOTIFIER_AT)
        {
            space.write(notifier.address.0, &jump)?;
            let debug = mapped.file.variable("_r_debug").map(|address| address.0.wrapping_add(mapped.bias));
            space.library_list = debug.map(LibraryList::at);
            // A static program, or musl, whose loader is its C library, would never be seen to leave the loader.
            if mapped.file.function("__libc_start_main").is_none() {
                space.loader = first.addresses.clone();
            }
        }
        Ok(space)
    }

    /// For the child of a `fork`. It gets counters of its own, since the inherited ones are shared.
    pub fn copy_for(&self, child: Tracee) -> io::Result<Self> {
        let memory = child.memory()?;
        Ok(Self {
            data: self.data.copy_for(&memory)?,
            memory,
            page: self.page,
            loader: self.loader.clone(),
            library_list: self.library_list,
            seen: self.seen.clone(),
            installations: self.installations.clone(),
            free_slabs: Vec::new(),
            slabs: 0,
            free_buffers: Vec::new(),
            owner: child,
        })
    }

    pub fn has_copies(&self) -> bool {
        !self.installations.is_empty()
    }

    pub fn is_in_notifier(&self, address: u64) -> bool {
        (self.page..self.page + GRAIN).contains(&address)
    }

    pub fn in_copy(&self, address: u64, libraries: &Libraries) -> Option<Installed> {
        let installation = self.installations.iter().find(|found| found.copies.contains(&address))?;
        let subjects = &libraries.list[installation.library].subjects;
        let after = subjects.partition_point(|subject| installation.copies.start + subject.offset <= address);
        installation.installed(after.checked_sub(1)?, libraries)
    }

    pub fn in_original(&self, address: u64, libraries: &Libraries) -> Option<Installed> {
        self.installations.iter().find_map(|found| {
            found.installed(
                libraries.list[found.library].subject_at(ElfAddress(address.wrapping_sub(found.bias)))?,
                libraries,
            )
        })
    }

    pub fn take_slab(&mut self, tracee: Tracee, libraries: &Libraries) -> io::Result<Slab> {
        if self.slabs == 0 && libraries.traces() {
            // Under a tight limit on its memory the process is still counted.
            self.free_buffers = self.share(tracee, BUFFERS, BUFFER_BYTES).unwrap_or_default();
        }
        if self.free_slabs.is_empty() {
            let number = self.slabs.max(1);
            self.free_slabs = self.share(tracee, number, u64::from(libraries.capacity) * 8)?;
            self.slabs += number;
        }
        self.free_slabs.pop().ok_or(io::ErrorKind::OutOfMemory.into())
    }

    fn share(&self, tracee: Tracee, number: u64, bytes_each: u64) -> io::Result<Vec<Slab>> {
        let bytes_each = bytes_each.next_multiple_of(GRAIN);
        let descriptor = self.call(tracee, libc::SYS_memfd_create, &[self.page + NAME_AT, libc::MFD_CLOEXEC.into()])?;
        let map = || {
            let file = File::options().read(true).write(true).open(tracee.proc(&format!("fd/{descriptor}")))?;
            file.set_len(number * bytes_each)?;
            let (rights, kind) = ((libc::PROT_READ | libc::PROT_WRITE) as u64, libc::MAP_SHARED as u64);
            let address = self.call(tracee, libc::SYS_mmap, &[0, number * bytes_each, rights, kind, descriptor, 0])?;
            Ok(Slab::divide(file, address, number, bytes_each).collect())
        };
        let slabs = map();
        self.call(tracee, libc::SYS_close, &[descriptor]).and(slabs)
    }

    pub fn give_back(&mut self, slab: Slab) {
        self.free_slabs.push(slab);
    }

    /// For a stop in the notifier.
    pub fn take_notice(&mut self, tracee: Tracee, libraries: &mut Libraries) -> io::Result<()> {
        match self.library_list.as_mut().map_or(Ok(Notice::Other), |list| list.notice(&self.memory))? {
            Notice::WillAdd => Ok(()),
            Notice::Added(top) => self.install_up_to(tracee, libraries, top),
            Notice::Other => self.forget_unloaded(tracee).and_then(|()| self.install_new(tracee, libraries)),
        }
    }

    fn forget_unloaded(&mut self, tracee: Tracee) -> io::Result<()> {
        for installation in std::mem::take(&mut self.installations) {
            let Installation { witnesses, copies, .. } = &installation;
            let is_there =
                |patch: &Patch| self.read(patch.address.0, patch.bytes.len()).is_ok_and(|found| found == patch.bytes);
            if witnesses.iter().any(is_there) {
                self.installations.push(installation);
            } else {
                self.seen.retain(|region| !region.addresses.contains(&{ witnesses[0].address.0 }));
                self.call(tracee, libc::SYS_munmap, &[copies.start, copies.end - copies.start])?;
            }
        }
        Ok(())
    }

    /// Installs the libraries that are new, which no thread has run yet.
    pub fn install_new(&mut self, tracee: Tracee, libraries: &mut Libraries) -> io::Result<()> {
        self.install_up_to(tracee, libraries, u64::MAX)
    }

    /// The same for those that lie no higher than the one at `top`. The kernel maps each new library below the older ones
    /// where it can, so the list of regions need seldom be read far.
    fn install_up_to(&mut self, tracee: Tracee, libraries: &mut Libraries, top: u64) -> io::Result<()> {
        if libraries.list.is_empty() {
            return Ok(());
        }
        let known_above = self.seen.partition_point(|region| region.addresses.start <= top);
        let limit = self.seen.get(known_above).map_or(u64::MAX, |region| region.addresses.start - 1);
        let regions = tracee.regions_up_to(limit)?;
        let code = || regions.iter().filter(|region| region.is_code && region.inode != 0);
        let before = Vec::from_iter(self.seen.splice(..known_above, code().cloned()));
        self.data.keep_modules(&self.seen);
        for region in code().filter(|region| !region.is_among(&before)) {
            let Some(mapped) = Mapped::open(tracee, region) else { continue };
            if let Some(index) = libraries.identify(&region.path, &mapped.file)
                && !self.installations.iter().any(|found| (found.library, found.bias) == (index, mapped.bias))
            {
                self.install(tracee, &regions, index, &mut libraries.list[index], mapped.bias)?;
            }
            if libraries.traces() && self.data.add_module(region, &mapped, self.loader.is_empty()) {
                self.hook_allocator(tracee, &regions, region, &mapped)?;
            }
        }
        if self.has_copies() { self.data.watch_allocations(&self.memory) } else { Ok(()) }
    }

    fn hook_allocator(
        &mut self,
        tracee: Tracee,
        regions: &[Region],
        code: &Region,
        library: &Mapped,
    ) -> io::Result<()> {
        let Some(address) = self.allocate(tracee, regions, &code.addresses, HOOK_BYTES)? else { return Ok(()) };
        self.data.hook(&self.memory, library, address)?;
        // The hook of a counted function has replaced its entry trampoline.
        for installation in self.installations.iter_mut().filter(|found| found.bias == library.bias) {
            for witness in Rc::make_mut(&mut installation.witnesses) {
                self.memory.read_exact_at(&mut witness.bytes, witness.address.0)?;
            }
        }
        Ok(())
    }

    /// For a stopped thread that is about to run a handler.
    pub fn leave_hooks(&mut self, tracee: Tracee) -> io::Result<()> {
        let mut registers = tracee.registers()?;
        let has_moved = self.data.step_aside(tracee, &self.memory, &mut registers)?;
        if has_moved { tracee.set_registers(&registers) } else { Ok(()) }
    }

    fn install(
        &mut self,
        tracee: Tracee,
        regions: &[Region],
        index: usize,
        library: &mut Library,
        bias: u64,
    ) -> io::Result<()> {
        let Some(span) = library.span() else { return Ok(()) };
        let size = library.size().next_multiple_of(GRAIN);
        let Some(start) =
            self.allocate(tracee, regions, &(span.start.wrapping_add(bias)..span.end.wrapping_add(bias)), size)?
        else {
            let failure = Some("there is no free memory near enough to it");
            library.subjects.iter_mut().for_each(|subject| subject.failure = failure);
            return Ok(());
        };
        let (mut is_patched, mut witnesses) = (Vec::new(), Vec::new());
        for subject in &mut library.subjects {
            let is_intact = subject.rewritten.originals().iter().all(|part| {
                self.read(part.address.0.wrapping_add(bias), part.bytes.len()).is_ok_and(|found| found == part.bytes)
            });
            let linked = subject.rewritten.link(start + subject.offset, bias);
            is_patched.push(is_intact && linked.is_ok());
            match linked {
                Ok((copy, patches)) if is_intact => {
                    self.write(start + subject.offset, &copy)?;
                    let mut witness = None;
                    for Patch { address, bytes } in patches {
                        self.write(address.0.wrapping_add(bias), &bytes)?;
                        witness.get_or_insert(Patch { address: ElfAddress(address.0.wrapping_add(bias)), bytes });
                    }
                    witnesses.extend(witness);
                }
                Ok(_) => subject.failure = Some("its code in memory is not what its file holds"),
                Err(reason) => subject.failure = Some(reason),
            }
        }
        let (copies, is_patched) = (start..start + size, is_patched.into());
        if !witnesses.is_empty() {
            self.installations.push(Installation {
                library: index,
                bias,
                copies,
                is_patched,
                witnesses: witnesses.into(),
            });
        }
        Ok(())
    }

    /// For a process that outlives the program. Its other threads then find nothing to count.
    pub fn count_as_survivor(&mut self, libraries: &mut Libraries) {
        self.installations.drain(..).for_each(|installation| libraries.list[installation.library].survivors += 1);
    }

    /// Executable memory within a jump's reach of `code`. The regions are read again only if their best place is taken.
    fn allocate(&self, tracee: Tracee, regions: &[Region], code: &Range<u64>, size: u64) -> io::Result<Option<u64>> {
        let places = |regions: &[Region]| loader::places_near(regions, code, size, isa(HOST).reach()).into_iter();
        match self.map_first_of(tracee, places(regions).take(1), size)? {
            None => self.map_first_of(tracee, places(&tracee.regions()?), size),
            found => Ok(found),
        }
    }

    fn map_first_of(&self, tracee: Tracee, places: impl Iterator<Item = u64>, size: u64) -> io::Result<Option<u64>> {
        let rights = (libc::PROT_READ | libc::PROT_EXEC) as u64;
        let kind = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE) as u64;
        for place in places {
            match self.call(tracee, libc::SYS_mmap, &[place, size, rights, kind, u64::MAX, 0]) {
                // Another thread has just taken the place, or the kernel allows nothing so low.
                Err(cause) if matches!(cause.raw_os_error(), Some(libc::EEXIST | libc::EPERM | libc::ENOMEM)) => {}
                outcome => return outcome.map(Some),
            }
        }
        Ok(None)
    }

    fn call(&self, tracee: Tracee, number: i64, arguments: &[u64]) -> io::Result<u64> {
        tracee.call(self.page, number, arguments)
    }

    fn read(&self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.memory.read_exact_at(&mut bytes, address).map(|()| bytes)
    }

    fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.memory.write_all_at(bytes, address)
    }
}

impl Installation {
    fn installed(&self, subject: usize, libraries: &Libraries) -> Option<Installed> {
        let copy = self.copies.start + libraries.list[self.library].subjects[subject].offset;
        self.is_patched[subject].then_some(Installed { library: self.library, subject, bias: self.bias, copy })
    }
}
