//! The counting run of an MPI job: each rank's wrapper counts its own rank, and one process sums them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};

use super::launcher::WrappedLaunch;
use super::options::add_environment;
use super::rendezvous::{self, RankOutcome};
use crate::binary::{ElfAddress, FunctionCode};
use crate::count::undo::Member;
use crate::count::{self, Wanted};
use crate::process::{Exit, Membership, Program, Signals, Suspended};
use crate::session::progress::Progress;
use crate::session::publish::Published;
use crate::session::timed_run::{TimedRun, announce_again, ensure_not_stopped, same_command};
use crate::session::undo;
use crate::store::{Counts, Doubt, JobSpec, ModuleRecord, Rank, RankRegistry, Recording, RunDirectory};

/// The wanted functions by module, so that no rank has to read the whole run.
type WantedFunctions = Vec<(u32, ModuleRecord, Vec<FunctionCode>, BTreeSet<ElfAddress>)>;

/// Variables for the ranks, as in the options of a timed run.
type Variables = BTreeMap<String, String>;

fn write_plan(registry: &RankRegistry, timed: &TimedRun, explain: bool) -> anyhow::Result<()> {
    let plan = timed
        .wanted(explain)?
        .into_iter()
        .map(|module| (module.number, module.record, module.functions, module.traced));
    registry.clear()?;
    Ok(registry.write_plan(&Vec::from_iter(plan))?)
}

pub fn count_job(
    launcher: &Program,
    timed: &TimedRun,
    explain: bool,
    signals: &mut Signals,
    progress: Progress,
) -> anyhow::Result<(Counts, Exit)> {
    let registry = RankRegistry::counting(timed.0.directory.path());
    write_plan(&registry, timed, explain)?;
    let exit = undo::around(registry.run(), 1, Member::end_launch, progress, |member| {
        let launcher = member.launcher(launcher)?;
        let wrapped = WrappedLaunch::of(&launcher, progress)?.context("the launcher's programs cannot be found")?;
        wrapped.check()?;
        wrapped.launch(&registry, wrapped.environment_for_ranks(), None, &["--count"], signals)
    });
    let counts = take_sum(&registry, &timed.0.run.recording);
    let exit = exit?;
    ensure_not_stopped(signals)?;
    Ok((counts?, exit))
}

/// Runs a job with nothing counted and its ranks in the `member`'s undo log, which is in `folder`. `around` may put a
/// command before the launcher. Returns the ranks' CPU time too.
pub fn follow_job(
    launcher: &Program,
    folder: &Path,
    member: &Member,
    around: impl FnOnce(&Program) -> Program,
    signals: &mut Signals,
    progress: Progress,
) -> anyhow::Result<(Exit, Duration)> {
    let (registry, launcher) = (RankRegistry::counting(folder), member.launcher(launcher)?);
    registry.clear()?;
    registry.write_plan(&WantedFunctions::new())?;
    let wrapped = WrappedLaunch::of(&launcher, progress)?.context("the launcher's programs cannot be found")?;
    wrapped.check()?;
    let program = around(&wrapped.prepare(&registry, wrapped.environment_for_ranks(), None, &["--count"])?);
    let exit = Suspended::start(&program, signals.original_mask())?.release()?.wait(signals)?;
    let ranks = registry.ranks().into_iter().filter_map(|rank| registry.counts(rank.rank).ok());
    let cpu = Duration::from_nanos(ranks.map(|counts| counts.cpu_ns).sum());
    registry.clear()?;
    Ok((exit, cpu))
}

/// A counting run, in a loopscope that a launcher started. `inspect` is called if this process writes the report.
pub fn count_as_rank(
    path: &Path,
    member: &Membership,
    program: Program,
    explain: bool,
    progress: Progress,
    inspect: impl FnOnce(&Published),
) -> anyhow::Result<RankOutcome> {
    program.check()?;
    RunDirectory::open(path)?;
    let mut signals = Signals::hold().context("cannot take over signals")?;
    let registry = RankRegistry::counting(path);
    let create = || {
        let timed = TimedRun::load(path)?;
        undo::ensure_none_left(path, progress)?;
        write_plan(&registry, &timed, explain)?;
        registry.create(&JobSpec {
            token: rendezvous::token(member),
            has_outer_loopscope: false,
            clock: None,
            options: Variables::new(),
        })?;
        announce_again(progress);
        Ok(registry.clone())
    };
    match rendezvous::find_or_create(member, path, || vec![registry.clone()], create, &mut signals, progress)? {
        Ok(registry) => count_rank(&registry, member, program, signals, progress, inspect).map(RankOutcome::Ran),
        Err(outcome) => Ok(outcome),
    }
}

