//! A set of runs: a manifest, and an ordinary run directory for each variant and repeat.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::lock::LOCK;
use super::{Claim, Replacement, RunDirectory, StoreError, files, folder_name};

const SET_FORMAT: u32 = 1;

pub const MOST_REPEATS: usize = 10_000;

const MANIFEST: &str = "loopscope-set.json";
const RUNS: &str = "runs";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SetManifest {
    pub format: u32,
    /// The release that wrote it.
    pub loopscope: String,
    pub name: String,
    #[serde(default, deserialize_with = "crate::secrets::stored::text")]
    pub comments: Option<String>,
    /// Whether an experiment of this name may go on in it.
    pub resumable: bool,
    pub weak: bool,
    /// Whether it is shown as its only run, not as a comparison.
    pub single_run: bool,
    /// The runs that each variant should have.
    pub repeats: usize,
    /// An index into `variants`.
    pub reference: usize,
    pub variants: Vec<StoredVariant>,
    /// Results of earlier definitions. They are never shown, and only `--replace` removes them.
    pub set_aside: Vec<StoredVariant>,
    /// Other files that loopscope wrote in the set, relative to it.
    pub exports: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StoredVariant {
    pub name: String,
    /// Under `runs/`. Its repeats are the folders 1 to `finished` in it, and the next may hold an unfinished one.
    pub folder: String,
    pub finished: usize,
    pub asked_workers: Option<usize>,
    /// The command that built it, with its secrets masked.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "crate::secrets::stored::text")]
    pub build: Option<String>,
    /// A digest of all that decides how it is built and run. Not the text: an environment can hold secrets.
    pub definition: String,
    /// The same of its run alone.
    pub launch: String,
    /// The build id or digest of each file of code that its first repeat loaded, by path.
    pub binaries: BTreeMap<String, String>,
    /// Whether binding its threads did harm, and was given up.
    pub unbound: bool,
    pub failure: Option<String>,
    pub notes: BTreeSet<String>,
}

impl SetManifest {
    pub fn new(name: &str, repeats: usize) -> Self {
        let loopscope = env!("CARGO_PKG_VERSION").to_owned();
        Self { format: SET_FORMAT, loopscope, name: name.to_owned(), repeats, ..Self::default() }
    }

    /// A folder for a variant's runs that no other has, even where names ignore case.
    pub fn free_folder(&self, name: &str) -> String {
        let stem = folder_name(name).replace(|c: char| !c.is_ascii(), "_");
        let stem = Some(stem.trim_start_matches(['.', '-'])).filter(|stem| !stem.is_empty()).unwrap_or("run");
        let is_free = |folder: &String| !self.all().any(|variant| variant.folder.eq_ignore_ascii_case(folder));
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        [stem.to_owned()].into_iter().chain(numbered).find(is_free).unwrap_or_default()
    }

    fn all(&self) -> impl Iterator<Item = &StoredVariant> {
        self.variants.iter().chain(&self.set_aside)
    }
}

#[derive(Clone, Debug)]
pub struct SetDirectory {
    path: PathBuf,
}

impl SetDirectory {
    pub fn is_at(path: &Path) -> bool {
        path.join(MANIFEST).exists()
    }

    pub fn open(path: &Path) -> Result<(Self, SetManifest), StoreError> {
        let file = path.join(MANIFEST);
        let manifest: SetManifest = files::read_manifest(&file, SET_FORMAT)?;
        // `--replace` removes what the manifest lists, and a set may have come from anywhere.
        let is_inside = |name: &String| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        if !manifest.all().map(|variant| &variant.folder).chain(&manifest.exports).all(is_inside) {
            return Err(StoreError::damaged(&file, "it names a path outside the set"));
        }
        if manifest.reference >= manifest.variants.len() || manifest.all().any(|v| v.finished > MOST_REPEATS) {
            return Err(StoreError::damaged(&file, "it refers to a run that the set does not have"));
        }
        Ok((Self { path: path.to_owned() }, manifest))
    }

    /// `repeat` counts from 1.
    pub fn run(&self, variant: &StoredVariant, repeat: usize) -> PathBuf {
        self.path.join(run_folder(variant, repeat))
    }

    pub fn finished_runs(&self, variant: &StoredVariant) -> Vec<PathBuf> {
        (1..=variant.finished).map(|repeat| self.run(variant, repeat)).collect()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn page(&self) -> PathBuf {
        self.path.join(files::PAGE)
    }

    /// Whether writing to `path` would destroy a part of the set.
    pub fn needs(&self, path: &Path) -> bool {
        let Ok(path) = path.canonicalize() else { return false };
        let is_in_a_run = path.ancestors().any(|folder| RunDirectory::open(folder).is_ok_and(|run| run.0.needs(&path)));
        is_in_a_run || self.path.join(MANIFEST).canonicalize().is_ok_and(|manifest| manifest == path)
    }

    /// The set's own files that may be there, by their paths inside it. The manifest is the last.
    pub(super) fn own_files(&self, manifest: &SetManifest) -> Vec<PathBuf> {
        let runs = manifest.all().flat_map(|variant| (1..=variant.finished + 1).map(|n| run_folder(variant, n)));
        let of_runs = runs.flat_map(|run| {
            let files = RunDirectory::open(&self.path.join(&run)).map(|(directory, _)| directory.own_files());
            files.into_iter().flatten().chain([LOCK.into()]).map(move |name| run.join(name))
        });
        let all = of_runs.chain(manifest.exports.iter().map(PathBuf::from));
        let inside = all.filter(|name| !name.parent().is_some_and(|folder| self.leaves_by_a_link(folder)));
        inside.chain([files::PAGE, MANIFEST].map(PathBuf::from)).collect()
    }

    fn leaves_by_a_link(&self, inner: &Path) -> bool {
        inner.ancestors().any(|part| !part.as_os_str().is_empty() && self.path.join(part).is_symlink())
    }
}

fn run_folder(variant: &StoredVariant, repeat: usize) -> PathBuf {
    Path::new(RUNS).join(&variant.folder).join(repeat.to_string())
}

/// The right to write a set. As with a [`Claim`], nothing in the folder changes until the first [`SetWriter::save`].
pub struct SetWriter {
    pub manifest: SetManifest,
    pub directory: SetDirectory,
    claim: Claim,
    /// Whether what the folder held has made room, or is this set.
    has_begun: bool,
}

impl SetWriter {
    pub fn new(claim: Claim, manifest: SetManifest) -> Result<Self, StoreError> {
        Ok(Self { manifest, directory: SetDirectory { path: claim.path().to_owned() }, claim, has_begun: false })
    }

    pub fn resume(path: &Path) -> Result<Self, StoreError> {
        let claim = Claim::of_existing(path)?;
        let (directory, manifest) = SetDirectory::open(path)?;
        Ok(Self { manifest, directory, claim, has_begun: true })
    }

    pub fn save(&mut self) -> Result<(), StoreError> {
        if !self.has_begun {
            self.claim.make_room()?;
        }
        self.has_begun = true;
        files::write_json(&self.directory.path.join(MANIFEST), &self.manifest)
    }

    /// Saves a set that has begun, and gives up what it replaces, unless it `was_stopped` before it had a run.
    pub fn finish(&mut self, was_stopped: bool) -> Result<(), StoreError> {
        let is_empty = self.manifest.variants.iter().all(|variant| variant.finished == 0);
        if !self.has_begun || was_stopped && is_empty && Replacement::unfinished(self.claim.path()).is_some() {
            return Ok(());
        }
        self.save()?;
        self.claim.commit()
    }

    /// For a variant's next repeat. The manifest lists a folder before anything is in it, and a page that is older
    /// than a run is not left to be taken for the result.
    pub fn claim_next(&mut self, variant: usize) -> Result<Claim, StoreError> {
        self.save()?;
        files::remove(&self.directory.page())?;
        let variant = &self.manifest.variants[variant];
        Claim::new(&self.directory.run(variant, variant.finished + 1), true)
    }

    /// Adds a copy of a stored run as a variant's next repeat.
    pub fn adopt(&mut self, variant: usize, run: &Path) -> Result<(), StoreError> {
        RunDirectory::open(run)?.0.copy_to(self.claim_next(variant)?)?;
        self.manifest.variants[variant].finished += 1;
        self.save()
    }

    pub fn write_page(&self, html: &[u8]) -> Result<(), StoreError> {
        files::write(&self.directory.page(), html)
    }

    pub fn export(&mut self, name: &str, bytes: &[u8]) -> Result<(), StoreError> {
        if self.manifest.exports.insert(name.to_owned()) {
            self.save()?;
        }
        let path = self.directory.path.join(name);
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).map_err(StoreError::io("create", folder))?;
        }
        files::write(&path, bytes)
    }
}
