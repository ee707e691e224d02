//! Netpbm's PBM, PGM, PPM and PAM, and their kin PFM and PGX.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Seek, SeekFrom},
};

use wavelane::{Alpha, ColorSpace, Depth, Layout, SampleType, pixel::Transfer};

use super::{
    MAX_CHANNELS, Raster, RowSource, by_channels, check_sample, fault, full_depth, number,
    plain::{Body, Coding},
    put,
};
use crate::write::Endian;

pub fn open(file: BufReader<File>) -> io::Result<Raster> {
    let mut text = Text { file, last: 0 };
    let magic = text.word()?;
    let ends_lines_with_cr = text.last == b'\r';
    let (size, mut layout, most) = if magic == "P7" {
        pam(&mut text)?
    } else {
        let size = (text.number("width")?, text.number("height")?);
        let most = match &*magic {
            "P2" | "P3" | "P5" | "P6" => text.number("maximum value")?,
            _ => 1,
        };
        let is_color = matches!(&*magic, "P3" | "P6" | "PF");
        (size, up_to(size, if is_color { 3 } else { 1 }, most)?, most)
    };
    let (mut coding, mut endian) = (Coding::Same, Endian::Big);
    if magic == "P4" {
        coding = Coding::Bits;
    } else if magic.eq_ignore_ascii_case("PF") {
        let scale: f32 = text.number("scale")?;
        if !scale.is_normal() {
            return fault(format!(
                "its scale is {scale}, whose sign gives no byte order"
            ));
        }
        if scale < 0.0 {
            endian = Endian::Little;
        }
        let depths = vec![full_depth(SampleType::F32); layout.planes[0].channels()];
        (layout, coding) = (by_channels(size, SampleType::F32, depths), Coding::Upward);
    }
    let mut raster = if matches!(&*magic, "P1" | "P2" | "P3") {
        let samples = layout.planes[0].bytes() / layout.planes[0].sample.bytes() as u64;
        if samples > text.file.get_ref().metadata()?.len() {
            return fault(format!(
                "truncated: the text is too short for {samples} samples"
            ));
        }
        let rows = Ascii {
            start: text.file.stream_position()?,
            text,
            most,
            is_bitmap: magic == "P1",
        };
        Raster {
            is_compressed: true,
            ..Raster::new(size, layout, rows)
        }
    } else {
        let body = Body {
            size,
            layout,
            endian,
            coding,
        };
        text.body(body, ends_lines_with_cr)?
    };
    raster.white = (most.count_ones() != most.trailing_ones()).then_some(most);
    if coding == Coding::Upward {
        raster.transfer = Transfer::Linear;
    }
    Ok(raster)
}

/// The conformance tests' type (T.803), whose header reads `PG ML -12 640 480`.
pub fn open_pgx(file: BufReader<File>) -> io::Result<Raster> {
    let mut text = Text { file, last: 0 };
    text.word()?;
    let endian = match &*text.word_of_at_most(2)? {
        "ML" => Endian::Big,
        "LM" => Endian::Little,
        other => return fault(format!("its byte order is {other:?}; expected ML or LM")),
    };
    let mut bits = text.word()?;
    if bits == "+" || bits == "-" {
        bits += &text.word()?;
    }
    let depth = Depth {
        signed: bits.starts_with('-'),
        bits: number("depth", bits.trim_start_matches(['+', '-']))?,
    };
    let Some(sample) = SampleType::holding(&[depth]).filter(|_| depth.bits > 0) else {
        return fault(format!("its depth is {bits}; expected 1 to 32"));
    };
    let size = (text.number("width")?, text.number("height")?);
    let body = Body {
        size,
        layout: by_channels(size, sample, vec![depth]),
        endian,
        coding: Coding::Same,
    };
    text.body(body, true)
}

/// The layout of samples from 0 to `most`.
fn up_to(size: (u32, u32), channels: usize, most: u16) -> io::Result<Layout> {
    let sample = match most {
        0 => return fault("its maximum value is 0"),
        1..256 => SampleType::U8,
        _ => SampleType::U16,
    };
    if !(1..=MAX_CHANNELS).contains(&channels) {
        return fault(format!(
            "expected 1 to {MAX_CHANNELS} channels, got {channels}"
        ));
    }
    let depth = Depth::unsigned(most.ilog2() as u8 + 1);
    Ok(by_channels(size, sample, vec![depth; channels]))
}

