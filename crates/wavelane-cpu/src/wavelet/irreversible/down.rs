//! The 9/7 wavelet's four lifting steps down the columns, from the sub-bands into lines.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{
    PLANE,
    rows::{Planes, Rows, Words, Zeros, dequantize, whole_vectors},
};
use crate::{
    store::DecodedTile,
    wavelet::{
        BATCH, PITCH, STEPS,
        band::BandWindow,
        lifting::{down, load},
    },
};

/// Lifts `width` columns down, into [`BATCH`] lines [`PITCH`] apart.
#[inline(never)]
#[simd]
fn lift<S: Simd, L: Rows<S>, H: Rows<S>>(
    simd: S,
    low: L,
    high: H,
    width: usize,
    history: &mut [f32],
    out: &mut [f32],
) {
    let length = width / 2;
    let (low, high) = (low.cut(length), high.cut(length));
    lift_plane::<S, 0>(simd, &low, &high, length, &mut history[..4 * length], out);
    lift_plane::<S, 1>(
        simd,
        &low,
        &high,
        length,
        &mut history[4 * length..],
        &mut out[PLANE..],
    );
}

#[inline(always)]
fn lift_plane<S: Simd, const PARITY: usize>(
    simd: S,
    low: &impl Rows<S>,
    high: &impl Rows<S>,
    length: usize,
    history: &mut [f32],
    out: &mut [f32],
) {
    const SPAN: usize = (BATCH - 1) * PITCH;
    let lanes = S::f32s::LEN;
    let (history, out) = (&mut history[..4 * length], &mut out[..SPAN + length]);
    let mut x = 0;
    while x + lanes <= length {
        low.look_ahead(simd, x, PARITY);
        high.look_ahead(simd, x, PARITY);
        let rows = [low.load(simd, x, PARITY), high.load(simd, x, PARITY)];
        lift_vector(
            simd,
            rows,
            &mut history[4 * x..4 * (x + lanes)],
            &mut out[x..x + SPAN + lanes],
        );
        x += lanes;
    }
}

#[inline(always)]
fn lift_vector<S: Simd>(
    simd: S,
    mut rows: [[S::f32s; STEPS]; 2],
    saved: &mut [f32],
    out: &mut [f32],
) {
    let lanes = S::f32s::LEN;
    for (pair, saved) in saved.chunks_exact_mut(2 * lanes).enumerate() {
        let mut history = [load(simd, saved, 0), load(simd, saved, lanes)];
        rows = down::<S, f32, STEPS>(pair, rows[0], rows[1], &mut history);
        history[0].store_slice(&mut saved[..lanes]);
        history[1].store_slice(&mut saved[lanes..]);
    }
    for (parity, rows) in rows.iter().enumerate() {
        for (row, vector) in rows.iter().enumerate() {
            vector.store_slice(&mut out[(2 * row + parity) * PITCH..][..lanes]);
        }
    }
}

/// The columns that are low-pass across, or those that are high-pass.
pub struct Half<'a> {
    pub tile: &'a DecodedTile,
    /// LL's lines, or else the sub-band that is low-pass down; then the one that is high-pass.
    pub ll: Option<Planes<'a>>,
    pub low: Option<&'a BandWindow>,
    pub high: &'a BandWindow,
    pub rows: &'a [[u32; STEPS]; 2],
    pub origin: i64,
    /// Whether the history is all zeros.
    pub settled: &'a mut bool,
    pub history: &'a mut [f32],
    pub out: &'a mut [f32],
}

/// Where a batch's rows of one sub-band come from.
enum Source<'a> {
    Zeros,
    Words(Words<'a>),
    Planes(Planes<'a>),
}

impl<'a> Source<'a> {
    /// Rows that do not follow one another in words are first made floats, in `spare`.
    #[inline(always)]
    fn of<S: Simd>(
        simd: S,
        band: &BandWindow,
        tile: &'a DecodedTile,
        rows: &[u32; STEPS],
        spare: &'a mut [f32],
    ) -> Self {
        let (blocks, columns) = (band.blocks(tile, rows), whole_vectors::<S>(band));
        if blocks.iter().all(Option::is_none) {
            return Self::Zeros;
        }
        if let Some(words) = blocks[0].and_then(|blocks| Words::of(blocks, columns.start, rows)) {
            return Self::Words(words);
        }
        for ((blocks, &y), line) in blocks
            .into_iter()
            .zip(rows)
            .zip(spare.chunks_exact_mut(PITCH))
        {
            dequantize(
                simd,
                blocks,
                columns.clone(),
                y,
                line.split_at_mut(PLANE).into(),
            );
        }
        let plane = |start| std::array::from_fn(|row| &spare[row * PITCH + start..]);
        Self::Planes(Planes([plane(0), plane(PLANE)]))
    }
}

/// Lifts a half down. Gives false, and does nothing, if it is all zeros.
#[inline(never)]
#[simd]
pub fn lift_half<S: Simd>(simd: S, half: Half, spare: &mut [f32]) -> bool {
    let Half { tile, rows, .. } = half;
    if half.high.samples.columns().is_empty() {
        return false;
    }
    let columns = whole_vectors::<S>(half.high);
    let start = (columns.start as i64 - half.origin) as usize;
    let (low_spare, high_spare) = spare.split_at_mut(STEPS * PITCH);
    let low = match (half.ll, half.low) {
        (Some(ll), _) => Source::Planes(ll.skip(start / 2)),
        (_, Some(low)) => Source::of(simd, low, tile, &rows[0], low_spare),
        _ => Source::Zeros,
    };
    let high = Source::of(simd, half.high, tile, &rows[1], high_spare);
    // One batch of zeros is enough to empty the history.
    let is_zero = matches!((&low, &high), (Source::Zeros, Source::Zeros));
    if std::mem::replace(half.settled, is_zero) && is_zero {
        return false;
    }
    let (history, out) = (&mut half.history[4 * start..], &mut half.out[start / 2..]);
    macro_rules! with {
        ($source:ident, $body:expr) => {
            match $source {
                Source::Zeros => {
                    let $source = Zeros;
                    $body
                }
                Source::Words($source) => $body,
                Source::Planes($source) => $body,
            }
        };
    }
    with!(
        low,
        with!(high, lift(simd, low, high, columns.len(), history, out))
    );
    true
}
