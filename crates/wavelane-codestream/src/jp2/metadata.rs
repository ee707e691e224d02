//! What a file says besides its pixels.

use std::sync::Arc;

use super::boxes::Fields;

pub(super) const XMP: [u8; 16] = 0xbe7acfcb_97a9_42e8_9c71_999491e3afac_u128.to_be_bytes();
pub(super) const GEOJP2: [u8; 16] = 0xb14bf8bd_083d_4b43_a5ae_8cd7d5a6ce03_u128.to_be_bytes();
pub(super) const EXIF: [u8; 16] = *b"JpgTiffExif->JP2";
const ADOBE_EXIF: [u8; 16] = 0x0537cdab_9d0c_4431_a72a_fa561f2a113e_u128.to_be_bytes();

/// What a file says besides its pixels. Clones share the bytes.
///
/// All of it is untrusted: escape any text before printing it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metadata {
    /// The ICC profile.
    pub icc: Option<Arc<[u8]>>,
    /// The resolution at which the picture was captured.
    pub capture_resolution: Option<Resolution>,
    /// The resolution at which it should be shown.
    pub display_resolution: Option<Resolution>,
    /// The XMP packet.
    pub xmp: Option<Arc<[u8]>>,
    /// EXIF data, starting at its TIFF header.
    pub exif: Option<Arc<[u8]>>,
    /// GeoJP2 data: a one-pixel GeoTIFF file whose tags place the full-resolution image.
    pub geojp2: Option<Arc<[u8]>>,
    /// The XML boxes, including GML and others inside association boxes.
    pub xml: Vec<Arc<[u8]>>,
    /// The UUID boxes other than XMP, EXIF and GeoJP2.
    pub uuids: Vec<UuidBox>,
    /// The text comments in the codestream's main header.
    pub comments: Vec<String>,
}

/// Pixels per metre.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Resolution {
    /// Across.
    pub x: f64,
    /// Down.
    pub y: f64,
}

/// A vendor's own data (I.7.2).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UuidBox {
    /// What kind of data it is.
    pub id: [u8; 16],
    /// The data.
    pub data: Arc<[u8]>,
}

impl Metadata {
    /// Files a UUID box by its kind. A second box of a known kind joins the unknown ones.
    pub(super) fn add_uuid(&mut self, body: &[u8]) -> Option<()> {
        let (&id, data) = body.split_first_chunk()?;
        match id {
            XMP if self.xmp.is_none() => self.xmp = Some(data.into()),
            GEOJP2 if self.geojp2.is_none() => self.geojp2 = Some(data.into()),
            EXIF | ADOBE_EXIF if self.exif.is_none() => {
                // Some writers keep the prefix that EXIF has in a JPEG file.
                self.exif = Some(data.strip_prefix(b"Exif\0\0").unwrap_or(data).into());
            }
            _ => self.uuids.push(UuidBox {
                id,
                data: data.into(),
            }),
        }
        Some(())
    }
}

impl Resolution {
    /// The contents of a capture or display resolution box (I.5.3.7).
    pub(super) fn parse(body: &[u8]) -> Option<Self> {
        let mut fields = Fields(body);
        let mut fraction = || Some(f64::from(fields.u16()?) / f64::from(fields.u16()?));
        let fractions = [fraction()?, fraction()?];
        let exponents: [u8; 2] = fields.array()?;
        let [y, x] = [0, 1].map(|i| fractions[i] * 10f64.powi((exponents[i] as i8).into()));
        (x.is_normal() && y.is_normal()).then_some(Self { x, y })
    }
}

impl Resolution {
    /// The nearest values that a resolution box holds, or nothing if they are out of its range.
    pub(super) fn to_box(self) -> Option<Vec<u8>> {
        let ((y, y_exponent), (x, x_exponent)) = (scientific(self.y)?, scientific(self.x)?);
        let fractions = [y, x].into_iter().flatten().flat_map(u16::to_be_bytes);
        Some(Vec::from_iter(
            fractions.chain([y_exponent as u8, x_exponent as u8]),
        ))
    }
}

/// A numerator, a denominator and a power of ten. Whole dots per inch come out exactly.
fn scientific(value: f64) -> Option<([u16; 2], i8)> {
    let magnitude = i8::try_from(value.log10().floor() as i64).ok()?;
    let candidates = (-4..=4).filter_map(|shift| {
        // Pillow reads the exponent as unsigned.
        let exponent = magnitude.checked_add(shift)?.max(magnitude.min(0));
        let scaled = value / 10f64.powi(exponent.into());
        let [above, below] = fraction(scaled)?;
        let error = (f64::from(above) / f64::from(below) / scaled - 1.0).abs();
        Some((error, [above, below], exponent))
    });
    let best = candidates.min_by(|a, b| a.0.total_cmp(&b.0))?;
    Some((best.1, best.2))
}

/// The last convergent of the continued fraction whose terms fit.
fn fraction(mut rest: f64) -> Option<[u16; 2]> {
    let (mut older, mut best) = ([0.0, 1.0], [1.0, 0.0]);
    loop {
        let next = [0, 1].map(|i| rest.floor() * best[i] + older[i]);
        if !next.iter().all(|term| (0.0..=65535.0).contains(term)) {
            return (best[0] * best[1] > 0.0).then(|| best.map(|term| term as u16));
        }
        (older, best, rest) = (best, next, 1.0 / rest.fract());
    }
}
