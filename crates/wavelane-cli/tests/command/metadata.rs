//! Metadata in PNG and TIFF.

use tiff::{decoder::ifd::Value, tags::Tag};
use wavelane_testkit::jp2::{boxed, wrap};

use crate::support::*;

const XMP: &str = "<x:xmpmeta xmlns:x='adobe:ns:meta/'>Ærø</x:xmpmeta>";

fn uuid(id: u128, data: &[u8]) -> Vec<u8> {
    boxed(b"uuid", &[&id.to_be_bytes(), data].concat())
}

/// EXIF with a maker, and the image's width in a second directory.
fn exif(width: u16) -> Vec<u8> {
    let first = directory(
        8,
        &[
            (271, 2, 6, b"Maker\0".into()),
            (34665, 4, 1, vec![0, 0, 0, 44]),
        ],
    );
    let second = directory(44, &[(40962, 3, 1, width.to_be_bytes().into())]);
    [b"MM\0*\0\0\0\x08".into(), first, second].concat()
}

/// A grey ICC profile for linear light.
fn linear_profile() -> Vec<u8> {
    let mut profile = vec![0; 128];
    profile[..4].copy_from_slice(&156u32.to_be_bytes());
    profile[8] = 2;
    profile[12..24].copy_from_slice(b"mntrGRAYXYZ ");
    profile[24..30].copy_from_slice(&[7, 208, 0, 1, 0, 1]);
    profile[36..40].copy_from_slice(b"acsp");
    profile.extend(b"\0\0\0\x01kTRC\0\0\0\x90\0\0\0\x0ccurv\0\0\0\0\0\0\0\0");
    profile
}

/// A flat 40 x 30 scan of value 55, at 400 x 200 dpi.
fn scan() -> Folder {
    let options = Source::new(40, 30, 1, 8).0;
    let codestream = wavelane_testkit::encode(&options, |_, _, _| 55).bytes;
    let color = boxed(b"colr", &[&[2, 0, 0], &linear_profile()[..]].concat());
    let resolution = boxed(
        b"res ",
        &boxed(b"resc", &[0, 200, 0, 254, 1, 144, 0, 254, 4, 4]),
    );
    let boxes = [
        uuid(0xbe7acfcb_97a9_42e8_9c71_999491e3afac, XMP.as_bytes()),
        uuid(u128::from_be_bytes(*b"JpgTiffExif->JP2"), &exif(40)),
    ];
    Folder::with(&wrap(&options, &codestream, &[color, resolution], &boxes))
}

#[test]
fn png_carries_metadata_adjusted_for_reduction() {
    let (info, _) = read_png(&scan().decode("a.png", "--reduce 1"));
    assert_eq!(info.icc_profile.unwrap(), linear_profile());
    assert_eq!(
        info.pixel_dims.map(|size| (size.xppu, size.yppu)),
        Some((7874, 3937))
    );
    assert_eq!(info.exif_metadata.unwrap(), exif(20));
    let xmp = &info.utf8_text[0];
    assert_eq!(
        (&*xmp.keyword, &*xmp.get_text().unwrap()),
        ("XML:com.adobe.xmp", XMP)
    );
}

#[test]
fn tiff_carries_metadata_adjusted_for_reduction() {
    let mut tiff = open_tiff(scan().decode("a.tif", "--reduce 1"));
    assert_eq!(
        tiff.get_tag_u8_vec(Tag::IccProfile).unwrap(),
        linear_profile()
    );
    assert_eq!(
        tiff.get_tag(Tag::XResolution).unwrap(),
        Value::Rational(200, 1)
    );
    assert_eq!(
        tiff.get_tag(Tag::YResolution).unwrap(),
        Value::Rational(100, 1)
    );
    assert_eq!(
        tiff.get_tag_u8_vec(Tag::from_u16_exhaustive(700)).unwrap(),
        XMP.as_bytes()
    );
    assert_eq!(tiff.get_tag_ascii_string(Tag::Make).unwrap(), "Maker");
    let pointer = tiff
        .get_tag(Tag::ExifDirectory)
        .unwrap()
        .into_ifd_pointer()
        .unwrap();
    let exif = tiff.read_directory(pointer).unwrap();
    assert_eq!(
        tiff.read_directory_tags(&exif)
            .get_tag_u32(Tag::from_u16_exhaustive(40962))
            .unwrap(),
        20
    );
}