fn pam(text: &mut Text) -> io::Result<((u32, u32), Layout, u16)> {
    let (mut width, mut height, mut depth, mut most, mut tuple) =
        (None, None, None, None, String::new());
    loop {
        match &*text.word()? {
            "WIDTH" => width = Some(text.number("width")?),
            "HEIGHT" => height = Some(text.number("height")?),
            "DEPTH" => depth = Some(text.number("depth")?),
            "MAXVAL" => most = Some(text.number("maximum value")?),
            "TUPLTYPE" => tuple = text.word()?,
            "ENDHDR" => break,
            other => return fault(format!("its header has the unknown word {other:?}")),
        }
    }
    let (Some(size), Some(depth), Some(most)) = (width.zip(height), depth, most) else {
        return fault("its header lacks one of WIDTH, HEIGHT, DEPTH and MAXVAL");
    };
    let mut layout = up_to(size, depth, most)?;
    let name = tuple.strip_suffix("_ALPHA");
    layout.color = match name.unwrap_or(&tuple) {
        "" => return Ok((size, layout, most)),
        "GRAYSCALE" | "BLACKANDWHITE" => ColorSpace::Gray,
        "RGB" => ColorSpace::Rgb,
        "CMYK" => ColorSpace::Cmyk,
        _ => return fault(format!("the tuple type {tuple:?} is not supported")),
    };
    let channel = layout.color.channels().unwrap_or(0);
    layout.alpha = name.map(|_| Alpha {
        channel,
        premultiplied: false,
    });
    match channel + usize::from(name.is_some()) {
        expected if expected == depth => Ok((size, layout, most)),
        expected => fault(format!(
            "expected {expected} channels of {tuple}, got {depth}"
        )),
    }
}

/// Words between white space and comments.
struct Text {
    file: BufReader<File>,
    /// The character that ended the last word.
    last: u8,
}

impl Text {
    /// The next character. A comment reads as its line ending.
    fn next(&mut self) -> io::Result<Option<u8>> {
        let mut is_comment = false;
        while let Some(&byte) = self.file.fill_buf()?.first() {
            self.file.consume(1);
            is_comment = (is_comment || byte == b'#') && !matches!(byte, b'\n' | b'\r');
            if !is_comment {
                return Ok(Some(byte));
            }
        }
        Ok(None)
    }

    fn word_of_at_most(&mut self, length: usize) -> io::Result<String> {
        let mut word = String::new();
        while word.len() < length
            && let Some(byte) = self.next()?
        {
            self.last = byte;
            match byte {
                b' ' | b'\t'..=b'\r' if word.is_empty() => {}
                b' ' | b'\t'..=b'\r' => break,
                _ => word.push(byte.into()),
            }
        }
        if word.is_empty() {
            fault("truncated: the text ends early")
        } else {
            Ok(word)
        }
    }

    fn word(&mut self) -> io::Result<String> {
        match self.word_of_at_most(64)? {
            word if word.len() >= 64 => fault(format!("its text has an endless word, {word:?}")),
            word => Ok(word),
        }
    }

    /// What follows the header. One character ends that, or CR LF if there is room for both.
    fn body(mut self, body: Body, may_end_in_two: bool) -> io::Result<Raster> {
        if may_end_in_two && self.last == b'\r' && self.file.fill_buf()?.starts_with(b"\n") {
            let left = self.file.get_ref().metadata()?.len() - self.file.stream_position()?;
            self.file.consume(usize::from(left > body.bytes()));
        }
        body.open(self.file)
    }

    fn number<T: std::str::FromStr>(&mut self, what: &str) -> io::Result<T> {
        number(what, &self.word()?)
    }
}

/// Samples in decimal.
struct Ascii {
    text: Text,
    start: u64,
    most: u16,
    /// Digits need no space between them, and 1 is black.
    is_bitmap: bool,
}

impl RowSource for Ascii {
    fn read(&mut self, _: usize, y: u32, rows: &mut [u8]) -> io::Result<()> {
        if y == 0 {
            self.text.file.seek(SeekFrom::Start(self.start))?;
        }
        for out in rows.chunks_mut(if self.most < 256 { 1 } else { 2 }) {
            let word = if self.is_bitmap {
                self.text.word_of_at_most(1)?
            } else {
                self.text.word()?
            };
            let value = check_sample(number("sample", &word)?, self.most)?;
            put((value ^ u16::from(self.is_bitmap)).into(), out);
        }
        Ok(())
    }
}
