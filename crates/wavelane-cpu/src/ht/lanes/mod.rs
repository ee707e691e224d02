//! The clean-up pass of a group of blocks, a row of quads at a time.
//!
//! The serial [`vlc`] step has a block in each 16-bit lane. Its results are transposed for the
//! [`magsgn`] step, which is parallel along a row.

mod deep;
mod magsgn;
mod vlc;

use fearless_simd::{i16x8, prelude::*};
use fearless_simd_macros::simd;
use wavelane_codestream::Result;
use wavelane_math::Isa;

use self::{
    magsgn::{Blocks, Chunk, Exponents, Lines, Windows},
    vlc::{Half, Pair},
};
use super::{
    clean_up_segment,
    strings::{CleanUp, Strings},
    tables::STATE_SHIFT,
    wants_half_steps,
};
use crate::{
    block::{BlockJob, copy_row},
    vector::{Lanes, MOST_LANES, for_each_width, prefetch},
};

/// The vectors that the MagSgn step needs for a whole group.
const VECTORS: usize = 16;

/// The lane decoder of one instruction set, with its working memory.
pub(super) trait GroupDecoder: Send {
    fn lanes(&self) -> usize;

    /// Writes each block's signed magnitudes or half-steps: to its buffer if `wide`, else to its rows.
    /// Gives its largest exponent bound; or `None` if it does not fit or may be damaged.
    fn decode(
        &mut self,
        jobs: &mut [BlockJob],
        strings: &mut Strings,
        wide: bool,
    ) -> Result<Vec<Option<u32>>>;
}

/// The decoders that an instruction set allows, narrowest first.
pub(super) fn decoders(isa: Isa) -> Vec<Box<dyn GroupDecoder>> {
    fn boxed<S: Lanes>(simd: S) -> Box<dyn GroupDecoder> {
        let (pairs, exponents) = Default::default();
        Box::new(Decoder {
            simd,
            pairs,
            exponents,
        })
    }
    for_each_width!(isa, boxed).collect()
}

struct Decoder<S: Lanes> {
    simd: S,
    pairs: Vec<Pair<S>>,
    /// For two rows of quads: each chunk's exponents, between two empty chunks.
    exponents: [Vec<[Exponents<S>; VECTORS]>; 2],
}

impl<S: Lanes> GroupDecoder for Decoder<S> {
    fn lanes(&self) -> usize {
        S::u8s::LEN
    }

    fn decode(
        &mut self,
        jobs: &mut [BlockJob],
        strings: &mut Strings,
        wide: bool,
    ) -> Result<Vec<Option<u32>>> {
        decode(self.simd, self, jobs, strings, wide)
    }
}

/// The lane of the VLC step that, once transposed, is in the part of the vector that a block has.
fn lane_of<S: Simd>(block: usize) -> usize {
    let parts = S::u8s::LEN / 16;
    let (vector, part) = (block / parts, block % parts);
    vector / 8 * S::u16s::LEN + 8 * part + vector % 8
}

/// A block's place in its MagSgn string, and where its samples go.
#[derive(Default)]
struct Output<'o, 'a> {
    byte: usize,
    last_byte: usize,
    rows: &'o mut [[&'a mut [i16]; 2]],
    /// The distance to the row of quads after the next, which is still in a distant cache.
    ahead: usize,
    wide: &'o mut [u32],
}

impl Output<'_, '_> {
    /// Gives each block's string from the start of its chunk, and moves past the chunk.
    #[inline(always)]
    fn windows<'s, S: Lanes>(
        outputs: &mut [Self],
        chunk: &Chunk<S>,
        string: &'s [u8],
    ) -> Windows<'s> {
        let mut windows: Windows = [&[0; _]; 4];
        for (part, (output, window)) in outputs.iter_mut().zip(&mut windows).enumerate() {
            *window = string[output.byte.min(output.last_byte)..]
                .first_chunk()
                .expect("the strings are padded");
            output.byte += usize::from(chunk.used[8 * part]);
        }
        windows
    }
}

