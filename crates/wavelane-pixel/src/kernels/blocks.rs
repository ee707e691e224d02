//! Operations within the 16-byte blocks of a vector, which is where x86 shuffles are fast.

use fearless_simd::{prelude::*, u8x16};

/// An instruction set whose vectors are one or two blocks. The provided methods are for one.
pub trait Blocks: Simd {
    /// A vector made of blocks.
    #[inline(always)]
    fn join(self, low: u8x16<Self>, _high: u8x16<Self>) -> Self::u8s {
        Self::u8s::block_splat(low)
    }

    #[inline(always)]
    fn block(self, v: Self::u8s, _index: usize) -> u8x16<Self> {
        u8x16::from_slice(self, v.as_slice())
    }

    /// Each index picks a byte from its block; those from 128 on give zero.
    #[inline(always)]
    fn shuffle(self, v: Self::u8s, indices: Self::u8s) -> Self::u8s {
        v.swizzle_dyn_precise(indices)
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

    /// Each block of `a` and then that of `b`, saturated to half their size.
    #[inline(always)]
    fn pack_words(self, a: Self::i32s, b: Self::i32s) -> Self::i16s {
        a.saturating_narrow(b)
    }

    #[inline(always)]
    fn pack_bytes(self, a: Self::i16s, b: Self::i16s) -> Self::u8s {
        a.max(0)
            .cast_unsigned()
            .saturating_narrow(b.max(0).cast_unsigned())
    }

    /// The sums of neighbouring products, which must not overflow.
    #[inline(always)]
    fn dot_bytes(self, a: Self::u8s, b: Self::i8s) -> Self::i16s {
        let (a, b) = (a.bitcast::<Self::u16s>(), b.bitcast::<Self::i16s>());
        (a & 255).cast_signed() * ((b << 8) >> 8) + (a >> 8).cast_signed() * (b >> 8)
    }

    /// `a * b / 2^15`, rounded to nearest.
    #[inline(always)]
    fn multiply_round(self, a: Self::i16s, b: Self::i16s) -> Self::i16s {
        let (low, high) = a.widening_mul(b);
        ((low + 0x4000) >> 15).narrow((high + 0x4000) >> 15)
    }

    #[inline(always)]
    fn repeat(self, block: [u8; 16]) -> Self::u8s {
        Self::u8s::block_splat(u8x16::load_array(self, block))
    }

    #[inline(always)]
    fn read(self, bytes: &[u8], at: usize) -> Self::u8s {
        Self::u8s::from_slice(self, &bytes[at..at + Self::u8s::LEN])
    }

    /// The vector whose blocks start at `at` and lie `distance` apart.
    #[inline(always)]
    fn read_apart(self, bytes: &[u8], at: usize, distance: usize) -> Self::u8s {
        let next = at + distance * (Self::u8s::LEN / 16 - 1);
        self.join(
            u8x16::from_slice(self, &bytes[at..at + 16]),
            u8x16::from_slice(self, &bytes[next..next + 16]),
        )
    }

    /// A zero that the compiler cannot see. A shuffle's result that has been ORed with it is not
    /// merged with the next shuffle, into ones that cross blocks and are three times as slow.
    #[inline(always)]
    fn fence(self) -> Self::u8s {
        Self::u8s::splat(self, std::hint::black_box(0))
    }

    /// Writes the first blocks of all the vectors, and then their second blocks.
    #[inline(always)]
    fn write_by_blocks<const N: usize>(self, v: [Self::u8s; N], out: &mut [u8]) {
        let len = Self::u8s::LEN;
        for index in 0..N {
            let (low, high) = (index * len / 16, (index + 1) * len / 16 - 1);
            let joined = self.join(
                self.block(v[low % N], low / N),
                self.block(v[high % N], high / N),
            );
            joined.store_slice(&mut out[index * len..][..len]);
        }
    }
}

/// Asks for the cache line at any address, where stable Rust has a way to.
#[inline(always)]
pub fn prefetch<S: Simd>(_simd: S, _address: usize) {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    if let Some(sse) = _simd.level().as_sse4_2() {
        x86::prefetch(sse, std::ptr::without_provenance(_address));
    }
}

impl Blocks for fearless_simd::Fallback {}
#[cfg(target_arch = "aarch64")]
impl Blocks for fearless_simd::Neon {}

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
mod x86 {
    #[cfg(target_arch = "x86")]
    use std::arch::x86::*;
    #[cfg(target_arch = "x86_64")]
    use std::arch::x86_64::*;

