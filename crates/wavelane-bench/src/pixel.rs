//! Times `wavelane-pixel` beside its peers and `memcpy`, for `bench/suites/pixel.py`.

use std::{
    cell::RefCell,
    ffi::{CString, c_char, c_int, c_long, c_void},
    num::NonZeroUsize,
    path::Path,
};

use libloading::Library;
use wavelane_pixel::{
    Converter, Format, Matrix, Model, Options, Plane, Range, Sample, Siting, Video,
};

use crate::Result;
use crate::timing::{self, Clock, Contender, Decode, Effort};

const SIZES: [(u32, u32); 2] = [(1920, 1080), (256, 256)];
/// Pixels in one timing.
const PIXELS: u32 = 1920 * 1080;
const BABL_NAMES: [(&str, &str); 9] = [
    ("srgb32f", "R'G'B' float"),
    ("srgb8", "R'G'B' u8"),
    ("srgba8", "R'G'B'A u8"),
    ("srgba32f", "R'G'B'A float"),
    ("linear-rgba8", "RGBA u8"),
    ("linear-rgba32f", "RGBA float"),
    ("linear-graya32f", "YA float"),
    ("premul-rgba32f", "RaGaBaA float"),
    ("ycbcra32f", "Y'CbCrA float"),
];
/// The kind of each conversion, and its formats.
const CASES: [(&str, &str, &str); 40] = [
    ("curve", "srgba8", "linear-rgba32f"),
    ("curve", "srgb8", "linear-rgba32f"),
    ("curve", "linear-rgba8", "srgba32f"),
    ("curve", "linear-rgba32f", "srgba8"),
    ("curve", "premul-rgba32f", "srgba8"),
    ("curve", "linear-graya32f", "srgba8"),
    ("curve", "linear-rgba32f", "srgba32f"),
    ("curve", "srgba32f", "linear-rgba32f"),
    ("curve", "ycbcra32f", "linear-rgba32f"),
    ("curve", "linear-rgba32f", "ycbcra32f"),
    ("curve", "linear-rgba32f", "srgb8"),
    ("curve", "premul-rgba32f", "srgb8"),
    ("curve", "linear-graya32f", "srgb8"),
    ("curve", "srgb32f", "linear-rgba32f"),
    ("curve", "srgba32f", "linear-rgba8"),
    ("curve", "linear-rgba8", "ycbcra32f"),
    ("curve", "ycbcra32f", "linear-rgba8"),
    ("plain", "linear-rgba8", "linear-rgba32f"),
    ("plain", "linear-rgba32f", "linear-rgba8"),
    ("plain", "linear-rgba32f", "premul-rgba32f"),
    ("plain", "premul-rgba32f", "linear-rgba32f"),
    ("video", "srgb8", "nv12"),
    ("video", "nv12", "srgb8"),
    ("video", "srgb8", "i420"),
    ("video", "i420", "srgb8"),
    ("video", "sbgra8", "nv12"),
    ("video", "nv12", "sbgra8"),
    ("move", "planar-srgb8", "srgb8"),
    ("move", "srgb8", "planar-srgb8"),
    ("move", "planar-srgba8", "sbgra8"),
    ("move", "sbgra8", "planar-srgba8"),
    ("move", "i422", "yuyv"),
    ("move", "yuyv", "i422"),
    ("move", "i420", "nv12"),
    ("move", "nv12", "i420"),
    ("move", "sbgra8", "srgba8"),
    ("move", "srgb8", "sbgra8"),
    ("move", "sbgra8", "srgb8"),
    ("plain", "srgb8", "planar-srgb32f"),
    ("plain", "p010", "srgb16"),
];

/// From the bytes of one picture to those of another.
pub type Function<'a> = Box<dyn Fn(&[u8], &mut [u8]) + 'a>;

/// All contenders share their memory, so that none is luckier in its placement.
struct Run<'a> {
    function: Function<'a>,
    input: &'a [u8],
    output: &'a RefCell<Vec<u8>>,
    repeats: u32,
}

impl Decode for Run<'_> {
    fn run(&mut self) -> Result<(), String> {
        let output = &mut self.output.borrow_mut();
        (0..self.repeats).for_each(|_| (self.function)(self.input, output));
        Ok(())
    }

    fn pixels(&self) -> Vec<u8> {
        let mut output = vec![0; self.output.borrow().len()];
        (self.function)(self.input, &mut output);
        output
    }
}

/// The peers' chroma is centred.
pub fn ours(
    from: Format,
    to: Format,
    siting: Siting,
    (width, height): (u32, u32),
) -> Function<'static> {
    let video = Some(Video {
        matrix: Matrix::Bt601,
        range: Range::Limited,
        siting,
    });
    let converter = Converter::new(
        from,
        to,
        &Options {
            video,
            ..Options::default()
        },
    )
    .expect("named formats convert");
    // Like the peers, it is told where the planes are.
    let places = |format: Format| {
        let shapes = format.shapes().into_iter();
        Vec::from_iter(
            shapes.map(|shape| (shape.size(width, height), shape.row_bytes(width) as usize)),
        )
    };
    let (from, to) = (places(from), places(to));
    Box::new(move |mut input, mut output| {
        let inputs = planes(&from, |count| input.split_off(..count));
        let mut outputs = planes(&to, |count| output.split_off_mut(..count));
        converter
            .run(&inputs[..from.len()], &mut outputs[..to.len()])
            .expect("sizes fit");
    })
}

