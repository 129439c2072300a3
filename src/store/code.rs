//! The sampled code and its source: what lets a run open after the binary has gone.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::{StoreError, files};
use crate::binary::{ElfAddress, ModuleCode};
use crate::secrets;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Code {
    /// By the module's number in the recording. Only sampled modules that have a file or an image are here.
    pub modules: BTreeMap<u32, KeptModule>,
    /// By the path in the debug information.
    pub sources: BTreeMap<String, Source>,
    /// By a file's path and a function's entry, how many of the file's loops come before the function's. Empty unless
    /// the run's loops go by their ids in their files.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub loops_before: BTreeMap<String, BTreeMap<ElfAddress, usize>>,
}

impl Code {
    /// `None` if there is no such file. Its compiler flags may have been stored with their secrets.
    pub(super) fn read(path: &Path) -> Result<Option<Self>, StoreError> {
        let Some(mut code) = files::read_frame::<Self>(path)? else { return Ok(None) };
        let mut masked: FxHashMap<Arc<str>, Arc<str>> = FxHashMap::default();
        for module in code.modules.values_mut() {
            let KeptModule::Code(module) = module else { continue };
            for options in module.functions.iter_mut().filter_map(|function| function.debug.as_mut()?.options_mut()) {
                *options = masked.entry(options.clone()).or_insert_with(|| secrets::mask_text(options).into()).clone();
            }
        }
        Ok(Some(code))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum KeptModule {
    Code(ModuleCode),
    /// The file was deleted or rebuilt before its code could be kept.
    Gone,
    Unreadable(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Source {
    Text(SourceText),
    Missing,
    TooLarge,
    /// Its checksum is not the one that the compiler recorded.
    Changed,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SourceText {
    pub bytes: ByteBuf,
    /// It was saved after the binary was built, and no checksum says that it is still the same.
    pub newer_than_binary: bool,
}

impl SourceText {
    pub fn text(&self) -> Cow<'_, str> {
        encoding_rs::UTF_8.decode(&self.bytes).0
    }
}
