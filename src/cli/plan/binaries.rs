//! Which build of each file a variant ran, so that the results of two builds are never taken for repeats of one.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use md5::{Digest, Md5};

use crate::binary;
use crate::store::{ModuleKind, Recording};

pub type Binaries = BTreeMap<String, String>;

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

/// Not the file's time, which the same build made again would change.
fn identity(path: &Path) -> Option<String> {
    let file = Some(path).filter(|path| path.is_file()).and_then(|path| File::open(path).ok())?;
    binary::build_id(&file).map(|id| hex(&id)).or_else(|| Some(digest(&std::fs::read(path).ok()?)))
}

pub fn digest(bytes: &[u8]) -> String {
    hex(&Md5::digest(bytes))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
