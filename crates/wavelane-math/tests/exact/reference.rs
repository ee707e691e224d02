//! The right answers, from `f64` and integers. Nothing here uses the crate's arithmetic.

use wavelane_math::Mode;

pub const NAN: f32 = f32::from_bits(0x7FC0_0000);

pub fn flush(x: f32, mode: Mode) -> f32 {
    if mode.flush_to_zero && x.is_subnormal() {
        0_f32.copysign(x)
    } else {
        x
    }
}

fn widen(x: f32, mode: Mode) -> f64 {
    flush(x, mode).into()
}

/// An `f64` has enough bits that rounding a quotient or root twice does no harm.
fn narrow(x: f64, mode: Mode) -> f32 {
    let bits = flush(x as f32, mode).to_bits();
    if bits << 1 > 0xFF00_0000 {
        NAN
    } else {
        f32::from_bits(bits)
    }
}

pub fn div(x: f32, y: f32, mode: Mode) -> f32 {
    narrow(widen(x, mode) / widen(y, mode), mode)
}

pub fn sqrt(x: f32, mode: Mode) -> f32 {
    narrow(widen(x, mode).sqrt(), mode)
}

pub fn clz(x: u32) -> u32 {
    // 2 x + 1 is exact in f64, and its exponent is the bit length of x.
    32 + 1023 - ((2.0 * f64::from(x) + 1.0).to_bits() >> 52) as u32
}

/// `fmod`, `remainder` and the quotient of `remquo`.
pub fn remainders(x: f32, y: f32, mode: Mode) -> (f32, f32, i32) {
    let (a, b) = (widen(x, mode).abs(), widen(y, mode).abs());
    let truncated = a % b;
    if truncated.is_nan() {
        return (NAN, NAN, 0);
    }
    let n = ((a % (128.0 * b) - truncated) / b) as i32;
    let up = 2.0 * truncated > b || 2.0 * truncated == b && n % 2 == 1;
    let (nearest, n) = if up {
        (truncated - b, (n + 1) % 128)
    } else {
        (truncated, n)
    };
    let sign = f64::from(x.signum());
    let quotient = n * (x.signum() * y.signum()) as i32;
    (
        narrow(sign * truncated, mode),
        narrow(sign * nearest, mode),
        quotient,
    )
}
