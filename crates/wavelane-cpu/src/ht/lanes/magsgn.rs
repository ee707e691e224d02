//! The MagSgn step (T.814 7.3.7, 7.3.8), with one block in each 128-bit part of a vector.
//!
//! It works on chunks: 16 quads of a row, a byte each. First every quad's exponent bound and bit
//! offset are found. Then each sample's bits are shuffled out of 16 bytes of the string.

use fearless_simd::{SimdIntElement, prelude::*, u8x16};

use crate::{ht::strings::MAGSGN_SLACK, vector::Lanes};

const BIT_COUNT: [u8; 16] = table!(16, 0, |n| n.count_ones() as u8);
const SEVERAL: [u8; 16] = table!(16, 0, |n| if n.count_ones() > 1 { 0xFF } else { 0 });
const LOW_BITS: [u8; 16] = table!(16, 0, |n| ((1_u32 << n) - 1) as u8);
const SEVEN_LESS: [u8; 16] = table!(16, 0, |n| 0x80 >> (n % 8));
/// The low bytes of two to the power of `8 - n`, then the high bytes.
const EIGHT_LESS: [u8; 16] = table!(16, 0, |n| (256 >> (n % 8) >> (n / 8 * 8)) as u8);
/// A quad's byte for each of its four samples, and the bits of each sample in a state.
const FOUR_TIMES: [u8; 16] = table!(16, 0, |n| n as u8 / 4);
const K_BIT: [u8; 16] = table!(16, 0, |n| 1 << (n % 4));
const STATE_BITS: [u8; 16] = table!(16, 0, |n| 0x11 << (n % 4));
const EVEN_TWICE: [u8; 16] = table!(16, 0, |n| n as u8 & !1);
const ODD_TWICE: [u8; 16] = table!(16, 0, |n| n as u8 | 1);
const LAST_WORD: [u8; 16] = table!(16, 0, |n| 14 + n as u8 % 2);

/// The largest exponent bound whose signed magnitudes fit in words. Half-steps need a bit more.
pub const MOST_BITS: u8 = 15;

#[inline(always)]
fn pick<S: Lanes>(bytes: S::u8s, indices: &[u8; 16]) -> S::u8s {
    bytes.swizzle_dyn_within_blocks(bytes.token().repeat(*indices))
}

/// The bit length of each byte, plus `BASE` if it is not zero.
#[inline(always)]
fn bit_length<S: Lanes, const BASE: u8>(bytes: S::u8s) -> S::u8s {
    const fn lengths(base: u8) -> [u8; 16] {
        table!(16, 0, |n| if n == 0 {
            0
        } else {
            base + 1 + n.ilog2() as u8
        })
    }
    let simd = bytes.token();
    // A byte whose top bit is set looks up zero, and its high nibble decides.
    simd.lookup(&const { lengths(BASE) }, bytes)
        .max(simd.lookup(&const { lengths(BASE + 4) }, bytes >> 4))
}

/// For each of a chunk's 32 columns, the magnitude exponent less one of the lower sample.
pub type Exponents<S> = [<S as Simd>::u8s; 2];

/// The blocks that share a vector.
#[derive(Clone, Copy)]
pub struct Blocks<S: Lanes> {
    /// All ones in the blocks that want half-steps rather than magnitudes.
    pub half_steps: S::u8s,
    /// The largest exponent bound at each place in a chunk.
    pub largest: S::u8s,
    /// In every word, the bits of the string's next byte that are used up.
    pub phase: S::u16s,
}

impl<S: Lanes> Blocks<S> {
    /// Signed magnitudes or half-steps, from MagSgn values and all ones where there is one.
    #[inline(always)]
    pub fn signed<V>(&self, v: V, significant: V) -> V
    where
        V: SimdInt<S, Element: SimdIntElement, ByteVector = S::u8s>,
    {
        let (zero, one) = (
            V::splat(v.token(), false.into()),
            V::splat(v.token(), true.into()),
        );
        let magnitudes = (v >> 1) + one;
        let magnitudes =
            (magnitudes + ((magnitudes + one) & self.half_steps.bitcast::<V>())) & significant;
        let negative = zero - (v & one);
        (magnitudes ^ negative) - negative
    }
}

