//! Random options that the standard allows, with the corners made likely.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::options::{
    BlockCoder, BlockStyle, Coding, Component, Options, PacketHeaders, Progression,
    ProgressionChange, Quantization, Style,
};

/// The most magnitude bits of a coefficient, with the region of interest's shift.
const MAX_PLANES: u8 = 31;

fn one_in(rng: &mut Rng, n: u32) -> bool {
    rng.u32(..n) == 0
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

impl BlockCoder {
    /// The coders that random options draw from, each as often as it is listed.
    pub const TESTED: &[Self] = &[
        Self::Classic,
        Self::Classic,
        Self::Classic,
        Self::Ht,
        Self::Ht,
        Self::Mixed,
    ];
}

impl Options {
    /// A small image with any mix of features.
    pub fn random(rng: &mut Rng) -> Self {
        let size = [(); 2].map(|()| {
            let most = pick(rng, &[4, 20, 70, 70, 140]);
            rng.u32(1..=most)
        });
        Self::random_of_size(rng, size)
    }

    /// An image of the given size with any mix of features.
    pub fn random_of_size(rng: &mut Rng, size: [u32; 2]) -> Self {
        let mut options = Self::new(size[0], size[1], 1, 8);
        if rng.bool() {
            options.offset = size.map(|side| match rng.u8(..8) {
                0 => u32::MAX - side - rng.u32(..3),
                1 => rng.u32(..1 << 20),
                _ => rng.u32(..70),
            });
        }
        if one_in(rng, 3) {
            let tile = size.map(|side| rng.u32(side.div_ceil(5)..=side + 3));
            options.tile_size = Some(tile);
            options.tile_offset =
                [0, 1].map(|i| options.offset[i].saturating_sub(rng.u32(..tile[i])));
        }
        options.components = components(rng, &options);
        options.coding = coding(rng, &options.components);
        if one_in(rng, 3) {
            for tile in 0..options.tiles().len() {
                if rng.bool() {
                    options
                        .tile_codings
                        .insert(tile, tile_coding(rng, &options));
                }
            }
        }
        if u64::from(size[0]) * u64::from(size[1]) > 20_000 {
            // Tiny precincts would give a large image millions of packets.
            for coding in options
                .tile_codings
                .values_mut()
                .chain([&mut options.coding])
            {
                for style in coding
                    .component_styles
                    .values_mut()
                    .chain([&mut coding.style])
                {
                    style
                        .precincts
                        .iter_mut()
                        .flatten()
                        .for_each(|log| *log = (*log + 4).min(15));
                }
            }
        }
        options.tile_parts = pick(rng, &[1, 1, 1, 2, 3, 7]);
        options.interleave = rng.bool();
        options.packet_headers = match rng.u8(..6) {
            0 => PacketHeaders::Ppm,
            1 => PacketHeaders::Ppt,
            _ => PacketHeaders::Inline,
        };
        options.tlm = one_in(rng, 3);
        options.plt = one_in(rng, 3);
        options.open_ended = one_in(rng, 8);
        options.drop_passes = one_in(rng, 3);
        options.placeholder_passes = one_in(rng, 3);
        options.multiple_sets = one_in(rng, 3);
        options.seed = rng.u64(..);
        options
    }
}

fn components(rng: &mut Rng, options: &Options) -> Vec<Component> {
    let component = |rng: &mut Rng| {
        let depth = match rng.u8(..8) {
            0..3 => 8,
            3..6 => rng.u8(1..=16),
            6 => rng.u8(17..=24),
            _ => rng.u8(25..=MAX_PLANES),
        };
        let mut component = Component {
            depth,
            signed: one_in(rng, 4),
            subsampling: [1, 1],
        };
        if one_in(rng, 4) {
            component.subsampling = [(); 2].map(|()| pick(rng, &[1, 1, 2, 2, 2, 3, 4, 7]));
        }
        if options.area().sampled(&component).is_empty() {
            component.subsampling = [1, 1];
        }
        component
    };
    let mut components = vec![component(rng); pick(rng, &[1, 1, 1, 2, 3, 3, 3, 4, 5])];
    if one_in(rng, 3) {
        let first = pick(rng, &[1, 1, 3]);
        components
            .iter_mut()
            .skip(first)
            .for_each(|other| *other = component(rng));
    }
    components
}

fn progression(rng: &mut Rng) -> Progression {
    use Progression::{Cprl, Lrcp, Pcrl, Rlcp, Rpcl};
    pick(rng, &[Lrcp, Rlcp, Rpcl, Pcrl, Cprl])
}

fn coding(rng: &mut Rng, components: &[Component]) -> Coding {
    let alike = matches!(components, [a, b, c, ..] if a == b && a == c && a.depth < MAX_PLANES);
    let color_transform = alike && !one_in(rng, 4);
    let reversible = rng.bool();
    let layers = pick(rng, &[1, 1, 2, 3, 5, 12]);
    let mut coding = Coding {
        progression: progression(rng),
        changes: Vec::new(),
        layers,
        color_transform,
        sop: one_in(rng, 4),
        eph: one_in(rng, 4),
        style: style(rng, range(components, color_transform), reversible),
        component_styles: BTreeMap::new(),
    };
    if one_in(rng, 4) {
        restyle_components(rng, &mut coding, components);
    }
    for _ in 0..pick(rng, &[0, 0, 0, 0, 0, 1, 2, 4]) {
        let (r, c) = (
            rng.u8(..=coding.style.levels.min(3)),
            rng.usize(..components.len()),
        );
        coding.changes.push(ProgressionChange {
            resolutions: r..r + rng.u8(1..=4),
            components: c..rng.usize(c + 1..=components.len()),
            layers: rng.u16(1..=layers),
            progression: progression(rng),
        });
    }
    coding
}

/// Either a coding of its own, or the main header's with some components changed.
fn tile_coding(rng: &mut Rng, options: &Options) -> Coding {
    if rng.bool() {
        return coding(rng, &options.components);
    }
    let mut coding = options.coding.clone();
    restyle_components(rng, &mut coding, &options.components);
    coding
}

fn restyle_components(rng: &mut Rng, coding: &mut Coding, components: &[Component]) {
    for c in 0..components.len() {
        if rng.bool() {
            let tied = coding.color_transform && c < 3;
            let reversible = if tied {
                coding.style.is_reversible()
            } else {
                rng.bool()
            };
            let range = range(components, coding.color_transform);
            coding
                .component_styles
                .insert(c, style(rng, range, reversible));
        }
    }
}

/// The most bits that a sample has before the wavelet.
fn range(components: &[Component], color_transform: bool) -> u8 {
    let depths = components.iter().map(|component| component.depth);
    depths.fold(components[0].depth + u8::from(color_transform), u8::max)
}

fn style(rng: &mut Rng, range: u8, reversible: bool) -> Style {
    let mut levels = if one_in(rng, 12) {
        rng.u8(6..=32)
    } else {
        rng.u8(..=5)
    };
    let (quantization, exponent) = if reversible {
        if range + 2 > MAX_PLANES {
            levels = 0;
        }
        (Quantization::None, range + if levels == 0 { 0 } else { 2 })
    } else {
        let exponent = (range + rng.u8(..8)).saturating_sub(3).clamp(3, MAX_PLANES);
        if levels <= exponent && one_in(rng, 3) {
            (Quantization::Derived((exponent, rng.u16(..2048))), exponent)
        } else {
            let steps = (0..7).map(|_| (exponent - rng.u8(..3), rng.u16(..2048)));
            (Quantization::Expounded(steps.collect()), exponent)
        }
    };
    let guard_bits = pick(rng, &[1, 1, 2, 2, 2, 2, 3, 7]).min(MAX_PLANES + 1 - exponent);
    let planes = guard_bits + exponent - 1;
    let roi_shift = if one_in(rng, 6) {
        rng.u8(1..=planes + 1).min(MAX_PLANES - planes)
    } else {
        0
    };

    let width = if rng.bool() {
        rng.u8(2..=6)
    } else {
        rng.u8(2..=10)
    };
    let mut precincts = Vec::new();
    if rng.bool() {
        let least = pick(rng, &[0, 2, 3, 4, 5]);
        let mut pair =
            |floor: u8| [(); 2].map(|()| (least + pick(rng, &[0, 1, 2, 3, 10])).max(floor));
        // Only the lowest resolution may have precincts of one sample.
        precincts = vec![pair(0), pair(1), pair(1), pair(1)];
    }
    Style {
        levels,
        block_size: [width, rng.u8(2..=12 - width)],
        block_coder: pick(rng, BlockCoder::TESTED),
        block_style: BlockStyle::from_bits(if one_in(rng, 3) { 0 } else { rng.u8(..64) }),
        precincts,
        quantization,
        guard_bits,
        roi_shift,
    }
}
