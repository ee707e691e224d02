//! NumPy's arrays, versions 1 to 3.

use std::{
    fs::File,
    io::{self, BufReader, Read},
};

use wavelane::pixel::{Packing, Sample};

use super::{
    Given, Picture, by_channels, fault, number,
    plain::{Body, Coding},
};
use crate::write::Endian;

pub fn open(mut file: BufReader<File>, given: Given) -> io::Result<Picture> {
    let mut take = |count: u64| {
        let mut bytes = Vec::new();
        match file.by_ref().take(count).read_to_end(&mut bytes)? as u64 == count {
            true => Ok(bytes),
            false => fault("truncated: the header ends early"),
        }
    };
    let length = match take(8)?[6] {
        1 => take(2)?,
        2 | 3 => take(4)?,
        version => return fault(format!("npy version {version} is not supported")),
    };
    let length = length
        .iter()
        .rev()
        .fold(0, |length, &byte| length << 8 | u64::from(byte));
    if length > 1 << 16 {
        return fault(format!(
            "its header of {length} bytes is not that of a plain array"
        ));
    }
    // A Python dictionary, in which neither spaces nor the kind of quote matter.
    let header = String::from_utf8_lossy(&take(length)?)
        .replace(char::is_whitespace, "")
        .replace('"', "'");
    let field = |start: &str, end: &[char]| match header.split_once(start) {
        Some((_, rest)) => Ok(rest.split(end).next().unwrap_or_default()),
        None => fault(format!("its header lacks {start}")),
    };

    let kind = field("'descr':'", &['\''])?;
    let (sample, coding) = match kind.trim_start_matches(['<', '>', '|', '=']) {
        "u1" => (Sample::U8, Coding::Same),
        "b1" => (Sample::F32, Coding::Fractions(1)),
        "u2" => (Sample::U16(16), Coding::Same),
        "i2" => (Sample::I16, Coding::Same),
        "f2" => (Sample::F16, Coding::Same),
        "f4" => (Sample::F32, Coding::Same),
        "f8" => (Sample::F32, Coding::Doubles),
        _ => {
            return fault(format!(
                "its type is {kind:?}; expected bool, uint8, uint16, int16 or a float"
            ));
        }
    };
    if field("'fortran_order':", &[',', '}'])? != "False" {
        return fault("it is in Fortran order; save numpy.ascontiguousarray of it");
    }
    let lengths = field("'shape':(", &[')'])?.split_terminator(',');
    let shape = lengths
        .map(|text| number("shape", text.trim_end_matches('L')))
        .collect::<io::Result<Vec<u32>>>()?;
    let is_planar = given
        .format
        .is_some_and(|format| format.packing == Packing::Planar);
    let (height, width, channels) = match shape[..] {
        [height, width] => (height, width, 1),
        [channels, height, width] if is_planar => (height, width, channels),
        [height, width, channels @ ..=4] => (height, width, channels),
        _ => {
            return fault(format!(
                "its shape is {shape:?}; expected height, width and 1 to 4 channels, or channels \
                 first with --from planar-..."
            ));
        }
    };
    let mut format = by_channels(channels.into(), sample)?;
    if is_planar {
        format = format.planar();
    }
    // The reader then checks the depth.
    if let Some(given) = given
        .format
        .filter(|given| given.sample.held_as() == sample.held_as())
    {
        format.sample = given.sample;
    }
    let endian = if kind.starts_with('>') {
        Endian::Big
    } else {
        Endian::Little
    };
    let picture = Body {
        format,
        size: (width, height),
        endian,
        coding,
    }
    .open(file)?;
    Ok(if kind.contains('f') {
        picture.assume_floats_linear()
    } else {
        picture
    })
}
