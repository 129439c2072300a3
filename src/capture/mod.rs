//! Copies the sampled code and its source out of their files, so that a run stands alone.

mod loop_ids;
mod sources;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::binary::{self, DebugSearch, Detail, FileOffset, Module};
use crate::store::{FileStamp, KeptModule, ModuleKind, ModuleRecord, Recording};

pub use loop_ids::loops_before;
pub use sources::{SourceMap, add_sources};

/// The code of every sampled module. `open` has the files that were held since they were mapped, by module.
pub fn sampled_code(
    recording: &Recording,
    open: &FxHashMap<u32, File>,
    search: &DebugSearch,
) -> BTreeMap<u32, KeptModule> {
    let mut offsets: BTreeMap<u32, BTreeSet<FileOffset>> = BTreeMap::new();
    for site in &recording.sites {
        offsets.entry(site.module).or_default().insert(site.offset);
    }
    let ticks = recording.ticks_by_module();
    let all_ticks: u64 = ticks.iter().sum();
    let keep = |(number, offsets): (u32, BTreeSet<FileOffset>)| {
        let record = &recording.modules[number as usize];
        let module = match record.kind {
            ModuleKind::Vdso | ModuleKind::Jit => {
                Some(Module::from_bytes(record.image.as_ref()?.to_vec(), &record.name()))
            }
            ModuleKind::Executable | ModuleKind::Library => open_unchanged(record, open.get(&number), search),
            ModuleKind::Anonymous | ModuleKind::Kernel | ModuleKind::Unknown => return None,
        };
        let detail = detail(record, ticks[number as usize], all_ticks);
        Some(match module {
            Some(Ok(module)) => (number, KeptModule::Code(module.extract(&Vec::from_iter(offsets), detail))),
            Some(Err(cause)) => (number, KeptModule::Unreadable(cause.to_string())),
            None => (number, KeptModule::Gone),
        })
    };
    offsets.into_par_iter().filter_map(keep).collect()
}

/// Unpacking the C library's debug information takes longer than all the rest of a small report.
fn detail(record: &ModuleRecord, ticks: u64, all_ticks: u64) -> Detail {
    let of_the_system = ["/usr/lib", "/usr/lib64", "/lib", "/lib64"].iter().any(|root| record.path().starts_with(root));
    let cold = ticks < 50 || ticks * 100 < all_ticks;
    if record.kind == ModuleKind::Library && of_the_system && cold { Detail::SymbolsOnly } else { Detail::Lines }
}

/// `None` unless the file still is the build that ran.
fn open_unchanged(
    record: &ModuleRecord,
    held: Option<&File>,
    search: &DebugSearch,
) -> Option<Result<Module, binary::BinaryError>> {
    let unchanged = |file: &&File| match &record.build_id {
        Some(id) => binary::build_id(file).is_some_and(|found| found == **id),
        None => file.metadata().is_ok_and(|metadata| record.stamp == Some(FileStamp::of(&metadata))),
    };
    let by_path = Some(record.path()).filter(|path| path.is_file()).and_then(|path| File::open(path).ok());
    let file = [held, by_path.as_ref()].into_iter().flatten().find(unchanged)?;
    Some(Module::open(file, record.path(), search))
}
