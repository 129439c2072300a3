//! The bytes of a copy, the places in them that depend on where it lies, and the meaning of each instruction.

use super::Slot;
use crate::binary::ElfAddress;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Label(Label),
    /// In the copy. Every label has become one of these once the copy is finished.
    Offset(u32),
    Original(ElfAddress),
}

/// What an instruction of the copy does. A thread can be stopped between any two, and the tracer then performs the
/// steps up to the next [`Step::Original`] for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The function's own instruction with this index starts here.
    Original(u32),
    /// A later piece of an original instruction, which starts again once so many bytes are popped.
    Restart(u32, u8),
    /// Changes nothing that the program or the counts need, as finding the thread's counters or writing a trace does.
    Locate,
    Increment(Slot),
    Load(u8, Slot),
    Store(u8, Slot),
    Bump(u8),
    Push(u8, u8),
    Pop(u8, u8),
    Jump(Target),
}

/// How an instruction holds an address.
#[derive(Clone, Copy, Debug)]
pub enum Field {
    /// 32 bits, relative to the end of an instruction that has so many more bytes.
    Displacement(u8),
    Absolute,
    /// In words from the instruction: the lowest bit and the width.
    Words(u8, u8),
    /// Of `adrp`.
    Page,
    /// Of the `add` that follows it.
    WithinPage,
}

impl Field {
    /// `place` is at the address `here`. `None` if the target is out of reach.
    pub fn fill(self, place: &mut [u8], here: u64, target: u64) -> Option<()> {
        let distance = target.wrapping_sub(here).cast_signed();
        let fitted =
            |value: i64, width: u8| matches!(value >> (width - 1), 0 | -1).then_some(value as u32 & ((1 << width) - 1));
        let word = u32::from_le_bytes(*place.first_chunk()?);
        let word = match self {
            Self::Absolute => {
                *place.first_chunk_mut()? = target.to_le_bytes();
                return Some(());
            }
            Self::Displacement(rest) => i32::try_from(distance - 4 - i64::from(rest)).ok()?.cast_unsigned(),
            Self::Words(low, width) => word & !(((1 << width) - 1) << low) | fitted(distance >> 2, width)? << low,
            Self::Page => {
                let pages = fitted((target >> 12).wrapping_sub(here >> 12).cast_signed(), 21)?;
                word & 0x9f00_001f | (pages & 3) << 29 | (pages >> 2) << 5
            }
            Self::WithinPage => word | (target as u32 & 0xfff) << 10,
        };
        *place.first_chunk_mut()? = word.to_le_bytes();
        Some(())
    }
}

#[derive(Default)]
pub struct Assembler {
    done: Assembled,
    labels: Vec<Option<u32>>,
    /// The original instruction that came last.
    current: u32,
}

#[derive(Default)]
pub struct Assembled {
    pub bytes: Vec<u8>,
    /// By offset. Where two share one, the first holds for a thread that is stopped there.
    pub steps: Vec<(u32, Step)>,
    fields: Vec<(u32, Field, Target)>,
}

impl Assembler {
    pub fn here(&self) -> u32 {
        self.done.bytes.len() as u32
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = Some(self.here());
    }

    /// How far back a label is, if it is bound already.
    pub fn distance_back(&self, label: Label) -> Option<u32> {
        Some(self.here() - self.labels[label.0 as usize]?)
    }

    pub fn begin_original(&mut self, index: usize) {
        self.current = index as u32;
        self.emit(Step::Original(self.current), &[]);
    }

    pub fn restart(&self, popped: u8) -> Step {
        Step::Restart(self.current, popped)
    }

    pub fn emit(&mut self, step: Step, bytes: &[u8]) {
        self.done.steps.push((self.here(), step));
        self.append(bytes);
    }

    /// Bytes that belong to the last step, or that never run.
    pub fn append(&mut self, bytes: &[u8]) {
        self.done.bytes.extend_from_slice(bytes);
    }

    /// The field starts so many bytes `back`.
    pub fn refer(&mut self, back: usize, field: Field, target: Target) {
        self.done.fields.push((self.here() - back as u32, field, target));
    }

    pub fn finish(mut self) -> Assembled {
        let jumps = self.done.steps.iter_mut().filter_map(|(_, step)| match step {
            Step::Jump(target) => Some(target),
            _ => None,
        });
        for target in jumps.chain(self.done.fields.iter_mut().map(|(.., target)| target)) {
            if let Target::Label(label) = *target
                && let Some(offset) = self.labels[label.0 as usize]
            {
                *target = Target::Offset(offset);
            }
        }
        self.done
    }
}

impl Assembled {
    pub fn link(&self, address: u64, bias: u64) -> Option<Vec<u8>> {
        let mut bytes = self.bytes.clone();
        for &(offset, field, target) in &self.fields {
            let target = match target {
                Target::Label(_) => return None,
                Target::Offset(offset) => address + u64::from(offset),
                Target::Original(original) => original.0.wrapping_add(bias),
            };
            field.fill(&mut bytes[offset as usize..], address + u64::from(offset), target)?;
        }
        Some(bytes)
    }
}
