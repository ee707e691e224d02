//! Writes an sRGB thumbnail as PPM, decoding only the resolution levels that it needs.
//!
//! `cargo run --release -p wavelane --example thumbnail -- IN > OUT.ppm`

use std::{
    env,
    error::Error,
    io::{self, Write},
};

use wavelane::{DecodeOptions, Decoder, Format, Image};

fn main() -> Result<(), Box<dyn Error>> {
    let image = Image::open(env::args_os().nth(1).ok_or("name a JPEG 2000 file")?)?;
    let options = DecodeOptions {
        fit: Some((256, 256)),
        format: Some(Format::SRGB8),
        ..DecodeOptions::default()
    };
    let picture = Decoder::default().decode(&image, &options)?;
    for warning in &picture.report.warnings {
        eprintln!("warning: {warning}");
    }
    let (plane, mut out) = (&picture.layout.planes[0], io::stdout().lock());
    write!(out, "P6\n{} {}\n255\n", plane.width, plane.height)?;
    Ok(out.write_all(picture.planes[0].as_bytes())?)
}
