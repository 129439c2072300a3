//! What is done to a stopped tracee from outside: system calls in its name, and a look at its files in `/proc`.

mod attribute;
mod release;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use nix::sys::signal::{Signal, kill};

use super::{Event, Tracee};
use crate::binary::FileOffset;

/// A line of `/proc/PID/maps`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub addresses: Range<u64>,
    pub is_executable: bool,
    /// Executable and private, so that a change to it reaches no file.
    pub is_code: bool,
    pub offset: FileOffset,
    pub inode: u64,
    pub path: PathBuf,
}

impl Region {
    /// `regions` must be in order.
    pub fn is_among(&self, regions: &[Self]) -> bool {
        regions.get(regions.partition_point(|other| other.addresses.start < self.addresses.start)) == Some(self)
    }

    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut word = || str::from_utf8(fields.next()?).ok();
        let (range, rights, offset, _, inode) = (word()?.split_once('-')?, word()?, word()?, word()?, word()?);
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        Some(Self {
            addresses: hex(range.0)?..hex(range.1)?,
            is_executable: rights.contains('x'),
            is_code: rights.ends_with("xp"),
            offset: FileOffset(hex(offset)?),
            inode: inode.parse().ok()?,
            path: OsStr::from_bytes(fields.next().unwrap_or_default().trim_ascii_start()).into(),
        })
    }
}

impl Tracee {
    pub fn proc(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    /// Writes reach read-only code too, as private copies of its pages.
    pub fn memory(self) -> io::Result<File> {
        File::options().read(true).write(true).open(self.proc("mem"))
    }

    /// One of the `AT_` values that the kernel gave the process at its exec.
    pub fn auxiliary_value(self, key: u64) -> Option<u64> {
        let bytes = std::fs::read(self.proc("auxv")).ok()?;
        let words: Vec<u64> = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        words.as_chunks().0.iter().find_map(|&[found, value]| (found == key).then_some(value))
    }

    /// Such a process has other registers and system calls.
    pub fn is_32_bit(self) -> bool {
        let mut header = [0; 5];
        File::open(self.proc("exe")).and_then(|mut file| file.read_exact(&mut header)).is_ok()
            && header[4] == object::elf::ELFCLASS32.0
    }

    /// In address order.
    pub fn regions(self) -> io::Result<Vec<Region>> {
        self.regions_up_to(u64::MAX)
    }

    /// Those that start at `address` or below. The kernel is not asked for the others.
    pub fn regions_up_to(self, address: u64) -> io::Result<Vec<Region>> {
        let lines = BufReader::new(File::open(self.proc("maps"))?).split(b'\n');
        let regions = lines.filter_map(|line| line.map(|line| Region::parse(&line)).transpose());
        regions.take_while(|region| !region.as_ref().is_ok_and(|region| region.addresses.start > address)).collect()
    }

    /// Makes the thread run the system call instruction at `instruction`, and puts it back as it was. It must not be
    /// in the middle of a call of its own, and a signal that it was stopped with is dropped.
    pub fn call(self, instruction: u64, number: i64, arguments: &[u64]) -> io::Result<u64> {
        let (saved, blocked) = (self.registers()?, self.blocked_signals()?);
        let mut registers = saved;
        registers.jump(instruction);
        registers.prepare_call(number, arguments);
        self.set_registers(&registers)?;
        self.block_signals(u64::MAX)?;
        self.run_to_system_call()?;
        self.run_to_system_call()?;
        let result = self.registers()?.result();
        self.set_registers(&saved)?;
        self.block_signals(blocked)?;
        match result {
            -4095..0 => Err(io::Error::from_raw_os_error(-result as i32)),
            _ => Ok(result.cast_unsigned()),
        }
    }

    /// To the next start or end of one. Fails with ESRCH if the thread is killed meanwhile.
    pub fn run_to_system_call(self) -> io::Result<()> {
        let mut was_stopped = false;
        loop {
            // A first thread that is resumed into its end has no event until the others have had theirs.
            if self.coming_event(false)? == Some(Event::Ending) {
                return Err(io::Error::from_raw_os_error(libc::ESRCH));
            }
            self.resume(0, true)?;
            match self.coming_event(true)? {
                Some(Event::SystemCall) => break,
                Some(Event::Paused | Event::Filtered) => {}
                Some(Event::Suspended | Event::Signal(libc::SIGSTOP)) => was_stopped = true,
                Some(Event::Signal(signal)) => return Err(io::Error::other(format!("it got signal {signal}"))),
                _ => return Err(io::Error::from_raw_os_error(libc::ESRCH)),
            }
        }
        if was_stopped {
            kill(self.0, Signal::SIGSTOP)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_keeps_the_spaces_in_its_path_and_is_code_only_if_private() {
        let region = Region::parse(b"1000-3000 r-xp 00002000 fe:01 77       /a b/lib.so").unwrap();
        assert_eq!((region.addresses, region.is_code, region.offset.0), (0x1000..0x3000, true, 0x2000));
        assert_eq!(region.path, PathBuf::from("/a b/lib.so"));
        assert!(!Region::parse(b"1000-3000 r-xs 00000000 00:00 0 ").unwrap().is_code);
    }
}
