//! TIFF 6.0 and BigTIFF, in deflated strips.
//!
//! The directory comes after the strips, so the choice between the two waits for the real size.

use std::io::{self, Seek, Write};

use wavelane::{ColorSpace, LabEncoding, Layout, Plane, Rows};

use super::{
    Meaning, Writer, deflate, exif, geotiff,
    pieces::{Compress, Piece, Pieces},
    samples::{self, Endian, Recode},
};
use crate::{
    ifd::{self, Directory, Field, kind, tag},
    output::Output,
};

/// Room for either header.
const HEADER_BYTES: u64 = 16;

pub struct Tiff {
    output: Output,
    pieces: Pieces<Predict>,
    directories: Directories,
}

impl Tiff {
    pub fn new(
        mut output: Output,
        layout: &Layout,
        warnings: &mut Vec<String>,
    ) -> io::Result<Self> {
        let plane = &layout.planes[0];
        let mut directories = Directories::default();
        let mut recode = Recode::new(plane, Endian::NATIVE);
        directories.add_metadata(layout, warnings);
        directories.add_samples(plane);
        directories.add_meaning(layout, &mut recode);

        let (row_bytes, sample_bytes) = (plane.row_bytes() as usize, plane.sample.bytes());
        let bilevel = samples::is_bilevel(plane);
        let pieces = Pieces::new(
            Predict {
                recode,
                row_bytes,
                sample_bytes,
                bilevel,
                is_float: plane.sample.is_float(),
            },
            plane,
        )?;
        directories.set(
            tag::ROWS_PER_STRIP,
            Field::longs([pieces.rows_per_piece() as u32]),
        );

        output.make_seekable()?;
        output.file()?.write_all(&[0; HEADER_BYTES as usize])?;
        Ok(Self {
            output,
            pieces,
            directories,
        })
    }
}

impl Writer for Tiff {
    fn write(&mut self, rows: Rows) -> io::Result<()> {
        self.pieces.push(rows.bytes, |strip, ()| {
            self.directories.strip_bytes.push(strip.len() as u64);
            self.output.file()?.write_all(strip)
        })
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        let (header, tail) = self.directories.header_and_tail();
        let file = self.output.file()?;
        file.write_all(&tail)?;
        file.rewind()?;
        file.write_all(&header)?;
        self.output.commit()
    }
}

/// Everything in the file but the strips.
#[derive(Default)]
struct Directories {
    main: Directory,
    /// Directories that the main one points to, by tag.
    children: Vec<(u16, Directory)>,
    strip_bytes: Vec<u64>,
}

impl Directories {
    fn set(&mut self, tag: u16, field: Field) {
        self.main.insert(tag, field);
    }

    fn set_short(&mut self, tag: u16, value: u16) {
        self.set(tag, Field::shorts([value]));
    }

    fn add_samples(&mut self, plane: &Plane) {
        const DEFLATE: u16 = 8;
        const HORIZONTAL_DIFFERENCING: u16 = 2;
        let each = |value: u16| Field::shorts(plane.depths.iter().map(|_| value));
        let bits = if samples::is_bilevel(plane) {
            1
        } else {
            8 * plane.sample.bytes() as u8
        };
        self.set(tag::IMAGE_WIDTH, Field::longs([plane.width]));
        self.set(tag::IMAGE_LENGTH, Field::longs([plane.height]));
        self.set(tag::BITS_PER_SAMPLE, each(bits.into()));
        self.set(
            tag::SAMPLE_FORMAT,
            each(1 + u16::from(plane.sample.is_signed()) + 2 * u16::from(plane.sample.is_float())),
        );
        self.set_short(tag::SAMPLES_PER_PIXEL, plane.channels() as u16);
        self.set_short(tag::PLANAR_CONFIGURATION, 1);
        self.set_short(tag::COMPRESSION, DEFLATE);
        if bits > 1 && !plane.sample.is_float() {
            self.set_short(tag::PREDICTOR, HORIZONTAL_DIFFERENCING);
        }
    }

