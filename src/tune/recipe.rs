//! A set of changes to how a program is built and run.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

/// In place of a file's name.
pub const THE_LINK: &str = "the link";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    /// For C and for C++, in place of the build's own.
    Compiler(String, String),
    /// After the build's own. They are words of the shell.
    Flags(&'static str, Files),
    /// The flags of a profile-guided build.
    Guided(&'static str, Files),
    /// With what they are for, as a clause.
    Variables(Vec<(&'static str, String)>, &'static str),
    /// A copy of a source file is compiled in its place.
    Patched { original: PathBuf, copy: PathBuf, name: String },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Files {
    /// With the link.
    All,
    /// By their base names.
    Only(BTreeSet<String>),
}

/// Later flags override earlier ones.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Recipe(pub Vec<Change>);

impl fmt::Display for Files {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::All => out.write_str("all files"),
            Self::Only(names) => out.write_str(&Vec::from_iter(names.iter().cloned()).join(", ")),
        }
    }
}

impl Files {
    pub fn has(&self, name: &str) -> bool {
        !matches!(self, Self::Only(names) if !names.contains(name))
    }
}

impl Change {
    /// A sentence.
    pub fn advice(&self) -> String {
        match self {
            Self::Compiler(c, cpp) => format!("Build C with {c}, and C++ with {cpp}."),
            Self::Flags(flags, Files::All) => format!("Add {flags} to the flags of all files and of the link."),
            Self::Flags(flags, files) => format!("Add {flags} to the flags of {files} only."),
            Self::Guided(_, files) => format!(
                "Make a profile-guided build of {files}: build with -fprofile-generate, run it, and build again with \
                 -fprofile-use. with-best has such a profile, which fits until the sources change."
            ),
            Self::Variables(_, purpose) => format!("Run with {}, {purpose}.", Recipe(vec![self.clone()]).name()),
            Self::Patched { name, .. } => format!("Add {name}."),
        }
    }

    pub fn has_flags(&self, wanted: &str) -> bool {
        matches!(self, Self::Flags(flags, _) if *flags == wanted)
    }

    /// What it is, and for which files.
    fn words(&self) -> (String, Option<&Files>) {
        match self {
            Self::Compiler(c, _) => (c.clone(), None),
            Self::Flags(flags, files) => ((*flags).to_owned(), Some(files)),
            Self::Guided(_, files) => ("-fprofile-use".to_owned(), Some(files)),
            Self::Variables(all, _) => {
                (Vec::from_iter(all.iter().map(|(name, value)| format!("{name}={value}"))).join(" "), None)
            }
            Self::Patched { name, .. } => (name.clone(), None),
        }
    }
}

impl Recipe {
    /// With these changes too. One that has the flags, the variables or the file of an earlier change takes its place.
    pub fn with(&self, changes: &[Change]) -> Self {
        let mut all = self.0.clone();
        for change in changes {
            let is_same = |other: &&mut Change| match (&**other, change) {
                (Change::Flags(a, _), Change::Flags(b, _)) => a == b,
                (Change::Variables(a, _), Change::Variables(b, _)) => a[0].0 == b[0].0,
                (Change::Patched { original: a, .. }, Change::Patched { original: b, .. }) => a == b,
                (Change::Compiler(..), Change::Compiler(..)) => true,
                (a, b) => a == b,
            };
            match all.iter_mut().find(is_same) {
                Some(earlier) => *earlier = change.clone(),
                None => all.push(change.clone()),
            }
        }
        Self(all)
    }

    pub fn without(&self, change: &Change) -> Self {
        Self(self.0.iter().filter(|other| *other != change).cloned().collect())
    }

    pub fn files_with(&self, wanted: &str) -> Option<&Files> {
        self.0.iter().find_map(|change| match change {
            Change::Flags(flags, files) if *flags == wanted => Some(files),
            _ => None,
        })
    }

    pub fn variables(&self) -> impl Iterator<Item = &(&'static str, String)> {
        self.0.iter().flat_map(|change| if let Change::Variables(all, _) = change { &all[..] } else { &[] })
    }

    /// The part of it that needs a build.
    pub fn of_the_build(&self) -> Self {
        Self(self.0.iter().filter(|change| !matches!(change, Change::Variables(..))).cloned().collect())
    }

    /// The other part.
    pub fn of_the_run(&self) -> Self {
        Self(self.0.iter().filter(|change| matches!(change, Change::Variables(..))).cloned().collect())
    }

    pub fn changes_the_build(&self) -> bool {
        !self.of_the_build().0.is_empty()
    }

    /// As "-O3 -march=native for a.c, b.c; clang".
    pub fn name(&self) -> String {
        let words = Vec::from_iter(self.0.iter().map(Change::words));
        let groups = words.chunk_by(|a, b| a.1.is_some() && a.1 == b.1).map(|group| {
            let what = Vec::from_iter(group.iter().map(|(what, _)| what.as_str())).join(" ");
            match group[0].1 {
                Some(files @ Files::Only(_)) => format!("{what} for {files}"),
                _ => what,
            }
        });
        groups.reduce(|first, second| format!("{first}; {second}")).unwrap_or("as it is".to_owned())
    }
}
