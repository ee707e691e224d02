//! Decodes one block with scalar instructions.
//!
//! A 64-bit word describes a chunk: eight columns of a stripe, and the samples all round them.
//! Column `c` of the ten has bits `6c` to `6c + 5`, for the row above, the four rows and the row
//! below. So the lowest set bit of a mask is the next sample in scan order.

use std::hint::select_unpredictable as select;

use fearless_simd::{prelude::*, u32x16};
use fearless_simd_macros::simd;
use wavelane_codestream::{BlockStyle, Result};
use wavelane_math::{Isa, dispatch};

use super::{
    Fault, Reconstruction,
    segments::{Segment, Segments},
    tables::*,
};
use crate::block::BlockJob;

/// The top row of the chunk's own eight columns.
const ROW_0: u64 = 0x0410_4104_1041 << 7;
/// A sample's bit is this far above that of its upper left neighbour.
const CORNER: u32 = 7;
const NEGATIVE: u32 = 1 << 31;

/// A context's state: Qe in the top 16 bits, and twice the state's index plus the MPS at the bottom.
type Context = u64;

const fn context(state: usize, mps: bool) -> Context {
    (STATES[state].qe as u64) << 48 | (2 * state + mps as usize) as u64
}

/// The state that follows an MPS, and the bits in which that after an LPS differs from it.
static NEXT: [[Context; 2]; 256] = table!(256, [0; 2], |index| {
    let (state, mps) = (STATES[index / 2 % 47], index % 2 == 1);
    let after_mps = context(state.next_mps as usize, mps);
    [
        after_mps,
        after_mps ^ context(state.next_lps as usize, mps ^ state.switch),
    ]
});

/// Folds a 3 x 3 window of a word into nine bits: left column, right column, middle column.
#[inline(always)]
fn fold(window: u64) -> usize {
    (window | window >> 9) as usize & 0x1FF
}

static ZERO_CONTEXTS: [[u8; 512]; 4] =
    table!(4, [0; 512], |orientation| table!(512, 0, |window| {
        let counts = [window & 0o022, window & 0o500, window & 0o055];
        zero_context(
            orientation,
            counts[0].count_ones(),
            counts[1].count_ones(),
            counts[2].count_ones(),
        ) as u8
    }));

/// Twice the context, plus one to invert the decision. A neighbour's sign is below its significance.
static SIGN_CONTEXTS: [u8; 512] = table!(512, 0, |window| {
    let sign = [0, 0, 1, -1];
    let horizontal = sign[window & 3] + sign[window >> 3 & 3];
    let (context, inverted) =
        sign_context(horizontal, sign[window >> 5 & 3] + sign[window >> 7 & 3]);
    2 * (SIGN + context) as u8 + inverted as u8
});

/// The arithmetic decoder (C.3), with A and C at the top of their words.
#[derive(Clone, Copy)]
struct Coder<'a> {
    a: u64,
    c: u64,
    /// How many bits C holds below its top 16.
    spare: i32,
    position: u32,
    limit: u32,
    bytes: &'a [u8],
}

impl<'a> Coder<'a> {
    fn new(bytes: &'a [u8], segment: &Segment) -> Self {
        let spare = -(segment.lead() as i32);
        let mut coder = Self {
            a: 1 << 63,
            c: 0,
            spare,
            position: segment.bits.start,
            limit: segment.limit(),
            bytes,
        };
        coder.refill();
        coder
    }

    /// The position of the bit that follows the top 16 of C.
    fn next_bit(&self) -> u32 {
        self.position - self.spare as u32
    }

    #[inline(always)]
    fn refill(&mut self) {
        let position = self.position.min(self.limit);
        let word = self.bytes[position as usize / 8..]
            .first_chunk()
            .map_or(0, |&word| u64::from_be_bytes(word));
        self.c |= (word << (position % 8) & !0xFFFF_FFFF) >> (16 + self.spare);
        self.position += 32;
        self.spare += 32;
    }

    #[inline(always)]
    fn shift(&mut self, count: u32) {
        self.c = self.c.wrapping_shl(count);
        self.spare -= count as i32;
        if self.spare < 15 {
            self.refill();
        }
    }

