//! Which module of one run is which of another.

use rustc_hash::FxHashMap;

use crate::binary::Library;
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
        (ModuleKind::Library, name) => Library::without_version(&name).to_owned(),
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
        let mut known: FxHashMap<Option<u32>, Identity> = FxHashMap::default();
        let functions = profile.functions.iter();
        functions.map(|found| *known.entry(found.module_id).or_insert_with(|| identify(run, found.module))).collect()
    };
    profiles.iter().enumerate().map(of_run).collect()
}
