//! A search for a faster build: the words that the terminal and the page share, its JSON and its page.

use std::fmt::Write;

use ordered_float::OrderedFloat;
use serde::Serialize;

use super::command_line;
use super::html::STYLES;
use super::json::SCHEMA;
use crate::store::{Candidate, LoopGain, Patch, SCRIPT, ScalarLoop, Speedup, Status, Tuning};

pub(super) const WHAT_TO_CHANGE: &str = "What to change, and what each change adds";
pub(super) const BY_LOOP: &str = "Where the time was saved";
pub(super) const IN_THE_SOURCE: &str = "A change to the source gains more";
pub(super) const STILL_SCALAR: &str = "Hot loops that stay scalar";

/// So many times faster, in a single run.
const CLEARLY: f64 = 1.05;

/// The verdict first.
pub(super) fn summary(tuning: &Tuning) -> Vec<String> {
    let verdict = match &tuning.best {
        Some(best) => format!("{:.2}x faster, with the same results. {}", best.speedup.speedup, interval(best.speedup)),
        None if tuning.is_finished => {
            "No build or setting that was tried is surely faster with the same results.".to_owned()
        }
        None => "No faster build or setting has been confirmed yet.".to_owned(),
    };
    let unfinished = "Not every candidate has been tried. The same command goes on where this one stopped.";
    [verdict]
        .into_iter()
        .chain((!tuning.is_finished).then(|| unfinished.to_owned()))
        .chain(tuning.notes.clone())
        .collect()
}

fn interval(Speedup { speedup_low, speedup_high, pairs, .. }: Speedup) -> String {
    format!("In {pairs} new pairs of runs, the 95 % interval is {speedup_low:.2}x to {speedup_high:.2}x.")
}

/// Each of these gives a figure, and the text beside it.
pub(super) fn of_patch(patch: &Patch) -> [String; 2] {
    [format!("{:.2}x", patch.speedup.speedup), format!("{} {}", patch.change, interval(patch.speedup))]
}

pub(super) fn of_loop(LoopGain { function, place, before_s, after_s }: &LoopGain) -> [String; 2] {
    let name = if place.is_empty() { function.clone() } else { format!("{place} in {function}") };
    [
        estimate(Some(before_s / after_s).filter(|ratio| ratio.is_finite())),
        format!("{name}: {before_s:.2} s to {after_s:.2} s"),
    ]
}

pub(super) fn of_scalar_loop(ScalarLoop { function, place, wall_pct, reason }: &ScalarLoop) -> [String; 2] {
    let reason = reason.as_deref().unwrap_or("The compiler gave no reason.");
    [format!("{wall_pct:.0} %"), format!("{place} in {function}. {reason}")]
}

/// The commands that build and run the winner. `script` is the path of `with-best`.
pub(super) fn commands(tuning: &Tuning, script: &str) -> Vec<String> {
    let is_plain = |build: &str| !build.contains(|c: char| ";&|<>()$`=\n".contains(c));
    let build = tuning.build.iter().map(|build| match is_plain(build) {
        true => build.clone(),
        false => command_line(&["sh", "-c", build].map(str::to_owned)),
    });
    let script = command_line(&[script.to_owned()]);
    build.chain([command_line(&tuning.command)]).map(|command| format!("{script} {command}")).collect()
}

/// Those with other results that were faster than every right one, fastest first.
pub(super) fn faster_but_wrong(tuning: &Tuning) -> Vec<&Candidate> {
    let with = |status: Status| tuning.candidates.iter().filter(move |tried| tried.status == status);
    let best_s = with(Status::Ok).filter_map(|tried| tried.wall_s).fold(f64::INFINITY, f64::min);
    let mut all = Vec::from_iter(
        with(Status::WrongOutput)
            .filter(|tried| tried.same_as.is_none() && tried.wall_s.is_some_and(|wall_s| CLEARLY * wall_s < best_s)),
    );
    all.sort_by_cached_key(|candidate| OrderedFloat(candidate.wall_s.unwrap_or(0.0)));
    all
}

