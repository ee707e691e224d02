//! A plain JPEG 2000 writer that makes inputs for wavelane's tests, and says what they decode to.
//!
//! It follows ITU-T T.800 and T.814 clause by clause and shares no code with the other crates, so
//! that it can be their oracle. The options have to be ones that the standards allow.
//!
//! ```
//! use wavelane_testkit::{Options, encode};
//!
//! let encoded = encode(&Options::new(40, 30, 3, 8), |c, x, y| (x + y) as i64 + c as i64);
//! assert_eq!(encoded.bytes[..2], [0xFF, 0x4F]);
//! assert_eq!(encoded.expected(0, None)[2].at(5, 7), 14.0);
//! ```

mod bits;
mod block;
mod classic;
mod codestream;
mod geometry;
mod ht;
pub mod jp2;
mod markers;
mod mq;
mod options;
mod packet;
mod picture;
mod random;
mod tile;
mod wavelet;

pub use geometry::{Plane, Rect};
pub use options::{
    BlockCoder, BlockStyle, Coding, Component, Options, PacketHeaders, Progression,
    ProgressionChange, Quantization, Style,
};
pub use picture::Picture;

use std::collections::HashMap;

use tile::Tile;

/// A codestream, with what is needed to say how it must decode.
pub struct Encoded {
    /// The codestream, from SOC to EOC.
    pub bytes: Vec<u8>,
    /// What it was made with.
    pub options: Options,
    tiles: Vec<Tile>,
}

/// Encodes `sample(component, x, y)`, where x and y count from the component's top left sample.
pub fn encode(options: &Options, sample: impl Fn(usize, u64, u64) -> i64) -> Encoded {
    let mut rng = fastrand::Rng::with_seed(options.seed);
    let tiles: Vec<Tile> = (options.tiles().into_iter().enumerate())
        .map(|(index, rect)| Tile::analyze(options, index, rect, &sample, &mut rng))
        .collect();
    let packets = tiles
        .iter()
        .map(|tile| packet::write_all(options, tile, &mut rng))
        .collect();
    let bytes = codestream::write(options, packets, &mut rng);
    Encoded {
        bytes,
        options: options.clone(),
        tiles,
    }
}

/// A codestream of empty packets, whose cost follows their number and not the image's area.
///
/// Every sample decodes to [`Component::offset`].
pub fn flat(options: &Options) -> Vec<u8> {
    let tiles = options.tiles().into_iter().enumerate();
    let packets = tiles
        .map(|(index, rect)| packet::write_empty(options, index, rect))
        .collect();
    codestream::write(
        options,
        packets,
        &mut fastrand::Rng::with_seed(options.seed),
    )
}

/// A codestream whose tiles of equal size are copies of the first such tile: a large file, cheaply.
///
/// All tiles have to lie alike on the grids of the wavelet, the precincts and the code-blocks.
pub fn repeated(options: &Options, sample: impl Fn(usize, u64, u64) -> i64) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(options.seed);
    let mut by_size = HashMap::new();
    let tiles = options.tiles().into_iter().enumerate();
    let packets = tiles.map(|(index, rect)| {
        let packets = by_size
            .entry((rect.width(), rect.height()))
            .or_insert_with(|| {
                let tile = Tile::analyze(options, index, rect, &sample, &mut rng);
                packet::write_all(options, &tile, &mut rng)
            });
        packets.clone()
    });
    codestream::write(options, packets.collect(), &mut rng)
}

impl Encoded {
    /// The components as coded, with `reduce` resolutions dropped and at most `layers` layers.
    ///
    /// Coefficients are rebuilt at the midpoint (r = 1/2, rounded down for 5/3). Samples are
    /// clamped to their depth. They are whole numbers for 5/3 and are left unrounded for 9/7.
    pub fn expected(&self, reduce: u8, layers: Option<u16>) -> Vec<Plane> {
        let options = &self.options;
        let mut planes: Vec<Plane> = (options.components.iter())
            .map(|component| Plane::zeros(options.area().sampled(component).reduced(reduce)))
            .collect();
        for tile in &self.tiles {
            let parts = tile.synthesize(options, reduce, layers.unwrap_or(u16::MAX));
            for (plane, part) in planes.iter_mut().zip(&parts) {
                plane.paste(part);
            }
        }
        planes
    }
}
