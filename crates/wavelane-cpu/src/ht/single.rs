//! The clean-up pass of one block (T.814 7.3), with scalar instructions.
//!
//! It takes any block that the lanes cannot, and has the last word on whether one is damaged.

use super::{
    fault,
    mel::{EVENT_BYTES, Mel},
    strings::{CleanUp, Strings},
    tables::*,
};

/// The VLC string and the MEL events.
struct Codes<'a> {
    vlc: &'a [u8],
    position: usize,
    mel: Mel<'a>,
    events: &'a mut [u8; EVENT_BYTES],
    event: usize,
}

impl Codes<'_> {
    /// Decodes a pair of quads, given what the row above adds to their contexts and the entry of
    /// the quad before. Gives their entries and their u.
    #[inline(always)]
    fn pair(&mut self, first_row: bool, above: [u16; 2], mut west: u16) -> ([u16; 2], [u32; 2]) {
        let start = self.vlc[self.position / 8..]
            .first_chunk()
            .map_or(0, |&bytes| u64::from_be_bytes(bytes));
        let mut window = start << (self.position % 8);
        if self.event + 3 > usize::from(self.mel.count) {
            self.mel.extend(self.events, u16::MAX);
        }
        let mut take = |bits: u8| {
            let taken = window;
            window <<= bits;
            self.position += usize::from(bits);
            (taken, window)
        };
        let mut next_event = |used: bool| {
            let event = self.events[self.event / 8 % EVENT_BYTES] << (self.event % 8) >> 7;
            self.event += usize::from(used);
            u16::from(event)
        };
        let quads = above.map(|above| {
            let context = above | west >> NEIGHBOURS_SHIFT & if first_row { 7 } else { 2 };
            let index = (take(0).1 >> 57) as u16
                | context << CONTEXT_SHIFT
                | (next_event(context == 0) * EVENT);
            west = entries(first_row)[usize::from(index)];
            take((west & LENGTH) as u8);
            west
        });

        // In the first row, a pair with two residuals has an event of its own (7.3.6).
        let both = first_row && quads[0] & quads[1] & U_OFFSET != 0;
        let large = both && next_event(true) != 0;
        let mut extra = [2 * u32::from(large); 2];
        let mut prefixes = [0; 2];
        for quad in 0..2 {
            let bits = (take(0).1 >> 61) as u16;
            prefixes[quad] = usize::from(quads[quad] & U_OFFSET | bits);
            if quad == 1 && both && !large && PREFIX_LENGTH[prefixes[0]] == 3 {
                (prefixes[1], extra[1]) = (SHORTEST_PREFIX.into(), u32::from(bits >> 2));
            }
            take(PREFIX_LENGTH[prefixes[quad]]);
        }
        let u = [0, 1].map(|quad| {
            let length = SUFFIX_LENGTH[prefixes[quad]];
            let suffix = REVERSED[(take(length).0 >> 59) as usize] & ((1 << length) - 1);
            u32::from(PREFIX_VALUE[prefixes[quad]] + suffix) + extra[quad]
        });
        (quads, u)
    }
}

const REVERSED: [u8; 32] = table!(32, 0, |bits| (bits as u8).reverse_bits() >> 3);

/// A row of quads in the widest block, and one more on each side.
const QUADS: usize = 512 + 4;

/// Working memory: for this row of quads and the last, the magnitude exponents of the lower samples.
pub struct Decoder(Box<[[[u8; 2]; QUADS]; 2]>);

/// What a clean-up pass is to fill: signed magnitudes, in an even number of rows.
pub struct Target<'a> {
    pub samples: &'a mut [i32],
    pub stride: usize,
    pub width: usize,
    /// No exponent bound may be larger.
    pub most_bits: u32,
}

impl Decoder {
    pub fn new() -> Self {
        Self(Box::new([[[0; 2]; QUADS]; 2]))
    }

    /// Decodes the block in the first slot of `strings`. Gives the bits in its largest magnitude.
    #[inline(always)]
    pub fn decode(
        &mut self,
        strings: &mut Strings,
        block: CleanUp,
        target: Target,
    ) -> Result<u32, &'static str> {
        let events = strings.events.first_chunk_mut().expect("it has a slot");
        let mut codes = Codes {
            vlc: &*strings.vlc,
            position: 0,
            mel: block.mel,
            events,
            event: 0,
        };
        let quads = target.width.div_ceil(2);
        let [mut above, mut below] = self.0.each_mut();
        above[..quads + 3].fill([0; 2]);
        below[..quads + 3].fill([0; 2]);
        let (mut position, mut magnitudes, mut largest_bound) = (block.magsgn_bits.start, 0, 0);
        for (row, lines) in target
            .samples
            .chunks_exact_mut(2 * target.stride)
            .enumerate()
        {
            let (top, bottom) = lines.split_at_mut(target.stride);
            let lines = top
                .as_chunks_mut::<4>()
                .0
                .iter_mut()
                .zip(bottom.as_chunks_mut::<4>().0);
            let mut west = 0;
            for (first, (top, bottom)) in (0..quads).step_by(2).zip(lines) {
                let near = |quad: usize| {
                    let ([_, nw], [n, ne], [nf, _]) =
                        (above[quad], above[quad + 1], above[quad + 2]);
                    (nw.max(n), ne.max(nf))
                };
                let near = [near(first), near(first + 1)];
                let mut contexts =
                    near.map(|(left, right)| u16::from(left > 0) | u16::from(right > 0) << 2);
                if first + 1 == quads {
                    contexts[1] = OUTSIDE >> CONTEXT_SHIFT;
                }
                let (pair, u) = codes.pair(row == 0, contexts, west);
                west = pair[1];
                for quad in 0..2 {
                    let state = u32::from(pair[quad] >> STATE_SHIFT);
                    let rho = (state | state >> 4) & 15;
                    let (mut samples, mut exponents) = ([0; 4], [0; 4]);
                    if rho != 0 {
                        // Equation 5.
                        let largest = u32::from(near[quad].0.max(near[quad].1));
                        let bound = u[quad]
                            + if rho.is_power_of_two() {
                                1
                            } else {
                                largest.max(2) - 1
                            };
                        largest_bound = largest_bound.max(bound);
                        for j in 0..4 {
                            let (significant, k) = (rho >> j & 1, state >> j & 1);
                            let length = significant * bound.min(32) - k;
                            let bytes = &strings.magsgn[position.min(block.magsgn_bits.end) / 8..];
                            let bits = bytes
                                .first_chunk()
                                .map_or(0, |&bytes| u64::from_le_bytes(bytes))
                                >> (position % 8);
                            position += length as usize;
                            let v = (bits & ((1 << length) - 1)
                                | u64::from(k & state >> (j + 4)) << length)
                                as u32;
                            let magnitude = v / 2 + significant;
                            magnitudes |= magnitude;
                            samples[j] =
                                (magnitude ^ (v & 1).wrapping_neg()).wrapping_add(v & 1) as i32;
                            exponents[j] = (32 - (v | significant).leading_zeros()) as u8;
                        }
                    }
                    [
                        top[2 * quad],
                        bottom[2 * quad],
                        top[2 * quad + 1],
                        bottom[2 * quad + 1],
                    ] = samples;
                    below[first + quad + 1] = [exponents[1], exponents[3]];
                }
            }
            std::mem::swap(&mut above, &mut below);
        }
        if codes.position > block.vlc_bits || position > block.magsgn_bits.end {
            Err(fault::TOO_SHORT)
        } else if largest_bound > target.most_bits {
            Err(fault::TOO_LARGE)
        } else {
            Ok(32 - magnitudes.leading_zeros())
        }
    }
}
