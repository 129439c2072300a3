//! Which module of one run is which of another.

use rustc_hash::FxHashMap;

use crate::profile::Profile;
use crate::store::{ModuleKind, ModuleRecord};

#[derive(Clone, Copy)]
pub struct Identity {
    /// The same for every build and version of it.
    pub library: u32,
    /// The same only for the same code at the same addresses.
    pub build: u32,
}

/// For each run, for each of its functions.
pub fn identities(profiles: &[&Profile]) -> Vec<Vec<Identity>> {
    let is_in_every_run = |name: &str| {
        profiles.iter().all(|profile| profile.run.recording.modules.iter().any(|module| module.name() == name))
    };
    let library = |module: &ModuleRecord| match (module.kind, module.name()) {
        (ModuleKind::Library, name) => without_version(&name).to_owned(),
        // Builds of one program are often named after their compiler.
        (ModuleKind::Executable, name) if !is_in_every_run(&name) => String::new(),
        (_, name) => name,
    };
    let (mut libraries, mut builds) = (FxHashMap::default(), FxHashMap::default());
    let mut identify = |run: usize, module: Option<&ModuleRecord>| {
        let build = match module {
            Some(ModuleRecord { build_id: Some(bytes), .. } | ModuleRecord { image: Some(bytes), .. }) => {
                (bytes.to_vec(), 0, 0)
            }
            Some(ModuleRecord { path, stamp: Some(stamp), .. }) => (path.to_vec(), stamp.bytes, stamp.modified_ns),
            _ => (module.map(|module| module.path.to_vec()).unwrap_or_default(), u64::MAX, run as i64),
        };
        let (new_library, new_build) = (libraries.len() as u32, builds.len() as u32);
        Identity {
            library: *libraries.entry(module.map(library)).or_insert(new_library),
            build: *builds.entry(build).or_insert(new_build),
        }
    };
    let of_run = |(run, profile): (usize, &&Profile)| {
        let mut known: FxHashMap<Option<*const ModuleRecord>, Identity> = FxHashMap::default();
        let modules = profile.functions.iter().map(|function| function.module);
        modules
            .map(|module| *known.entry(module.map(std::ptr::from_ref)).or_insert_with(|| identify(run, module)))
            .collect()
    };
    profiles.iter().enumerate().map(of_run).collect()
}

/// Also without the hash that a Python wheel adds.
fn without_version(file_name: &str) -> &str {
    let is_tag = |tag: &str| {
        let is_version = tag.trim_start_matches(['r', 'v']).chars().all(|c| c.is_ascii_digit() || c == '.');
        tag.contains(|c: char| c.is_ascii_digit())
            && (is_version || (tag.len() >= 8 && tag.chars().all(|c| c.is_ascii_hexdigit())))
    };
    let mut stem = file_name.split_once(".so").map_or(file_name, |(stem, _)| stem);
    while let Some((bare, _)) = stem.rsplit_once('-').filter(|(_, tag)| is_tag(tag)) {
        stem = bare;
    }
    stem
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_known_without_its_version() {
        let names =
            ["libm.so.6", "libm-2.31.so", "libopenblasp-r0.3.21.so", "libgomp-a34b3233.so.1.0.0", "libggml-cpu.so"];
        assert_eq!(names.map(without_version), ["libm", "libm", "libopenblasp", "libgomp", "libggml-cpu"]);
        assert_eq!(["libggml-cpu-sse42.so", "libfftw3.so.3"].map(without_version), ["libggml-cpu-sse42", "libfftw3"]);
    }
}
