//! A64 instructions as text, through Capstone: disarm64 prints neither SVE operands nor aliases such as `mov` and `cmp`.

use capstone::Capstone;
use capstone::arch::BuildsCapstone;
use capstone::arch::arm64::ArchMode;
use disarm64::InsnOpcode;

use super::{Word, control};
use crate::binary::{Control, ElfAddress};

thread_local! {
    static CAPSTONE: Option<Capstone> = Capstone::new().arm64().mode(ArchMode::Arm).build().ok();
}

pub fn text(address: ElfAddress, bytes: &[u8]) -> Option<String> {
    let word = Word::read(bytes)?;
    let text = CAPSTONE.with(|capstone| {
        let decoded = capstone.as_ref()?.disasm_count(bytes, address.0, 1).ok()?;
        let instruction = decoded.first()?;
        Some(format!("{} {}", instruction.mnemonic()?, instruction.op_str()?).trim_end().to_owned())
    });
    let Some(text) = text else {
        // disarm64 knows later extensions than Capstone does, so it may still have the name.
        let name = disarm64::decoder::decode(word.0)?.definition().mnemonic;
        return Some(format!(".inst {:#010x} // {name}", word.0));
    };
    // Capstone marks addresses as immediates.
    let control = control(address, word);
    let has_address = control.target().is_some()
        || matches!(control, Control::Call(Some(_)))
        || word.relative_address(address).is_some();
    Some(match text.rsplit_once('#').filter(|_| has_address) {
        Some((before, target)) => format!("{before}{target}"),
        None => text,
    })
}
