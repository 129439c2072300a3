//! What is left of a call that was cut short, as the next call to make. A count that is rightly short has no rest.

use std::time::{Duration, Instant};

use super::Call;
use super::descriptor::{Descriptor, Object};
use super::memory::Memory;
use super::question::{Answers, Question};
use super::table::{self, Data, Kind, Options, Timeout};
use crate::process::Tracee;

/// Sizes in bytes.
const IOVEC: u64 = 16;
const MSGHDR: u64 = 56;
const MMSGHDR: u64 = 64;
const IO_EVENT: u64 = 32;
const MOST_ELEMENTS: u64 = libc::UIO_MAXIOV as u64;

/// Flags of `io_uring_enter`.
const RING_WAITS: u64 = 1;
const RING_HAS_TIMEOUT: u64 = 8;
const RING_ABSOLUTE_TIMEOUT: u64 = 32;
const RING_REGISTERED_TIMEOUT: u64 = 64;

const NO_WAIT: u64 = libc::SPLICE_F_NONBLOCK as u64;

/// A call of the program, and what it has come to.
pub struct Cut {
    pub call: Call,
    /// A count, or EINTR.
    pub result: i64,
    /// When its timeout began to run, at the latest.
    pub since: Instant,
    pub answers: Answers,
    /// So many bytes wait in the socket with no control message, as an [`Inquiry::Peek`] has just shown.
    pub peeked: u64,
}

/// What a step that moves nothing is to find out.
pub enum Inquiry {
    Question(Question),
    /// How many bytes come next, and whether a control message comes with them.
    Peek,
}

pub struct Step {
    pub call: Call,
    pub inquiry: Option<Inquiry>,
    /// If the call moves so many bytes, this one does the rest of a vector.
    pub then: Option<(u64, Call)>,
    /// What the call's count is added to.
    pub base: i64,
    /// The address of a message's length, which gets the count instead.
    pub counter: Option<u64>,
    /// What the arguments point to.
    pub data: Vec<u64>,
    /// Of a socket's timeout, which no argument can shorten. The tracer must end the call then.
    pub deadline: Option<Instant>,
    /// The result at the deadline, if nothing was done.
    pub timed_out: i64,
    /// The timeout starts anew whenever something has moved.
    pub renews_timeout: bool,
}

impl Step {
    pub fn again(call: Call) -> Self {
        let (inquiry, then, base, counter, data, deadline, renews_timeout) = Default::default();
        Self { call, inquiry, then, base, counter, data, deadline, timed_out: -i64::from(libc::EAGAIN), renews_timeout }
    }

    /// The program's result, once the step has moved `count` more.
    pub fn add(&self, memory: &Memory, count: i64) -> i64 {
        let Some(address) = self.counter else { return self.base + count };
        if let Some([length]) = memory.array(address) {
            let _ = memory.write(address, &(length as u32 + count as u32).to_le_bytes());
        }
        self.base
    }
}

/// After an [`Inquiry::Peek`] whose data are at `data_address`.
pub fn saw_no_control(memory: &Memory, data_address: u64) -> bool {
    memory.array(data_address + IOVEC).is_some_and(|[.., flags]: [u64; 7]| flags as i32 & libc::MSG_CTRUNC == 0)
}

impl Cut {
    pub fn new(call: Call, result: i64, since: Instant) -> Self {
        Self { call, result, since, answers: Answers::default(), peeked: 0 }
    }

    /// The step's data will be at `data_address`.
    pub fn next_step(
        &self,
        tracee: Tracee,
        memory: &Memory,
        data_address: u64,
        may_ask: impl FnOnce() -> bool,
    ) -> Option<Step> {
        let step = self.rest(tracee, memory, data_address);
        let Some(question) = self.answers.take_missing().filter(|_| may_ask()) else { return step };
        let (call, data) = question.call(data_address);
        Some(Step { inquiry: Some(Inquiry::Question(question)), base: self.result, data, ..Step::again(call) })
    }

