//! Pictures to encode, and what comes back from a file.

use std::num::NonZeroUsize;

use fastrand::Rng;
use wavelane::{
    BlockCoder, BlockStyle, ColorSpace, Container, DecodeOptions, Decoder, Depth, EncodeOptions,
    EncodeReport, Encoder, EncoderOptions, Error, Image, Input, Isa, Layout, Metadata, Pixels,
    Plane, Progression, ProgressionChange, Rate, Result, SampleType, Samples, Threads, TileParts,
};

pub const CODERS: [BlockCoder; 2] = [BlockCoder::Classic, BlockCoder::Ht];

/// Planes of interleaved values, and the same as bytes.
pub struct Source {
    pub size: (u32, u32),
    pub layout: Layout,
    pub values: Vec<Vec<i64>>,
    pub bytes: Vec<Vec<u8>>,
}

impl Source {
    /// Each plane has its channels' depths and a scale. `value` gets a column, a row and the
    /// index of a component, and gives from 0 to 1 of the range.
    pub fn new(
        (width, height): (u32, u32),
        planes: &[(Vec<Depth>, (u32, u32))],
        mut value: impl FnMut(u32, u32, usize) -> f64,
    ) -> Self {
        let count: usize = planes.iter().map(|plane| plane.0.len()).sum();
        let planes = planes.iter().map(|(depths, (dx, dy))| Plane {
            width: width.div_ceil(*dx),
            height: height.div_ceil(*dy),
            sample: SampleType::holding(depths).unwrap(),
            depths: depths.clone(),
            origin: (0, 0),
            scale: ((*dx).into(), (*dy).into()),
        });
        let layout = Layout {
            planes: planes.collect(),
            format: None,
            video: None,
            color: if count < 3 {
                ColorSpace::Gray
            } else {
                ColorSpace::Rgb
            },
            lab: None,
            alpha: None,
            metadata: Metadata::default(),
        };
        let (mut all_values, mut all_bytes, mut first) = (Vec::new(), Vec::new(), 0);
        for plane in &layout.planes {
            let (mut values, mut bytes) = (Vec::new(), Vec::new());
            for (x, y) in (0..plane.height).flat_map(|y| (0..plane.width).map(move |x| (x, y))) {
                for (index, depth) in plane.depths.iter().enumerate() {
                    let share = value(x, y, first + index).clamp(0.0, 1.0);
                    let value =
                        depth.min() + (share * (depth.max() - depth.min()) as f64).round() as i64;
                    values.push(value);
                    match plane.sample.bytes() {
                        1 => bytes.push(value as u8),
                        2 => bytes.extend((value as u16).to_ne_bytes()),
                        _ => bytes.extend((value as u32).to_ne_bytes()),
                    }
                }
            }
            first += plane.channels();
            all_values.push(values);
            all_bytes.push(bytes);
        }
        Self {
            size: (width, height),
            layout,
            values: all_values,
            bytes: all_bytes,
        }
    }

    /// Shading, edges and a band of grain: something like a photograph.
    pub fn scene(size: (u32, u32), channels: usize, bits: u8) -> Self {
        let mut rng = Rng::with_seed(size.0.into());
        let planes = [(vec![Depth::unsigned(bits); channels], (1, 1))];
        Self::new(size, &planes, |x, y, channel| {
            scene(&mut rng, x, y, channel)
        })
    }

