//! The flags of LProf, MAQAO's profiler: what to record, and what to show of a run.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::flags::Flags;
use super::keys;
use super::run::median_run;
use super::run_keys::RunKeys;
use super::sampling::{self, Start};
use super::words::{Flag, expand_home};
use crate::experiment::config::Node;
use crate::process::Program;
use crate::session::{Analysis, Progress, RunOptions, mpi};
use crate::store::SetDirectory;

pub struct Request {
    pub flags: Flags,
    pub display: Display,
}

/// What to show of a run.
#[derive(Default)]
pub struct Display {
    pub functions: bool,
    pub loops: bool,
    pub html: bool,
    pub csv: bool,
    pub folder: Option<PathBuf>,
    pub most_pct: Option<f64>,
    pub mute: bool,
}

pub enum Task {
    /// There is no program: only show the run in this folder.
    Show(PathBuf, Analysis),
    Record(Program, Box<RunOptions>),
    /// The flags ask for more than one run can do, so they are taken as ONE View's, and give a set.
    RunPlan,
}

impl Request {
    pub fn parse(words: &[&str], progress: Progress) -> anyhow::Result<Self> {
        let mut display = Display::default();
        let flags = Flags::parse(words, progress, |flag| display.take(flag))?;
        Ok(Self { flags, display })
    }

    pub fn task(&self, progress: Progress) -> anyhow::Result<Task> {
        let (flags, is_shown) = (&self.flags, self.display.is_asked_for());
        let base = keys::read(flags)?;
        let run = RunKeys { base: &base, overrides: &base, is_base: true, command: &flags.command };
        if !run.has_a_program() {
            keys::warn_of_ignored_keys(&base, &[], progress)?;
            let folder =
                flags.folder.clone().context("give a program to profile, or xp=DIR with -df, -dl or of=html")?;
            let from = Start::of(&base, progress)?.and_then(Start::delay_s);
            return Ok(Task::Show(folder, Analysis { from, ..sampling::categories(&base)? }));
        }
        ensure!(!is_shown || flags.folder.is_some(), "to show the run as well, name its folder with xp=DIR");
        let is_a_rank = mpi::membership(&Program::of(&[run.program_name()])).is_some();
        ensure!(
            !(is_shown && is_a_rank),
            "under a launcher, -df, -dl and of= need a command of their own after the job"
        );
        if !is_one_command(flags, &base) {
            return Ok(Task::RunPlan);
        }

        keys::warn_of_ignored_keys(&base, &[], progress)?;
        let Program { path, arguments, .. } = run.variant(run.program_name(), Path::new(""), &[], progress)?.program;
        let options = RunOptions {
            name: Some(keys::text(&base, "experiment_name")?.map_or_else(|| run.program_name(), str::to_owned)),
            destination: flags.destination(),
            sampling: sampling::sampling(&base, Start::of(&base, progress)?, flags.flops, progress)?,
        };
        Ok(Task::Record(Program::of(&Vec::from_iter([path].into_iter().chain(arguments))), options.into()))
    }
}

/// Whether a single run can do it all.
fn is_one_command(flags: &Flags, base: &Node) -> bool {
    let needs_a_plan = |key: &str| {
        let others =
            "batch_script run_directory dataset environment_variables omp_num_threads unset_envv profile_start";
        key.starts_with("envv_") || others.split(' ').any(|other| other == key)
    };
    let asks_for_more = flags.dry_run || flags.stability || flags.multiruns;
    !asks_for_more && base.table().is_ok_and(|all| !all.iter().any(|(key, _)| needs_a_plan(key)))
}

impl Display {
    pub fn is_asked_for(&self) -> bool {
        self.functions || self.loops || self.html || self.csv
    }

    fn take(&mut self, flag: &Flag) -> anyhow::Result<bool> {
        match flag.name.as_str() {
            "df" | "display_functions" => self.functions = true,
            "dl" | "display_loops" => self.loops = true,
            "mute" => self.mute = flag.is_on()?,
            "op" | "output_path" => self.folder = Some(expand_home(flag.given()?).into()),
            "ct" | "cumulative_threshold" => {
                let percent = flag.given()?.parse().ok().filter(|percent| (0.0..=100.0).contains(percent));
                self.most_pct = Some(percent.context("expected a percentage from 0 to 100")?);
            }
            "of" | "output_format" => {
                for format in flag.items()? {
                    match format {
                        "html" => self.html = true,
                        "csv" => self.csv = true,
                        "txt" | "text" => {}
                        _ => bail!("expected html, csv or txt"),
                    }
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// The run to show for `folder`: itself, or of a set the first variant's median run.
pub fn run_in(folder: &Path, progress: Progress) -> anyhow::Result<PathBuf> {
    let mut path = folder.to_owned();
    if SetDirectory::is_at(folder) {
        let (directory, manifest) = SetDirectory::open(folder)?;
        let first = manifest.variants.iter().find(|variant| variant.finished > 0);
        let first = first.with_context(|| format!("{} holds no finished run", folder.display()))?;
        path = median_run(&directory, first)?;
        if manifest.variants.len() > 1 {
            progress.step(&format!(
                "Showing {}. For another run, give xp= its folder, as {}.",
                first.name,
                path.display()
            ));
        }
    }
    Ok(path)
}
