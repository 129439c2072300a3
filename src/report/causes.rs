//! What is said of a loop's cause and of its trace, in the terminal and in the page alike.

use std::collections::BTreeSet;

use super::facts::Fact;
use super::labels::{bytes, counted};
use crate::advise::Advice;
use crate::anatomy::{Account, ArrayUse, Carried, Cause, Observed};
use crate::profile::{Function, Profile};
use crate::store::DependenceKind;

const MOST_DEPENDENCES: usize = 4;

/// Of a loop's cycles, for a cause to be named in its split.
const LEAST_PART: f64 = 0.005;

/// Of the hot loops' time, the unexplained share from which a trace is suggested: without counts, and with them.
const MOSTLY_WITHOUT_FINDINGS: f64 = 50.0;
const MANY_UNKNOWN: f64 = 20.0;

/// Its name for people, and what it means.
pub fn words(cause: Cause) -> (&'static str, &'static str) {
    match cause {
        Cause::Compute => ("computation", "The core is busy with the loop's instructions."),
        Cause::DependencyChain => ("dependency chain", "Instructions wait for the results of earlier ones."),
        Cause::CacheBandwidth => {
            ("cache bandwidth", "The loop waits while its data moves in from the second or the last cache.")
        }
        Cause::MemoryBandwidth => ("memory bandwidth", "The loop waits while its data streams from or to memory."),
        Cause::MemoryLatency => {
            ("memory latency", "Loads that no prefetcher foresees wait for memory or a farther cache.")
        }
        Cause::CacheConflicts => {
            ("cache conflicts", "Its lines fall into the same few sets of a cache, and evict each other.")
        }
        Cause::Branches => ("mispredicted branches", "The core guesses branches wrong, and throws work away."),
        Cause::FalseSharing => {
            ("false sharing", "Threads use different bytes of one cache line, which keeps moving between cores.")
        }
        Cause::Calls => ("calls", "The time goes into calling other functions."),
        Cause::Subnormals => ("subnormal numbers", "Arithmetic on numbers very near zero takes a slow path."),
        Cause::Unknown => ("unknown", "Nothing that is known of the loop accounts for this time."),
    }
}

/// As "memory bandwidth, at its limit".
pub fn verdict(account: &Account) -> String {
    match words(account.cause).0 {
        _ if account.cause == Cause::Unknown => "cause unknown".to_owned(),
        label if account.is_at_its_limit() => format!("{label}, at its limit"),
        label => label.to_owned(),
    }
}

/// The parts that would not round to nothing.
pub fn notable_parts(account: &Account) -> impl Iterator<Item = (Cause, f64)> {
    account.parts().into_iter().filter(|&(_, cycles)| cycles >= LEAST_PART * account.cycles)
}

pub fn account_facts(account: &Account) -> [Fact; 2] {
    let part = |(cause, _)| format!("{} ~{:.0}%", words(cause).0, 100.0 * account.share(&[cause]));
    let parts = Vec::from_iter(notable_parts(account).map(part)).join(", ");
    let cause = if account.cause == Cause::Unknown { "unknown".to_owned() } else { verdict(account) };
    [
        ("Cause", format!("{cause}. {}", words(account.cause).1)),
        ("Cycles", format!("~{:.1} an iteration: {parts}", account.cycles)),
    ]
}

pub fn trace_facts(function: &Function, observed: &Observed) -> Vec<Fact> {
    let sum = &observed.sum;
    let misses = format!(
        "~{:.2} in L1, ~{:.2} in L2 and ~{:.2} mispredictions an iteration",
        sum.l1(),
        sum.l2(),
        sum.mispredictions
    );
    let footprint = observed.footprint_bytes.map(|size| ("Footprint", format!("~{}", bytes(size as f64))));
    let mut facts = Vec::from_iter(footprint.into_iter().chain([("Misses", misses)]));
    let labels = std::iter::once("Dependences").chain(std::iter::repeat(""));
    facts.extend(labels.zip(dependences(function, observed)));
    facts
}

/// One clause for each, those that forbid vectors first. Empty where they were not looked for.
pub fn dependences(function: &Function, observed: &Observed) -> Vec<String> {
    let Some(mut all) = observed.dependences.clone() else { return Vec::new() };
    if all.is_empty() {
        return vec![format!("through memory, none seen in {} traced iterations", observed.iterations)];
    }
    all.sort_by_key(|carried| (!carried.forbids_vectors(), carried.distance));
    // The copies of an unrolled loop would say the same.
    let mut said = BTreeSet::new();
    let clauses = all.iter().map(|carried| dependence(function, observed, carried));
    let mut clauses = Vec::from_iter(clauses.filter(|clause| said.insert(clause.clone())));
    if clauses.len() > MOST_DEPENDENCES + 1 {
        let more = clauses.split_off(MOST_DEPENDENCES).len();
        clauses.push(format!("and {more} more"));
    }
    clauses
}

fn dependence(function: &Function, observed: &Observed, carried: &Carried) -> String {
    let line = |index: usize| Some(function.structure.as_ref()?.line(observed.at[index])?.line);
    let [earlier, later] = match [carried.from, carried.to].map(line) {
        [Some(from), Some(to)] if from == to => ["it".to_owned(), format!("line {to}")],
        [Some(from), Some(to)] => [format!("line {from}"), format!("line {to}")],
        _ => ["it", "the loop"].map(str::to_owned),
    };
    let (does, did) = match carried.kind {
        DependenceKind::Flow => ("reads", "wrote"),
        DependenceKind::Anti => ("overwrites", "read"),
        DependenceKind::Output => ("overwrites", "wrote"),
    };
    let holds = |array: &&ArrayUse| [carried.from, carried.to].iter().any(|index| array.instructions.contains(index));
    let array = observed.arrays.iter().find(holds).map_or("memory", |array| &array.name.name);
    let distance = counted(carried.distance as usize, "iteration");
    let effect = if carried.forbids_vectors() { "; that forbids vectors" } else { "" };
    format!("{later} {does} what {earlier} {did} {distance} earlier in {array}{effect}")
}

pub fn access(array: &ArrayUse) -> &'static str {
    match (array.loads, array.stores) {
        (true, true) => "read, written",
        (false, true) => "written",
        _ => "read",
    }
}

/// For a run without a trace that leaves much unexplained. It fits a line of 80 columns.
pub fn hint(profile: &Profile, advice: &Advice) -> Option<String> {
    match &profile.run.counts {
        None => (advice.without_findings_pct(profile)? > MOSTLY_WITHOUT_FINDINGS)
            .then(|| "Most loop time is unexplained. --explain finds causes and FLOPs in a second run.".to_owned()),
        Some(counts) => {
            let pct = 100.0 - advice.explained_pct(profile).filter(|_| counts.trace.is_none())?;
            (pct >= MANY_UNKNOWN)
                .then(|| format!("{pct:.0} % of loop time is unexplained. --explain finds the causes in a second run."))
        }
    }
}