    pub fn input(&self) -> Input<'_> {
        let planes = self.bytes.iter().zip(&self.layout.planes);
        let buffers = planes.map(|(bytes, plane)| (&bytes[..], plane.row_bytes() as usize));
        Input {
            width: self.size.0,
            height: self.size.1,
            layout: self.layout.clone(),
            pixels: Pixels::Buffers(buffers.collect()),
        }
    }

    /// Encodes from a row source, which checks that it is read in order.
    pub fn encode_rows(&self, encoder: &mut Encoder, options: &EncodeOptions) -> Result<Vec<u8>> {
        let mut next = vec![0; self.bytes.len()];
        let mut read = |plane: usize, y: u32, rows: &mut [u8]| {
            let start = y as usize * self.layout.planes[plane].row_bytes() as usize;
            assert!(start == 0 || start == next[plane]);
            next[plane] = start + rows.len();
            rows.copy_from_slice(&self.bytes[plane][start..next[plane]]);
            Ok(())
        };
        let input = Input {
            pixels: Pixels::Rows(&mut read),
            ..self.input()
        };
        Ok(encoder.encode(input, options)?.0)
    }

    pub fn encode(&self, options: &EncodeOptions) -> Result<(Vec<u8>, EncodeReport)> {
        Encoder::default().encode(self.input(), options)
    }

    /// Each component's depth and values.
    pub fn components(&self) -> Vec<(Depth, Vec<i64>)> {
        let planes = self.layout.planes.iter().zip(&self.values);
        let components = planes.flat_map(|(plane, values)| {
            let channel = |index| values.iter().skip(index).step_by(plane.channels()).copied();
            (plane.depths.iter().enumerate())
                .map(move |(index, &depth)| (depth, channel(index).collect()))
        });
        components.collect()
    }

    /// The PSNR of a file's first layers.
    pub fn psnr(&self, file: &[u8], layers: Option<u16>) -> f64 {
        let (mut error, mut count) = (0.0, 0);
        for ((depth, ours), (_, theirs)) in self.components().iter().zip(decode(file, layers)) {
            assert_eq!(ours.len(), theirs.len());
            let peak = (depth.max() - depth.min()) as f64;
            let squares = ours
                .iter()
                .zip(theirs)
                .map(|(a, b)| ((a - b) as f64 / peak).powi(2));
            (error, count) = (error + squares.sum::<f64>(), count + ours.len());
        }
        10.0 * (count as f64 / error).log10()
    }
}

pub fn scene(rng: &mut Rng, x: u32, y: u32, channel: usize) -> f64 {
    let (across, down) = (f64::from(x), f64::from(y));
    let shade = (across / 37.0 + channel as f64).sin() * (down / 23.0).cos();
    let edge = f64::from((x / 29 + y / 41) % 2);
    let grain = (rng.f64() - rng.f64()) * (0.01 + 0.1 * (down / 50.0).sin().powi(4));
    0.4 + 0.2 * shade + 0.15 * edge + grain
}

/// Each component's depth and values. The decoder must find nothing to warn of.
pub fn decode(file: &[u8], layers: Option<u16>) -> Vec<(Depth, Vec<i64>)> {
    let options = DecodeOptions {
        components_as_coded: true,
        layers,
        ..DecodeOptions::default()
    };
    let image = Image::from_bytes(file).unwrap();
    let picture = Decoder::default().decode(&image, &options).unwrap();
    assert_eq!(picture.report, Default::default());
    fn wide<T: Copy + Into<i64>>(values: &[T]) -> Vec<i64> {
        values.iter().map(|&value| value.into()).collect()
    }
    let values = picture.planes.iter().map(|samples| match samples {
        Samples::U8(values) => wide(values),
        Samples::I8(values) => wide(values),
        Samples::U16(values) => wide(values),
        Samples::I16(values) => wide(values),
        Samples::U32(values) => wide(values),
        Samples::I32(values) => wide(values),
        _ => panic!("floats"),
    });
    let depths = picture.layout.planes.iter().map(|plane| plane.depths[0]);
    depths.zip(values).collect()
}

pub fn options(block_coder: BlockCoder, rate: Rate) -> EncodeOptions {
    EncodeOptions {
        block_coder,
        rate,
        ..EncodeOptions::default()
    }
}

/// An encoder for each instruction set, with one, two or three threads.
pub fn encoders() -> Vec<Encoder> {
    let isas = Isa::available().into_iter().chain([Isa::best()]);
    let encoders = isas.enumerate().map(|(index, isa)| {
        let threads = Threads::Count(NonZeroUsize::new(1 + index % 3).unwrap());
        let isa = Some(isa);
        Encoder::new(EncoderOptions { threads, isa }).unwrap()
    });
    encoders.collect()
}

/// Asserts that the request was refused for a reason that holds `words`.
#[track_caller]
pub fn assert_refused<T>(outcome: Result<T>, words: &str) {
    match outcome {
        Err(Error::Request(why)) => assert!(why.contains(words), "{why}"),
        Err(other) => panic!("{other:?}"),
        Ok(_) => panic!("not refused: {words}"),
    }
}

