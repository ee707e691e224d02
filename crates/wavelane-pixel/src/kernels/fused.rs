//! From interleaved pixels to interleaved pixels, with the commonest steps done in registers.
//!
//! There is a loop for each curve. Its branches go the same way each time, and so cost little.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_math::{F32s, Isa, U32s, prefetch};

use super::{
    blocks::{Blocks, with_blocks},
    interleave::{merge_group, split_group},
};
use crate::{
    Depth, Format, Model, Order, Packing, Sample,
    code::Code,
    formula::{Three, curves, models},
    step::{ColorStep, FromSample, ToSample},
};

/// The most bytes that a group of pixels reads or writes.
const MOST: usize = 128;

/// The curves. One that encodes grey has a single value to work on.
const STRAIGHT: u8 = 0;
const DECODE: u8 = 1;
const ENCODE: u8 = 2;
const ENCODE_GRAY: u8 = 3;

/// The pixels on one side.
#[derive(Clone, Copy, Debug)]
enum Side {
    /// RGB or RGBA in any order: the number of channels, and the place of each.
    Bytes(usize, [u8; 4]),
    /// Grey and alpha, three colours, or those and alpha, in the model's order.
    Floats(usize),
}

impl Side {
    fn new(format: Format) -> Option<Self> {
        let channels = format.channels();
        match (format.packing, format.sample, format.model) {
            (Packing::Interleaved, Sample::U8, Model::Rgb) => {
                let mut places = [3; 4];
                for (place, &channel) in (0..).zip(&format.shapes()[0].channels) {
                    places[channel] = place;
                }
                Some(Self::Bytes(channels, places))
            }
            (Packing::Interleaved, Sample::F32, Model::Gray | Model::Rgb | Model::Ycbcr) => {
                (format.order == Order::Rgba && channels > 1).then_some(Self::Floats(channels))
            }
            _ => None,
        }
    }

    fn pixel_bytes(self) -> usize {
        match self {
            Self::Bytes(channels, _) => channels,
            Self::Floats(channels) => 4 * channels,
        }
    }
}

/// A plan of up to three steps: one to straight RGB, a curve, and one from straight RGB.
#[derive(Clone, Debug)]
pub struct Fused {
    from: Side,
    steps: [Option<ColorStep>; 3],
    to: Side,
    /// The scale of a byte.
    scale: [f32; 2],
}

impl Fused {
    pub fn new(from: Format, steps: &[ColorStep], to: Format) -> Option<Self> {
        use ColorStep::*;
        let mut rest = steps.iter().peekable();
        let steps = [
            rest.next_if(|step| matches!(step, Unpremultiply(3, false) | FromYcbcr(_))),
            rest.next_if(|step| matches!(step, EncodeSrgb(_) | DecodeSrgb(_))),
            rest.next_if(|step| matches!(step, Premultiply(_, false) | ToYcbcr(_))),
        ];
        let FromSample::Fraction { scale, .. } = Code::unit(Depth::unsigned(8)).load() else {
            unreachable!("a byte is a fraction")
        };
        (rest.next().is_none() && to.colors() == 3).then_some(Self {
            from: Side::new(from)?,
            steps: steps.map(Option::<&_>::cloned),
            to: Side::new(to)?,
            scale,
        })
    }

    /// `pixels` and `out` have the same number of pixels.
    pub fn run(&self, isa: Isa, pixels: &[u8], out: &mut [u8]) {
        let (from, to) = (self.from.pixel_bytes(), self.to.pixel_bytes());
        let groups = |pixels: &[u8], out: &mut [u8]| {
            with_blocks!(isa, simd => match self.steps[1] {
                None => groups::<_, STRAIGHT>(simd, self, pixels, out),
                Some(ColorStep::EncodeSrgb(1)) if self.steps[2].is_none() => groups::<_, ENCODE_GRAY>(simd, self, pixels, out),
                Some(ColorStep::EncodeSrgb(_)) => groups::<_, ENCODE>(simd, self, pixels, out),
                Some(_) => groups::<_, DECODE>(simd, self, pixels, out),
            })
        };
        let done = groups(pixels, out);
        let (pixels, out) = (&pixels[done * from..], &mut out[done * to..]);
        // Fewer than `MOST` bytes are left on the side with the smaller pixels.
        let mut staged = [[0; MOST / 3 * 16 + 2 * MOST]; 2];
        let [input, output] = &mut staged;
        input[..pixels.len()].copy_from_slice(pixels);
        groups(&input[..pixels.len() + MOST - 1], output);
        out.copy_from_slice(&output[..out.len()]);
    }
}

