//! NumPy's arrays, versions 1 to 3.

use std::{
    fs::File,
    io::{self, BufReader, Read},
};

use wavelane::{Depth, SampleType, pixel::Packing};

use super::{
    Given, MAX_CHANNELS, Raster, by_channels, fault, full_depth, make_planar, number,
    plain::{Body, Coding},
};
use crate::write::Endian;

pub fn open(mut file: BufReader<File>, given: Given) -> io::Result<Raster> {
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
        "u1" | "b1" => (SampleType::U8, Coding::Same),
        "i1" => (SampleType::I8, Coding::Same),
        "u2" => (SampleType::U16, Coding::Same),
        "i2" => (SampleType::I16, Coding::Same),
        "u4" => (SampleType::U32, Coding::Same),
        "i4" => (SampleType::I32, Coding::Same),
        "u8" => (SampleType::U32, Coding::Wide),
        "i8" => (SampleType::I32, Coding::Wide),
        "f2" => (SampleType::F16, Coding::Same),
        "f4" => (SampleType::F32, Coding::Same),
        "f8" => (SampleType::F32, Coding::Wide),
        _ => {
            return fault(format!(
                "its type is {kind:?}; expected bool, an integer or a float"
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
        [channels, height, width] if is_planar => (height, width, channels as usize),
        [height, width, channels] => (height, width, channels as usize),
        _ => (0, 0, 0),
    };
    if !(1..=MAX_CHANNELS).contains(&channels) {
        return fault(format!(
            "its shape is {shape:?}; expected height, width and up to {MAX_CHANNELS} channels"
        ));
    }
    let depth = match kind.ends_with("b1") {
        true => Depth::unsigned(1),
        false => full_depth(sample),
    };
    let mut layout = by_channels((width, height), sample, vec![depth; channels]);
    if is_planar {
        make_planar(&mut layout);
    }
    let endian = if kind.starts_with('>') {
        Endian::Big
    } else {
        Endian::Little
    };
    let body = Body {
        size: (width, height),
        layout,
        endian,
        coding,
    };
    let mut raster = body.open(file)?.assume_floats_linear();
    if channels > 4 && channels > height as usize {
        raster.doubt = Some(format!(
            "its shape was taken for {height} rows of {width} pixels with {channels} channels"
        ));
    }
    Ok(raster)
}
