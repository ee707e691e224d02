//! What each file type makes of each kind of sample.

use tiff::tags::Tag;

use crate::support::*;

fn shorts(tiff: &mut Tiff, tag: Tag) -> Vec<u16> {
    tiff.find_tag_unsigned_vec(tag).unwrap().unwrap_or_default()
}

#[test]
fn stored_values_reach_tiff_npy_raw_and_pgx_in_the_smallest_type() {
    let kinds = [
        (3, 8, false, 1),
        (1, 5, true, 1),
        (13, 12, false, 2),
        (1, 16, true, 2),
        (3, 20, false, 4),
        (2, 17, true, 4),
    ];
    for (channels, depth, signed, size) in kinds {
        let source = Source::new(21, 11, channels, depth);
        let source = if signed { source.signed() } else { source };
        let (folder, samples) = (Folder::with(&source.codestream()), source.samples());

        let raw = folder.decode("a.RAW", "");
        assert_eq!(little_endian(&raw, size, signed), samples);

        let npy = folder.decode("a.npy", "");
        let (header, body) = npy.split_at(10 + usize::from(npy[8]));
        let header = String::from_utf8_lossy(header);
        let shape = if channels == 1 {
            "(11, 21)".into()
        } else {
            format!("(11, 21, {channels})")
        };
        assert!(
            header.contains(&shape)
                && header.contains(&format!("{}{size}'", if signed { 'i' } else { 'u' }))
        );
        assert_eq!(body, raw);

        assert_eq!(
            tiff_samples(&mut open_tiff(folder.decode("a.Tif", ""))),
            samples
        );

        for options in ["", "--components-as-coded"] {
            folder
                .run(&format!("decode in -o a.pgx --force {options}"))
                .succeeds_silently();
            let header = format!("PG ML {}{depth} 21 11\n", if signed { '-' } else { '+' });
            for c in 0..channels {
                let file = folder.read(&format!("a_{c}.pgx"));
                assert_eq!(
                    big_endian(after(&header, &file), size, signed),
                    source.interleaved(&[c])
                );
            }
        }
    }
}

#[test]
fn png_scales_and_records_the_depth() {
    for (channels, depth) in [(1, 8), (3, 8), (3, 16), (1, 12), (3, 5), (1, 2)] {
        let source = Source::new(21, 11, channels, depth);
        let (info, samples) = read_png(&Folder::with(&source.codestream()).decode("a.png", ""));
        let bits = depth.next_multiple_of(8);
        let factor = f64::from((1 << bits) - 1) / f64::from((1 << depth) - 1);
        let scaled = source
            .samples()
            .into_iter()
            .map(|value| (value as f64 * factor).round() as i64);
        assert_eq!(samples, Vec::from_iter(scaled));
        assert_eq!(
            info.sbit.map(Vec::from),
            (depth != bits).then(|| vec![depth; channels])
        );
    }
}

#[test]
fn one_bit_pictures_are_packed() {
    let source = Source::new(11, 9, 1, 1);
    let byte = |bits: &[i64]| (0..).zip(bits).map(|(x, bit)| bit << (7 - x)).sum::<i64>();
    let packed: Vec<_> = source
        .samples()
        .chunks(11)
        .flat_map(|row| row.chunks(8).map(byte))
        .collect();
    let folder = Folder::with(&source.codestream());
    assert_eq!(read_png(&folder.decode("a.png", "")).1, packed);
    assert_eq!(
        tiff_samples(&mut open_tiff(folder.decode("a.tif", ""))),
        packed
    );

    let white_is_zero = folder.decode("a.pgm", "--assume-color inverted-gray");
    let inverted = source.samples().into_iter().map(|bit| 1 - bit as u8);
    assert_eq!(
        after("P5\n11 9\n1\n", &white_is_zero),
        Vec::from_iter(inverted)
    );
}

#[test]
fn pnm_states_the_maximum() {
    let gray = Source::new(5, 4, 1, 12);
    let folder = Folder::with(&gray.codestream());
    let pam = "P7\nWIDTH 5\nHEIGHT 4\nDEPTH 1\nMAXVAL 4095\nTUPLTYPE GRAYSCALE\nENDHDR\n";
    for (name, header, channels) in [
        ("a.pgm", "P5\n5 4\n4095\n", &[0][..]),
        ("a.pnm", "P5\n5 4\n4095\n", &[0]),
        ("a.ppm", "P6\n5 4\n4095\n", &[0, 0, 0]),
        ("a.pam", pam, &[0]),
    ] {
        assert_eq!(
            big_endian(after(header, &folder.decode(name, "")), 2, false),
            gray.interleaved(channels)
        );
    }
}

