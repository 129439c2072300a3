//! Gathers a chunk's looks.

use std::hash::Hash;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Look, Round};
use crate::record::sites::Sites;
use crate::store::{Looks, PythonLine, Span, WaitSite};

/// A program that works through files by the thousand gets no name for the later ones.
const MOST_NAMED_WAITS: usize = 10_000;

#[derive(Default)]
pub struct LookLog {
    chunk: Looks,
    waits: FxHashMap<WaitSite, u32>,
    lines: FxHashMap<PythonLine, u32>,
    /// By thread, the span that the last look was in, as far as it is not written.
    open: FxHashMap<u32, Span>,
}

fn number<T: Clone + Eq + Hash>(value: T, known: &mut FxHashMap<T, u32>, unwritten: &mut Vec<T>) -> u32 {
    let next = known.len() as u32;
    *known.entry(value).or_insert_with_key(|value| {
        unwritten.push(value.clone());
        next
    })
}

impl LookLog {
    /// `thread_of` gives the id and the start of a thread that lives, by its process and its tid.
    pub fn add(
        &mut self,
        round: &Round,
        now_ns: u64,
        sites: &mut Sites,
        thread_of: impl Fn(u32, u32) -> Option<(u32, u64)>,
    ) {
        let (start_us, now_us) = (now_ns.saturating_sub(round.span_ns) / 1000, now_ns / 1000);
        let mut before = std::mem::take(&mut self.open);
        for (pid, tid, look) in &round.looks {
            let Some((thread, started_ns)) = thread_of(*pid, *tid) else { continue };
            let last = before.remove(&thread);
            let (wait, line) = match (look, &last) {
                (Look::Unchanged, Some(last)) => (last.wait, last.line),
                (Look::Unchanged, None) => continue,
                (Look::At { wait, line }, _) => {
                    let wait = wait.as_ref().map(|wait| WaitSite {
                        site: sites.of_sleeping(*pid, &wait.stack),
                        call: wait.call.to_owned(),
                        kind: wait.kind,
                        target: wait.target.clone().filter(|_| self.waits.len() < MOST_NAMED_WAITS),
                    });
                    let wait = wait.map(|wait| number(wait, &mut self.waits, &mut self.chunk.waits));
                    (wait, line.clone().map(|line| number(line, &mut self.lines, &mut self.chunk.lines)))
                }
            };
            let (same, other) = match last {
                Some(last) if (last.wait, last.line) == (wait, line) => {
                    (Some((last.time_us.start, last.lead_us)), None)
                }
                other => (None, other),
            };
            let earliest_us = other.as_ref().map_or(started_ns / 1000, |other| other.time_us.end);
            self.close(other.map(|span| (thread, span)));
            let start_us = start_us.max(earliest_us);
            let (start_us, lead_us) = same.unwrap_or((start_us, now_us.saturating_sub(start_us)));
            self.open.insert(thread, Span { time_us: start_us..now_us, lead_us, wait, line });
        }
        self.close(before);
        self.chunk.idle_us.extend((round.is_idle && !round.looks.is_empty()).then_some(start_us..now_us));
        self.chunk.resident_bytes = self.chunk.resident_bytes.max(round.resident_bytes);
    }

    fn close(&mut self, spans: impl IntoIterator<Item = (u32, Span)>) {
        self.chunk.spans.extend(spans.into_iter().filter(|(_, span)| !span.time_us.is_empty()));
    }

    /// `None` if the chunk has none.
    pub fn take(&mut self) -> Option<Looks> {
        let so_far = |(&thread, span): (&u32, &mut Span)| {
            let rest = Span { time_us: Range { start: span.time_us.end, ..span.time_us }, lead_us: 0, ..*span };
            (thread, std::mem::replace(span, rest))
        };
        let spans = Vec::from_iter(self.open.iter_mut().map(so_far));
        self.close(spans);
        Some(std::mem::take(&mut self.chunk)).filter(|looks| {
            looks.resident_bytes > 0 || !looks.spans.is_empty() || !looks.waits.is_empty() || !looks.lines.is_empty()
        })
    }
}
