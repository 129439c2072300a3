//! The threads that analyse code. A login node's limit on processes may allow few of them, or none.

use std::sync::Once;
use std::sync::mpsc::{Sender, channel};

use rayon::{ThreadBuilder, ThreadPoolBuilder};

/// More gain nothing on a profile's few thousand functions.
const MOST_WORKERS: usize = 16;

/// Left to itself, rayon panics if one of its threads cannot start. So it is given those that did.
pub fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let idle_thread = |_| {
            let (sender, receiver) = channel::<ThreadBuilder>();
            std::thread::Builder::new().spawn(move || receiver.recv().map(ThreadBuilder::run)).ok().map(|_| sender)
        };
        let wanted = std::thread::available_parallelism().map_or(1, |cpus| cpus.get().min(MOST_WORKERS));
        let idle: Vec<Sender<ThreadBuilder>> = (0..wanted).map_while(idle_thread).collect();
        let pool = ThreadPoolBuilder::new().num_threads(idle.len().max(1));
        let hand_over = |worker: ThreadBuilder| {
            idle[worker.index()].send(worker).map_err(|_| std::io::ErrorKind::BrokenPipe.into())
        };
        // This fails only if there is a pool already.
        let _ = if idle.is_empty() {
            pool.use_current_thread().build_global()
        } else {
            pool.spawn_handler(hand_over).build_global()
        };
    });
}
