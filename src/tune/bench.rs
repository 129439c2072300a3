//! Builds and runs one recipe, in the user's own folders, and leaves them as they were.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};

use super::built::{Built, Family, Source};
use super::outputs::{self, last_words};
use super::recipe::Recipe;
use super::results::Results;
use super::{Options, script};
use crate::binary::loaded_digest;
use crate::process::{Launch, Program, Signals};
use crate::session::{Finished, Progress, StandardInput, StoredRun, Trial};
use crate::store::{SCRIPT, write_script};

/// Folders of the scratch folder. The scripts and the flags of a profile-guided build name them too.
const MADE: &str = "made";
const CACHE: &str = "cache";
const TRAINING: &str = "training";
pub const PROFILE: &str = "profile";

pub struct Bench<'a> {
    folder: PathBuf,
    pub scratch: Scratch,
    pub program: Program,
    options: &'a Options,
    input: StandardInput,
    pub signals: Signals,
    progress: Progress<'a>,
    /// By the part of a recipe that needs a build. The error has the end of what the build printed.
    builds: BTreeMap<Recipe, Result<Built, String>>,
    /// Of the program.
    pub runs: usize,
    archives: usize,
    /// `None` until the check has run once.
    check_limit: Option<Duration>,
}

/// Removed when it is dropped, or else by the next search in its folder.
pub struct Scratch(pub PathBuf);

pub struct Ran {
    pub status: u8,
    pub wall_s: f64,
    pub cpu_s: f64,
    pub results: Results,
    /// If the user's check failed: the end of what it printed.
    pub failed_check: Option<String>,
    /// The end of what it printed as errors.
    pub last_words: String,
    pub sampled: Option<StoredRun>,
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

impl<'a> Bench<'a> {
    pub fn new(
        folder: &Path,
        program: Program,
        options: &'a Options,
        signals: Signals,
        progress: Progress<'a>,
    ) -> anyhow::Result<Self> {
        let path = folder.join(".loopscope-trials");
        drop(Scratch(path.clone()));
        let scratch = Scratch(path);
        for name in [MADE, CACHE, TRAINING, PROFILE] {
            fs::create_dir_all(scratch.0.join(name))
                .with_context(|| format!("cannot write in {}", folder.display()))?;
        }
        options.build.iter().try_for_each(|_| script::write_redirect(&scratch.0))?;
        let (folder, input) = (folder.to_owned(), StandardInput::for_runs(usize::MAX, [&program])?);
        let (builds, runs, archives, check_limit) = Default::default();
        Ok(Self { folder, scratch, program, options, input, signals, progress, builds, runs, archives, check_limit })
    }

    /// Once for each recipe. One that takes longer than `limit` has failed.
    pub fn build(&mut self, recipe: &Recipe, limit: Option<Duration>) -> anyhow::Result<Result<Built, String>> {
        let (Some(command), recipe) = (&self.options.build, recipe.of_the_build()) else {
            return Ok(Ok(Built::default()));
        };
        if let Some(known) = self.builds.get(&recipe) {
            return Ok(known.clone());
        }
        let (scratch, printed) = (&self.scratch.0, tempfile::tempfile()?);
        write_script(scratch, &script::for_trial(&recipe))?;
        let build = Program::of(&[scratch.join(SCRIPT).as_os_str(), "sh".as_ref(), "-c".as_ref(), command.as_ref()]);
        let build = printing_to(without_input(build)?, [&printed; 2])?;
        self.archives += 1;
        let archive = scratch.join(format!("{}.tar", self.archives));
        let built = Trial::with(&self.folder, &mut self.signals, self.progress, |trial| {
            let Finished { exit, wall, changed, .. } = trial.run(&build, limit)?;
            if !exit.status.success() {
                let is_late = limit.is_some_and(|limit| wall >= limit);
                return Ok(Err(if is_late { stopped_after(wall) } else { last_words(&printed)? }));
            }
            copy_within(&changed, &scratch.join(MADE), &scratch.join(CACHE))?;
            // The user's check may call the build again, which must then find nothing to do.
            let is_needed = |path: &&PathBuf| self.options.check.is_some() || path.extension() != Some("o".as_ref());
            let products = changed.iter().filter(|path| !path.starts_with(&self.folder)).filter(is_needed);
            let code = products.clone().filter(|path| path.is_file()).filter_map(|path| loaded_digest(path)).collect();
            pack(products, &archive)?;
            let log = fs::read(scratch.join(MADE).join("log")).unwrap_or_default();
            Ok(Ok(Built { products: Some(archive), code, wall, ..Built::of_log(&String::from_utf8_lossy(&log)) }))
        })?;
        self.builds.insert(recipe, built.clone());
        Ok(built)
    }

