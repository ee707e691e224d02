//! Random blocks go through every instruction set's encoder, a codestream and the block decoders.

use std::sync::Arc;

use fastrand::Rng;
use wavelane_codestream::{
    CellSize, Codestream, Component, ComponentStyle, Extents, Header, Progression, Rect, Request,
    TileStyle, Wavelet,
    classic::tables::planes_in,
    write::{self, CodedBlock, Cut, Parameters, Quantization, Store, Writer},
};

use super::*;
use crate::block::{BlockJob, Coefficients};

struct Case {
    wide: Vec<i32>,
    narrow: Option<Vec<i16>>,
    /// With no samples yet.
    shape: Input<'static>,
}

impl Case {
    fn random(rng: &mut Rng, tag: u64, ht: bool) -> Self {
        let (x, y) = match rng.u8(..4) {
            0 => (6, 6),
            1 => (5, 5),
            _ => {
                let x = rng.u32(2..=10);
                (x, rng.u32(2..=12 - x))
            }
        };
        let whole = rng.bool();
        let [width, height] =
            [x, y].map(|log| rng.usize(if whole { 1 << log } else { 1 }..=1 << log));
        let stride = width + rng.usize(..3) * 7;
        let bits = match rng.u8(..8) {
            0 => rng.u32(17..=31),
            1 | 2 => rng.u32(9..=16),
            _ => rng.u32(0..=8),
        };
        // From all samples at the top of their range, which needs much stuffing, to a few of any size.
        let (density, spread) = (rng.f32().powi(3) * 2.0, rng.u32(0..=bits));
        let (full, positive) = (rng.u8(..8) == 0, rng.u8(..4));
        let wide = Vec::from_iter((0..stride * (height - 1) + width).map(|_| {
            let most = ((1_u64 << bits) - 1) as u32 >> rng.u32(0..=spread);
            let magnitude = if full { most } else { rng.u32(0..=most) } as i32;
            let sign = if rng.u8(..3) < positive { 1 } else { -1 };
            sign * magnitude * i32::from(rng.f32() < density)
        }));
        let narrow = wide.iter().map(|&value| i16::try_from(value).ok());
        let cut = rng.u8(..3) == 0;
        let switches = if rng.bool() { rng.u8(..64) } else { 0 };
        let shape = Input {
            tag,
            samples: Samples::I32(&[]),
            stride,
            width,
            height,
            orientation: Orientation::of_resolution(1)
                .get(rng.usize(..4))
                .map_or(Orientation::LL, |&it| it),
            style: BlockStyle(if ht {
                BlockStyle::HT | switches & BlockStyle::CAUSAL
            } else {
                switches
            }),
            fraction_bits: if cut { rng.u8(..4) } else { 0 },
            lowest_plane: if cut { rng.u8(..3) } else { 0 },
            last_pass: Pass::at(if cut { rng.u32(..3) } else { 0 }),
            gains: rng.bool(),
        };
        Self {
            narrow: narrow.collect::<Option<_>>().filter(|_| rng.u8(..4) > 0),
            wide,
            shape,
        }
    }

    fn input(&self) -> Input<'_> {
        let narrow = self.narrow.as_deref();
        Input {
            samples: narrow.map_or(Samples::I32(&self.wide), Samples::I16),
            ..self.shape
        }
    }

    fn values(&self) -> impl Iterator<Item = i32> {
        let rows = self.wide.chunks(self.shape.stride);
        rows.flat_map(|row| row[..self.shape.width].iter().copied())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Kept {
    planes: u8,
    bits: u8,
    passes: Vec<CodedPass>,
    bytes: Vec<u8>,
}

fn encode(isa: Isa, cases: &[Case], flush_every: usize) -> Vec<Kept> {
    let mut encoder = BlockEncoder::new(isa);
    let mut all = vec![None; cases.len()];
    let mut keep = |coded: Coded| {
        let kept = Kept {
            planes: coded.planes,
            bits: coded.bits,
            passes: coded.passes.into(),
            bytes: coded.bytes.into(),
        };
        assert!(all[coded.tag as usize].replace(kept).is_none());
    };
    for cases in cases.chunks(flush_every) {
        for case in cases {
            encoder.push(&case.input(), &mut keep);
        }
        encoder.flush(&mut keep);
    }
    all.into_iter().map(Option::unwrap).collect()
}

/// A codestream that is one block, cut after some passes.
fn codestream(shape: &Input, kept: &Kept, passes: usize) -> Codestream<'static> {
    let mut parameters = Parameters::default();
    parameters.tile.replace(TileStyle {
        progression: Progression::LRCP,
        layers: 1,
        component_transform: false,
        sop: false,
        eph: false,
    });
    let log = |size: usize| size.next_power_of_two().ilog2().max(2) as u8;
    parameters.styles.default = Some(ComponentStyle {
        levels: 0,
        block_size: CellSize {
            x: log(shape.width),
            y: log(shape.height),
        },
        block_style: shape.style,
        wavelet: Wavelet::Reversible,
        precincts: vec![CellSize { x: 15, y: 15 }],
    });
    parameters.quantization.default = Some(Quantization {
        guard_bits: 1,
        style: Quantization::NONE,
        steps: vec![u16::from(kept.bits) << 11],
    });
    let header = Header {
        profile: 0,
        image: Rect::new(0..shape.width as u32, 0..shape.height as u32),
        tile_origin: (0, 0),
        tile_size: (1024, 1024),
        components: vec![Component {
            depth: 8,
            signed: true,
            dx: 1,
            dy: 1,
        }],
        comments: Vec::new(),
        registration: Vec::new(),
        has_tlm: false,
        parameters,
    };
    let writer = Writer {
        header,
        tiles: Default::default(),
        tile_parts: Default::default(),
        plt: false,
    };
    let mut store = Store::new(u64::MAX, None);
    let cuts = (1..).zip(&kept.passes[..passes]).map(|(passes, pass)| Cut {
        passes,
        end: pass.end,
        layer: 0,
    });
    let coded = write::Coded {
        blocks: vec![CodedBlock {
            offset: store.append(&kept.bytes).unwrap(),
            planes: kept.planes,
            cuts: 0..passes as u32,
        }],
        cuts: cuts.collect(),
    };
    open(&writer, &coded, &store)
}

