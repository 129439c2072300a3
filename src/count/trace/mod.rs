//! Bursts of a thread's addresses and branches, and what replaying them shows. `docs/internals/tracing.md` has the method.

mod branches;
mod burst;
mod caches;
mod dependences;
mod footprints;
mod lines;
mod path;
mod replay;
mod reuse;
mod sharing;
mod strides;
mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;
use std::time::Instant;

use nix::time::{ClockId, clock_gettime};

pub use burst::{BUFFER_BYTES, BUFFERS, Burst};
pub use table::TracedFunction;

use super::arrays::Arrays;
use super::space::Space;
use crate::machine::Cache;
use crate::process::Tracee;
use crate::store::Trace;
use caches::Geometry;
use replay::{Recorded, Replay};
use table::Record;

/// Of one CPU, what replaying takes in the run's first seconds. Its share then falls with the run's length.
const EARLY_SHARE: f64 = 0.4;
const EARLY_S: f64 = 5.0;
/// A loop gets so many bursts beyond that share, so that a late or short phase is seen too.
const FIRST_BURSTS: u32 = 4;
/// The bursts that may wait to be replayed, and how many may if the next is a loop's very first.
const USUAL_QUEUE: u64 = 4;
const LONGEST_QUEUE: u64 = 96;
/// The addresses of a probe whose array is looked up.
const ARRAY_SAMPLES: u32 = 64;

enum Message {
    Function(TracedFunction),
    Burst(Recorded),
}

#[derive(Default)]
struct Spent {
    bursts: AtomicU64,
    cpu_ns: AtomicU64,
}

/// Decides when bursts are taken, and has a thread of its own replay them, so that no event of the program waits.
pub struct Tracing {
    sender: Sender<Message>,
    replaying: JoinHandle<Replay>,
    spent: Arc<Spent>,
    sent: u64,
    started: Instant,
    /// Decided once for all the threads of a look, so that their bursts can be compared.
    is_due: bool,
    pub arrays: Arrays,
    /// By probe: whether it has an address, and how many of its addresses were looked up.
    lookups: Vec<Option<u32>>,
    /// By probe and array.
    found: BTreeMap<(usize, u32), u32>,
}

impl Tracing {
    pub fn start(caches: &[Cache]) -> Self {
        let ((sender, receiver), spent) = (mpsc::channel(), Arc::<Spent>::default());
        let (mut replay, progress) = (Replay::new(Geometry::of(caches)), Arc::clone(&spent));
        let replaying = std::thread::spawn(move || {
            for message in receiver {
                match message {
                    Message::Function(function) => replay.add_function(function),
                    Message::Burst(burst) => {
                        replay.run(&burst);
                        let cpu = clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map(std::time::Duration::from);
                        progress.cpu_ns.store(cpu.unwrap_or_default().as_nanos() as u64, Ordering::Relaxed);
                        progress.bursts.fetch_add(1, Ordering::Relaxed);
                    }
                }
            }
            replay
        });
        let (sent, is_due, arrays, lookups, found) = Default::default();
        Self { sender, replaying, spent, sent, started: Instant::now(), is_due, arrays, lookups, found }
    }

    pub fn add_function(&mut self, function: TracedFunction) {
        self.lookups.resize(function.map.first_id, None);
        self.lookups.extend(function.map.probes.iter().map(|probe| probe.touch.map(|_| 0)));
        self.send(Message::Function(function));
    }

    pub fn begin_look(&mut self) {
        let (elapsed_s, spent_s) = (self.started.elapsed().as_secs_f64(), self.spent.cpu_ns.load(Ordering::Relaxed));
        let allowed_s = EARLY_SHARE * elapsed_s.min(EARLY_S * (1.0 + (elapsed_s / EARLY_S).max(1.0).ln()));
        self.is_due = self.waiting() == 0 && 1e-9 * spent_s as f64 <= allowed_s;
    }

    /// For a thread that is stopped in a loop where so many bursts have begun. `None` if that is not traced.
    pub fn wants_burst(&self, earlier: Option<u32>) -> bool {
        match earlier {
            Some(0) => self.waiting() < LONGEST_QUEUE,
            Some(..FIRST_BURSTS) => self.waiting() < USUAL_QUEUE,
            _ => self.is_due && self.waiting() < USUAL_QUEUE,
        }
    }

    pub fn add_burst(&mut self, thread: Tracee, space: &Space, began: Instant, records: Vec<u64>) {
        let mut last = vec![None; self.lookups.len()];
        for record in records.iter().map(|&word| Record(word)) {
            last.get_mut(record.probe()).into_iter().for_each(|address| *address = Some(record.address()));
        }
        for (probe, (address, lookups)) in last.into_iter().zip(&mut self.lookups).enumerate() {
            if let Some((address, lookups)) = address.zip(lookups.as_mut().filter(|done| **done < ARRAY_SAMPLES)) {
                *lookups += 1;
                if let Some(array) = self.arrays.locate(thread, space, began, address) {
                    *self.found.entry((probe, array)).or_default() += 1;
                }
            }
        }
        self.sent += 1;
        let (process, thread) = (space.owner.0.as_raw(), thread.0.as_raw());
        self.send(Message::Burst(Recorded { process, thread, at: self.started.elapsed(), records }));
    }

    pub fn finish(self) -> Trace {
        drop(self.sender);
        let replay = self.replaying.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let ((arrays, indices), mut found) = (self.arrays.finish(), BTreeMap::new());
        for ((probe, number), samples) in self.found {
            if let Some(array) = indices[number as usize] {
                *found.entry((probe, array)).or_default() += samples;
            }
        }
        Trace { arrays, ..replay.finish(&found) }
    }

    fn waiting(&self) -> u64 {
        self.sent - self.spent.bursts.load(Ordering::Relaxed)
    }

    fn send(&self, message: Message) {
        // It fails only after a panic of the other thread, which `finish` passes on.
        let _ = self.sender.send(message);
    }
}
