//! The call-site table of an exception table (LSDA): where control goes when a call throws.

use gimli::{DwEhPe, EndianSlice, LittleEndian, Reader};

use crate::binary::{ElfAddress, LandingPad};

type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// Reads the table whose `bytes` are at `address`, for the code that begins at `start`.
pub fn read(bytes: &[u8], address: u64, start: u64) -> gimli::Result<Vec<LandingPad>> {
    let mut input = Slice::new(bytes, LittleEndian);
    let pads_start = match DwEhPe(input.read_u8()?) {
        gimli::DW_EH_PE_omit => start,
        encoding if encoding.application() == gimli::DW_EH_PE_pcrel => {
            address.wrapping_add(1).wrapping_add(number(&mut input, encoding)?)
        }
        encoding => number(&mut input, encoding)?,
    };
    if DwEhPe(input.read_u8()?) != gimli::DW_EH_PE_omit {
        let _types_offset = input.read_uleb128()?;
    }
    let encoding = DwEhPe(input.read_u8()?);
    let length = input.read_uleb128()?;
    let mut sites = input.split(length as usize)?;
    let mut pads = Vec::new();
    while !sites.is_empty() {
        let first = start.wrapping_add(number(&mut sites, encoding)?);
        let end = first.wrapping_add(number(&mut sites, encoding)?);
        let pad = number(&mut sites, encoding)?;
        let _action = sites.read_uleb128()?;
        if pad != 0 {
            pads.push(LandingPad {
                calls: ElfAddress(first)..ElfAddress(end),
                pad: ElfAddress(pads_start.wrapping_add(pad)),
            });
        }
    }
    Ok(pads)
}

fn number(input: &mut Slice, encoding: DwEhPe) -> gimli::Result<u64> {
    match encoding.format() {
        gimli::DW_EH_PE_uleb128 => input.read_uleb128(),
        gimli::DW_EH_PE_sleb128 => input.read_sleb128().map(|value| value as u64),
        gimli::DW_EH_PE_udata2 => input.read_u16().map(u64::from),
        gimli::DW_EH_PE_sdata2 => input.read_i16().map(|value| value as u64),
        gimli::DW_EH_PE_udata4 => input.read_u32().map(u64::from),
        gimli::DW_EH_PE_sdata4 => input.read_i32().map(|value| value as u64),
        gimli::DW_EH_PE_absptr | gimli::DW_EH_PE_udata8 | gimli::DW_EH_PE_sdata8 => input.read_u64(),
        _ => Err(gimli::Error::UnknownPointerEncoding(encoding)),
    }
}
