//! PNG, by the `png` crate.

use std::{
    fs::File,
    io::{self, BufReader, Cursor, Read, Seek},
};

use png::{BitDepth, ColorType, Decoder, Info, Limits, Transformations, Unit};
use wavelane::{Resolution, SampleType, pixel::Transfer};

use super::{Given, Raster, RowSource, allocate, by_channels, fault, full_depth};
use crate::write::{Endian, swap_bytes};

/// The most that the chunks besides the pixels may take, and the most text that they may unpack to.
const METADATA_BYTES: usize = 64 << 20;

type Reader = png::Reader<BufReader<File>>;

pub fn open(mut file: BufReader<File>, given: Given) -> io::Result<Raster> {
    let (chunks, names) = other_chunks(&mut file)?;
    let file = file.into_inner();
    let png = start(&file, given.memory_limit)?;
    let ((color, depth), size) = (png.output_color_type(), png.info().size());
    // Deflate shrinks nothing more than 1,032 times.
    let packed = (png.info().raw_row_length() as u64).saturating_mul(size.1.into()) / 1032;
    if packed > file.metadata()?.len() {
        return fault("truncated: the PNG is too short for the size that it states");
    }
    let sample = match depth {
        BitDepth::Sixteen => SampleType::U16,
        _ => SampleType::U8,
    };
    let layout = by_channels(size, sample, vec![full_depth(sample); color.samples()]);
    let mut rows = Png {
        file,
        png,
        whole: Vec::new(),
        row_bytes: layout.planes[0].row_bytes() as usize,
        sample,
        y: 0,
        limit: given.memory_limit,
    };
    // The passes of an interlaced file each touch all of it.
    if rows.png.info().interlaced {
        allocate(&mut rows.whole, layout.planes[0].bytes(), rows.limit)?;
        rows.png.next_frame(&mut rows.whole).map_err(explain)?;
    }
    let mut raster = Raster {
        is_compressed: rows.whole.is_empty(),
        ..Raster::new(size, layout, rows)
    };

    let bytes = 4 * METADATA_BYTES;
    let header = Decoder::new_with_limits(Cursor::new(chunks), Limits { bytes });
    let header = header.read_info().map_err(explain)?;
    let info = header.info();
    raster.significant_bits = significant_bits(info, color.samples(), full_depth(sample).bits);
    add_color(&mut raster, info);
    add_metadata(&mut raster, info);
    let faults = [
        (names.contains(b"acTL"), "only its still picture was read"),
        (
            names.contains(b"iCCP") && info.icc_profile.is_none(),
            "its ICC profile is unreadable and is left out",
        ),
    ];
    let faults = faults.into_iter().filter(|fault| fault.0);
    raster.warnings.extend(faults.map(|fault| fault.1.into()));
    Ok(raster)
}

fn start(mut file: &File, limit: u64) -> io::Result<Reader> {
    file.rewind()?;
    let file = BufReader::with_capacity(1 << 16, file.try_clone()?);
    let bytes = limit.try_into().unwrap_or(usize::MAX);
    let mut decoder = Decoder::new_with_limits(file, Limits { bytes });
    decoder.set_transformations(Transformations::EXPAND);
    decoder.read_info().map_err(explain)
}

/// The file without its pixels and animation, and the names of its chunks. Text and EXIF may
/// follow the pixels, and are needed before them.
fn other_chunks(file: &mut BufReader<File>) -> io::Result<(Vec<u8>, Vec<[u8; 4]>)> {
    let cut = |error| explain(png::DecodingError::IoError(error));
    let (mut kept, mut names) = (vec![0; 8], Vec::new());
    file.read_exact(&mut kept).map_err(cut)?;
    loop {
        let mut header = [[0; 4]; 2];
        file.read_exact(header.as_flattened_mut()).map_err(cut)?;
        let (length, name) = (u64::from(u32::from_be_bytes(header[0])) + 4, header[1]);
        if names.last() != Some(&name) {
            names.push(name);
        }
        match &name {
            b"IEND" => return Ok(([&kept[..], b"\0\0\0\x01IDATx"].concat(), names)),
            b"iTXt" | b"tEXt" | b"zTXt" | b"eXIf" | b"iCCP" | b"IHDR" | b"PLTE" | b"sBIT"
            | b"pHYs" | b"gAMA" | b"cHRM" | b"sRGB" | b"cICP" => {
                if kept.len() as u64 + length > METADATA_BYTES as u64 {
                    return fault(format!("its metadata is over {} MiB", METADATA_BYTES >> 20));
                }
                kept.extend(header.as_flattened());
                file.by_ref().take(length).read_to_end(&mut kept)?;
            }
            _ => file.seek_relative(length as i64)?,
        }
    }
}

/// What sBIT says, or else the depth of grey that the library has scaled up to `bits`.
fn significant_bits(info: &Info, channels: usize, bits: u8) -> Option<Vec<u8>> {
    let mut depths = match &info.sbit {
        Some(depths) => depths.to_vec(),
        None if info.color_type == ColorType::Grayscale => vec![info.bit_depth as u8],
        None => return None,
    };
    // The alpha that tRNS makes has all levels only with a palette.
    let is_indexed = info.color_type == ColorType::Indexed;
    depths.resize(channels, if is_indexed { bits } else { depths[0] });
    depths.iter().any(|&depth| depth < bits).then_some(depths)
}