#[test]
fn comments_are_carried() {
    let folder = Folder::with(SAMPLE);
    let (info, _) = read_png(&folder.decode("a.png", "--reduce 5"));
    assert!(info.utf8_text[0].get_text().unwrap().contains("NASA"));
    let mut tiff = open_tiff(folder.decode("a.tif", "--reduce 5"));
    assert!(
        tiff.get_tag_ascii_string(Tag::ImageDescription)
            .unwrap()
            .contains("NASA")
    );
}

#[test]
fn a_profile_is_applied_only_with_a_format() {
    assert_eq!(read_png(&scan().decode("a.png", "")).1[0], 55);
    // 55 / 255 of linear light is 128 / 255 in sRGB.
    let (info, samples) = read_png(&scan().decode("a.png", "--format srgb8"));
    assert_eq!((info.icc_profile, samples[0]), (None, 128));
}

fn georeferenced(geojp2: &[u8]) -> Folder {
    let boxes = [uuid(0xb14bf8bd_083d_4b43_a5ae_8cd7d5a6ce03, geojp2)];
    Folder::with(&Source::new(40, 30, 1, 8).jp2(17, &[], &boxes))
}

fn geojp2(raster_type: u8, tags: &[(u16, &[f64])]) -> Vec<u8> {
    let bytes = |values: &[f64]| {
        values
            .iter()
            .flat_map(|value| value.to_be_bytes())
            .collect()
    };
    let mut fields: Vec<_> = tags
        .iter()
        .map(|&(tag, values)| (tag, 12, values.len(), bytes(values)))
        .collect();
    fields.push((
        34735,
        3,
        8,
        vec![0, 1, 0, 1, 0, 0, 0, 1, 4, 1, 0, 0, 0, 1, 0, raster_type],
    ));
    [b"MM\0*\0\0\0\x08".into(), directory(8, &fields)].concat()
}

#[test]
fn geojp2_becomes_geotiff_for_the_region_and_reduction() {
    // The first pixel covers 8..12 across and 4..8 down.
    let moved = |raster_type, tags: &[(u16, &[f64])], tag| {
        let file = georeferenced(&geojp2(raster_type, tags))
            .decode("a.tif", "--region 5,4,30,20 --reduce 2");
        let mut tiff = open_tiff(file);
        assert_eq!(
            tiff.get_tag_u16_vec(Tag::GeoKeyDirectoryTag).unwrap()[7],
            u16::from(raster_type)
        );
        tiff.get_tag_f64_vec(Tag::from_u16_exhaustive(tag)).unwrap()
    };
    let grid = [
        (33550, &[10.0, 20.0, 0.0][..]),
        (33922, &[0.0, 0.0, 0.0, 1000.0, 5000.0, 0.0]),
    ];
    assert_eq!(moved(1, &grid, 33550), [40.0, 80.0, 0.0]);
    assert_eq!(moved(1, &grid, 33922), [0.0, 0.0, 0.0, 1080.0, 4920.0, 0.0]);
    assert_eq!(moved(2, &grid, 33922), [0.0, 0.0, 0.0, 1095.0, 4890.0, 0.0]);

    let control_point = [(33922, &[16.0, 24.0, 0.0, 7.0, 9.0, 0.0][..])];
    assert_eq!(
        moved(1, &control_point, 33922),
        [2.0, 5.0, 0.0, 7.0, 9.0, 0.0]
    );

    let matrix = [
        [1.0, 2.0, 0.0, 100.0],
        [3.0, -4.0, 0.0, 200.0],
        [0.0; 4],
        [0.0, 0.0, 0.0, 1.0],
    ];
    let matrix = moved(1, &[(34264, matrix.as_flattened())], 34264);
    assert_eq!(matrix[..8], [4.0, 8.0, 0.0, 116.0, 12.0, -16.0, 0.0, 208.0]);
}