#[inline(never)]
#[simd]
fn decode<S: Lanes>(
    simd: S,
    memory: &mut Decoder<S>,
    jobs: &mut [BlockJob],
    strings: &mut Strings,
    wide: bool,
) -> Result<Vec<Option<u32>>> {
    let parts = S::u8s::LEN / 16;
    let width = jobs.iter().map(|job| job.width).max().unwrap_or(0);
    let rows = jobs
        .iter()
        .map(|job| job.height.div_ceil(2))
        .max()
        .unwrap_or(0);
    let stride = if width <= 16 {
        16
    } else {
        width.next_multiple_of(32)
    };
    let zero = simd.bytes(0);

    strings.clear();
    let mut clean_ups: [CleanUp; MOST_LANES] = std::array::from_fn(|_| CleanUp::default());
    let mut sizes = [(0, 0); MOST_LANES];
    let mut blocks = [Blocks::<S> {
        half_steps: zero,
        largest: zero,
        phase: zero.bitcast(),
    }; VECTORS];
    let most_bits = if wide {
        deep::MOST_BITS
    } else {
        magsgn::MOST_BITS
    };
    let mut outputs: Vec<Output> = Vec::with_capacity(S::u8s::LEN);
    let count = jobs.len();
    let mut segments: [&[u8]; MOST_LANES + 1] = [&[]; _];
    segments
        .iter_mut()
        .zip(&*jobs)
        .for_each(|(segment, job)| *segment = clean_up_segment(job));
    for (index, job) in jobs.iter_mut().enumerate() {
        let lane = lane_of::<S>(index);
        // Sorting has scattered the blocks. The next one's end is read first, and then its start.
        let next = segments[index + 1];
        [next.last(), next.first()]
            .into_iter()
            .flatten()
            .for_each(|byte| prefetch(simd, byte));
        if let Some(clean_up) = strings.add(simd, lane, segments[index], next)? {
            clean_ups[lane] = clean_up;
            sizes[lane] = (job.width.div_ceil(2), job.height.div_ceil(2));
        }
        if wants_half_steps(job) {
            blocks[index / parts].half_steps.as_mut_slice()[index % parts * 16..][..16].fill(0xFF);
        }
        job.out.stride = stride;
        if wide {
            job.out.samples.reserve::<u32>(2 * rows * stride)?;
        }
        let bits = &clean_ups[lane].magsgn_bits;
        outputs.push(Output {
            byte: bits.start / 8,
            last_byte: bits.end / 8,
            ahead: job.rows[1]
                .as_ptr()
                .addr()
                .saturating_sub(job.rows[0].as_ptr().addr())
                * 2,
            rows: job.rows.as_chunks_mut().0,
            wide: job.out.samples.get_mut(),
        });
    }
    outputs.resize_with(count.next_multiple_of(parts), Output::default);
    strings.pad()?;

    let mut halves = [
        Half::new(simd, |lane| sizes[lane]),
        Half::new(simd, |lane| sizes[S::u16s::LEN + lane]),
    ];
    let (pairs, chunks) = (width.div_ceil(4), width.div_ceil(32));
    memory.pairs.clear();
    memory.pairs.resize(8 * chunks + 1, Pair::empty(simd));
    for exponents in &mut memory.exponents {
        exponents.clear();
        exponents.resize(chunks + 2, [[zero; 2]; VECTORS]);
    }
    let [mut above, mut below] = memory.exponents.each_mut();
    let mut row_chunks = [Chunk::empty(simd); VECTORS];
    let mut live = count;
    for row in 0..rows {
        // The smallest blocks come last, and end first.
        while live > 0 && sizes[lane_of::<S>(live - 1)].1 <= row {
            live -= 1;
        }
        let row_chunks = &mut row_chunks[..live.div_ceil(parts)];
        let pairs = &mut memory.pairs[..=pairs];
        if row == 0 {
            vlc::decode_row::<S, true>(simd, &mut halves, row, pairs, strings, &mut clean_ups);
        } else {
            vlc::decode_row::<S, false>(simd, &mut halves, row, pairs, strings, &mut clean_ups);
        }
        for (index, pairs) in memory.pairs.as_chunks().0.iter().enumerate() {
            measure(
                simd,
                pairs,
                &above[index..index + 3],
                row_chunks,
                &mut blocks,
                most_bits,
            );
            let place = Place {
                x: 32 * index,
                y: 2 * row,
                stride,
            };
            let (string, exponents) = (&strings.magsgn, &mut below[index + 1]);
            let unpack = match (wide, stride) {
                (true, _) => deep::unpack,
                (false, 16) => unpack::<S, 1>,
                (false, _) => unpack::<S, 2>,
            };
            unpack(
                simd,
                row_chunks,
                &blocks,
                string,
                &mut outputs,
                exponents,
                place,
            );
        }
        std::mem::swap(&mut above, &mut below);
        if row == 1 {
            // Deep blocks show themselves early. If they are most, it is not worth going on.
            let mut too_deep = 0;
            for blocks in &blocks {
                too_deep += usize::from(
                    (blocks.largest - blocks.half_steps)
                        .simd_gt(most_bits)
                        .any_true(),
                );
            }
            if 2 * too_deep * parts > count {
                return Ok(vec![None; count]);
            }
        }
    }

    for Blocks { largest, .. } in &mut blocks {
        *largest = largest.max(largest.slide_within_blocks::<8>(zero));
        *largest = largest.max(largest.slide_within_blocks::<4>(zero));
        *largest = largest.max(largest.slide_within_blocks::<2>(zero));
        *largest = largest.max(largest.slide_within_blocks::<1>(zero));
    }
    let verdict = |(index, output): (usize, &Output)| {
        let (lane, blocks, part) = (lane_of::<S>(index), &blocks[index / parts], index % parts);
        let clean_up = &clean_ups[lane];
        let largest = blocks.largest[16 * part];
        let sound = sizes[lane].0 > 0
            && largest + (blocks.half_steps[16 * part] & 1) <= most_bits
            && usize::from(halves[lane / S::u16s::LEN].position[lane % S::u16s::LEN])
                <= clean_up.vlc_bits
            && 8 * output.byte + usize::from(blocks.phase[8 * part]) <= clean_up.magsgn_bits.end;
        sound.then_some(u32::from(largest))
    };
    Ok(outputs[..count].iter().enumerate().map(verdict).collect())
}

