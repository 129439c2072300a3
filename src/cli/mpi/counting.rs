//! The counting run of an MPI job: each rank's wrapper counts its own rank, and one process sums them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, ensure};

use super::{Wrapping, meeting, rank};
use crate::binary::FunctionCode;
use crate::cli::count::{Timed, ensure_not_stopped, same_command};
use crate::cli::output;
use crate::count::{self, Wanted};
use crate::process::{Exit, Membership, Program, Signals};
use crate::report::text;
use crate::store::{Counts, Doubt, Job, ModuleRecord, Rank, Recording, Roll, RunDirectory};

/// The wanted functions by module, so that no rank has to read the whole run.
type Plan = Vec<(u32, ModuleRecord, Vec<FunctionCode>)>;

/// Variables for the ranks, as in [`rank::Orders`].
type Orders = BTreeMap<String, String>;

fn write_plan(roll: &Roll, timed: &Timed) -> anyhow::Result<()> {
    let plan = timed.wanted()?.into_iter().map(|module| (module.number, module.record, module.functions));
    roll.clear()?;
    Ok(roll.write_plan(&Vec::from_iter(plan))?)
}

pub fn count_around(wrapping: &Wrapping, timed: &Timed, signals: &mut Signals) -> anyhow::Result<(Counts, Exit)> {
    wrapping.check()?;
    let roll = Roll::counting(timed.directory.path());
    write_plan(&roll, timed)?;
    let exit = wrapping.launch(&roll, wrapping.own_environment(), None, &["--count"], signals);
    let counts = take_sum(&roll, &timed.run.recording);
    let exit = exit?;
    ensure_not_stopped(signals)?;
    Ok((counts?, exit))
}

/// `loopscope count`, started by a launcher.
pub fn count_under(path: &Path, member: &Membership, program: Program) -> anyhow::Result<u8> {
    program.check()?;
    RunDirectory::open(path)?;
    let mut signals = Signals::hold().context("cannot take over signals")?;
    let roll = Roll::counting(path);
    let found = || {
        write_plan(&roll, &Timed::load(path)?)?;
        roll.open(&Job { token: meeting::token(member), is_led: false, clock: None, orders: Orders::new() })?;
        crate::cli::count::announce_again();
        Ok(roll.clone())
    };
    match meeting::meet(member, path, || vec![roll.clone()], found, &mut signals)? {
        Ok(roll) => count_rank(&roll, member, program, signals),
        Err(status) => Ok(status),
    }
}

pub fn count_led(roll: &Roll, member: &Membership, program: Program) -> anyhow::Result<u8> {
    count_rank(roll, member, program, Signals::hold().context("cannot take over signals")?)
}

fn count_rank(roll: &Roll, member: &Membership, mut program: Program, mut signals: Signals) -> anyhow::Result<u8> {
    let (began, mut entry) = (Instant::now(), meeting::entry(member, &program));
    let sign_in = || anyhow::Ok((roll.job::<Orders>()?, roll.plan::<Plan>()?, roll.write_rank(&entry)?));
    let (job, plan, ()) = match sign_in() {
        Ok(found) => found,
        Err(cause) => return rank::run_unseen(&entry, &program, cause, signals),
    };
    rank::add_environment(&mut program, &job.orders);
    let wanted =
        plan.iter().map(|(number, record, all)| Wanted { number: *number, record, functions: all.iter().collect() });
    let (counts, exit) = count::count(&program, wanted.collect(), &mut signals)?;
    entry.end = Some(meeting::end_of(exit, &mut signals));

    let mut finish = || {
        if signals.stop_request().is_none() {
            roll.write_counts(entry.rank, &counts)?;
        }
        roll.write_rank(&entry).and_then(|()| roll.sign_out(entry.rank))?;
        if !job.is_led && meeting::is_last(roll, member.size, began) {
            let timed = Timed::load(roll.run())?;
            let counts = take_sum(roll, &timed.run.recording);
            ensure_not_stopped(&mut signals)?;
            timed.add(counts?, |profile, advice, page| {
                output::tell(&text::summary(profile, advice, page, output::terminal(None)))
            })?;
        }
        anyhow::Ok(())
    };
    // A failure of ours must not end the ranks that still run, but the job must not seem to have its counts.
    match finish() {
        Err(fault) if exit.status.success() && roll.all_signed_out().is_some() => return Err(fault),
        Err(fault) => output::complain(&fault),
        Ok(()) => {}
    }
    Ok(rank::end_like(exit, signals))
}

/// Sums the ranks' counts, and removes the roll.
fn take_sum(roll: &Roll, timed: &Recording) -> anyhow::Result<Counts> {
    let (mut counted, mut total) = (Vec::new(), None);
    for rank in roll.ranks() {
        if let Ok(counts) = roll.counts(rank.rank) {
            counted.push(rank);
            total = total.into_iter().chain([counts]).reduce(count::sum);
        }
    }
    roll.clear()?;
    ensure!(total.is_some(), "no rank was counted");
    let mut total = total.unwrap_or_default();
    total.doubts.extend(differences(timed, &counted));
    Ok(total)
}

/// The ways in which the job that was counted was not the timed one again. The first of each kind.
fn differences(timed: &Recording, counted: &[Rank]) -> impl Iterator<Item = Doubt> {
    let (timed_ranks, counted_ranks) = (timed.sampled_ranks(), BTreeSet::from_iter(counted.iter().map(|own| own.rank)));
    let size = counted.iter().filter_map(|own| own.size).chain(timed.job_size()).max().unwrap_or(0);
    // A run without a launcher is a job of one.
    let timed_ranks = if timed_ranks.is_empty() { BTreeSet::from([0]) } else { timed_ranks };
    let (timed_count, counted_count) = (timed_ranks.len() as u32, counted_ranks.len() as u32);
    let ranks = (timed_ranks != counted_ranks || counted_count < size).then_some(Doubt::OtherRanks {
        timed: timed_count,
        counted: counted_count,
        size: size.max(timed_count).max(counted_count),
    });
    let pairs = || counted.iter().filter_map(|own| Some((timed.rank(own.rank)?, own)));
    let status = pairs().find_map(|(timed, counted)| {
        let (timed, counted) = (timed.end?.shell_status(), counted.end?.shell_status());
        (timed != counted).then_some(Doubt::OtherStatus { timed, counted })
    });
    // Without a roll, nothing says what the timed ranks' own arguments were.
    let is_same =
        !timed.ranks.is_empty() && pairs().all(|(timed, counted)| same_command(&timed.command, &counted.command));
    let cut_short = timed.ending.is_none().then_some(Doubt::TimedRunCutShort);
    [ranks, cut_short, status, (!is_same).then_some(Doubt::OtherArguments)].into_iter().flatten()
}
