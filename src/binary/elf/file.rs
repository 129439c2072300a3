//! One ELF file's headers, checked once so that every later read is a plain slice.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use object::read::elf::{FileHeader, NoteIterator, ProgramHeader, SectionHeader};
use object::{CompressedData, CompressionFormat, LittleEndian as LE, Pod, elf};
use serde::{Deserialize, Serialize};

use super::{Span, mapping};
use crate::binary::{Arch, BinaryError, ElfAddress, FileOffset};

type Header = elf::FileHeader64<LE>;

/// A piece of the file that the loader maps.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Segment {
    pub offset: FileOffset,
    pub address: ElfAddress,
    pub size: u64,
    pub executable: bool,
}

impl Segment {
    pub fn address_of(&self, offset: FileOffset) -> Option<ElfAddress> {
        let within = offset.0.checked_sub(self.offset.0).filter(|&within| within < self.size)?;
        self.address.0.checked_add(within).map(ElfAddress)
    }
}

pub struct Section {
    pub name: String,
    pub header: elf::SectionHeader64<LE>,
}

impl Section {
    pub fn span(&self) -> Span {
        let start = self.header.sh_addr(LE);
        start..start.saturating_add(self.header.sh_size(LE))
    }

    fn has(&self, flag: elf::SectionFlags) -> bool {
        self.header.sh_flags(LE).0 & flag.0 != 0
    }

    pub fn is_code(&self) -> bool {
        self.has(elf::SHF_EXECINSTR) && self.has(elf::SHF_ALLOC) && self.header.sh_type(LE) != elf::SHT_NOBITS
    }
}

pub struct ElfFile {
    bytes: Box<dyn AsRef<[u8]> + Send + Sync>,
    pub arch: Arch,
    kind: elf::FileType,
    programs: Vec<elf::ProgramHeader64<LE>>,
    pub segments: Vec<Segment>,
    /// Empty when the section headers are absent or unreadable: the loader needs none.
    pub sections: Vec<Section>,
    /// Why the section headers are unreadable.
    pub damage: Option<String>,
}

impl ElfFile {
    pub fn open(path: &Path) -> Result<Self, BinaryError> {
        // Opening a named pipe would wait for a writer.
        if !path.is_file() {
            return Err(BinaryError::NotAFile);
        }
        Self::map(&File::open(path).map_err(BinaryError::Unreadable)?)
    }

    pub fn map(file: &File) -> Result<Self, BinaryError> {
        let metadata = file.metadata().map_err(BinaryError::Unreadable)?;
        if metadata.is_dir() {
            Err(BinaryError::Directory)
        } else if !metadata.is_file() {
            Err(BinaryError::NotAFile)
        } else if metadata.len() == 0 {
            Err(BinaryError::Empty)
        } else {
            Self::parse(mapping::map(file).map_err(BinaryError::Unreadable)?)
        }
    }

    pub fn parse(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self, BinaryError> {
        let data = bytes.as_ref();
        let (header, arch) = identify(data)?;
        let table_size = u64::from(header.e_phnum(LE)) * size_of::<elf::ProgramHeader64<LE>>() as u64;
        require_length(data, header.e_phoff(LE).saturating_add(table_size))?;
        let programs = header.program_headers(LE, data).map_err(|error| BinaryError::Corrupt(error.to_string()))?;
        let segments = programs
            .iter()
            .filter(|program| program.p_type(LE) == elf::PT_LOAD && program.p_filesz(LE) > 0)
            .map(|program| Segment {
                offset: FileOffset(program.p_offset(LE)),
                address: ElfAddress(program.p_vaddr(LE)),
                size: program.p_filesz(LE),
                executable: program.p_flags(LE).0 & elf::PF_X.0 != 0,
            })
            .collect();
        let (sections, damage) = match read_sections(header, data) {
            Ok(sections) => (sections, None),
            Err(error) => (Vec::new(), Some(format!("section headers: {error}"))),
        };
        let (kind, programs) = (header.e_type(LE), programs.to_vec());
        Ok(Self { bytes: Box::new(bytes), arch, kind, programs, segments, sections, damage })
    }

    /// Passes what the loader could run. Debug files and `.dwo` files are valid ELF, but fail here.
    pub fn require_runnable(&self) -> Result<(), BinaryError> {
        match self.kind {
            elf::ET_EXEC | elf::ET_DYN => {}
            elf::ET_REL => return Err(BinaryError::Relocatable),
            elf::ET_CORE => return Err(BinaryError::CoreDump),
            other => return Err(BinaryError::Corrupt(format!("unknown ELF type {}", other.0))),
        }
        if self.section(".text").is_some_and(|text| text.header.sh_type(LE) == elf::SHT_NOBITS) {
            return Err(BinaryError::NoCode);
        }
        let ends = self.segments.iter().map(|segment| segment.offset.0.saturating_add(segment.size));
        require_length(self.data(), ends.max().unwrap_or(0))?;
        if self
            .segments
            .iter()
            .any(|segment| segment.address.0.checked_add(segment.size).is_none_or(|end| end >> 63 != 0))
        {
            return Err(BinaryError::Corrupt("a segment lies outside a program's address space".into()));
        }
        if self.segments.iter().any(|segment| segment.executable) { Ok(()) } else { Err(BinaryError::NoCode) }
    }

    pub fn data(&self) -> &[u8] {
        (*self.bytes).as_ref()
    }

    /// The bytes from an address to the end of its segment.
    pub fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        self.segments.iter().find_map(|segment| {
            let within = address.checked_sub(segment.address.0).filter(|&within| within < segment.size)?;
            self.data().get(segment.offset.0 as usize..)?.get(within as usize..segment.size as usize)
        })
    }

