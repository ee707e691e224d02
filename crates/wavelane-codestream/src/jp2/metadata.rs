//! What a file says besides its pixels.

use std::sync::Arc;

use super::boxes::Fields;

const XMP: [u8; 16] = 0xbe7acfcb_97a9_42e8_9c71_999491e3afac_u128.to_be_bytes();
const GEOJP2: [u8; 16] = 0xb14bf8bd_083d_4b43_a5ae_8cd7d5a6ce03_u128.to_be_bytes();
const EXIF: [u8; 16] = *b"JpgTiffExif->JP2";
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
