//! What holds for every well-formed file, checked on seeded random ones.

mod common;

use std::fs;

use common::*;
use fastrand::Rng;
use wavelane::{Buffer, DecodeOptions, Decoder, Image, Isa, Picture, Report};
use wavelane_testkit::{self as kit, BlockCoder, BlockStyle, Encoded, Options, Quantization};

type Decoders = [(String, Decoder)];

/// Every decoder gives the same picture, with nothing to report; as coded, it is the expected one.
fn check(decoders: &mut Decoders, encoded: &Encoded, request: &DecodeOptions) {
    let _request = Context(request);
    let mut first: Option<Picture> = None;
    for (name, decoder) in decoders {
        let _name = Context(name);
        let picture = decode_with(decoder, &encoded.bytes, request).unwrap();
        assert_eq!(picture.report, Report::default());
        match &first {
            Some(first) => assert_same(first, &picture),
            None if request.components_as_coded => assert_expected(&picture, encoded, request),
            None => {}
        }
        first.get_or_insert(picture);
    }
}

fn best() -> [(String, Decoder); 1] {
    [("the best instruction set".into(), decoder(Isa::best(), 1))]
}

fn random_request_as_coded(encoded: &Encoded, rng: &mut Rng) -> DecodeOptions {
    DecodeOptions {
        components_as_coded: true,
        ..random_request(encoded, rng)
    }
}

#[test]
fn whole_images_decode_as_expected() {
    for_random_files(500, |encoded, _| check(&mut best(), encoded, &as_coded()));
}

#[test]
fn regions_reductions_and_layers_decode_as_expected() {
    for_random_files(200, |encoded, rng| {
        for _ in 0..4 {
            check(&mut best(), encoded, &random_request_as_coded(encoded, rng));
        }
    });
}

#[test]
fn every_layer_count_decodes_as_expected() {
    for_random_files(60, |encoded, _| {
        for layers in 1..=encoded.options.coding.layers + 1 {
            check(
                &mut best(),
                encoded,
                &DecodeOptions {
                    layers: Some(layers),
                    ..as_coded()
                },
            );
        }
    });
}

#[test]
fn chosen_components_decode_as_expected() {
    for_random_files(120, |encoded, rng| {
        let mut components: Vec<u16> = (0..encoded.options.components.len() as u16).collect();
        rng.shuffle(&mut components);
        components.truncate(rng.usize(1..=components.len()));
        check(
            &mut best(),
            encoded,
            &DecodeOptions {
                components: Some(components),
                ..as_coded()
            },
        );
    });
}

#[test]
fn hundreds_of_components_decode_as_expected() {
    for_seeds(4, |seed, rng| {
        // From 257 on, a component's index takes two bytes.
        let count = [256, 257, 300, 16_384][seed as usize % 4];
        let mut options = Options::new(3, 2, count, 8);
        let mut style = options.coding.style.clone();
        (style.levels, style.roi_shift, options.coding.style.levels) = (2, 5, 1);
        options.coding.component_styles.insert(count - 1, style);
        options.coding.changes.push(kit::ProgressionChange {
            resolutions: 0..1,
            components: rng.usize(..count)..count,
            layers: 1,
            progression: kit::Progression::Cprl,
        });
        check(
            &mut best(),
            &kit::Picture::Noise.encode(&options),
            &as_coded(),
        );
    });
}

#[test]
fn instruction_sets_and_threads_give_the_same_bytes() {
    let mut decoders = all_decoders();
    for_random_files(150, |encoded, rng| {
        check(&mut decoders, encoded, &random_request(encoded, rng))
    });
}

/// A mixed picture of `count` blocks or more, which is enough to fill the widest lane groups.
fn many_blocks(count: u32, block_size: [u8; 2], style: u8, rng: &mut Rng) -> Encoded {
    let across = count.isqrt() + 1;
    let [width, height] = block_size.map(|log| (across << log) - rng.u32(..4));
    let mut options = Options::new(width, height, 1, rng.choice([8, 8, 12, 16, 20]).unwrap());
    options.coding.layers = rng.u16(1..=3);
    (options.drop_passes, options.multiple_sets, options.seed) = (rng.bool(), true, rng.u64(..));
    let coded = &mut options.coding.style;
    (coded.levels, coded.block_size) = (rng.u8(..=2), block_size);
    coded.block_style = BlockStyle::from_bits(style);
    if rng.bool() {
        coded.quantization = Quantization::Derived((options.components[0].depth, 0));
    }
    let coders = BlockCoder::TESTED;
    // Each style is to be met with classic blocks, so only styles past 63 draw a coder.
    coded.block_coder = if style < 64 {
        BlockCoder::Classic
    } else {
        coders[rng.usize(..coders.len())]
    };
    kit::Picture::Mixed.encode(&options)
}

#[test]
fn full_lane_groups_decode_in_every_block_style() {
    let mut decoders = all_decoders();
    decoders.truncate(Isa::available().len());
    for_seeds(96, |seed, rng| {
        let block_size = rng
            .choice([[2, 2], [3, 3], [2, 4], [4, 2], [4, 3], [3, 4]])
            .unwrap();
        let encoded = many_blocks(200, block_size, (seed % 96) as u8, rng);
        let _options = Context(&encoded.options);
        check(&mut decoders, &encoded, &as_coded());
    });
}