    /// Decodes a decision without a branch.
    #[inline(always)]
    fn decode<const RAW: bool>(&mut self, context: &mut Context) -> bool {
        if RAW {
            let bit = self.c >> 63 != 0;
            self.shift(1);
            return bit;
        }
        let state = *context;
        let [after_mps, difference] = NEXT[state as usize & 0xFF];
        let qe = state & !0xFF;
        let rest = self.a - qe;
        let lower = self.c < qe;
        let lps = lower ^ (rest < qe);
        self.a = select(lower, qe, rest);
        self.c = select(lower, self.c, self.c.wrapping_sub(qe));
        *context = select(
            self.a >> 63 != 0,
            state,
            after_mps ^ select(lps, difference, 0),
        );
        let count = self.a.leading_zeros();
        self.a = self.a.wrapping_shl(count);
        self.shift(count);
        lps ^ (state & 1 != 0)
    }
}

/// What is known of a chunk's samples. Only its own columns are kept.
#[derive(Clone, Copy, Default)]
struct Chunk {
    significant: u64,
    negative: u64,
    /// Coded in this bit-plane's significance pass.
    visited: u64,
    refined: u64,
    /// Inside the block.
    valid: u64,
}

/// A chunk's words with the neighbouring columns filled in.
#[derive(Clone, Copy)]
struct Window {
    significant: u64,
    negative: u64,
}

impl Window {
    /// The samples that have a significant neighbour.
    #[inline(always)]
    fn neighbours(self) -> u64 {
        let sides = self.significant << 6 | self.significant >> 6;
        let row = sides | self.significant;
        sides | row << 1 | row >> 1
    }

    #[inline(always)]
    fn zero_context(self, table: &[u8; 512], sample: u32) -> usize {
        usize::from(table[fold(self.significant >> (sample - CORNER) & 0o07_07_07)])
    }

    /// Decodes the sign of a sample that has become significant, as the top bit of a word.
    #[inline(always)]
    fn code_sign<const RAW: bool>(
        &mut self,
        coder: &mut Coder,
        contexts: &mut [Context; 32],
        sample: u32,
    ) -> u32 {
        let cross = |word: u64| word >> (sample - CORNER) & 0o02_05_02;
        let entry = SIGN_CONTEXTS[fold(cross(self.significant) | cross(self.negative) >> 1)];
        let decision = coder.decode::<RAW>(&mut contexts[usize::from(entry / 2) % 32]);
        let negative = decision ^ (!RAW && entry % 2 == 1);
        self.significant |= 1 << sample;
        self.negative |= u64::from(negative) << sample;
        u32::from(negative) * NEGATIVE
    }
}

/// The state of a block between passes.
struct Block<'a> {
    /// With an empty chunk after each stripe, and an empty stripe above and below.
    chunks: &'a mut [Chunk],
    pitch: usize,
    /// Sign and magnitude, row by row.
    samples: &'a mut [u32; SAMPLES],
    stride: usize,
    /// For each bit of a chunk, its sample's distance from the chunk's first.
    offsets: [u16; 64],
    contexts: [Context; 32],
    zero_contexts: &'static [u8; 512],
    /// The row that the stripe above can see: none if contexts are vertically causal.
    seen_from_above: u64,
}

/// Enough for the narrowest and tallest block, with rows of 16 samples.
const SAMPLES: usize = 16 * 1024;

impl Block<'_> {
    #[inline(always)]
    fn window(&self, index: usize) -> Window {
        let [left, own, right] = [
            &self.chunks[index - 1],
            &self.chunks[index],
            &self.chunks[index + 1],
        ];
        Window {
            significant: left.significant >> 48 | own.significant | right.significant << 48,
            negative: left.negative >> 48 | own.negative | right.negative << 48,
        }
    }

    #[inline(always)]
    fn commit(&mut self, index: usize, window: Window) {
        let mut add = |index: usize, part: &dyn Fn(u64) -> u64| {
            self.chunks[index].significant |= part(window.significant);
            self.chunks[index].negative |= part(window.negative);
        };
        add(index, &|word| word & (ROW_0 * 15));
        add(index - self.pitch, &|word| {
            (word & self.seen_from_above) << 4
        });
        add(index + self.pitch, &|word| (word & ROW_0 << 3) >> 4);
    }

    #[inline(always)]
    fn sample(&mut self, first: usize, bit: u32) -> &mut u32 {
        &mut self.samples[(first + usize::from(self.offsets[bit as usize % 64])) % SAMPLES]
    }

    /// Runs a pass on each chunk, given its index and that of its first sample.
    #[inline(always)]
    fn scan(&mut self, mut pass: impl FnMut(&mut Self, usize, usize)) {
        for stripe in 0..self.chunks.len() / self.pitch - 2 {
            for chunk in 0..self.pitch - 1 {
                pass(
                    self,
                    (stripe + 1) * self.pitch + chunk,
                    4 * stripe * self.stride + 8 * chunk,
                );
            }
        }
    }
}