/// A chunk, from the VLC step to its samples.
#[derive(Clone, Copy)]
pub struct Chunk<S: Lanes> {
    pub states: S::u8s,
    /// At first u, then the exponent bound.
    pub bounds: S::u8s,
    /// Where each pair of quads starts: its bit in the string, from the chunk's first byte, and its byte.
    starts: S::u16s,
    pub bytes: S::u16s,
    /// The bits that each quad takes.
    lengths: S::u8s,
    /// In every word, how many bytes of the string the chunk finishes.
    pub used: S::u16s,
}

/// Sixteen samples, in the order of the string, a byte each.
pub struct Samples<S: Lanes> {
    pub offsets: S::u8s,
    pub lengths: S::u8s,
    /// All ones where a known top bit is one, and where the sample is significant.
    pub top: S::u8s,
    pub significant: S::u8s,
}

/// Sixteen columns of two lines, for each block of a vector.
#[derive(Clone, Copy)]
pub struct Lines<S: Lanes> {
    pub samples: [[S::i16s; 2]; 2],
    pub exponents: S::u8s,
}

impl<S: Lanes> Lines<S> {
    #[inline(always)]
    pub fn zeros(simd: S) -> Self {
        Self {
            samples: [[S::i16s::splat(simd, 0); 2]; 2],
            exponents: simd.bytes(0),
        }
    }
}

/// The string of each block of a vector, from a chunk's first byte.
pub type Windows<'a> = [&'a [u8; MAGSGN_SLACK]; 4];

impl<S: Lanes> Chunk<S> {
    #[inline(always)]
    pub fn empty(simd: S) -> Self {
        let (bytes, words) = (simd.bytes(0), S::u16s::splat(simd, 0));
        Self {
            states: bytes,
            bounds: bytes,
            starts: words,
            bytes: words,
            lengths: bytes,
            used: words,
        }
    }

    /// Finds the exponent bounds and offsets. `above` is the row above: the last 16 columns of the
    /// chunk to the left, this chunk's, and the first 16 of the next.
    #[inline(always)]
    pub fn measure(&mut self, blocks: &mut Blocks<S>, above: [S::u8s; 4], most_bits: u8) {
        #[inline(always)]
        fn largest_near<S: Lanes>(left: S::u8s, own: S::u8s, right: S::u8s) -> S::i16s {
            let sides = left
                .slide_within_blocks::<15>(own)
                .max(own.slide_within_blocks::<1>(right))
                .bitcast::<S::i16s>();
            (sides & 0xFF).max(sides >> 8)
        }
        let simd = self.states.token();
        let near = [
            largest_near::<S>(above[0], above[1], above[2]),
            largest_near::<S>(above[1], above[2], above[3]),
        ];
        let rho = (self.states | (self.states.bitcast::<S::u16s>() >> 4).to_bytes()) & 15;
        // Equation 5.
        let bounds =
            self.bounds + (simd.pack(near).cast_unsigned() & simd.lookup(&SEVERAL, rho)).max(1);
        blocks.largest = blocks.largest.max(bounds);
        self.bounds = bounds.min(most_bits);

        let (bounds, counts) = (
            self.bounds.bitcast::<S::u16s>(),
            simd.lookup(&BIT_COUNT, rho).bitcast::<S::u16s>(),
        );
        let products = (bounds * counts) & 0xFF | ((bounds & 0xFF00) * (counts >> 8));
        self.lengths = products.to_bytes() - simd.lookup(&BIT_COUNT, self.states & 15);
        let pairs = (self.lengths.bitcast::<S::u16s>() * 0x0101) >> 8;
        let zero = S::u16s::splat(simd, 0);
        let mut ends = pairs + zero.slide_within_blocks::<7>(pairs);
        ends += zero.slide_within_blocks::<6>(ends);
        ends += zero.slide_within_blocks::<4>(ends) + blocks.phase;
        self.starts = ends - pairs;
        self.bytes = self.starts >> 3;
        let end = pick::<S>(ends.to_bytes(), &LAST_WORD).bitcast::<S::u16s>();
        (self.used, blocks.phase) = (end >> 3, end & 7);
    }

