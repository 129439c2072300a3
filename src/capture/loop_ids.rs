//! Where the sampled functions' loops stand among all the loops of their files.

use std::collections::BTreeMap;
use std::fs::File;

use rustc_hash::FxHashMap;

use crate::binary::{DebugSearch, ElfAddress};
use crate::store::{Code, KeptModule, ModuleKind, Recording};

/// It reads every function of a file, so it leaves out the libraries that have under 1 % of the samples.
pub fn loops_before(
    code: &Code,
    recording: &Recording,
    open: &FxHashMap<u32, File>,
    search: &DebugSearch,
) -> BTreeMap<String, BTreeMap<ElfAddress, usize>> {
    let ticks = recording.ticks_by_module();
    let of_module = |(&number, kept): (&u32, &KeptModule)| {
        let (record, is_hot) =
            (&recording.modules[number as usize], 100 * ticks[number as usize] >= ticks.iter().sum());
        let KeptModule::Code(kept) = kept else { return None };
        if !(record.kind == ModuleKind::Library && is_hot
            || record.kind == ModuleKind::Executable && ticks[number as usize] > 0)
        {
            return None;
        }
        let (all, _) = super::open_unchanged(record, open.get(&number), search)?.ok()?.loops_before();
        let sampled = kept.functions.iter().filter_map(|own| Some((own.code.entry, *all.get(&own.code.entry)?)));
        Some((record.path().to_string_lossy().into(), sampled.collect()))
    };
    code.modules.iter().filter_map(of_module).collect()
}
