//! YUV4MPEG2, with FFmpeg's deep colour spaces and range.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
};

use wavelane::{
    Format, Layout,
    pixel::{Range, Siting},
};

use super::{
    Film, Raster, check_page, fault, number,
    plain::{Body, Coding},
};
use crate::write::{Endian, Timing};

pub fn open(mut file: BufReader<File>, page: usize) -> io::Result<Raster> {
    let header = line(&mut file)?;
    let (mut width, mut height, mut space, mut range, mut timing) =
        (None, None, "420jpeg", None, Timing::STILL);
    let ratio = |what, text: &str| match text.split_once(':') {
        Some((above, below)) => Ok([number(what, above)?, number(what, below)?]),
        None => fault(format!(
            "its {what} is {text:?}; expected a ratio such as 25:1"
        )),
    };
    for word in header.split_ascii_whitespace().skip(1) {
        match word.split_at_checked(1).unwrap_or_default() {
            ("W", text) => width = Some(number("width", text)?),
            ("H", text) => height = Some(number("height", text)?),
            ("C", text) => space = text,
            ("F", text) => timing.rate = ratio("frame rate", text)?,
            ("A", text) => timing.aspect = ratio("pixel aspect", text)?,
            ("I", "t") => timing.interlacing = 't',
            ("I", "b") => timing.interlacing = 'b',
            ("I", "m") => timing.interlacing = '?',
            ("X", "COLORRANGE=FULL") => range = Some(Range::Full),
            ("X", "COLORRANGE=LIMITED") => range = Some(Range::Limited),
            _ => {}
        }
    }
    let Some(size @ (1.., 1..)) = width.zip(height) else {
        return fault("its header lacks a width or a height");
    };
    let (name, siting) = match (space, space.strip_prefix("mono")) {
        ("420jpeg" | "420", _) => ("i420".into(), Some(Siting::Center)),
        ("420mpeg2" | "420paldv", _) => ("i420".into(), Some(Siting::Left)),
        ("mono", _) => ("sgray8".into(), None),
        (_, Some(bits)) if bits.parse::<u8>().is_ok() => (format!("sgray{bits}"), None),
        _ => (format!("i{space}"), None),
    };
    let Ok(format) = name.parse::<Format>() else {
        return fault(format!("the colour space {space:?} is not supported"));
    };

    let body = Body {
        size,
        layout: Layout::of(format, None, size.0, size.1),
        endian: Endian::Little,
        coding: Coding::Same,
    };
    let (length, expected, mut starts) =
        (file.get_ref().metadata()?.len(), body.bytes(), Vec::new());
    while starts.is_empty() || file.stream_position()? < length {
        let frame = starts.len() + 1;
        if !line(&mut file)?.starts_with("FRAME") {
            return fault(format!("frame {frame} does not start with FRAME"));
        }
        let start = file.stream_position()?;
        let actual = length.saturating_sub(start);
        if actual < expected {
            return fault(format!(
                "truncated: expected {expected} bytes in frame {frame}, got {actual}"
            ));
        }
        starts.push(start);
        file.seek(SeekFrom::Start(start + expected))?;
    }
    check_page(page, starts.len())?;
    let mut raster = Raster {
        pages: starts.len(),
        film: Some(Film {
            range,
            siting,
            timing,
        }),
        ..body.frames(file, starts.split_off(page))
    };
    let doubts = [
        (
            space == "420paldv",
            "its chroma was taken to lie halfway between rows",
        ),
        (
            timing.interlacing != 'p' && space.starts_with("420"),
            "its fields were taken for one picture",
        ),
        (
            format.colors() == 1 && range == Some(Range::Limited),
            "its grey was taken for full range",
        ),
    ];
    raster.warnings.extend(
        doubts
            .iter()
            .filter(|doubt| doubt.0)
            .map(|doubt| doubt.1.into()),
    );
    Ok(raster)
}

fn line(file: &mut BufReader<File>) -> io::Result<String> {
    let mut line = Vec::new();
    file.by_ref().take(4096).read_until(b'\n', &mut line)?;
    match line.last() {
        Some(b'\n') => Ok(String::from_utf8_lossy(&line).into()),
        _ => fault("truncated: a header line has no end"),
    }
}