#[test]
fn a_one_bit_mask_is_opaque_where_it_is_set() {
    let mut source = Source::new(21, 11, 4, 8);
    source.0.components[3].depth = 1;
    let folder = Folder::with(&source.jp2(
        16,
        &[channel_definitions(&[(0, 1), (0, 2), (0, 3), (1, 0)])],
        &[],
    ));
    let mut rgba = source.samples();
    rgba.iter_mut()
        .skip(3)
        .step_by(4)
        .for_each(|alpha| *alpha *= 255);

    let (info, samples) = read_png(&folder.decode("a.png", ""));
    assert_eq!(
        (info.sbit.unwrap().to_vec(), samples),
        (vec![8, 8, 8, 1], rgba.clone())
    );
    let mut tiff = open_tiff(folder.decode("a.tif", ""));
    assert_eq!(
        (
            shorts(&mut tiff, Tag::ExtraSamples),
            tiff_samples(&mut tiff)
        ),
        (vec![2], rgba.clone())
    );
    let header = "P7\nWIDTH 21\nHEIGHT 11\nDEPTH 4\nMAXVAL 255\nTUPLTYPE RGB_ALPHA\nENDHDR\n";
    assert_eq!(
        big_endian(after(header, &folder.decode("a.pnm", "")), 1, false),
        rgba
    );
}

#[test]
fn what_a_type_cannot_hold_is_refused_and_another_is_named() {
    let cmyk = Source::new(5, 4, 4, 8).jp2(12, &[], &[]);
    let alpha =
        |kind| Source::new(5, 4, 2, 8).jp2(17, &[channel_definitions(&[(0, 1), (kind, 0)])], &[]);
    for (input, refused, cause, fits) in [
        (
            Source::new(5, 4, 1, 8).signed().codestream(),
            "png",
            "signed",
            "tif",
        ),
        (
            Source::new(5, 4, 1, 8).signed().codestream(),
            "pgm",
            "signed",
            "npy",
        ),
        (
            Source::new(5, 4, 1, 17).codestream(),
            "png",
            "16 bits",
            "tif",
        ),
        (
            Source::new(5, 4, 5, 8).codestream(),
            "png",
            "5 channels",
            "tif",
        ),
        (Source::new(5, 4, 3, 8).codestream(), "pgm", "colour", "ppm"),
        (cmyk.clone(), "ppm", "cmyk", "tif"),
        (cmyk.clone(), "png", "cmyk", "tif"),
        (alpha(1), "pgm", "alpha", "pam"),
        (alpha(2), "png", "premultiplied", "tif"),
    ] {
        let folder = Folder::with(&input);
        folder.refuses(&format!("decode in -o a.{refused}"), 1, &[cause, fits]);
        folder.decode(&format!("a.{fits}"), "");
    }
    let color = open_tiff(Folder::with(&cmyk).decode("a.tif", ""))
        .colortype()
        .unwrap();
    assert_eq!(color, tiff::ColorType::CMYK(8));
}

/// The picture is several pieces long, so their seams are read too.
#[test]
fn compressed_files_are_right_and_the_same_on_any_number_of_threads() {
    let folder = Folder::with(SAMPLE);
    let samples = big_endian(&folder.decode("a.raw", ""), 1, false);
    let [png, tiff] = ["a.png", "a.tif"].map(|name| {
        let file = folder.decode(name, "--threads 1");
        assert!(file.len() < samples.len() * 3 / 4);
        for threads in [2, 7] {
            assert!(folder.decode(name, &format!("--threads {threads}")) == file);
        }
        file
    });
    assert!(read_png(&png).1 == samples);
    assert!(tiff_samples(&mut open_tiff(tiff)) == samples);
}

#[test]
fn lab_keeps_its_ranges_in_tiff() {
    use wavelane_testkit::jp2::{boxed, wrap};
    let source = Source::new(5, 4, 3, 8);
    let with_parameters = |parameters: &[u32]| {
        let numbers = [14]
            .iter()
            .chain(parameters)
            .flat_map(|number| number.to_be_bytes());
        let color = boxed(
            b"colr",
            &Vec::from_iter([1, 0, 0].into_iter().chain(numbers)),
        );
        let input = wrap(&source.0, &source.codestream(), &[color], &[]);
        Folder::with(&input).decode("a.tif", "")
    };
    let has = |file: &[u8], bytes: &[u8]| file.windows(bytes.len()).any(|part| part == bytes);
    let photometric = |value: u16| {
        [
            &262u16.to_ne_bytes()[..],
            &3u16.to_ne_bytes(),
            &1u32.to_ne_bytes(),
            &value.to_ne_bytes(),
        ]
        .concat()
    };
    assert!(has(
        &with_parameters(&[100, 0, 255, 128, 255, 128, 0x443530]),
        &photometric(8)
    ));

    // The `tiff` crate does not open ITULab. JPX's defaults put b* between -75.29 and 124.71.
    let file = with_parameters(&[]);
    let range = [-752_941i32, 10_000, 1_247_059, 10_000].map(i32::to_ne_bytes);
    assert!(has(&file, &photometric(10)) && has(&file, range.as_flattened()));
}
