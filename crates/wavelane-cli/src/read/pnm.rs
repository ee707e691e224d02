//! Netpbm's PBM, PGM, PPM and PAM, and PFM.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
};

use wavelane::{
    Format,
    pixel::{AlphaMode, Model, Sample, Transfer},
};

use super::{
    Given, Picture, Reader, by_channels, fault, number,
    plain::{Body, Coding, fraction},
};
use crate::write::Endian;

pub fn open(file: BufReader<File>, _: Given) -> io::Result<Picture> {
    let mut text = Text { file, last: 0 };
    let magic = text.word()?;
    let ends_lines_with_cr = text.last == b'\r';
    let (size, mut format, most) = match &*magic {
        "P7" => pam(&mut text)?,
        _ => {
            let size = (text.number("width")?, text.number("height")?);
            let is_color = matches!(&*magic, "P3" | "P6" | "PF");
            let format = by_channels(if is_color { 3 } else { 1 }, Sample::U8)?;
            let has_maximum = matches!(&*magic, "P2" | "P3" | "P5" | "P6");
            (
                size,
                format,
                if has_maximum {
                    text.number("maximum value")?
                } else {
                    1
                },
            )
        }
    };
    let (mut coding, mut endian) = (Coding::Same, Endian::Big);
    match (&*magic, most) {
        (_, 0) => return fault("its maximum value is 0"),
        ("P1" | "P2" | "P3", _) => {
            format.sample = if most == 255 { Sample::U8 } else { Sample::F32 };
            return Ok(Picture::new(
                size,
                format,
                Ascii {
                    text,
                    most,
                    is_bitmap: magic == "P1",
                },
            ));
        }
        ("P4", _) => coding = Coding::Bits,
        ("PF" | "Pf", _) => {
            let scale: f32 = text.number("scale")?;
            if !scale.is_normal() {
                return fault(format!(
                    "its scale is {scale}, whose sign gives no byte order"
                ));
            }
            (format.sample, format.transfer, coding) =
                (Sample::F32, Transfer::Linear, Coding::Upward);
            endian = if scale < 0.0 {
                Endian::Little
            } else {
                Endian::Big
            };
        }
        (_, 255) => {}
        (_, 256..) if most.count_ones() == most.trailing_ones() => {
            format.sample = Sample::U16(most.count_ones() as u8)
        }
        _ => (format.sample, coding) = (Sample::F32, Coding::Fractions(most)),
    }
    // One character ends the header, unless all its lines end in two.
    if ends_lines_with_cr && text.last == b'\r' && text.file.fill_buf()?.starts_with(b"\n") {
        let left =
            text.file.get_ref().metadata()?.len() - io::Seek::stream_position(&mut text.file)?;
        text.file.consume(usize::from(
            left > Body {
                format,
                size,
                endian,
                coding,
            }
            .bytes(),
        ));
    }
    Body {
        format,
        size,
        endian,
        coding,
    }
    .open(text.file)
}

fn pam(text: &mut Text) -> io::Result<((u32, u32), Format, u16)> {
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
    let plain = by_channels(depth, Sample::U8)?;
    let name = tuple.strip_suffix("_ALPHA");
    let alpha = if name.is_some() {
        AlphaMode::Straight
    } else {
        AlphaMode::None
    };
    let format = match name.unwrap_or(&tuple) {
        "" => plain,
        "GRAYSCALE" | "BLACKANDWHITE" => Format {
            model: Model::Gray,
            alpha,
            ..plain
        },
        "RGB" => Format {
            model: Model::Rgb,
            alpha,
            ..plain
        },
        "CMYK" if name.is_none() => Format {
            model: Model::Cmyk,
            alpha,
            ..plain
        },
        _ => return fault(format!("the tuple type {tuple:?} is not supported")),
    };
    if format.channels() as u64 != depth {
        return fault(format!(
            "expected {} channels of {tuple}, got {depth}",
            format.channels()
        ));
    }
    Ok((size, format, most))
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

    fn number<T: std::str::FromStr>(&mut self, what: &str) -> io::Result<T> {
        number(what, &self.word()?)
    }
}

/// Samples in decimal.
struct Ascii {
    text: Text,
    most: u16,
    /// Digits need no space between them, and 1 is black.
    is_bitmap: bool,
}

impl Reader for Ascii {
    fn read(&mut self, planes: &mut [&mut [u8]]) -> io::Result<()> {
        for out in planes[0].chunks_mut(if self.most == 255 { 1 } else { 4 }) {
            let word = if self.is_bitmap {
                self.text.word_of_at_most(1)?
            } else {
                self.text.word()?
            };
            let value = number("sample", &word)?;
            let light = fraction(value, self.most)?;
            match out {
                [byte] => *byte = value as u8,
                _ => out.copy_from_slice(
                    &if self.is_bitmap { 1.0 - light } else { light }.to_ne_bytes(),
                ),
            }
        }
        Ok(())
    }
}
