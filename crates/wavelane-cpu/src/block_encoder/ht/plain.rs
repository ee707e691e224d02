//! The clean-up pass as T.814 7.3 describes it, a quad at a time.

use fearless_simd::Fallback;

use super::{Streams, codes::Codes, strings::Writer, tables::*};
use crate::block_encoder::Input;

/// See [`CleanUp::encode`](super::CleanUp::encode).
pub fn clean_up(block: &Input, shift: u32, streams: &mut Streams) -> (u32, usize) {
    let mut codes = Codes::new(&mut streams.mel, &mut streams.vlc);
    let mut magsgn = Writer::new(&mut streams.magsgn);
    let codewords = &**CODEWORDS;
    // The exponents of the line above.
    let mut above = [0; 1024 + 4];
    let mut largest = 0;
    for y in (0..block.height).step_by(2) {
        let (mut west, mut north_west) = ([0; 4], 0);
        for first in (0..block.width).step_by(4) {
            let (mut indices, mut residuals) = ([0; 2], [0; 2]);
            let count = (block.width - first).div_ceil(2).min(2);
            for quad in 0..count {
                let x = first + 2 * quad;
                let samples = [(x, y), (x, y + 1), (x + 1, y), (x + 1, y + 1)].map(|(x, y)| {
                    let inside = x < block.width && y < block.height;
                    let value = if inside { block.get(x, y) } else { 0 };
                    (u64::from(value.unsigned_abs()) >> shift, value < 0)
                });
                let exponents = samples.map(|(magnitude, _)| {
                    largest |= magnitude;
                    (u64::BITS - (2 * magnitude).saturating_sub(1).leading_zeros()) as u8
                });
                let north = [north_west, above[x], above[x + 1], above[x + 2]];
                // Equations 1 and 2.
                let context = pattern(if y == 0 {
                    [west[0] | west[1], west[2], west[3], 0]
                } else {
                    [
                        north[0] | north[1],
                        west[2] | west[3],
                        north[2] | north[3],
                        0,
                    ]
                });
                let rho = pattern(exponents);
                // Equation 5.
                let kappa = match rho.count_ones() {
                    0 | 1 => 1,
                    _ => north.into_iter().fold(2, u8::max) - 1,
                };
                let bound = exponents.into_iter().fold(kappa, u8::max);
                let at_bound = pattern(exponents.map(|e| u8::from(e == bound && bound > kappa)));
                let index = rho | at_bound << 4 | context << CONTEXT_SHIFT;
                indices[quad] = index | (u16::from(y == 0) * FIRST_ROW);
                residuals[quad] = bound - kappa;

                let settled = codewords[usize::from(indices[quad])] >> SETTLED_SHIFT;
                for (j, (magnitude, negative)) in samples.into_iter().enumerate() {
                    if magnitude > 0 {
                        let length = u64::from(bound) - u64::from(settled >> j & 1);
                        let value = 2 * (magnitude - 1) + u64::from(negative);
                        magsgn.put(value & ((1 << length) - 1), length);
                    }
                }
                (west, north_west) = (exponents, north[2]);
                [above[x], above[x + 1]] = [exponents[1], exponents[3]];
            }
            codes.pair(codewords, &indices[..count], residuals);
        }
    }
    let prefix = magsgn.finish_with_ones(Fallback::new(), &mut streams.out);
    let length = codes.finish(Fallback::new(), &mut streams.out, prefix);
    (u64::BITS - largest.leading_zeros(), length)
}

/// A bit for each that is not zero.
fn pattern(values: [u8; 4]) -> u16 {
    let last_first = values.into_iter().rev();
    last_first.fold(0, |bits, value| bits << 1 | u16::from(value > 0))
}
