//! The line of an instruction, by a code object's `co_linetable`. Instructions are counted in units of two bytes.
//! One that has no line of its own gets the line before.

/// Pairs of a length in bytes and a change of line.
pub fn in_table_of_3_10(table: &[u8], first_line: u32, instruction: u32) -> Option<u32> {
    let (mut line, mut end) = (first_line, 0);
    for &[length, change] in table.as_chunks().0 {
        let change = Some(change.cast_signed()).filter(|&change| change != i8::MIN);
        (line, end) = (line.checked_add_signed(change.unwrap_or(0).into())?, end + u32::from(length));
        if instruction < end / 2 {
            return Some(line);
        }
    }
    None
}

/// From 3.11 on. An entry begins with a byte that has its top bit set, its form and its length.
pub fn in_table(table: &[u8], first_line: u32, instruction: u32) -> Option<u32> {
    let (mut line, mut end) = (first_line, 0);
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let change = match entry[0] >> 3 & 15 {
            form @ 10..=12 => i32::from(form - 10),
            13 | 14 => signed(&entry[1..])?,
            _ => 0,
        };
        (line, end) = (line.checked_add_signed(change)?, end + u32::from(entry[0] & 7) + 1);
        if instruction < end {
            return Some(line);
        }
    }
    None
}

/// Six bits in each byte, the lowest first, and the sign in the lowest of all.
fn signed(bytes: &[u8]) -> Option<i32> {
    let digits = bytes.get(..=bytes.iter().take(5).position(|byte| byte & 0x40 == 0)?)?;
    let value = digits.iter().rev().fold(0, |sum, byte| sum << 6 | i32::from(byte & 0x3f));
    Some(if value & 1 == 1 { -(value >> 1) } else { value >> 1 })
}

#[test]
fn lines_move_forwards_and_backwards_in_both_kinds_of_table() {
    let of =
        |read: fn(&[u8], u32, u32) -> Option<u32>, table: &[u8]| Vec::from_iter((0..5).map(|at| read(table, 10, at)));
    assert_eq!(of(in_table_of_3_10, &[4, 1, 2, 0x80, 2, 0xfe]), [Some(11), Some(11), Some(11), Some(9), None]);
    // Two instructions a line on, one 100 lines on, and one a line back.
    let table = [0x80 | 11 << 3 | 1, 4, 9, 0x80 | 13 << 3, 0x48, 3, 0x80 | 14 << 3, 3, 0, 1, 2];
    assert_eq!(of(in_table, &table), [Some(11), Some(11), Some(111), Some(110), None]);
}
