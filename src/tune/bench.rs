//! Builds and runs one recipe, in the user's own folders, and leaves them as they were.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use md5::{Digest, Md5};
use tempfile::TempDir;

use super::recipe::Recipe;
use super::results::{Content, Results};
use super::{Options, candidates, script};
use crate::process::{Program, Signals};
use crate::session::{Finished, Progress, StandardInput, Trial};
use crate::store::{SCRIPT, write_script};

/// A larger file is compared byte for byte.
const LARGEST_TEXT: u64 = 16 << 20;

/// Puts each saved file in its place. The arguments are pairs of the two.
const INSTALL: &str =
    r#"while [ $# -gt 0 ]; do mkdir -p "${2%/*}" && cp -a --remove-destination "$1" "$2" || exit; shift 2; done"#;

pub struct Bench<'a> {
    folder: PathBuf,
    /// In the folder, for the script and the builds' products.
    scratch: TempDir,
    pub program: Program,
    options: &'a Options,
    pub compilers: Vec<String>,
    input: StandardInput,
    pub signals: Signals,
    progress: Progress<'a>,
    /// By the part of a recipe that needs a build. The error has the end of what the build printed.
    builds: BTreeMap<Recipe, Result<Built, String>>,
}

#[derive(Clone, Default)]
pub struct Built {
    /// The programs and libraries, each as its saved copy and its place.
    products: Vec<[OsString; 2]>,
    /// The names by which it called compilers, and the base names of the sources.
    pub compilers: BTreeSet<String>,
    pub sources: BTreeSet<String>,
    pub wall: Duration,
}

pub struct Ran {
    pub status: u8,
    pub wall_s: f64,
    pub cpu_s: f64,
    pub results: Results,
    pub passes_check: bool,
    /// The end of what it printed.
    pub last_words: String,
}

impl<'a> Bench<'a> {
    pub fn new(
        folder: &Path,
        program: Program,
        options: &'a Options,
        signals: Signals,
        progress: Progress<'a>,
    ) -> anyhow::Result<Self> {
        let scratch = TempDir::with_prefix_in(".loopscope-trial", folder)
            .with_context(|| format!("cannot write in {}", folder.display()))?;
        let (compilers, input) = (candidates::compilers(&program)?, StandardInput::for_runs(usize::MAX, [&program])?);
        Ok(Self {
            folder: folder.to_owned(),
            scratch,
            program,
            options,
            compilers,
            input,
            signals,
            progress,
            builds: BTreeMap::new(),
        })
    }

    /// Once for each recipe. One that takes longer than `limit` has failed.
    pub fn build(&mut self, recipe: &Recipe, limit: Option<Duration>) -> anyhow::Result<Result<Built, String>> {
        let (Some(command), recipe) = (&self.options.build, recipe.of_the_build()) else {
            return Ok(Ok(Built::default()));
        };
        if let Some(known) = self.builds.get(&recipe) {
            return Ok(known.clone());
        }
        let (log, saved) =
            (self.scratch.path().join("compiled"), self.scratch.path().join(self.builds.len().to_string()));
        write_script(self.scratch.path(), &script::text(&recipe, Some(&log)), &self.compilers)?;
        let (printed, nothing) = (tempfile::tempfile()?, File::open("/dev/null")?);
        let build = Program { input: Some(Arc::new(nothing.into())), ..Program::of(&["sh", "-c", command]) };
        let build = self.through_script(&build, limit, [&printed; 2])?;
        let built = Trial::with(&self.folder, &mut self.signals, self.progress, |trial| {
            let Finished { exit, wall, changed, .. } = trial.run(&build)?;
            if !exit.status.success() {
                return Ok(Err(last_words(&printed)?));
            }
            let lines = fs::read_to_string(&log).unwrap_or_default();
            let pairs = lines.lines().filter_map(|line| line.split_once(' '));
            let (compilers, sources) = pairs.map(|(compiler, source)| (compiler.to_owned(), source.to_owned())).unzip();
            Ok(Ok(Built { products: save_products(&changed, &saved)?, compilers, sources, wall }))
        })?;
        self.builds.insert(recipe, built.clone());
        Ok(built)
    }