    use fearless_simd::{Avx2, Sse4_2, kernel, prelude::*, u8x16};
    use wavelane_math::call;

    kernel!(
        #[inline(always)]
        pub fn prefetch(_simd: Sse4_2, address: *const i8) {
            _mm_prefetch::<_MM_HINT_T0>(address);
        }
    );

    /// Defines the methods that are one intrinsic each.
    macro_rules! methods {
        ($level:ident, $raw:ty, $shuffle:ident, $words:ident, $bytes:ident, $dot:ident, $round:ident) => {
            methods!($level, $raw, shuffle(u8s, u8s) -> u8s = $shuffle);
            methods!($level, $raw, pack_words(i32s, i32s) -> i16s = $words);
            methods!($level, $raw, pack_bytes(i16s, i16s) -> u8s = $bytes);
            methods!($level, $raw, dot_bytes(u8s, i8s) -> i16s = $dot);

            methods!($level, $raw, multiply_round(i16s, i16s) -> i16s = $round);
        };
        ($level:ident, $raw:ty, $name:ident($a:ident, $b:ident) -> $result:ident = $intrinsic:ident) => {
            #[inline(always)]
            fn $name(self, a: Self::$a, b: Self::$b) -> Self::$result {
                call!($level, $raw, self, $intrinsic(a, b))
            }
        };
    }

    impl super::Blocks for Sse4_2 {
        methods!(
            Sse4_2,
            __m128i,
            _mm_shuffle_epi8,
            _mm_packs_epi32,
            _mm_packus_epi16,
            _mm_maddubs_epi16,
            _mm_mulhrs_epi16
        );
    }

    impl super::Blocks for Avx2 {
        methods!(
            Avx2,
            __m256i,
            _mm256_shuffle_epi8,
            _mm256_packs_epi32,
            _mm256_packus_epi16,
            _mm256_maddubs_epi16,
            _mm256_mulhrs_epi16
        );

        #[inline(always)]
        fn join(self, low: u8x16<Self>, high: u8x16<Self>) -> Self::u8s {
            low.combine(high)
        }

        #[inline(always)]
        fn block(self, v: Self::u8s, index: usize) -> u8x16<Self> {
            let (low, high) = v.split();
            if index == 0 { low } else { high }
        }

        #[inline(always)]
        fn zip(self, bytes: usize, a: Self::u8s, b: Self::u8s) -> [Self::u8s; 2] {
            macro_rules! both {
                ($low:ident, $high:ident) => {
                    [
                        call!(Avx2, __m256i, self, $low(a, b)),
                        call!(Avx2, __m256i, self, $high(a, b)),
                    ]
                };
            }
            match bytes {
                1 => both!(_mm256_unpacklo_epi8, _mm256_unpackhi_epi8),
                2 => both!(_mm256_unpacklo_epi16, _mm256_unpackhi_epi16),
                4 => both!(_mm256_unpacklo_epi32, _mm256_unpackhi_epi32),
                _ => both!(_mm256_unpacklo_epi64, _mm256_unpackhi_epi64),
            }
        }
    }
}

/// Like `dispatch!`, for [`Blocks`]. AVX-512 runs as AVX2: memory sets the pace of these kernels.
macro_rules! with_blocks {
    ($isa:expr, $simd:ident => $body:expr) => {
        match $isa.level() {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            level @ (fearless_simd::Level::Avx2(_) | fearless_simd::Level::Avx512(_)) => {
                let $simd = level.as_avx2().expect("both have AVX2");
                $body
            }
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            fearless_simd::Level::Sse4_2($simd) => $body,
            #[cfg(target_arch = "aarch64")]
            fearless_simd::Level::Neon($simd) => $body,
            _ => {
                let $simd = fearless_simd::Fallback::new();
                $body
            }
        }
    };
}
pub(super) use with_blocks;
