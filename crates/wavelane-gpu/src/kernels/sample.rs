//! The arithmetic of the wavelets (T.800 F.3.8) and component transforms (G.2, G.3).

use cubecl::prelude::*;
use wavelane_codestream::transform::{
    BLUE_FROM_CB, GREEN_FROM_CB, GREEN_FROM_CR, LIFTING, RED_FROM_CR,
};

use super::lanes::shuffle;
use crate::kernels::buffers::{get, set};

/// A type in which a wavelet is computed.
#[cube]
pub trait Sample: Numeric {
    /// `high` is the distance to the high word of a value that has one.
    fn load(work: &[u32], at: u32, high: u32) -> Self;
    fn store(work: &mut [u32], at: u32, high: u32, value: Self);
    fn from_lane(value: Self, lane: u32, #[comptime] native: bool) -> Self;

    /// An even sample's new value, from the sum of its neighbours, in one pair of lifting steps.
    fn update(even: Self, sum: Self, #[comptime] pair: usize) -> Self;
    /// The same for an odd sample.
    fn predict(odd: Self, sum: Self, #[comptime] pair: usize) -> Self;

    /// The inverse RCT or ICT.
    fn transform(y: Self, cb: Self, cr: Self) -> (Self, Self, Self);
    /// Rounds to nearest, ties to even, and saturates.
    fn integer(value: Self) -> i32;
    /// The same within 16 bits, and beyond them any value that is also beyond them on that side.
    fn short_integer(value: Self) -> i32;
}

#[cube]
impl Sample for f32 {
    fn load(work: &[u32], at: u32, _high: u32) -> f32 {
        f32::reinterpret(get(work, at))
    }

    fn store(work: &mut [u32], at: u32, _high: u32, value: f32) {
        set(work, at, u32::reinterpret(value));
    }

    fn from_lane(value: f32, lane: u32, #[comptime] native: bool) -> f32 {
        f32::reinterpret(shuffle(u32::reinterpret(value), lane, native))
    }

    fn update(even: f32, sum: f32, #[comptime] pair: usize) -> f32 {
        fma(sum, comptime!(-LIFTING[pair][0] as f32), even)
    }

    fn predict(odd: f32, sum: f32, #[comptime] pair: usize) -> f32 {
        fma(sum, comptime!(-LIFTING[pair][1] as f32), odd)
    }

    fn transform(y: f32, cb: f32, cr: f32) -> (f32, f32, f32) {
        (
            fma(cr, RED_FROM_CR, y),
            fma(cr, GREEN_FROM_CR, fma(cb, GREEN_FROM_CB, y)),
            fma(cb, BLUE_FROM_CB, y),
        )
    }

    fn integer(value: f32) -> i32 {
        // Vulkan's `round` leaves ties to the device. Adding 2^23 rounds, and leaves the integer in
        // the low bits. Larger floats are whole already.
        let size = value.abs();
        let mut whole = u32::reinterpret(size + 8_388_608.0) - 0x4B00_0000;
        if size >= 8_388_608.0 {
            whole = u32::cast_from(size.min(2_147_483_648.0));
        }
        select(value < 0.0, 0 - whole, whole.min(0x7FFF_FFFF)) as i32
    }

    fn short_integer(value: f32) -> i32 {
        // As above, with 1.5 * 2^23 so that the sign does not matter.
        i32::reinterpret(value.max(-65536.0) + 12_582_912.0) - 0x4B40_0000
    }
}

#[cube]
impl Sample for i32 {
    fn load(work: &[u32], at: u32, _high: u32) -> i32 {
        get(work, at) as i32
    }

    fn store(work: &mut [u32], at: u32, _high: u32, value: i32) {
        set(work, at, value as u32);
    }

    fn from_lane(value: i32, lane: u32, #[comptime] native: bool) -> i32 {
        shuffle(value as u32, lane, native) as i32
    }

    fn update(even: i32, sum: i32, #[comptime] _pair: usize) -> i32 {
        update_5_3::<i32>(even, sum)
    }

    fn predict(odd: i32, sum: i32, #[comptime] _pair: usize) -> i32 {
        odd + (sum >> 1)
    }

    fn transform(y: i32, cb: i32, cr: i32) -> (i32, i32, i32) {
        inverse_rct::<i32>(y, cb, cr)
    }

    fn integer(value: i32) -> i32 {
        value
    }

    fn short_integer(value: i32) -> i32 {
        value
    }
}

#[cube]
impl Sample for i64 {
    fn load(work: &[u32], at: u32, high: u32) -> i64 {
        let low = get(work, at);
        let upper = select(high == 0, 0 - (low >> 31), get(work, at + high));
        ((upper as u64) << 32 | low as u64) as i64
    }

    fn store(work: &mut [u32], at: u32, high: u32, value: i64) {
        set(work, at, value as u32);
        set(work, at + high, (value >> 32) as u32);
    }

    fn from_lane(value: i64, lane: u32, #[comptime] native: bool) -> i64 {
        let high = shuffle((value >> 32) as u32, lane, native);
        ((high as u64) << 32 | shuffle(value as u32, lane, native) as u64) as i64
    }

    fn update(even: i64, sum: i64, #[comptime] _pair: usize) -> i64 {
        update_5_3::<i64>(even, sum)
    }

    fn predict(odd: i64, sum: i64, #[comptime] _pair: usize) -> i64 {
        odd + (sum >> 1)
    }

    fn transform(y: i64, cb: i64, cr: i64) -> (i64, i64, i64) {
        inverse_rct::<i64>(y, cb, cr)
    }

    fn integer(value: i64) -> i32 {
        value.clamp(
            comptime!(i64::from(i32::MIN)),
            comptime!(i64::from(i32::MAX)),
        ) as i32
    }

    fn short_integer(value: i64) -> i32 {
        <i64 as Sample>::integer(value)
    }
}

#[cube]
fn update_5_3<T: Int>(even: T, sum: T) -> T {
    even - ((sum + T::from_int(2)) >> T::from_int(2))
}

#[cube]
fn inverse_rct<T: Int>(y: T, cb: T, cr: T) -> (T, T, T) {
    let green = y - ((cb + cr) >> T::from_int(2));
    (green + cr, green, green + cb)
}