/// Turns eight pairs of the VLC step's lanes into each block's chunk, and measures the chunks.
#[inline(never)]
#[simd]
fn measure<S: Lanes>(
    simd: S,
    pairs: &[Pair<S>; 8],
    above: &[[Exponents<S>; VECTORS]],
    chunks: &mut [Chunk<S>],
    blocks: &mut [Blocks<S>; VECTORS],
    most_bits: u8,
) {
    for (half, chunks) in chunks.chunks_mut(8).enumerate().take(2) {
        let (mut states, mut u) = ([pairs[0].u[half]; 8], [pairs[0].u[half]; 8]);
        for (index, pair) in pairs.iter().enumerate() {
            states[index] = pair.entries[0][half] >> STATE_SHIFT
                | pair.entries[1][half] & (0xFF << STATE_SHIFT);
            u[index] = pair.u[half];
        }
        let (states, u) = (simd.transpose_words(states), simd.transpose_words(u));
        for (chunk, (states, u)) in chunks.iter_mut().zip(states.iter().zip(&u)) {
            (chunk.states, chunk.bounds) = (states.to_bytes(), u.to_bytes());
        }
    }
    let [left, own, right] = above else { return };
    for (index, (chunk, blocks)) in chunks.iter_mut().zip(blocks).enumerate() {
        chunk.measure(
            blocks,
            [
                left[index][1],
                own[index][0],
                own[index][1],
                right[index][0],
            ],
            most_bits,
        );
    }
}

/// Where a chunk's samples go in its block.
#[derive(Clone, Copy)]
struct Place {
    x: usize,
    y: usize,
    /// The distance between the rows of a buffer.
    stride: usize,
}

/// Decodes the samples of one or both halves of each block's chunk.
#[inline(never)]
#[simd]
fn unpack<S: Lanes, const HALVES: usize>(
    simd: S,
    chunks: &[Chunk<S>],
    blocks: &[Blocks<S>; VECTORS],
    string: &[u8],
    outputs: &mut [Output],
    exponents: &mut [Exponents<S>; VECTORS],
    place: Place,
) {
    let parts = S::u8s::LEN / 16;
    for (((chunk, blocks), outputs), exponents) in chunks
        .iter()
        .zip(blocks)
        .zip(outputs.chunks_exact_mut(parts))
        .zip(exponents)
    {
        let mut lines = [Lines::zeros(simd); HALVES];
        if !simd.any(chunk.states) {
            store(&lines, outputs, exponents, place);
            continue;
        }
        let windows = Output::windows(outputs, chunk, string);
        if chunk.is_small(blocks) {
            let offsets = chunk.offsets(true);
            lines[0] = chunk.small(blocks, &windows, offsets, 0);
            if HALVES == 2 {
                lines[1] = chunk.small(blocks, &windows, offsets, 1);
            }
            store(&lines, outputs, exponents, place);
        } else {
            let offsets = chunk.offsets(false);
            lines[0] = chunk.large(blocks, &windows, offsets, 0);
            if HALVES == 2 {
                lines[1] = chunk.large(blocks, &windows, offsets, 1);
            }
            store(&lines, outputs, exponents, place);
        }
    }
}

/// Writes each block's part of the lines, and keeps their exponents.
#[inline(always)]
fn store<S: Lanes, const HALVES: usize>(
    lines: &[Lines<S>; HALVES],
    outputs: &mut [Output],
    exponents: &mut Exponents<S>,
    place: Place,
) {
    for (exponents, lines) in exponents.iter_mut().zip(lines) {
        *exponents = lines.exponents;
    }
    // No block is wider, and saying so spares a check.
    let x = place.x % 1024;
    for (part, output) in outputs.iter_mut().enumerate() {
        let Some(rows) = output.rows.get_mut(place.y / 2) else {
            continue;
        };
        for (line, row) in rows.iter_mut().enumerate() {
            prefetch(
                lines[0].exponents.token(),
                row.as_ptr().wrapping_add(x + output.ahead),
            );
            let mut samples = [[0; 16]; HALVES];
            for (samples, lines) in samples.iter_mut().zip(lines) {
                let [first, second] = lines.samples[line];
                let piece = |vector: S::i16s| {
                    i16x8::from_slice(vector.token(), &vector.as_slice()[8 * part..][..8])
                };
                piece(first).combine(piece(second)).store_array(samples);
            }
            match row.get_mut(x..x + 16 * HALVES) {
                Some(row) => row.copy_from_slice(samples.as_flattened()),
                None => store_edge(samples, row, x),
            }
        }
    }
}

#[cold]
#[inline(never)]
fn store_edge<const HALVES: usize>(samples: [[i16; 16]; HALVES], row: &mut [i16], x: usize) {
    copy_row(samples.as_flattened(), row.get_mut(x..).unwrap_or_default());
}
