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
    [even_history, odd_history]: [&mut [f32]; 2],
    out: &mut [f32],
) {
    let length = width / 2;
    let (low, high) = (low.cut(length), high.cut(length));
    lift_plane::<S, 0>(simd, &low, &high, length, even_history, out);
    lift_plane::<S, 1>(simd, &low, &high, length, odd_history, &mut out[PLANE..]);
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

/// For the two sub-bands of a half's last batch: the top of the blocks that it read, if any is
/// coded. It is `None` if the rows did not all come from the same blocks.
pub type LastBlocks = Option<[Option<u32>; 2]>;

/// The columns that are low-pass across, or those that are high-pass.
pub struct Half<'a> {
    pub tile: &'a DecodedTile,
    /// LL's lines, or else the sub-band that is low-pass down; then the one that is high-pass.
    pub ll: Option<Planes<'a>>,
    pub low: Option<&'a BandWindow>,
    pub high: &'a BandWindow,
    pub rows: &'a [[u32; STEPS]; 2],
    pub origin: i64,
    pub last: &'a mut LastBlocks,
    pub history: &'a mut [f32],
    pub out: &'a mut [f32],
}

/// Where a batch's rows of one sub-band come from.
#[derive(Clone, Copy)]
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

    /// Whether a column may be other than zero, and where that next changes.
    #[inline(always)]
    fn run(&self, x: usize, end: usize) -> (bool, usize) {
        match self {
            Self::Words(words) => words.blocks.run(x, end),
            Self::Planes(_) => (true, end),
            Self::Zeros => (false, end),
        }
    }

    #[inline(always)]
    fn top(&self) -> Option<u32> {
        match self {
            Self::Words(words) => Some(words.blocks.area.y0),
            _ => None,
        }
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
    // One batch of zeros empties the history, so later ones from the same blocks need no lifting.
    let is_mixed = matches!(low, Source::Planes(_)) || matches!(high, Source::Planes(_));
    let blocks = (!is_mixed).then_some([low.top(), high.top()]);
    let is_settled = std::mem::replace(half.last, blocks) == blocks && !is_mixed;
    if is_settled && blocks == Some([None; 2]) {
        return false;
    }
    let (even_history, odd_history) = half.history.split_at_mut(half.history.len() / 2);
    let mut x = columns.start;
    while x < columns.end {
        let (has_high, end) = high.run(x, columns.end);
        let (has_low, end) = low.run(x, end);
        let (skipped, width) = ((x - columns.start) / 2, end - x);
        let at = start / 2 + skipped;
        let history = [&mut even_history[4 * at..], &mut odd_history[4 * at..]];
        let out = &mut half.out[at..];
        macro_rules! with {
            ($source:ident if $coded:ident, $body:expr) => {
                match $source {
                    Source::Words(rows) if $coded => {
                        let $source = rows.skip(skipped);
                        $body
                    }
                    Source::Planes(rows) => {
                        let $source = rows.skip(skipped);
                        $body
                    }
                    _ => {
                        let $source = Zeros;
                        $body
                    }
                }
            };
        }
        if is_settled && !has_low && !has_high {
            let planes = out.chunks_mut(PLANE).take(2 * BATCH);
            planes.for_each(|plane| plane[..width / 2].fill(0.0));
        } else {
            with!(low if has_low, with!(high if has_high, lift(simd, low, high, width, history, out)));
        }
        x = end;
    }
    true
}
