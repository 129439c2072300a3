//! The records of a ring buffer, as `include/uapi/linux/perf_event.h` lays them out.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use perf_event_open_sys::bindings as perf;

use crate::binary::FileOffset;
use crate::process::{HOST, ProcessAddress, StackCopy};
use crate::record::event::{Event, EventKind, FileIdentity, MapEvent};

#[derive(Debug, PartialEq)]
pub enum Record {
    Event(Event),
    Lost(u64),
    /// The end of the silence that an [`EventKind::Blind`] of this thread began.
    Unthrottled {
        tid: u32,
        time_ns: u64,
    },
}

/// Skips records of other kinds, and stops at one whose length is impossible.
pub fn parse(bytes: &[u8], cpu: u32, with_registers: bool) -> impl Iterator<Item = Record> {
    split(bytes).filter_map(move |(kind, misc, body)| match kind {
        perf::PERF_RECORD_SAMPLE => sample(misc, Fields(body), cpu, with_registers),
        _ => other(kind, misc, body, cpu),
    })
}

/// The same for a ring of stacks, of which only the samples matter.
pub fn parse_stacks(bytes: &[u8], cpu: u32) -> impl Iterator<Item = Event> {
    let samples = split(bytes).filter(|(kind, ..)| *kind == perf::PERF_RECORD_SAMPLE);
    samples.filter_map(move |(_, misc, body)| stack(misc, Fields(body), cpu))
}

/// Each record's kind, flags and body.
fn split(bytes: &[u8]) -> impl Iterator<Item = (u32, u32, &[u8])> {
    let mut rest = Fields(bytes);
    std::iter::from_fn(move || {
        let (kind, misc, size) = (rest.u32()?, rest.u16()?, rest.u16()?);
        Some((kind, misc.into(), rest.take(usize::from(size).checked_sub(8)?)?))
    })
}

fn stack(misc: u32, mut body: Fields, cpu: u32) -> Option<Event> {
    let (_address, pid, tid, time_ns) = (body.u64()?, body.u32()?, body.u32()?, body.u64()?);
    body.u64().filter(|&abi| abi == u64::from(perf::PERF_SAMPLE_REGS_ABI_64))?;
    let frame_pointer = body.u64()?;
    let link_register = if HOST.properties().has_link_register { body.u64()? } else { 0 };
    let (stack_pointer, program_counter, room) = (body.u64()?, body.u64()?, body.u64()?);
    let bytes = body.take(room.try_into().ok()?)?;
    let bytes = bytes.get(..body.u64().unwrap_or(0).try_into().ok()?)?.to_vec();
    let in_kernel = misc & perf::PERF_RECORD_MISC_CPUMODE_MASK != perf::PERF_RECORD_MISC_USER;
    let copy = StackCopy { program_counter, stack_pointer, frame_pointer, link_register, in_kernel, bytes };
    Some(Event { time_ns, cpu, pid, tid, kind: EventKind::Stack(Box::new(copy)) })
}

fn sample(misc: u32, mut body: Fields, cpu: u32, with_registers: bool) -> Option<Record> {
    let (address, pid, tid, time_ns) = (body.u64()?, body.u32()?, body.u32()?, body.u64()?);
    let kind = if misc & perf::PERF_RECORD_MISC_CPUMODE_MASK == perf::PERF_RECORD_MISC_USER {
        EventKind::Sample(ProcessAddress(address))
    } else {
        let has_registers = with_registers && body.u64()? != u64::from(perf::PERF_SAMPLE_REGS_ABI_NONE);
        EventKind::KernelSample(if has_registers { Some(ProcessAddress(body.u64()?)) } else { None })
    };
    Some(Record::Event(Event { time_ns, cpu, pid, tid, kind }))
}

