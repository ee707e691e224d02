//! Kinds of fault that users of other decoders have reported, one test for each.

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::{self, Seek, SeekFrom, Write};
use std::sync::Mutex;

use common::*;
use wavelane::{ColorSpace, DecodeOptions, Depth, Error, Image, Isa, Region, Samples, Source};
use wavelane_testkit::{self as kit, Options, Quantization, jp2};

/// Counts each thread's allocations, so that tests that run side by side do not mix.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    /// The bytes held now, and the most that were.
    static HELD: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

fn count(bytes: isize) {
    let (now, peak) = HELD.get();
    HELD.set((now + bytes, peak.max(now + bytes)));
}

#[allow(unsafe_code)]
// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The result of `work`, which is to hold at most 16 MiB at a time.
#[track_caller]
fn in_little_memory<T>(work: impl FnOnce() -> T) -> T {
    HELD.set((0, 0));
    let result = work();
    let peak = HELD.get().1;
    assert!(peak <= 16 << 20, "{peak} bytes were held");
    result
}

fn window(x: u32, y: u32, side: u32) -> DecodeOptions {
    DecodeOptions {
        region: Some(Region {
            x,
            y,
            width: side,
            height: side,
        }),
        ..DecodeOptions::default()
    }
}

fn size(picture: &wavelane::Picture) -> (u32, u32) {
    (
        picture.layout.planes[0].width,
        picture.layout.planes[0].height,
    )
}

#[test]
fn memory_follows_the_request_and_not_the_image() {
    for precincts in [vec![], vec![[10, 10]]] {
        let mut options = Options::new(200_000, 100_000, 1, 8);
        (options.coding.style.levels, options.coding.style.precincts) = (9, precincts);
        let bytes = kit::flat(&options);
        let thumbnail = DecodeOptions {
            fit: Some((300, 150)),
            ..DecodeOptions::default()
        };
        for (request, expected) in [
            (thumbnail, (391, 196)),
            (window(150_001, 70_003, 512), (512, 512)),
        ] {
            let picture = in_little_memory(|| decode(&bytes, &request)).unwrap();
            assert_eq!(size(&picture), expected);
            assert!(
                picture.planes[0]
                    .as_bytes()
                    .iter()
                    .all(|&sample| sample == 128)
            );
        }
    }
}

#[test]
fn a_small_file_with_a_huge_claim_is_a_cheap_error() {
    let honest = kit::Picture::Noise
        .encode(&Options::new(20, 20, 3, 8))
        .bytes;
    // Xsiz, Ysiz, XOsiz, YOsiz, XTsiz and YTsiz.
    for claim in [
        [255 * 20, 257 * 20, 0, 0, 20, 20],
        [60_000, 60_000, 0, 0, 60_000, 60_000],
    ] {
        let _claim = Context(claim);
        let mut bytes = honest.clone();
        bytes[8..32].copy_from_slice(&claim.map(u32::to_be_bytes).concat());
        assert!(decode(&bytes, &DecodeOptions::default()).is_err());
        // A new picture's pages cost nothing until a row is written, so none may come.
        let sink = |rows: wavelane::Rows| panic!("row {} came before the error", rows.y);
        let streamed = in_little_memory(|| {
            let image = Image::from_bytes(&bytes)?;
            decoder(Isa::best(), 1).decode_rows(&image, &DecodeOptions::default(), sink)
        });
        assert!(
            matches!(streamed, Err(Error::Truncated(_) | Error::Damaged(_))),
            "{streamed:?}"
        );
    }
}

/// A bare codestream of 8-bit components in one tile, or in many that all have the same packets.
fn handmade(
    [side, tile_side]: [u32; 2],
    components: u16,
    cod: [u8; 10],
    more: &[u8],
    packets: &[u8],
) -> Vec<u8> {
    let segment = |marker: u8, body: &[u8]| {
        [
            &[0xFF, marker],
            &(body.len() as u16 + 2).to_be_bytes(),
            body,
        ]
        .concat()
    };
    let grid = [side, side, 0, 0, tile_side, tile_side, 0, 0]
        .map(u32::to_be_bytes)
        .concat();
    let siz = [
        &[0, 0],
        &grid[..],
        &components.to_be_bytes(),
        &[7, 1, 1].repeat(components.into()),
    ]
    .concat();
    let mut bytes = [
        &[0xFF, 0x4F],
        &segment(0x51, &siz)[..],
        &segment(0x52, &cod),
        &segment(0x5C, &[0x40; 98]),
        more,
    ]
    .concat();
    for tile in 0..side.div_ceil(tile_side).pow(2) as u16 {
        let length = 14 + packets.len() as u32;
        bytes.extend(segment(
            0x90,
            &[&tile.to_be_bytes()[..], &length.to_be_bytes(), &[0, 1]].concat(),
        ));
        bytes.extend([0xFF, 0x93].iter().chain(packets));
    }
    bytes.extend([0xFF, 0xD9]);
    bytes
}

