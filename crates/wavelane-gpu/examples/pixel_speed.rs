//! Times pixel conversion and `fmod` between buffers of an NVIDIA GPU.
//!
//! `pixel_speed [FROM:TO...]` prints the gigabytes read and written in a second, for pictures of
//! 7680 x 4320. `scripts/peers.cu` does the same for a plain copy and for CUDA's `fmodf`.

use std::{env, error::Error, time::Instant};

use wavelane_gpu::{
    DeviceBuffer, DeviceBytes, DeviceConverter, DeviceMath, DeviceOperand, Function, Gpu, Stream,
};
use wavelane_math::Mode;
use wavelane_pixel::{Converter, Format, Matrix, Normalize, Options, Range, Siting, Video};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SIZE: (u32, u32) = (7680, 4320);
const PAIRS: &str = "srgba8:linear-rgba32f srgb8:linear-rgba32f linear-rgba32f:srgba8 \
    premul-rgba32f:srgba8 linear-graya32f:srgba8 linear-rgba32f:srgba32f ycbcra32f:linear-rgba32f \
    linear-rgba32f:ycbcra32f linear-rgba8:linear-rgba32f linear-rgba32f:linear-rgba8 \
    linear-rgba32f:premul-rgba32f srgb8:planar-srgb32f planar-srgb8:planar-srgb32f \
    planar-srgb8:planar-srgb16f sgray16:sgray32f p010:srgb16 srgb8:nv12 nv12:srgb8 sbgra8:i420 \
    i420:sbgra8 yuyv:srgb8 planar-srgb8:srgb8 srgb8:planar-srgb8 sbgra8:srgba8 srgb8:sbgra8 \
    i422:yuyv nv12:i420 srgb8:sgray8 xyz12:srgb8 xyz16f:lab16f";

fn main() -> Result<()> {
    let (gpu, rng) = (Gpu::cuda(0)?, &mut fastrand::Rng::with_seed(1));
    #[allow(unsafe_code, reason = "only a stream lets calls overlap")]
    // SAFETY: the default stream always exists.
    let stream = Some(unsafe { Stream::from_cuda(0) });
    let (width, height) = SIZE;
    let count = 4 * (width * height) as usize;
    let mut fill = |count, value: &mut dyn FnMut(&mut fastrand::Rng) -> u32| {
        let some = Vec::from_iter((0..count / 64).map(|_| value(rng)));
        gpu.upload(bytemuck::cast_slice(&some.repeat(64)))
    };
    // No colour exceeds its alpha, so these are also sound as premultiplied pixels.
    let mut index = 0;
    let floats = fill(count, &mut |rng| {
        index += 1;
        (0.8 * rng.f32())
            .max(if index % 4 == 0 {
                0.8 + 0.2 * rng.f32()
            } else {
                0.0
            })
            .to_bits()
    })?;
    let (bits, mut out) = (
        fill(count, &mut |rng| rng.u32(..))?,
        gpu.allocate(floats.len())?,
    );

    let asked = Vec::from_iter(env::args().skip(1)).join(" ");
    for pair in if asked.is_empty() { PAIRS } else { &asked }.split_whitespace() {
        let (from, to) = pair.split_once(':').ok_or("expected FROM:TO")?;
        let (from, to): (Format, Format) = (from.parse()?, to.parse()?);
        let options = Options {
            video: Some(Video {
                matrix: Matrix::Bt709,
                range: Range::Limited,
                siting: Siting::Left,
            }),
            // As for a network's input.
            normalize: (to.sample.held_as().is_float() && to.shapes().len() == 3).then_some(
                Normalize {
                    scale: [4.37, 4.46, 4.44],
                    offset: [-2.12, -2.04, -1.8],
                },
            ),
            ..Options::default()
        };
        let converter = DeviceConverter::new(&gpu, Converter::new(from, to, &options)?)?;
        let input = if from.sample.bytes() == 4 {
            &floats
        } else {
            &bits
        };
        let planes = |buffer, format| DeviceBytes::from(buffer).planes(format, width, height);
        let (before, after) = (planes(input, from), planes(&out, to));
        let bytes = from.bytes(width, height) + to.bytes(width, height);
        report(pair, bytes, &floats, || {
            converter.run(&before, &after, stream)
        })?;
    }

    let mut math = DeviceMath::new(&gpu, Mode::IEEE);
    let usual = [
        fill(count, &mut |rng| (1000.0 * rng.f32()).to_bits())?,
        fill(count, &mut |rng| (1.0 + 9.0 * rng.f32()).to_bits())?,
    ];
    let any = [bits, fill(count, &mut |rng| rng.u32(..))?];
    for (name, operands) in [("fmod, usual", usual), ("fmod, any bits", any)] {
        let operands = operands.each_ref().map(DeviceOperand::Buffer);
        report(name, 3 * floats.len(), &floats, || {
            math.apply(Function::Fmod, &operands, &mut [&mut out], stream)
        })?;
    }
    Ok(())
}

/// Reading `any` buffer waits for the default stream.
fn report(
    name: &str,
    bytes: u64,
    any: &DeviceBuffer,
    mut run: impl FnMut() -> wavelane_codestream::Result<()>,
) -> Result<()> {
    let mut time = |runs| {
        let start = Instant::now();
        (0..runs).try_for_each(|_| run())?;
        any.read(0, &mut [0])
            .map(|()| start.elapsed().as_secs_f64() / f64::from(runs))
    };
    let (first, each) = (time(1)?, time(100)?);
    println!(
        "{name:32} {:6.0} GB/s; the first call took {:4.0} ms",
        bytes as f64 / each / 1e9,
        first * 1e3
    );
    Ok(())
}
