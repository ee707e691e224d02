//! The CxtVLC and U-VLC codes (T.814 7.3.5, 7.3.6), from quads to codewords.

use std::sync::LazyLock;

use wavelane_codestream::ht::tables as decoding;

/// A quad's index has its significance pattern in the low four bits. If it has a residual, the
/// next four say which samples reach the exponent bound. Then come its context, and this.
pub const FIRST_ROW: u16 = 1 << 11;
pub const CONTEXT_SHIFT: u32 = 8;

/// An entry has the codeword in its low byte, first bit lowest. Then come its length, and a bit for
/// each sample whose top magnitude bit it settles.
pub const LENGTH_SHIFT: u32 = 8;
pub const SETTLED_SHIFT: u32 = 12;

/// Long enough that no index needs a check. Only the first 4,096 entries are ever touched.
pub type Codewords = [u16; 1 << 16];

/// For each quad, the codeword that fits it and costs the fewest bits, MagSgn's included.
pub static CODEWORDS: LazyLock<Box<Codewords>> = LazyLock::new(|| {
    let mut table: Box<Codewords> = vec![0; 1 << 16].try_into().expect("it has that size");
    let cost = |entry: u16| match entry >> LENGTH_SHIFT & 7 {
        0 => u16::MAX,
        length => length + (!entry >> SETTLED_SHIFT).count_ones() as u16,
    };
    for (first_row, base) in [(false, 0), (true, FIRST_ROW)] {
        let mut code = 0_u16;
        while code < 8 << decoding::CONTEXT_SHIFT {
            let entry = decoding::entries(first_row)[usize::from(code | decoding::EVENT)];
            let (length, state) = (entry & decoding::LENGTH, entry >> decoding::STATE_SHIFT);
            let (settled, rho) = (state & 15, (state | state >> 4) & 15);
            let codeword = (code << 9).reverse_bits();
            let candidate = codeword | length << LENGTH_SHIFT | settled << SETTLED_SHIFT;
            let has_residual = entry & decoding::U_OFFSET != 0;
            let context = code >> decoding::CONTEXT_SHIFT;
            for pattern in if has_residual { 1..16 } else { 0..1 } {
                let index = base | context << CONTEXT_SHIFT | pattern << 4 | rho;
                let best = &mut table[usize::from(index)];
                if (pattern ^ state >> 4) & settled == 0 && cost(candidate) < cost(*best) {
                    *best = candidate;
                }
            }
            code += 128 >> length;
        }
    }
    table
});

/// Table 3, by the residual or [`LAST_CLASS`], whichever is less.
pub const PREFIX: [u8; 16] = [0, 1, 2, 4, 4, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
pub const PREFIX_LENGTH: [u8; 16] = [0, 1, 2, 3, 3, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
pub const SUFFIX_BASE: [u8; 16] = [0, 1, 2, 3, 3, 5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
pub const SUFFIX_LENGTH: [u8; 16] = [0, 0, 0, 1, 1, 5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
pub const LAST_CLASS: u8 = 5;