    fn rest(&self, tracee: Tracee, memory: &Memory, data_address: u64) -> Option<Step> {
        let Self { call, since, peeked, ref answers, .. } = *self;
        let done = self.result.max(0).cast_unsigned();
        let rest = Rest { tracee, memory, answers, data_address, call, done, peeked, since };
        let kind = table::kind(call.number);
        let step = match kind {
            Some(Kind::Events) => rest.of_events(),
            Some(Kind::Ring) => rest.of_ring(self.result < 0),
            Some(Kind::Wait(timeout)) if self.result < 0 => rest.with_time_left(Step::again(call), timeout),
            _ if self.result < 0 => None,
            _ if done == 0 => None,
            Some(Kind::Read(data, options)) => rest.of_transfer(data, options, false),
            Some(Kind::Write(data, options)) => rest.of_transfer(data, options, true),
            Some(Kind::Fill(buffer)) => rest.of_buffer(buffer, call.arguments[buffer + 1]),
            Some(Kind::Copy { from, to, count, splice_flags }) => rest.of_copy(from, to, count, splice_flags),
            Some(Kind::SpliceMemory) => rest.of_spliced_memory(),
            _ => None,
        };
        let step = step.or_else(|| (self.result < 0).then(|| Step::again(call)))?;
        Some(rest.with_socket_timeout(step, kind))
    }
}

struct Rest<'a> {
    tracee: Tracee,
    memory: &'a Memory,
    answers: &'a Answers,
    data_address: u64,
    call: Call,
    done: u64,
    peeked: u64,
    since: Instant,
}