#[test]
fn work_that_no_bytes_pay_for_is_refused() {
    let cod =
        |levels, block_log2: u8| [0, 0, 0, 1, 0, levels, block_log2 - 2, block_log2 - 2, 0, 1];
    let poc = |count: u16| {
        [
            &[0xFF, 0x5F][..],
            &(2 + 7 * count).to_be_bytes(),
            &[0, 0, 0, 1, 1, 1, 0].repeat(count.into()),
        ]
        .concat()
    };
    let first = DecodeOptions {
        components: Some(vec![0]),
        ..DecodeOptions::default()
    };
    let small = DecodeOptions {
        memory_limit: 1 << 30,
        ..DecodeOptions::default()
    };
    for (bytes, request, cause) in [
        (
            handmade([64, 1], 16384, cod(32, 6), &[], &[]),
            &first,
            "tile-components",
        ),
        (
            handmade([1, 1], 16384, cod(32, 6), &[], &[]),
            &small,
            "memory",
        ),
        (
            handmade([8, 8], 1, cod(0, 6), &poc(257), &[0]),
            &first,
            "progression changes",
        ),
        (
            handmade([1 << 20; 2], 1, cod(0, 3), &[], &[0x80; 1024]),
            &window(1_000_000, 1_000_000, 8),
            "code-blocks",
        ),
    ] {
        let error = in_little_memory(|| decode(&bytes, request)).unwrap_err();
        assert!(
            matches!(&error, Error::Limit(what) if what.contains(cause)),
            "{error}"
        );
    }
    assert!(decode(&handmade([8, 8], 1, cod(0, 6), &poc(256), &[0]), &first).is_ok());
}

#[test]
fn offsets_past_4_gib_work() {
    let options = Options {
        open_ended: true,
        ..Options::new(40, 30, 1, 8)
    };
    let encoded = kit::Picture::Noise.encode(&options);
    let boxed = jp2::wrap(&options, &encoded.bytes, &[jp2::enumerated_color(17)], &[]);
    let (head, codestream) = boxed.split_at(boxed.len() - encoded.bytes.len() - 8);
    let hole: u64 = 5 << 30;
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&[head, b"\0\0\0\x01free", &(16 + hole).to_be_bytes()].concat())
        .unwrap();
    file.seek(SeekFrom::Current(hole as i64)).unwrap();
    file.write_all(codestream).unwrap();

    let picture = in_little_memory(|| {
        decoder(Isa::best(), 1).decode(&Image::from_source(file)?, &as_coded())
    });
    assert_expected(&picture.unwrap(), &encoded, &as_coded());
}

/// Bytes behind positioned reads, whose lengths it records.
struct Remote<'a> {
    bytes: &'a [u8],
    reads: &'a Mutex<Vec<usize>>,
}

impl Source for Remote<'_> {
    fn size(&self) -> io::Result<u64> {
        self.bytes.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.reads.lock().unwrap().push(buffer.len());
        self.bytes.read_at(offset, buffer)
    }
}

#[test]
fn a_remote_file_takes_few_reads_and_one_index() {
    const TILES: usize = 11 * 11;
    for pointers in [true, false] {
        let _pointers = Context(format!("TLM and PLT: {pointers}"));
        let mut options = Options::new(10_980, 10_980, 1, 2);
        (options.tile_size, options.tlm, options.plt) = (Some([1024, 1024]), pointers, pointers);
        let sample = |c, x, y| kit::Picture::Noise.sample(&options, c, x % 1024, y % 1024);
        let bytes = kit::repeated(&options, sample);
        let reads = Mutex::new(Vec::new());
        let image = Image::from_source(Remote {
            bytes: &bytes,
            reads: &reads,
        })
        .unwrap();
        let cost = |request: &DecodeOptions| {
            let picture = decoder(Isa::best(), 2).decode(&image, request).unwrap();
            let reads = std::mem::take(&mut *reads.lock().unwrap());
            (picture, (reads.len(), reads.iter().sum::<usize>()))
        };

        let (picture, first) = cost(&window(9300, 9400, 256));
        let points = (9400..9656).flat_map(|y| (9300..9556).map(move |x| (x, y)));
        assert!(
            points
                .map(|(x, y)| sample(0, x, y))
                .eq(values(&picture.planes[0]))
        );
        let (_, second) = cost(&window(3200, 5200, 256));
        let (_, thumbnail) = cost(&DecodeOptions {
            reduce: 5,
            ..DecodeOptions::default()
        });

        // Without TLM, each tile-part's header has to be visited, but only once.
        let (scan, tile) = (if pointers { 0 } else { TILES }, bytes.len() / TILES);
        let limits = [
            (12 + scan, 12 * tile),
            (8, 2 * tile),
            (3 * TILES, bytes.len() / 4),
        ];
        let costs = [first, second, thumbnail];
        let cheap = costs
            .iter()
            .zip(limits)
            .all(|(cost, limit)| cost.0 <= limit.0 && cost.1 <= limit.1);
        assert!(
            cheap,
            "reads and bytes are {costs:?}; the limits are {limits:?}"
        );
    }
}

