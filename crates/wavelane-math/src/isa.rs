//! The choice of instruction set, made once at run time.

use std::{env, sync::OnceLock};

use fearless_simd::Level;

/// An instruction set that this processor can run. Every one gives the same results.
#[derive(Clone, Copy, Debug)]
pub struct Isa(Level);

/// `WAVELANE_SIMD` holds something other than the name of an instruction set.
#[derive(Clone, Debug, thiserror::Error)]
#[error("WAVELANE_SIMD is {0:?}; expected scalar, sse4, avx2, avx512 or neon")]
pub struct UnknownIsa(String);

/// Each architecture's names are in rising order.
const NAMES: [&str; 5] = ["scalar", "sse4", "neon", "avx2", "avx512"];

impl Isa {
    /// Every instruction set of this processor, slowest first.
    pub fn available() -> Vec<Self> {
        let mut levels = vec![Level::fallback()];
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        {
            let best = Level::new();
            levels.extend(best.as_sse4_2().map(Level::Sse4_2));
            levels.extend(best.as_avx2().map(Level::Avx2));
            levels.extend(best.as_avx512().map(Level::Avx512));
        }
        #[cfg(target_arch = "aarch64")]
        levels.extend(Level::new().as_neon().map(Level::Neon));
        levels.into_iter().map(Self).collect()
    }

    /// The fastest instruction set that the environment variable `WAVELANE_SIMD` allows.
    pub fn from_env() -> Result<Self, UnknownIsa> {
        let rank = |name: &str| NAMES.iter().position(|known| *known == name);
        let cap = match env::var("WAVELANE_SIMD") {
            Ok(name) if !name.is_empty() => rank(&name).ok_or(UnknownIsa(name))?,
            _ => NAMES.len(),
        };
        let mut allowed = Self::available();
        allowed.retain(|isa| rank(isa.name()) <= Some(cap));
        Ok(allowed[allowed.len() - 1])
    }

    /// [`Isa::from_env`], read once. An unknown name sets no cap.
    pub fn best() -> Self {
        static BEST: OnceLock<Isa> = OnceLock::new();
        *BEST.get_or_init(|| Self::from_env().unwrap_or(Self(Level::new())))
    }

    /// The name by which `WAVELANE_SIMD` knows it.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Sse4_2(_) => "sse4",
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Avx2(_) => "avx2",
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Level::Avx512(_) => "avx512",
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "neon",
            _ => "scalar",
        }
    }

    /// The proof that the processor has it, for [`dispatch!`](crate::dispatch).
    pub fn level(self) -> Level {
        self.0
    }
}

/// Evaluates an expression with the `fearless_simd` token of an [`Isa`].
///
/// The expression should call a `#[simd]` function. Unlike `fearless_simd::dispatch!`, this
/// leaves out SSE2, which has no byte shuffle and would only make the program larger.
#[macro_export]
macro_rules! dispatch {
    ($isa:expr, $simd:ident => $body:expr) => {
        match $isa.level() {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            ::fearless_simd::Level::Sse4_2($simd) => $body,
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            ::fearless_simd::Level::Avx2($simd) => $body,
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            ::fearless_simd::Level::Avx512($simd) => $body,
            #[cfg(target_arch = "aarch64")]
            ::fearless_simd::Level::Neon($simd) => $body,
            _ => {
                let $simd = ::fearless_simd::Fallback::new();
                $body
            }
        }
    };
}

/// Calls an intrinsic on two vectors. The caller imports it, and `fearless_simd::kernel`.
#[doc(hidden)]
#[macro_export]
macro_rules! call {
    ($level:ident, $raw:ty, $simd:expr, $intrinsic:ident($a:expr, $b:expr)) => {{
        kernel!(
            #[inline(always)]
            fn call(_simd: $level, a: $raw, b: $raw) -> $raw {
                $intrinsic(a, b)
            }
        );
        call($simd, $a.into(), $b.into()).simd_into($simd)
    }};
}