    /// Whether every sample fits in a signed byte.
    #[inline(always)]
    pub fn is_small(&self, blocks: &Blocks<S>) -> bool {
        (self.bounds - blocks.half_steps)
            .cast_signed()
            .simd_gt(7)
            .all_false()
    }

    /// Each quad's bit offset in a window that starts with its pair or, if `small`, its four.
    #[inline(always)]
    pub fn offsets(&self, small: bool) -> S::u8s {
        const FIRST_OF_TWO: [u8; 16] = table!(16, 0, |n| n as u8 & !2);
        let origin = if small {
            pick::<S>(self.starts.to_bytes(), &FIRST_OF_TWO).bitcast()
        } else {
            self.starts
        };
        let starts = self.starts - (origin & !7);
        (starts | (starts + self.lengths.bitcast::<S::u16s>()) << 8).to_bytes()
    }

    /// The samples of four quads.
    #[inline(always)]
    pub fn samples(&self, offsets: S::u8s, four: usize) -> Samples<S> {
        let simd = offsets.token();
        let quads = simd.repeat(FOUR_TIMES) + 4 * four as u8;
        let states = self.states.swizzle_dyn_within_blocks(quads);
        let (bits, k_bit) = (simd.repeat(STATE_BITS), simd.repeat(K_BIT));
        let significant = !simd.ones((states & bits).simd_eq(0));
        let lengths = (self.bounds.swizzle_dyn_within_blocks(quads)
            + simd.ones((states & k_bit).simd_eq(k_bit)))
            & significant;
        let earlier = (lengths.bitcast::<S::u32s>() * 0x0101_0100).to_bytes();
        let top = simd.ones((states & bits).simd_eq(bits));
        Samples {
            offsets: offsets.swizzle_dyn_within_blocks(quads) + earlier,
            lengths,
            top,
            significant,
        }
    }

    #[inline(always)]
    fn window(&self, windows: &Windows, pair: usize) -> S::u8s {
        let simd = self.states.token();
        simd.join(
            #[inline(always)]
            |part| {
                let start = usize::from(self.bytes[8 * part + pair % 8] as u8);
                u8x16::from_slice(simd, &windows[part][start..start + 16])
            },
        )
    }

    /// Decodes one half of a chunk that [is small](Self::is_small).
    #[inline(always)]
    pub fn small(
        &self,
        blocks: &Blocks<S>,
        windows: &Windows,
        offsets: S::u8s,
        half: usize,
    ) -> Lines<S> {
        let (first, v_first) = self.bytes_of_four(blocks, windows, offsets, 2 * half);
        let (second, v_second) = self.bytes_of_four(blocks, windows, offsets, 2 * half + 1);
        let lower = offsets
            .token()
            .pack([v_first >> 9, v_second >> 9])
            .cast_unsigned();
        Lines {
            samples: [
                [first << 8 >> 8, second << 8 >> 8],
                [first >> 8, second >> 8],
            ],
            exponents: bit_length::<S, 0>(lower),
        }
    }

    /// Gives the samples and their MagSgn values, a column in each word.
    #[inline(always)]
    fn bytes_of_four(
        &self,
        blocks: &Blocks<S>,
        windows: &Windows,
        offsets: S::u8s,
        four: usize,
    ) -> (S::i16s, S::i16s) {
        let simd = offsets.token();
        let Samples {
            offsets,
            lengths,
            top,
            significant,
        } = self.samples(offsets, four);
        let (window, bytes) = (self.window(windows, 2 * four), offsets >> 3);
        let next = S::u16s::splat(simd, 0x0100).to_bytes();
        let even = window
            .swizzle_dyn_within_blocks(pick::<S>(bytes, &EVEN_TWICE) + next)
            .bitcast::<S::u16s>();
        let odd = window
            .swizzle_dyn_within_blocks(pick::<S>(bytes, &ODD_TWICE) + next)
            .bitcast::<S::u16s>();
        let factors = simd.lookup(&SEVEN_LESS, offsets).bitcast::<S::u16s>();
        let (even, odd) = ((even * (factors & 0xFF)) >> 7, (odd * (factors >> 8)) << 1);
        let bits = (even & 0xFF | odd & 0xFF00).to_bytes();
        let mask = simd.lookup(&LOW_BITS, lengths);
        let v = bits & mask | (mask + 1) & top;
        let doubled = S::mask8s::from_vector(blocks.half_steps.cast_signed());
        let magnitudes =
            (doubled.select(v | 1, v >> 1) + (simd.bytes(1) - blocks.half_steps)) & significant;
        let negative = simd.ones((v & 1).simd_eq(1));
        (((magnitudes ^ negative) - negative).bitcast(), v.bitcast())
    }