fn planes<B>(
    places: &[((u32, u32), usize)],
    mut take: impl FnMut(usize) -> Option<B>,
) -> [Plane<B>; 4] {
    std::array::from_fn(|index| {
        let ((width, height), stride) = places.get(index).copied().unwrap_or_default();
        Plane {
            bytes: take(stride * height as usize).expect("sizes fit"),
            width,
            height,
            stride,
        }
    })
}

fn convert(from: Format, to: Format, size: (u32, u32), input: &[u8]) -> Vec<u8> {
    let mut output = vec![0; to.bytes(size.0, size.1) as usize];
    ours(from, to, Siting::Center, size)(input, &mut output);
    output
}

/// Waves of every colour and opacity, with noise.
pub fn picture(format: Format, (width, height): (u32, u32)) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(1);
    let samples = (0..4 * width * height).map(|index| {
        let (x, y, channel) = (
            (index / 4 % width) as f32,
            (index / 4 / width) as f32,
            (index % 4) as f32,
        );
        let wave = (x * (0.02 + 0.01 * channel) + y * (0.05 - 0.02 * channel)).sin();
        (120.0 + 110.0 * wave + 24.0 * rng.f32()) as u8
    });
    convert(
        Format::SRGBA8,
        format,
        (width, height),
        &Vec::from_iter(samples),
    )
}

#[allow(unsafe_code)]
fn peers<'a>(
    library: &'a Library,
    from: &str,
    to: &str,
    (width, height): (u32, u32),
) -> Result<Vec<(&'static str, Function<'a>)>> {
    type Prepare = extern "C" fn(*const c_char, *const c_char) -> *const c_void;
    type Process = unsafe extern "C" fn(*const c_void, *const u8, *mut u8, c_long);
    type Libyuv = unsafe extern "C" fn(*const u8, *mut u8, c_int, c_int);
    let mut peers: Vec<(_, Function)> = Vec::new();
    let babl_name = |name| CString::new(BABL_NAMES.iter().find(|entry| entry.0 == name)?.1).ok();
    // SAFETY: the types are those of bench/pixel_peers.c, and the functions are given pictures of
    // the formats that their names say and of this size.
    unsafe {
        if let Some((from, to)) = babl_name(from).zip(babl_name(to)) {
            let fish = library.get::<Prepare>(b"babl_prepare")?(from.as_ptr(), to.as_ptr());
            let process = *library.get::<Process>(b"babl_run")?;
            let pixels = (width * height) as c_long;
            peers.push((
                "babl",
                Box::new(move |input, output| {
                    process(fish, input.as_ptr(), output.as_mut_ptr(), pixels)
                }),
            ));
        }
        if let Ok(function) =
            library.get::<Libyuv>(format!("libyuv_{from}_{to}").replace('-', "_").as_bytes())
        {
            let (width, height) = (width as c_int, height as c_int);
            peers.push((
                "libyuv",
                Box::new(move |input, output| {
                    function(input.as_ptr(), output.as_mut_ptr(), width, height)
                }),
            ));
        }
    }
    #[cfg(feature = "yuv")]
    peers.extend(crate::pixel_yuv::peers(from, to, width, height));
    Ok(peers)
}

/// The largest distance of `output` from the result in finer samples; in codes, if it has any.
fn error(to: Format, output: &[u8], fine: &[u8]) -> f32 {
    let floats =
        |bytes: &[u8]| Vec::from_iter(bytes.as_chunks().0.iter().map(|&it| f32::from_ne_bytes(it)));
    let words = |bytes: &[u8]| {
        Vec::from_iter(
            bytes
                .as_chunks()
                .0
                .iter()
                .map(|&it| f32::from(u16::from_ne_bytes(it))),
        )
    };
    let got = match to.sample {
        Sample::U8 => output.iter().copied().map(f32::from).collect(),
        Sample::F32 => floats(output),
        _ => words(output),
    };
    let top = to.sample.depth().max() as f32;
    let wanted = match (to.model, to.sample) {
        (Model::Video, _) => words(fine).iter().map(|word| word / 256.0).collect(),
        (_, Sample::F32) => floats(fine),
        _ => floats(fine)
            .iter()
            .map(|value| value.clamp(0.0, 1.0) * top)
            .collect(),
    };
    got.iter()
        .zip(wanted)
        .fold(0.0, |most, (a, b)| (a - b).abs().max(most))
}

