//! Reads the frames of CPython 3.10 to 3.14 from outside, while it runs. What a read tears apart gives no line.

use std::fs::File;
use std::os::unix::fs::FileExt;

use rustc_hash::FxHashMap;

use super::python_lines;
use crate::binary::Loadable;
use crate::store::PythonLine;

const MOST_THREADS: usize = 4096;
const MOST_FRAMES: usize = 1000;
const MOST_CODES: usize = 20_000;
const LONGEST_OBJECT: u64 = 1 << 20;

/// Where glibc keeps a thread's tid, from its `pthread_t`, on each architecture.
const TID_IN_PTHREAD: [u64; 2] = [720, 208];

/// A process's interpreter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interpreter {
    /// The address of `_PyRuntime`.
    pub runtime: u64,
    pub minor_version: u8,
}

/// Offsets into the interpreter's structs, from `offsetof` with each version's headers.
struct Layout {
    /// From the runtime to the first thread. From 3.13 on, the runtime has these offsets at these places.
    first_thread: [u64; 2],
    pthread: u64,
    /// From a thread to its innermost frame.
    frame: &'static [u64],
    /// Of a frame: its caller, its code, and its instruction.
    in_frame: [u64; 3],
    /// Of a code object: its file, its name, its first line, its table of lines, and its instructions.
    in_code: [u64; 5],
    /// Where the characters begin, of an ASCII string and of any other.
    characters: [u64; 2],
}

#[rustfmt::skip]
const LAYOUTS: [Layout; 5] = [
    Layout { first_thread: [32, 8], pthread: 176, frame: &[24], in_frame: [24, 32, 96], in_code: [104, 112, 40, 120, 0], characters: [48, 72] },
    Layout { first_thread: [40, 16], pthread: 152, frame: &[56, 8], in_frame: [48, 32, 56], in_code: [112, 128, 72, 136, 184], characters: [48, 72] },
    Layout { first_thread: [40, 72], pthread: 136, frame: &[56, 0], in_frame: [8, 0, 56], in_code: [112, 128, 68, 136, 192], characters: [40, 56] },
    Layout { first_thread: [40, 72], pthread: 152, frame: &[72], in_frame: [8, 0, 56], in_code: [112, 128, 68, 136, 200], characters: [40, 56] },
    Layout { first_thread: [40, 72], pthread: 152, frame: &[72], in_frame: [8, 0, 56], in_code: [112, 128, 68, 136, 208], characters: [40, 56] },
];
const OLDEST: u8 = 10;

/// Offsets that are the same in all of them.
const NEXT_THREAD: u64 = 8;
const LENGTH: u64 = 16;
const STRING_STATE: u64 = 32;
const BYTES: u64 = 32;
const IS_FREE_THREADED: u64 = 16;

pub(super) struct Reader {
    memory: File,
    interpreter: Interpreter,
    layout: &'static Layout,
    /// By the addresses of a code object, of its name and of its table, since another may take a freed one's place.
    codes: FxHashMap<[u64; 3], Code>,
}

struct Code {
    function: String,
    file: String,
    first_line: u32,
    table: Vec<u8>,
}

impl Interpreter {
    /// That of a file which holds one.
    pub fn minor_version_of(file: &Loadable) -> Option<u8> {
        match file.variable("Py_Version") {
            Some(address) => file.bytes_at(address).get(2).copied(),
            None => file.function("Py_NewRef").map(|_| OLDEST),
        }
    }
}

impl Reader {
    pub fn open(pid: u32, interpreter: Interpreter) -> Option<Self> {
        let layout = LAYOUTS.get(usize::from(interpreter.minor_version.checked_sub(OLDEST)?))?;
        let memory = File::open(format!("/proc/{pid}/mem")).ok()?;
        Some(Self { memory, interpreter, layout, codes: FxHashMap::default() })
    }

