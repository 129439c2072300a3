//! From `batch_script` and `batch_command` to a job that records its own run.

use anyhow::bail;
use regex_lite::Regex;

use super::placeholders::Placeholders;
use super::words::expand_home;
use crate::experiment::batch_job::BatchJob;
use crate::experiment::command::command_of;
use crate::experiment::config::{self, Node};
use crate::experiment::variant::{Parallelism, Variant};
use crate::process::Environment;
use crate::report::command_line;
use crate::secrets;
use crate::session::Progress;

/// One run's command, with its placeholders filled.
pub struct Batch<'a> {
    pub values: &'a Placeholders,
    pub environment: &'a Environment,
    /// `pinning_command` and `mpi_command`.
    pub prefix: &'a str,
    /// `run_command`.
    pub line: &'a str,
}

impl Batch<'_> {
    pub fn job(
        &self,
        script: &Node,
        command: Option<&Node>,
        lprof_flags: Vec<String>,
        progress: Progress,
    ) -> anyhow::Result<BatchJob> {
        let path = expand_home(script.text()?.trim());
        let text = config::read(path.as_ref()).map_err(|cause| script.error(format!("{cause:#}")))?;
        if text.contains(char::REPLACEMENT_CHARACTER) && code_lines(&text).any(|line| line.contains('\u{fffd}')) {
            bail!(script.error(format!("{path} has commands that are not UTF-8: save it as UTF-8")));
        }
        let launches = Vec::from_iter(code_lines(&text).filter_map(|line| Some(line.split_once("<run_command>")?.0)));
        match launches.len() {
            0 => bail!(script.error(format!("{path} must have <run_command> where the program goes"))),
            1 => {}
            _ => progress.warn(&format!("{path} has <run_command> several times. Only the last to run is kept.")),
        }

        // The recorder goes under the launcher, where it reaches the ranks of any.
        let mut values = self.values.clone();
        values.add_text("mpi_command", self.prefix);
        let places_prefix = code_lines(&text).any(|line| line.contains("<mpi_command>"));
        let has_two_launchers = has_launcher(self.prefix) && launches.iter().any(|before| has_launcher(before));
        if has_two_launchers && !places_prefix {
            progress
                .warn(&format!("{path} has its own launcher and no <mpi_command>, so `{}` is ignored.", self.prefix));
        }
        let prefix = if places_prefix || has_two_launchers { "" } else { self.prefix };
        let words = [prefix, &self.variables(), BatchJob::RECORDER, &self.program()];
        values.add_text("run_command", &Vec::from_iter(words.into_iter().filter(|word| !word.is_empty())).join(" "));

        values.add_text("batch_script", BatchJob::SCRIPT);
        let line = match command {
            Some(node) => values.fill(node, true)?,
            None if path.to_lowercase().ends_with(".sbatch") => "sbatch".to_owned(),
            None => bail!(script.error("it needs a `batch_command` to run it")),
        };
        let line = if line.contains(BatchJob::SCRIPT) { line } else { format!("{line} {}", BatchJob::SCRIPT) };
        let (submit, is_spooled) =
            waiting(&line, &text).map_err(|cause| command.unwrap_or(script).error(cause.to_string()))?;
        Ok(BatchJob { script: values.fill_known(&text, true)?.0, submit, is_spooled, lprof_flags })
    }

    /// Not every scheduler hands the environment to its jobs, nor every launcher to its ranks. A secret has only that
    /// way, since other users can read a command line.
    fn variables(&self) -> String {
        let unset = self.environment.iter().filter(|(_, value)| value.is_none()).map(|(name, _)| format!("-u{name}"));
        let set = self.environment.iter().filter_map(|(name, value)| {
            let value = value.as_ref().filter(|value| secrets::mask_variable(name, value) == **value)?;
            Some(format!("{name}={value}"))
        });
        let words = Vec::from_iter(unset.chain(set));
        if words.is_empty() { String::new() } else { format!("env {}", command_line(&words)) }
    }

    /// A simple command stays as it is, with the script's variables and its redirections. Any other gets a shell.
    fn program(&self) -> String {
        let first = self.line.split_whitespace().next().unwrap_or_default();
        let is_plain = first.starts_with(['\'', '"', '$']) || command_of(first).words().len() == 1;
        if is_plain && !self.line.replace(">&", "").replace("&>", "").contains([';', '&', '|', '\n']) {
            return self.line.to_owned();
        }
        command_line(&["sh", "-c", self.line].map(str::to_owned))
    }
}

fn code_lines(script: &str) -> impl Iterator<Item = &str> {
    script.lines().filter(|line| !line.trim_start().starts_with('#'))
}

fn has_launcher(line: &str) -> bool {
    Variant::scaled(String::new(), command_of(line), Parallelism::default()).launcher().is_some()
}

/// The command with the option that makes its scheduler wait for the job, and whether that keeps a copy of the script.
fn waiting(line: &str, script: &str) -> anyhow::Result<(String, bool)> {
    let scheduler = Regex::new(r"(?:^|[\s/;&|(])(sbatch|qsub|bsub|llsubmit|oarsub|pjsub|ccc_msub)\s")?;
    let Some(name) = scheduler.captures(line).and_then(|found| found.get(1)) else {
        return Ok((line.to_owned(), false));
    };
    let has_directive = |mark: &str| script.lines().any(|line| line.starts_with(mark));
    let is_grid_engine = !has_directive("#PBS") && (has_directive("#$ ") || std::env::var_os("SGE_ROOT").is_some());
    let (option, is_spooled) = match name.as_str() {
        "sbatch" => ("--wait", true),
        "qsub" if is_grid_engine => ("-sync y", true),
        "qsub" => ("-W block=true", true),
        "bsub" => ("-K", false),
        "llsubmit" => ("-s", true),
        other => bail!("{other} has no option to wait for its job. Run loopscope inside the job, without batch_script"),
    };
    let (before, after) = line.split_at(name.end());
    let line =
        if after.contains(&format!(" {option} ")) { line.to_owned() } else { format!("{before} {option}{after}") };
    Ok((line, is_spooled))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_scheduler_is_told_to_wait() {
        for (line, script, expected) in [
            ("cd x && /opt/bin/sbatch -p short job", "", "cd x && /opt/bin/sbatch --wait -p short job"),
            ("sbatch --wait job", "", "sbatch --wait job"),
            ("qsub job", "#PBS -l select=1", "qsub -W block=true job"),
            ("qsub job", "#$ -cwd", "qsub -sync y job"),
            ("bsub < job", "", "bsub -K < job"),
            ("bash my.sbatch x", "", "bash my.sbatch x"),
        ] {
            assert_eq!(waiting(line, script).unwrap().0, expected);
        }
        assert!(waiting("oarsub -S job", "").unwrap_err().to_string().contains("no option to wait"));
    }
}
