//! A search for a faster build, in a terminal.

use std::path::Path;

use super::screen::{Ink, Screen, Terminal};
use crate::report::tuning::{
    BY_LOOP, IN_THE_SOURCE, STILL_SCALAR, WHAT_TO_CHANGE, commands, estimate, faster_but_wrong, of_loop, of_patch,
    of_scalar_loop, problem, seconds, summary,
};
use crate::store::{Candidate, SCRIPT, Tuning};

/// The search shows each candidate as it goes, so only the page and the JSON list them all.
const MOST_WRONG: usize = 3;

pub fn tuning(tuning: &Tuning, folder: &Path, terminal: Terminal) -> String {
    let mut screen = Screen::new(terminal);
    summary(tuning).iter().for_each(|line| screen.paragraph(Ink::Plain, "", line));
    if let Some(best) = &tuning.best {
        list(
            &mut screen,
            WHAT_TO_CHANGE,
            best.changes.iter().map(|change| [estimate(change.speedup), change.change.clone()]),
        );
        screen.heading("Or leave your build as it is");
        for command in commands(tuning, &Path::new(".").join(folder).join(SCRIPT).to_string_lossy()) {
            screen.unbroken("  ", &command);
        }
        list(&mut screen, BY_LOOP, best.loops.iter().map(of_loop));
    }
    list(&mut screen, IN_THE_SOURCE, tuning.patch.iter().map(of_patch));
    list(&mut screen, STILL_SCALAR, tuning.scalar_loops.iter().map(of_scalar_loop));
    let heading = format!("Faster, but with other results. As it is, the program takes {:.3} s", tuning.baseline_s);
    let describe = |tried: &Candidate| [seconds(tried), format!("{}. {}", tried.name, problem(tried))];
    list(&mut screen, &heading, faster_but_wrong(tuning).into_iter().take(MOST_WRONG).map(describe));
    screen.end_line();
    screen.unbroken("All that was tried: ", &folder.join("report.html").to_string_lossy());
    screen.into_text()
}

/// Nothing without rows.
fn list(screen: &mut Screen, heading: &str, rows: impl Iterator<Item = [String; 2]>) {
    for (index, [figure, text]) in rows.enumerate() {
        if index == 0 {
            screen.heading(heading);
        }
        screen.paragraph(Ink::Plain, &format!("{figure:>8}  "), &text);
    }
}
