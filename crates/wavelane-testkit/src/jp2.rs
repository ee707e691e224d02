//! The least JP2 file around a codestream (Annex I).

use crate::markers::depth_byte;
use crate::options::Options;

/// A box of type `kind`.
pub fn boxed(kind: &[u8; 4], content: &[u8]) -> Vec<u8> {
    [&(content.len() as u32 + 8).to_be_bytes(), kind, content].concat()
}

/// A colour specification box with an enumerated space: 16 is sRGB, 17 grey and 18 sYCC.
pub fn enumerated_color(space: u32) -> Vec<u8> {
    boxed(b"colr", &[&[1, 0, 0][..], &space.to_be_bytes()].concat())
}

/// A JP2 file, or JPH for HT. `header_boxes` go into the header box, and need to include a colour
/// specification; `other_boxes` go between it and the codestream's box, which is last.
pub fn wrap(
    options: &Options,
    codestream: &[u8],
    header_boxes: &[Vec<u8>],
    other_boxes: &[Vec<u8>],
) -> Vec<u8> {
    let depths: Vec<u8> = options.components.iter().map(depth_byte).collect();
    let uniform = depths.iter().all(|&depth| depth == depths[0]);
    let image = [
        &options.size[1].to_be_bytes()[..],
        &options.size[0].to_be_bytes(),
        &(depths.len() as u16).to_be_bytes(),
        &[if uniform { depths[0] } else { 255 }, 7, 0, 0],
    ];
    let mut header = boxed(b"ihdr", &image.concat());
    if !uniform {
        header.extend(boxed(b"bpcc", &depths));
    }
    header.extend(header_boxes.concat());
    let brand = if options.uses_ht() { b"jph " } else { b"jp2 " };
    [
        boxed(b"jP  ", b"\r\n\x87\n"),
        boxed(b"ftyp", &[*brand, [0; 4], *brand].concat()),
        boxed(b"jp2h", &header),
        other_boxes.concat(),
        boxed(b"jp2c", codestream),
    ]
    .concat()
}
