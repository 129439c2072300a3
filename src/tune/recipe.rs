//! A set of changes to how a program is built and run.

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    /// For C and for C++, in place of the build's own.
    Compiler(String, String),
    /// After the build's own, for the source files of these base names, or for all.
    Flags(&'static str, Option<Vec<String>>),
    /// With what they are for, as a clause.
    Variables(&'static [(&'static str, &'static str)], &'static str),
}

/// Later flags override earlier ones.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Recipe(pub Vec<Change>);

impl Change {
    pub fn name(&self) -> String {
        match self {
            Self::Compiler(c, _) => c.clone(),
            Self::Flags(flags, None) => (*flags).to_owned(),
            Self::Flags(flags, Some(files)) => format!("{flags} for {}", files.join(", ")),
            Self::Variables(variables, _) => {
                Vec::from_iter(variables.iter().map(|(name, value)| format!("{name}={value}"))).join(" ")
            }
        }
    }

    /// A sentence.
    pub fn advice(&self) -> String {
        match self {
            Self::Compiler(c, cpp) => format!("Build C with {c}, and C++ with {cpp}."),
            Self::Flags(flags, None) => format!("Add {flags} to the compiler's flags."),
            Self::Flags(flags, Some(files)) => format!("Add {flags} to the flags of {} only.", files.join(", ")),
            Self::Variables(_, purpose) => format!("Run with {}, {purpose}.", self.name()),
        }
    }
}

impl Recipe {
    /// With these changes too. One that has the flags of an earlier change takes its place.
    pub fn with(&self, changes: &[Change]) -> Self {
        let mut all = self.0.clone();
        for change in changes {
            let is_same = |other: &&mut Change| match (&**other, change) {
                (Change::Flags(a, _), Change::Flags(b, _)) => a == b,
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

    /// The part of it that needs a build.
    pub fn of_the_build(&self) -> Self {
        Self(self.0.iter().filter(|change| !matches!(change, Change::Variables(..))).cloned().collect())
    }

    pub fn changes_the_build(&self) -> bool {
        !self.of_the_build().0.is_empty()
    }

    pub fn name(&self) -> String {
        match self.0.is_empty() {
            true => "as it is".to_owned(),
            false => Vec::from_iter(self.0.iter().map(Change::name)).join("; "),
        }
    }
}
