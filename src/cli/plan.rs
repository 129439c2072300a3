//! What `scale`, `experiment` and `run --repeat` do with their plan.

use console::Term;

use super::progress::PROGRESS;
use super::{output, summary};
use crate::experiment::{self, Finished, Plan};
use crate::session::sets;

/// Runs it and shows the comparison, or only lists it. Returns the exit status.
pub fn run(plan: &Plan, dry_run: bool) -> anyhow::Result<u8> {
    plan.sampling.analysis.check()?;
    if dry_run {
        return output::deliver(experiment::list(plan)?.as_bytes(), None).map(|()| 0);
    }
    let Finished { set, status } = experiment::execute(plan, PROGRESS)?;
    if let Some(set) = set {
        let terminal = output::terminal(Some(Term::stderr()));
        output::tell(&sets::publish(&set, PROGRESS, |contents, page| summary::of_set(contents, page, terminal))?);
    }
    Ok(status)
}
