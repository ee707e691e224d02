//! Rows out of strips and tiles, which are decoded on all threads, a band at a time.

use std::{fs::File, io, ops::Range};

use rayon::prelude::*;
use wavelane::{Layout, Plane, Source};

use super::{
    Tags,
    compression::{Compression, Shape},
    samples::Samples,
};
use crate::{
    ifd::tag,
    read::{Given, RowSource, check_memory, fault, put},
};

/// How many bytes of a plane each thread decodes at a time, if strips are smaller than that.
const BAND_BYTES: u64 = 256 << 10;

pub struct Chunks {
    file: File,
    compression: Compression,
    samples: Samples,
    planes: Vec<Plane>,
    /// The size of a strip or tile.
    across: u32,
    down: u32,
    /// Where each lies: plane by plane, then row by row.
    places: Vec<Range<u64>>,
    is_lowest_bit_first: bool,
    /// The value of a tile that a sparse file leaves out.
    no_data: i64,
    /// The rows that a thread decodes at once, and how many threads there is memory for.
    band_rows: u32,
    most_threads: u64,
    /// For each plane, the pieces of rows that were decoded last.
    bands: Vec<Vec<Piece>>,
}

/// Some rows of one strip or tile.
struct Piece {
    column: u32,
    rows: Range<u32>,
    pixels: Vec<u8>,
}

impl Chunks {
    pub fn new(
        file: File,
        tags: &Tags,
        compression: Compression,
        samples: Samples,
        layout: &Layout,
        given: Given,
    ) -> io::Result<Self> {
        let (planes, plane) = (layout.planes.clone(), &layout.planes[0]);
        let (across, down) = match tags.first(tag::TILE_WIDTH) {
            Some(_) => (
                tags.required(tag::TILE_WIDTH)?,
                tags.required(tag::TILE_LENGTH)?,
            ),
            None => match tags.first(tag::ROWS_PER_STRIP) {
                Some(rows @ 1..) => (plane.width, rows.min(plane.height)),
                _ => (plane.width, plane.height),
            },
        };
        let either = |tags_of_both: [u16; 2]| {
            let lists = tags_of_both.map(|tag| tags.numbers(tag));
            lists.concat().into_iter().map(|value| value as u64)
        };
        let starts = either([tag::TILE_OFFSETS, tag::STRIP_OFFSETS]);
        let lengths = either([tag::TILE_BYTE_COUNTS, tag::STRIP_BYTE_COUNTS]);
        let places = Vec::from_iter(starts.zip(lengths).map(|(at, n)| at..at.saturating_add(n)));
        let (columns, bands) = (plane.width.div_ceil(across), plane.height.div_ceil(down));
        let expected = (u64::from(columns) * u64::from(bands)).saturating_mul(planes.len() as u64);
        if (places.len() as u64) < expected {
            let actual = places.len();
            return fault(format!(
                "truncated or damaged: expected {expected} strips or tiles, got {actual}"
            ));
        }
        let size = file.size()?;
        if places.iter().any(|place| place.end > size) {
            return fault("truncated: the TIFF ends early");
        }

        let pixel_bytes = plane.row_bytes() / u64::from(plane.width);
        let padded_row = u64::from(columns) * u64::from(across) * pixel_bytes;
        let share = BAND_BYTES.min(given.memory_limit / 8) / planes.len() as u64;
        let mut band_rows = (share / padded_row).clamp(1, plane.height.into()) as u32;
        if !matches!(compression, Compression::None) {
            band_rows = band_rows.max(down);
        }
        // A band of each plane, and one more as it is stored.
        let band_bytes = padded_row.saturating_mul(band_rows.into());
        let needed = band_bytes.saturating_mul(planes.len() as u64 + 1);
        check_memory(needed, given.memory_limit)?;
        let no_data = String::from_utf8_lossy(tags.bytes(tag::GDAL_NO_DATA).unwrap_or_default());
        Ok(Self {
            file,
            compression,
            samples,
            across,
            down,
            places,
            is_lowest_bit_first: tags.first(tag::FILL_ORDER) == Some(2),
            no_data: no_data.trim_matches(['\0', ' ']).parse().unwrap_or(0),
            band_rows,
            most_threads: (given.memory_limit / 4 / needed).max(1),
            bands: planes.iter().map(|_| Vec::new()).collect(),
            planes,
        })
    }

    fn columns(&self) -> u32 {
        self.planes[0].width.div_ceil(self.across)
    }