/// D.3.1. `plane` is the bit that this plane adds to a magnitude.
#[inline(never)]
#[simd]
fn significance<'a, S: Simd, const RAW: bool>(
    _: S,
    block: &mut Block,
    mut coder: Coder<'a>,
    plane: u32,
) -> Coder<'a> {
    block.scan(
        #[inline(always)]
        |block, index, first| {
            let mut window = block.window(index);
            let free = block.chunks[index].valid & !window.significant;
            let mut todo = free & window.neighbours();
            let mut visited = 0;
            if todo != 0 {
                while todo != 0 {
                    let sample = todo.trailing_zeros();
                    let context = window.zero_context(block.zero_contexts, sample);
                    visited |= todo & todo.wrapping_neg();
                    todo &= todo - 1;
                    if coder.decode::<RAW>(&mut block.contexts[context % 32]) {
                        *block.sample(first, sample) = plane
                            | window.code_sign::<RAW>(&mut coder, &mut block.contexts, sample);
                        // The neighbours below and to the right now have a significant neighbour.
                        todo |= 0b1110_0010 << sample & free;
                    }
                }
                block.commit(index, window);
            }
            block.chunks[index].visited = visited;
        },
    );
    coder
}

/// D.3.3.
#[inline(never)]
#[simd]
fn refinement<'a, S: Simd, const RAW: bool>(
    _: S,
    block: &mut Block,
    mut coder: Coder<'a>,
    plane: u32,
) -> Coder<'a> {
    block.scan(
        #[inline(always)]
        |block, index, first| {
            let chunk = block.chunks[index];
            let mut todo = chunk.significant & chunk.valid & !chunk.visited;
            let beside = block.window(index).neighbours() | chunk.refined;
            block.chunks[index].refined |= todo;
            while todo != 0 {
                let sample = todo.trailing_zeros();
                let context = REFINEMENT
                    + (beside >> sample & 1) as usize
                    + (chunk.refined >> sample & 1) as usize;
                let one = coder.decode::<RAW>(&mut block.contexts[context]);
                *block.sample(first, sample) |= select(one, plane, 0);
                todo &= todo - 1;
            }
        },
    );
    coder
}

/// D.3.4.
#[inline(never)]
#[simd]
fn clean_up<'a, S: Simd>(_: S, block: &mut Block, mut coder: Coder<'a>, plane: u32) -> Coder<'a> {
    block.scan(
        #[inline(always)]
        |block, index, first| {
            let mut window = block.window(index);
            let chunk = &block.chunks[index];
            let free = chunk.valid & !(window.significant | chunk.visited);
            let alone = free & !window.neighbours();
            let pairs = alone & alone >> 1;
            // A column in run-length mode takes one decision, at its top sample.
            let mut runs = pairs & pairs >> 2 & ROW_0;
            if runs == ROW_0 && block.contexts[RUN] & 1 == 0 {
                // Eight empty runs at once, if none of them would renormalise.
                let qe = (block.contexts[RUN] & !0xFF).saturating_mul(8);
                if coder.c >= qe && coder.a - (1 << 63) >= qe {
                    coder.a -= qe;
                    coder.c -= qe;
                    return;
                }
            }
            let mut todo = free & !(runs * 14);
            while todo != 0 {
                let mut sample = todo.trailing_zeros();
                todo &= todo - 1;
                let is_run = runs >> sample & 1 != 0;
                let context = select(
                    is_run,
                    RUN,
                    window.zero_context(block.zero_contexts, sample),
                );
                if !coder.decode::<false>(&mut block.contexts[context % 32]) {
                    continue;
                }
                if is_run {
                    sample += 2 * u32::from(coder.decode::<false>(&mut block.contexts[UNIFORM]));
                    sample += u32::from(coder.decode::<false>(&mut block.contexts[UNIFORM]));
                }
                let sign = window.code_sign::<false>(&mut coder, &mut block.contexts, sample);
                *block.sample(first, sample) = sign | plane;
                // The next column is no longer a run.
                runs &= !0xFF << sample;
                todo = free & !1 << sample & !(runs * 14);
            }
            block.commit(index, window);
        },
    );
    coder
}

