//! Finds the mean colour of an image of any size, a strip of rows at a time.
//!
//! `cargo run --release -p wavelane --example stream -- IN`

use std::{env, error::Error};

use wavelane::{DecodeOptions, Decoder, Format, Image};

fn main() -> Result<(), Box<dyn Error>> {
    let image = Image::open(env::args_os().nth(1).ok_or("name a JPEG 2000 file")?)?;
    let options = DecodeOptions {
        format: Some(Format::SRGB8),
        ..DecodeOptions::default()
    };
    let mut sums = [0u64; 3];
    Decoder::default().decode_rows(&image, &options, |rows| {
        for pixel in rows.bytes.chunks_exact(3) {
            for (sum, &value) in sums.iter_mut().zip(pixel) {
                *sum += u64::from(value);
            }
        }
        Ok(())
    })?;
    let info = image.info();
    let pixels = u64::from(info.width) * u64::from(info.height);
    println!("mean sRGB: {:?}", sums.map(|sum| sum / pixels));
    Ok(())
}
