//! The `perf_event_open` system call, and the ring buffer that the kernel shares with us.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use nix::unistd::Pid;
use perf_event_open_sys::bindings as perf;

use crate::process::ABI;

/// No record is longer: a mapping with a path of `PATH_MAX`.
const LONGEST_RECORD: usize = 4096 + 128;

/// What we use where the kernel allows it.
#[derive(Clone, Copy)]
pub struct Features {
    /// Needs `perf_event_paranoid` 1 or less, or privilege.
    pub kernel: bool,
    /// Linux 6.0.
    pub lost_count: bool,
    /// Linux 5.12.
    pub build_id: bool,
}

impl Features {
    pub const ALL: Self = Self { kernel: true, lost_count: true, build_id: true };

    /// What to try after a refusal, if anything.
    pub fn after(self, refusal: &io::Error) -> Option<Self> {
        match refusal.raw_os_error()? {
            libc::EACCES | libc::EPERM if self.kernel => Some(Self { kernel: false, ..self }),
            libc::EINVAL if self.lost_count => Some(Self { lost_count: false, ..self }),
            libc::EINVAL if self.build_id => Some(Self { build_id: false, ..self }),
            _ => None,
        }
    }
}

/// `records::parse` reads the layout that this asks for.
pub fn open(pid: Pid, cpu: u32, period_ns: u64, ring_bytes: usize, features: Features) -> io::Result<File> {
    let mut attr = sampling(perf::PERF_TYPE_SOFTWARE, perf::PERF_COUNT_SW_TASK_CLOCK.into(), period_ns, ring_bytes);
    attr.read_format = if features.lost_count { perf::PERF_FORMAT_LOST.into() } else { 0 };
    if features.kernel {
        attr.sample_type |= u64::from(perf::PERF_SAMPLE_REGS_USER);
        attr.sample_regs_user = 1 << ABI.perf_registers.program_counter;
    }
    attr.set_exclude_kernel((!features.kernel).into());
    attr.set_build_id(features.build_id.into());
    attr.set_mmap(1);
    attr.set_mmap2(1);
    attr.set_comm(1);
    attr.set_comm_exec(1);
    attr.set_task(1);
    open_event(attr, pid, cpu)
}

/// The records of context switches, for the ring of `owner`. They have an event of their own, so that they can be paused.
pub fn open_switches(pid: Pid, cpu: u32, owner: &File, features: Features) -> io::Result<File> {
    let mut attr = sampling(perf::PERF_TYPE_SOFTWARE, perf::PERF_COUNT_SW_DUMMY.into(), 0, 0);
    attr.read_format = if features.lost_count { perf::PERF_FORMAT_LOST.into() } else { 0 };
    attr.set_exclude_kernel(1);
    attr.set_context_switch(1);
    redirect(open_event(attr, pid, cpu)?, owner)
}

/// With all that have inherited it.
pub fn set_enabled(event: &File, is_on: bool) {
    let request = if is_on { perf_event_open_sys::ioctls::ENABLE } else { perf_event_open_sys::ioctls::DISABLE };
    // SAFETY: the descriptor is open, and neither request takes a pointer.
    unsafe { request(event.as_raw_fd(), 0) };
}

/// An event in user code. Reading it gives its count, and the time for which it was counted. `records::parse_stacks`
/// reads its samples if they have `stack_bytes`, and `records::parse` if not.
pub fn open_counter(
    pid: Pid,
    cpu: u32,
    (type_, config): (u32, u64),
    period: u64,
    ring_bytes: usize,
    stack_bytes: Option<usize>,
) -> io::Result<File> {
    let mut attr = sampling(type_, config, period, ring_bytes);
    attr.read_format = perf::PERF_FORMAT_TOTAL_TIME_RUNNING.into();
    attr.set_exclude_kernel(1);
    if let Some(stack_bytes) = stack_bytes {
        copy_stack(&mut attr, stack_bytes);
    }
    open_event(attr, pid, cpu)
}

/// `records::parse_stacks` reads the layout that this asks for.
pub fn open_stacks(
    pid: Pid,
    cpu: u32,
    period_ns: u64,
    ring_bytes: usize,
    stack_bytes: usize,
    kernel: bool,
) -> io::Result<File> {
    let mut attr = sampling(perf::PERF_TYPE_SOFTWARE, perf::PERF_COUNT_SW_TASK_CLOCK.into(), period_ns, ring_bytes);
    copy_stack(&mut attr, stack_bytes);
    // Each waking takes a CPU from the program, and a lost stack does little harm.
    attr.__bindgen_anon_2.wakeup_watermark = (ring_bytes / 2) as u32;
    attr.set_exclude_kernel((!kernel).into());
    open_event(attr, pid, cpu)
}