#[test]
fn tiles_may_vanish_when_reduced() {
    let options = Options {
        tile_size: Some([8, 8]),
        ..Options::new(343, 343, 1, 8)
    };
    let encoded = kit::Picture::Smooth.encode(&options);
    let request = DecodeOptions {
        reduce: 5,
        ..as_coded()
    };
    let picture = decode(&encoded.bytes, &request).unwrap();
    assert_eq!(size(&picture), (11, 11));
    assert_expected(&picture, &encoded, &request);
}

#[test]
fn reducing_too_far_names_the_limit_and_fitting_stops_at_it() {
    for (levels, smallest) in [(0, (160, 96)), (2, (40, 24))] {
        let mut options = Options::new(160, 96, 1, 8);
        options.coding.style.levels = levels;
        let bytes = kit::flat(&options);
        let error = decode(
            &bytes,
            &DecodeOptions {
                reduce: 4,
                ..as_coded()
            },
        )
        .unwrap_err();
        assert!(
            matches!(&error, Error::Request(text) if text.contains(&levels.to_string())),
            "{error}"
        );
        let fitted = decode(
            &bytes,
            &DecodeOptions {
                fit: Some((10, 6)),
                ..as_coded()
            },
        )
        .unwrap();
        assert_eq!(size(&fitted), smallest);
    }
}

#[test]
fn a_cut_file_is_not_read_as_zeros() {
    let options = Options {
        tile_size: Some([32, 32]),
        ..Options::new(128, 256, 1, 8)
    };
    let bytes = kit::Picture::Noise.encode(&options).bytes;
    let whole = decode(&bytes, &as_coded()).unwrap();
    let half = &bytes[..bytes.len() / 2];
    for (name, mut decoder) in all_decoders() {
        let _name = Context(name);
        assert!(matches!(
            decode_with(&mut decoder, half, &as_coded()),
            Err(Error::Truncated(_))
        ));
        let picture = decode_with(&mut decoder, half, &partial(&as_coded())).unwrap();
        assert!(!picture.report.missing.is_empty());
        let top = ..128 * 96;
        assert!(picture.planes[0].as_bytes()[top] == whole.planes[0].as_bytes()[top]);
    }
}

#[test]
fn sign_and_depth_are_kept_unless_overridden() {
    let row = |depth, stored: [i64; 4]| {
        kit::encode(&Options::new(4, 1, 1, depth), |_, x, _| stored[x as usize]).bytes
    };
    let twelve = decode(&row(12, [0, 1, 2048, 4095]), &DecodeOptions::default()).unwrap();
    assert_eq!(twelve.planes, [Samples::U16(vec![0, 1, 2048, 4095])]);
    assert_eq!(
        twelve.layout.planes[0].depths,
        [Depth {
            bits: 12,
            signed: false
        }]
    );

    let thirteen = row(13, [0, 4095, 4096, 8191]);
    let stored = decode(&thirteen, &DecodeOptions::default()).unwrap();
    assert_eq!(stored.planes, [Samples::U16(vec![0, 4095, 4096, 8191])]);
    let signed = DecodeOptions {
        assume_signed: true,
        ..DecodeOptions::default()
    };
    let signed = decode(&thirteen, &signed).unwrap();
    assert_eq!(signed.planes, [Samples::I16(vec![0, 4095, -4096, -1])]);
    assert_eq!(
        signed.layout.planes[0].depths,
        [Depth {
            bits: 13,
            signed: true
        }]
    );
}

