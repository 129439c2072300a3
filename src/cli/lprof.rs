//! `loopscope lprof`.

use std::path::Path;

use anyhow::Context;
use clap::Command;

use super::progress::PROGRESS;
use super::words::{self, Words};
use super::{output, run};
use crate::advise::Advice;
use crate::experiment::oneview::lprof::{self, Display, Request, Task};
use crate::report::{oneview, text};
use crate::session::{Analysis, StoredRun, thread_pool};

pub const HELP: &str = "\
Flags, as LProf spells them:
  xp=DIR, --replace                   The folder for the run
  --mpi-command=\"mpirun -n 4\"         The launcher. Other keys of a ONE View config file work too
  --sampling-rate=low|medium|high     Also highest, or a number in Hz
  --mute                              Print no summary
  -df, -dl                            Show the functions or the loops of the run in xp=DIR
  ct=PERCENT                          Show them only until their coverage adds up to this
  of=html|csv [op=DIR]                Write DIR/html/index.html, or CSV files in the working folder";

pub fn lprof(words: &Words, command_line: Command) -> anyhow::Result<u8> {
    let request = Request::parse(&words.text()?, PROGRESS)?;
    let Request { flags, display } = &request;
    if flags.help {
        return words::help(command_line, "lprof");
    }
    let status = match request.task(PROGRESS)? {
        Task::Show(folder, analysis) => return show(display, &folder, &analysis).map(|()| 0),
        Task::Record(program, options) => run::profile(program, &options, display.mute)?,
        Task::RunPlan => super::oneview::run(flags)?,
    };
    if let Some(folder) = flags.folder.as_ref().filter(|_| display.is_asked_for() && !flags.dry_run) {
        show(display, folder, &Analysis::default())?;
    }
    Ok(status)
}

fn show(display: &Display, folder: &Path, analysis: &Analysis) -> anyhow::Result<()> {
    thread_pool::start();
    let stored = StoredRun::open_with(&lprof::run_in(folder, PROGRESS)?, analysis)?;
    let results = stored.results();
    let profile = &results.profile;
    let write = |default: &Path, name: &str, bytes: &[u8]| {
        let folder = display.folder.as_deref().unwrap_or(default);
        std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        output::deliver(bytes, Some(&folder.join(name)))?;
        output::note(&format!("Wrote {}", folder.join(name).display()));
        anyhow::Ok(())
    };
    if display.html {
        write(&folder.join("html"), "index.html", results.page()?.as_bytes())?;
    }
    if display.csv {
        for (name, bytes) in oneview::files(profile, &Advice::default(), 0)? {
            let is_wanted = if name.contains("loops") { display.loops } else { display.functions };
            let name = name.rsplit('/').next().filter(|name| name.starts_with("lprof_"));
            name.filter(|_| is_wanted || display.loops == display.functions)
                .map(|name| write(".".as_ref(), name, &bytes))
                .transpose()?;
        }
    }
    if display.html || display.csv {
        return Ok(());
    }
    let (most_pct, terminal) = (display.most_pct.unwrap_or(f64::INFINITY), output::terminal_for(None));
    let functions =
        (display.functions || !display.is_asked_for()).then(|| text::flat_functions(profile, most_pct, terminal));
    let loops = display.loops.then(|| text::flat_loops(profile, most_pct, terminal));
    if display.loops && stored.run.code.loops_before.is_empty() {
        output::warn("These ids are the run's own, so give `cqa` a loop's address, as in loop=0x1139.");
    }
    output::deliver(Vec::from_iter(functions.into_iter().chain(loops)).join("\n").as_bytes(), None)
}
