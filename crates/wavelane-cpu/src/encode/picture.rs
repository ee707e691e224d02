//! The caller's samples: where they lie, how rows are read, and how they become numbers.

use std::ops::Range;

use bytemuck::Zeroable;
use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_codestream::{Error, Result};
use wavelane_math::Isa;
use wavelane_pixel::{Depth, deinterleave};

use super::wavelet::Sample;

/// The samples to encode.
pub struct Picture<'a> {
    /// The size of each plane.
    pub planes: Vec<PlaneSize>,
    /// Where each component lies in them.
    pub channels: Vec<Channel>,
    /// The planes' bytes.
    pub pixels: Pixels<'a>,
}

/// The size of a plane.
#[derive(Clone, Copy, Debug)]
pub struct PlaneSize {
    /// The size of a row, without padding.
    pub row_bytes: usize,
    /// The picture's rows for each of its own.
    pub dy: u8,
}

impl PlaneSize {
    /// Its rows among some of the picture's.
    pub fn rows(self, rows: &Range<u32>) -> Range<u32> {
        rows.start.div_ceil(self.dy.into())..rows.end.div_ceil(self.dy.into())
    }
}

/// Where a component's samples lie.
#[derive(Clone, Copy, Debug)]
pub struct Channel {
    /// The plane that holds it.
    pub plane: usize,
    /// The size of a sample: 1, 2 or 4. Samples are native-endian.
    pub bytes: usize,
    /// The place of its first sample in a row, which is less than `step`.
    pub first: usize,
    /// The distance between its samples, in samples.
    pub step: usize,
    /// The range of its values, which the type of the samples must hold.
    pub depth: Depth,
    /// Whether the type of the samples has a sign.
    pub is_signed: bool,
    /// How many zeros lie below a value in a two-byte sample.
    pub shift: u8,
}

/// Fills each plane's buffer with its part of some of the picture's rows. These start at an even
/// row: 0, or where the last ended.
pub type ReadRows<'a> = &'a mut (dyn FnMut(Range<u32>, &mut [&mut [u8]]) -> Result<()> + Send);

/// The bytes of a picture's planes.
pub enum Pixels<'a> {
    /// All of each plane's rows, and the distance between them. The caller has checked the sizes.
    Buffers(Vec<(&'a [u8], usize)>),
    /// A function that reads them.
    Rows(ReadRows<'a>),
}

impl<'a> Picture<'a> {
    /// The same picture for a shorter time, which a trait object does not become by itself.
    pub(super) fn shorten<'b>(self) -> Picture<'b>
    where
        'a: 'b,
    {
        let pixels = match self.pixels {
            Pixels::Buffers(buffers) => Pixels::Buffers(buffers),
            Pixels::Rows(read) => Pixels::Rows(read as _),
        };
        Picture {
            planes: self.planes,
            channels: self.channels,
            pixels,
        }
    }
}

/// Zeros from the system, whose pages are first touched by the thread that fills them.
pub fn zeros<T: Zeroable>(count: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(count).map_err(|()| {
        let bytes = count.saturating_mul(size_of::<T>());
        Error::Limit(format!("the system cannot give {bytes} bytes of memory"))
    })
}

/// The rows of each plane that are at hand.
#[derive(Default)]
pub struct Window<'a> {
    /// The picture's rows above this one have been read.
    pub end: u32,
    planes: Vec<Held<'a>>,
}

#[derive(Default)]
struct Held<'a> {
    /// The caller's whole plane, or else `own` has the rows from `first` on.
    whole: Option<&'a [u8]>,
    own: Vec<u8>,
    first: u32,
    stride: usize,
}

impl<'a> Window<'a> {
    /// Becomes what follows `before`: each plane's rows from its entry in `keep` on, as far as
    /// the picture's row `end`.
    pub fn follow(
        &mut self,
        before: &Self,
        keep: &[u32],
        end: u32,
        sizes: &[PlaneSize],
        pixels: &mut Pixels<'a>,
    ) -> Result<()> {
        self.end = end;
        self.planes.resize_with(sizes.len(), Held::default);
        let read = match pixels {
            Pixels::Rows(read) => read,
            Pixels::Buffers(buffers) => {
                for (held, &(bytes, stride)) in self.planes.iter_mut().zip(&*buffers) {
                    (held.whole, held.stride) = (Some(bytes), stride);
                }
                return Ok(());
            }
        };
        let mut fresh = Vec::new();
        for (plane, (held, size)) in self.planes.iter_mut().zip(sizes).enumerate() {
            let rows = size.rows(&(before.end..end));
            (held.first, held.stride) = (keep[plane].min(rows.start), size.row_bytes);
            let bytes = |end: u32| (end - held.first) as usize * size.row_bytes;
            let (kept, all) = (bytes(rows.start), bytes(rows.end));
            if held.own.len() < all {
                held.own = Vec::new();
                // The second wave has a few more rows than the first.
                held.own = zeros(all.saturating_add(all / 16))?;
            }
            if kept > 0 {
                held.own[..kept].copy_from_slice(&before.row(plane, held.first)[..kept]);
            }
            fresh.push(&mut held.own[kept..all]);
        }
        if before.end < end {
            read(before.end..end, &mut fresh)?;
        }
        Ok(())
    }

