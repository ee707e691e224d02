//! Encodes any samples with any options. Lossless must be exact, and a byte budget must hold.

#![no_main]

use wavelane::{
    BlockCoder, BlockStyle, DecodeOptions, Depth, EncodeOptions, Encoder, EncoderOptions, Error,
    Format, Image, Input, Layout, Pixels, Progression, Rate, SampleType,
};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((
        &[
            width,
            height,
            channels,
            bits,
            coder,
            blocks,
            tiles,
            rate,
            order,
        ],
        noise @ [_, ..],
    )) = data.split_first_chunk()
    else {
        return;
    };
    let (width, height) = (u32::from(width) % 80 + 1, u32::from(height) % 80 + 1);
    let depth = Depth {
        bits: bits % 28 + 1,
        signed: bits >= 128,
    };
    let mut layout = Layout::of(Format::SRGB8, None, width, height);
    layout.format = None;
    let plane = &mut layout.planes[0];
    plane.depths = vec![depth; 3 + usize::from(channels % 2)];
    plane.sample = SampleType::holding(&plane.depths).unwrap();
    let (size, stride) = (plane.sample.bytes(), plane.row_bytes() as usize);
    let mut noise = noise.iter().cycle();
    let mut samples = Vec::new();
    while samples.len() < stride * height as usize {
        let word = noise
            .by_ref()
            .take(4)
            .fold(0, |word, &byte| word << 8 | u32::from(byte));
        let shift = 32 - depth.bits;
        let sample = if depth.signed {
            (word as i32 >> shift) as u32
        } else {
            word >> shift
        };
        samples.extend(&sample.to_le_bytes()[..size]);
    }

    let is_ht = coder >= 128;
    let options = EncodeOptions {
        block_coder: if is_ht {
            BlockCoder::Ht
        } else {
            BlockCoder::Classic
        },
        block_style: BlockStyle(coder & if is_ht { BlockStyle::CAUSAL } else { 0x3F }),
        block_size: (4 << (blocks % 5), 4 << (blocks / 5 % 5)),
        tile_size: (tiles >= 128).then(|| (u32::from(tiles % 64) + 5, u32::from(tiles % 37) + 5)),
        levels: (channels >= 128).then_some(channels / 2 % 7),
        layers: if is_ht { 1 } else { u16::from(order / 64) + 1 },
        progression: Progression::NAMES[usize::from(order) % Progression::NAMES.len()].1,
        rate: match rate {
            ..128 => Rate::Lossless,
            128..224 => Rate::Bytes(u64::from(rate - 127) * 100),
            224.. => Rate::Psnr(f64::from(rate - 210)),
        },
        ..EncodeOptions::default()
    };
    let threads = wavelane_fuzz::ONE_THREAD;
    let mut encoder = Encoder::new(EncoderOptions {
        threads,
        ..Default::default()
    })
    .unwrap();
    let file = match encoder.encode(
        Input::new(layout, Pixels::Buffers(vec![(&samples, stride)])),
        &options,
    ) {
        // A budget may be too small for the headers, or a quality out of reach.
        Err(Error::Request(_)) if options.rate != Rate::Lossless => return,
        outcome => outcome.unwrap().0,
    };
    let picture = wavelane_fuzz::decode(
        &Image::from_bytes(&file).unwrap(),
        &DecodeOptions::default(),
    )
    .unwrap();
    match options.rate {
        Rate::Lossless => assert!(
            picture.planes[0].as_bytes() == samples,
            "the samples differ"
        ),
        Rate::Bytes(budget) => assert!(file.len() as u64 <= budget),
        _ => {}
    }
});
