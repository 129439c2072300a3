//! Functions that share one copy of their code, because the linker or the compiler found it to be identical.
//! The symbol table shows them as it shows aliases, which are only other names of one function.

use std::collections::BTreeMap;

use super::Layout;
use super::symbols::{Kind, Symbol};
use crate::binary::Name;

impl Layout<'_> {
    /// The raw names of the other functions whose code is the one that begins at an address.
    pub fn folded_into(&self, entry: u64) -> Vec<String> {
        let aliases = self.symbols.aliases_at(entry);
        let Some(kept) = self.symbols.at(entry).filter(|_| !aliases.is_empty()) else { return Vec::new() };
        let Some(own) = self.source_function(kept, kept) else { return Vec::new() };
        let others = aliases.iter().filter_map(|alias| Some((self.source_function(alias, kept)?, alias.name())));
        let others: BTreeMap<String, &[u8]> = others.filter(|(name, _)| *name != own).collect();
        others.into_values().map(|raw| String::from_utf8_lossy(raw).into_owned()).collect()
    }

    /// A text that is the same for all symbols of one function, as for the two of a C++ constructor. `None` for a
    /// symbol that looks like an alias.
    fn source_function(&self, symbol: &Symbol, kept: &Symbol) -> Option<String> {
        if symbol.kind != Kind::Function || symbol.span.is_empty() || symbol.is_old_version() {
            return None;
        }
        let raw = String::from_utf8_lossy(symbol.name());
        let name = Name::of_source(&raw).full;
        if !raw.starts_with(&name) {
            return Some(name);
        }
        // gcc folds only a file's static functions, and GNU ld nothing.
        let could_be = self.linker_folds || symbol.is_static && symbol.object_file == kept.object_file;
        // Libraries make their aliases weak or give them reserved names, and spell a function in each of Fortran's ways.
        let plain = name.trim_end_matches('_').to_lowercase().replacen("pmpi_", "mpi_", 1);
        (could_be && !symbol.weak && !name.starts_with('_')).then_some(plain)
    }
}
