//! Since when a thread has slept, and in which call. The kernel does not tell when a call began, and its deadline
//! depends on that.

use std::time::{Duration, Instant};

use super::Call;
use crate::process::{ThreadFiles, Tracee};

/// The call of a shorter sleep is not worth reading.
const LONG: Duration = Duration::from_millis(3);

#[derive(Default)]
pub struct Sleep {
    /// How often the thread had come to a CPU, and when it was first seen asleep after that.
    seen: Option<(u64, Instant)>,
    call: Option<Option<Call>>,
    /// It was still in this sleep when we woke it.
    pub is_certain: bool,
}

impl Sleep {
    /// For a thread that is asleep. Returns whether its call has just become known.
    pub fn note(&mut self, tracee: Tracee, turns: u64) -> bool {
        let Some((_, since)) = self.seen.filter(|&(before, _)| before == turns) else {
            *self = Self { seen: (turns > 0).then(|| (turns, Instant::now())), ..Self::default() };
            return false;
        };
        let is_due = self.call.is_none() && since.elapsed() >= LONG;
        if is_due {
            self.call = Some(std::fs::read_to_string(tracee.proc("syscall")).ok().as_deref().and_then(parse));
        }
        is_due
    }

    pub fn call(&self) -> Option<Call> {
        self.call.flatten()
    }

    /// Before the thread is interrupted.
    pub fn confirm(&mut self, tracee: Tracee) {
        self.is_certain = self.seen.is_some_and(|(before, _)| Some(before) == turns(tracee));
    }

    /// For a stopped thread that has run once since it slept, in `call` if that is given.
    pub fn began(&mut self, tracee: Tracee, call: Option<Call>) -> Option<Instant> {
        let (before, since) = self.seen.take()?;
        let is_same = call.is_none() || call == self.call();
        (is_same && (self.is_certain || turns(tracee) == Some(before + 1))).then_some(since)
    }
}

fn turns(tracee: Tracee) -> Option<u64> {
    Some(ThreadFiles::new(tracee.0, false).exact_accounts()?.turns)
}

fn parse(line: &str) -> Option<Call> {
    let mut words = line.split_ascii_whitespace();
    let number = words.next()?.parse().ok()?;
    let arguments = words.take(6).map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    Some(Call { number, arguments: arguments.collect::<Option<Vec<u64>>>()?.try_into().ok()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_thread_that_is_in_a_call_has_one() {
        let call = parse("232 0x5 0x7ffc10 0x1 0xffffffff 0x0 0x2 0x7ffc00 0x401000\n");
        assert_eq!(call, Some(Call { number: 232, arguments: [5, 0x7f_fc10, 1, 0xffff_ffff, 0, 2] }));
        assert_eq!([parse("running\n"), parse("-1 0x7ffc00 0x401000\n")], [None, None]);
    }
}