impl Rest<'_> {
    fn descriptor(&self, argument: usize) -> Option<Descriptor<'_>> {
        Descriptor::of(self.tracee, self.call.arguments[argument], self.answers)
    }

    fn step(&self, call: Call) -> Step {
        Step { base: self.done.cast_signed(), ..Step::again(call) }
    }

    fn of_buffer(&self, argument: usize, wanted: u64) -> Option<Step> {
        let call = self.call.with(argument, self.call.arguments[argument] + self.done);
        Some(self.step(call.with(argument + 1, left_of(wanted, self.done)?)))
    }

    fn of_transfer(&self, data: Data, options: Options, is_write: bool) -> Option<Step> {
        let [_, address, count, offset, _, rw_flags] = self.call.arguments;
        let (flags, has_offset) = match options {
            Options::Socket(index) => (self.call.arguments[index] as i32, false),
            Options::OffsetAndFlags if rw_flags & libc::RWF_NOWAIT as u64 != 0 => return None,
            _ => (0, options == Options::Offset || (options == Options::OffsetAndFlags && offset != u64::MAX)),
        };
        let elements = match data {
            Data::Buffer => Elements { address: 0, list: vec![[address, count]] },
            Data::Vector => Elements::read(self.memory, address, count)?,
            Data::Message => return self.of_message(address, self.done, flags, is_write),
            Data::Messages => return self.of_messages(flags, is_write),
        };
        left_of(elements.length(), self.done)?;
        let descriptor = self.descriptor(0)?;
        let wanted = match descriptor.object {
            Object::Socket => return self.on_socket(&descriptor, &elements, self.done, flags, is_write),
            Object::MemoryDevice => u64::MAX,
            _ if has_offset => return None,
            Object::Pipe if is_write && descriptor.is_blocking() => u64::MAX,
            // A terminal looks for signals between its pieces also when it does not block.
            Object::TerminalMaster | Object::OtherDevice if is_write => u64::MAX,
            Object::OtherDevice if descriptor.is_blocking() => descriptor.least_read()?,
            _ => return None,
        };
        if data == Data::Buffer {
            self.of_buffer(1, wanted.min(count))
        } else {
            self.of_vector(self.call, &elements, wanted)
        }
    }

    fn of_vector(&self, call: Call, elements: &Elements, wanted: u64) -> Option<Step> {
        let (piece, others) = elements.after(self.done, wanted)?;
        let then = others.map(|[address, count]| (piece[1], call.with(1, address).with(2, count)));
        Some(Step { then, data: piece.into(), ..self.step(call.with(1, self.data_address).with(2, 1)) })
    }

    /// The rest goes without the address and the control messages, which the first part had.
    fn on_socket(
        &self,
        socket: &Descriptor,
        elements: &Elements,
        done: u64,
        flags: i32,
        is_write: bool,
    ) -> Option<Step> {
        if flags & libc::MSG_DONTWAIT != 0 || !socket.is_blocking() {
            return None;
        }
        let (number, wanted, flags) = if is_write {
            // A write that has sent something raises no SIGPIPE, and is one write to `MSG_ZEROCOPY`.
            (libc::SYS_sendmsg, u64::MAX, flags & !(libc::MSG_FASTOPEN | libc::MSG_ZEROCOPY) | libc::MSG_NOSIGNAL)
        } else {
            (libc::SYS_recvmsg, if flags & libc::MSG_WAITALL != 0 { u64::MAX } else { socket.least_read()? }, flags)
        };
        let (piece, others) = elements.after(done, if self.peeked > 0 { done + self.peeked } else { wanted })?;
        if !(is_write || (flags & (libc::MSG_OOB | libc::MSG_ERRQUEUE) == 0 && socket.is_stream())) {
            return None;
        }
        if !is_write && flags & libc::MSG_PEEK != 0 {
            return Some(Step::again(self.call));
        }
        let header = |[address, count]: [u64; 2]| [0, 0, address, count, 0, 0, 0];
        let data = [&piece[..], &header([self.data_address, 1]), &header(others.unwrap_or_default())].concat();
        let arguments = [self.call.arguments[0], self.data_address + IOVEC, flags.cast_unsigned().into(), 0, 0, 0];
        let call = Call { number, arguments };
        let then = others.map(|_| (piece[1], call.with(1, self.data_address + IOVEC + MSGHDR)));
        Some(Step { then, data, ..self.step(call) })
    }

    fn of_message(&self, address: u64, done: u64, flags: i32, is_write: bool) -> Option<Step> {
        let [_, _, vector, count, control, used, returned] = self.memory.array(address)?;
        let (elements, socket) = (Elements::read(self.memory, vector, count)?, self.descriptor(0)?);
        let step = self.on_socket(&socket, &elements, done, flags, is_write)?;
        if is_write || control == 0 || self.peeked > 0 || !socket.is_local_socket() {
            return Some(step);
        }
        // A read ends at descriptors that were sent along.
        if used > 0 || returned as i32 & libc::MSG_CTRUNC != 0 || step.call == self.call {
            return None;
        }
        // The kernel has overwritten the size of the program's room, so the rest can have none, and would drop them.
        let call = step.call.with(2, (flags & !libc::MSG_WAITALL | libc::MSG_PEEK).cast_unsigned().into());
        Some(Step { call, inquiry: Some(Inquiry::Peek), then: None, ..step })
    }

    /// The last message may be partial.
    fn of_messages(&self, flags: i32, is_write: bool) -> Option<Step> {
        let [_, first, count, _, timeout, _] = self.call.arguments;
        let (last, count) = (first + (self.done - 1) * MMSGHDR, u64::from(count as u32));
        let [length] = self.memory.array(last + MSGHDR)?;
        let is_last =
            !is_write && (flags & libc::MSG_WAITFORONE != 0 || self.timespec(timeout) == Some(Duration::ZERO));
        if is_last || (!is_write && flags & libc::MSG_PEEK != 0) {
            return None;
        }
        if let Some(step) = self.of_message(last, (length as u32).into(), flags, is_write) {
            return Some(Step { counter: Some(last + MSGHDR), ..step });
        }
        let left = left_of(if is_write { count.min(MOST_ELEMENTS) } else { count }, self.done)?;
        let waits = flags & libc::MSG_DONTWAIT == 0 && self.descriptor(0)?.is_blocking();
        waits.then(|| self.step(self.call.with(1, last + MMSGHDR).with(2, left)))
    }

    /// Once something has moved, such a call does not wait for a pipe. Into a pipe it takes what is at hand, which only
    /// a memory device cuts short.
    fn of_copy(&self, from: usize, to: usize, count: usize, splice_flags: Option<usize>) -> Option<Step> {
        let call = self.call.with(count, left_of(self.call.arguments[count], self.done)?);
        let is_whole = self.descriptor(to)?.object == Object::Pipe
            && (splice_flags.is_none() || self.descriptor(from)?.object != Object::MemoryDevice);
        (!is_whole).then(|| self.step(splice_flags.map_or(call, |at| call.with(at, call.arguments[at] | NO_WAIT))))
    }

    fn of_spliced_memory(&self) -> Option<Step> {
        let [_, address, count, flags, ..] = self.call.arguments;
        self.of_vector(self.call.with(3, flags | NO_WAIT), &Elements::read(self.memory, address, count)?, u64::MAX)
    }

    fn of_events(&self) -> Option<Step> {
        let [_, least, most, events, ..] = self.call.arguments;
        let call = self.call.with(1, left_of(least, self.done)?).with(2, most - self.done);
        self.with_time_left(self.step(call.with(3, events + self.done * IO_EVENT)), Timeout::Timespec(4))
    }

    /// Its result says what was submitted, and not whether the wait after that was cut. A wait that is over ends at
    /// once when it is made again, unless a timeout request ended it.
    fn of_ring(&self, has_failed: bool) -> Option<Step> {
        let [_, submitted, least, flags, options, _] = self.call.arguments;
        let has_expired =
            || self.descriptor(0).and_then(|ring| ring.information()).is_none_or(|ring| ring.contains(" res:-62,"));
        let has_waited = flags & RING_WAITS != 0 && least as u32 > 0 && self.done == u64::from(submitted as u32);
        if !has_failed && (!has_waited || flags & RING_REGISTERED_TIMEOUT != 0 || has_expired()) {
            return None;
        }
        let step = self.step(if has_failed { self.call } else { self.call.with(1, 0) });
        if flags & (RING_HAS_TIMEOUT | RING_ABSOLUTE_TIMEOUT | RING_REGISTERED_TIMEOUT) != RING_HAS_TIMEOUT {
            return Some(step);
        }
        let [mask, sizes, timeout] = self.memory.array(options)?;
        let Some(left) = self.timespec(timeout).map(|whole| self.time_left(whole)) else { return Some(step) };
        let data = vec![mask, sizes, self.data_address + 24, left.as_secs(), left.subsec_nanos().into()];
        (has_failed || !left.is_zero()).then(|| Step { call: step.call.with(4, self.data_address), data, ..step })
    }

    fn with_time_left(&self, step: Step, timeout: Timeout) -> Option<Step> {
        match timeout {
            Timeout::None => Some(step),
            Timeout::Milliseconds(index) => {
                let whole = Duration::from_millis((self.call.arguments[index] as i32).try_into().ok()?);
                let left = self.time_left(whole).as_nanos().div_ceil(1_000_000);
                Some(Step { call: step.call.with(index, left as u64), ..step })
            }
            Timeout::Timespec(index) => {
                let Some(whole) = self.timespec(self.call.arguments[index]) else { return Some(step) };
                let left = self.time_left(whole);
                let data = vec![left.as_secs(), left.subsec_nanos().into()];
                let call = step.call.with(index, self.data_address);
                (self.done == 0 || !left.is_zero()).then_some(Step { call, data, ..step })
            }
        }
    }

    fn with_socket_timeout(&self, step: Step, kind: Option<Kind>) -> Step {
        let sockets: &[(usize, bool)] = match kind {
            Some(Kind::Read(..) | Kind::Accept) => &[(0, false)],
            Some(Kind::Write(..) | Kind::Connect) => &[(0, true)],
            Some(Kind::Copy { from, to, .. }) => &[(to, true), (from, false)],
            _ => &[],
        };
        let with_timeout = |&(argument, is_sending): &(usize, bool)| {
            let socket = self.descriptor(argument)?;
            Some((socket.timeout(is_sending)?, socket.is_local_socket()))
        };
        let Some((timeout, is_local)) = sockets.iter().find_map(with_timeout) else { return step };
        let renews_timeout = match kind {
            Some(Kind::Read(Data::Messages, _) | Kind::Write(Data::Messages, _) | Kind::Copy { .. }) => true,
            Some(Kind::Write(..)) => is_local,
            _ => false,
        };
        let timed_out =
            if kind == Some(Kind::Connect) && !is_local { -i64::from(libc::EINPROGRESS) } else { step.timed_out };
        Step { deadline: self.since.checked_add(timeout), timed_out, renews_timeout, ..step }
    }

    fn timespec(&self, address: u64) -> Option<Duration> {
        let [seconds, nanoseconds] = self.memory.array(Some(address).filter(|&address| address != 0)?)?;
        Duration::from_secs(seconds).checked_add(Duration::from_nanos(nanoseconds))
    }

    fn time_left(&self, whole: Duration) -> Duration {
        whole.saturating_sub(self.since.elapsed())
    }
}