#[test]
fn mangled_geojp2_and_exif_never_cost_the_picture() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (source, folder) = (Source::new(4, 4, 1, 8), Folder::with(&[]));
    for index in 0..200 {
        let [geo, exif] = [
            geojp2(1, &[(33550, &[1.0; 3]), (33922, &[0.0; 6])]),
            exif(4),
        ]
        .map(|mut data| {
            for _ in 0..3 {
                let position = rng.usize(..data.len());
                data[position] = rng.u8(..) >> rng.u32(..8);
            }
            data.truncate(rng.usize(..4 * data.len()));
            data
        });
        let boxes = [
            uuid(0xb14bf8bd_083d_4b43_a5ae_8cd7d5a6ce03, &geo),
            uuid(u128::from_be_bytes(*b"JpgTiffExif->JP2"), &exif),
        ];
        folder.write(&format!("all/{index}.jp2"), &source.jp2(17, &[], &boxes));
    }
    folder
        .run("decode all -o out/{stem}.tif --reduce 1")
        .says(0, &["GeoJP2 data is unreadable", "EXIF data is unreadable"]);
    assert_eq!(folder.list("out").len(), 200);
}

#[test]
fn metadata_survives_decoding_and_encoding() {
    let folder = scan();
    let before = folder.info("in")["metadata"].take();
    for (picture, coded) in [("a.tif", "a.jp2"), ("a.png", "a.jph")] {
        let original = folder.decode(picture, "");
        let after = folder.encode(picture, coded, "")["metadata"].take();
        for key in ["icc_bytes", "xmp_bytes"] {
            assert_eq!(after[key], before[key]);
        }
        let across = after["capture_pixels_per_metre"][0].as_f64().unwrap();
        assert!((across * 0.0254 - 400.0).abs() < 0.001);
        assert!(after["exif_bytes"].as_u64().is_some());
        folder
            .run(&format!("decode {coded} -o {picture} --force"))
            .succeeds_silently();
        assert!(folder.read(picture) == original, "{picture}");
    }
    let words = ["ICC profile", "resolution", "XMP", "EXIF"];
    folder.run("encode a.tif -o a.j2k").says(0, &words);
}

#[test]
fn georeferencing_survives_decoding_and_encoding() {
    let placing: [(u16, &[f64]); 2] = [
        (33550, &[10.0, 10.0, 0.0]),
        (33922, &[0.0, 0.0, 0.0, 500_000.0, 4_000_000.0, 0.0]),
    ];
    let folder = georeferenced(&geojp2(1, &placing));
    let original = folder.decode("a.tif", "");
    assert!(
        open_tiff(original.clone())
            .get_tag(Tag::ModelTiepointTag)
            .is_ok()
    );
    folder.encode("a.tif", "a.jp2", "--preset geo");
    folder.run("decode a.jp2 -o b.tif").succeeds_silently();
    assert!(folder.read("b.tif") == original);
}

#[test]
fn png_text_after_the_pixels_is_carried() {
    let mut file = Vec::new();
    let mut png = png::Encoder::new(&mut file, 1, 1).write_header().unwrap();
    png.write_image_data(&[7]).unwrap();
    png.write_text_chunk(&png::text_metadata::ZTXtChunk::new("Author", "Ærø"))
        .unwrap();
    png.finish().unwrap();
    let info = Folder::with(&file).encode("in", "a.jp2", "");
    assert_eq!(info["metadata"]["comments"][0], "Author: Ærø");
}
