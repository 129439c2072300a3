//! What stops a file from being read at all, and what only costs part of it.

use serde::{Deserialize, Serialize};

use super::Language;

/// Why a file has no code to analyse. The text follows the file's name and a colon.
#[derive(Debug, thiserror::Error)]
pub enum BinaryError {
    #[error("cannot read it: {0}")]
    Unreadable(std::io::Error),
    #[error("it is a directory, not a program or library")]
    Directory,
    #[error("it is not a regular file")]
    NotAFile,
    #[error("it is empty")]
    Empty,
    #[error("it is a script, not an ELF file; name the program or library that it runs")]
    Script,
    #[error("it is a static archive; link it into a program or shared library first")]
    Archive,
    #[error("it is a relocatable object; link it into a program or shared library first")]
    Relocatable,
    #[error("it is a core dump; name the program that it came from")]
    CoreDump,
    #[error("it is not an ELF file")]
    NotElf,
    #[error("it is a 32-bit ELF file; only x86-64 and AArch64 are supported")]
    ThirtyTwoBit,
    #[error("it is built for {0}; only x86-64 and AArch64 are supported")]
    OtherArchitecture(String),
    #[error("it holds no machine code; if it is a separate debug file, name the program that it belongs to")]
    NoCode,
    #[error("it is truncated: its headers describe {needed} bytes, and it has {length}")]
    Truncated { needed: u64, length: u64 },
    #[error("it is corrupt: {0}")]
    Corrupt(String),
}

/// Something that a module's analysis had to do without. The text follows the module's name and a colon.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum Gap {
    #[error("it has no debug information, so its loops have no source lines; build it with -g")]
    NoDebugInfo,
    /// The same for a language whose compiler has no `-g`.
    #[error("it has no debug information, so its loops have no source lines; {}", .0.how_to_get_lines())]
    NoDebugInfoIn(Language),
    #[error("debuginfod gave no debug file for it ({0}); check DEBUGINFOD_URLS, or unset it")]
    NotDownloaded(String),
    #[error("it is stripped, so some functions go by their address; use a build that keeps its symbols")]
    NoSymbols,
    #[error(
        "its debug file {0} was not found, so its loops have no source lines; install its debug package, or pass \
         the file's folder to --debug-dir"
    )]
    MissingDebugFile(String),
    #[error("{0} belongs to another build and was not used; pass the folder of this build's file to --debug-dir")]
    ForeignDebugFile(String),
    #[error("{0} was not found, so inlined functions and compiler options are unknown; pass its folder to --debug-dir")]
    MissingDwo(String),
    #[error(
        "its shared debug file {0} was not found, so some inlined functions have no name; pass the file's folder \
         to --debug-dir"
    )]
    MissingSupplement(String),
    #[error("part of it is corrupt and was skipped ({0}); rebuild or reinstall it")]
    Corrupt(String),
}

impl Gap {
    /// If it is that the module has no debug information: the language, as far as the remedy depends on it.
    pub fn without_debug_info(&self) -> Option<Language> {
        match self {
            Self::NoDebugInfo => Some(Language::Unknown),
            Self::NoDebugInfoIn(language) => Some(*language),
            _ => None,
        }
    }
}