    /// A plane's bytes from the start of a row on.
    #[inline]
    pub fn row(&self, plane: usize, y: u32) -> &[u8] {
        let held = &self.planes[plane];
        &held.whole.unwrap_or(&held.own)[(y - held.first) as usize * held.stride..]
    }
}

/// Takes components out of rows of pixels.
#[derive(Default)]
pub struct Unpacker {
    /// A row for each sample of a pixel.
    apart: Vec<u8>,
}

impl Unpacker {
    /// Gives `columns` of a channel's row, centred on zero, or the column of a sample that is out
    /// of range. `after` is the channel of the last call, if that was for the same pixels.
    #[inline(always)]
    pub fn unpack<S: Simd, T: Sample>(
        &mut self,
        (simd, isa): (S, Isa),
        row: &[u8],
        channel: &Channel,
        after: Option<&Channel>,
        columns: Range<usize>,
        out: &mut [T],
    ) -> Result<(), usize> {
        let &Channel { bytes, step, .. } = channel;
        let pixels = &row[columns.start * step * bytes..columns.end * step * bytes];
        let length = columns.len() * bytes;
        let pitch = length.next_multiple_of(64);
        if step > 1 && self.apart.len() < 4 * pitch {
            self.apart.resize(4 * pitch, 0);
        }
        let samples = match step {
            1 => pixels,
            2..=4 => {
                if after.is_none_or(|last| (last.plane, last.step) != (channel.plane, step)) {
                    let mut apart = self.apart.chunks_exact_mut(pitch);
                    let mut rows = [(); 4].map(|()| apart.next().unwrap_or_default());
                    deinterleave(isa, bytes, pixels, &mut rows[..step]);
                }
                &self.apart[channel.first * pitch..][..length]
            }
            _ => {
                let (pixels, out) = (&pixels[channel.first * bytes..], &mut self.apart[..length]);
                match bytes {
                    1 => pick::<1>(pixels, step, out),
                    2 => pick::<2>(pixels, step, out),
                    _ => pick::<4>(pixels, step, out),
                }
                out
            }
        };
        let widen = match bytes {
            1 => widen_u8::<S, T>,
            2 => widen_u16::<S, T>,
            _ => widen_u32::<S, T>,
        };
        if widen(simd, samples, channel, out) {
            return Ok(());
        }
        let mut samples = samples.chunks_exact(bytes);
        let at = samples.position(|sample| !widen(simd, sample, channel, out));
        Err(columns.start + at.unwrap_or(0))
    }
}

fn pick<const BYTES: usize>(pixels: &[u8], step: usize, out: &mut [u8]) {
    let samples = pixels.as_chunks::<BYTES>().0.iter().step_by(step);
    for (out, sample) in out.as_chunks_mut().0.iter_mut().zip(samples) {
        *out = *sample;
    }
}

/// Defines the DC level shift (G.1.1) of samples of one size. It tells whether all were in range.
macro_rules! widen {
    ($($name:ident: $raw:ty),*) => {$(
        #[inline(never)]
        #[simd]
        fn $name<S: Simd, T: Sample>(simd: S, samples: &[u8], channel: &Channel, out: &mut [T]) -> bool {
            let Depth { bits, signed } = channel.depth;
            let shift = if <$raw>::BITS == 16 { u32::from(channel.shift) & 15 } else { 0 };
            let half: $raw = 1 << (bits - 1);
            let bias = if signed { half << shift } else { 0 };
            let mut seen = 0;
            for (out, sample) in out.iter_mut().zip(samples.as_chunks().0) {
                let unsigned = <$raw>::from_ne_bytes(*sample).wrapping_add(bias);
                seen |= unsigned;
                *out = T::from_integer(((unsigned >> shift) as i32).wrapping_sub(half as i32));
            }
            seen & !((half | (half - 1)) << shift) == 0
        }
    )*};
}
widen!(widen_u8: u8, widen_u16: u16, widen_u32: u32);

impl Channel {
    /// The error for the sample in column `x` of `row`, which is row `y` of a component.
    pub fn out_of_range(&self, component: usize, row: &[u8], x: usize, y: u32) -> Error {
        let sample = &row[(x * self.step + self.first) * self.bytes..];
        let unsigned = match self.bytes {
            1 => sample[0].into(),
            2 => bytemuck::pod_read_unaligned::<u16>(&sample[..2]).into(),
            _ => bytemuck::pod_read_unaligned::<u32>(&sample[..4]),
        };
        let spare = if self.is_signed {
            64 - 8 * self.bytes
        } else {
            0
        };
        let value = i64::from(unsigned) << spare >> spare;
        let (bits, min, max) = (self.depth.bits, self.depth.min(), self.depth.max());
        let fault = match self.shift {
            0 => format!("is outside the {bits}-bit range of {min} to {max}"),
            _ => format!("has bits below its top {bits}"),
        };
        Error::Request(format!(
            "sample {value} at ({x}, {y}) of component {component} {fault}"
        ))
    }
}
