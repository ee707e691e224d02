//! The boxes of a new file. All of them come before the codestream, so that it can be streamed.

use super::{
    Color, Container, Metadata, Opacity,
    color::is_restricted,
    metadata::{EXIF, GEOJP2, XMP},
    walk::SIGNATURE,
};
use crate::Component;

/// Typ and Asoc of a channel that has no stated meaning (I.5.3.6).
const UNSPECIFIED: u16 = u16::MAX;
/// Part 2's reader requirements: all that a reader needs is feature 5, a Part 1 codestream.
const REQUIREMENTS: &[u8] = &[1, 0x80, 0x80, 0, 1, 0, 5, 0x80, 0, 0];

/// What the boxes of a new file are to say.
#[derive(Clone, Copy, Debug)]
pub struct Description<'a> {
    /// The width of the image area.
    pub width: u32,
    /// Its height.
    pub height: u32,
    /// The components: at least one.
    pub components: &'a [Component],
    /// The colour space. `metadata.icc` refines it.
    pub color: Color,
    /// Whether `color` is only a stand-in for a space that has no name.
    pub is_unknown: bool,
    /// How many components, from the first on and not counting opacity, are its colours.
    pub colors: u16,
    /// The component that holds opacity.
    pub opacity: Option<Opacity>,
    /// Everything but the comments is written.
    pub metadata: &'a Metadata,
}

impl Description<'_> {
    /// All that comes before [`codestream_box`]. A JP2 file whose colour space needs Part 2 becomes
    /// JPX, with a warning.
    pub fn boxes(&self, mut container: Container, warnings: &mut Vec<String>) -> Vec<u8> {
        let has_any_profile = container == Container::Jph && self.metadata.icc.is_some();
        if !self.color.belongs_in(container) && !has_any_profile {
            warnings.push("only Part 2 (JPX) names this colour space; some readers lack it".into());
            if container == Container::Jp2 {
                container = Container::Jpx;
            }
        }
        let (mut file, brand) = (SIGNATURE.to_vec(), brand(container));
        append(&mut file, b"ftyp", &[brand, &[0; 4], brand]);
        if container == Container::Jpx {
            append(&mut file, b"rreq", &[REQUIREMENTS]);
        }

        let mut header = Vec::new();
        self.image_header(&mut header);
        self.color(&mut header, container, warnings);
        self.channel_definitions(&mut header);
        self.resolutions(&mut header, warnings);
        append(&mut file, b"jp2h", &[&header]);

        let metadata = self.metadata;
        for xml in &metadata.xml {
            append(&mut file, b"xml ", &[xml]);
        }
        for (id, data) in [
            (GEOJP2, &metadata.geojp2),
            (XMP, &metadata.xmp),
            (EXIF, &metadata.exif),
        ] {
            if let Some(data) = data {
                append(&mut file, b"uuid", &[&id, data]);
            }
        }
        for uuid in &metadata.uuids {
            append(&mut file, b"uuid", &[&uuid.id, &uuid.data]);
        }
        file
    }

    /// I.5.3.1 and I.5.3.2.
    fn image_header(&self, out: &mut Vec<u8>) {
        let depth = |it: &Component| (it.depth - 1) | u8::from(it.signed) << 7;
        let depths = Vec::from_iter(self.components.iter().map(depth));
        let is_uniform = depths.iter().all(|&depth| depth == depths[0]);
        let depth = if is_uniform { depths[0] } else { 255 };
        let size = [self.height, self.width].map(u32::to_be_bytes);
        let count = (depths.len() as u16).to_be_bytes();
        let rest = [depth, 7, self.is_unknown.into(), 0];
        append(out, b"ihdr", &[size.as_flattened(), &count, &rest]);
        if !is_uniform {
            append(out, b"bpcc", &[&depths]);
        }
    }

    /// A JP2 reader takes only the first box, so a profile that JP2 forbids comes second (I.5.3.3).
    fn color(&self, out: &mut Vec<u8>, container: Container, warnings: &mut Vec<String>) {
        // Part 2 forbids an APPROX of 0; 1 is "accurate".
        let approximation = u8::from(container == Container::Jpx);
        let named = |out: &mut Vec<u8>| {
            if let Some(mut body) = self.color.to_box() {
                body[2] = approximation;
                append(out, b"colr", &[&body]);
            }
        };
        match self.metadata.icc.as_deref() {
            None => named(out),
            Some(icc) if is_restricted(icc) => append(out, b"colr", &[&[2, 0, approximation], icc]),
            Some(icc) if container == Container::Jph => append(out, b"colr", &[&[3, 0, 1], icc]),
            Some(icc) => {
                named(out);
                append(out, b"colr", &[&[3, 1, 1], icc]);
                if container == Container::Jp2 {
                    let text =
                        "the ICC profile is kept, but is of a kind that only JPX readers use";
                    warnings.push(text.into());
                }
            }
        }
    }

    /// I.5.3.6. The box is left out where every component is a colour.
    fn channel_definitions(&self, out: &mut Vec<u8>) {
        let count = self.components.len() as u16;
        if count == self.colors {
            return;
        }
        let (mut fields, mut colors) = (vec![count], 1..=self.colors);
        for channel in 0..count {
            let opacity = self.opacity.filter(|it| it.source.component == channel);
            fields.extend(match opacity {
                Some(opacity) => [channel, 1 + u16::from(opacity.premultiplied), 0],
                None => match colors.next() {
                    Some(color) => [channel, 0, color],
                    None => [channel, UNSPECIFIED, UNSPECIFIED],
                },
            });
        }
        let body = Vec::from_iter(fields.into_iter().flat_map(u16::to_be_bytes));
        append(out, b"cdef", &[&body]);
    }

    /// I.5.3.7.
    fn resolutions(&self, out: &mut Vec<u8>, warnings: &mut Vec<String>) {
        let mut boxes = Vec::new();
        for (kind, resolution) in [
            (b"resc", self.metadata.capture_resolution),
            (b"resd", self.metadata.display_resolution),
        ] {
            match resolution.map(|resolution| resolution.to_box()) {
                Some(Some(body)) => append(&mut boxes, kind, &[&body]),
                Some(None) => warnings.push("a resolution is out of range and is left out".into()),
                None => {}
            }
        }
        if !boxes.is_empty() {
            append(out, b"res ", &[&boxes]);
        }
    }
}

/// The header of the box for a codestream of `length` bytes: 8 bytes, or 16 from 4 GiB on. Without
/// a length, the box runs to the end of the file.
pub fn codestream_box(length: Option<u64>) -> Vec<u8> {
    match length {
        Some(length) => box_header(b"jp2c", length),
        None => b"\0\0\0\0jp2c".into(),
    }
}

pub(super) fn brand(container: Container) -> &'static [u8] {
    match container {
        Container::Jph => b"jph ",
        Container::Jpx => b"jpx ",
        Container::Jp2 | Container::Codestream => b"jp2 ",
    }
}

pub(super) fn append(out: &mut Vec<u8>, kind: &[u8; 4], parts: &[&[u8]]) {
    let length = parts.iter().map(|part| part.len() as u64).sum();
    out.extend(box_header(kind, length));
    parts.iter().for_each(|part| out.extend(*part));
}

/// I.4.
fn box_header(kind: &[u8; 4], body: u64) -> Vec<u8> {
    match u32::try_from(body + 8) {
        Ok(length) => [length.to_be_bytes(), *kind].concat(),
        Err(_) => [&1u32.to_be_bytes(), &kind[..], &(body + 16).to_be_bytes()].concat(),
    }
}