/// Every record but a sample ends with the thread that caused it, and the time.
fn other(kind: u32, misc: u32, body: &[u8], cpu: u32) -> Option<Record> {
    let (body, trailer) = body.split_at_checked(body.len().checked_sub(16)?)?;
    let (mut body, mut trailer) = (Fields(body), Fields(trailer));
    let (pid, tid, time_ns) = (trailer.u32()?, trailer.u32()?, trailer.u64()?);
    let kind = match kind {
        perf::PERF_RECORD_SWITCH if misc & perf::PERF_RECORD_MISC_SWITCH_OUT == 0 => EventKind::SwitchIn,
        perf::PERF_RECORD_SWITCH => {
            EventKind::SwitchOut { preempted: misc & perf::PERF_RECORD_MISC_SWITCH_OUT_PREEMPT != 0 }
        }
        perf::PERF_RECORD_FORK => {
            let (pid, _parent, tid) = (body.u32()?, body.u32()?, body.u32()?);
            EventKind::Spawn { pid, tid }
        }
        perf::PERF_RECORD_COMM => {
            let (_pid, tid, name) = (body.u32()?, body.u32()?, String::from_utf8_lossy(body.text()).into());
            if misc & perf::PERF_RECORD_MISC_COMM_EXEC != 0 {
                EventKind::Exec(name)
            } else {
                EventKind::Rename { tid, name }
            }
        }
        perf::PERF_RECORD_MMAP2 => EventKind::Map(Box::new(mapping(misc, body)?)),
        perf::PERF_RECORD_EXIT => EventKind::Exit,
        perf::PERF_RECORD_THROTTLE => EventKind::Blind,
        perf::PERF_RECORD_UNTHROTTLE => return Some(Record::Unthrottled { tid, time_ns }),
        perf::PERF_RECORD_LOST => {
            let (_event, count) = (body.u64()?, body.u64()?);
            return Some(Record::Lost(count));
        }
        _ => return None,
    };
    Some(Record::Event(Event { time_ns, cpu, pid, tid, kind }))
}

fn mapping(misc: u32, mut body: Fields) -> Option<MapEvent> {
    let (_thread, start, length, offset) = (body.u64()?, body.u64()?, body.u64()?, body.u64()?);
    let (file, _protection_and_flags) = (body.take(24)?, body.u64()?);
    let identity = if misc & perf::PERF_RECORD_MISC_MMAP_BUILD_ID != 0 {
        FileIdentity::BuildId(file[4..].get(..usize::from(file[0]))?.to_vec())
    } else {
        FileIdentity::Inode(Fields(&file[8..]).u64()?)
    };
    let path = OsStr::from_bytes(body.text()).into();
    Some(MapEvent { start: ProcessAddress(start), length, offset: FileOffset(offset), path, identity })
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn u16(&mut self) -> Option<u16> {
        Some(u16::from_ne_bytes(self.take(2)?.try_into().ok()?))
    }

    fn u32(&mut self) -> Option<u32> {
        Some(u32::from_ne_bytes(self.take(4)?.try_into().ok()?))
    }

    fn u64(&mut self) -> Option<u64> {
        Some(u64::from_ne_bytes(self.take(8)?.try_into().ok()?))
    }

    fn text(&self) -> &'a [u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(kind: u32, misc: u32, words: &[u64]) -> Vec<u8> {
        let header = u64::from(kind) | u64::from(misc) << 32 | (8 + 8 * words.len() as u64) << 48;
        [header].iter().chain(words).flat_map(|word| word.to_ne_bytes()).collect()
    }

    const THREAD: u64 = 7 | 9 << 32;

    #[test]
    fn a_kernel_sample_keeps_the_address_that_entered_the_kernel() {
        let bytes = record(perf::PERF_RECORD_SAMPLE, perf::PERF_RECORD_MISC_KERNEL, &[!0, THREAD, 500, 2, 0x1234]);
        let kind = EventKind::KernelSample(Some(ProcessAddress(0x1234)));
        let expected = Record::Event(Event { time_ns: 500, cpu: 3, pid: 7, tid: 9, kind });
        assert_eq!(parse(&bytes, 3, true).collect::<Vec<_>>(), [expected]);
    }

    #[test]
    fn unknown_and_short_records_are_skipped_and_a_cut_one_ends_the_list() {
        let lost = record(perf::PERF_RECORD_LOST, 0, &[1, 42, THREAD, 500]);
        let bytes =
            [&record(99, 0, &[1, 2, 3]), &record(perf::PERF_RECORD_MMAP2, 0, &[1]), &lost, &lost[..20]].concat();
        assert_eq!(parse(&bytes, 0, false).collect::<Vec<_>>(), [Record::Lost(42)]);
    }
}
