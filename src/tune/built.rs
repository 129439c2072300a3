//! What one build made, by the log of `scripts/trial.bash`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Gcc,
    Clang,
    Other,
}

#[derive(Clone, Debug)]
pub struct Source {
    pub family: Family,
    pub compiler: PathBuf,
    pub path: PathBuf,
    /// The build's own, of those that bear on the code.
    pub flags: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Built {
    /// An archive of the files that it made. `None` without a build.
    pub products: Option<PathBuf>,
    /// By base name.
    pub sources: BTreeMap<String, Source>,
    /// A digest for each call of a compiler, which covers the command, the source and its headers.
    pub calls: BTreeSet<String>,
    /// A digest for each program and shared library that it made.
    pub code: Vec<Vec<u8>>,
    pub wall: Duration,
}

impl Built {
    pub fn of_log(log: &str) -> Self {
        let mut built = Self::default();
        for line in log.lines() {
            let fields = Vec::from_iter(line.split('\t'));
            built.calls.insert(fields[0].to_owned());
            let [_, family, compiler, name, path, flags] = fields[..] else { continue };
            let family = match family {
                "gcc" => Family::Gcc,
                "clang" => Family::Clang,
                _ => Family::Other,
            };
            let flags = flags.split_whitespace().map(str::to_owned).collect();
            built
                .sources
                .insert(name.to_owned(), Source { family, compiler: compiler.into(), path: path.into(), flags });
        }
        built
    }
}

impl Source {
    /// Whether it is the last of the flags that start as it does, up to a level or an `=`.
    pub fn has(&self, wanted: &str) -> bool {
        let kind = if wanted.starts_with("-O") { "-O" } else { wanted.split_inclusive('=').next().unwrap_or(wanted) };
        let given = self.flags.iter().rfind(|flag| flag.starts_with(kind));
        let is_implied = ["-O3", "-ffast-math"].contains(&wanted) && self.flags.iter().any(|flag| flag == "-Ofast");
        is_implied || given.is_some_and(|flag| flag == wanted)
    }
}

pub fn is_fortran(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, ending)| ending.starts_with(['f', 'F']))
}
