//! The stages that make a [`Profile`] of a run.

use rayon::slice::ParallelSliceMut;

use super::merging::Samples;
use super::metrics::Totals;
use super::places::Places;
use super::ticks::{self, Tick};
use super::{Globals, Profile, Rules, Thread, Worker};
use super::{accounts, active, calls, recorders, rows, summary, timeline, waiting, wall, warnings, work, workers};
use super::{kernel, python, regions, waits, wall_clock};
use crate::store::{Recording, Run};

impl<'run> Profile<'run> {
    pub fn of(run: &'run Run, rules: &Rules) -> Self {
        let places = Places::resolve(run, rules);
        let mut timing = Timing::unpack(&run.recording, &places);
        timing.find_waiting(&places);
        timing.share_wall_time(&places);
        timing.match_kernel_accounts(&places);
        let workers = timing.describe_threads(&places);
        let mut profile = Self::add_up(run, places, timing, workers);
        if let Some(peaks) = &run.peaks {
            profile.set_peaks(peaks.clone());
        }
        profile.warnings = warnings::of(&profile);
        profile
    }

    /// Makes the rows of functions and loops, and all that refers to them.
    fn add_up(run: &'run Run, mut places: Places<'run>, timing: Timing<'run>, workers: Vec<Worker>) -> Self {
        let Timing { recording, ticks, threads, active_s, stolen } = timing;
        let wall_s = recording.end_ns as f64 * 1e-9;
        let totals = Totals::of(&threads, wall_s);
        let categories = summary::categories(&ticks, &threads, &places);
        let (nodes, spending) = (places.parents.len(), rows::spending(recording, &places, &ticks, &threads));

        let idle_s = (wall_s - threads.iter().map(|thread| thread.share_s).sum::<f64>()).max(0.0);
        let waits = waits::of(recording, &places, &threads, idle_s);
        let wall_clock =
            wall_clock::of(recording, &places, &ticks, &threads, waits.as_deref().unwrap_or_default(), idle_s);

        // The rows take the places apart and sort them. So these are drafted by node first, and finished by row.
        let timeline = timeline::Draft::of(recording, &ticks, &threads, &places, wall_s);
        let python = python::draft(recording, &places, &ticks, waits.as_deref().unwrap_or_default());
        let kernel = kernel::Draft::of(recording, &places, &ticks);
        let work = work::Ledger::of(run, &places, &threads);
        let calls = calls::Draft::of(recording, &mut places, &ticks, &spending);
        let (mut functions, rows) = rows::build(run, places, &ticks, &spending, &threads, &active_s, &totals);
        let timeline = timeline.finish(&rows);
        let python = python::finish(python, &rows);
        kernel.enter(&mut functions, &rows);
        let total = work.enter(run, &mut functions, &rows);
        let calls = calls.finish(run, &mut functions, &rows, totals.cpu_s);

        Self {
            run,
            wall_s,
            profiled_s: totals.profiled_s,
            cpu_s: totals.cpu_s,
            idle_s,
            waits,
            python,
            regions: regions::of(recording),
            wall_clock,
            globals: Globals::of(&functions, &threads),
            timeline,
            threads,
            workers,
            categories,
            functions,
            calls,
            total,
            peaks: None,
            warnings: Vec::new(),
            samples: Samples { ticks, stolen, rows, nodes, spending },
        }
    }
}

/// The samples and the threads, while the stages settle their times.
struct Timing<'run> {
    recording: &'run Recording,
    /// Sorted by thread at first, and by time from [`Self::share_wall_time`] on.
    ticks: Vec<Tick>,
    threads: Vec<Thread<'run>>,
    /// For each node, from [`Self::share_wall_time`].
    active_s: Vec<f64>,
    /// What each stolen tick stood for, from [`Self::match_kernel_accounts`].
    stolen: Vec<f32>,
}

impl<'run> Timing<'run> {
    /// Gives each sample its CPU time, and shares each instant among all running threads of the job.
    fn unpack(recording: &'run Recording, places: &Places) -> Self {
        let (mut ticks, mut threads) = ticks::expand(recording, places);
        recorders::share_out(&mut ticks, &mut threads, recording);
        Self { recording, ticks, threads, active_s: Vec::new(), stolen: Vec::new() }
    }

    /// Marks the samples that wait for other threads: by their neighbours, and then by call stacks where there are any.
    fn find_waiting(&mut self, places: &Places) {
        waiting::resolve(&mut self.ticks, places);
        calls::give_to_runtimes(&mut self.ticks, places, self.recording);
    }

    /// Moves wall time from the threads that wait to those that work, and finds how long any thread was in each node.
    fn share_wall_time(&mut self, places: &Places) {
        self.ticks.par_sort_by_key(|tick| tick.time_us);
        wall::share_out(&mut self.ticks);
        self.active_s = active::estimate(&self.ticks, places);
    }

    /// Makes the threads' CPU times agree with what the kernel charged the program.
    fn match_kernel_accounts(&mut self, places: &Places) {
        self.stolen = accounts::remove_stolen_time(&mut self.ticks, &mut self.threads, self.recording.ending);
        accounts::reconcile(&mut self.ticks, &mut self.threads, places, self.recording);
    }

    /// Divides each thread's time by kind, and finds the threads that do the program's work.
    fn describe_threads(&mut self, places: &Places) -> Vec<Worker> {
        summary::describe_threads(&mut self.threads, &self.ticks, places);
        workers::find(&mut self.threads, &self.ticks, places, self.recording)
    }
}
