//! The compressions of a strip or tile.

use std::io::{self, Read};

use fax::decoder::{DecodeStatus, Group4Decoder, pels};
use weezl::{BitOrder, LzwStatus, decode::Configuration};
use zune_jpeg::{
    JpegDecoder,
    zune_core::{bytestream::ZCursor, colorspace::ColorSpace, options::DecoderOptions},
};

use super::Tags;
use crate::{ifd::tag, read::fault, write::pack_bits};

pub enum Compression {
    None,
    Fax4,
    Lzw,
    Jpeg { tables: Vec<u8>, to_rgb: bool },
    Deflate,
    PackBits,
    Zstd,
}

/// The size of a strip or tile.
#[derive(Clone, Copy)]
pub struct Shape {
    pub width: u32,
    pub row_bytes: usize,
    /// The rows that are wanted, and the most that it may have.
    pub rows: (usize, usize),
}

impl Compression {
    pub fn of(tags: &Tags) -> io::Result<Self> {
        let bits = tags.first(tag::BITS_PER_SAMPLE).unwrap_or(1);
        let is_chunky = tags.first(tag::PLANAR_CONFIGURATION) != Some(2);
        Ok(match tags.first(tag::COMPRESSION).unwrap_or(1) {
            1 => Self::None,
            4 if bits == 1 && tags.first(tag::SAMPLES_PER_PIXEL).unwrap_or(1) == 1 => Self::Fax4,
            5 => Self::Lzw,
            7 if bits == 8 => Self::Jpeg {
                tables: tags.bytes(tag::JPEG_TABLES).unwrap_or_default().into(),
                to_rgb: tags.first(tag::PHOTOMETRIC) == Some(6) && is_chunky,
            },
            8 | 32946 => Self::Deflate,
            32773 => Self::PackBits,
            50000 => Self::Zstd,
            other => {
                return fault(format!(
                    "TIFF compression {other} of {bits}-bit samples is not supported; expected \
                     none, deflate, LZW, PackBits, Zstandard, JPEG or Group 4"
                ));
            }
        })
    }

    /// The wanted rows. Memory grows with what the bytes really hold.
    pub fn undo(&self, bytes: Vec<u8>, shape: Shape) -> io::Result<Vec<u8>> {
        let wanted = shape.row_bytes * shape.rows.0;
        // To read past the end is to have the checksum checked.
        let whole = |decoder: &mut dyn Read| {
            let mut out = Vec::with_capacity(wanted.min(1 << 20) + 1);
            let most = (shape.row_bytes as u64).saturating_mul(shape.rows.1 as u64);
            let mut decoder = decoder.take(most.saturating_add(1));
            decoder.by_ref().take(wanted as u64).read_to_end(&mut out)?;
            io::copy(&mut decoder, &mut io::sink()).map(|_| out)
        };
        let mut out = match self {
            Self::None => bytes,
            Self::Fax4 => group_4(&bytes, shape)?,
            Self::Lzw => lzw(&bytes, wanted)?,
            Self::Jpeg { tables, to_rgb } => jpeg(tables, &bytes, *to_rgb, shape)?,
            Self::Deflate => whole(&mut flate2::bufread::ZlibDecoder::new(&bytes[..]))?,
            Self::PackBits => unpack_runs(&bytes, wanted),
            Self::Zstd => {
                let decoder = ruzstd::decoding::StreamingDecoder::new(&bytes[..]);
                whole(&mut decoder.map_err(io::Error::other)?)?
            }
        };
        if out.len() < wanted {
            return fault(format!("expected {wanted} bytes, got {}", out.len()));
        }
        out.truncate(wanted);
        Ok(out)
    }
}

fn lzw(mut bytes: &[u8], wanted: usize) -> io::Result<Vec<u8>> {
    let configuration = Configuration::with_tiff_size_switch(BitOrder::Msb, 8);
    let mut decoder = configuration.with_yield_on_full_buffer(true).build();
    // A code of 12 bits stands for at most 4,096 bytes.
    let (mut out, mut done) = (vec![0; wanted.min(bytes.len().saturating_mul(4096))], 0);
    while done < out.len() {
        let step = decoder.decode_bytes(bytes, &mut out[done..]);
        (bytes, done) = (&bytes[step.consumed_in..], done + step.consumed_out);
        if !matches!(step.status.map_err(io::Error::other)?, LzwStatus::Ok) {
            break;
        }
    }
    out.truncate(done);
    Ok(out)
}

/// PackBits (TIFF 6.0, section 9).
fn unpack_runs(mut bytes: &[u8], wanted: usize) -> Vec<u8> {
    let mut out = Vec::new();
    while out.len() < wanted
        && let [code, rest @ ..] = bytes
        && !rest.is_empty()
    {
        let used = match usize::from(*code) {
            128 => 0,
            code @ 129.. => {
                out.resize(out.len() + 257 - code, rest[0]);
                1
            }
            code => {
                let literal = &rest[..rest.len().min(code + 1)];
                out.extend(literal);
                literal.len()
            }
        };
        bytes = &rest[used..];
    }
    out
}

fn group_4(bytes: &[u8], shape: Shape) -> io::Result<Vec<u8>> {
    let Ok(width) = u16::try_from(shape.width) else {
        return fault("Group 4 rows of over 65,535 pixels are not supported");
    };
    let mut decoder = Group4Decoder::new(bytes.bytes(), width)?;
    let (mut out, mut row) = (Vec::new(), Vec::new());
    for _ in 0..shape.rows.0 {
        if matches!(
            decoder.advance().map_err(io::Error::other)?,
            DecodeStatus::End
        ) {
            break;
        }
        row.clear();
        row.extend(pels(decoder.transition(), width).map(|it| u8::from(it == fax::Color::Black)));
        pack_bits(&row, &mut out);
    }
    Ok(out)
}

/// The shared tables are a JPEG file of their own (Technical Note 2).
fn jpeg(tables: &[u8], bytes: &[u8], to_rgb: bool, shape: Shape) -> io::Result<Vec<u8>> {
    let file = match (
        tables.strip_suffix(b"\xff\xd9"),
        bytes.strip_prefix(b"\xff\xd8"),
    ) {
        (Some(tables), Some(rest)) => [tables, rest].concat(),
        _ => bytes.into(),
    };
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(shape.width as usize)
        .set_max_height(shape.rows.1);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(file), options);
    decoder.decode_headers().map_err(io::Error::other)?;
    let stored = decoder.input_colorspace().unwrap_or(ColorSpace::Unknown);
    let space = if to_rgb { ColorSpace::RGB } else { stored };
    let width = decoder.dimensions().map_or(0, |size| size.0);
    if width * space.num_components() != shape.row_bytes {
        return fault("its JPEG data has another size than its tags say");
    }
    decoder.set_options(options.jpeg_set_out_colorspace(space));
    decoder.decode().map_err(io::Error::other)
}