fn open(writer: &Writer, coded: &write::Coded, store: &Store) -> Codestream<'static> {
    let mut bytes = Vec::new();
    let stream = writer.write(coded, store).unwrap();
    stream.write_to(&mut bytes).unwrap();
    Codestream::open(Arc::new(bytes), 0..u64::MAX).unwrap()
}

fn decode(shape: &Input, kept: &Kept, passes: usize) -> Vec<i32> {
    decode_only_block(shape, &codestream(shape, kept, passes))
}

fn decode_only_block(shape: &Input, codestream: &Codestream) -> Vec<i32> {
    let request = Request {
        area: codestream.header().image,
        reduce: 0,
        layers: 1,
        partial: false,
        memory_limit: u64::MAX,
    };
    let (mut tile, _) = codestream.plan((0, 0), &request, &[0]).unwrap();
    tile.bands[0].orientation = shape.orientation;
    let (extents, mut out) = (Extents::default(), Coefficients::default());
    let mut jobs = [BlockJob {
        tile: &tile,
        band: &tile.bands[0],
        block: tile.blocks[0],
        width: shape.width,
        height: shape.height,
        rows: &mut [],
        bytes: &extents.view(codestream.source()),
        out: &mut out,
    }];
    match tile.blocks[0].ht {
        true => crate::ht::Decoder::new(Isa::best()).decode(&mut jobs),
        false => crate::classic::Decoder::new(Isa::best()).decode(&mut jobs),
    }
    .unwrap();
    assert_eq!(out.damage, None, "block {}", shape.tag);
    let sample = |index: usize| {
        let at = index / shape.width * out.stride + index % shape.width;
        match out.wide {
            true => out.samples.get::<i32>()[at],
            false => out.samples.get::<i16>()[at].into(),
        }
    };
    (0..shape.width * shape.height).map(sample).collect()
}

/// Checks that the first passes of a block give all that they should, and nothing else.
fn check(case: &Case, kept: &Kept, passes: usize) {
    let shape = &case.shape;
    let plane = u32::from(kept.planes) - planes_in(passes as u32);
    let last = Pass::at(passes as u32 - 1);
    let decoded = decode(shape, kept, passes);
    for (value, decoded) in case.values().zip(decoded) {
        let magnitude = value.unsigned_abs() >> shape.fraction_bits;
        let is_new = magnitude >> plane == 1;
        let known = plane + u32::from(last == Pass::Significance && !is_new);
        let middle = magnitude >> known << known | 1 << known >> 1;
        let expected = value.signum() * middle as i32 * i32::from(magnitude >> plane > 0);
        // Until the clean-up pass, only some samples of this plane have been found.
        let may_wait = is_new && last != Pass::CleanUp && decoded == 0;
        assert!(
            decoded == expected || may_wait,
            "block {}, {passes} passes",
            shape.tag
        );
    }
}

fn cases(seed: u64, count: u64, ht: bool) -> Vec<Case> {
    let mut rng = Rng::with_seed(seed);
    Vec::from_iter((0..count).map(|tag| Case::random(&mut rng, tag, ht)))
}