    /// Says what the channels mean, and has `recode` change those that TIFF holds in another way.
    fn add_meaning(&mut self, layout: &Layout, recode: &mut Recode) {
        let (plane, meaning) = (&layout.planes[0], Meaning::of(layout));
        let (photometric, colors) = match meaning.color {
            ColorSpace::InvertedGray => (0, 1),
            _ if meaning.is_rgb() => (2, 3),
            ColorSpace::Cmyk => (5, 4),
            ColorSpace::Cmy => {
                self.set_short(tag::INK_SET, 2);
                self.set_short(tag::NUMBER_OF_INKS, 3);
                self.set(
                    tag::INK_NAMES,
                    Field::bytes(kind::ASCII, b"Cyan\0Magenta\0Yellow\0"),
                );
                (5, 3)
            }
            ColorSpace::Lab => (self.add_lab(layout, recode), 3),
            _ => (1, 1),
        };
        self.set_short(tag::PHOTOMETRIC, photometric);
        if plane.channels() > colors {
            let extra = |channel| match layout.alpha {
                Some(alpha) if alpha.channel == channel => 2 - u16::from(alpha.premultiplied),
                _ => 0,
            };
            self.set(
                tag::EXTRA_SAMPLES,
                Field::shorts((colors..plane.channels()).map(extra)),
            );
        }

        if plane.depths[0].signed
            || plane.sample.is_signed()
            || plane.sample.bytes() > 2
            || samples::is_bilevel(plane)
        {
            return;
        }
        let mut depths = plane.depths.clone();
        // Readers take opacity from the colour's range: a 1-bit mask would hide the picture.
        if let Some(channel) = layout.alpha.map(|alpha| alpha.channel)
            && let (from, to) = (depths[channel], depths[0])
            && from.bits < to.bits
        {
            recode.map(channel, from, |value| {
                samples::rescale(value, from, to.bits)
            });
            depths[channel] = to;
        }
        if depths
            .iter()
            .any(|depth| usize::from(depth.bits) != 8 * plane.sample.bytes())
        {
            self.set(
                tag::MAX_SAMPLE_VALUE,
                Field::shorts(depths.iter().map(|d| d.max() as u16)),
            );
        }
    }

    /// Returns the photometric interpretation: the widely read CIELab where the samples fit it
    /// exactly, or else ITULab (RFC 3949), which can state any ranges.
    fn add_lab(&mut self, layout: &Layout, recode: &mut Recode) -> u16 {
        const CIELAB: LabEncoding = LabEncoding {
            ranges: [100.0, 255.0, 255.0],
            offsets: [0.0, 128.0, 128.0],
        };
        let (plane, depths) = (&layout.planes[0], &layout.planes[0].depths[..3]);
        let are_bytes = plane.sample.bytes() == 1 && depths.iter().all(|depth| depth.max() == 255);
        if are_bytes && layout.lab == Some(CIELAB) {
            // Its a* and b* are two's complement.
            (1..3).for_each(|channel| recode.map(channel, depths[channel], |value| value ^ 0x80));
            return 8;
        }
        let codes = |channel: usize| 2f64.powi(depths[channel].bits.into());
        let LabEncoding { ranges, offsets } = layout.lab.unwrap_or(LabEncoding {
            ranges: [100.0, 170.0, 200.0],
            offsets: [0.0, codes(1) / 2.0, codes(2) * 3.0 / 8.0],
        });
        // What the lowest and the highest sample of each channel stand for.
        let ends = [0.0, 256f64.powi(plane.sample.bytes() as i32) - 1.0];
        let values =
            (0..3).flat_map(|c| ends.map(|end| ranges[c] * (end - offsets[c]) / (codes(c) - 1.0)));
        let fractions = values.flat_map(|value| [(value * 1e4).round() as i32 as u32, 10_000]);
        self.set(
            tag::DECODE,
            Field {
                kind: kind::SRATIONAL,
                ..Field::longs(fractions)
            },
        );
        10
    }

    fn add_metadata(&mut self, layout: &Layout, warnings: &mut Vec<String>) {
        let metadata = &layout.metadata;
        (self.main, self.children) = exif::for_tiff(layout, warnings).unwrap_or_default();
        if !metadata.comments.is_empty() {
            let from_exif = self.main.get(&tag::IMAGE_DESCRIPTION);
            let from_exif =
                from_exif.map(|field| String::from_utf8_lossy(&field.data).into_owned());
            let lines: Vec<_> = from_exif
                .iter()
                .chain(&metadata.comments)
                .cloned()
                .collect();
            self.set(tag::IMAGE_DESCRIPTION, Field::text(&lines.join("\n")));
        }
        // Baseline TIFF requires these three. Unit 1 means that the size is unknown, 2 is the inch.
        let dpi =
            super::resolution(metadata).map(|r| [r.x, r.y].map(|per_metre| per_metre * 0.0254));
        let dpi = dpi.filter(|dpi| dpi.iter().all(|value| (1e-6..4e9).contains(value)));
        let [x, y] = dpi.unwrap_or([1.0; 2]);
        self.set(tag::X_RESOLUTION, Field::rational(x));
        self.set(tag::Y_RESOLUTION, Field::rational(y));
        self.set_short(tag::RESOLUTION_UNIT, if dpi.is_some() { 2 } else { 1 });
        if let Some(profile) = &metadata.icc {
            self.set(tag::ICC_PROFILE, Field::bytes(kind::UNDEFINED, profile));
        }
        if let Some(xmp) = &metadata.xmp {
            self.set(tag::XMP, Field::bytes(kind::BYTE, xmp));
        }
        match metadata
            .geojp2
            .as_ref()
            .map(|geojp2| geotiff::fields(geojp2, &layout.planes[0]))
        {
            Some(Some(fields)) => self.main.extend(fields),
            Some(None) => warnings.push("the GeoJP2 data is unreadable and is left out".into()),
            None => {}
        }
    }

