//! A set of runs: a manifest, and an ordinary run directory for each variant and repeat.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, TryLockError};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Claim, RunDirectory, StoreError, files, folder_name};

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
        is_in_a_run || self.path.join(MANIFEST).canonicalize().is_ok_and(|own| own == path)
    }

    pub(super) fn is_being_written(path: &Path) -> bool {
        File::open(path).is_ok_and(|folder| matches!(folder.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Removes the set's own files, and no others. The manifest goes last, so that a removal can be taken up again.
    pub(super) fn clear(&self, manifest: &SetManifest) -> Result<(), StoreError> {
        let runs = manifest.all().flat_map(|variant| (1..=variant.finished + 1).map(|n| run_folder(variant, n)));
        for run in runs.filter(|run| !self.leaves_by_a_link(run)) {
            if let Ok((directory, _)) = RunDirectory::open(&self.path.join(&run)) {
                directory.clear()?;
            }
            files::prune(&self.path, &run);
        }
        for export in &manifest.exports {
            let folder = Path::new(export).parent().unwrap_or("".as_ref());
            if !self.leaves_by_a_link(folder) {
                files::remove(&self.path.join(export))?;
                files::prune(&self.path, folder);
            }
        }
        files::remove(&self.page())?;
        files::remove(&self.path.join(MANIFEST))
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
    /// Until what the folder held has made room.
    claim: Option<Claim>,
    /// The kernel drops its lock when the writer dies, however it dies.
    _folder: File,
}

impl SetWriter {
    pub fn new(claim: Claim, manifest: SetManifest) -> Result<Self, StoreError> {
        let directory = SetDirectory { path: claim.path().to_owned() };
        Ok(Self { manifest, _folder: lock(&directory.path)?, directory, claim: Some(claim) })
    }

    pub fn resume(path: &Path) -> Result<Self, StoreError> {
        let folder = lock(path)?;
        let (directory, manifest) = SetDirectory::open(path)?;
        Ok(Self { manifest, directory, claim: None, _folder: folder })
    }

    pub fn has_begun(&self) -> bool {
        self.claim.is_none()
    }

    pub fn save(&mut self) -> Result<(), StoreError> {
        if let Some(claim) = &self.claim {
            claim.make_room()?;
        }
        files::write_json(&self.directory.path.join(MANIFEST), &self.manifest)?;
        self.claim = None;
        Ok(())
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

fn lock(path: &Path) -> Result<File, StoreError> {
    let folder = File::open(path).map_err(StoreError::io("open", path))?;
    match folder.try_lock() {
        Err(TryLockError::WouldBlock) => Err(StoreError::Busy(path.to_owned())),
        // Some cluster file systems have no locks.
        _ => Ok(folder),
    }
}
