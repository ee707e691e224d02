//! The CxtVLC and U-VLC codes (T.814 7.3.5, 7.3.6 and Annex C), as look-up tables.
//!
//! They are indexed by the next bits of the VLC string, the first bit most significant.

#![allow(missing_docs, reason = "a comment covers each run of constants")]

/// Table 2: the exponent of each MEL state.
pub const MEL_EXPONENTS: [u32; 13] = [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5];

/// The parts of an index: seven bits of the string, then the context, then these two.
pub const CONTEXT_SHIFT: u32 = 7;
/// The next MEL event, which counts only where the context is zero.
pub const EVENT: u16 = 1 << 10;
/// The quad lies outside the block: its entry is zero.
pub const OUTSIDE: u16 = 1 << 11;

/// The parts of an entry: the codeword's length, and then these.
pub const LENGTH: u16 = 7;
pub const U_OFFSET: u16 = 1 << 3;
/// Three bits that make later contexts. In a block's first row they are the next quad's context.
/// In other rows: the lower left sample, the right column, and the lower right sample.
pub const NEIGHBOURS_SHIFT: u32 = 4;
/// Two bits for each sample `j`, in the high byte: bit `j` is k, and bit `j + 4` is i if k is 1
/// and the significance if k is 0.
pub const STATE_SHIFT: u32 = 8;

/// Where the first row's table starts.
const FIRST_ROW: usize = 1 << 12;

/// Long enough that no 16-bit index needs a check. Only a few kilobytes are ever read.
static ENTRIES: [u16; FIRST_ROW + (1 << 16)] = {
    let mut entries = [0; FIRST_ROW + (1 << 16)];
    fill(&mut entries, include_bytes!("cxtvlc_0.csv"), true);
    fill(&mut entries, include_bytes!("cxtvlc_1.csv"), false);
    entries
};

/// The table for a block's first row of quads, or for its others.
#[inline(always)]
pub fn entries(first_row: bool) -> &'static [u16; 1 << 16] {
    ENTRIES[if first_row { FIRST_ROW } else { 0 }..]
        .first_chunk()
        .expect("the table is that long")
}

/// Reads a table of Annex C: a heading, then lines of seven hexadecimal numbers.
const fn fill(entries: &mut [u16], text: &[u8], first_row: bool) {
    let (mut at, mut fields, mut field) = (0, [0; 7], 0);
    while text[at] != b'\n' {
        at += 1;
    }
    while at + 1 < text.len() {
        at += 1;
        if let Some(digit) = (text[at] as char).to_digit(16) {
            fields[field] = fields[field] * 16 + digit as u16;
        } else if text[at] == b',' {
            field += 1;
        } else if text[at] == b'\n' {
            add(entries, fields, first_row);
            (fields, field) = ([0; 7], 0);
        }
    }
}

const fn add(
    entries: &mut [u16],
    [context, rho, u_offset, k, i, codeword, length]: [u16; 7],
    first_row: bool,
) {
    let neighbours = if first_row {
        (rho | rho >> 1) & 1 | rho >> 1 & 6
    } else {
        rho >> 1 & 7 | rho >> 2 & 2
    };
    let state = k | (rho & !k | i) << 4;
    let entry =
        length | (u_offset * U_OFFSET) | neighbours << NEIGHBOURS_SHIFT | state << STATE_SHIFT;
    let first = (context << CONTEXT_SHIFT | codeword.reverse_bits() >> 9) as usize
        + first_row as usize * FIRST_ROW;
    let mut index = first;
    while index < first + (128 >> length) {
        entries[index + EVENT as usize] = entry;
        entries[index] = if context == 0 { 0 } else { entry };
        index += 1;
    }
}

/// Table 3, indexed by [`U_OFFSET`] and the next three bits.
pub const PREFIX_LENGTH: [u8; 16] = [0, 0, 0, 0, 0, 0, 0, 0, 3, 3, 2, 2, 1, 1, 1, 1];
pub const PREFIX_VALUE: [u8; 16] = [0, 0, 0, 0, 0, 0, 0, 0, 5, 3, 2, 2, 1, 1, 1, 1];
pub const SUFFIX_LENGTH: [u8; 16] = [0, 0, 0, 0, 0, 0, 0, 0, 5, 1, 0, 0, 0, 0, 0, 0];

/// The index of the prefix that has one bit and no suffix.
pub const SHORTEST_PREFIX: u16 = 12;
