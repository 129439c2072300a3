//! The name and declaration of a source function, made to agree between compilers that describe it differently.

use std::cell::OnceCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::as_path;
use super::entry::{Description, Entry};
use crate::binary::SourcePath;
use crate::binary::debug_info::is_fortran;
use crate::binary::names::{LAMBDA, outlined_from};

/// Namespaces, classes and functions around a function; more is a corrupt cycle.
const DEEPEST_NESTING: usize = 32;

#[derive(Clone)]
pub struct Identity<'u, 'a> {
    pub name: Option<Arc<str>>,
    pub declared: Option<(&'u SourcePath, u32)>,
    pub outlined_from: Option<Entry<'u, 'a>>,
}

/// Remembers what it has looked up for one unit, where `operator[]` may be inlined a thousand times.
pub struct Routines<'u, 'a> {
    root: Entry<'u, 'a>,
    pub crate_folder: Option<Arc<str>>,
    known: FxHashMap<(usize, usize), Identity<'u, 'a>>,
    definitions: OnceCell<Vec<(Entry<'u, 'a>, Description<'u, 'a>)>>,
}

impl<'u, 'a> Routines<'u, 'a> {
    pub fn new(root: Entry<'u, 'a>) -> Self {
        Self { root, crate_folder: crate_folder(root), known: FxHashMap::default(), definitions: OnceCell::new() }
    }

    pub fn identify(&mut self, entry: Entry<'u, 'a>) -> Identity<'u, 'a> {
        if let Some(known) = self.known.get(&entry.identity()) {
            return known.clone();
        }
        let description = entry.describe();
        let own_name = description.linkage_name.or(description.name).map(|name| name.to_string_lossy());
        let source_name = own_name.as_deref().and_then(outlined_from);
        let is_mangled =
            description.linkage_name.is_some() && !description.first_declaration.language().is_some_and(is_fortran);
        let identity = Identity {
            name: if is_mangled || source_name.is_some() {
                own_name.as_deref().map(Arc::from)
            } else {
                qualified_name(&description).map(Arc::from)
            },
            declared: declaration(&description),
            outlined_from: source_name.and_then(|name| self.source_of_region(entry, &description, name)),
        };
        self.known.insert(entry.identity(), identity.clone());
        identity
    }

    /// gcc nests a region in its function's entry, and clang names it after that function. Where it has neither
    /// (clang's tasks), the function is the last to begin before it in its file.
    fn source_of_region(
        &self,
        entry: Entry<'u, 'a>,
        region: &Description<'u, 'a>,
        name: &str,
    ) -> Option<Entry<'u, 'a>> {
        let nested = entry.chain().find_map(|link| {
            let mut around = std::iter::successors(link.parent(), |(_, parent)| parent.parent());
            around.find(|&(tag, parent)| tag == gimli::DW_TAG_subprogram && !is_region(&parent.describe()))
        });
        if let Some((_, function)) = nested {
            return Some(function);
        }
        let is_named = |function: &Description| {
            function.linkage_name.or(function.name).is_some_and(|found| found.slice() == name.as_bytes())
        };
        let precedes = |function: &Description| {
            let is_lambda = function.name.is_some_and(|name| name.starts_with(b"operator()"));
            region.line.is_some() && function.file == region.file && function.line <= region.line && !is_lambda
        };
        let definitions = self.definitions().iter();
        let found = match name {
            "" => definitions.filter(|(_, function)| precedes(function)).max_by_key(|(_, function)| function.line),
            _ => definitions.into_iter().find(|(_, function)| is_named(function)),
        };
        found.map(|&(entry, _)| entry)
    }

    fn definitions(&self) -> &[(Entry<'u, 'a>, Description<'u, 'a>)] {
        self.definitions.get_or_init(|| {
            (self.root.unit.outline().landmarks.iter())
                .filter(|landmark| landmark.tag == gimli::DW_TAG_subprogram && !landmark.is_declaration)
                .map(|landmark| self.root.at(landmark.offset))
                .map(|entry| (entry, entry.describe()))
                .filter(|(_, description)| !is_region(description))
                .collect()
        })
    }
}

/// rustc names a unit after its crate's root, as in `src/main.rs/@/wave.1f3a-cgu.0`.
fn crate_folder(root: Entry) -> Option<Arc<str>> {
    let name = root.text(root.attribute(gimli::DW_AT_name)?)?.to_string_lossy();
    let start = root.unit.raw.comp_dir.map_or("".as_ref(), as_path);
    Some(SourcePath::new(start.join(name.split_once("/@/")?.0).parent()?, None).display())
}

fn is_region(function: &Description) -> bool {
    function.linkage_name.or(function.name).is_some_and(|name| outlined_from(&name.to_string_lossy()).is_some())
}

/// gcc gives a lambda's body no declaration, but may give its closure type one.
fn declaration<'u>(function: &Description<'u, '_>) -> Option<(&'u SourcePath, u32)> {
    function.file.zip(function.line).or_else(|| {
        let (_, closure) =
            function.first_declaration.parent().filter(|&(tag, _)| tag == gimli::DW_TAG_structure_type)?;
        let closure = closure.describe();
        closure.file.zip(closure.line)
    })
}

/// For functions without a mangled name: those of C and Fortran, and under gcc those that C++ keeps to one file.
fn qualified_name(function: &Description) -> Option<String> {
    let mut pieces = vec![function.name?.to_string_lossy()];
    let mut inner = function.first_declaration;
    for _ in 0..DEEPEST_NESTING {
        let Some((tag, parent)) = inner.parent() else { break };
        let parent = parent.describe();
        match parent.name {
            Some(name) if name.starts_with(b"<lambda") => pieces.push(LAMBDA.into()),
            Some(name) => pieces.push(name.to_string_lossy()),
            None if tag == gimli::DW_TAG_namespace => {}
            None => pieces.push(LAMBDA.into()),
        }
        inner = parent.first_declaration;
    }
    pieces.reverse();
    Some(pieces.join("::"))
}