pub fn count_rank(
    registry: &RankRegistry,
    member: &Membership,
    mut program: Program,
    mut signals: Signals,
    progress: Progress,
    inspect: impl FnOnce(&Published),
) -> anyhow::Result<Exit> {
    let (began, mut entry) = (Instant::now(), rendezvous::entry(member, &program));
    let register = || {
        anyhow::Ok((registry.job::<Variables>()?, registry.plan::<WantedFunctions>()?, registry.write_rank(&entry)?))
    };
    // Without the run's folder there is no undo log, so the rank must not run.
    let (job, plan, ()) = register().with_context(|| {
        format!("rank {} on {} cannot be counted, since it cannot write in the run's folder", entry.rank, entry.host)
    })?;
    add_environment(&mut program, &job.options);
    let wanted = plan.iter().map(|(number, record, all, traced)| Wanted {
        number: *number,
        record,
        functions: all.iter().collect(),
        traced: traced.clone(),
    });
    let ranks = member.size.filter(|_| !job.has_outer_loopscope).unwrap_or(1);
    let (counts, exit) = undo::around(registry.run(), ranks, Member::end, progress, |member| {
        count::count(&program, wanted.collect(), &[], member, &mut signals)
    })?;
    entry.end = Some(rendezvous::end_of(exit, &mut signals));

    let finish = || {
        if signals.stop_request().is_none() {
            registry.write_counts(entry.rank, &counts)?;
        }
        registry.write_rank(&entry).and_then(|()| registry.mark_done(entry.rank))?;
        if !job.has_outer_loopscope && rendezvous::is_last(registry, member.size, began) {
            let timed = TimedRun::load(registry.run())?;
            let counts = take_sum(registry, &timed.0.run.recording);
            ensure_not_stopped(&mut signals)?;
            timed.add(counts?, progress, inspect)?;
        }
        anyhow::Ok(())
    };
    // A failure of ours must not end the ranks that still run, but the job must not seem to have its counts.
    match finish() {
        Err(fault) if exit.status.success() && registry.all_done().is_some() => return Err(fault),
        Err(fault) => progress.error(&fault),
        Ok(()) => {}
    }
    Ok(exit)
}

/// Sums the ranks' counts, and removes the registry.
fn take_sum(registry: &RankRegistry, timed: &Recording) -> anyhow::Result<Counts> {
    let (mut counted, mut total) = (Vec::new(), None);
    for rank in registry.ranks() {
        if let Ok(counts) = registry.counts(rank.rank) {
            counted.push(rank);
            total = total.into_iter().chain([counts]).reduce(count::sum);
        }
    }
    registry.clear()?;
    ensure!(total.is_some(), "no rank was counted");
    let mut total = total.unwrap_or_default();
    total.doubts.extend(differences(timed, &counted));
    Ok(total)
}

/// The ways in which the job that was counted was not the timed one again. The first of each kind.
fn differences(timed: &Recording, counted: &[Rank]) -> impl Iterator<Item = Doubt> {
    let (timed_ranks, counted_ranks) =
        (timed.sampled_ranks(), BTreeSet::from_iter(counted.iter().map(|entry| entry.rank)));
    let size = counted.iter().filter_map(|entry| entry.size).chain(timed.job_size()).max().unwrap_or(0);
    // A run without a launcher is a job of one.
    let timed_ranks = if timed_ranks.is_empty() { BTreeSet::from([0]) } else { timed_ranks };
    let (timed_count, counted_count) = (timed_ranks.len() as u32, counted_ranks.len() as u32);
    let ranks = (timed_ranks != counted_ranks || counted_count < size).then_some(Doubt::OtherRanks {
        timed: timed_count,
        counted: counted_count,
        size: size.max(timed_count).max(counted_count),
    });
    let pairs = || counted.iter().filter_map(|entry| Some((timed.rank(entry.rank)?, entry)));
    let status = pairs().find_map(|(timed, counted)| {
        let (timed, counted) = (timed.end?.shell_status(), counted.end?.shell_status());
        (timed != counted).then_some(Doubt::OtherStatus { timed, counted })
    });
    // Without a rank registry, nothing says what the timed ranks' own arguments were.
    let is_same =
        !timed.ranks.is_empty() && pairs().all(|(timed, counted)| same_command(&timed.command, &counted.command));
    let cut_short = timed.ending.is_none().then_some(Doubt::TimedRunCutShort);
    [ranks, cut_short, status, (!is_same).then_some(Doubt::OtherArguments)].into_iter().flatten()
}
