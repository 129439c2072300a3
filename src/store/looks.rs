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
    /// How much of that lies before its first look.
    #[serde(default)]
    pub lead_us: u64,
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
        // A look stands for the time before it, so that time counts only if the look's own instant is shown.
        let shown = |time_us: Range<u64>, lead_us: u64, earliest_us: Option<u64>| {
            let at = |time_us: u64| self.selection.at_own(time_us.saturating_mul(1000));
            let ((first_ns, is_shown), (end_ns, _)) = (at(time_us.start.saturating_add(lead_us)), at(time_us.end));
            let start_us = (first_ns / 1000).saturating_sub(if is_shown { lead_us } else { 0 });
            Some(start_us.max(earliest_us.unwrap_or(0))..end_ns / 1000).filter(|time_us| !time_us.is_empty())
        };
        for (thread, span) in looks.spans {
            let spans = &mut self.histories[thread as usize].spans;
            let time_us = shown(span.time_us, span.lead_us, spans.last().map(|last| last.time_us.end));
            spans.extend(time_us.map(|time_us| Span { time_us, ..span }));
        }
        let recorder = &mut self.recorders[0];
        for time_us in looks.idle_us {
            let lead_us = time_us.end.saturating_sub(time_us.start);
            recorder.idle_us.extend(shown(time_us, lead_us, recorder.idle_us.last().map(|last| last.end)));
        }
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

#[test]
fn a_look_counts_in_a_region_only_if_it_was_made_there() {
    let region = Some(super::Stretches::of(vec![0..50_000, 100_000..150_000]).into());
    let mut recording = Recording::new(Default::default(), super::Selection { region, ..Default::default() });
    (recording.threads, recording.histories) = (vec![Default::default()], vec![Default::default()]);
    let span = |time_us, lead_us| (0, Span { time_us, lead_us, wait: None, line: None });
    let spans = vec![span(20..70, 40), span(90..120, 20)];
    recording.add_looks(Looks { spans, idle_us: vec![20..60, 90..110], ..Looks::default() }).unwrap();
    assert_eq!(recording.histories[0].spans, [span(40..70, 20).1]);
    assert_eq!(recording.recorders[0].idle_us, std::slice::from_ref(&(40..60)));
}
