//! Finding the files that hold a module's debug information. Each is checked against the module's own record of it,
//! since another build's lines would be wrong without looking so.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Debuginfod;
use super::file::{ElfFile, split_c_string};
use crate::binary::Gap;

const SYSTEM_DIRECTORY: &str = "/usr/lib/debug";

#[derive(Clone, Debug, Default)]
pub struct DebugSearch {
    /// The user's own folders of debug files, searched before the usual places.
    pub directories: Vec<PathBuf>,
    pub debuginfod: Option<Debuginfod>,
}

/// The places where one module's debug files may be.
#[derive(Default)]
pub struct DebugFiles {
    pub module: PathBuf,
    directories: Vec<PathBuf>,
    debuginfod: Option<Debuginfod>,
}

impl DebugFiles {
    pub fn new(module: &Path, search: &DebugSearch) -> Self {
        let module = module.canonicalize().unwrap_or_else(|_| module.to_owned());
        let directories = search.directories.iter().cloned().chain([SYSTEM_DIRECTORY.into()]).collect();
        Self { module, directories, debuginfod: search.debuginfod.clone() }
    }

    /// The file that took a stripped module's symbols and DWARF.
    pub fn separate(&self, module: &ElfFile) -> Result<(PathBuf, ElfFile), Gap> {
        let link = debug_link(module);
        let mut candidates = self.by_build_id(module.build_id().unwrap_or_default());
        match link {
            Some((name, _)) => candidates.extend(self.by_name(name)),
            None => candidates.extend(self.by_name(&self.with_suffix(".debug"))),
        }
        // A link may give the module's own name, meant for another folder.
        candidates.retain(|path| *path != self.module);
        let missing = link.map_or(Gap::NoDebugInfo, |(name, _)| Gap::MissingDebugFile(name.display().to_string()));
        first_match(candidates, missing, |file| match (module.build_id(), file.build_id()) {
            // Tools such as dwz rewrite the file after the link's checksum was taken, but keep its build id.
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => link.is_some_and(|(_, checksum)| crc32fast::hash(file.data()) == checksum),
        })
    }

    /// From debuginfod's servers. `None` if there are none, or none that has the file.
    pub fn download(&self, id: &[u8]) -> Option<Result<(PathBuf, ElfFile), Gap>> {
        let fetched = self.debuginfod.as_ref()?.fetch(id)?;
        Some(fetched.and_then(|path| first_match(vec![path], Gap::NoDebugInfo, |_| true)))
    }

    /// The file into which dwz moved what several debug files share. `holder` is where `dwarf` was found, if it is
    /// not the module itself.
    pub fn supplement(&self, dwarf: &ElfFile, holder: Option<&Path>) -> Option<Result<ElfFile, Gap>> {
        let (name, id) = supplement_link(dwarf)?;
        let holder = holder.unwrap_or(&self.module);
        let holder = holder.canonicalize().unwrap_or_else(|_| holder.to_owned());
        let mut candidates = vec![holder.with_file_name("").join(name)];
        candidates.extend(self.by_build_id(id));
        candidates.extend(self.by_name(name.strip_prefix(SYSTEM_DIRECTORY).unwrap_or(name)));
        let missing = Gap::MissingSupplement(name.display().to_string());
        let matches = |file: &ElfFile| file.build_id() == Some(id) || debug_sup(file).is_some_and(|link| link.1 == id);
        let found =
            first_match(candidates, missing, matches).or_else(|gap| self.download(id).and_then(Result::ok).ok_or(gap));
        Some(found.map(|(_, file)| file))
    }

    /// The `.dwp` packages that may hold the module's split units, which carry ids of their own.
    pub fn packages(&self) -> Vec<ElfFile> {
        self.by_name(&self.with_suffix(".dwp")).iter().filter_map(|path| ElfFile::open(path).ok()).collect()
    }

    /// Where a `.dwo` file may be, given where and under what name the compiler wrote it.
    pub fn split_candidates(&self, compiled_in: &Path, name: &Path) -> Vec<PathBuf> {
        [compiled_in.join(name)].into_iter().chain(self.by_name(name)).collect()
    }

    fn with_suffix(&self, suffix: &str) -> PathBuf {
        let mut name = self.module.file_name().unwrap_or_default().to_owned();
        name.push(suffix);
        name.into()
    }

    fn by_build_id(&self, id: &[u8]) -> Vec<PathBuf> {
        let Some((first, rest)) = id.split_first() else { return Vec::new() };
        let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
        let installed = self.directories.iter().map(|root| root.join(format!(".build-id/{first:02x}/{rest}.debug")));
        installed.chain(self.debuginfod.iter().flat_map(|debuginfod| debuginfod.cached(id))).collect()
    }

    fn by_name(&self, name: &Path) -> Vec<PathBuf> {
        let Some(beside) = self.module.parent() else { return Vec::new() };
        let mirrored = beside.strip_prefix("/").unwrap_or(beside);
        let mut folders = vec![beside.to_owned(), beside.join(".debug")];
        folders.extend(self.directories.iter().flat_map(|root| [root.clone(), root.join(mirrored)]));
        let base = name.file_name().unwrap_or_default();
        let mut paths: Vec<PathBuf> =
            folders.iter().flat_map(|folder| [folder.join(name), folder.join(base)]).collect();
        paths.dedup();
        paths
    }
}

fn first_match(
    candidates: Vec<PathBuf>,
    missing: Gap,
    matches: impl Fn(&ElfFile) -> bool,
) -> Result<(PathBuf, ElfFile), Gap> {
    let mut gap = missing;
    for path in candidates.into_iter().filter(|path| path.is_file()) {
        gap = match ElfFile::open(&path) {
            Ok(ElfFile { damage: Some(damage), .. }) => Gap::Corrupt(format!("{}: {damage}", path.display())),
            Ok(file) if matches(&file) => return Ok((path, file)),
            Ok(_) => Gap::ForeignDebugFile(path.display().to_string()),
            Err(error) => Gap::Corrupt(format!("{}: {error}", path.display())),
        };
    }
    Err(gap)
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn debug_link(file: &ElfFile) -> Option<(&Path, u32)> {
    let (name, rest) = split_c_string(file.raw(file.section(".gnu_debuglink")?))?;
    Some((as_path(name), u32::from_le_bytes(*rest.last_chunk()?)))
}

fn supplement_link(file: &ElfFile) -> Option<(&Path, &[u8])> {
    match file.section(".gnu_debugaltlink") {
        Some(section) => split_c_string(file.raw(section)).map(|(name, id)| (as_path(name), id)),
        None => debug_sup(file).filter(|(name, _)| !name.as_os_str().is_empty()),
    }
}

/// DWARF 5's form of the link: a version, a flag, the name, and a checksum after its length.
fn debug_sup(file: &ElfFile) -> Option<(&Path, &[u8])> {
    let (name, rest) = split_c_string(file.raw(file.section(".debug_sup")?).get(3..)?)?;
    Some((as_path(name), rest.get(1..)?))
}