    pub fn bytes_in(&self, span: &Span) -> Option<&[u8]> {
        self.bytes_at(span.start)?.get(..span.end.checked_sub(span.start)? as usize)
    }

    /// Where instructions may be, sorted and disjoint. Sections say so more exactly than segments, which may begin
    /// with the ELF header at address 0.
    pub fn code(&self) -> Vec<Span> {
        let sections = self.sections.iter().filter(|section| section.is_code());
        let mut spans: Vec<Span> = sections.map(Section::span).filter(|span| self.bytes_in(span).is_some()).collect();
        if spans.is_empty() {
            let segments = self.segments.iter().filter(|segment| segment.executable);
            spans.extend(segments.map(|segment| segment.address.0..segment.address.0.saturating_add(segment.size)));
        }
        spans.retain(|span| !span.is_empty());
        spans.sort_by_cached_key(|span| span.start);
        spans.dedup_by(|next, kept| next.start < kept.end);
        spans
    }

    pub fn program(&self, kind: elf::ProgramType) -> Option<Span> {
        let program = self.programs.iter().find(|program| program.p_type(LE) == kind)?;
        Some(program.p_vaddr(LE)..program.p_vaddr(LE).checked_add(program.p_filesz(LE))?)
    }

    /// From the first byte that the loader maps to the last, with those that it fills with zeros.
    pub fn loaded_span(&self) -> Span {
        let loaded = self.programs.iter().filter(|program| program.p_type(LE) == elf::PT_LOAD);
        let spans = loaded.map(|found| found.p_vaddr(LE)..found.p_vaddr(LE).saturating_add(found.p_memsz(LE)));
        spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
    }

    pub fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.name == name)
    }

    pub fn section_of_type(&self, kind: elf::SectionType) -> Option<&Section> {
        self.sections.iter().find(|section| section.header.sh_type(LE) == kind)
    }

    /// A section's bytes as the file has them; none if they lie outside it.
    pub fn raw(&self, section: &Section) -> &[u8] {
        section.header.data(LE, self.data()).unwrap_or_default()
    }

    /// A `.debug_*` section, which old toolchains call `.zdebug_*` when they compress it.
    pub fn debug_section(&self, name: &str) -> Option<&Section> {
        let found = self.section(name).or_else(|| self.section(&name.replacen('.', ".z", 1)));
        found.filter(|section| section.header.sh_type(LE) != elf::SHT_NOBITS)
    }

    pub fn has_dwarf(&self) -> bool {
        self.debug_section(".debug_info").is_some()
    }

    pub fn uncompressed(&self, section: &Section) -> Result<Cow<'_, [u8]>, String> {
        let fault = |error: &dyn std::fmt::Display| format!("{}: {error}", section.name);
        let raw = section.header.data(LE, self.data()).map_err(|error| fault(&error))?;
        let (kind, uncompressed_size, data) = if section.has(elf::SHF_COMPRESSED) {
            let (header, data) =
                object::from_bytes::<elf::CompressionHeader64<LE>>(raw).map_err(|()| fault(&"it is cut short"))?;
            (header.ch_type.get(LE), header.ch_size.get(LE), data)
        } else if section.name.starts_with(".zdebug")
            && let Some((size, data)) = raw.strip_prefix(b"ZLIB").and_then(<[u8]>::split_first_chunk)
        {
            (elf::ELFCOMPRESS_ZLIB, u64::from_be_bytes(*size), data)
        } else {
            return Ok(Cow::Borrowed(raw));
        };
        match kind {
            elf::ELFCOMPRESS_ZLIB => CompressedData { format: CompressionFormat::Zlib, data, uncompressed_size }
                .decompress()
                .map_err(|error| fault(&error)),
            elf::ELFCOMPRESS_ZSTD => {
                let mut plain = Vec::new();
                zstd::Decoder::with_buffer(data)
                    .and_then(|decoder| decoder.take(uncompressed_size).read_to_end(&mut plain))
                    .map_err(|error| fault(&error))?;
                Ok(Cow::Owned(plain))
            }
            other => Err(fault(&format_args!("unknown compression {}", other.0))),
        }
    }

    /// What `-frecord-gcc-switches` left. The linker merges all objects' records, so with more than one nothing says
    /// which is whose.
    pub fn command_line(&self) -> Option<String> {
        let bytes = self.raw(self.section(".GCC.command.line")?);
        let mut records = bytes.split(|&byte| byte == 0).filter(|record| !record.is_empty());
        let first = records.next()?;
        records.all(|other| other == first).then(|| String::from_utf8_lossy(first).into_owned())
    }

    /// The lines with which compilers and linkers sign their work.
    fn signatures(&self) -> impl Iterator<Item = &str> {
        let bytes = self.section(".comment").map_or(&[][..], |section| self.raw(section));
        bytes.split(|&byte| byte == 0).filter_map(|line| str::from_utf8(line).ok()).filter(|line| !line.is_empty())
    }

    /// Whether its linker is one that can fold identical functions, as all but GNU ld are.
    pub fn linker_folds(&self) -> bool {
        self.section(".note.gnu.gold-version").is_some() || self.signatures().any(is_linker)
    }

    /// The one compiler that signed it beside gcc, whose start-up code is in nearly every file.
    pub fn compiler(&self) -> Option<&str> {
        let mut others = self.signatures().filter(|line| !line.starts_with("GCC: ") && !is_linker(line));
        others.next().filter(|first| others.all(|other| other == *first))
    }

    /// MiniDebugInfo: the symbols that stripping took, as an ELF file packed with xz.
    pub fn packed_symbols(&self) -> Option<Result<Self, String>> {
        let (mut packed, mut plain) = (self.raw(self.section(".gnu_debugdata")?), Vec::new());
        let unpacked = lzma_rs::xz_decompress(&mut packed, &mut plain).map_err(|error| error.to_string());
        let parsed = unpacked.and_then(|()| Self::parse(plain).map_err(|error| error.to_string()));
        Some(parsed.map_err(|cause| format!(".gnu_debugdata: {cause}")))
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        let data = self.data();
        let in_sections = self.sections.iter().filter_map(|section| section.header.notes(LE, data).ok()?);
        let in_segments = self.programs.iter().filter_map(|program| program.notes(LE, data).ok()?);
        in_sections
            .chain(in_segments)
            .flat_map(|notes: NoteIterator<'_, Header>| notes.map_while(Result::ok))
            .find(|note| note.name() == elf::ELF_NOTE_GNU && note.n_type(LE) == elf::NT_GNU_BUILD_ID)
            .map(|note| note.desc())
            .filter(|id| !id.is_empty())
    }
}

