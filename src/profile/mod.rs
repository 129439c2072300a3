//! Pure functions from samples and structure to metrics. Knows nothing of the operating system.
//!
//! `docs/metrics.md` defines every figure.

mod accounts;
mod active;
mod calls;
mod category;
mod company;
mod job;
mod job_warnings;
mod libraries;
mod merging;
mod metrics;
mod model;
mod places;
mod recorders;
mod roofline;
mod rows;
mod structure;
mod summary;
mod ticks;
mod timeline;
mod waiting;
mod wall;
mod warnings;
mod work;

pub use calls::{Caller, Calls, FEWEST_STACKS, Frame, WithCallees};
pub use category::{Category, Rules};
pub use job::{Load, NodeLoad, RankLoad, rank_imbalance};
pub use libraries::is_launcher;
pub use merging::{Merged, Part};
pub use metrics::Metrics;
pub use model::{Function, Loop, Profile, Thread};
pub use roofline::Standing;
pub use structure::{LoopShape, Nesting, Outline, Structure};
pub use summary::Globals;
pub use timeline::{Series, Timeline};
pub use warnings::Warning;
pub use work::{Caveat, NoEstimate, Total, Trips, Work};

use rayon::slice::ParallelSliceMut;

use crate::store::Run;

impl<'run> Profile<'run> {
    pub fn of(run: &'run Run, rules: &Rules) -> Self {
        let mut places = places::Places::resolve(run, rules);
        let (mut ticks, mut threads) = ticks::expand(&run.recording, &places);
        recorders::share_out(&mut ticks, &mut threads, &run.recording);
        waiting::resolve(&mut ticks, &places);
        calls::give_to_runtimes(&mut ticks, &places, &run.recording);
        ticks.par_sort_by_key(|tick| tick.time_us);
        wall::share_out(&mut ticks);
        let active_s = active::estimate(&ticks, &places);
        let stolen = accounts::remove_stolen_time(&mut ticks, &mut threads, run.recording.ending);
        accounts::reconcile(&mut ticks, &mut threads, &places, &run.recording);

        let wall_s = run.recording.end_ns as f64 * 1e-9;
        summary::describe_threads(&mut threads, &ticks, &places);
        let totals = metrics::Totals::of(&threads, wall_s);
        let categories = summary::categories(&ticks, &threads, &places);
        let timeline = timeline::Draft::of(&ticks, &threads, &places, wall_s);
        let (nodes, spending) = (places.parents.len(), rows::spending(&run.recording, &places, &ticks, &threads));
        let ledger = work::Ledger::of(run, &places, &threads);
        let calls = calls::Draft::of(&run.recording, &mut places, &ticks, &spending);
        let (mut functions, rows) = rows::build(places, &ticks, &spending, &threads, &active_s, &totals);
        let total = ledger.enter(&mut functions, &rows);
        let calls = calls.finish(&mut functions, &rows, totals.cpu_s);
        let mut profile = Profile {
            run,
            wall_s,
            profiled_s: totals.profiled_s,
            cpu_s: totals.cpu_s,
            idle_s: (wall_s - threads.iter().map(|thread| thread.share_s).sum::<f64>()).max(0.0),
            globals: Globals::of(&functions, &threads),
            timeline: timeline.finish(&rows),
            threads,
            categories,
            functions,
            calls,
            total,
            peaks: None,
            warnings: Vec::new(),
            samples: merging::Samples { ticks, stolen, rows, nodes, spending },
        };
        if let Some(peaks) = &run.peaks {
            profile.set_peaks(peaks.clone());
        }
        profile.warnings = warnings::of(&profile);
        profile
    }
}
