//! The files that the program maps. Each is opened at once and held, so that deleting or replacing it costs nothing.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nix::sys::resource::{Resource, getrlimit};
use rustc_hash::FxHashMap;
use serde_bytes::ByteBuf;

use super::event::{FileIdentity, MapEvent};
use super::looks::Interpreter;
use crate::binary::{DebugSections, FileOffset, FrameRule, FrameRules, Loadable};
use crate::store::{FileStamp, ModuleKind, ModuleRecord};
use crate::{binary, machine, process};

/// By the module's number.
pub type OpenFiles = FxHashMap<u32, File>;

const MOST_CACHED_RULES: usize = 50_000;

pub struct Modules {
    files: FxHashMap<(PathBuf, FileIdentity), (u32, Option<FileStamp>)>,
    fileless: FxHashMap<ModuleKind, u32>,
    count: u32,
    unwritten: Vec<ModuleRecord>,
    open: OpenFiles,
    /// Descriptors that we can spare. Files past this are found again by path at the end.
    most_open: usize,
    /// Of the modules that a stack has led through, each with its file's stamp at that time.
    tables: FxHashMap<u32, Option<(FrameRules, Option<FileStamp>)>>,
    rules: FxHashMap<(u32, FileOffset), Option<FrameRule>>,
    /// What [`offset_of`] gives for `__jit_debug_descriptor`.
    jit_descriptors: FxHashMap<u32, Option<u64>>,
}

impl Modules {
    pub fn new() -> Self {
        let limit = getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft as usize);
        Self {
            files: FxHashMap::default(),
            fileless: FxHashMap::default(),
            count: 0,
            unwritten: Vec::new(),
            open: OpenFiles::default(),
            most_open: limit.saturating_sub(64 + 4 * machine::online_cpus().len()),
            tables: FxHashMap::default(),
            rules: FxHashMap::default(),
            jit_descriptors: FxHashMap::default(),
        }
    }

    pub fn fileless(&mut self, kind: ModuleKind) -> u32 {
        if let Some(&module) = self.fileless.get(&kind) {
            return module;
        }
        let record = match kind {
            ModuleKind::Kernel => ModuleRecord::without_file(kind, "[kernel]"),
            ModuleKind::Anonymous => ModuleRecord::without_file(kind, "[anonymous code]"),
            ModuleKind::Vdso => ModuleRecord {
                image: process::own_vdso().map(ByteBuf::from),
                ..ModuleRecord::without_file(kind, "[vdso]")
            },
            _ => ModuleRecord::without_file(kind, "[unknown code]"),
        };
        let module = self.add(record);
        self.fileless.insert(kind, module);
        module
    }

    pub fn is_anonymous(&self, module: u32) -> bool {
        self.fileless.get(&ModuleKind::Anonymous) == Some(&module)
    }

    /// `kind` tells an executable from a library, and `when` is the time of the mapping.
    pub fn mapped(&mut self, pid: u32, map: &MapEvent, kind: ModuleKind, when: SystemTime) -> u32 {
        let path = map.path.as_os_str().as_bytes();
        match path {
            // A 32-bit process has another vDSO than ours.
            b"[vdso]" if map.start.0 > u32::MAX.into() => return self.fileless(ModuleKind::Vdso),
            _ if has_no_file(path) => return self.fileless(ModuleKind::Anonymous),
            _ => {}
        }
        let key = (map.path.clone(), map.identity.clone());
        let known = self.files.get(&key).copied();
        if let (Some((module, Some(_))), FileIdentity::BuildId(_)) = (known, &map.identity) {
            return module;
        }
        // An inode alone does not show that this is the same code as last time: `cp` rewrites a file in place.
        let file = open_mapped(pid, map, when);
        let stamp = file.as_ref().and_then(|file| file.metadata().ok()).map(|metadata| FileStamp::of(&metadata));
        if let Some((module, _)) = known.filter(|(_, known)| *known == stamp) {
            return module;
        }
        let build_id = match &map.identity {
            FileIdentity::BuildId(id) => Some(id.clone()),
            FileIdentity::Inode(_) => file.as_ref().and_then(binary::build_id),
        };
        let path = ByteBuf::from(path.strip_suffix(b" (deleted)").unwrap_or(path));
        let module = self.add(ModuleRecord { kind, path, build_id: build_id.map(ByteBuf::from), stamp, image: None });
        self.files.insert(key, (module, stamp));
        if let Some(file) = file.filter(|_| self.open.len() < self.most_open) {
            self.open.insert(module, file);
        }
        module
    }

    pub fn file(&self, module: u32) -> Option<&File> {
        self.open.get(&module)
    }

    /// Here and below, `start` is the address that the file's start would have if all were mapped as its code is.
    pub fn interpreter(&self, module: u32, start: u64) -> Option<Interpreter> {
        let file = Loadable::open(self.file(module)?).ok()?;
        Some(Interpreter {
            runtime: start.wrapping_add(offset_of(&file, "_PyRuntime")?),
            minor_version: Interpreter::minor_version_of(&file)?,
        })
    }

    /// The address of the list in which JIT compilers tell debuggers of their code.
    pub fn jit_descriptor(&mut self, module: u32, start: u64) -> Option<u64> {
        let find = || offset_of(&Loadable::open(self.open.get(&module)?).ok()?, "__jit_debug_descriptor");
        self.jit_descriptors.entry(module).or_insert_with(find).map(|offset| start.wrapping_add(offset))
    }

    pub fn add_jit(&mut self, name: &str, address: u64, code: &[u8], debug: &DebugSections) -> u32 {
        let image = binary::image_of_jit_function(process::ABI.elf_machines[0], name, address, code, debug);
        self.add(ModuleRecord {
            image: Some(image.into()),
            ..ModuleRecord::without_file(ModuleKind::Jit, "[JIT code]")
        })
    }

    pub fn frame_rule(&mut self, module: u32, offset: FileOffset) -> Option<FrameRule> {
        if self.rules.len() >= MOST_CACHED_RULES {
            self.rules.clear();
        }
        *self.rules.entry((module, offset)).or_insert_with(|| {
            let file = self.open.get(&module);
            let stamp = file.and_then(|file| file.metadata().ok()).map(|metadata| FileStamp::of(&metadata));
            let is_vdso = self.fileless.get(&ModuleKind::Vdso) == Some(&module);
            let read = || if is_vdso { FrameRules::from_bytes(process::own_vdso()?) } else { FrameRules::open(file?) };
            let (table, then) = self.tables.entry(module).or_insert_with(|| Some((read()?, stamp))).as_ref()?;
            // A file that was rewritten in place has other rules, and may end before its mapping does.
            (*then == stamp).then(|| table.at(offset))?
        })
    }

    fn add(&mut self, record: ModuleRecord) -> u32 {
        self.unwritten.push(record);
        self.count += 1;
        self.count - 1
    }

    pub fn take_unwritten(&mut self) -> Vec<ModuleRecord> {
        std::mem::take(&mut self.unwritten)
    }

    pub fn into_open_files(self) -> OpenFiles {
        self.open
    }
}