    /// Frees the room that its products take. Its objects stay in the cache.
    pub fn forget(&mut self, recipe: &Recipe) {
        if let Some(Ok(Built { products: Some(archive), .. })) = self.builds.remove(&recipe.of_the_build()) {
            let _ = fs::remove_file(archive);
        }
    }

    /// The cache does not know all that an object depends on, such as Fortran's modules.
    pub fn build_anew_next_time(&mut self, recipe: &Recipe) -> io::Result<()> {
        if !recipe.changes_the_build() {
            return Ok(());
        }
        self.forget(recipe);
        let paths = self.scratch.0.join(CACHE).read_dir()?.map(|entry| Ok(entry?.path()));
        let paths: Vec<PathBuf> = paths.collect::<io::Result<_>>()?;
        paths.iter().filter(|path| path.extension() == Some("o".as_ref())).try_for_each(fs::remove_file)
    }

    /// It is stopped after `limit`.
    pub fn run(
        &mut self,
        recipe: &Recipe,
        built: &Built,
        limit: Option<Duration>,
        samples: bool,
    ) -> anyhow::Result<Ran> {
        let (printed, path) =
            ([tempfile::tempfile()?, tempfile::tempfile()?], self.scratch.0.join(format!("run-{}", self.runs)));
        let check = self.options.check.as_ref().map(|check| with_variables(Program::of(&["sh", "-c", check]), recipe));
        let said = tempfile::tempfile()?;
        let check = check.map(|check| printing_to(without_input(check)?, [&said; 2])).transpose()?;
        let has_ranks = Launch::of(&self.program).is_some();
        let mut check_limit = self.check_limit;
        let ran = self.in_place(recipe, built, printed.each_ref(), |trial, program| {
            let (Finished { exit, wall, cpu, changed }, sampled) = match samples {
                true => trial.sample(program, limit, &path)?,
                false => (trial.run(program, limit)?, None),
            };
            let results = outputs::collect(&printed, &changed, has_ranks)?;
            let check = check.filter(|_| limit.is_none_or(|limit| wall < limit));
            let checked = check.map(|check| trial.run(&check, check_limit)).transpose()?;
            check_limit = check_limit.or(checked.as_ref().map(|checked| patience(checked.wall)));
            let failed = checked.filter(|checked| !checked.exit.status.success());
            let failed_check = failed.map(|_| last_words(&said)).transpose()?;
            let (wall_s, cpu_s, last_words) = (wall.as_secs_f64(), cpu.as_secs_f64(), last_words(&printed[1])?);
            Ok(Ran { status: exit.shell_status(), wall_s, cpu_s, results, failed_check, last_words, sampled })
        });
        self.check_limit = check_limit;
        ran
    }

    /// One of the recipe's sampled runs, with a trace of its hot loops.
    pub fn trace(&mut self, recipe: &Recipe, built: &Built, limit: Duration, run: &Path) -> anyhow::Result<StoredRun> {
        let unheard = tempfile::tempfile()?;
        self.in_place(recipe, built, [&unheard; 2], |trial, program| trial.trace(program, Some(limit), run))
    }