#[test]
fn the_color_transform_is_undone_exactly_once() {
    const RGB: [i64; 3] = [200, 50, 30];
    const YCC: [i64; 3] = [93, 93, 205];
    let assert_rgb = |picture: wavelane::Picture| {
        assert_eq!(picture.layout.color, ColorSpace::Rgb);
        let samples = values(&picture.planes[0]);
        let close = samples
            .iter()
            .zip(RGB.iter().cycle())
            .all(|(a, b)| a.abs_diff(*b) <= 1);
        assert!(close && samples.len() == 16 * 16 * 3, "{:?}", &samples[..3]);
    };
    let mut options = Options::new(16, 16, 3, 8);
    options.coding.style.quantization = Quantization::Expounded(vec![(14, 0)]);
    let ict = kit::encode(&options, |c, _, _| RGB[c]).bytes;
    assert_rgb(decode(&ict, &DecodeOptions::default()).unwrap());

    options.coding.color_transform = false;
    options.components[1..]
        .iter_mut()
        .for_each(|chroma| chroma.subsampling = [2, 1]);
    let bare = kit::encode(&options, |c, _, _| YCC[c]).bytes;
    let hint = DecodeOptions {
        assume_color: Some(ColorSpace::Sycc),
        ..DecodeOptions::default()
    };
    assert_rgb(decode(&bare, &hint).unwrap());
    let planes = decode(
        &bare,
        &DecodeOptions {
            components_as_coded: true,
            ..hint
        },
    )
    .unwrap();
    assert_eq!(planes.layout.color, ColorSpace::Sycc);
    assert_eq!(
        planes
            .planes
            .iter()
            .map(|plane| values(plane)[0])
            .collect::<Vec<_>>(),
        YCC
    );
}

#[test]
fn a_palette_is_left_alone_on_request() {
    let options = Options::new(3, 1, 1, 8);
    let indices = kit::encode(&options, |_, x, _| [1, 0, 1][x as usize]).bytes;
    let header = [
        jp2::enumerated_color(16),
        jp2::boxed(b"pclr", &[0, 2, 3, 7, 7, 7, 10, 20, 30, 40, 50, 60]),
        jp2::boxed(b"cmap", &[0, 0, 1, 0, 0, 0, 1, 1, 0, 0, 1, 2]),
    ];
    let bytes = jp2::wrap(&options, &indices, &header, &[]);
    let applied = decode(&bytes, &DecodeOptions::default()).unwrap();
    assert_eq!(
        applied.planes,
        [Samples::U8(vec![40, 50, 60, 10, 20, 30, 40, 50, 60])]
    );
    assert_eq!(
        decode(&bytes, &as_coded()).unwrap().planes,
        [Samples::U8(vec![1, 0, 1])]
    );
}

#[test]
fn lossless_is_exact_for_awkward_tiles_and_deep_samples() {
    // The RCT, the HH band and two guard bits take four of the 31 magnitude bits.
    for (components, depth) in [(3, 8), (3, 16), (3, 25), (3, 27), (1, 28)] {
        for content in [kit::Picture::Noise, kit::Picture::Extremes] {
            let mut options = Options::new(119, 101, components, depth);
            (options.tile_size, options.coding.style.levels) = (Some([39, 53]), 4);
            let _options = Context((content, &options));
            let picture = decode(&content.encode(&options).bytes, &as_coded()).unwrap();
            for (c, plane) in picture.planes.iter().enumerate() {
                let source = options
                    .area()
                    .points()
                    .map(|(x, y)| content.sample(&options, c, x, y));
                assert!(source.eq(values(plane)), "component {c}");
            }
        }
    }
}

#[test]
fn coefficients_past_32_bits_are_refused() {
    let mut options = Options::new(8, 8, 1, 29);
    options.coding.style.guard_bits = 7;
    options.coding.style.roi_shift = 4;
    let result = decode(&kit::Picture::Extremes.encode(&options).bytes, &as_coded());
    assert!(matches!(result, Err(Error::Unsupported(_))), "{result:?}");
}

#[test]
fn a_reused_decoder_stops_growing() {
    for coder in [kit::BlockCoder::Classic, kit::BlockCoder::Ht] {
        // Blocks of many sizes share a group, and get buffers larger than they asked for.
        let mut options = Options::new(200, 200, 3, 8);
        options.coding.style.block_coder = coder;
        let encoded = kit::Picture::Noise.encode(&options);
        let mut decoder = decoder(Isa::best(), 1);
        let mut held_after = |rounds: usize| {
            for _ in 0..rounds {
                decode_with(&mut decoder, &encoded.bytes, &as_coded()).unwrap();
            }
            HELD.get().0
        };
        assert_eq!(held_after(20), held_after(20), "{coder:?}");
    }
}
