//! Times decoding to a pixel format beside plain decoding, for `bench/suites/pixel.py`.

use std::num::NonZeroUsize;

use wavelane::{
    Buffer, ConvertOptions, DecodeOptions, Decoder, DecoderOptions, Format, Image, Threads, Video,
    pixel::{Matrix, Range, Siting},
};

use crate::Result;
use crate::timing::{self, Clock, Contender, Decode, Effort};

struct Run<'a> {
    decoder: Decoder,
    bytes: &'a [u8],
    options: DecodeOptions,
    planes: Vec<(Vec<u8>, usize)>,
}

impl Decode for Run<'_> {
    fn run(&mut self) -> Result<(), String> {
        let buffers = self.planes.iter_mut().map(|(bytes, stride)| Buffer {
            bytes,
            stride: *stride,
        });
        let image = Image::from_bytes(self.bytes).map_err(|error| error.to_string())?;
        let report = self
            .decoder
            .decode_into(&image, &self.options, &mut Vec::from_iter(buffers));
        report.map(drop).map_err(|error| error.to_string())
    }

    fn pixels(&self) -> Vec<u8> {
        self.planes
            .iter()
            .flat_map(|plane| plane.0.clone())
            .collect()
    }
}

/// Prints each format, the number of pixels and the milliseconds on one thread.
pub fn run(bytes: &[u8], effort: Effort) -> Result<()> {
    let (image, mut contenders) = (Image::from_bytes(bytes)?, Vec::new());
    let video = Some(Video {
        matrix: Matrix::Bt601,
        range: Range::Limited,
        siting: Siting::Left,
    });
    for name in ["srgb8", "nv12", "linear-rgba32f"] {
        let convert = ConvertOptions {
            video,
            ..ConvertOptions::default()
        };
        let options = DecodeOptions {
            format: Some(name.parse::<Format>()?),
            convert,
            ..DecodeOptions::default()
        };
        let planes = image.layout(&options)?.planes.into_iter();
        let planes = planes
            .map(|plane| (vec![0; plane.bytes() as usize], plane.row_bytes() as usize))
            .collect();
        let threads = NonZeroUsize::MIN;
        let decoder = Decoder::new(DecoderOptions {
            threads: Threads::Count(threads),
            ..DecoderOptions::default()
        })?;
        contenders.push(Contender {
            name,
            threads,
            decoder: Box::new(Run {
                decoder,
                bytes,
                options,
                planes,
            }),
        });
    }
    let pixels = u64::from(image.info().width) * u64::from(image.info().height);
    let times = timing::race(&mut contenders, Clock::Cpu, effort);
    for (contender, time) in contenders.iter().zip(times) {
        println!("{}\t{pixels}\t{}", contender.name, 1e3 * time?);
    }
    Ok(())
}
