//! The HT cleanup pass (T.814 7.3, F.3).

use std::sync::LazyLock;

use fastrand::Rng;

use super::streams::{Backward, Forward, Mel};
use crate::block::Coefficients;

/// A row of a CxtVLC table: context, ρ, u_off, the two EMB patterns, codeword and length.
type Entry = [u32; 7];

/// The tables of Annex C, for the first row of quads and for the others, sorted.
static TABLES: LazyLock<[Vec<Entry>; 2]> = LazyLock::new(|| {
    // The decimal fields have one digit.
    let number =
        |text: &str| u32::from_str_radix(text.trim_start_matches("0x"), 16).expect("a number");
    let tables = [
        include_str!("../../../wavelane-codestream/src/ht/cxtvlc_0.csv"),
        include_str!("../../../wavelane-codestream/src/ht/cxtvlc_1.csv"),
    ];
    tables.map(|table| {
        let entry = |line: &str| Vec::from_iter(line.split(',').map(number)).try_into();
        let mut entries: Vec<Entry> = table
            .lines()
            .skip(1)
            .map(|line| entry(line).expect("seven fields"))
            .collect();
        entries.sort_unstable();
        entries
    })
});

/// The cleanup segment for the bit-planes from `plane` up.
pub fn encode(block: &Coefficients, plane: u8, rng: &mut Rng) -> Vec<u8> {
    let mut coder = Coder {
        block,
        plane,
        magsgn: Forward::default(),
        mel: Mel::default(),
        vlc: Backward::vlc(),
    };
    for y in (0..block.height).step_by(2) {
        for x in (0..block.width).step_by(4) {
            let first = coder.quad(x, y, rng);
            let second = if x + 2 < block.width {
                coder.quad(x + 2, y, rng)
            } else {
                0
            };
            coder.residuals([first, second], y == 0);
        }
    }
    let mut suffix = [coder.mel.finish(), coder.vlc.finish()].concat();
    let scup = suffix.len();
    suffix[scup - 1] = (scup >> 4) as u8;
    suffix[scup - 2] = suffix[scup - 2] & 0xF0 | scup as u8 & 0x0F;
    [coder.magsgn.finish_with_ones(), suffix].concat()
}

struct Coder<'a> {
    block: &'a Coefficients,
    plane: u8,
    magsgn: Forward,
    mel: Mel,
    vlc: Backward,
}

impl Coder<'_> {
    /// Writes all of a quad but its unsigned residual, which it returns.
    fn quad(&mut self, x: usize, y: usize, rng: &mut Rng) -> u32 {
        let e = |dx, dy| self.exponent(x.wrapping_add_signed(dx), y.wrapping_add_signed(dy));
        let exponents = [e(0, 0), e(0, 1), e(1, 0), e(1, 1)];
        let pattern = |flags: [bool; 4]| {
            flags
                .into_iter()
                .rev()
                .fold(0, |bits, flag| bits << 1 | u32::from(flag))
        };
        let rho = pattern(exponents.map(|e| e > 0));
        let above = [e(-1, -1), e(0, -1), e(1, -1), e(2, -1)];
        let neighbors = if y == 0 {
            [e(-2, 0) | e(-2, 1), e(-1, 0), e(-1, 1), 0] // (1)
        } else {
            [
                above[0] | above[1],
                e(-1, 0) | e(-1, 1),
                above[2] | above[3],
                0,
            ] // (2)
        };
        let context = pattern(neighbors.map(|e| e > 0));
        if context == 0 {
            self.mel.symbol(rho != 0);
            if rho == 0 {
                return 0;
            }
        }

        let predicted = above.into_iter().fold(2, u32::max) - 1;
        let kappa = if rho.count_ones() > 1 { predicted } else { 1 }; // (5)
        let bound = exponents.into_iter().fold(kappa, u32::max);
        let at_bound = pattern(exponents.map(|e| e == bound));

        // Any matching codeword will do, and a random one reaches the whole table.
        let (table, key) = (
            &TABLES[usize::from(y > 0)],
            [context, rho, u32::from(bound > kappa)],
        );
        let start = table.partition_point(|entry| entry[..3] < key[..]);
        let entries = table[start..].iter().take_while(|entry| entry[..3] == key);
        let matches: Vec<_> = entries
            .filter(|entry| at_bound & entry[3] == entry[4])
            .collect();
        let &[.., known, _, codeword, length] = matches[rng.usize(..matches.len())];
        self.vlc.bits(codeword.into(), length);

        for n in (0..4).filter(|&n| exponents[n] > 0) {
            let index = (y + n % 2) * self.block.width + x + n / 2;
            let magnitude = self.block.magnitudes[index] >> self.plane;
            let value = 2 * (magnitude - 1) + u64::from(self.block.negative[index]);
            self.magsgn.bits(value, bound - (known >> n & 1));
        }
        bound - kappa
    }

    /// The unsigned residuals of a pair of quads (7.3.6).
    fn residuals(&mut self, pair: [u32; 2], first_row: bool) {
        let mut codes = pair.map(u_vlc);
        if first_row && pair[0] > 0 && pair[1] > 0 {
            let both_large = pair[0] > 2 && pair[1] > 2;
            self.mel.symbol(both_large);
            if both_large {
                codes = pair.map(|u| u_vlc(u - 2));
            } else if pair[0] > 2 {
                codes[1] = [(pair[1] - 1, 1), (0, 0)];
            }
        }
        for (value, length) in [codes[0][0], codes[1][0], codes[0][1], codes[1][1]] {
            self.vlc.bits(value.into(), length);
        }
    }

    /// The magnitude exponent, which is 0 outside the block.
    fn exponent(&self, x: usize, y: usize) -> u32 {
        let inside = x < self.block.width && y < self.block.height;
        let magnitude = if inside {
            self.block.magnitude(x, y) >> self.plane
        } else {
            0
        };
        u64::BITS - (2 * magnitude).saturating_sub(1).leading_zeros()
    }
}

/// The prefix and suffix of Table 3, each with its length.
fn u_vlc(u: u32) -> [(u32, u32); 2] {
    match u {
        0 => [(0, 0), (0, 0)],
        1 => [(0b1, 1), (0, 0)],
        2 => [(0b10, 2), (0, 0)],
        3..=4 => [(0b100, 3), (u - 3, 1)],
        5..=32 => [(0b000, 3), (u - 5, 5)],
        _ => panic!("HT magnitudes over 32 bits need the U-VLC extension"),
    }
}
