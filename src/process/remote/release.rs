//! The processes that a tracer must let go of: one whose LeakSanitizer is about to trace it, and one that tracing has
//! denied the privileges of its file.

use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};

use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::Pid;
use object::{Object, ObjectSection, ReadCache};

use crate::process::procfs::status_number;
use crate::process::{ABI, Registers, Tracee};

/// In the names of the shared runtimes that have LeakSanitizer: GCC's and Clang's.
const RUNTIMES: [&str; 4] = ["libasan.so", "liblsan.so", "libhwasan.so", "libclang_rt."];

/// What a C library begins with. Each can be made twice.
const FIRST_CALLS: [i64; 5] =
    [ABI.calls.access, libc::SYS_brk, libc::SYS_fcntl, libc::SYS_mmap, libc::SYS_set_tid_address];

const ROBUST_LIST_BYTES: u64 = 24;

impl Tracee {
    /// Whether its system calls must be watched for [`Registers::begins_leak_check`].
    pub fn has_leak_sanitizer(self) -> bool {
        let names_runtime = |text: &[u8]| RUNTIMES.iter().any(|runtime| contains(text, runtime));
        let in_program = || {
            let cache = ReadCache::new(File::open(self.proc("exe")).ok()?);
            let file = object::File::parse(&cache).ok()?;
            let section = |name| file.section_by_name(name).and_then(|section| section.data().ok()).unwrap_or_default();
            // A runtime that is linked in starts from `.preinit_array`, which few programs have.
            let is_linked_in =
                || !section(".preinit_array").is_empty() && contains(section(".rodata"), "LeakSanitizer");
            Some(names_runtime(section(".dynstr")) || is_linked_in())
        };
        let variables = std::fs::read(self.proc("environ")).unwrap_or_default();
        variables
            .split(|&byte| byte == 0)
            .filter_map(|variable| variable.strip_prefix(b"LD_PRELOAD="))
            .any(names_runtime)
            || in_program() == Some(true)
    }

    /// At the end of an exec: whether the file's set-user-ID or set-group-ID bit, or its capabilities, had no effect.
    /// Without us they would have none either if `no_new_privs` is set in the process `untraced`.
    pub fn lacks_privileges(self, untraced: Pid) -> bool {
        let path = self.proc("exe");
        let Ok(file) = path.metadata() else { return false };
        let is_denied = |bits, key, owner: u32| {
            file.mode() & bits == bits && self.auxiliary_value(key).is_some_and(|id| id != u64::from(owner))
        };
        let has_no_capabilities = || status_number(self.0, "CapPrm:") == Some(0);
        let is_lacking = is_denied(libc::S_ISUID, libc::AT_EUID, file.uid())
            || is_denied(libc::S_ISGID | libc::S_IXGRP, libc::AT_EGID, file.gid())
            || (self.attribute("exe", c"security.capability").is_some() && has_no_capabilities());
        is_lacking
            && status_number(untraced, "NoNewPrivs:") != Some(1)
            && statvfs(&path).is_ok_and(|mount| !mount.flags().contains(FsFlags::ST_NOSUID))
    }

    /// At the end of an exec: lets go of the process, and has it make the same exec again before it runs any of its code.
    pub fn execute_untraced(self) -> io::Result<()> {
        let (memory, mut registers) = (self.memory()?, self.registers()?);
        let path = self.proc("exe").read_link()?;
        // The file may have been removed.
        self.proc("root").join(path.strip_prefix("/").unwrap_or(&path)).metadata()?;
        let (name, stack) = ([path.as_os_str().as_bytes(), b"\0"].concat(), registers.stack_pointer());
        let name_at = stack - name.len() as u64;
        memory.write_all_at(&name, name_at)?;
        // The stack begins with the number of arguments, then they and the variables follow, each list ended by a null.
        let variables = stack + 8 * (self.word_at(stack)? + 2);
        registers.prepare_call(libc::SYS_execve, &[name_at, stack + 8, variables, name_at]);
        memory.write_all_at(ABI.execute, registers.program_counter())?;
        self.set_registers(&registers)?;
        self.detach(0)
    }

    /// The same for a file that we may not read. Its process hides its memory, and also whether it lacks privileges.
    /// So this uses registers alone, and the system call instruction of the C library's first call.
    pub fn execute_hidden_untraced(self) -> io::Result<()> {
        let (stack, blocked) = (self.registers()?.stack_pointer(), self.blocked_signals()?);
        let arguments = std::fs::read(self.proc("cmdline"))?.iter().filter(|&&byte| byte == 0).count() as u64;
        self.block_signals(u64::MAX)?;
        let prepared = self.prepare_hidden_exec([stack + 8, stack + 8 * (arguments + 2)]);
        self.block_signals(blocked).and(prepared)?;
        self.detach(0)
    }

    fn prepare_hidden_exec(self, [arguments, variables]: [u64; 2]) -> io::Result<()> {
        // To the end of the exec, and to the start of the first call.
        (0..2).try_for_each(|_| self.run_to_system_call())?;
        if !FIRST_CALLS.contains(&self.registers()?.call_in_progress().0) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        self.run_to_system_call()?;
        let mut registers = self.registers()?;
        let (instruction, room) = (registers.program_counter() - ABI.call_length, libc::PATH_MAX as u64);
        let call = |number, arguments: &[u64]| self.call(instruction, number, arguments);
        let (rights, kind) =
            ((libc::PROT_READ | libc::PROT_WRITE) as u64, (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS) as u64);
        let link = call(libc::SYS_mmap, &[0, 2 * room, rights, kind, u64::MAX, 0])?;
        let (path, unused, here) = (link + room, link + 16, libc::AT_FDCWD as u64);
        // The kernel keeps any word as the address of the robust list, and stores it where it is asked to.
        for (word, place) in [(*b"/proc/se", link), (*b"lf/exe\0\0", link + 8)] {
            call(libc::SYS_set_robust_list, &[u64::from_le_bytes(word), ROBUST_LIST_BYTES])?;
            call(libc::SYS_get_robust_list, &[0, place, unused])?;
        }
        call(libc::SYS_readlinkat, &[here, link, path, room - 1])?;
        // The file may have been removed.
        call(libc::SYS_faccessat, &[here, path, libc::X_OK as u64])?;
        registers.jump(instruction);
        registers.prepare_call(libc::SYS_execve, &[path, arguments, variables]);
        self.set_registers(&registers)
    }
}

impl Registers {
    /// At the start of a system call: whether it makes the task that will attach to all the process's threads.
    pub fn begins_leak_check(&self) -> bool {
        matches!(self.call_in_progress(), (libc::SYS_clone, flags) if flags & libc::CLONE_UNTRACED as u64 != 0)
    }
}

fn contains(text: &[u8], word: &str) -> bool {
    text.windows(word.len()).any(|found| found[0] == word.as_bytes()[0] && found == word.as_bytes())
}