#[simd]
fn reconstruct<S: Simd>(
    simd: S,
    samples: &[u32],
    job: &mut BlockJob,
    reconstruction: Reconstruction,
) {
    for (index, words) in samples.as_chunks::<16>().0.iter().enumerate() {
        let words = u32x16::load_array_ref(simd, words);
        let negative = (words.cast_signed() >> 31).cast_unsigned();
        job.out.store(
            16 * index,
            reconstruction.apply(words & !NEGATIVE, negative),
        );
    }
}

/// Working memory.
#[derive(Default)]
pub struct Decoder {
    chunks: Vec<Chunk>,
    samples: Vec<u32>,
}

impl Decoder {
    pub(super) fn decode(
        &mut self,
        isa: Isa,
        job: &mut BlockJob,
        segments: &mut Segments,
    ) -> Result<Option<Fault>> {
        let reconstruction = Reconstruction::prepare(job)?;
        segments.clear();
        segments.add(job.tile, job.band.block_style, job.block, job.bytes)?;
        let style = job.band.block_style;
        let mut block = self.start(job);
        let initial = block.contexts;
        let top_plane = 1 << planes_in(job.block.passes.into()) >> 1;
        let mut fault = None;
        for segment in &segments.list {
            let mut coder = Coder::new(&segments.bytes, segment);
            for pass in segment.passes.clone() {
                let plane = top_plane >> pass.div_ceil(3);
                coder = dispatch!(isa, simd => match (Pass::at(pass), segment.raw) {
                    (Pass::Significance, false) => significance::<_, false>(simd, &mut block, coder, plane),
                    (Pass::Significance, true) => significance::<_, true>(simd, &mut block, coder, plane),
                    (Pass::Refinement, false) => refinement::<_, false>(simd, &mut block, coder, plane),
                    (Pass::Refinement, true) => refinement::<_, true>(simd, &mut block, coder, plane),
                    (Pass::CleanUp, _) => clean_up(simd, &mut block, coder, plane),
                });
                if style.has(BlockStyle::SEGMENTATION) && Pass::at(pass) == Pass::CleanUp {
                    let symbol =
                        [(); 4].map(|()| coder.decode::<false>(&mut block.contexts[UNIFORM]));
                    if symbol != SEGMENTATION_SYMBOL && segment.is_sure_at(coder.next_bit()) {
                        fault.get_or_insert(Fault::segmentation(pass));
                    }
                }
                if style.has(BlockStyle::RESET) {
                    block.contexts = initial;
                }
            }
            if !segment.ends_well((coder.c >> 48) as u16, coder.next_bit()) {
                fault = fault.or(Some(Fault::termination(segment.passes.start)));
            }
        }
        let samples = &block.samples[..block.stride * job.height];
        dispatch!(isa, simd => reconstruct(simd, samples, job, reconstruction));
        Ok(fault)
    }

    fn start(&mut self, job: &BlockJob) -> Block<'_> {
        let (pitch, stride) = (job.width.div_ceil(8) + 1, job.out.stride);
        self.chunks.clear();
        self.chunks
            .resize(pitch * (job.height.div_ceil(4) + 2), Chunk::default());
        for (y, stripe) in (0..job.height)
            .step_by(4)
            .zip(self.chunks.chunks_mut(pitch).skip(1))
        {
            let rows = ROW_0 * ((1 << (job.height - y).min(4)) - 1);
            for (x, chunk) in (0..job.width).step_by(8).zip(stripe) {
                chunk.valid = rows & ((64 << (6 * (job.width - x).min(8))) - 1);
            }
        }
        self.samples.resize(SAMPLES, 0);
        self.samples[..stride * job.height].fill(0);
        Block {
            chunks: &mut self.chunks,
            pitch,
            samples: self.samples.first_chunk_mut().expect("just resized"),
            stride,
            offsets: std::array::from_fn(|bit| {
                ((bit + 5) % 6 * stride + bit / 6).wrapping_sub(1) as u16
            }),
            contexts: const { table!(32, 0, |index| context(initial_state(index), false)) },
            zero_contexts: &ZERO_CONTEXTS[job.band.orientation as usize],
            seen_from_above: if job.band.block_style.has(BlockStyle::CAUSAL) {
                0
            } else {
                ROW_0
            },
        }
    }
}