#[test]
fn full_lane_groups_decode_with_large_blocks() {
    let mut decoders = all_decoders();
    decoders.truncate(Isa::available().len());
    for_seeds(6, |seed, rng| {
        let block_size = [[6, 6], [5, 5], [5, 5], [7, 4], [10, 2], [2, 10]][seed as usize % 6];
        let style = if seed == 0 { 0 } else { rng.u8(..128) };
        let encoded = many_blocks(70, block_size, style, rng);
        let _options = Context(&encoded.options);
        check(&mut decoders, &encoded, &as_coded());
    });
}

#[test]
fn wide_and_tall_images_decode_across_tasks() {
    let mut decoders = all_decoders();
    for_seeds(6, |seed, rng| {
        let (long, short) = (rng.u32(2501..4200), rng.u32(20..70));
        let options =
            Options::random_of_size(rng, [[long, short], [short, long]][seed as usize % 2]);
        let _options = Context(&options);
        let encoded = kit::Picture::Mixed.encode(&options);
        check(&mut decoders, &encoded, &as_coded());
        check(&mut decoders, &encoded, &random_request(&encoded, rng));
    });
}

#[test]
fn a_large_single_tile_decodes_across_tasks() {
    let mut decoders = all_decoders();
    decoders.drain(1..Isa::available().len());
    for_seeds(2, |seed, rng| {
        let [width, height] = [[2600, 420], [420, 2600]][rng.usize(..2)];
        let mut options = Options::new(width, height, 1, 8);
        (options.offset, options.seed) = ([rng.u32(..99), rng.u32(..99)], seed);
        options.coding.style.block_coder = *rng.choice(BlockCoder::TESTED).unwrap();
        if seed % 2 == 1 {
            options.coding.style.quantization = Quantization::Expounded(vec![(8, 0)]);
        }
        let _options = Context(&options);
        let encoded = kit::Picture::Smooth.encode(&options);
        check(&mut decoders, &encoded, &as_coded());
        check(
            &mut decoders,
            &encoded,
            &random_request_as_coded(&encoded, rng),
        );
    });
}

#[test]
fn a_region_is_a_crop_of_the_whole() {
    for_random_files(200, |encoded, rng| {
        for _ in 0..3 {
            let request = random_request(encoded, rng);
            let _request = Context(&request);
            let part = decode(&encoded.bytes, &request).unwrap();
            let whole = DecodeOptions {
                region: None,
                ..request.clone()
            };
            let whole = decode(&encoded.bytes, &whole).unwrap();
            for (index, plane) in part.layout.planes.iter().enumerate() {
                let outer = &whole.layout.planes[index];
                assert_eq!((plane.scale, &plane.depths), (outer.scale, &outer.depths));
                let x = ((plane.origin.0 - outer.origin.0) / plane.scale.0) as usize;
                let y = ((plane.origin.1 - outer.origin.1) / plane.scale.1) as usize;
                let (samples, channels) = (values(&whole.planes[index]), plane.channels());
                let crop = (y..y + plane.height as usize).flat_map(|y| {
                    &samples[(y * outer.width as usize + x) * channels..]
                        [..plane.width as usize * channels]
                });
                assert!(crop.eq(&values(&part.planes[index])), "plane {index}");
            }
        }
    });
}

#[test]
fn interleaved_pixels_hold_the_components() {
    for_seeds(150, |_, rng| {
        let mut options = Options::random(rng);
        options
            .components
            .iter_mut()
            .for_each(|component| component.subsampling = [1, 1]);
        let _options = Context(&options);
        let encoded = kit::Picture::random(rng).encode(&options);
        let request = random_request_as_coded(&encoded, rng);
        let _request = Context(&request);
        let planar = decode(&encoded.bytes, &request).unwrap();
        let packed = DecodeOptions {
            components_as_coded: false,
            ..request.clone()
        };
        let packed = values(&decode(&encoded.bytes, &packed).unwrap().planes[0]);
        for (c, plane) in planar.planes.iter().enumerate() {
            let channel = packed.iter().skip(c).step_by(planar.planes.len());
            assert!(channel.eq(&values(plane)), "component {c}");
        }
    });
}