#[test]
fn blocks_decode_whole_and_cut() {
    let mut rng = Rng::with_seed(1);
    for ht in [false, true] {
        let cases = cases(2, 600, ht);
        for (case, kept) in cases.iter().zip(encode(Isa::best(), &cases, 200)) {
            let (shape, count) = (&case.shape, kept.passes.len());
            let largest =
                case.values().map(i32::unsigned_abs).max().unwrap() >> shape.fraction_bits;
            let first_plane = shape.lowest_plane + u8::from(shape.last_pass != Pass::CleanUp);
            assert_eq!(count == 0, largest >> first_plane == 0);
            if count == 0 {
                assert_eq!(kept, Kept::default());
                continue;
            }
            assert_eq!(u32::from(kept.bits), largest.ilog2() + 1);
            assert!(kept.passes.is_sorted_by_key(|pass| pass.end));
            assert_eq!(kept.passes[count - 1].end as usize, kept.bytes.len());
            let ends_in_ff = |pass: &CodedPass| kept.bytes[..pass.end as usize].ends_with(&[0xFF]);
            assert!(!kept.passes.iter().any(ends_in_ff));
            let is_marker = |pair: &[u8]| pair[0] == 0xFF && pair[1] > 0x8F;
            assert!(!kept.bytes.windows(2).any(is_marker));
            if !ht || shape.last_pass != Pass::Significance {
                let planes = u32::from(kept.planes - shape.lowest_plane);
                assert_eq!(planes_in(count as u32), planes);
                assert!(Pass::at(count as u32 - 1) == shape.last_pass);
            }
            check(case, &kept, count);
            // An HT pass that has no bytes does not count.
            let cut = rng.usize(1..=count);
            if !ht || cut == 1 || kept.passes[cut - 1].end > kept.passes[0].end {
                check(case, &kept, cut);
            }
        }
    }
}

#[test]
fn instruction_sets_and_flushes_change_nothing() {
    for ht in [false, true] {
        let cases = cases(3, if ht { 2000 } else { 700 }, ht);
        let all = Isa::available();
        let plain = encode(all[0], &cases, 1);
        for (&isa, flush_every) in all.iter().skip(1).flat_map(|isa| [(isa, 9), (isa, 400)]) {
            for (tag, kept) in encode(isa, &cases, flush_every).iter().enumerate() {
                assert!(*kept == plain[tag], "block {tag} on {}", isa.name());
            }
        }
    }
}

#[test]
fn gains_add_up_to_the_fall_in_squared_error() {
    let mut cases = cases(4, 120, false);
    // The gains come from eight bits of each magnitude.
    cases.retain(|case| case.values().all(|value| value.abs() < 256));
    for (case, tag) in cases.iter_mut().zip(0..) {
        (case.shape.tag, case.shape.gains) = (tag, true);
    }
    for (case, kept) in cases.iter().zip(encode(Isa::best(), &cases, 100)) {
        let step = f64::from(1 << case.shape.fraction_bits);
        let exact = Vec::from_iter(case.values().map(|value| f64::from(value) / step));
        let mut error: f64 = exact.iter().map(|value| value * value).sum();
        for (index, pass) in kept.passes.iter().enumerate() {
            let plane = u32::from(kept.planes) - planes_in(index as u32 + 1);
            let unrefined = Pass::at(index as u32) == Pass::Significance;
            let decoded = decode(&case.shape, &kept, index + 1);
            let errors = exact.iter().zip(decoded).map(|(exact, decoded)| {
                // The reversible decoder leaves out the half-step below plane 0.
                let halved = plane == 0 && step > 1.0 && !(unrefined && decoded.abs() > 1);
                let half = f64::from(decoded.signum() * i32::from(halved)) / 2.0;
                (exact - f64::from(decoded) - half).powi(2)
            });
            let after: f64 = errors.sum();
            assert_eq!(
                pass.gain,
                (error - after) as f32,
                "block {}",
                case.shape.tag
            );
            error = after;
        }
    }
}

#[test]
fn transcoding_adds_a_guard_bit_for_a_magnitude_that_only_ht_can_hold() {
    let mut case = cases(5, 1, true).remove(0);
    (case.wide, case.narrow) = (vec![3, -8, 0, 7], None);
    case.shape = Input {
        stride: 2,
        width: 2,
        height: 2,
        orientation: Orientation::LL,
        fraction_bits: 0,
        lowest_plane: 0,
        last_pass: Pass::CleanUp,
        ..case.shape
    };
    let mut kept = encode(Isa::best(), std::slice::from_ref(&case), 1).remove(0);
    kept.bits = 3;
    let job = crate::transcode::Job {
        codestream: &codestream(&case.shape, &kept, 1),
        ht: false,
        memory_limit: u64::MAX,
        spill_folder: None,
        progress: None,
    };
    let done = crate::transcode::Engine::new(Isa::best())
        .run(&job, 1)
        .unwrap();
    let classic = open(&done.writer, &done.coded, &done.store);
    assert_eq!(decode_only_block(&case.shape, &classic), case.wide);
}
