//! Runs the kernels on teams of pinned threads, in short trials of which the best undisturbed one counts.

use std::io;
use std::sync::{Barrier, RwLock};
use std::time::{Duration, Instant};

use memmap2::{Advice, MmapMut};
use nix::sched::{CpuSet, sched_setaffinity};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::Pid;

use super::kernels::{self, Kernels, STRIDE};
use super::plan::Team;
use super::{Bandwidth, Peaks, Roofs};

const TRIAL: Duration = Duration::from_millis(10);
const ALL_TRIALS: Duration = Duration::from_millis(1500);
const MOST_ROUNDS: usize = 8;

/// The clock is read after each piece of about so many bytes.
const PIECE: usize = 2 << 20;

/// A team that had its CPUs for less of a trial was disturbed.
const LEAST_ON_CPU: f64 = 0.9;

#[derive(Clone, Copy)]
enum Task {
    Clock,
    Compute,
    /// Which of the two moves more bytes depends on the CPU and on the level.
    Load(usize),
    Update(usize),
}

/// One thread's part in a trial.
struct Effort {
    start: Instant,
    end: Instant,
    cpu: Duration,
    amount: usize,
}

pub fn measure(teams: &[Team]) -> io::Result<Peaks> {
    let kernels = Kernels::widest();
    let tasks_in_all: usize = teams.iter().map(|team| tasks(team).len()).sum();
    let rounds = (ALL_TRIALS.div_duration_f64(TRIAL) as usize / tasks_in_all.max(1)).clamp(2, MOST_ROUNDS);
    let mut peaks = Peaks { instructions: kernels.name.to_owned(), ..Peaks::default() };
    for team in teams {
        let tasks = tasks(team);
        let efforts = run(kernels, team, &tasks.repeat(rounds))?;
        let mut best = |of: std::ops::Range<usize>| {
            let trials = (0..tasks.len() * rounds).filter(|trial| of.contains(&(trial % tasks.len())));
            let results = trials.filter_map(|trial| outcome(efforts.iter().map(|thread| &thread[trial])));
            let (together, rate) = results.max_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))).unwrap_or_default();
            peaks.disturbed |= !together;
            rate * 1e-9
        };
        let (ghz, double_gflops) = (best(0..1), best(1..2));
        let levels = team.working_sets.iter().enumerate();
        let bandwidths =
            levels.map(|(at, &(cache, _))| Bandwidth { cache, gb_s: best(2 * at + 2..2 * at + 4) }).collect();
        peaks.ghz = peaks.ghz.or((team.cpus.len() == 1).then_some(ghz));
        peaks.measured.push(Roofs { cores: team.cpus.len(), double_gflops, bandwidths });
    }
    Ok(peaks)
}

fn tasks(team: &Team) -> Vec<Task> {
    let sizes = team.working_sets.iter().map(|&(_, bytes)| (bytes as usize).max(1).next_multiple_of(STRIDE));
    [Task::Clock, Task::Compute]
        .into_iter()
        .chain(sizes.flat_map(|bytes| [Task::Load(bytes), Task::Update(bytes)]))
        .collect()
}

/// Whether the team's threads ran together, and the sum of their rates. Those are by CPU time, so that other work
/// cannot lower a roof. Threads that took turns do not share a cache or memory, which raises it.
fn outcome<'a>(efforts: impl ExactSizeIterator<Item = &'a Effort> + Clone) -> Option<(bool, f64)> {
    let span = efforts.clone().map(|effort| effort.end).max()? - efforts.clone().map(|effort| effort.start).min()?;
    let on_cpu =
        efforts.clone().map(|effort| effort.cpu).sum::<Duration>().div_duration_f64(span) / efforts.len() as f64;
    let rate: f64 = efforts.map(|effort| effort.amount as f64 / effort.cpu.as_secs_f64()).sum();
    rate.is_finite().then_some((on_cpu >= LEAST_ON_CPU, rate))
}

/// For each thread, its effort at each task.
fn run(kernels: Kernels, team: &Team, tasks: &[Task]) -> io::Result<Vec<Vec<Effort>>> {
    let bytes = team.working_sets.iter().map(|&(_, bytes)| bytes as usize).max().unwrap_or(0) + STRIDE;
    let buffers: Vec<MmapMut> = team.cpus.iter().map(|_| MmapMut::map_anon(bytes)).collect::<io::Result<_>>()?;
    let barrier = Barrier::new(team.cpus.len());
    // No thread may wait at the barrier for one that could not be started.
    let all_started = RwLock::new(false);
    let member = |cpu: u32, mut buffer: MmapMut| {
        if !all_started.read().is_ok_and(|started| *started) {
            return Ok(Vec::new());
        }
        let pinned = pin(cpu);
        let _ = buffer.advise(Advice::HugePage);
        // Written here, the pages are on this core's node, and are not all the one page of zeros.
        buffer.fill(0);
        let mut position = 0;
        let efforts = tasks.iter().map(|&task| {
            barrier.wait();
            strive(kernels, task, &mut buffer, &mut position)
        });
        let efforts = efforts.collect();
        pinned.map(|()| efforts)
    };
    std::thread::scope(|scope| {
        let mut gate = all_started.write().map_err(|_| io::ErrorKind::Other)?;
        let start = |(&cpu, buffer)| std::thread::Builder::new().spawn_scoped(scope, move || member(cpu, buffer));
        let threads = team.cpus.iter().zip(buffers).map(start).collect::<io::Result<Vec<_>>>()?;
        *gate = true;
        drop(gate);
        threads.into_iter().map(|thread| thread.join().map_err(|_| io::ErrorKind::Other)?).collect()
    })
}

fn pin(cpu: u32) -> io::Result<()> {
    let mut set = CpuSet::new();
    set.set(cpu as usize)?;
    Ok(sched_setaffinity(Pid::from_raw(0), &set)?)
}

/// `position` goes on from trial to trial, so that none begins with what the one before left in a cache.
fn strive(kernels: Kernels, task: Task, buffer: &mut [u8], position: &mut usize) -> Effort {
    let cpu_now = || clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from).unwrap_or_default();
    let mut piece = |bytes: usize| {
        let start = if bytes > PIECE { *position % bytes } else { 0 };
        let length = PIECE.min(bytes - start);
        *position += if bytes > PIECE { length } else { 0 };
        (start..start + length, (PIECE / bytes).max(1))
    };
    let (start, cpu_before, mut amount) = (Instant::now(), cpu_now(), 0);
    while start.elapsed() < TRIAL {
        amount += match task {
            Task::Clock => kernels::tick(),
            Task::Compute => kernels.compute(),
            Task::Load(bytes) => {
                let (range, passes) = piece(bytes);
                kernels.load(&mut buffer[range], passes)
            }
            Task::Update(bytes) => {
                let (range, passes) = piece(bytes);
                kernels.update(&mut buffer[range], passes)
            }
        };
    }
    Effort { cpu: cpu_now().saturating_sub(cpu_before), start, end: Instant::now(), amount }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_that_took_turns_are_noticed() {
        let zero = Instant::now();
        let at = |from, to| Effort {
            start: zero + Duration::from_secs(from),
            end: zero + Duration::from_secs(to),
            cpu: Duration::from_secs(to - from),
            amount: 100,
        };
        assert_eq!(outcome([at(0, 1), at(0, 1)].iter()), Some((true, 200.0)));
        assert_eq!(outcome([at(0, 1), at(1, 2)].iter()), Some((false, 200.0)));
    }
}