fn is_linker(signature: &str) -> bool {
    signature.starts_with("Linker: ") || signature.starts_with("mold ")
}

/// As many whole records as the bytes hold.
pub fn records<T: Pod>(bytes: &[u8]) -> &[T] {
    object::slice_from_bytes(bytes, bytes.len() / size_of::<T>()).map_or(&[], |(records, _)| records)
}

/// The text up to the first NUL, and what follows that.
pub fn split_c_string(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let text = std::ffi::CStr::from_bytes_until_nul(bytes).ok()?.to_bytes();
    Some((text, &bytes[text.len() + 1..]))
}

fn require_length(data: &[u8], needed: u64) -> Result<(), BinaryError> {
    let length = data.len() as u64;
    if needed <= length { Ok(()) } else { Err(BinaryError::Truncated { needed, length }) }
}

fn identify(data: &[u8]) -> Result<(&Header, Arch), BinaryError> {
    match data {
        [] => return Err(BinaryError::Empty),
        [b'#', b'!', ..] => return Err(BinaryError::Script),
        [0x7f, b'E', b'L', b'F', 1, ..] => return Err(BinaryError::ThirtyTwoBit),
        [0x7f, b'E', b'L', b'F', 2, 2, ..] => return Err(BinaryError::OtherArchitecture("a big-endian CPU".into())),
        [0x7f, b'E', b'L', b'F', ..] => require_length(data, size_of::<Header>() as u64)?,
        _ if data.starts_with(b"!<arch>\n") || data.starts_with(b"!<thin>\n") => return Err(BinaryError::Archive),
        _ => return Err(BinaryError::NotElf),
    }
    let header = Header::parse(data).map_err(|error| BinaryError::Corrupt(error.to_string()))?;
    if let Some(arch) = Arch::ALL.into_iter().find(|arch| arch.properties().elf_machine == header.e_machine(LE)) {
        return Ok((header, arch));
    }
    let other = match header.e_machine(LE) {
        elf::EM_RISCV => "RISC-V".into(),
        elf::EM_PPC64 => "POWER".into(),
        elf::EM_LOONGARCH => "LoongArch".into(),
        elf::EM_CUDA | elf::EM_AMDGPU => "a GPU".into(),
        machine => format!("ELF machine {}", machine.0),
    };
    Err(BinaryError::OtherArchitecture(other))
}

fn read_sections(header: &Header, data: &[u8]) -> object::Result<Vec<Section>> {
    let table = header.sections(LE, data)?;
    let name = |header| String::from_utf8_lossy(table.section_name(LE, header).unwrap_or_default()).into_owned();
    Ok(table.iter().map(|header| Section { name: name(header), header: *header }).collect())
}
