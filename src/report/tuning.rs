//! A search for a faster build: the words that the terminal and the page share, its JSON and its page.

use std::fmt::Write;

use serde::Serialize;

use super::command_line;
use super::html::STYLES;
use super::json::SCHEMA;
use crate::store::{Best, Candidate, SCRIPT, Status, Tuning};

pub(super) fn verdict(tuning: &Tuning) -> String {
    match &tuning.best {
        Some(Best { speedup, speedup_low, speedup_high, pairs, .. }) => format!(
            "{speedup:.2}x faster, with the same results. In {pairs} new pairs of runs, the 95 % interval is {speedup_low:.2}x to {speedup_high:.2}x."
        ),
        None => "Nothing that was tried is surely faster with the same results.".to_owned(),
    }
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
    let mut all =
        Vec::from_iter(with(Status::WrongOutput).filter(|tried| tried.wall_s.is_some_and(|wall_s| wall_s < best_s)));
    all.sort_by(|a, b| a.wall_s.unwrap_or(0.0).total_cmp(&b.wall_s.unwrap_or(0.0)));
    all
}

/// What went wrong, in sentences. Empty if nothing did.
pub(super) fn problem(tried: &Candidate) -> String {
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
    let speedup = tuning.best.as_ref().map(|best| best.speedup);
    Ok(serde_json::to_string_pretty(&TuningJson { schema: SCHEMA, kind: "tuning", speedup, tuning })? + "\n")
}

pub fn page(tuning: &Tuning) -> String {
    let text = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;");
    let table = |heading: &str, rows: Vec<[String; 3]>| {
        let row = |[figure, name, note]: &[String; 3]| {
            format!("<tr><td>{}<td>{}<div class=muted>{}</div>", text(figure), text(name), text(note))
        };
        let rows = String::from_iter(rows.iter().map(row));
        if rows.is_empty() { rows } else { format!("<h2>{heading}</h2><table>{rows}</table>") }
    };
    let of_candidate = |tried: &Candidate| [seconds(tried), tried.name.clone(), problem(tried)];
    let title = text(&command_line(&tuning.command));
    let mut body = format!("<h1>{title}</h1><p><b>{}</b>", verdict(tuning));
    tuning.notes.iter().for_each(|note| _ = write!(body, "<p>{}", text(note)));
    if let Some(best) = &tuning.best {
        let changes =
            best.changes.iter().map(|change| [estimate(change.speedup), change.change.clone(), String::new()]);
        body += &table("What to change, and what each change adds", changes.collect());
        let commands = text(&commands(tuning, &format!("DIR/{SCRIPT}")).join("\n"));
        body +=
            &format!("<p>Or leave your build as it is, and use the script in this page's folder:<pre>{commands}</pre>");
    }
    body += &table("Faster, but with other results", faster_but_wrong(tuning).into_iter().map(of_candidate).collect());
    body +=
        &table("All that was tried, each with its fastest run", tuning.candidates.iter().map(of_candidate).collect());
    let styles = String::from_iter(STYLES.iter().map(|&(_, text)| text));
    format!(include_str!("../../web/tuning.html"), title = title, styles = styles, body = body)
}
