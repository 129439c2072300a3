//! Linear decoding of x86-64, which keeps in step across instructions newer than the decoder.

use iced_x86::{Decoder, FlowControl, Mnemonic, OpKind};

use crate::binary::{Control, ElfAddress, Instruction};

pub struct Sweep<'a> {
    bytes: &'a [u8],
    decoder: Decoder<'a>,
    decoded: iced_x86::Instruction,
}

impl<'a> Sweep<'a> {
    pub fn new(address: ElfAddress, bytes: &'a [u8]) -> Self {
        Self { bytes, decoder: super::decoder(address, bytes), decoded: iced_x86::Instruction::default() }
    }
}

impl Iterator for Sweep<'_> {
    type Item = Instruction;

    #[inline(always)]
    fn next(&mut self) -> Option<Instruction> {
        if !self.decoder.can_decode() {
            return None;
        }
        let (position, address) = (self.decoder.position(), ElfAddress(self.decoder.ip()));
        self.decoder.decode_out(&mut self.decoded);
        if !self.decoded.is_invalid() {
            return Some(Instruction { address, length: self.decoded.len() as u8, control: control(&self.decoded) });
        }
        let rest = self.bytes.get(position..)?;
        let length = unknown_length(rest).filter(|&length| length <= rest.len()).unwrap_or(1);
        self.decoder.set_position(position + length).ok()?;
        self.decoder.set_ip(address.0 + length as u64);
        Some(Instruction { address, length: length as u8, control: Control::Unknown })
    }
}

#[inline]
fn control(decoded: &iced_x86::Instruction) -> Control {
    let target = || (decoded.op0_kind() == OpKind::NearBranch64).then(|| ElfAddress(decoded.near_branch64()));
    match decoded.flow_control() {
        FlowControl::Next if decoded.mnemonic() == Mnemonic::Hlt => Control::Trap,
        FlowControl::Next => Control::Next,
        FlowControl::UnconditionalBranch => target().map_or(Control::IndirectJump, Control::Jump),
        FlowControl::ConditionalBranch | FlowControl::XbeginXabortXend => {
            target().map_or(Control::Next, Control::Branch)
        }
        FlowControl::IndirectBranch => Control::IndirectJump,
        FlowControl::Return => Control::Return,
        // `syscall` is a call to the decoder, and has no target.
        FlowControl::Call => target().map_or(Control::Next, |target| Control::Call(Some(target))),
        FlowControl::IndirectCall => Control::Call(None),
        // A debugger resumes after `int3`, but compilers put one only where nothing follows.
        FlowControl::Interrupt if decoded.mnemonic() == Mnemonic::Int3 => Control::Trap,
        FlowControl::Interrupt => Control::Next,
        FlowControl::Exception => Control::Trap,
    }
}

/// The length of a VEX, EVEX or REX2 instruction, which follows from its form whatever its opcode means.
fn unknown_length(bytes: &[u8]) -> Option<usize> {
    let (prefix, map) = match *bytes {
        [0xc5, ..] => (2, 1),
        [0xc4, payload, ..] => (3, payload & 0x1f),
        [0x62, payload, ..] => (4, payload & 0x07),
        [0xd5, payload, ref rest @ ..] => {
            // REX2 stands for a REX prefix and, by its top bit, the 0F escape.
            let legacy: &[u8] =
                if payload & 0x80 == 0 { &[0x40 | payload & 0xf] } else { &[0x40 | payload & 0xf, 0x0f] };
            let plain = [legacy, &rest[..rest.len().min(13)]].concat();
            let decoded = super::decoder(ElfAddress(0), &plain).decode();
            return (!decoded.is_invalid()).then(|| decoded.len() + 2 - legacy.len());
        }
        _ => return None,
    };
    let (opcode, modrm) = (*bytes.get(prefix)?, *bytes.get(prefix + 1)?);
    let has_sib = modrm < 0xc0 && modrm & 7 == 4;
    let base = if has_sib { *bytes.get(prefix + 2)? & 7 } else { modrm & 7 };
    let displacement = match (modrm >> 6, base) {
        (1, _) => 1,
        (2, _) | (0, 5) => 4,
        _ => 0,
    };
    let immediate = match (map, opcode) {
        (3, _) | (1, 0x70..=0x73 | 0xc2 | 0xc4..=0xc6) | (4, 0x24 | 0x2c | 0x6b | 0x80 | 0x83 | 0xc0 | 0xc1) => 1,
        (4, 0x69 | 0x81) => 4,
        (1..=7, _) => 0,
        _ => return None,
    };
    Some(prefix + 2 + usize::from(has_sib) + displacement + immediate)
}
