//! Standard output and standard error. A closed pipe or terminal is nobody's fault, and never a panic.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use console::Term;

use crate::report::printable;
use crate::report::text::Terminal;

/// For a file or a pipe, unless `COLUMNS` says otherwise.
const PLAIN_WIDTH: usize = 120;
const LEAST_WIDTH: usize = 40;

/// How text should look on `stream`, or for `None` in a file.
pub fn terminal(stream: Option<Term>) -> Terminal {
    let stream = stream.filter(Term::is_term);
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let measured = stream.as_ref().and_then(Term::size_checked).map(|(_, columns)| usize::from(columns));
    Terminal {
        width: asked.or(measured).unwrap_or(PLAIN_WIDTH).max(LEAST_WIDTH),
        colour: stream.is_some_and(|stream| stream.features().colors_supported()),
    }
}

/// For a report that goes to `file`, or to standard output.
pub fn terminal_for(file: Option<&Path>) -> Terminal {
    terminal(file.is_none().then(Term::stdout))
}

pub fn deliver(bytes: &[u8], file: Option<&Path>) -> anyhow::Result<()> {
    if let Some(path) = file {
        return super::whole_file::write(path, bytes).with_context(|| format!("cannot write {}", path.display()));
    }
    print(&[bytes])
}

pub fn deliver_pieces(pieces: &[Vec<u8>], file: Option<&Path>) -> anyhow::Result<()> {
    if file.is_some() { deliver(&pieces.concat(), file) } else { print(pieces) }
}

fn print(pieces: &[impl AsRef<[u8]>]) -> anyhow::Result<()> {
    let mut stdout = io::BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match pieces.iter().try_for_each(|piece| stdout.write_all(piece.as_ref())).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

pub fn tell(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// One line, which may hold a user's text.
pub fn note(line: &str) {
    tell(&format!("{}\n", printable(line)));
}

pub fn warn(line: &str) {
    note(&format!("loopscope: warning: {line}"));
}

pub fn complain(error: &anyhow::Error) {
    tell(&complaint(error));
}

pub fn complaint(error: &anyhow::Error) -> String {
    format!("loopscope: {}\n", printable(&format!("{error:#}")))
}