    fn bytes<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.memory.read_exact_at(&mut bytes, address).ok().map(|()| bytes)
    }

    /// `None` for a null pointer too.
    fn pointer(&self, base: u64, offset: u64) -> Option<u64> {
        Some(u64::from_ne_bytes(self.bytes(base.checked_add(offset)?)?)).filter(|&word| word != 0)
    }

    fn first_thread(&self) -> Option<u64> {
        let (runtime, mut offsets) = (self.interpreter.runtime, self.layout.first_thread);
        if self.interpreter.minor_version >= 13 {
            self.pointer(runtime, IS_FREE_THREADED).is_none().then_some(())?;
            offsets = [self.pointer(runtime, offsets[0])?, self.pointer(runtime, offsets[1])?];
        }
        offsets.into_iter().try_fold(runtime, |base, offset| self.pointer(base, offset))
    }

    /// The innermost frames of those of these threads that have one.
    pub fn frames(&self, tids: &[u32]) -> FxHashMap<u32, u64> {
        let states = std::iter::successors(self.first_thread(), |&state| self.pointer(state, NEXT_THREAD));
        let of_state = |state: u64| {
            let pthread = self.pointer(state, self.layout.pthread)?;
            let mut found = TID_IN_PTHREAD.iter().filter_map(|offset| self.bytes(pthread.checked_add(*offset)?));
            let tid = found.find(|&tid| tids.contains(&u32::from_ne_bytes(tid)))?;
            Some((
                u32::from_ne_bytes(tid),
                self.layout.frame.iter().try_fold(state, |base, &offset| self.pointer(base, offset))?,
            ))
        };
        states.take(MOST_THREADS).filter_map(of_state).collect()
    }

    /// The innermost one in the user's own files, or else the innermost of all.
    pub fn line(&mut self, frame: u64) -> Option<PythonLine> {
        // The chain first, and quickly, since each call and return changes it.
        let chain = std::iter::successors(Some(frame), |&frame| self.pointer(frame, self.layout.in_frame[0]));
        let mut innermost: Option<PythonLine> = None;
        for frame in Vec::from_iter(chain.take(MOST_FRAMES)) {
            match self.line_of_frame(frame) {
                Some(line) if !line.is_installed() => {
                    return Some(PythonLine { is_in_package: innermost.is_some(), ..line });
                }
                line => innermost = innermost.or(line),
            }
        }
        innermost
    }

    fn line_of_frame(&mut self, frame: u64) -> Option<PythonLine> {
        let ([_, code, instruction], [file, name, first_line, table, instructions]) =
            (self.layout.in_frame, self.layout.in_code);
        // From 3.14 on, the lowest bits are a tag.
        let code = self.pointer(frame, code)? & !7;
        let key = [code, self.pointer(code, name)?, self.pointer(code, table)?];
        if !self.codes.contains_key(&key) {
            let found = Code {
                function: self.string(key[1])?,
                file: self.string(self.pointer(code, file)?)?,
                first_line: u32::from_ne_bytes(self.bytes(code + first_line)?),
                table: self.contents(key[2], BYTES, 1)?,
            };
            if self.codes.len() >= MOST_CODES {
                self.codes.clear();
            }
            self.codes.insert(key, found);
        }
        let Code { function, file, first_line, table } = self.codes.get(&key)?;
        let line = if self.interpreter.minor_version == OLDEST {
            let index = i32::from_ne_bytes(self.bytes(frame + instruction)?).max(0);
            python_lines::in_table_of_3_10(table, *first_line, index as u32)
        } else {
            let offset = self.pointer(frame, instruction)?.saturating_sub(code + instructions);
            python_lines::in_table(table, *first_line, u32::try_from(offset / 2).ok()?)
        };
        Some(PythonLine { function: function.clone(), file: file.clone(), line: line?, is_in_package: false })
    }

    /// The items of a string or of bytes, each of `size` bytes.
    fn contents(&self, object: u64, offset: u64, size: u64) -> Option<Vec<u8>> {
        let length = self.pointer(object, LENGTH).filter(|&length| length < LONGEST_OBJECT)?;
        let mut bytes = vec![0; (length * size) as usize];
        self.memory.read_exact_at(&mut bytes, object.checked_add(offset)?).ok().map(|()| bytes)
    }

    fn string(&self, object: u64) -> Option<String> {
        let [state] = self.bytes(object.checked_add(STRING_STATE)?)?;
        let (size, is_compact, is_ascii) = (state >> 2 & 7, state >> 5 & 1 == 1, state >> 6 & 1 == 1);
        (is_compact && [1, 2, 4].contains(&size)).then_some(())?;
        let bytes = self.contents(object, self.layout.characters[usize::from(!is_ascii)], size.into())?;
        let code_point = |bytes: &[u8]| bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | u32::from(byte));
        Some(
            bytes
                .chunks(size.into())
                .map(|bytes| char::from_u32(code_point(bytes)).unwrap_or(char::REPLACEMENT_CHARACTER))
                .collect(),
        )
    }
}
