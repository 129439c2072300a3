//! The named ranges of code, from every symbol table there is: disjoint, and with one name each.

use object::read::elf::{SectionHeader, Sym};
use object::{LittleEndian as LE, elf};

use super::Span;
use super::file::{ElfFile, records, split_c_string};
use super::layout::{LONGEST_UNSIZED, holding};
use super::unwind::Unwind;

#[derive(Clone, Copy, Default)]
pub struct Table<'a> {
    /// Relocations may refer to all of these, though only `count` are known to be symbols.
    pub entries: &'a [elf::Sym64<LE>],
    pub count: usize,
    pub strings: &'a [u8],
    pub versions: &'a [object::U16<LE>],
}

impl<'a> Table<'a> {
    pub fn in_section(file: &'a ElfFile, kind: elf::SectionType) -> Option<Self> {
        let section = file.section_of_type(kind)?;
        let strings = file.raw(file.sections.get(section.header.sh_link(LE) as usize)?);
        let entries = records(file.raw(section));
        Some(Self { entries, count: entries.len(), strings, versions: &[] })
    }

    pub fn name(&self, index: u32) -> Option<&'a [u8]> {
        let start = self.entries.get(index as usize)?.st_name(LE) as usize;
        Some(split_c_string(self.strings.get(start..)?)?.0)
    }

    /// The address of the symbol with this index, if it is a function that the file defines.
    pub fn function(&self, index: u32) -> Option<u64> {
        let entry = self.entries.get(index as usize)?;
        (entry.st_type() == elf::STT_FUNC && !entry.is_undefined(LE)).then(|| entry.st_value(LE))
    }

    /// The same for a variable.
    pub fn variable(&self, index: u32) -> Option<u64> {
        let entry = self.entries.get(index as usize)?;
        (entry.st_type() == elf::STT_OBJECT && !entry.is_undefined(LE)).then(|| entry.st_value(LE))
    }

    pub(super) fn code_symbols(self) -> impl Iterator<Item = Symbol<'a>> {
        let (mut object_file, mut is_named) = (0, false);
        self.entries.iter().take(self.count).enumerate().filter_map(move |(index, entry)| {
            let kind = match entry.st_type() {
                elf::STT_FUNC => Kind::Function,
                elf::STT_GNU_IFUNC => Kind::Resolver,
                elf::STT_NOTYPE => Kind::Label,
                elf::STT_FILE => {
                    object_file += 1;
                    is_named = entry.st_name(LE) != 0;
                    return None;
                }
                _ => return None,
            };
            let text = self.strings.get(entry.st_name(LE) as usize..)?;
            // AArch64's `$x` and `$d` mark where code and data begin.
            let is_mark = kind == Kind::Label && (text.starts_with(b"$") || text.starts_with(b".L"));
            let is_defined = !entry.is_undefined(LE) && !entry.is_absolute(LE) && entry.st_name(LE) != 0;
            (is_defined && !is_mark).then(|| Symbol {
                span: entry.st_value(LE)..entry.st_value(LE).saturating_add(entry.st_size(LE)),
                text,
                kind,
                object_file: entry.is_local().then_some(object_file),
                is_static: entry.is_local() && is_named,
                weak: entry.is_weak(),
                old_version: self.versions.get(index).is_some_and(|version| version.get(LE) & 0x8000 != 0),
            })
        })
    }
}

/// In the order in which they deserve to name an address that they share.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Function,
    /// An ifunc: the name is the function's, and the address that of the code which picks its variant.
    Resolver,
    Label,
}

#[derive(Clone)]
pub struct Symbol<'a> {
    pub span: Span,
    /// The string table from the name on, so that the pages of unwanted names are never touched.
    text: &'a [u8],
    pub kind: Kind,
    /// For a local symbol, which of the linked object files it came from.
    pub object_file: Option<u32>,
    /// Local in its source too. GNU ld lists the symbols that it made local under a file without a name.
    pub is_static: bool,
    pub weak: bool,
    old_version: bool,
}

impl<'a> Symbol<'a> {
    /// One that is in no symbol table. Its name ends at the first NUL of `text`.
    pub fn of_function(span: Span, text: &'a [u8]) -> Self {
        Self { span, text, kind: Kind::Function, object_file: None, is_static: false, weak: false, old_version: false }
    }

    /// The name and what follows its `@`, which is a second `@` for the default version.
    fn versioned(&self) -> (&'a [u8], Option<&'a [u8]>) {
        let whole = split_c_string(self.text).map_or(&[][..], |(name, _)| name);
        let mut pieces = whole.splitn(2, |&byte| byte == b'@');
        (pieces.next().unwrap_or_default(), pieces.next())
    }

