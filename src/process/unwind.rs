//! From a thread's registers and a copy of its stack to the calls that it is in.

use super::ABI;
use crate::binary::{Base, FrameRule, StackPlace};

/// Deeper recursion counts as cut.
const MOST_FRAMES: usize = 256;

/// What it takes to unwind a 64-bit thread: its registers in user code, and the top of its stack.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StackCopy {
    pub program_counter: u64,
    pub stack_pointer: u64,
    /// `rbp` or `x29`.
    pub frame_pointer: u64,
    /// `x30`, and 0 on x86-64.
    pub link_register: u64,
    /// The thread was in the kernel, which it had entered at the program counter.
    pub in_kernel: bool,
    /// From the stack pointer upwards, as much as could be read.
    pub bytes: Vec<u8>,
}

/// The frames, innermost first, and whether the last is the outermost. `look_up` gets the program counter, and then an
/// address inside each call; it gives `None` for one that is in no code.
pub fn unwind<Frame>(
    copy: &StackCopy,
    mut look_up: impl FnMut(u64) -> Option<(Frame, Option<FrameRule>)>,
) -> (Vec<Frame>, bool) {
    let mut frames = Vec::new();
    let mut at = Registers {
        code: copy.program_counter,
        stack_pointer: copy.stack_pointer,
        frame_pointer: copy.frame_pointer,
        link: Some(copy.link_register),
    };
    while let Some((frame, rule)) = look_up(at.code).filter(|_| frames.len() < MOST_FRAMES) {
        frames.push(frame);
        match rule.and_then(|rule| at.of_caller(rule, copy)) {
            Some(caller) => at = caller,
            None => return (frames, rule == Some(FrameRule::Outermost)),
        }
    }
    (frames, false)
}

struct Registers {
    code: u64,
    stack_pointer: u64,
    frame_pointer: u64,
    /// Known only in the innermost frame.
    link: Option<u64>,
}

impl Registers {
    fn of_caller(&self, rule: FrameRule, copy: &StackCopy) -> Option<Self> {
        let FrameRule::Step { frame, frame_is_stored, return_address, frame_pointer, interrupted } = rule else {
            return None;
        };
        let read = |address: u64| {
            let bytes = copy.bytes.get(usize::try_from(address.checked_sub(copy.stack_pointer)?).ok()?..)?;
            Some(u64::from_ne_bytes(*bytes.first_chunk()?))
        };
        let locate = |(base, offset): StackPlace, frame: u64| match base {
            Base::StackPointer => self.stack_pointer.wrapping_add_signed(offset.into()),
            Base::FramePointer => self.frame_pointer.wrapping_add_signed(offset.into()),
            Base::Frame => frame.wrapping_add_signed(offset.into()),
        };
        let frame = if frame_is_stored { read(locate(frame, 0))? } else { locate(frame, 0) };
        // Only the innermost function can do without a frame.
        if frame < self.stack_pointer || (frame == self.stack_pointer && self.link.is_none()) {
            return None;
        }
        let returns_to = return_address.map_or(self.link, |slot| read(locate(slot, frame)))? & ABI.address_mask;
        // An epilogue's rules still name the slots that it has popped.
        let saved = frame_pointer.map(|slot| locate(slot, frame)).filter(|&address| address >= self.stack_pointer);
        Some(Self {
            code: returns_to.checked_sub((!interrupted).into())?,
            stack_pointer: frame,
            frame_pointer: saved.map_or(Some(self.frame_pointer), read)?,
            link: None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Code at 0x100 is a leaf with its return address in a register, 0x200 has a frame of 16 bytes, 0x300 is the
    /// outermost and 0x400 has no rule.
    fn walk(words: &[u64]) -> (Vec<u64>, bool) {
        let step = |size, return_address| FrameRule::Step {
            frame: (Base::StackPointer, size),
            frame_is_stored: false,
            return_address,
            frame_pointer: None,
            interrupted: false,
        };
        let bytes = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
        let copy = StackCopy {
            program_counter: 0x100,
            stack_pointer: 0x8000,
            link_register: 0x210,
            bytes,
            ..Default::default()
        };
        unwind(&copy, |code| match code >> 8 {
            1 => Some((code, Some(step(0, None)))),
            2 => Some((code, Some(step(16, Some((Base::Frame, -8)))))),
            3 => Some((code, Some(FrameRule::Outermost))),
            4 => Some((code, None)),
            _ => None,
        })
    }

    #[test]
    fn a_call_that_ends_its_function_stays_in_that_function() {
        assert_eq!(walk(&[0, 0x400]), (vec![0x100, 0x20f, 0x3ff], true));
    }

    #[test]
    fn a_stack_is_whole_only_if_it_reaches_an_outermost_frame() {
        assert_eq!(walk(&[0]), (vec![0x100, 0x20f], false));
        assert_eq!(walk(&[0, 0]), (vec![0x100, 0x20f], false));
        assert_eq!(walk(&[0, 0x9999]), (vec![0x100, 0x20f], false));
        assert_eq!(walk(&[0, 0x410, 0, 0x310]), (vec![0x100, 0x20f, 0x40f], false));
        assert_eq!(walk(&[0x210; 1000]).0.len(), MOST_FRAMES);
    }
}
