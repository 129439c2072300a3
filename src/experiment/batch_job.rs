//! A run that a batch job makes. The script starts the recorder, and loopscope only submits it and waits.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Context;

use super::command::command_of;
use crate::process::{Exit, Program, Signals, Suspended};
use crate::report::command_line;

pub struct BatchJob {
    /// With [`Self::RECORDER`] before the program.
    pub script: String,
    /// A command that returns when the job has ended, with [`Self::SCRIPT`] for the script's path.
    pub submit: String,
    /// Whether the scheduler keeps a copy of the script, so that the nodes need not see ours.
    pub is_spooled: bool,
    pub lprof_flags: Vec<String>,
}

impl BatchJob {
    pub const RECORDER: &str = "<loopscope>";
    pub const SCRIPT: &str = "<batch_script>";

    /// The script that records into the folder `run`, or with `counts` adds counts to it.
    pub fn script_for(&self, run: &Path, counts: bool) -> anyhow::Result<String> {
        let loopscope = std::env::current_exe().context("cannot find loopscope itself")?.to_string_lossy().into_owned();
        let run = std::path::absolute(run)?.to_string_lossy().into_owned();
        let mut words = match counts {
            true => vec![loopscope, "count".into(), run],
            false => vec![loopscope, "lprof".into(), format!("xp={run}"), "--replace".into(), "--mute".into()],
        };
        words.extend(self.lprof_flags.iter().filter(|_| !counts).cloned());
        Ok(self.script.replace(Self::RECORDER, &format!("{} --", command_line(&words))))
    }

    /// The command gets the folder, the environment and the input of `program`. The script holds the run's variables,
    /// so only the user can read it, and it goes when the job has ended.
    pub fn run(&self, script: &str, program: Program, set: &Path, signals: &mut Signals) -> anyhow::Result<Exit> {
        let cannot_write = "cannot write the batch script to a temporary file";
        let folder = std::path::absolute(if self.is_spooled { std::env::temp_dir() } else { set.to_owned() })?;
        let mut builder = tempfile::Builder::new();
        builder.prefix("loopscope-job-").permissions(Permissions::from_mode(0o700));
        let mut file = builder.tempfile_in(folder).context(cannot_write)?;
        file.write_all(script.as_bytes()).context(cannot_write)?;
        let file = file.into_temp_path();

        let line = self.submit.replace(Self::SCRIPT, &command_line(&[file.to_string_lossy().into()]));
        let Program { path, arguments, .. } = command_of(&line);
        let submit = Program { path, arguments, ..program };
        submit.check()?;
        Ok(Suspended::start(&submit, signals.original_mask())?.release()?.wait(signals)?)
    }
}
