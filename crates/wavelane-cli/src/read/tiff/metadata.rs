//! A TIFF file's metadata, in the forms that JP2 has for it.

use std::fs::File;

use wavelane::{Metadata, Resolution};

use super::Tags;
use crate::{
    ifd::{self, Directories, Directory, Field, tag},
    write::is_geotiff,
};

pub fn read(file: &Directories<File>, tags: &Tags, warnings: &mut Vec<String>) -> Metadata {
    let is_upright = tags.first(tag::ORIENTATION).unwrap_or(1) == 1;
    if !is_upright {
        warnings.push("its orientation was not applied; it is kept in the EXIF data".into());
    }
    let select = |wanted: &dyn Fn(u16) -> bool| {
        let fields = tags.0.iter().filter(|field| wanted(*field.0));
        ifd::select(fields.map(|(tag, it)| (*tag, it.clone())).collect(), |_| {
            true
        })
    };
    let described = select(&|it| {
        tag::DESCRIPTIVE.contains(&it)
            && it != tag::IMAGE_DESCRIPTION
            && (it != tag::ORIENTATION || !is_upright)
    });
    let (children, placing) = (file.exif_directories(&tags.0), select(&is_geotiff));

    let is_carried = |it: u16| match it {
        tag::EXIF_POINTER | tag::GPS_POINTER => children.iter().any(|child| child.0 == it),
        tag::ICC_PROFILE | tag::XMP => tags.bytes(it).is_some(),
        _ if tag::DESCRIPTIVE.contains(&it) || is_geotiff(it) => tags.bytes(it).is_some(),
        _ => is_structure(it),
    };
    let lost = Vec::from_iter(tags.0.keys().filter(|it| !is_carried(**it)).map(name));
    if !lost.is_empty() {
        warnings.push(format!("these TIFF tags are left out: {}", lost.join(", ")));
    }

    let text = String::from_utf8_lossy(tags.bytes(tag::IMAGE_DESCRIPTION).unwrap_or_default());
    let has_exif = !described.is_empty() || !children.is_empty();
    Metadata {
        icc: tags.bytes(tag::ICC_PROFILE).map(Into::into),
        xmp: tags.bytes(tag::XMP).map(Into::into),
        capture_resolution: resolution(tags, warnings),
        exif: has_exif.then(|| small_file(Vec::new(), described, &children).into()),
        geojp2: (!placing.is_empty()).then(|| geojp2(placing).into()),
        comments: Vec::from_iter(
            text.split('\0')
                .filter(|it| !it.is_empty())
                .map(String::from),
        ),
        ..Metadata::default()
    }
}

/// Whether a tag only says how the samples are stored, or follows from them.
fn is_structure(tag: u16) -> bool {
    matches!(tag, 254..=259 | 262 | 263 | 266 | 273 | 277..=284 | 292 | 293 | 296 | 297 | 317 | 320)
        || matches!(tag, 322..=328 | 332..=334 | 338..=341 | 347 | 433 | 529..=532)
}

fn name(tag: &u16) -> String {
    let name = match *tag {
        301 => "transfer function",
        318 => "white point",
        319 => "primaries",
        330 => "further images",
        tag::XMP => "XMP",
        33723 => "IPTC",
        34377 => "Photoshop resources",
        tag::EXIF_POINTER => "EXIF",
        tag::ICC_PROFILE => "ICC profile",
        tag::GPS_POINTER => "GPS",
        37724 => "Photoshop layers",
        _ if is_geotiff(*tag) => "georeferencing",
        _ => return tag.to_string(),
    };
    format!("{tag} ({name})")
}

fn resolution(tags: &Tags, warnings: &mut Vec<String>) -> Option<Resolution> {
    let dots = |tag| {
        tags.numbers(tag)
            .first()
            .copied()
            .filter(|it| it.is_normal())
    };
    let (x, y) = dots(tag::X_RESOLUTION).zip(dots(tag::Y_RESOLUTION))?;
    let metres = match tags.first(tag::RESOLUTION_UNIT).unwrap_or(2) {
        2 => 0.0254,
        3 => 0.01,
        _ => {
            warnings.extend((x != y).then(|| "the shape of its pixels is left out".into()));
            return None;
        }
    };
    Some(Resolution {
        x: x / metres,
        y: y / metres,
    })
}

/// GeoJP2 data: the tags, in a file of one black pixel.
fn geojp2(mut fields: Directory) -> Vec<u8> {
    let ones = [
        tag::IMAGE_WIDTH,
        tag::IMAGE_LENGTH,
        tag::COMPRESSION,
        tag::PHOTOMETRIC,
        tag::SAMPLES_PER_PIXEL,
        tag::ROWS_PER_STRIP,
        tag::STRIP_BYTE_COUNTS,
        tag::PLANAR_CONFIGURATION,
    ];
    fields.extend(ones.map(|tag| (tag, Field::shorts([1]))));
    fields.insert(tag::BITS_PER_SAMPLE, Field::shorts([8]));
    fields.insert(tag::STRIP_OFFSETS, Field::longs([8]));
    small_file(vec![0; 2], fields, &[])
}

/// A classic TIFF file in which `body` follows the header.
fn small_file(mut body: Vec<u8>, mut main: Directory, children: &[(u16, Directory)]) -> Vec<u8> {
    for (tag, child) in children {
        let position = ifd::append(&mut body, 8, child, false);
        main.insert(*tag, Field::offsets([position], false));
    }
    let position = ifd::append(&mut body, 8, &main, false);
    [ifd::header(position, false), body].concat()
}