/// Each contender's least time for a pixel, in seconds.
fn race<'a>(
    functions: Vec<(&'static str, Function<'a>)>,
    input: &'a [u8],
    output: &'a RefCell<Vec<u8>>,
    pixels: u32,
    effort: Effort,
) -> Result<Vec<(Contender<'a>, f64)>> {
    let repeats = PIXELS / pixels;
    let mut contenders = Vec::from_iter(functions.into_iter().map(|(name, function)| Contender {
        name,
        threads: NonZeroUsize::MIN,
        decoder: Box::new(Run {
            function,
            input,
            output,
            repeats,
        }),
    }));
    let times = timing::race(&mut contenders, Clock::Cpu, effort)
        .into_iter()
        .collect::<Result<Vec<_>, _>>()?;
    Ok(contenders
        .into_iter()
        .zip(times.iter().map(|time| time / f64::from(repeats * pixels)))
        .collect())
}

/// Prints kind, formats, size, contender, Mpixel/s and error, for the cases that mention `only`.
#[allow(unsafe_code)]
pub fn run(library: &Path, only: &str, effort: Effort) -> Result<()> {
    // SAFETY: it is built from bench/pixel_peers.c, which runs nothing on loading.
    let library = unsafe { Library::new(library) }?;
    for (kind, from_name, to_name) in CASES {
        let (from, to): (Format, Format) = (from_name.parse()?, to_name.parse()?);
        for size in SIZES
            .into_iter()
            .filter(|_| format!("{kind} {from} {to}").contains(only))
        {
            let (input, output) = (
                picture(from, size),
                RefCell::new(vec![0; to.bytes(size.0, size.1) as usize]),
            );
            let fine = Format {
                sample: if to.model == Model::Video {
                    Sample::U16(16)
                } else {
                    Sample::F32
                },
                ..to
            };
            let fine = (kind != "move").then(|| convert(from, fine, size, &input));
            let mut functions = vec![("wavelane", ours(from, to, Siting::Center, size))];
            if kind == "video" {
                functions.push(("left", ours(from, to, Siting::Left, size)));
            }
            functions.extend(peers(&library, from_name, to_name, size)?);
            // As many bytes are read and written in all.
            let half = (input.len() + output.borrow().len()) / 2;
            // Just after the source, modulo a page, a copy can be ten times as slow.
            let distance = half.next_multiple_of(4096) + 2048;
            let copies = RefCell::new(vec![1u8; distance + half]);
            let copy: Function = Box::new(move |_, _| {
                std::hint::black_box(&mut *copies.borrow_mut()).copy_within(..half, distance);
            });
            let moved = convert(from, to, size, &input);
            // In one race, the copy's memory would push the next contender's out of the cache.
            let mut times = race(functions, &input, &output, size.0 * size.1, effort)?;
            times.extend(race(
                vec![("memcpy", copy)],
                &input,
                &output,
                size.0 * size.1,
                effort,
            )?);
            for (contender, time) in times {
                let error = match (contender.name, &fine, contender.decoder.pixels()) {
                    ("memcpy" | "left", ..) => 0.0,
                    (_, Some(fine), pixels) => error(to, &pixels, fine),
                    (_, None, pixels) => {
                        if pixels == moved {
                            0.0
                        } else {
                            f32::INFINITY
                        }
                    }
                };
                let (name, speed) = (contender.name, 1e-6 / time);
                println!(
                    "{kind}\t{from}\t{to}\t{} x {}\t{name}\t{speed:.0}\t{error}",
                    size.0, size.1
                );
            }
        }
    }
    if "slowest".contains(only) {
        slowest(effort)
    } else {
        Ok(())
    }
}

/// Sifts all pairs on a few rows, then times the worst in earnest and prints five.
fn slowest(effort: Effort) -> Result<()> {
    // The other depths run the same code as 10 bits.
    let formats = Format::named()
        .map(|entry| entry.1)
        .filter(|it| !matches!(it.sample, Sample::U16(9 | 11..=15)));
    let (formats, few, size) = (Vec::from_iter(formats), (512, 4), SIZES[1]);
    let (mut pairs, mut output) = (Vec::new(), vec![0; 16 * 512 * 4]);
    for &from in &formats {
        let input = picture(from, few);
        for &to in &formats {
            let (function, output) = (
                ours(from, to, Siting::Left, few),
                &mut output[..to.bytes(few.0, few.1) as usize],
            );
            let times = [(); 3].map(|()| {
                let start = std::time::Instant::now();
                function(&input, output);
                start.elapsed()
            });
            pairs.push((times.into_iter().min(), from, to));
        }
    }
    pairs.sort_by_key(|pair| std::cmp::Reverse(pair.0));
    let mut worst = Vec::new();
    for &(_, from, to) in &pairs[..30] {
        let (input, output) = (
            picture(from, size),
            RefCell::new(vec![0; to.bytes(size.0, size.1) as usize]),
        );
        let functions = vec![("wavelane", ours(from, to, Siting::Left, size))];
        let time = race(
            functions,
            &input,
            &output,
            size.0 * size.1,
            Effort {
                seconds: 0.0,
                ..effort
            },
        )?[0]
            .1;
        worst.push((time, from, to));
    }
    worst.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (time, from, to) in &worst[..5] {
        println!(
            "slowest\t{from}\t{to}\t{} x {}\twavelane\t{:.0}\t0",
            size.0,
            size.1,
            1e-6 / time
        );
    }
    Ok(())
}
