//! Vector operations for kernels that have a code-block, or a part of one, in each lane.

use fearless_simd::prelude::*;
use wavelane_math::{Isa, Shuffles};

/// An instruction set with a byte shuffle, on which code-blocks can be coded one to a lane.
///
/// Bytes widen to words and back within each 128 bits, where x86 is fast. So the words are not
/// in lane order, but they are always in the same order.
pub trait Lanes: Shuffles {
    /// [`Shuffles::shuffle`] of a table.
    #[inline(always)]
    fn lookup(self, table: &[u8; 16], indices: Self::u8s) -> Self::u8s {
        self.shuffle(self.repeat(*table), indices)
    }

    /// [`Shuffles::zip`] for words.
    #[inline(always)]
    fn zip_words(self, a: Self::u16s, b: Self::u16s) -> [Self::u16s; 2] {
        let [first, second] = self.zip(2, a.to_bytes(), b.to_bytes());
        [first.bitcast(), second.bitcast()]
    }

    /// The inverse of [`Lanes::widen`], saturating.
    #[inline(always)]
    fn pack(self, words: [Self::i16s; 2]) -> Self::i8s {
        self.pack_signed(words[0], words[1])
    }

    #[inline(always)]
    fn any(self, bytes: Self::u8s) -> bool {
        bytes.simd_eq(0).any_false()
    }

    #[inline(always)]
    fn bytes(self, byte: u8) -> Self::u8s {
        Self::u8s::splat(self, byte)
    }

    #[inline(always)]
    fn widen(self, low: Self::u8s, high: Self::u8s) -> [Self::u16s; 2] {
        let [first, second] = self.zip(1, low, high);
        [first.bitcast(), second.bitcast()]
    }

    /// The top `BITS` of each word, as a signed number.
    #[inline(always)]
    fn top_bits<const BITS: u32>(self, words: [Self::u16s; 2]) -> Self::u8s {
        let [first, second] = [words[0].cast_signed(), words[1].cast_signed()];
        self.pack([first >> (16 - BITS), second >> (16 - BITS)])
            .cast_unsigned()
    }

    /// The four bytes at each offset.
    #[inline(always)]
    fn gather(self, bytes: &[u8], offsets: &Self::u32s) -> Self::u32s {
        Self::u32s::from_fn(
            self,
            #[inline(always)]
            |lane| {
                let start = offsets[lane] as usize;
                bytemuck::pod_read_unaligned(&bytes[start..start + 4])
            },
        )
    }

    /// The lanes in which a bit is set.
    #[inline(always)]
    fn has_bit(self, bytes: Self::u8s, bit: u32) -> Self::mask8s {
        (bytes.bitcast::<Self::u16s>() << (7 - bit))
            .bitcast::<Self::i8s>()
            .simd_lt(0)
    }

    /// All ones in the lanes of a mask.
    #[inline(always)]
    fn ones(self, mask: Self::mask8s) -> Self::u8s {
        mask.to_vector().cast_unsigned()
    }

    /// Transposes the 16 x 16 bytes that lie in each 128 bits of the vectors.
    #[inline(always)]
    fn transpose(self, rows: [Self::u8s; 16]) -> [Self::u8s; 16] {
        self.shuffle_rows(self.shuffle_rows(self.shuffle_rows(self.shuffle_rows(rows))))
    }

    /// Transposes the 8 x 8 words that lie in each 128 bits of the vectors.
    #[inline(always)]
    fn transpose_words(self, mut rows: [Self::u16s; 8]) -> [Self::u16s; 8] {
        for _ in 0..3 {
            let before = rows;
            for index in 0..4 {
                [rows[2 * index], rows[2 * index + 1]] =
                    self.zip_words(before[index], before[index + 4]);
            }
        }
        rows
    }

    #[inline(always)]
    fn shuffle_rows(self, rows: [Self::u8s; 16]) -> [Self::u8s; 16] {
        let mut next = rows;
        for index in 0..8 {
            [next[2 * index], next[2 * index + 1]] = self.zip(1, rows[index], rows[index + 8]);
        }
        next
    }
}

impl<S: Shuffles> Lanes for S {}

/// Asks for the cache line at any address.
#[inline(always)]
pub fn prefetch<S: Simd, T>(simd: S, address: *const T) {
    wavelane_math::prefetch(simd, address.addr());
}

/// Makes a value for each of an instruction set's vector widths, narrowest first. The scalar
/// instruction set has none.
macro_rules! for_each_width {
    ($isa:expr, $make:expr) => {{
        let level = $isa.level();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let all = [
            level.as_sse4_2().map($make),
            level.as_avx2().map($make),
            level.as_avx512().map($make),
        ];
        #[cfg(target_arch = "aarch64")]
        let all = [level.as_neon().map($make)];
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64")))]
        let all = [None];
        all.into_iter().flatten()
    }};
}
pub(crate) use for_each_width;

/// The most lanes in any vector.
pub const MOST_LANES: usize = 64;

/// The byte lanes of an instruction set's widest vector, or 1.
pub fn lanes(isa: Isa) -> usize {
    fn count<S: Simd>(_: S) -> usize {
        S::u8s::LEN
    }
    for_each_width!(isa, count).last().unwrap_or(1)
}