#[test]
fn a_batch_equals_its_images_alone() {
    let mut decoders = all_decoders();
    for_seeds(12, |seed, rng| {
        let files: Vec<Encoded> = (0..rng.usize(1..16)).map(|_| random_file(rng)).collect();
        let requests: Vec<_> = files.iter().map(|file| random_request(file, rng)).collect();
        let mut bytes: Vec<&[u8]> = files.iter().map(|file| &file.bytes[..]).collect();
        // One file is cut, which is not to affect the others.
        let cut = rng.usize(..bytes.len());
        bytes[cut] = &bytes[cut][..bytes[cut].len() - 3];
        let jobs: Vec<_> = (bytes.iter().zip(&requests))
            .filter_map(|(bytes, request)| Some((Image::from_bytes(bytes).ok()?, request, bytes)))
            .collect();

        let index = seed as usize % decoders.len();
        let (name, decoder) = &mut decoders[index];
        let _name = Context(name);
        let results =
            decoder.decode_batch(jobs.iter().map(|(image, request, _)| (image, *request)));
        assert_eq!(results.len(), jobs.len());
        for (result, (_, request, bytes)) in results.into_iter().zip(&jobs) {
            match (result, decode(bytes, request)) {
                (Ok(batched), Ok(alone)) => assert_same(&batched, &alone),
                (batched, alone) => {
                    assert_eq!(format!("{:?}", batched.err()), format!("{:?}", alone.err()))
                }
            }
        }
    });
}

#[test]
fn a_row_sink_gets_the_picture_in_order() {
    let mut decoders = [1, 3].map(|threads| decoder(Isa::best(), threads));
    for_random_files(120, |encoded, rng| {
        let request = random_request(encoded, rng);
        let _request = Context(&request);
        let image = Image::from_bytes(&encoded.bytes).unwrap();
        let layout = image.layout(&request).unwrap();
        let mut planes = vec![Vec::new(); layout.planes.len()];
        let report = decoders[rng.usize(..2)].decode_rows(&image, &request, |rows| {
            let row_bytes = layout.planes[rows.plane].row_bytes() as usize;
            assert_eq!(planes[rows.plane].len(), rows.y as usize * row_bytes);
            assert_eq!(rows.bytes.len(), rows.count as usize * row_bytes);
            planes[rows.plane].extend_from_slice(rows.bytes);
            Ok(())
        });
        let picture = decode(&encoded.bytes, &request).unwrap();
        assert_eq!(
            (&layout, &report.unwrap()),
            (&picture.layout, &picture.report)
        );
        assert!(
            planes
                .iter()
                .eq(picture.planes.iter().map(|plane| plane.as_bytes()))
        );
    });
}

#[test]
fn strided_buffers_get_the_picture_and_nothing_else() {
    const UNTOUCHED: u8 = 0xA5;
    let mut decoders = [1, 3].map(|threads| decoder(Isa::best(), threads));
    for_random_files(120, |encoded, rng| {
        let request = random_request(encoded, rng);
        let _request = Context(&request);
        let picture = decode(&encoded.bytes, &request).unwrap();
        let (skew, gap) = (rng.usize(..4), rng.usize(..9));
        let (mut expected, mut strides) = (Vec::new(), Vec::new());
        for (plane, samples) in picture.layout.planes.iter().zip(&picture.planes) {
            let row_bytes = plane.row_bytes() as usize;
            let rows = (0..plane.height as usize)
                .map(|y| &samples.as_bytes()[y * row_bytes..][..row_bytes]);
            let rows = rows.collect::<Vec<_>>().join(&vec![UNTOUCHED; gap][..]);
            expected.push([vec![UNTOUCHED; skew], rows].concat());
            strides.push(row_bytes + gap);
        }
        let mut memory: Vec<_> = expected
            .iter()
            .map(|plane| vec![UNTOUCHED; plane.len()])
            .collect();
        let mut buffers: Vec<_> = (memory.iter_mut().zip(strides))
            .map(|(bytes, stride)| Buffer {
                bytes: &mut bytes[skew..],
                stride,
            })
            .collect();
        let image = Image::from_bytes(&encoded.bytes).unwrap();
        decoders[rng.usize(..2)]
            .decode_into(&image, &request, &mut buffers)
            .unwrap();
        assert!(memory == expected);
    });
}

#[test]
fn a_file_kept_open_equals_fresh_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("image");
    for_random_files(100, |encoded, rng| {
        let color = kit::jp2::enumerated_color(if encoded.options.components.len() < 3 {
            17
        } else {
            16
        });
        let boxed = kit::jp2::wrap(&encoded.options, &encoded.bytes, &[color], &[]);
        let bytes = if rng.bool() { &boxed } else { &encoded.bytes };
        fs::write(&path, bytes).unwrap();
        let image = Image::open(&path).unwrap();
        for _ in 0..3 {
            let request = random_request(encoded, rng);
            let _request = Context(&request);
            let picture = decoder(Isa::best(), 1).decode(&image, &request).unwrap();
            assert_same(&picture, &decode(bytes, &request).unwrap());
        }
    });
}

#[test]
fn a_reused_decoder_equals_a_fresh_one() {
    let mut reused = [1, 2].map(|threads| decoder(Isa::best(), threads));
    for_random_files(150, |encoded, rng| {
        let request = random_request(encoded, rng);
        let _request = Context(&request);
        let fresh = decode(&encoded.bytes, &request).unwrap();
        for decoder in &mut reused {
            assert_same(
                &decode_with(decoder, &encoded.bytes, &request).unwrap(),
                &fresh,
            );
            // Whatever a failed decode leaves behind is not to reach the next.
            let cut = &encoded.bytes[..rng.usize(..encoded.bytes.len())];
            drop(decode_with(decoder, cut, &request));
        }
    });
}