/// Converts groups of pixels while both sides have [`MOST`] bytes, and returns how many pixels.
#[inline(never)]
#[simd]
fn groups<S: Blocks, const CURVE: u8>(
    simd: S,
    plan: &Fused,
    pixels: &[u8],
    out: &mut [u8],
) -> usize {
    if pixels.len().min(out.len()) < MOST {
        return 0;
    }
    let (len, plan) = (S::f32s::LEN, plan.clone());
    let (from, to) = (plan.from.pixel_bytes(), plan.to.pixel_bytes());
    let (mut picks, mut order, fence) = ([simd.fence(); 4], simd.fence(), simd.fence());
    if let Side::Bytes(channels, places) = plan.from {
        for (pick, place) in picks.iter_mut().zip(places) {
            let bytes = [0, 1, 2, 3].map(|pixel| 0x8080_8000 + pixel * channels as u32);
            *pick = simd.repeat(bytemuck::cast(bytes.map(|it| it + u32::from(place))));
        }
    }
    if let Side::Bytes(channels, places) = plan.to {
        let mut bytes = [0; 16];
        for at in 0..16 {
            let place = usize::from(places[at % 4]);
            if place < channels {
                bytes[at / 4 * channels + place] = at as u8;
            }
        }
        order = simd.repeat(bytes);
    }
    // Grey has this side and no other step. Saying so takes the branches out of its loop.
    let (side, steps) = match CURVE {
        ENCODE_GRAY => (Side::Floats(2), &const { [None, None, None] }),
        _ => (plan.from, &plan.steps),
    };
    // Three curves take longer than a processor looks ahead, so their results wait two turns.
    let lag = if matches!(CURVE, DECODE | ENCODE) {
        2
    } else {
        0
    };
    let mut held = [[F32s::new(simd, 0.0); 4]; 2];
    let last = ((pixels.len() - MOST) / from).min((out.len() - MOST) / to) / len;
    for turn in 0..last + 1 + lag {
        let input = pixels[turn.min(last) * len * from..].first_chunk();
        let output = out[turn.saturating_sub(lag) * len * to..].first_chunk_mut();
        let (input, output) = input.zip(output).expect("no group is after the last");
        for line in [2048, 2112] {
            prefetch(simd, input.as_ptr().addr() + line);
            prefetch(simd, output.as_ptr().addr() + line);
        }
        let values = read(simd, side, plan.scale, picks, input);
        if lag == 0 {
            write(
                simd,
                plan.to,
                [order, fence],
                apply::<S, CURVE>(steps, values),
                output,
            );
        } else {
            // The first group is written early with no meaning, and then again.
            write(simd, plan.to, [order, fence], held[turn % 2], output);
            held[turn % 2] = apply::<S, CURVE>(steps, values);
        }
    }
    (last + 1) * len
}

#[inline(always)]
fn apply<S: Simd, const CURVE: u8>(
    steps: &[Option<ColorStep>; 3],
    [a, b, c, alpha]: [F32s<S>; 4],
) -> [F32s<S>; 4] {
    let (colors, alphas) = (Three([a, b, c]), Three([alpha; 3]));
    let colors = match steps[0] {
        None => colors,
        Some(ColorStep::FromYcbcr(factors)) => Three(models::from_ycbcr(factors, colors.0)),
        Some(_) => models::unpremultiply(colors, alphas, false),
    };
    let colors = match CURVE {
        STRAIGHT => colors,
        DECODE => curves::decode_srgb(colors),
        ENCODE => curves::encode_srgb(colors),
        _ => Three([curves::encode_srgb(a); 3]),
    };
    let [a, b, c] = match steps[2] {
        None => colors.0,
        Some(ColorStep::ToYcbcr(factors)) => models::to_ycbcr(factors, colors.0),
        Some(_) => models::premultiply(colors, alphas, false).0,
    };
    [a, b, c, alpha]
}

/// Three colours and alpha.
#[inline(always)]
fn read<S: Blocks>(
    simd: S,
    side: Side,
    scale: [f32; 2],
    picks: [S::u8s; 4],
    pixels: &[u8; MOST],
) -> [F32s<S>; 4] {
    let mut values = [F32s::new(simd, 1.0); 4];
    let bytes = match side {
        Side::Bytes(channels, _) => {
            let pixels = simd.read_apart(pixels, 0, 4 * channels.min(4));
            for (channel, value) in values.iter_mut().enumerate() {
                if channel < 3 || channels == 4 {
                    let codes = U32s(simd.shuffle(pixels, picks[channel]).bitcast());
                    *value = FromSample::Fraction { bytes: 1, scale }.apply(codes);
                }
            }
            return values;
        }
        Side::Floats(2) => {
            let [gray, alpha] = split_group::<S, 2, 4>(simd, pixels);
            [gray, gray, gray, alpha]
        }
        Side::Floats(3) => {
            let [a, b, c] = split_group::<S, 3, 4>(simd, pixels);
            [a, b, c, values[3].0.to_bytes()]
        }
        Side::Floats(_) => split_group::<S, 4, 4>(simd, pixels),
    };
    for (value, bytes) in values.iter_mut().zip(bytes) {
        *value = F32s(bytes.bitcast());
    }
    values
}

#[inline(always)]
fn write<S: Blocks>(
    simd: S,
    side: Side,
    [order, fence]: [S::u8s; 2],
    values: [F32s<S>; 4],
    out: &mut [u8; MOST],
) {
    let mut bytes = [fence; 4];
    for (bytes, value) in bytes.iter_mut().zip(values) {
        *bytes = value.0.to_bytes();
    }
    match side {
        Side::Bytes(channels, _) => {
            let mut codes = S::u32s::splat(simd, 0);
            for (byte, value) in (0..).zip(values) {
                if byte < 3 || channels == 4 {
                    codes |= ToSample::BYTE.apply(value).0 << (8 * byte);
                }
            }
            let pixels = simd.shuffle(codes.to_bytes(), order);
            // Each block's spare bytes are overwritten by the next.
            for block in 0..S::u8s::LEN / 16 {
                let out = &mut out[block * 4 * channels.min(4)..][..16];
                simd.block(pixels, block).store_slice(out);
            }
        }
        Side::Floats(3) => merge_group::<S, 3, 4>(simd, [bytes[0], bytes[1], bytes[2]], fence, out),
        Side::Floats(_) => merge_group::<S, 4, 4>(simd, bytes, fence, out),
    }
}
