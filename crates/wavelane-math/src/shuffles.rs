//! The integer vector operations that `fearless_simd` lacks, or has only in a slower, wider form.

use fearless_simd::{prelude::*, u8x16};

/// Operations within the 16-byte blocks of a vector, which is where x86 shuffles are fast.
///
/// The provided methods are for vectors of one block.
pub trait Shuffles: Simd {
    /// A vector made of blocks.
    #[inline(always)]
    fn join(self, block: impl Fn(usize) -> u8x16<Self>) -> Self::u8s {
        Self::u8s::block_splat(block(0))
    }

    /// A vector of copies of a block.
    #[inline(always)]
    fn repeat(self, block: [u8; 16]) -> Self::u8s {
        Self::u8s::block_splat(u8x16::load_array(self, block))
    }

    /// Each index's low four bits pick a byte from its block; a set top bit gives zero.
    #[inline(always)]
    fn shuffle(self, bytes: Self::u8s, indices: Self::u8s) -> Self::u8s {
        bytes.swizzle_dyn_precise(indices & 0x8f)
    }

    /// Alternates the elements, of `bytes` each, of the lower halves of blocks, and of the upper.
    #[inline(always)]
    fn zip(self, bytes: usize, a: Self::u8s, b: Self::u8s) -> [Self::u8s; 2] {
        #[inline(always)]
        fn of<S: Simd, V: SimdBase<S, ByteVector = S::u8s>>(a: S::u8s, b: S::u8s) -> [S::u8s; 2] {
            let (low, high) = V::from_bytes(a).interleave(V::from_bytes(b));
            [low.to_bytes(), high.to_bytes()]
        }
        match bytes {
            1 => of::<Self, Self::u8s>(a, b),
            2 => of::<Self, Self::u16s>(a, b),
            4 => of::<Self, Self::u32s>(a, b),
            _ => of::<Self, Self::u64s>(a, b),
        }
    }

    /// Each block of `a` and then that of `b`, saturated to bytes.
    #[inline(always)]
    fn pack_bytes(self, a: Self::i16s, b: Self::i16s) -> Self::u8s {
        let (a, b) = (a.max(0).cast_unsigned(), b.max(0).cast_unsigned());
        a.saturating_narrow(b)
    }

    /// The same to signed bytes.
    #[inline(always)]
    fn pack_signed(self, a: Self::i16s, b: Self::i16s) -> Self::i8s {
        a.saturating_narrow(b)
    }

    /// The sums of neighbouring products, which must not overflow.
    #[inline(always)]
    fn dot_bytes(self, a: Self::u8s, b: Self::i8s) -> Self::i16s {
        let (a, b) = (a.bitcast::<Self::u16s>(), b.bitcast::<Self::i16s>());
        (a & 255).cast_signed() * ((b << 8) >> 8) + (a >> 8).cast_signed() * (b >> 8)
    }

    /// `a * b / 2^15`, rounded to nearest with ties up.
    #[inline(always)]
    fn multiply_round(self, a: Self::i16s, b: Self::i16s) -> Self::i16s {
        let (low, high) = a.widening_mul(b);
        ((low + 0x4000) >> 15).narrow((high + 0x4000) >> 15)
    }

    /// The upper half of each product.
    #[inline(always)]
    fn multiply_high(self, a: Self::u16s, b: Self::u16s) -> Self::u16s {
        let (low, high) = a.widening_mul(b);
        (low >> 16).narrow(high >> 16)
    }
}

/// Asks for the cache line at any address, where stable Rust has a way to.
#[inline(always)]
pub fn prefetch<S: Simd>(_simd: S, _address: usize) {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    if let Some(sse) = _simd.level().as_sse2() {
        x86::prefetch(sse, std::ptr::without_provenance(_address));
    }
}

impl Shuffles for fearless_simd::Fallback {}
#[cfg(target_arch = "aarch64")]
impl Shuffles for fearless_simd::Neon {}

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
mod x86 {
    #[cfg(target_arch = "x86")]
    use std::arch::x86::*;
    #[cfg(target_arch = "x86_64")]
    use std::arch::x86_64::*;

