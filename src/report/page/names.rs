//! What the page calls a function, wherever it shows one: by its short name, unless another function has that too.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::profile::{Function, Loop};

/// The short names that stand for several full ones, as that of a template does.
pub struct Names<'a>(FxHashSet<&'a str>);

impl<'a> Names<'a> {
    pub fn of(shown: &[(usize, &'a Function)]) -> Self {
        let functions = shown.iter().map(|(_, function)| (&function.short_name, &function.name));
        let sources = shown.iter().flat_map(|(_, function)| &function.loops).flat_map(|found| &found.shape.source);
        let mut first = FxHashMap::default();
        let all = functions.chain(sources.map(|source| (&source.owner, &source.full_owner)));
        Self(
            all.filter(|&(short, full)| *first.entry(short).or_insert(full) != full)
                .map(|(short, _)| &**short)
                .collect(),
        )
    }

    pub fn function<'f>(&self, function: &'f Function) -> &'f str {
        self.choose(&function.short_name, &function.name)
    }

    /// The source function that holds a loop with lines.
    pub fn owner<'f>(&self, found: &'f Loop) -> Option<&'f str> {
        found.shape.source.as_ref().map(|source| self.choose(&source.owner, &source.full_owner))
    }

    fn choose<'f>(&self, short: &'f str, full: &'f str) -> &'f str {
        if self.0.contains(short) { full } else { short }
    }
}