    /// The pieces that hold row `y` and some after it. Uncompressed strips can be cut anywhere.
    fn band(&self, plane: usize, y: u32) -> io::Result<Vec<Piece>> {
        let (down, height) = (self.down, self.planes[plane].height);
        let threads = self.most_threads.min(rayon::current_num_threads() as u64);
        let count = self.band_rows.saturating_mul(threads as u32);
        let (mut y, count) = match self.compression {
            Compression::None => (y, count),
            _ => (y / down * down, count / down * down),
        };
        let (end, mut pieces) = (y.saturating_add(count).min(height), Vec::new());
        while y < end {
            let rows = y..(y / down * down).saturating_add(down).min(end);
            pieces.extend((0..self.columns()).map(|column| (column, rows.clone())));
            y = rows.end;
        }
        let decode = |(column, rows): (u32, Range<u32>)| {
            let numbers = self.numbers(plane, column, &rows).map_err(|error| {
                io::Error::other(format!(
                    "damaged: the strip or tile at row {}: {error}",
                    rows.start
                ))
            })?;
            let pixels = self.samples.pixels(numbers, plane);
            Ok(Piece {
                column,
                rows,
                pixels,
            })
        };
        let pieces: Vec<io::Result<Piece>> = pieces.into_par_iter().map(decode).collect();
        pieces.into_iter().collect()
    }

    fn numbers(&self, plane: usize, column: u32, rows: &Range<u32>) -> io::Result<Vec<u8>> {
        let (samples, bands) = (&self.samples, self.planes[0].height.div_ceil(self.down));
        let band = plane * bands as usize + (rows.start / self.down) as usize;
        let mut place = self.places[band * self.columns() as usize + column as usize].clone();
        if place == (0..0) {
            let size = samples.held_as.bytes();
            let mut numbers = vec![0; self.across as usize * samples.in_pixel * size * rows.len()];
            if !samples.held_as.is_float() {
                numbers
                    .chunks_mut(size)
                    .for_each(|out| put(self.no_data, out));
            }
            return Ok(numbers);
        }
        let row_bytes = samples.stored_row(self.across);
        if matches!(self.compression, Compression::None) {
            let skipped = u64::from(rows.start % self.down).saturating_mul(row_bytes);
            place.start = place.start.saturating_add(skipped).min(place.end);
            place.end = place.end.min(place.start + rows.len() as u64 * row_bytes);
        }
        let shape = Shape {
            width: self.across,
            row_bytes: row_bytes as usize,
            rows: (rows.len(), self.down as usize),
        };
        // No honest coder doubles its input.
        let most = row_bytes
            .saturating_mul(2 * u64::from(self.down))
            .saturating_add(1 << 16);
        let mut bytes = vec![0; (place.end - place.start).min(most) as usize];
        self.file.read_at(place.start, &mut bytes)?;
        if self.is_lowest_bit_first && !matches!(self.compression, Compression::Jpeg { .. }) {
            bytes
                .iter_mut()
                .for_each(|byte| *byte = byte.reverse_bits());
        }
        Ok(samples.numbers(self.compression.undo(bytes, shape)?, self.across))
    }
}

impl RowSource for Chunks {
    fn read(&mut self, plane: usize, mut y: u32, mut out: &mut [u8]) -> io::Result<()> {
        let (row_bytes, width) = (self.planes[plane].row_bytes(), self.planes[plane].width);
        let (row_bytes, pixel_bytes) =
            (row_bytes as usize, (row_bytes / u64::from(width)) as usize);
        let stride = self.across as usize * pixel_bytes;
        while !out.is_empty() {
            if !self.bands[plane]
                .iter()
                .any(|piece| piece.rows.contains(&y))
            {
                self.bands[plane].clear();
                self.bands[plane] = self.band(plane, y)?;
            }
            let mut count = 0;
            for piece in self.bands[plane].iter().filter(|it| it.rows.contains(&y)) {
                let rows = piece
                    .pixels
                    .chunks(stride)
                    .skip((y - piece.rows.start) as usize);
                let start = piece.column as usize * stride;
                let length = stride.min(row_bytes - start);
                count = rows.len().min(out.len() / row_bytes);
                for (out, row) in out.chunks_mut(row_bytes).zip(rows) {
                    out[start..][..length].copy_from_slice(&row[..length]);
                }
            }
            (y, out) = (y + count as u32, &mut out[count * row_bytes..]);
        }
        Ok(())
    }
}