    /// What goes before the strips and after them: classic TIFF if it can reach the file's end.
    fn header_and_tail(&mut self) -> (Vec<u8>, Vec<u8>) {
        let end = HEADER_BYTES + self.strip_bytes.iter().sum::<u64>();
        let (header, tail) = self.lay_out(end, false);
        if end + tail.len() as u64 <= u32::MAX.into() {
            (header, tail)
        } else {
            self.lay_out(end, true)
        }
    }

    fn lay_out(&mut self, end: u64, big: bool) -> (Vec<u8>, Vec<u8>) {
        let starts = self.strip_bytes.iter().scan(HEADER_BYTES, |next, &bytes| {
            *next += bytes;
            Some(*next - bytes)
        });
        self.set(tag::STRIP_OFFSETS, Field::offsets(starts, big));
        self.set(
            tag::STRIP_BYTE_COUNTS,
            Field::offsets(self.strip_bytes.iter().copied(), big),
        );

        let (base, mut tail) = (end.next_multiple_of(2), Vec::new());
        for (tag, child) in &self.children {
            let position = ifd::append(&mut tail, base, child, big);
            self.main.insert(*tag, Field::offsets([position], big));
        }
        let position = ifd::append(&mut tail, base, &self.main, big);
        let header = ifd::header(position, big);
        (header, [vec![0; (base - end) as usize], tail].concat())
    }
}

/// Turns rows into a strip.
struct Predict {
    recode: Recode,
    row_bytes: usize,
    sample_bytes: usize,
    bilevel: bool,
    is_float: bool,
}

impl Compress for Predict {
    type Summary = ();
    const NEEDS_ROW_ABOVE: bool = false;

    fn compress(&self, piece: &mut Piece) {
        self.recode.apply(&mut piece.rows);
        let (step, out) = (self.recode.pixel_bytes(), &mut piece.scratch);
        for row in piece.rows.chunks_exact(self.row_bytes) {
            match self.sample_bytes {
                _ if self.bilevel => samples::pack_bits(row, out),
                _ if self.is_float => out.extend_from_slice(row),
                1 => differences(row, step, out, |[x], [a]| [x.wrapping_sub(a)]),
                2 => differences(row, step, out, |x, a| {
                    u16::from_ne_bytes(x)
                        .wrapping_sub(u16::from_ne_bytes(a))
                        .to_ne_bytes()
                }),
                _ => differences(row, step, out, |x, a| {
                    u32::from_ne_bytes(x)
                        .wrapping_sub(u32::from_ne_bytes(a))
                        .to_ne_bytes()
                }),
            }
        }
        deflate::zlib(out, &mut piece.out);
    }
}

/// Appends each sample less the one a pixel to its left (section 14).
fn differences<const N: usize>(
    row: &[u8],
    pixel_bytes: usize,
    out: &mut Vec<u8>,
    subtract: impl Fn([u8; N], [u8; N]) -> [u8; N],
) {
    let start = out.len() + pixel_bytes;
    out.extend_from_slice(row);
    for (x, &a) in out[start..]
        .as_chunks_mut()
        .0
        .iter_mut()
        .zip(row.as_chunks().0)
    {
        *x = subtract(*x, a);
    }
}

#[cfg(test)]
mod tests {
    use std::io::SeekFrom;

    use ::tiff::decoder::{Decoder, DecodingResult};
    use wavelane::{Depth, SampleType};

    use super::*;

    /// The first strip is a hole in a sparse file, and only the second is read.
    #[test]
    fn bigtiff_is_used_only_past_4_gib() {
        for (hole, version) in [((1 << 32) - 1001, 42), ((1 << 32) - 300, 43), (5 << 30, 43)] {
            let depths = vec![Depth {
                bits: 8,
                signed: false,
            }];
            let sample = SampleType::U8;
            let plane = Plane {
                width: 3,
                height: 2,
                sample,
                depths,
                origin: (0, 0),
                scale: (1, 1),
            };
            let mut strip = Vec::new();
            deflate::zlib(&[7, 1, 1], &mut strip);
            let strip_bytes = vec![hole, strip.len() as u64];
            let mut directories = Directories {
                strip_bytes,
                ..Directories::default()
            };
            directories.add_samples(&plane);
            directories.set_short(tag::PHOTOMETRIC, 1);
            directories.set_short(tag::ROWS_PER_STRIP, 1);
            let (header, tail) = directories.header_and_tail();
            assert_eq!(u16::from_ne_bytes([header[2], header[3]]), version);

            let mut file = tempfile::tempfile().unwrap();
            file.write_all(&header).unwrap();
            file.seek(SeekFrom::Start(HEADER_BYTES + hole)).unwrap();
            file.write_all(&[strip, tail].concat()).unwrap();
            file.rewind().unwrap();
            let row = Decoder::new(file).unwrap().read_chunk(1).unwrap();
            assert!(matches!(row, DecodingResult::U8(row) if row == [7, 8, 9]));
        }
    }
}