pub fn random_source(rng: &mut Rng, most_bits: u8) -> Source {
    let size = match rng.u8(..8) {
        0 => (rng.u32(1..4), rng.u32(1..4)),
        1 => (rng.u32(500..1200), rng.u32(1..12)),
        2 => (rng.u32(1..12), rng.u32(120..900)),
        _ => (rng.u32(1..100), rng.u32(1..100)),
    };
    let depth = |rng: &mut Rng| Depth {
        bits: if rng.bool() {
            rng.u8(1..=12)
        } else {
            rng.u8(1..=most_bits)
        },
        signed: rng.bool(),
    };
    let planes = Vec::from_iter((0..rng.usize(1..=3)).map(|_| {
        let depths = match rng.u8(..3) {
            0 => Vec::from_iter((0..rng.usize(1..=6)).map(|_| depth(rng))),
            _ => vec![depth(rng); rng.usize(1..=4)],
        };
        let is_subsampled = rng.u8(..3) == 0;
        (
            depths,
            if is_subsampled {
                (rng.u32(1..=4), rng.u32(1..=4))
            } else {
                (1, 1)
            },
        )
    }));
    let kind = rng.u8(..4);
    Source::new(size, &planes, |x, y, channel| match kind {
        0 => rng.f64(),
        1 => f64::from(rng.bool()),
        _ => scene(rng, x, y, channel),
    })
}

pub fn random_options(rng: &mut Rng, source: &Source) -> EncodeOptions {
    let (block_coder, (width, height)) = (CODERS[rng.usize(..2)], source.size);
    let is_ht = block_coder == BlockCoder::Ht;
    let order = |rng: &mut Rng| Progression::NAMES[rng.usize(..5)].1;
    let (layers, progression) = (
        if is_ht || rng.bool() {
            1
        } else {
            rng.u16(2..6)
        },
        order(rng),
    );
    let changes = [rng.u8(1..4), 33].map(|end| ProgressionChange {
        resolutions: 0..end,
        components: 0..if end < 33 { rng.u16(1..3) } else { 256 },
        layers: if end < 33 {
            rng.u16(1..=layers)
        } else {
            layers
        },
        progression: order(rng),
    });
    let has_changes = rng.u8(..4) == 0;
    let divides = |rng: &mut Rng, slowest| !has_changes && progression == slowest && rng.bool();
    let (block_x, least_precinct) = (rng.u8(2..=10), if width * height > 900 { 4 } else { 1 });
    let side = |rng: &mut Rng| 1 << rng.u8(least_precinct..10);
    EncodeOptions {
        container: if rng.bool() {
            Container::Jp2
        } else {
            Container::Codestream
        },
        block_coder,
        component_transform: (rng.u8(..4) == 0).then_some(false),
        tile_size: rng.bool().then(|| {
            (
                rng.u32(width.div_ceil(6)..width + 9),
                rng.u32(height.div_ceil(6)..height + 9),
            )
        }),
        levels: match rng.u8(..12) {
            0 => Some(32),
            1..4 => None,
            _ => Some(rng.u8(..7)),
        },
        block_size: (1 << block_x, 1 << rng.u8(2..=12 - block_x)),
        block_style: BlockStyle(
            rng.u8(..) & rng.u8(..) & if is_ht { BlockStyle::CAUSAL } else { 0x3F },
        ),
        precincts: Vec::from_iter((0..rng.u8(..4)).map(|_| (side(rng), side(rng)))),
        progression,
        progression_changes: if has_changes {
            changes.into()
        } else {
            Vec::new()
        },
        layers,
        tile_parts: TileParts {
            by_resolution: divides(rng, Progression::RPCL),
            by_component: divides(rng, Progression::CPRL),
            by_layer: divides(rng, Progression::LRCP),
        },
        tlm: rng.bool(),
        plt: rng.bool(),
        sop: rng.bool(),
        eph: rng.bool(),
        guard_bits: rng.bool().then(|| rng.u8(1..=7)),
        verify: rng.u8(..4) == 0,
        ..EncodeOptions::default()
    }
}
