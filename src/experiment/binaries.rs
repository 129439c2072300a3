//! Which build of each file a variant ran, and which input it read, so that the results of two are never taken for
//! repeats of one.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use md5::{Digest, Md5};

use super::variant::Variant;
use crate::binary;
use crate::store::{FileStamp, ModuleKind, Recording};

pub type Binaries = BTreeMap<String, String>;

/// A larger file is known by its size and time, since reading it could take longer than the run.
const MOST_READ_BYTES: u64 = 64 << 20;

/// The files that a variant's command names, as they are before it runs.
pub struct NamedFiles(Vec<(PathBuf, FileStamp)>);

impl NamedFiles {
    pub fn of(variant: &Variant) -> Self {
        let (words, folder) = (variant.words(), variant.program.working_directory());
        let values = variant.program.environment.values().flatten();
        // As in `--input=FILE` and `<FILE`.
        let names = words.iter().chain(values).flat_map(|word| word.split(['=', '<', ';', ',']).chain([word.as_str()]));
        let paths = names.filter_map(|name| folder.join(name).canonicalize().ok());
        Self(paths.filter_map(|path| stamp(&path).map(|stamp| (path, stamp))).collect())
    }

    /// Those that the run did not write: its scripts and inputs.
    pub fn unchanged(self) -> Binaries {
        let same = self.0.into_iter().filter(|(path, before)| stamp(path) == Some(*before));
        same.filter_map(|(path, _)| Some((path.to_str()?.to_owned(), identity(&path)?))).collect()
    }
}

/// Of a regular file with content. Those under `/proc` have none.
fn stamp(path: &Path) -> Option<FileStamp> {
    path.metadata().ok().filter(|found| found.is_file() && found.len() > 0).map(|found| FileStamp::of(&found))
}

/// Files that are gone by the end of the run, as a JIT compiler's are, tell nothing.
pub fn of(recording: &Recording) -> Binaries {
    let files = recording.modules.iter().filter(|m| matches!(m.kind, ModuleKind::Executable | ModuleKind::Library));
    files.filter_map(|module| Some((module.path().to_str()?.to_owned(), identity(module.path())?))).collect()
}

/// The first that is no longer the build that ran.
pub fn changed_on_disk(binaries: &Binaries) -> Option<&String> {
    binaries.iter().find(|(path, ran)| identity(Path::new(path)).as_ref() != Some(ran)).map(|(path, _)| path)
}

/// The first path that is another build in each.
pub fn conflict<'a>(one: &'a Binaries, other: &Binaries) -> Option<&'a String> {
    one.iter().find(|(path, ran)| other.get(*path).is_some_and(|other| other != *ran)).map(|(path, _)| path)
}

/// If possible not the file's time, which the same build made again would change.
fn identity(path: &Path) -> Option<String> {
    let file = Some(path).filter(|path| path.is_file()).and_then(|path| File::open(path).ok())?;
    binary::build_id(&file).map(|id| hex(&id)).or_else(|| match stamp(path) {
        Some(FileStamp { bytes, modified_ns }) if bytes > MOST_READ_BYTES => Some(format!("{bytes} {modified_ns}")),
        _ => Some(digest(&std::fs::read(path).ok()?)),
    })
}

pub fn digest(bytes: &[u8]) -> String {
    hex(&Md5::digest(bytes))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