    /// It is killed after `limit`.
    pub fn run(&mut self, recipe: &Recipe, built: &Built, limit: Option<Duration>) -> anyhow::Result<Ran> {
        write_script(self.scratch.path(), &script::text(recipe, None), &self.compilers)?;
        let printed = [tempfile::tempfile()?, tempfile::tempfile()?];
        let program = Program { input: self.input.rewound()?, ..self.program.clone() };
        let program = self.through_script(&program, limit, printed.each_ref())?;
        let words =
            ["sh", "-c", INSTALL, "sh"].map(OsString::from).into_iter().chain(built.products.iter().flatten().cloned());
        let (install, unheard) = (Program::of(&Vec::from_iter(words)), tempfile::tempfile()?);
        let check = self.options.check.as_ref().map(|check| Program::of(&["sh", "-c", check]));
        let check = check.map(|check| self.through_script(&check, None, [&unheard; 2])).transpose()?;
        let ran = Trial::with(&self.folder, &mut self.signals, self.progress, |trial| {
            anyhow::ensure!(
                trial.run(&install)?.exit.status.success(),
                "cannot put the program that was built in its place"
            );
            let Finished { exit, wall, cpu, changed } = trial.run(&program)?;
            let mut results = written_files(&changed)?;
            for (name, file) in ["the output", "the error output"].into_iter().zip(&printed) {
                results.insert(name.to_owned(), content(file)?);
            }
            let passes_check =
                check.map_or(Ok(true), |check| trial.run(&check).map(|done| done.exit.status.success()))?;
            let (wall_s, cpu_s, last_words) = (wall.as_secs_f64(), cpu.as_secs_f64(), last_words(&printed[1])?);
            Ok(Ran { status: exit.shell_status(), wall_s, cpu_s, results, passes_check, last_words })
        })?;
        self.input.check().map(|()| ran)
    }

    fn through_script(
        &self,
        program: &Program,
        limit: Option<Duration>,
        [output, errors]: [&File; 2],
    ) -> io::Result<Program> {
        let timeout = limit.map(|limit| {
            ["timeout", "--foreground", "-s", "KILL", &limit.as_secs_f64().to_string()].map(OsString::from)
        });
        let arguments = timeout.into_iter().flatten().chain([program.path.clone()]).chain(program.arguments.clone());
        Ok(Program {
            path: self.scratch.path().join(SCRIPT).into(),
            arguments: arguments.collect(),
            output: Some(Arc::new(output.try_clone()?.into())),
            descriptors: vec![(2, Arc::new(errors.try_clone()?.into()))],
            ..program.clone()
        })
    }
}

/// What can be run or loaded, and links, which may lead to it.
fn save_products(changed: &BTreeSet<PathBuf>, folder: &Path) -> io::Result<Vec<[OsString; 2]>> {
    fs::create_dir(folder)?;
    let mut products = Vec::new();
    for (path, metadata) in changed.iter().filter_map(|path| Some((path, path.symlink_metadata().ok()?))) {
        let copy = folder.join(products.len().to_string());
        if metadata.is_symlink() {
            std::os::unix::fs::symlink(path.read_link()?, &copy)?;
        } else if metadata.is_file() && metadata.permissions().mode() & 0o100 != 0 {
            fs::copy(path, &copy)?;
        } else {
            continue;
        }
        products.push([copy.into(), path.into()]);
    }
    Ok(products)
}

/// A name may hold a date or a process id, so files go by their names without the digits, and by their order.
fn written_files(changed: &BTreeSet<PathBuf>) -> io::Result<Results> {
    let (mut results, mut alike) = (Results::new(), BTreeMap::<String, usize>::new());
    for path in changed.iter().filter(|path| path.is_file()) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let pattern =
            Vec::from_iter(name.split(|c: char| c.is_ascii_digit()).filter(|part| !part.is_empty())).join("*");
        let number = *alike.entry(pattern.clone()).and_modify(|count| *count += 1).or_insert(1);
        results
            .insert(if number == 1 { pattern } else { format!("{pattern} ({number})") }, content(&File::open(path)?)?);
    }
    Ok(results)
}

fn content(mut file: &File) -> io::Result<Content> {
    let (mut bytes, mut digest) = (Vec::new(), Md5::new());
    file.rewind()?;
    let is_small = (file.take(LARGEST_TEXT).read_to_end(&mut bytes)? as u64) < LARGEST_TEXT;
    if is_small
        && !bytes.contains(&0)
        && let Ok(text) = str::from_utf8(&bytes)
    {
        return Ok(Content::Text(text.to_owned()));
    }
    while !bytes.is_empty() {
        digest.update(&bytes);
        bytes.clear();
        file.take(LARGEST_TEXT).read_to_end(&mut bytes)?;
    }
    Ok(Content::Digest(digest.finalize().to_vec()))
}

fn last_words(mut file: &File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.seek(io::SeekFrom::Start(file.metadata()?.len().saturating_sub(1000)))?;
    file.read_to_end(&mut bytes)?;
    Ok(crate::secrets::mask_text(String::from_utf8_lossy(&bytes).trim()))
}