/// No call moves more than the last whole page below 2 GiB.
fn left_of(wanted: u64, done: u64) -> Option<u64> {
    let page = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE).ok()??.cast_unsigned();
    wanted.min((1 << 31) - page).checked_sub(done).filter(|&left| left > 0)
}

/// An array of `iovec`s: the address and the length of each.
struct Elements {
    address: u64,
    list: Vec<[u64; 2]>,
}

impl Elements {
    fn read(memory: &Memory, address: u64, count: u64) -> Option<Self> {
        let words = memory.words(address, 2 * u64::from(count as u32).min(MOST_ELEMENTS) as usize)?;
        Some(Self { address, list: words.as_chunks().0.to_vec() })
    }

    fn length(&self) -> u64 {
        self.list.iter().fold(0, |sum, [_, length]| sum.saturating_add(*length))
    }

    /// What `done` bytes leave of the element that they end in, and the address and number of the later elements if all
    /// of those are wanted.
    fn after(&self, done: u64, wanted: u64) -> Option<([u64; 2], Option<[u64; 2]>)> {
        let (left, mut skipped) = (left_of(wanted.min(self.length()), done)?, done);
        for (index, &[address, length]) in (1..).zip(&self.list) {
            if skipped < length {
                let has_others = done + left == self.length() && length - skipped < left;
                let others = has_others.then(|| [self.address + index * IOVEC, self.list.len() as u64 - index]);
                return Some(([address + skipped, left.min(length - skipped)], others));
            }
            skipped -= length;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vector_goes_on_in_the_element_where_it_ended() {
        let elements = Elements { address: 0x1000, list: vec![[100, 10], [200, 0], [300, 10], [400, 10]] };
        assert_eq!(elements.after(4, u64::MAX), Some(([104, 6], Some([0x1010, 3]))));
        assert_eq!(elements.after(10, u64::MAX), Some(([300, 10], Some([0x1030, 1]))));
        assert_eq!(elements.after(25, u64::MAX), Some(([405, 5], None)));
        assert_eq!(elements.after(30, u64::MAX), None);
    }

    #[test]
    fn the_rest_is_no_more_than_the_call_would_have_waited_for() {
        let elements = Elements { address: 0x1000, list: vec![[100, 10], [300, 10]] };
        assert_eq!(elements.after(4, 7), Some(([104, 3], None)));
        assert_eq!(elements.after(7, 7), None);
        assert_eq!(left_of(3 << 30, (1 << 31) - 4096), None);
    }
}
