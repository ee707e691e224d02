//! The few vector operations that `fearless_simd` lacks, or has only in a slower, wider form.

use fearless_simd::{prelude::*, u8x16};
use wavelane_math::Isa;

/// An instruction set with a byte shuffle, on which code-blocks can be decoded one to a lane.
///
/// Bytes widen to words and back within each 128 bits, where x86 is fast. So the words are not
/// in lane order, but they are always in the same order.
pub trait Lanes: Simd {
    /// Each index's low four bits pick a byte from its 128 bits; a set top bit gives zero.
    #[inline(always)]
    fn shuffle(self, bytes: Self::u8s, indices: Self::u8s) -> Self::u8s {
        bytes.swizzle_dyn_precise(indices & 0x8F)
    }

    /// [`Lanes::shuffle`] of a table.
    #[inline(always)]
    fn lookup(self, table: &[u8; 16], indices: Self::u8s) -> Self::u8s {
        self.shuffle(self.repeat(table), indices)
    }

    /// Interleaves the lower halves of each 128 bits, and the upper halves.
    #[inline(always)]
    fn zip(self, a: Self::u8s, b: Self::u8s) -> [Self::u8s; 2] {
        [a.zip_low(b), a.zip_high(b)]
    }

    /// [`Lanes::zip`] for words.
    #[inline(always)]
    fn zip_words(self, a: Self::u16s, b: Self::u16s) -> [Self::u16s; 2] {
        [a.zip_low(b), a.zip_high(b)]
    }

    /// A vector made of 128-bit parts.
    #[inline(always)]
    fn join(self, part: impl Fn(usize) -> u8x16<Self>) -> Self::u8s {
        Self::u8s::block_splat(part(0))
    }

    /// The inverse of [`Lanes::widen`], saturating.
    #[inline(always)]
    fn pack(self, words: [Self::i16s; 2]) -> Self::i8s {
        words[0].saturating_narrow(words[1])
    }

    /// The upper half of each product.
    #[inline(always)]
    fn multiply_high(self, a: Self::u16s, b: Self::u16s) -> Self::u16s {
        let (low, high) = a.widening_mul(b);
        (low >> 16).narrow(high >> 16)
    }

    #[inline(always)]
    fn any(self, bytes: Self::u8s) -> bool {
        bytes.simd_eq(0).any_false()
    }

    #[inline(always)]
    fn repeat(self, table: &[u8; 16]) -> Self::u8s {
        Self::u8s::block_splat(u8x16::load_array_ref(self, table))
    }

    #[inline(always)]
    fn bytes(self, byte: u8) -> Self::u8s {
        Self::u8s::splat(self, byte)
    }

    #[inline(always)]
    fn widen(self, low: Self::u8s, high: Self::u8s) -> [Self::u16s; 2] {
        let [first, second] = self.zip(low, high);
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
            [next[2 * index], next[2 * index + 1]] = self.zip(rows[index], rows[index + 8]);
        }
        next
    }
}

/// Asks for the cache line at any address, where stable Rust has a way to.
#[inline(always)]
pub fn prefetch<S: Simd, T>(_simd: S, _address: *const T) {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    if let Some(sse) = _simd.level().as_sse2() {
        x86::prefetch(sse, _address.cast());
    }
}

#[cfg(target_arch = "aarch64")]
impl Lanes for fearless_simd::Neon {}

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
mod x86 {
    #[cfg(target_arch = "x86")]
    use std::arch::x86::*;
    #[cfg(target_arch = "x86_64")]
    use std::arch::x86_64::*;

    use fearless_simd::{Avx2, Avx512, Sse4_2, kernel, prelude::*, u8x16};
    use wavelane_math::call;

    kernel!(
        #[inline(always)]
        pub fn prefetch(_simd: Sse2, address: *const i8) {
            _mm_prefetch::<_MM_HINT_T0>(address);
        }
    );

    macro_rules! lanes {
        ($level:ident, $raw:ty, |$part:ident| $join:expr, [$zip_low:ident, $zip_high:ident, $words_low:ident, $words_high:ident, $pack:ident, $multiply_high:ident]) => {
            impl super::Lanes for $level {
                #[inline(always)]
                fn shuffle(self, bytes: Self::u8s, indices: Self::u8s) -> Self::u8s {
                    bytes.swizzle_dyn_within_blocks(indices)
                }

                #[inline(always)]
                fn zip(self, a: Self::u8s, b: Self::u8s) -> [Self::u8s; 2] {
                    [
                        call!($level, $raw, self, $zip_low(a, b)),
                        call!($level, $raw, self, $zip_high(a, b)),
                    ]
                }

                #[inline(always)]
                fn zip_words(self, a: Self::u16s, b: Self::u16s) -> [Self::u16s; 2] {
                    [
                        call!($level, $raw, self, $words_low(a, b)),
                        call!($level, $raw, self, $words_high(a, b)),
                    ]
                }

                #[inline(always)]
                fn join(self, $part: impl Fn(usize) -> u8x16<Self>) -> Self::u8s {
                    $join
                }

                #[inline(always)]
                fn pack(self, words: [Self::i16s; 2]) -> Self::i8s {
                    call!($level, $raw, self, $pack(words[0], words[1]))
                }

                #[inline(always)]
                fn multiply_high(self, a: Self::u16s, b: Self::u16s) -> Self::u16s {
                    call!($level, $raw, self, $multiply_high(a, b))
                }
            }
        };
    }

    lanes!(
        Sse4_2,
        __m128i,
        |part| part(0),
        [
            _mm_unpacklo_epi8,
            _mm_unpackhi_epi8,
            _mm_unpacklo_epi16,
            _mm_unpackhi_epi16,
            _mm_packs_epi16,
            _mm_mulhi_epu16
        ]
    );
    lanes!(
        Avx2,
        __m256i,
        |part| part(0).combine(part(1)),
        [
            _mm256_unpacklo_epi8,
            _mm256_unpackhi_epi8,
            _mm256_unpacklo_epi16,
            _mm256_unpackhi_epi16,
            _mm256_packs_epi16,
            _mm256_mulhi_epu16
        ]
    );
    lanes!(
        Avx512,
        __m512i,
        |part| part(0).combine(part(1)).combine(part(2).combine(part(3))),
        [
            _mm512_unpacklo_epi8,
            _mm512_unpackhi_epi8,
            _mm512_unpacklo_epi16,
            _mm512_unpackhi_epi16,
            _mm512_packs_epi16,
            _mm512_mulhi_epu16
        ]
    );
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
