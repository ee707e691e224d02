//! Changes to samples on their way into a file.

use std::io;

use wavelane::{Depth, Plane};

/// How many bytes to work on at a time: they stay in cache, and cover the cost of a system call.
pub const PIECE_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Endian {
    Little,
    Big,
}

impl Endian {
    pub const NATIVE: Self = if cfg!(target_endian = "big") {
        Self::Big
    } else {
        Self::Little
    };
}

/// Reverses each `size` bytes.
pub fn swap_bytes(bytes: &mut [u8], size: usize) {
    match size {
        1 => {}
        2 => {
            for sample in bytes.as_chunks_mut().0 {
                *sample = u16::from_ne_bytes(*sample).swap_bytes().to_ne_bytes();
            }
        }
        4 => {
            for sample in bytes.as_chunks_mut().0 {
                *sample = u32::from_ne_bytes(*sample).swap_bytes().to_ne_bytes();
            }
        }
        _ => bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse),
    }
}

/// The nearest value of `to` bits to the same fraction of the range.
pub fn rescale(value: u16, from: Depth, to: u8) -> u16 {
    let (from, to) = (from.max() as u32, (1u32 << to) - 1);
    ((u32::from(value) * to + from / 2) / from) as u16
}

/// Takes the pixels of a plane from their form in memory to their form in a file.
pub struct Recode {
    sample_bytes: usize,
    channels: usize,
    tables: Vec<(usize, Vec<u16>)>,
    endian: Endian,
}

impl Recode {
    pub fn new(plane: &Plane, endian: Endian) -> Self {
        let sample_bytes = plane.sample.bytes();
        Self {
            sample_bytes,
            channels: plane.channels(),
            tables: Vec::new(),
            endian,
        }
    }

    /// For types that know only one depth, and black as zero: each channel gets `bits` bits, and
    /// the first is turned over if `invert` is set.
    pub fn to_depth(plane: &Plane, bits: u8, invert: bool) -> Self {
        let mut recode = Self::new(plane, Endian::Big);
        for (channel, &depth) in plane.depths.iter().enumerate() {
            let flip = if invert && channel == 0 {
                depth.max() as u16
            } else {
                0
            };
            if depth.bits != bits || flip != 0 {
                recode.map(channel, depth, |value| rescale(value ^ flip, depth, bits));
            }
        }
        recode
    }

    /// Passes an unsigned channel of up to 16 bits through `function`.
    pub fn map(&mut self, channel: usize, depth: Depth, function: impl Fn(u16) -> u16) {
        self.tables
            .push((channel, (0..=depth.max() as u16).map(function).collect()));
    }

    pub fn pixel_bytes(&self) -> usize {
        self.channels * self.sample_bytes
    }

    pub fn changes_nothing(&self) -> bool {
        self.tables.is_empty() && (self.sample_bytes == 1 || self.endian == Endian::NATIVE)
    }

    pub fn apply(&self, pixels: &mut [u8]) {
        for (channel, table) in &self.tables {
            let look_up = |value: usize| table[value.min(table.len() - 1)];
            if self.sample_bytes == 1 {
                for pixel in pixels.chunks_exact_mut(self.channels) {
                    pixel[*channel] = look_up(pixel[*channel].into()) as u8;
                }
            } else {
                for pixel in pixels.as_chunks_mut().0.chunks_exact_mut(self.channels) {
                    let value = u16::from_ne_bytes(pixel[*channel]);
                    pixel[*channel] = look_up(value.into()).to_ne_bytes();
                }
            }
        }
        if self.endian != Endian::NATIVE {
            swap_bytes(pixels, self.sample_bytes);
        }
    }

    /// Gives `sink` the recoded `pixels`, with no copy if nothing changes.
    pub fn pass(
        &self,
        pixels: &[u8],
        scratch: &mut Vec<u8>,
        mut sink: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.changes_nothing() {
            return sink(pixels);
        }
        pixels
            .chunks(PIECE_BYTES.next_multiple_of(self.pixel_bytes()))
            .try_for_each(|piece| {
                piece.clone_into(scratch);
                self.apply(scratch);
                sink(scratch)
            })
    }
}

/// Whether a plane is one unsigned bit a pixel, which picture files hold eight to a byte.
pub fn is_bilevel(plane: &Plane) -> bool {
    plane.depths
        == [Depth {
            bits: 1,
            signed: false,
        }]
}

/// Appends a row of zeros and ones as bits, the first pixel highest.
pub fn pack_bits(row: &[u8], out: &mut Vec<u8>) {
    // The product has each byte's lowest bit in its top byte.
    let pack = |eight| (u64::from_le_bytes(eight).wrapping_mul(0x8040_2010_0804_0201) >> 56) as u8;
    let (eights, rest) = row.as_chunks();
    out.extend(eights.iter().copied().map(pack));
    if !rest.is_empty() {
        out.push(pack(std::array::from_fn(|x| {
            rest.get(x).copied().unwrap_or(0)
        })));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// PNG requires it, so that a reader can undo the scaling with sBIT.
    #[test]
    fn rescaling_keeps_the_value_in_the_top_bits() {
        for bits in 1..=16 {
            let (depth, to) = (
                Depth {
                    bits,
                    signed: false,
                },
                bits.next_multiple_of(8),
            );
            for value in 0..=depth.max() as u16 {
                assert_eq!(rescale(value, depth, to) >> (to - bits), value);
            }
            assert_eq!(
                u32::from(rescale(depth.max() as u16, depth, to)),
                (1 << to) - 1
            );
        }
    }
}
