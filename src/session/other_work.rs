//! Signs that a counting run, which finds the files as the timed run left them, had other work to do.

use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::process::Program;
use crate::store::{Counts, Doubt, FunctionCounts, KeptModule, Run};

/// A folder with more is listed in part.
const MOST_LISTED: usize = 10_000;

/// Less sampled time than this says too little.
const LEAST_S: f64 = 0.04;

/// How many times less CPU time the same work can take. It may have shared its core and caches in one run only.
const MOST_FASTER: f64 = 3.0;
/// Threads may have fought over cache lines, and one stall of a virtual machine can fill a run below `STEADY_S`.
const MOST_FASTER_IF_UNSTEADY: f64 = 10.0;
const STEADY_S: f64 = 0.5;

/// The files that a program may read: those that its command names, and those in its working folder. Each has the
/// time at which it was last modified, if it is a regular file.
#[derive(Default)]
pub struct InputFiles(Vec<(PathBuf, Option<SystemTime>)>);

impl InputFiles {
    /// Before the timed run.
    pub fn of(program: &Program) -> Self {
        let (folder, words) = (program.working_directory(), program.words());
        // A shell's command is one word.
        let parts = words.iter().flat_map(|word| word.split(|c: char| c.is_whitespace() || "=,;<>|&()'\"".contains(c)));
        let named = words.iter().map(String::as_str).chain(parts).map(|word| folder.join(word));
        let listed = folder.read_dir().into_iter().flatten().flatten().take(MOST_LISTED);
        let shown = listed.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        let mut seen = HashSet::new();
        let all =
            named.chain(shown.map(|entry| entry.path())).filter(|path| path.exists() && seen.insert(path.clone()));
        Self(all.map(|path| (path.clone(), modified(&path))).collect())
    }

    /// One that the timed run has removed.
    pub fn gone(&self) -> Option<Doubt> {
        let (path, _) = self.0.iter().find(|(path, _)| !path.exists())?;
        Some(Doubt::InputGone(path.file_name()?.to_string_lossy().into()))
    }

    /// Those that the timed run has changed. Most are its outputs. A file that takes our own output is no input, and the
    /// user may well be reading it.
    pub fn changed(&self) -> Vec<PathBuf> {
        let id = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
        let outputs = ["/proc/self/fd/1", "/proc/self/fd/2"].map(|path| id(Path::new(path)));
        let changed = self.0.iter().filter(|(path, before)| modified(path) != *before);
        changed.map(|(path, _)| path.clone()).filter(|path| !outputs.contains(&id(path))).collect()
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok().filter(|found| found.is_file())?.modified().ok()
}

/// Instrumented code is no faster, so a whole run cannot take far less time than its counted functions.
pub fn less_work(run: &Run, counts: &Counts) -> Option<Doubt> {
    let mut parts = BTreeMap::new();
    for (&number, kept) in &run.code.modules {
        let KeptModule::Code(code) = kept else { continue };
        for function in &code.functions {
            if matches!(counts.function(number, function.code.entry), Some(FunctionCounts::Counted(_))) {
                parts.extend(function.code.parts.iter().map(|part| ((number, part.address), part.bytes.len() as u64)));
            }
        }
    }
    let is_counted = |module: u32, offset| {
        let KeptModule::Code(code) = run.code.modules.get(&module)? else { return None };
        let address = code.address_of(offset)?;
        let (&(number, start), &length) = parts.range(..=(module, address)).next_back()?;
        Some(number == module && address.0 - start.0 < length)
    };
    let sites = run.recording.sites.iter().zip(&run.recording.site_ticks);
    let counted = sites.filter(|(site, _)| is_counted(site.module, site.offset) == Some(true));
    let ticks: u64 = counted.map(|(_, ticks)| ticks.shown + ticks.hidden).sum();
    let timed_s = ticks as f64 / f64::from(run.recording.host.rate_hz.max(1));
    let has_threads = run.recording.threads.iter().any(|thread| thread.tid != thread.pid);
    let most_faster = if has_threads || timed_s < STEADY_S { MOST_FASTER_IF_UNSTEADY } else { MOST_FASTER };
    (timed_s >= LEAST_S && counts.cpu_ns as f64 * 1e-9 * most_faster < timed_s).then_some(Doubt::LessWork)
}
