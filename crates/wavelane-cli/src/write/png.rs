//! PNG (ISO/IEC 15948).

use std::io::{self, Write};

use wavelane::{ColorSpace, Layout, Rows};

use super::{
    Meaning, Writer,
    deflate::{self, Adler},
    exif,
    pieces::{Compress, Piece, Pieces},
    samples::{self, Recode},
};
use crate::output::Output;

/// The limit on sizes and on a chunk's length.
const LARGEST: u32 = i32::MAX as u32;

pub struct Png {
    output: Output,
    pieces: Pieces<Filter>,
    checksum: Adler,
}

impl Png {
    pub fn new(
        mut output: Output,
        layout: &Layout,
        warnings: &mut Vec<String>,
    ) -> io::Result<Self> {
        let (plane, meaning) = (&layout.planes[0], Meaning::of(layout));
        // Each row has to fit in a chunk, even if it grows.
        if plane.row_bytes() > u64::from(LARGEST / 2) || plane.height > LARGEST {
            return Err(io::Error::other(
                "the image is too large for PNG; write .tif",
            ));
        }
        let channels = plane.channels();
        if channels % 2 == 0 && !meaning.has_alpha {
            let last = channels - 1;
            warnings.push(format!(
                "channel {last} is not marked as alpha, but PNG will show it so"
            ));
        }
        let bilevel = samples::is_bilevel(plane);
        let bits = if bilevel {
            1
        } else {
            8 * plane.sample.bytes() as u8
        };
        let color_type = [0, 4, 2, 6][channels - 1];

        let mut head = b"\x89PNG\r\n\x1a\n".to_vec();
        let (width, height) = (plane.width.to_be_bytes(), plane.height.to_be_bytes());
        chunk(
            &mut head,
            b"IHDR",
            &[&width, &height, &[bits, color_type, 0, 0, 0]],
        );
        let depths: Vec<_> = plane.depths.iter().map(|depth| depth.bits).collect();
        if depths.iter().any(|&depth| depth != bits) {
            chunk(&mut head, b"sBIT", &[&depths]);
        }
        if super::is_linear(layout) {
            chunk(&mut head, b"gAMA", &[&100_000u32.to_be_bytes()]);
        }
        metadata_chunks(&mut head, layout, meaning, warnings);
        output.file()?.write_all(&head)?;

        let recode = Recode::to_depth(plane, bits, meaning.color == ColorSpace::InvertedGray);
        let filter = Filter {
            recode,
            row_bytes: plane.row_bytes() as usize,
            bilevel,
        };
        Ok(Self {
            output,
            pieces: Pieces::new(filter, plane)?,
            checksum: Adler::of(&[]),
        })
    }
}

impl Writer for Png {
    fn write(&mut self, rows: Rows) -> io::Result<()> {
        self.pieces.push(rows.bytes, |chunk, checksum| {
            self.checksum.append(checksum);
            self.output.file()?.write_all(chunk)
        })
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        let mut tail = Vec::new();
        chunk(
            &mut tail,
            b"IDAT",
            &[&deflate::LAST_BLOCK, &self.checksum.to_be_bytes()],
        );
        chunk(&mut tail, b"IEND", &[]);
        self.output.file()?.write_all(&tail)?;
        self.output.commit()
    }
}

fn metadata_chunks(
    out: &mut Vec<u8>,
    layout: &Layout,
    meaning: Meaning,
    warnings: &mut Vec<String>,
) {
    let metadata = &layout.metadata;
    if let Some(profile) = &metadata.icc {
        // The colour space in the profile's header has to be the picture's.
        if profile.get(16..20) == Some(if meaning.is_gray() { b"GRAY" } else { b"RGB " }) {
            let mut packed = Vec::new();
            deflate::zlib(profile, &mut packed);
            chunk(out, b"iCCP", &[b"ICC profile\0\0", &packed]);
        } else {
            warnings.push("the ICC profile is left out, as it is for other channels".into());
        }
    }
    if let Some(resolution) = super::resolution(metadata) {
        let [x, y] = [resolution.x, resolution.y].map(|per_metre| per_metre.round() as u32);
        if [x, y].iter().all(|value| (1..=LARGEST).contains(value)) {
            chunk(out, b"pHYs", &[&x.to_be_bytes(), &y.to_be_bytes(), &[1]]);
        }
    }
    if let Some(exif) = exif::adjusted(layout, warnings) {
        chunk(out, b"eXIf", &[&exif]);
    }
    // After the keyword: not compressed, no language, no translated keyword. Text holds no NUL.
    let mut text = |keyword: &[u8], text: &str| {
        chunk(
            out,
            b"iTXt",
            &[keyword, &[0; 5], text.replace('\0', "").as_bytes()],
        );
    };
    if let Some(xmp) = &metadata.xmp {
        text(b"XML:com.adobe.xmp", &String::from_utf8_lossy(xmp));
    }
    for comment in &metadata.comments {
        text(b"Comment", comment);
    }
}

fn chunk(out: &mut Vec<u8>, name: &[u8; 4], parts: &[&[u8]]) {
    chunk_with(out, name, |out| {
        parts.iter().for_each(|part| out.extend_from_slice(part))
    });
}

fn chunk_with(out: &mut Vec<u8>, name: &[u8; 4], append_data: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend([0; 4]);
    out.extend(name);
    append_data(out);
    let length = (out.len() - start - 8) as u32;
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    out.extend(crc32fast::hash(&out[start + 4..]).to_be_bytes());
}

/// Turns rows into an IDAT chunk.
struct Filter {
    recode: Recode,
    row_bytes: usize,
    bilevel: bool,
}

impl Compress for Filter {
    type Summary = Adler;
    const NEEDS_ROW_ABOVE: bool = true;

    fn compress(&self, piece: &mut Piece) -> Adler {
        const NONE: u8 = 0;
        const AVERAGE: u8 = 3;
        self.recode.apply(&mut piece.rows);
        let filtered = &mut piece.scratch;
        let mut rows = piece.rows.chunks_exact(self.row_bytes);
        let mut above = if piece.is_first { None } else { rows.next() };
        for row in rows {
            filtered.push(if self.bilevel || above.is_none() {
                NONE
            } else {
                AVERAGE
            });
            match above {
                _ if self.bilevel => samples::pack_bits(row, filtered),
                None => filtered.extend_from_slice(row),
                Some(above) => average(row, above, self.recode.pixel_bytes(), filtered),
            }
            above = Some(row);
        }
        chunk_with(&mut piece.out, b"IDAT", |out| {
            if piece.is_first {
                out.extend(deflate::ZLIB_HEADER);
            }
            deflate::compress(filtered, out);
        });
        Adler::of(filtered)
    }
}

/// Filter type 3. On photographs it compresses about as well as Paeth, six times as fast.
fn average(row: &[u8], above: &[u8], pixel_bytes: usize, out: &mut Vec<u8>) {
    let residue = |x: u8, a: u8, b: u8| x.wrapping_sub((a & b) + ((a ^ b) >> 1));
    out.extend(
        row[..pixel_bytes]
            .iter()
            .zip(above)
            .map(|(&x, &b)| residue(x, 0, b)),
    );
    let neighbours = row.iter().zip(&above[pixel_bytes..]);
    out.extend(
        row[pixel_bytes..]
            .iter()
            .zip(neighbours)
            .map(|(&x, (&a, &b))| residue(x, a, b)),
    );
}
