//! Netpbm's PGM, PPM and PAM.

use std::io;

use wavelane::{ColorSpace, Layout};

use super::{FileType, Meaning, plain::Plain, samples::Recode};
use crate::output::Output;

pub fn create(output: Output, layout: &Layout, file_type: FileType) -> io::Result<Plain> {
    let (plane, meaning) = (&layout.planes[0], Meaning::of(layout));
    let (width, height, channels) = (plane.width, plane.height, plane.channels());
    // A file has one maximum, so shallower channels are scaled to the deepest.
    let bits = plane
        .depths
        .iter()
        .map(|depth| depth.bits)
        .max()
        .unwrap_or(1);
    let max = (1u32 << bits) - 1;
    let is_gray = meaning.is_gray() && channels == 1;
    let is_rgb = meaning.is_rgb() && channels == 3;

    let header = if file_type == FileType::Pam || !(is_gray || is_rgb) {
        let tuple_type = tuple_type(meaning, channels);
        format!(
            "P7\nWIDTH {width}\nHEIGHT {height}\nDEPTH {channels}\nMAXVAL {max}\n{tuple_type}ENDHDR\n"
        )
    } else if file_type == FileType::Ppm || is_rgb {
        format!("P6\n{width} {height}\n{max}\n")
    } else {
        format!("P5\n{width} {height}\n{max}\n")
    };
    let recode = Recode::to_depth(plane, bits, meaning.color == ColorSpace::InvertedGray);
    let mut plain = Plain::new(output, header.as_bytes(), recode)?;
    plain.gray_as_rgb = file_type == FileType::Ppm && is_gray;
    Ok(plain)
}

/// PAM's TUPLTYPE line, if the channels have a name.
fn tuple_type(meaning: Meaning, channels: usize) -> String {
    if meaning.color.channels() != Some(channels - usize::from(meaning.has_alpha)) {
        return String::new();
    }
    let color = match meaning.color {
        _ if meaning.is_gray() => "GRAYSCALE".into(),
        _ if meaning.is_rgb() => "RGB".into(),
        other => other.to_string().to_uppercase(),
    };
    format!(
        "TUPLTYPE {color}{}\n",
        if meaning.has_alpha { "_ALPHA" } else { "" }
    )
}
