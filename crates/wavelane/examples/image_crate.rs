//! Opens a JPEG 2000 file through the `image` crate.
//!
//! `cargo run --release -p wavelane --features image --example image_crate -- IN`

use std::{env, error::Error};

fn main() -> Result<(), Box<dyn Error>> {
    wavelane::register_image_hooks();
    let picture = image::open(env::args_os().nth(1).ok_or("name a JPEG 2000 file")?)?;
    println!(
        "{} x {}, {:?}",
        picture.width(),
        picture.height(),
        picture.color()
    );
    Ok(())
}