    use fearless_simd::{Avx2, Avx512, Sse4_2, kernel, prelude::*, u8x16};

    use crate::call;

    kernel!(
        #[inline(always)]
        pub fn prefetch(_simd: Sse2, address: *const i8) {
            _mm_prefetch::<_MM_HINT_T0>(address);
        }
    );

    /// Takes the way to join blocks, the intrinsics that zip each size, and those of the rest.
    macro_rules! shuffles {
        ($level:ident, $raw:ty, |$block:ident| $join:expr,
            [$($size:pat => $low:ident $high:ident),*],
            [$shuffle:ident $bytes:ident $signed:ident $dot:ident $round:ident $upper:ident]) => {
            impl super::Shuffles for $level {
                #[inline(always)]
                fn join(self, $block: impl Fn(usize) -> u8x16<Self>) -> Self::u8s {
                    $join
                }

                #[inline(always)]
                fn zip(self, bytes: usize, a: Self::u8s, b: Self::u8s) -> [Self::u8s; 2] {
                    match bytes {$(
                        $size => [
                            call!($level, $raw, self, $low(a, b)),
                            call!($level, $raw, self, $high(a, b)),
                        ],
                    )*}
                }

                shuffles!($level, $raw, shuffle(u8s, u8s) -> u8s = $shuffle);
                shuffles!($level, $raw, pack_bytes(i16s, i16s) -> u8s = $bytes);
                shuffles!($level, $raw, pack_signed(i16s, i16s) -> i8s = $signed);
                shuffles!($level, $raw, dot_bytes(u8s, i8s) -> i16s = $dot);
                shuffles!($level, $raw, multiply_round(i16s, i16s) -> i16s = $round);
                shuffles!($level, $raw, multiply_high(u16s, u16s) -> u16s = $upper);
            }
        };
        ($level:ident, $raw:ty, $name:ident($a:ident, $b:ident) -> $result:ident = $intrinsic:ident) => {
            #[inline(always)]
            fn $name(self, a: Self::$a, b: Self::$b) -> Self::$result {
                call!($level, $raw, self, $intrinsic(a, b))
            }
        };
    }

    shuffles! {
        Sse4_2, __m128i, |block| block(0),
        [1 => _mm_unpacklo_epi8 _mm_unpackhi_epi8,
         2 => _mm_unpacklo_epi16 _mm_unpackhi_epi16,
         4 => _mm_unpacklo_epi32 _mm_unpackhi_epi32,
         _ => _mm_unpacklo_epi64 _mm_unpackhi_epi64],
        [_mm_shuffle_epi8 _mm_packus_epi16 _mm_packs_epi16
         _mm_maddubs_epi16 _mm_mulhrs_epi16 _mm_mulhi_epu16]
    }
    shuffles! {
        Avx2, __m256i, |block| block(0).combine(block(1)),
        [1 => _mm256_unpacklo_epi8 _mm256_unpackhi_epi8,
         2 => _mm256_unpacklo_epi16 _mm256_unpackhi_epi16,
         4 => _mm256_unpacklo_epi32 _mm256_unpackhi_epi32,
         _ => _mm256_unpacklo_epi64 _mm256_unpackhi_epi64],
        [_mm256_shuffle_epi8 _mm256_packus_epi16 _mm256_packs_epi16
         _mm256_maddubs_epi16 _mm256_mulhrs_epi16 _mm256_mulhi_epu16]
    }
    shuffles! {
        Avx512, __m512i, |block| block(0).combine(block(1)).combine(block(2).combine(block(3))),
        [1 => _mm512_unpacklo_epi8 _mm512_unpackhi_epi8,
         2 => _mm512_unpacklo_epi16 _mm512_unpackhi_epi16,
         4 => _mm512_unpacklo_epi32 _mm512_unpackhi_epi32,
         _ => _mm512_unpacklo_epi64 _mm512_unpackhi_epi64],
        [_mm512_shuffle_epi8 _mm512_packus_epi16 _mm512_packs_epi16
         _mm512_maddubs_epi16 _mm512_mulhrs_epi16 _mm512_mulhi_epu16]
    }
}