    /// Decodes one half of any chunk.
    #[inline(always)]
    pub fn large(
        &self,
        blocks: &Blocks<S>,
        windows: &Windows,
        offsets: S::u8s,
        half: usize,
    ) -> Lines<S> {
        let simd = offsets.token();
        let [top_0, bottom_0, v_0] = self.words_of_four(blocks, windows, offsets, 2 * half);
        let [top_1, bottom_1, v_1] = self.words_of_four(blocks, windows, offsets, 2 * half + 1);
        let low = simd.pack([v_0 << 7 >> 8, v_1 << 7 >> 8]).cast_unsigned();
        let high = simd.pack([v_0 >> 9, v_1 >> 9]).cast_unsigned();
        Lines {
            samples: [[top_0, top_1], [bottom_0, bottom_1]],
            exponents: bit_length::<S, 0>(low).max(bit_length::<S, 8>(high)),
        }
    }

    /// Gives the upper samples, the lower ones, and the lower ones' MagSgn values.
    #[inline(always)]
    fn words_of_four(
        &self,
        blocks: &Blocks<S>,
        windows: &Windows,
        offsets: S::u8s,
        four: usize,
    ) -> [S::i16s; 3] {
        let samples = self.samples(offsets, four);
        let windows = [
            self.window(windows, 2 * four),
            self.window(windows, 2 * four + 1),
        ];
        let (top, _) = words::<S>(blocks, &samples, windows, &EVEN_TWICE);
        let (bottom, v) = words::<S>(blocks, &samples, windows, &ODD_TWICE);
        [top, bottom, v]
    }
}

/// The upper or the lower samples of four quads, and their MagSgn values. Each pair has a window.
#[inline(always)]
fn words<S: Lanes>(
    blocks: &Blocks<S>,
    samples: &Samples<S>,
    windows: [S::u8s; 2],
    line: &[u8; 16],
) -> (S::i16s, S::i16s) {
    /// Indices with their top bit set, for the second pair and for the first.
    const ELSEWHERE: [[u8; 16]; 2] = table!(2, [0; 16], |pair| table!(16, 0, |n| (n / 8 != pair)
        as u8
        * 0x80
        + n as u8 % 2));
    #[inline(always)]
    fn read<S: Lanes>(windows: [S::u8s; 2], bytes: S::u8s) -> S::u16s {
        let simd = bytes.token();
        let first = simd.shuffle(windows[0], bytes + simd.repeat(ELSEWHERE[0]));
        (first | simd.shuffle(windows[1], bytes + simd.repeat(ELSEWHERE[1]))).bitcast()
    }
    let simd = samples.offsets.token();
    let high_eight = S::u16s::splat(simd, 0x0800).to_bytes();
    let offsets = pick::<S>(samples.offsets, line);
    let factors = simd
        .lookup(&EIGHT_LESS, offsets & 7 | high_eight)
        .bitcast::<S::u16s>();
    let bits = (read::<S>(windows, offsets >> 3) * factors) >> 8
        | (read::<S>(windows, (offsets >> 3) + 1) * factors);
    let mask = simd
        .lookup(
            &LOW_BITS,
            pick::<S>(samples.lengths, line).saturating_sub(high_eight),
        )
        .bitcast::<S::u16s>();
    let v = bits & mask | (mask + 1) & pick::<S>(samples.top, line).bitcast::<S::u16s>();
    let significant = pick::<S>(samples.significant, line).bitcast();
    (blocks.signed(v, significant).cast_signed(), v.cast_signed())
}