    pub fn name(&self) -> &'a [u8] {
        self.versioned().0
    }

    /// Without looking for the name's end.
    pub fn starts_with(&self, prefix: &[u8]) -> bool {
        self.text.starts_with(prefix)
    }

    pub fn is_old_version(&self) -> bool {
        self.old_version || self.versioned().1.is_some_and(|version| !version.starts_with(b"@"))
    }

    /// Lowest for the alias that a programmer would write: `free` before `cfree` and `__libc_free`, `strchr` before
    /// `index`, `MPI_Send` before `PMPI_Send`.
    pub fn obscurity(&self) -> impl Ord + use<'a> {
        let (name, old) = (self.name(), self.is_old_version());
        let underscores = name.iter().take_while(|&&byte| byte == b'_').count();
        let profiling = name.get(..5).is_some_and(|start| start.eq_ignore_ascii_case(b"pmpi_"));
        (self.kind, self.object_file.is_some(), old, underscores, profiling, self.weak, name.len(), name)
    }
}

pub struct Symbols<'a> {
    /// Sorted and disjoint.
    pub ranges: Vec<Symbol<'a>>,
    /// Every ifunc under its best name, sorted, even where the resolver has a name of its own.
    pub ifuncs: Vec<Symbol<'a>>,
    /// Those that share their address with a better name, sorted.
    aliases: Vec<Symbol<'a>>,
}

impl<'a> Symbols<'a> {
    pub fn collect(mut all: Vec<Symbol<'a>>, code: &[Span], unwind: &Unwind) -> Self {
        all.retain(|symbol| {
            let is_inner_label = symbol.kind == Kind::Label && symbol.object_file.is_some() && symbol.span.is_empty();
            holding(code, symbol.span.start, |span| span).is_some()
                && (!is_inner_label || unwind.starts_at(symbol.span.start))
        });
        all.sort_unstable_by_key(|symbol| symbol.span.start);

        let (mut ranges, mut ifuncs, mut others) = (Vec::<Symbol>::new(), Vec::new(), Vec::new());
        let mut groups = all.chunk_by(|a, b| a.span.start == b.span.start).peekable();
        while let Some(aliases) = groups.next() {
            let resolvers = aliases.iter().filter(|alias| alias.kind == Kind::Resolver);
            ifuncs.extend(resolvers.min_by_key(|alias| alias.obscurity()).cloned());
            let best = match aliases {
                [only] => Some(only),
                _ => aliases.iter().min_by_key(|alias| alias.obscurity()),
            };
            let Some(mut symbol) = best.cloned() else { continue };
            let start = symbol.span.start;
            let mut end = aliases.iter().map(|alias| alias.span.end).max().unwrap_or(start);
            let outer = ranges.last_mut().filter(|outer| outer.span.end > start);
            match outer {
                // A second entry or a label within a function leaves that function whole.
                Some(outer) if end <= outer.span.end => continue,
                Some(outer) => outer.span.end = start,
                None => {}
            }
            if end == start {
                let next = groups.peek().map_or(u64::MAX, |next| next[0].span.start);
                end = unsized_end(start, unwind).min(next);
            }
            symbol.span.end = holding(code, start, |span| span).map_or(start, |section| end.min(section.end));
            others.extend(aliases.iter().filter(|alias| !std::ptr::eq(alias.text, symbol.text)).cloned());
            ranges.push(symbol);
        }
        Self { ranges, ifuncs, aliases: others }
    }

    /// Every name, aliases too, with the range that it stands for.
    pub fn names(&self) -> impl Iterator<Item = (&'a [u8], &Symbol<'a>)> {
        let aliases = self.aliases.iter().filter_map(|alias| Some((alias.name(), self.at(alias.span.start)?)));
        self.ranges.iter().map(|symbol| (symbol.name(), symbol)).chain(aliases)
    }

    pub fn at(&self, address: u64) -> Option<&Symbol<'a>> {
        holding(&self.ranges, address, |symbol| &symbol.span)
    }

    pub fn aliases_at(&self, entry: u64) -> &[Symbol<'a>] {
        let from = &self.aliases[self.aliases.partition_point(|alias| alias.span.start < entry)..];
        &from[..from.partition_point(|alias| alias.span.start == entry)]
    }

    pub fn ifunc_with_resolver(&self, resolver: u64) -> Option<&Symbol<'a>> {
        self.ifuncs.binary_search_by_key(&resolver, |ifunc| ifunc.span.start).ok().map(|found| &self.ifuncs[found])
    }
}

/// Assembly without `.size` reaches as far as its unwind entry, or else to the next one.
fn unsized_end(start: u64, unwind: &Unwind) -> u64 {
    match unwind.span_at(start) {
        Some(span) => span.end,
        None => unwind.gap_around(start).end.min(start.saturating_add(LONGEST_UNSIZED)),
    }
}
