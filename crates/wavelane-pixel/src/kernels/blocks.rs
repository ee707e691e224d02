//! Loads and stores of the 16-byte blocks of a vector.

use fearless_simd::{prelude::*, u8x16};
use wavelane_math::Shuffles;

/// An instruction set whose vectors are one or two blocks. The provided methods are for one.
pub trait Blocks: Shuffles {
    #[inline(always)]
    fn block(self, v: Self::u8s, _index: usize) -> u8x16<Self> {
        u8x16::from_slice(self, v.as_slice())
    }

    /// The vector of two blocks, or of the first alone.
    #[inline(always)]
    fn pair(self, low: u8x16<Self>, high: u8x16<Self>) -> Self::u8s {
        self.join(
            #[inline(always)]
            |index| [low, high][index],
        )
    }

    #[inline(always)]
    fn read(self, bytes: &[u8], at: usize) -> Self::u8s {
        Self::u8s::from_slice(self, &bytes[at..at + Self::u8s::LEN])
    }

    /// The vector whose blocks start at `at` and lie `distance` apart.
    #[inline(always)]
    fn read_apart(self, bytes: &[u8], at: usize, distance: usize) -> Self::u8s {
        let next = at + distance * (Self::u8s::LEN / 16 - 1);
        self.pair(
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
            let joined = self.pair(
                self.block(v[low % N], low / N),
                self.block(v[high % N], high / N),
            );
            joined.store_slice(&mut out[index * len..][..len]);
        }
    }
}

impl Blocks for fearless_simd::Fallback {}
#[cfg(target_arch = "aarch64")]
impl Blocks for fearless_simd::Neon {}
#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
impl Blocks for fearless_simd::Sse4_2 {}
#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
impl Blocks for fearless_simd::Avx2 {
    #[inline(always)]
    fn block(self, v: Self::u8s, index: usize) -> u8x16<Self> {
        let (low, high) = v.split();
        if index == 0 { low } else { high }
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
