//! The caller's memory, and the checks on it.

use std::ops::Range;

use crate::{Format, PlaneShape, run::CHUNK};

/// One plane of a picture, where `B` is `&[u8]` or `&mut [u8]`. It needs no alignment.
#[derive(Clone, Copy, Debug)]
pub struct Plane<B> {
    /// The rows. The last needs no padding, and bytes between rows are never written.
    pub bytes: B,
    /// Its own number of pixels across, which for chroma may be half the picture's.
    pub width: u32,
    /// Its own number of rows.
    pub height: u32,
    /// The distance in bytes from the start of a row to the start of the next.
    pub stride: usize,
}

/// A number of planes, size, stride or length is wrong. Nothing was written.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{what}: expected {expected}, got {actual}")]
#[allow(missing_docs)]
pub struct SizeError {
    pub what: String,
    pub expected: String,
    pub actual: String,
}

fn mismatch<T>(
    what: String,
    expected: impl ToString,
    actual: impl ToString,
) -> Result<T, SizeError> {
    Err(SizeError {
        what,
        expected: expected.to_string(),
        actual: actual.to_string(),
    })
}

impl Format {
    /// Finds the planes of a picture that follow one another without padding.
    pub fn planes(
        self,
        mut bytes: &[u8],
        width: u32,
        height: u32,
    ) -> Result<Vec<Plane<&[u8]>>, SizeError> {
        self.cut(bytes.len(), width, height, |count| bytes.split_off(..count))
    }

    /// [`Format::planes`], to be written.
    pub fn planes_mut(
        self,
        mut bytes: &mut [u8],
        width: u32,
        height: u32,
    ) -> Result<Vec<Plane<&mut [u8]>>, SizeError> {
        self.cut(bytes.len(), width, height, |count| {
            bytes.split_off_mut(..count)
        })
    }

    fn cut<B>(
        self,
        length: usize,
        width: u32,
        height: u32,
        mut take: impl FnMut(usize) -> Option<B>,
    ) -> Result<Vec<Plane<B>>, SizeError> {
        let expected = self.bytes(width, height);
        if expected != length as u64 {
            return mismatch(
                format!("bytes of {width} x {height} {self}"),
                expected,
                length,
            );
        }
        let planes = self.shapes().into_iter().map(|shape| {
            let (stride, (width, height)) =
                (shape.row_bytes(width) as usize, shape.size(width, height));
            let bytes = take(stride * height as usize).expect("the length is checked");
            Plane {
                bytes,
                width,
                height,
                stride,
            }
        });
        Ok(planes.collect())
    }
}

/// Checks that `planes` hold a picture of `size`, or else of their first's size, which it returns.
pub fn check<B>(
    side: &str,
    shapes: &[PlaneShape],
    planes: &[Plane<B>],
    length: impl Fn(&B) -> usize,
    size: Option<(u32, u32)>,
) -> Result<(u32, u32), SizeError> {
    if planes.len() != shapes.len() {
        return mismatch(format!("{side} planes"), shapes.len(), planes.len());
    }
    let (width, height) = size.unwrap_or((planes[0].width, planes[0].height));
    for (index, (shape, plane)) in shapes.iter().zip(planes).enumerate() {
        let what = |what: &str| format!("{what} of {side} plane {index}");
        let ((across, down), row) = (shape.size(width, height), shape.row_bytes(width));
        if (plane.width, plane.height) != (across, down) {
            let actual = format!("{} x {}", plane.width, plane.height);
            return mismatch(what("size"), format!("{across} x {down}"), actual);
        }
        if (plane.stride as u64) < row {
            return mismatch(what("stride"), format!("at least {row}"), plane.stride);
        }
        let needed = plane.stride as u128 * u128::from(down.saturating_sub(1)) + u128::from(row);
        let length = length(&plane.bytes);
        if across > 0 && down > 0 && (length as u128) < needed {
            return mismatch(what("bytes"), format!("at least {needed}"), length);
        }
    }
    Ok((width, height))
}

/// Some rows of a checked plane, from an even one of the picture on.
pub struct Band<B> {
    pub bytes: B,
    pub stride: usize,
    pub row_bytes: usize,
    /// The picture's rows for each of its own.
    pub step: usize,
}

impl<B> Band<B> {
    pub fn new(bytes: B, stride: usize, shape: &PlaneShape, width: u32) -> Self {
        Self {
            bytes,
            stride,
            row_bytes: shape.row_bytes(width) as usize,
            step: shape.step.1.into(),
        }
    }

    /// Where the row for row `y` of the picture starts.
    #[inline(always)]
    pub fn start(&self, y: usize) -> usize {
        (y >> (self.step - 1)) * self.stride
    }
}

impl<B: AsRef<[u8]>> Band<B> {
    /// The addresses of the chunk that starts at `x`, or of the next row's first if there is none.
    pub fn ahead(&self, y: usize, x: usize, pixel_bytes: usize) -> Range<usize> {
        let offset = if x * pixel_bytes < self.row_bytes {
            x * pixel_bytes
        } else {
            self.stride
        };
        let rest = self
            .bytes
            .as_ref()
            .get(self.start(y).saturating_add(offset)..)
            .unwrap_or_default();
        let start = rest.as_ptr().addr();
        start..start + rest.len().min(self.row_bytes).min(CHUNK * pixel_bytes)
    }
}

impl<'a> Band<&'a [u8]> {
    #[inline(always)]
    pub fn row(&self, y: usize) -> &'a [u8] {
        &self.bytes[self.start(y)..][..self.row_bytes]
    }
}

impl Band<&mut [u8]> {
    #[inline(always)]
    pub fn row_mut(&mut self, y: usize) -> &mut [u8] {
        let start = self.start(y);
        &mut self.bytes[start..][..self.row_bytes]
    }

    /// Rows `y` and `y + 1`, with `spare` for the second if there are only `height`.
    #[inline(always)]
    pub fn pair_mut<'a>(
        &'a mut self,
        y: usize,
        height: usize,
        spare: &'a mut Vec<u8>,
    ) -> [&'a mut [u8]; 2] {
        if y + 1 == height {
            spare.resize(self.row_bytes, 0);
            return [self.row_mut(y), spare];
        }
        let (first, second) = self.bytes[y * self.stride..].split_at_mut(self.stride);
        [&mut first[..self.row_bytes], &mut second[..self.row_bytes]]
    }
}

/// The same rows of every plane of both pictures.
pub struct Bands<'a> {
    pub from: Vec<Band<&'a [u8]>>,
    pub to: Vec<Band<&'a mut [u8]>>,
    pub width: usize,
    pub height: usize,
}

impl<'a> Bands<'a> {
    /// Takes away the first `rows`, an even number that is less than the height.
    pub fn split_off(&mut self, rows: usize) -> Self {
        self.height -= rows;
        let from = self.from.iter_mut().map(|band| {
            let first = Band { ..*band };
            band.bytes = &band.bytes[band.start(rows)..];
            first
        });
        let to = self.to.iter_mut().map(|band| {
            let bytes = band
                .bytes
                .split_off_mut(..band.start(rows))
                .expect("sizes are checked");
            Band { bytes, ..*band }
        });
        Self {
            from: from.collect(),
            to: to.collect(),
            width: self.width,
            height: rows,
        }
    }
}