/// The chunks in the order of their precedence.
fn add_color(raster: &mut Raster, info: &Info) {
    let mut doubt = |what: String| raster.doubt = Some(format!("its {what} was taken for sRGB"));
    let code = info.coding_independent_code_points;
    let code = code.map(|it| (it.color_primaries, it.transfer_function));
    if info.icc_profile.is_some() || info.srgb.is_some() || code == Some((1, 13)) {
        return;
    }
    if let Some((primaries, transfer)) = code {
        return doubt(format!("colour space {primaries}/{transfer} of H.273"));
    }
    if let Some(stated) = info.chrm_chunk {
        let srgb = [(0.3127, 0.329), (0.64, 0.33), (0.3, 0.6), (0.15, 0.06)];
        let mut points = [stated.white, stated.red, stated.green, stated.blue]
            .into_iter()
            .zip(srgb);
        if points.any(|((x, y), to)| (x.into_value() - to.0).hypot(y.into_value() - to.1) > 0.01) {
            doubt("gamut (cHRM)".into());
        }
    }
    match info.gama_chunk.map(|gamma| gamma.into_scaled()) {
        None | Some(45_000..=46_000) => {}
        Some(100_000) => raster.transfer = Transfer::Linear,
        Some(gamma) => doubt(format!("gamma of {}", f64::from(gamma) / 1e5)),
    }
}

fn add_metadata(raster: &mut Raster, info: &Info) {
    let (metadata, warnings) = (&mut raster.layout.metadata, &mut raster.warnings);
    metadata.icc = info.icc_profile.as_deref().map(Into::into);
    metadata.exif = info.exif_metadata.as_deref().map(Into::into);
    match info
        .pixel_dims
        .filter(|dots| dots.xppu > 0 && dots.yppu > 0)
    {
        Some(dots) if dots.unit == Unit::Meter => {
            let (x, y) = (dots.xppu.into(), dots.yppu.into());
            metadata.capture_resolution = Some(Resolution { x, y });
        }
        Some(dots) if dots.xppu != dots.yppu => {
            warnings.push("the shape of its pixels is left out".into());
        }
        _ => {}
    }

    let mut left = METADATA_BYTES;
    let mut add = |keyword: &str, unpack: &mut dyn FnMut(usize) -> Option<String>| {
        let Some(text) = unpack(left).filter(|text| text.len() <= left) else {
            // Each failure may have cost all that was left.
            left /= 2;
            return warnings.push(format!(
                "its text {keyword:?} is unreadable and is left out"
            ));
        };
        left -= text.len();
        match keyword {
            "XML:com.adobe.xmp" if metadata.xmp.is_none() => {
                metadata.xmp = Some(text.into_bytes().into());
            }
            "Comment" => metadata.comments.push(text),
            _ => metadata.comments.push(format!("{keyword}: {text}")),
        }
    };
    for chunk in &info.utf8_text {
        add(&chunk.keyword, &mut |limit| {
            let mut chunk = chunk.clone();
            chunk.decompress_text_with_limit(limit).ok()?;
            chunk.get_text().ok()
        });
    }
    for chunk in &info.compressed_latin1_text {
        add(&chunk.keyword, &mut |limit| {
            let mut chunk = chunk.clone();
            chunk.decompress_text_with_limit(limit).ok()?;
            chunk.get_text().ok()
        });
    }
    for chunk in &info.uncompressed_latin1_text {
        add(&chunk.keyword, &mut |_| Some(chunk.text.clone()));
    }
}

fn explain(error: png::DecodingError) -> io::Error {
    match error {
        png::DecodingError::IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            io::Error::other("truncated: the PNG ends early")
        }
        error => io::Error::other(error),
    }
}

struct Png {
    file: File,
    png: Reader,
    whole: Vec<u8>,
    row_bytes: usize,
    sample: SampleType,
    /// The next row that `png` gives.
    y: u32,
    limit: u64,
}

impl RowSource for Png {
    fn read(&mut self, _: usize, y: u32, rows: &mut [u8]) -> io::Result<()> {
        if self.whole.is_empty() {
            self.decode(y, rows)?;
        } else {
            rows.copy_from_slice(&self.whole[y as usize * self.row_bytes..][..rows.len()]);
        }
        if Endian::NATIVE != Endian::Big {
            swap_bytes(rows, self.sample.bytes());
        }
        Ok(())
    }
}

impl Png {
    fn decode(&mut self, y: u32, rows: &mut [u8]) -> io::Result<()> {
        if y < self.y {
            (self.png, self.y) = (start(&self.file, self.limit)?, 0);
        }
        for out in rows.chunks_mut(self.row_bytes) {
            if self.png.output_line_size(self.png.info().width) != Some(out.len())
                || self.png.read_row(out).map_err(explain)?.is_none()
            {
                return fault("truncated: the PNG lacks rows");
            }
            self.y += 1;
        }
        // The last checksum follows the last row.
        if self.y == self.png.info().height {
            self.png.finish().map_err(explain)?;
        }
        Ok(())
    }
}
