//! A search for a faster build, in a terminal.

use std::path::Path;

use super::screen::{Ink, Screen, Terminal};
use crate::report::tuning::{commands, estimate, faster_but_wrong, problem, seconds, verdict};
use crate::store::{Candidate, SCRIPT, Tuning};

/// The search shows each candidate as it goes, so only the page and the JSON list them all.
const MOST_WRONG: usize = 3;

pub fn tuning(tuning: &Tuning, folder: &Path, terminal: Terminal) -> String {
    let mut screen = Screen::new(terminal);
    screen.paragraph(Ink::Plain, "", &verdict(tuning));
    tuning.notes.iter().for_each(|note| screen.paragraph(Ink::Plain, "", note));
    if let Some(best) = &tuning.best {
        screen.heading("What to change, and what each change adds");
        for change in &best.changes {
            screen.paragraph(Ink::Plain, &format!("{:>8}  ", estimate(change.speedup)), &change.change);
        }
        screen.heading("Or leave your build as it is");
        for command in commands(tuning, &Path::new(".").join(folder).join(SCRIPT).to_string_lossy()) {
            screen.unbroken("  ", &command);
        }
    }
    let wrong = faster_but_wrong(tuning);
    if !wrong.is_empty() {
        screen.heading(&format!(
            "Faster, but with other results. As it is, the program takes {:.3} s",
            tuning.baseline_s
        ));
    }
    let describe = |tried: &Candidate| format!("{}. {}", tried.name, problem(tried));
    for tried in wrong.into_iter().take(MOST_WRONG) {
        screen.paragraph(Ink::Plain, &format!("{:>8}  ", seconds(tried)), &describe(tried));
    }
    screen.end_line();
    screen.unbroken("All that was tried: ", &folder.join("report.html").to_string_lossy());
    screen.into_text()
}