/// What went wrong, or why it was not run, in sentences. Empty otherwise.
pub(super) fn problem(tried: &Candidate) -> String {
    if let Some(name) = &tried.same_as {
        return format!("Not run: its machine code is that of \"{name}\".");
    }
    let Some(problem) = &tried.problem else { return String::new() };
    // Rounded up, so that the figure that is shown does admit it.
    let admits = tried.needed_tolerance.map(|needed| format!(" --tolerance {:.1e} would admit it.", 1.06 * needed));
    format!("Rejected: {problem}.{}", admits.unwrap_or_default())
}

pub(super) fn seconds(tried: &Candidate) -> String {
    tried.wall_s.map_or("-".to_owned(), |wall_s| format!("{wall_s:.3} s"))
}

pub(super) fn estimate(speedup: Option<f64>) -> String {
    speedup.map_or("-".to_owned(), |speedup| format!("~{speedup:.2}x"))
}

pub fn json(tuning: &Tuning) -> serde_json::Result<String> {
    #[derive(Serialize)]
    struct TuningJson<'a> {
        schema: u32,
        kind: &'static str,
        speedup: Option<f64>,
        #[serde(flatten)]
        tuning: &'a Tuning,
    }
    let speedup = tuning.best.as_ref().map(|best| best.speedup.speedup);
    Ok(serde_json::to_string_pretty(&TuningJson { schema: SCHEMA, kind: "tuning", speedup, tuning })? + "\n")
}

pub fn page(tuning: &Tuning) -> String {
    let text = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;");
    let row = |[figure, name]: [String; 2], details: &[String]| {
        let details =
            String::from_iter(details.iter().map(|detail| format!("<div class=muted>{}</div>", text(detail))));
        format!("<tr><td>{}<td>{}{details}", text(&figure), text(&name))
    };
    let table = |heading: &str, rows: String| {
        if rows.is_empty() { rows } else { format!("<h2>{heading}</h2><table>{rows}</table>") }
    };
    let of_candidate = |tried: &Candidate| row([seconds(tried), tried.name.clone()], &[problem(tried)]);
    let title = text(&command_line(&tuning.command));
    let mut body = format!("<h1>{title}</h1>");
    summary(tuning).iter().for_each(|line| _ = write!(body, "<p>{}", text(line)));
    if let Some(best) = &tuning.best {
        let changes = best.changes.iter().map(|change| {
            let loops = Vec::from_iter(change.loops.iter().map(|gain| of_loop(gain)[1].clone()));
            row([estimate(change.speedup), change.change.clone()], &loops)
        });
        body += &table(WHAT_TO_CHANGE, changes.collect());
        let commands = text(&commands(tuning, &format!("DIR/{SCRIPT}")).join("\n"));
        body +=
            &format!("<p>Or leave your build as it is, and use the script in this page's folder:<pre>{commands}</pre>");
        body += &table(BY_LOOP, best.loops.iter().map(|gain| row(of_loop(gain), &[])).collect());
    }
    if let Some(patch) = &tuning.patch {
        body += &format!("{}<pre>{}</pre>", table(IN_THE_SOURCE, row(of_patch(patch), &[])), text(&patch.diff));
    }
    body += &table(STILL_SCALAR, tuning.scalar_loops.iter().map(|found| row(of_scalar_loop(found), &[])).collect());
    body += &table("Faster, but with other results", faster_but_wrong(tuning).into_iter().map(of_candidate).collect());
    body +=
        &table("All that was tried, each with its fastest run", tuning.candidates.iter().map(of_candidate).collect());
    let styles = String::from_iter(STYLES.iter().map(|&(_, text)| text));
    format!(include_str!("../../web/tuning.html"), title = title, styles = styles, body = body)
}
