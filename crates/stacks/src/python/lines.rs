//! Finds the line of an instruction in a code object's table, whose format changed in 3.10 and in 3.11.

/// `offset` is in bytes. An instruction that has no line of its own gets the last one before it.
pub fn line(minor: u32, table: &[u8], first_line: i32, offset: i64) -> u32 {
    let change = if minor <= 10 { from_pairs(minor, table, offset) } else { from_locations(table, offset) };
    u32::try_from(i64::from(first_line) + change).unwrap_or(0)
}

/// Each pair is a number of bytes and a change of line. In 3.9 the change follows those bytes; in 3.10 it covers them.
fn from_pairs(minor: u32, table: &[u8], offset: i64) -> i64 {
    const NO_LINE: i8 = -128;
    let mut end = 0;
    let mut line = 0;
    for &[bytes, change] in table.as_chunks().0 {
        let start = end;
        end += i64::from(bytes);
        if offset < if minor == 9 { end } else { start } {
            break;
        } else if minor == 9 || change as i8 != NO_LINE {
            line += i64::from(change as i8);
        }
    }
    line
}

/// Each entry begins with the only byte whose top bit is set, which holds its form and how many 2-byte units it covers.
fn from_locations(table: &[u8], offset: i64) -> i64 {
    let mut end = 0;
    let mut line = 0;
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        line += match entry[0] >> 3 & 15 {
            form @ 10..=12 => i64::from(form) - 10,
            13 | 14 => signed_number(&entry[1..]),
            _ => 0,
        };
        end += 2 * (i64::from(entry[0] & 7) + 1);
        if offset < end {
            break;
        }
    }
    line
}

/// Six bits a byte, lowest first, while the seventh is set. The lowest bit of all is the sign.
fn signed_number(bytes: &[u8]) -> i64 {
    let length = bytes.iter().take(5).take_while(|&byte| byte & 64 != 0).count() + 1;
    let value = bytes.iter().take(length).rev().fold(0, |value, byte| value << 6 | i64::from(byte & 63));
    if value & 1 == 1 { -(value >> 1) } else { value >> 1 }
}
