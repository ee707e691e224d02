//! From the decompressed bytes of a strip or tile to samples in memory.

use std::io;

use wavelane::{Depth, SampleType};

use super::Tags;
use crate::{
    ifd::tag,
    read::{fault, get, put, unpack},
    write::{Endian, swap_bytes},
};

#[derive(Clone, Copy, PartialEq)]
enum Predictor {
    None,
    Horizontal,
    /// Differences of bytes, after each row's are sorted by significance (Technical Note 3).
    FloatingPoint,
}

pub struct Samples {
    /// As stored.
    pub depth: Depth,
    pub held_as: SampleType,
    /// How many a pixel of a strip or tile has: 1 if the file is planar.
    pub in_pixel: usize,
    /// The bits to turn over in each channel.
    pub flips: Vec<u32>,
    /// The size of a pixel in memory, and the pixel for each index.
    palette: Option<(usize, Vec<u8>)>,
    endian: Endian,
    predictor: Predictor,
}

impl Samples {
    pub fn of(tags: &Tags, endian: Endian, channels: usize) -> io::Result<Self> {
        let bits = tags.shared(tag::BITS_PER_SAMPLE, "depth")?;
        let kind = tags.shared(tag::SAMPLE_FORMAT, "sample format")?;
        let depth = Depth {
            bits: bits as u8,
            signed: matches!(kind, 2 | 3),
        };
        let held_as = match (kind, bits) {
            (1 | 2 | 4, 1..=32) => SampleType::holding(&[depth]),
            (3, 16) => Some(SampleType::F16),
            (3, 32) => Some(SampleType::F32),
            _ => None,
        };
        let Some(held_as) = held_as else {
            return fault(format!(
                "{bits}-bit samples of TIFF's format {kind} are not supported"
            ));
        };
        // Only these compressions have the tag.
        let is_predicted = matches!(tags.first(tag::COMPRESSION), Some(5 | 8 | 32946 | 50000));
        let predictor = match tags.first(tag::PREDICTOR).filter(|_| is_predicted) {
            None | Some(1) => Predictor::None,
            Some(2) if matches!(bits, 8 | 16 | 32) => Predictor::Horizontal,
            Some(3) if held_as.is_float() => Predictor::FloatingPoint,
            Some(other) => {
                return fault(format!(
                    "predictor {other} is not supported for these samples"
                ));
            }
        };
        let is_planar = tags.first(tag::PLANAR_CONFIGURATION) == Some(2);
        Ok(Self {
            depth,
            held_as,
            in_pixel: if is_planar { 1 } else { channels },
            flips: vec![0; channels],
            palette: None,
            endian,
            predictor,
        })
    }

    /// Takes a ColorMap, and returns the least depth that holds its colours.
    pub fn use_palette(&mut self, map: &[f64]) -> io::Result<Depth> {
        let entries = 1 << self.depth.bits;
        if map.len() != 3 * entries {
            return fault(format!(
                "expected a palette of {entries} colours, got {}",
                map.len() / 3
            ));
        }
        let all = |test: fn(u16) -> bool| map.iter().all(|&value| test(value as u16));
        // Writers widen 8 bits in three ways.
        let (size, shift) = match () {
            () if all(|value| value < 256) => (1, 0),
            () if all(|value| value % 256 == 0) || all(|value| value % 257 == 0) => (1, 8),
            () => (2, 0),
        };
        let mut pixels = vec![0; map.len() * size];
        for (at, out) in pixels.chunks_mut(size).enumerate() {
            put(map[at % 3 * entries + at / 3] as i64 >> shift, out);
        }
        self.palette = Some((3 * size, pixels));
        Ok(Depth::unsigned(8 * size as u8))
    }

    /// The size in the file of a row of `width` pixels.
    pub fn stored_row(&self, width: u32) -> u64 {
        (u64::from(width) * self.in_pixel as u64 * u64::from(self.depth.bits)).div_ceil(8)
    }

    /// Turns stored rows of `width` pixels into native-endian numbers.
    pub fn numbers(&self, mut stored: Vec<u8>, width: u32) -> Vec<u8> {
        let (size, stored_row) = (self.held_as.bytes(), self.stored_row(width) as usize);
        if usize::from(self.depth.bits) != 8 * size {
            if self.depth.bits == 24 && self.endian == Endian::Little {
                swap_bytes(&mut stored, 3);
            }
            let row_bytes = width as usize * self.in_pixel * size;
            let mut numbers = vec![0; stored.len() / stored_row * row_bytes];
            for (out, row) in numbers.chunks_mut(row_bytes).zip(stored.chunks(stored_row)) {
                unpack(row, self.depth, out);
            }
            return numbers;
        }
        let mut endian = self.endian;
        if self.predictor == Predictor::FloatingPoint {
            for row in stored.chunks_mut(stored_row) {
                let mut sorted = row.to_vec();
                sum::<1>(&mut sorted, self.in_pixel, |[a], [b]| [a.wrapping_add(b)]);
                for (at, byte) in row.iter_mut().enumerate() {
                    *byte = sorted[at % size * (stored_row / size) + at / size];
                }
            }
            endian = Endian::Big;
        }
        if endian != Endian::NATIVE {
            swap_bytes(&mut stored, size);
        }
        if self.predictor == Predictor::Horizontal {
            for row in stored.chunks_mut(stored_row) {
                match size {
                    1 => sum(row, self.in_pixel, |[a], [b]| [a.wrapping_add(b)]),
                    2 => sum(row, self.in_pixel, |a, b| {
                        (u16::from_ne_bytes(a).wrapping_add(u16::from_ne_bytes(b))).to_ne_bytes()
                    }),
                    _ => sum(row, self.in_pixel, |a, b| {
                        (u32::from_ne_bytes(a).wrapping_add(u32::from_ne_bytes(b))).to_ne_bytes()
                    }),
                }
            }
        }
        stored
    }

    /// Applies the palette or the flips to the numbers of a plane.
    pub fn pixels(&self, mut numbers: Vec<u8>, plane: usize) -> Vec<u8> {
        let size = self.held_as.bytes();
        if let Some((pixel_bytes, palette)) = &self.palette {
            let mut pixels = Vec::with_capacity(numbers.len() / size * pixel_bytes);
            for index in numbers.chunks(size) {
                pixels.extend(&palette[usize::from(get(index)) * pixel_bytes..][..*pixel_bytes]);
            }
            return pixels;
        }
        let flips = &self.flips[plane..][..self.in_pixel];
        if flips.iter().any(|&flip| flip != 0) {
            let mut masks = vec![0; flips.len() * size];
            (masks.chunks_mut(size).zip(flips)).for_each(|(out, &flip)| put(flip.into(), out));
            (numbers.iter_mut().zip(masks.iter().cycle())).for_each(|(byte, mask)| *byte ^= mask);
        }
        numbers
    }
}

/// Adds to each number of `N` bytes the one that lies `step` before it.
fn sum<const N: usize>(row: &mut [u8], step: usize, add: impl Fn([u8; N], [u8; N]) -> [u8; N]) {
    let numbers = row.as_chunks_mut::<N>().0;
    for first in 0..step {
        let mut total = [0; N];
        for number in numbers[first..].iter_mut().step_by(step) {
            total = add(total, *number);
            *number = total;
        }
    }
}
