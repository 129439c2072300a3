//! The sampled code and its source: what lets a run open after the binary has gone.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::binary::ModuleCode;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Code {
    /// By the module's number in the recording. Only sampled modules that have a file or an image are here.
    pub modules: BTreeMap<u32, KeptModule>,
    /// By the path in the debug information.
    pub sources: BTreeMap<String, Source>,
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
