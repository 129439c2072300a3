//! A file of values that can be cut anywhere and still give all the values before the cut.
//!
//! A frame is a 32-bit little-endian length, then that many bytes: checksummed zstd of MessagePack with field names.

use std::io::{self, BufWriter, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::limits::FRAME_MIB;

pub fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut encoder = zstd::Encoder::new(vec![0; 4], 1)?;
    encoder.include_checksum(true)?;
    let mut buffered = BufWriter::new(&mut encoder);
    rmp_serde::encode::write_named(&mut buffered, value).map_err(io::Error::other)?;
    buffered.flush()?;
    drop(buffered);
    let mut frame = encoder.finish()?;
    let length = u32::try_from(frame.len() - 4).map_err(|_| io::Error::other("more than 4 GiB in one piece"))?;
    frame[..4].copy_from_slice(&length.to_le_bytes());
    Ok(frame)
}

/// `None` at the end of the file. A last frame that was only partly written is left out.
pub fn next(file: &mut impl Read) -> io::Result<Option<Vec<u8>>> {
    let mut up_to = |length: u32| {
        let mut bytes = Vec::new();
        file.take(length.into()).read_to_end(&mut bytes).map(|read| (read == length as usize).then_some(bytes))
    };
    up_to(4)?.and_then(|length| length.try_into().ok()).map_or(Ok(None), |length| up_to(u32::from_le_bytes(length)))
}

pub fn decode<T: DeserializeOwned>(frame: &[u8]) -> io::Result<T> {
    let mut bytes = Vec::new();
    zstd::Decoder::with_buffer(frame)?.take(((FRAME_MIB.most as u64) << 20) + 1).read_to_end(&mut bytes)?;
    FRAME_MIB.check(bytes.len().div_ceil(1 << 20)).map_err(io::Error::other)?;
    rmp_serde::from_slice(&bytes).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_cut_anywhere_gives_the_values_before_the_cut() {
        let (first, second) = (encode(&"first").unwrap(), encode(&"second").unwrap());
        let file = [first.as_slice(), &second].concat();
        for cut in 0..=file.len() {
            let mut rest = &file[..cut];
            let frames = std::iter::from_fn(|| next(&mut rest).unwrap());
            let values: Vec<String> = frames.map(|frame| decode(&frame).unwrap()).collect();
            let whole = usize::from(cut >= first.len()) + usize::from(cut == file.len());
            assert_eq!(values, ["first", "second"][..whole]);
        }
    }

    #[test]
    fn a_changed_byte_is_an_error_not_another_value() {
        let mut frame = encode(&"a value").unwrap();
        let letter = frame.iter().position(|&byte| byte == b'v').unwrap();
        frame[letter] = b'w';
        assert!(decode::<String>(&frame[4..]).is_err());
    }
}
