//! Families of operands, each aimed at one way of going wrong.

use fastrand::Rng;

pub type Pairs = Vec<(f32, f32)>;

pub fn nudge(x: f32, ulps: i32) -> f32 {
    f32::from_bits(x.to_bits().wrapping_add_signed(ulps))
}

/// A float of either sign with this exponent, from -149 to 127. Many have long runs of equal bits.
pub fn with_exponent(rng: &mut Rng, exponent: i32) -> f32 {
    let (random, run) = (rng.u32(..1 << 23), (1 << rng.u32(..24)) - 1);
    let fraction = [random, random, random & !run, random | run][rng.usize(..4)];
    let magnitude = if exponent < -126 {
        (1 << 23 | fraction) >> (-126 - exponent)
    } else {
        (exponent + 127).cast_unsigned() << 23 | fraction
    };
    f32::from_bits(rng.u32(..2) << 31 | magnitude)
}

pub fn special_values() -> Vec<f32> {
    let tiny = [
        0, 1, 2, 3, 0x3F_FFFF, 0x40_0000, 0x7F_FFFF, 0x80_0000, 0x80_0001, 0xFF_FFFF,
    ];
    let huge = [
        0x7E80_0000,
        0x7EFF_FFFF,
        0x7F00_0000,
        0x7F00_0001,
        0x7F40_0000,
        0x7F7F_FFFF,
    ];
    let not_finite = [0x7F80_0000, 0x7F80_0001, 0x7FC0_0000, 0x7FFF_FFFF];
    let plain = [
        0.1,
        0.5,
        nudge(1.0, -3),
        nudge(1.0, -1),
        1.0,
        nudge(1.0, 1),
        1.5,
    ];
    let whole = [
        nudge(2.0, -1),
        2.0,
        3.0,
        127.0,
        128.0,
        255.0,
        8_388_608.0,
        16_777_215.0,
    ];
    let patterns = [&tiny[..], &huge, &not_finite].concat().into_iter();
    let values = patterns.map(f32::from_bits).chain(plain).chain(whole);
    values.flat_map(|value| [value, -value]).collect()
}

pub fn special_pairs() -> Pairs {
    let values = special_values();
    values
        .iter()
        .flat_map(|&x| values.iter().map(move |&y| (x, y)))
        .collect()
}

/// A run of pairs at each gap between exponents, so that whole vectors have the same gap.
pub fn every_gap() -> Pairs {
    let mut rng = Rng::with_seed(1);
    let gaps = (-276..=276_i32).flat_map(|gap| [gap; 32]);
    gaps.map(|gap| {
        let low = rng.i32(-149 - gap.min(0)..=127 - gap.max(0));
        (
            with_exponent(&mut rng, low + gap),
            with_exponent(&mut rng, low),
        )
    })
    .collect()
}

/// Pairs in and just above the subnormal range.
pub fn subnormals() -> Pairs {
    let mut rng = Rng::with_seed(2);
    let mut tiny = || {
        let exponent = rng.i32(-149..-120);
        with_exponent(&mut rng, exponent)
    };
    (0..8_000).map(|_| (tiny(), tiny())).collect()
}

/// `x` within an ulp of `k y / 2`, with ever larger `k`.
pub fn near_ties() -> Pairs {
    let mut rng = Rng::with_seed(3);
    let mut pairs = Pairs::new();
    for bits in (1..=32).flat_map(|bits| [bits; 128]) {
        let exponent = rng.i32(-149..=127 - bits);
        let y = with_exponent(&mut rng, exponent);
        let x = (rng.u64(1..=1 << bits) as f64 * f64::from(y) / 2.0) as f32;
        pairs.extend([-1, 0, 1].map(|ulps| (nudge(x, ulps), y)));
    }
    pairs
}

pub fn random_bits() -> Pairs {
    let mut rng = Rng::with_seed(4);
    let mut any = || f32::from_bits(rng.u32(..));
    (0..20_000).map(|_| (any(), any())).collect()
}