    /// Runs a build that is instrumented for a profile-guided one, and keeps its profile. Returns whether there is one.
    pub fn train(&mut self, recipe: &Recipe, built: &Built, limit: Duration, source: &Source) -> anyhow::Result<bool> {
        let (unheard, [training, profile]) =
            (tempfile::tempfile()?, [TRAINING, PROFILE].map(|name| self.scratch.0.join(name)));
        let has_ended = self.in_place(recipe, built, [&unheard; 2], |trial, program| {
            let Finished { exit, wall, changed, .. } = trial.run(program, Some(limit))?;
            copy_within(&changed, &training, &profile)?;
            Ok(wall < limit && exit.status.code().is_some())
        })?;
        let merge =
            r#""$("$0" -print-prog-name=llvm-profdata)" merge -o default.profdata ./*.profraw && rm ./*.profraw"#;
        let merged = || Command::new("sh").args(["-c", merge]).arg(&source.compiler).current_dir(&profile).output();
        Ok(has_ended
            && profile.read_dir()?.next().is_some()
            && (source.family != Family::Clang || merged()?.status.success()))
    }

    /// What the compilers said in a build.
    pub fn remarks(&self, built: &Built) -> String {
        let texts =
            built.calls.iter().filter_map(|key| fs::read(self.scratch.0.join(CACHE).join(format!("{key}.txt"))).ok());
        texts.map(|text| String::from_utf8_lossy(&text).into_owned()).collect()
    }

    /// Calls `run` while the build's products are in their places.
    fn in_place<T>(
        &mut self,
        recipe: &Recipe,
        built: &Built,
        printed: [&File; 2],
        run: impl FnOnce(&mut Trial, &Program) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let program = Program { input: self.input.rewound()?, ..self.program.clone() };
        let program = printing_to(with_variables(program, recipe), printed)?;
        self.runs += 1;
        let outcome = Trial::with(&self.folder, &mut self.signals, self.progress, |trial| {
            if let Some(archive) = &built.products {
                let unpack = Program::of(&["tar".as_ref(), "-xPpf".as_ref(), archive.as_os_str()]);
                let status = trial.run(&unpack, None)?.exit.status;
                ensure!(
                    status.success() || status.code().is_none(),
                    "cannot put the files that were built in their places"
                );
            }
            program.check()?;
            run(trial, &program)
        })?;
        self.input.check().map(|()| outcome)
    }
}

/// What usually takes so long is taken to hang after this time.
pub fn patience(usual: Duration) -> Duration {
    5 * usual + Duration::from_secs(10)
}

pub fn stopped_after(wall: Duration) -> String {
    format!("it was stopped after {:.0} s", wall.as_secs_f64())
}

fn with_variables(mut program: Program, recipe: &Recipe) -> Program {
    program.environment.extend(recipe.variables().map(|(name, value)| ((*name).to_owned(), Some(value.clone()))));
    program
}

fn without_input(program: Program) -> io::Result<Program> {
    Ok(Program { input: Some(Arc::new(File::open("/dev/null")?.into())), ..program })
}

fn printing_to(program: Program, [output, errors]: [&File; 2]) -> io::Result<Program> {
    let (output, errors) = (Arc::new(output.try_clone()?.into()), Arc::new(errors.try_clone()?.into()));
    Ok(Program { output: Some(output), descriptors: vec![(2, errors)], ..program })
}

/// Saves the files of a folder from the undoing that follows.
fn copy_within(changed: &BTreeSet<PathBuf>, from: &Path, to: &Path) -> io::Result<()> {
    for path in changed.iter().filter(|path| path.is_file()) {
        let Ok(copy) = path.strip_prefix(from).map(|within| to.join(within)) else { continue };
        copy.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::copy(path, copy)?;
    }
    Ok(())
}

fn pack<'a>(paths: impl Iterator<Item = &'a PathBuf>, archive: &Path) -> anyhow::Result<()> {
    let mut list = tempfile::NamedTempFile::new()?;
    for path in paths.filter(|path| path.symlink_metadata().is_ok()) {
        list.write_all(&[OsStr::as_bytes(path.as_ref()), b"\0"].concat())?;
    }
    let mut tar = Command::new("tar");
    tar.args(["--format=posix", "--no-recursion", "--null", "-cPf"]).arg(archive).arg("-T").arg(list.path());
    let done = tar.output().context("cannot run tar")?;
    let is_interrupted = done.status.code().is_none();
    ensure!(
        done.status.success() || is_interrupted,
        "cannot keep the files that were built: {}",
        String::from_utf8_lossy(&done.stderr)
    );
    Ok(())
}