/// It interrupts the calling thread from now on, and its samples go nowhere.
pub fn open_on_this_thread(period_ns: u64) -> io::Result<File> {
    let mut attr = sampling(perf::PERF_TYPE_SOFTWARE, perf::PERF_COUNT_SW_TASK_CLOCK.into(), period_ns, 0);
    attr.set_disabled(0);
    attr.set_inherit(0);
    attr.set_exclude_kernel(1);
    const ANY_CPU: u32 = u32::MAX;
    open_event(attr, Pid::from_raw(0), ANY_CPU)
}

fn sampling(type_: u32, config: u64, period: u64, ring_bytes: usize) -> perf::perf_event_attr {
    let mut attr = perf::perf_event_attr {
        type_,
        size: size_of::<perf::perf_event_attr>() as u32,
        config,
        sample_type: (perf::PERF_SAMPLE_IP | perf::PERF_SAMPLE_TID | perf::PERF_SAMPLE_TIME).into(),
        clockid: libc::CLOCK_MONOTONIC,
        ..Default::default()
    };
    attr.__bindgen_anon_1.sample_period = period;
    attr.__bindgen_anon_2.wakeup_watermark = (ring_bytes / 4) as u32;
    attr.set_exclude_hv(1);
    attr.set_disabled(1);
    attr.set_enable_on_exec(1);
    attr.set_inherit(1);
    attr.set_sample_id_all(1);
    attr.set_use_clockid(1);
    attr.set_watermark(1);
    attr
}

fn copy_stack(attr: &mut perf::perf_event_attr, stack_bytes: usize) {
    attr.sample_type |= u64::from(perf::PERF_SAMPLE_REGS_USER | perf::PERF_SAMPLE_STACK_USER);
    (attr.sample_regs_user, attr.sample_stack_user) = (ABI.perf_registers.for_unwinding, stack_bytes as u32);
}

fn open_event(mut attr: perf::perf_event_attr, pid: Pid, cpu: u32) -> io::Result<File> {
    let flags = perf::PERF_FLAG_FD_CLOEXEC.into();
    // SAFETY: `attr` is initialised, and its `size` field is its size.
    match unsafe { perf_event_open_sys::perf_event_open(&mut attr, pid.as_raw(), cpu as i32, -1, flags) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, so nothing else owns it.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
    }
}

/// Has `event` write into the ring of `owner`, which must be of the same CPU.
pub fn redirect(event: File, owner: &File) -> io::Result<File> {
    // SAFETY: both descriptors are open, and this request takes no pointer.
    match unsafe { perf_event_open_sys::ioctls::SET_OUTPUT(event.as_raw_fd(), owner.as_raw_fd()) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(event),
    }
}

/// A header page, then `bytes` of records.
pub struct Ring {
    memory: MmapRaw,
    page: usize,
    bytes: usize,
}

impl Ring {
    /// `bytes` must be `page` times a power of two.
    pub fn map(event: &File, page: usize, bytes: usize) -> io::Result<Self> {
        Ok(Self { memory: MmapOptions::new().len(page + bytes).map_raw(event)?, page, bytes })
    }

    /// Moves the waiting records into `records`, and says whether the ring may have been too full for another.
    pub fn take(&mut self, records: &mut Vec<u8>) -> bool {
        let header = self.memory.as_mut_ptr().cast::<perf::perf_event_mmap_page>();
        // SAFETY: the mapping begins with this page-aligned header and outlives both references, and the kernel
        // reads and writes the two fields atomically.
        let (head, tail) = unsafe {
            (AtomicU64::from_ptr(&raw mut (*header).data_head), AtomicU64::from_ptr(&raw mut (*header).data_tail))
        };
        let (end, start) = (head.load(Ordering::Acquire), tail.load(Ordering::Relaxed));
        let length = (end.wrapping_sub(start) as usize).min(self.bytes);
        let position = start as usize % self.bytes;
        let before_wrap = length.min(self.bytes - position);
        records.clear();
        for (position, length) in [(position, before_wrap), (0, length - before_wrap)] {
            // SAFETY: the piece lies in the data area, between tail and head, where the kernel writes nothing until
            // the tail has moved.
            let piece = unsafe { std::slice::from_raw_parts(self.memory.as_ptr().add(self.page + position), length) };
            records.extend_from_slice(piece);
        }
        tail.store(end, Ordering::Release);
        length + LONGEST_RECORD > self.bytes
    }
}
