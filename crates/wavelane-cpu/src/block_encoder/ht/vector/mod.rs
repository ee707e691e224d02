//! The clean-up pass with a quad in each byte lane.
//!
//! Rows of quads are padded to *pieces* of 16 and put end to end. Each 128 bits of a vector hold one
//! piece, so blocks of any width fill the vectors, and no shuffle has to cross 128 bits.
//!
//! 1. [`exponents`] reads the samples.
//! 2. [`quads`] finds each quad's context, exponent bound and codeword.
//! 3. [`output`] joins the codes of several quads within the vectors, and appends them to the strings.

mod exponents;
mod output;
mod quads;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{CleanUp, Streams};
use crate::{
    block_encoder::{Input, padded::Padded},
    vector::Lanes,
};

/// The quads in a piece.
const PIECE: usize = 16;

/// The zeros before the first exponent: more than a row of the widest block.
const LEAD: usize = 512 + 64;

/// A vector of quads.
#[derive(Clone, Copy)]
struct Quads<S: Simd> {
    /// The MagSgn values of their samples, in the order in which they are coded.
    values: [S::u16s; 8],
    /// Their indices among the codewords, and later their entries.
    codes: [S::u16s; 2],
    rho: S::u8s,
    bound: S::u8s,
    residual: S::u8s,
    /// A bit for each quad after the first row that has a MEL event, and for each that is not empty.
    events: u64,
    occupied: u64,
}

/// All ones for the quads of a vector that are what the name says.
#[derive(Clone, Copy)]
struct Edges<S: Simd> {
    inside: S::u8s,
    after_first_row: S::u8s,
    after_first_column: S::u8s,
    before_last_column: S::u8s,
}

/// Working memory.
pub struct Encoder<S: Simd> {
    simd: S,
    /// The size of the last block, for which `padded` and `edges` hold.
    size: (usize, usize),
    padded: Padded,
    edges: Vec<Edges<S>>,
    quads: Vec<Quads<S>>,
    /// For each of the four places in a quad, every quad's magnitude exponent.
    exponents: [Vec<u8>; 4],
    /// If the magnitudes are too large for [`Quads::values`], every quad's values.
    deep_values: Vec<[u32; 4]>,
    words: Vec<i16>,
}

impl<S: Lanes> Encoder<S> {
    pub(in crate::block_encoder::ht) fn boxed(simd: S) -> Box<dyn CleanUp> {
        Box::new(Self {
            simd,
            size: (0, 0),
            padded: Padded::default(),
            edges: Vec::new(),
            quads: Vec::new(),
            exponents: Default::default(),
            deep_values: Vec::new(),
            words: Vec::new(),
        })
    }

    /// The quads in a padded row.
    #[inline(always)]
    fn row(&self) -> usize {
        self.padded.width / 2
    }
}

#[inline(never)]
#[simd]
fn resize<S: Lanes>(simd: S, memory: &mut Encoder<S>, (width, height): (usize, usize)) {
    let lanes = S::u8s::LEN;
    memory.size = (width, height);
    memory.padded = Padded {
        width: width.next_multiple_of(2 * PIECE),
        height: height.next_multiple_of(2 * lanes / PIECE),
    };
    let row = memory.row();
    let count = row * memory.padded.height / 2;
    for exponents in &mut memory.exponents {
        exponents.resize(exponents.len().max(LEAD + count), 0);
    }
    let (bytes, words) = (simd.bytes(0), S::u16s::splat(simd, 0));
    let blank = Quads {
        values: [words; 8],
        codes: [words; 2],
        rho: bytes,
        bound: bytes,
        residual: bytes,
        events: 0,
        occupied: 0,
    };
    memory.quads.resize(count / lanes, blank);
    let blank = Edges {
        inside: bytes,
        after_first_row: bytes,
        after_first_column: !bytes,
        before_last_column: !bytes,
    };
    memory.edges.clear();
    memory.edges.resize(count / lanes, blank);
    for first in (0..count).step_by(PIECE) {
        let (x, y) = (first % row, first / row);
        let (edges, lane) = (&mut memory.edges[first / lanes], first % lanes);
        if 2 * y < height {
            edges.inside.as_mut_slice()[lane..][..PIECE.min(width.div_ceil(2) - x)].fill(0xFF);
        }
        if y > 0 {
            edges.after_first_row.as_mut_slice()[lane..][..PIECE].fill(0xFF);
        }
        if x == 0 {
            edges.after_first_column[lane] = 0;
        }
        if x + PIECE == row {
            edges.before_last_column[lane + PIECE - 1] = 0;
        }
    }
}

impl<S: Lanes> CleanUp for Encoder<S> {
    fn encode(&mut self, block: &Input, shift: u32, streams: &mut Streams) -> (u32, usize) {
        let simd = self.simd;
        if self.size != (block.width, block.height) {
            resize(simd, self, (block.width, block.height));
        }
        self.deep_values.clear();
        let mut bits = exponents::load(simd, self, block, shift);
        if bits == 0 {
            return (0, 0);
        }
        if bits > exponents::MOST_BITS {
            bits = exponents::load_deep(simd, self, block, shift);
        }
        quads::classify(simd, self);
        (bits, output::write(simd, self, streams))
    }
}