/// A variable's address, from where the file's start would be if all were mapped as its code is.
fn offset_of(file: &Loadable, variable: &str) -> Option<u64> {
    let code = file.segments().iter().find(|segment| segment.executable)?;
    Some(file.variable(variable)?.0.wrapping_sub(code.address.0).wrapping_add(code.offset.0))
}

pub fn has_no_file(path: &[u8]) -> bool {
    let prefixes: [&[u8]; 4] = [b"//", b"/dev/", b"/anon_hugepage", b"/SYSV"];
    !path.starts_with(b"/")
        || (prefixes.iter().any(|prefix| path.starts_with(prefix)) && !path.starts_with(b"/dev/shm/"))
}

/// Through `/proc` first, since the process may see another file system than ours, or the file may have no name left.
fn open_mapped(pid: u32, map: &MapEvent, when: SystemTime) -> Option<File> {
    let process = PathBuf::from(format!("/proc/{pid}"));
    let candidates = [
        process.join("root").join(map.path.strip_prefix("/").ok()?),
        map.path.clone(),
        process.join("exe"),
        process.join(format!("map_files/{:x}-{:x}", map.start.0, map.start.0.saturating_add(map.length))),
    ];
    candidates.iter().find_map(|path| open_if_same(path, &map.identity, when))
}

fn open_if_same(path: &Path, identity: &FileIdentity, mapped: SystemTime) -> Option<File> {
    let file = File::open(Some(path).filter(|path| path.is_file())?).ok()?;
    let same = match identity {
        FileIdentity::BuildId(id) => binary::build_id(&file).as_ref() == Some(id),
        FileIdentity::Inode(inode) => {
            let metadata = file.metadata().ok()?;
            // A rebuilt file often gets its predecessor's inode. A time in the future is only a file server's clock.
            let rewritten =
                (mapped + Duration::from_millis(1)..=SystemTime::now()).contains(&metadata.modified().ok()?);
            // overlayfs puts the layer in the high bits.
            metadata.ino() as u32 == *inode as u32 && !rewritten
        }
    };
    same.then_some(file)
}
