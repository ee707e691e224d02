//! EXIF data (CIPA DC-008), kept true to the pixels that are written.

use wavelane::Layout;

use crate::ifd::{
    self, Directory, Embedded, Field, kind,
    tag::{DESCRIPTIVE, EXIF_POINTER},
};

/// The EXIF data, with the sizes and resolutions of the result.
///
/// They are changed in place, because makers' notes hold positions that must not move.
pub fn adjusted(layout: &Layout, warnings: &mut Vec<String>) -> Option<Vec<u8>> {
    read_and_adjust(layout, warnings).map(|exif| exif.source)
}

/// The EXIF data as a TIFF file holds it: some fields for its main directory, and directories for
/// that one to point to.
pub fn for_tiff(
    layout: &Layout,
    warnings: &mut Vec<String>,
) -> Option<(Directory, Vec<(u16, Directory)>)> {
    let exif = read_and_adjust(layout, warnings)?;
    let first = exif.first_directory()?;
    let children = exif.exif_directories(&first);
    Some((
        ifd::select(first, |tag| DESCRIPTIVE.contains(&tag)),
        children,
    ))
}

fn read_and_adjust(layout: &Layout, warnings: &mut Vec<String>) -> Option<Embedded> {
    let exif = Embedded::new(layout.metadata.exif.as_ref()?.to_vec());
    let Some((first, mut exif)) = exif.and_then(|exif| Some((exif.first_directory()?, exif)))
    else {
        warnings.push("the EXIF data is unreadable and is left out".into());
        return None;
    };
    let plane = &layout.planes[0];
    let child = exif.child(&first, EXIF_POINTER).unwrap_or_default();
    for (tag, (field, place)) in first.into_iter().chain(child) {
        let size = |size: u32| match field.kind {
            kind::SHORT => u16::try_from(size).ok().map(|size| Field::shorts([size])),
            kind::LONG => Some(Field::longs([size])),
            _ => None,
        };
        let density = |scale: u64| match (field.kind, &field.numbers()[..]) {
            (kind::RATIONAL, [old]) if scale > 1 => Some(Field::rational(old / scale as f64)),
            _ => None,
        };
        let new = match tag {
            // ImageWidth and PixelXDimension, then their vertical twins.
            256 | 40962 => size(plane.width),
            257 | 40963 => size(plane.height),
            // XResolution and FocalPlaneXResolution, then their vertical twins.
            282 | 41486 => density(plane.scale.0),
            283 | 41487 => density(plane.scale.1),
            _ => None,
        };
        if let Some(new) = new {
            exif.replace(place, &new);
        }
    }
    Some(exif)
}
