//! The text that ends a run or an experiment.

use std::path::Path;

use console::Term;

use super::output;
use crate::report::comparison;
use crate::report::printable;
use crate::report::text::{self, Terminal};
use crate::session::Published;
use crate::session::sets::Contents;

pub fn show(published: &Published) {
    output::tell(&for_stderr(published));
}

pub fn for_stderr(published: &Published) -> String {
    of_run(published, output::terminal(Some(Term::stderr())))
}

pub fn show_plain(published: &Published) {
    output::tell(&plain(published));
}

/// For a rank, whose output a launcher passes on.
pub fn plain(published: &Published) -> String {
    of_run(published, output::terminal(None))
}

fn of_run(published: &Published, terminal: Terminal) -> String {
    text::summary(&published.results.profile, published.results.advice(), published.page(), terminal)
}

pub fn of_set(contents: Contents, page: &Path, terminal: Terminal) -> anyhow::Result<String> {
    Ok(match contents {
        Contents::Run(results) => text::summary(&results.profile, results.advice(), Some(page), terminal),
        Contents::Comparison(report) => {
            format!("{}\nReport: {}\n", comparison::summary(report, terminal)?, printable(&page.to_string_lossy()))
        }
    })
}
