//! What a file says besides its pixels.

use std::sync::Arc;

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
