//! Decodes a series of small images, such as the slices of a scan, in one call.
//!
//! `cargo run --release -p wavelane --example batch -- IN...`

use std::env;

use wavelane::{DecodeOptions, Decoder, Image};

fn main() -> wavelane::Result<()> {
    let paths = Vec::from_iter(env::args_os().skip(1));
    let images = paths
        .iter()
        .map(Image::open)
        .collect::<Result<Vec<_>, _>>()?;
    let options = DecodeOptions::default();
    let pictures = Decoder::default().decode_batch(images.iter().map(|image| (image, &options)));
    for (path, picture) in paths.iter().zip(pictures) {
        let layout = picture?.layout;
        let plane = &layout.planes[0];
        println!(
            "{path:?}: {} x {}, {} in {:?}",
            plane.width, plane.height, layout.color, plane.sample
        );
    }
    Ok(())
}
