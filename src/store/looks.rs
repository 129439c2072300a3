//! What the recorder saw by looking at the threads from outside: where they sleep, and their lines of Python.
//!
//! Looks are samples of wall time. Each stands for the time since the one before.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Recording;
use super::recording::Flaw;

/// Those of one chunk. Waits and lines are numbered from 0 in the order of their first mention, as sites are.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Looks {
    pub waits: Vec<WaitSite>,
    pub lines: Vec<PythonLine>,
    /// Each with its thread.
    pub spans: Vec<(u32, Span)>,
    /// The looks that found no thread ready to run.
    pub idle_us: Vec<Range<u64>>,
    /// The most that the peaks in memory of the living processes came to.
    pub resident_bytes: u64,
}

/// The looks in a row that found a thread at one place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    /// From the recorder's start, and once read from the start of what is shown.
    pub time_us: Range<u64>,
    /// `None` if it was ready to run.
    pub wait: Option<u32>,
    pub line: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WaitSite {
    /// The innermost site of its call stack.
    pub site: Option<u32>,
    /// The system call.
    pub call: String,
    pub kind: WaitKind,
    /// The path of the file that it reads or writes, or "a pipe" or "a socket".
    pub target: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WaitKind {
    Sleep,
    Io,
    Lock,
    Child,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PythonLine {
    pub function: String,
    pub file: String,
    pub line: u32,
    /// The line has called an installed package's Python, and that was running.
    #[serde(default)]
    pub is_in_package: bool,
}

impl PythonLine {
    /// Whether it is of the standard library or of an installed package, or was made at run time.
    pub fn is_installed(&self) -> bool {
        let folders = ["/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3"];
        folders.iter().any(|part| self.file.contains(part))
            || self.file.starts_with("<frozen ")
            || ["<shim>", "<string>"].contains(&self.file.as_str())
    }
}

impl Recording {
    /// Whether every recorder looked at its threads. Older ones did not.
    pub fn has_looks(&self) -> bool {
        self.recorders.iter().all(|recorder| recorder.host.looks)
    }

    pub(super) fn add_looks(&mut self, looks: Looks) -> Result<(), Flaw> {
        self.wait_sites.extend(looks.waits);
        self.python_lines.extend(looks.lines);
        let is_known = |index: Option<u32>, count: usize| index.is_none_or(|index| (index as usize) < count);
        let is_whole = self.wait_sites.iter().all(|wait| is_known(wait.site, self.sites.len()))
            && looks.spans.iter().all(|(thread, span)| {
                is_known(Some(*thread), self.threads.len())
                    && is_known(span.wait, self.wait_sites.len())
                    && is_known(span.line, self.python_lines.len())
            });
        if !is_whole {
            return Err(Flaw::Damaged("a wait refers to an unknown thread, address or line"));
        }
        let shown = |time_us: Range<u64>| {
            let [start, end] =
                [time_us.start, time_us.end].map(|us| self.selection.shown_ns(us.saturating_mul(1000)) / 1000);
            (start < end).then_some(start..end)
        };
        for (thread, span) in looks.spans {
            let shown = shown(span.time_us).map(|time_us| Span { time_us, ..span });
            self.histories[thread as usize].spans.extend(shown);
        }
        let recorder = &mut self.recorders[0];
        recorder.idle_us.extend(looks.idle_us.into_iter().filter_map(shown));
        recorder.resident_bytes = recorder.resident_bytes.max(looks.resident_bytes);
        Ok(())
    }

    /// Takes the waits and lines of another recorder, whose sites have these new numbers, and renumbers its spans.
    pub(super) fn take_looks_of(&mut self, other: &mut Self, sites: &[u32]) {
        let (first_wait, first_line) = (self.wait_sites.len() as u32, self.python_lines.len() as u32);
        for span in other.histories.iter_mut().flat_map(|history| &mut history.spans) {
            (span.wait, span.line) = (span.wait.map(|wait| wait + first_wait), span.line.map(|line| line + first_line));
        }
        let renumbered = |wait: WaitSite| WaitSite { site: wait.site.map(|site| sites[site as usize]), ..wait };
        self.wait_sites.extend(other.wait_sites.drain(..).map(renumbered));
        self.python_lines.append(&mut other.python_lines);
    }
}
