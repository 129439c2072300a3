//! The source files of the sampled functions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use md5::{Digest, Md5};
use serde_bytes::ByteBuf;

use crate::binary::SourcePath;
use crate::store::{Code, FileStamp, KeptModule, Recording, Source, SourceText};

/// SQLite's amalgamation has 9 MB.
const LARGEST_SOURCE_BYTES: u64 = 16 << 20;

/// Sources that were compiled under `old` are now under `new`.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct SourceMap {
    /// `None` for any folder of the same name as `new`.
    old: Option<PathBuf>,
    new: PathBuf,
}

impl FromStr for SourceMap {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (old, new) = text.split_once('=').ok_or("expected OLD=NEW, as in /build/src=/home/me/src")?;
        if !Path::new(new).exists() {
            return Err(format!("{new:?} does not exist"));
        }
        Ok(Self { old: Some(old.into()), new: new.into() })
    }
}

impl SourceMap {
    pub fn by_last_name(new: PathBuf) -> Self {
        Self { old: None, new }
    }

    fn places(&self, compiled: &Path) -> Vec<PathBuf> {
        let is_old = |folder: &&Path| match &self.old {
            Some(old) => folder == old,
            None => folder.file_name() == self.new.file_name(),
        };
        compiled
            .ancestors()
            .filter(is_old)
            .filter_map(|old| Some(self.new.join(compiled.strip_prefix(old).ok()?)))
            .collect()
    }
}

/// Reads the sources that `code` does not hold yet: through `maps`, and with `in_place` also where they were compiled.
pub fn add_sources(code: &mut Code, recording: &Recording, maps: &[SourceMap], in_place: bool) {
    let mut wanted: BTreeMap<String, (&SourcePath, Option<FileStamp>)> = BTreeMap::new();
    for (&number, module) in &code.modules {
        let KeptModule::Code(module) = module else { continue };
        let binary = recording.modules.get(number as usize).and_then(|record| record.stamp);
        for function in &module.functions {
            // A system header is shown only for a function that is itself in one, as an instance of `std::sort` is.
            let declared_in = function.declaration().map(|declaration| declaration.file);
            let in_system = function.source_files().any(|file| file.is_system() && Some(file.display()) == declared_in);
            for file in function.source_files().filter(|file| in_system || !file.is_system()) {
                wanted.entry(file.display().to_string()).or_insert((file, binary));
            }
        }
    }
    for (name, (file, binary)) in wanted {
        if matches!(code.sources.get(&name), Some(Source::Text(_))) {
            continue;
        }
        let compiled = file.path();
        let moved = maps.iter().flat_map(|map| map.places(compiled.as_ref()));
        // Joining an empty rest leaves a slash behind a file's name.
        let mut places = moved.map(|path| path.components().collect()).chain(in_place.then(|| compiled.to_path_buf()));
        match places.find_map(|path: PathBuf| read(&path, file.md5, binary)) {
            Some(source) => drop(code.sources.insert(name, source)),
            None => drop(code.sources.entry(name).or_insert(Source::Missing)),
        }
    }
}

fn read(path: &Path, checksum: Option<[u8; 16]>, binary: Option<FileStamp>) -> Option<Source> {
    let stamp = FileStamp::of(&path.metadata().ok().filter(|metadata| metadata.is_file())?);
    if stamp.bytes > LARGEST_SOURCE_BYTES {
        return Some(Source::TooLarge);
    }
    let bytes = std::fs::read(path).ok()?;
    if checksum.is_some_and(|checksum| Md5::digest(&bytes)[..] != checksum) {
        return Some(Source::Changed);
    }
    let newer_than_binary = checksum.is_none() && binary.is_some_and(|binary| stamp.modified_ns > binary.modified_ns);
    Some(Source::Text(SourceText { bytes: ByteBuf::from(bytes), newer_than_binary }))
}
