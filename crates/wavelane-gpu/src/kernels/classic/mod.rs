//! The classic block decoder (T.800 Annex D).
//!
//! A workgroup decodes either 32 blocks, one in each lane, or as a team one block. The first way
//! gets most out of the device, and the second finishes a long block several times sooner.
//!
//! Both leave, in a block's scratch memory, a word of signs for each chunk, and then the same for
//! each bit-plane from the highest down. [`assemble`] makes coefficients of those.

pub mod chunk;
mod coder;
mod passes;

use cubecl::prelude::*;
use wavelane_codestream::BlockStyle;

use self::{
    chunk::{ROW_0, Run, Windows, inside, neighbours, touching},
    coder::Coder,
    passes::{Refinement, Search},
};
use super::{
    coefficients::{Scaling, block_at},
    lanes::{load_tables, meet},
};
use crate::kernels::buffers::{get, set};
use crate::{
    records::{Block, CHUNK_WORDS, Group, LANES, Segment, TEAM_CHUNKS, status, words},
    tables::{CODEWORDS, STATES, ZERO_CONTEXTS},
};

/// Shared memory has the tables, and from here on the lanes' contexts or the team's chunks.
const OWN: u32 = CODEWORDS;
const SHARED_WORDS: usize = (OWN + CHUNK_WORDS * TEAM_CHUNKS) as usize;
const GROUP_WORDS: u32 = words::<Group>();

/// The words of a chunk's state. The last two are what this plane's significance pass coded, and
/// this plane's bits so far.
const SIGNIFICANT: u32 = 0;
const NEGATIVE: u32 = 1;
const REFINED: u32 = 2;
const VISITED: u32 = 3;
const PLANE: u32 = 4;

/// The passes, by their number modulo 3.
const CLEAN_UP: u32 = 0;
const SIGNIFICANCE: u32 = 1;
const REFINEMENT: u32 = 2;

/// What the code is specialised for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mode {
    team: bool,
    native: bool,
    raw: bool,
}

/// The state of a block's chunks, with an empty chunk after each stripe and an empty stripe above
/// and below. A team has it in shared memory. Lone lanes have it in `work`, word by word side by side.
#[derive(CubeType)]
struct Chunks {
    base: u32,
    columns: u32,
    stripes: u32,
    /// What can be seen of the stripe below: nothing if contexts are vertically causal.
    below: u32,
}

#[cube]
impl Chunks {
    fn get(
        &self,
        work: &[u32],
        shared: &[u32],
        chunk: u32,
        word: u32,
        #[comptime] mode: Mode,
    ) -> u32 {
        let index = chunk * CHUNK_WORDS + word;
        if mode.team {
            shared[(OWN + index) as usize]
        } else {
            get(work, self.base + index * LANES)
        }
    }

    fn set(
        &self,
        work: &mut [u32],
        shared: &mut [u32],
        chunk: u32,
        word: u32,
        value: u32,
        #[comptime] mode: Mode,
    ) {
        let index = chunk * CHUNK_WORDS + word;
        if mode.team {
            shared[(OWN + index) as usize] = value;
        } else {
            set(work, self.base + index * LANES, value);
        }
    }

    fn touching(
        &self,
        work: &[u32],
        shared: &[u32],
        chunk: u32,
        word: u32,
        #[comptime] mode: Mode,
    ) -> u32 {
        let above = self.get(work, shared, chunk - self.columns - 1, word, mode);
        touching(
            above,
            self.get(work, shared, chunk + self.columns + 1, word, mode) & self.below,
        )
    }

    fn clear(&self, work: &mut [u32], shared: &mut [u32], #[comptime] mode: Mode) {
        let count = (self.columns + 1) * (self.stripes + 2) * CHUNK_WORDS;
        let mut word = if mode.team { UNIT_POS } else { 0u32.runtime() };
        while word < count {
            self.set(work, shared, 0, word, 0, mode);
            word += comptime!(if mode.team { LANES } else { 1 });
        }
        if mode.team {
            meet(mode.native);
        }
    }
}

#[cube]
#[allow(
    clippy::collapsible_if,
    reason = "the outer test is made when the kernel is compiled"
)]
pub fn decode(
    input: &[u32],
    work: &mut [u32],
    table: u32,
    count: u32,
    #[comptime] teams: bool,
    #[comptime] native: bool,
) {
    let mut shared = Shared::<[u32]>::new_slice(SHARED_WORDS);
    if (CUBE_POS as u32) < count {
        load_tables(input, &mut shared, STATES, OWN);
        let group = Group::read(input, table + CUBE_POS as u32 * GROUP_WORDS);
        if UNIT_POS < group.count {
            let number = get(input, group.list + UNIT_POS);
            decode_block(
                input,
                work,
                &mut shared,
                &group,
                number,
                comptime!(Mode {
                    team: false,
                    native,
                    raw: false
                }),
            );
        }
        if teams {
            if group.count == 0 {
                let number = get(input, group.list);
                decode_block(
                    input,
                    work,
                    &mut shared,
                    &group,
                    number,
                    comptime!(Mode {
                        team: true,
                        native,
                        raw: false
                    }),
                );
            }
        }
    }
}

/// The number of bit-planes that the first `passes` passes touch.
#[cube]
fn planes_in(passes: u32) -> u32 {
    (passes + 1) / 3 + passes.min(1)
}

#[cube]
fn decode_block(
    input: &[u32],
    work: &mut [u32],
    shared: &mut [u32],
    group: &Group,
    number: u32,
    #[comptime] mode: Mode,
) {
    let raw = comptime!(Mode { raw: true, ..mode });
    let block = block_at(input, number);
    let chunks = Chunks {
        base: group.state + UNIT_POS,
        columns: (block.width + 7) / 8,
        stripes: (block.height + 3) / 4,
        below: select(block.style & BlockStyle::CAUSAL as u32 != 0, 0, ROW_0),
    };
    chunks.clear(work, shared, mode);
    let mut coder = Coder::new();
    let mut fault = 0u32;
    let mut segment = Segment::read(input, block.data);
    let mut next_segment = block.data;
    let mut first_pass = 0u32;

    // Lanes end on the same plane, since the last planes have most of the work.
    let mut delay = 0u32;
    if comptime!(!mode.team) {
        delay = 3 * (group.planes - planes_in(block.passes));
    }
    for step in 0..delay + block.passes {
        if step >= delay {
            let pass = step - delay;
            if pass == 0 || pass == segment.end_pass {
                let next = Segment::read(input, next_segment);
                segment.bits = next.bits;
                segment.end_pass = next.end_pass;
                segment.raw = next.raw;
                segment.cut = next.cut;
                segment.predictable = next.predictable;
                next_segment = coder.start(input, next_segment, &segment);
                first_pass = pass;
            }
            if pass == 0 || block.style & BlockStyle::RESET as u32 != 0 {
                coder.reset(shared, mode);
            }
            if step % 3 == CLEAN_UP {
                scan(
                    &mut coder, input, work, shared, &block, &chunks, pass, CLEAN_UP, mode,
                );
                if block.style & BlockStyle::SEGMENTATION as u32 != 0 {
                    let symbol = coder.number(input, shared, 4, mode);
                    if symbol != 0b1010 && fault == 0 && coder.is_sure(&segment) {
                        fault = status::SEGMENTATION | pass << 8;
                    }
                }
            } else if step % 3 == SIGNIFICANCE {
                if segment.raw != 0 {
                    scan(
                        &mut coder,
                        input,
                        work,
                        shared,
                        &block,
                        &chunks,
                        pass,
                        SIGNIFICANCE,
                        raw,
                    );
                } else {
                    scan(
                        &mut coder,
                        input,
                        work,
                        shared,
                        &block,
                        &chunks,
                        pass,
                        SIGNIFICANCE,
                        mode,
                    );
                }
            } else if segment.raw != 0 {
                scan(
                    &mut coder, input, work, shared, &block, &chunks, pass, REFINEMENT, raw,
                );
            } else {
                scan(
                    &mut coder, input, work, shared, &block, &chunks, pass, REFINEMENT, mode,
                );
            }
            if segment.predictable != 0
                && pass + 1 == segment.end_pass
                && fault == 0
                && !coder.ends_well(&segment)
            {
                fault = status::TERMINATION | first_pass << 8;
            }
        }
    }
    set(work, number, fault);
}

/// Runs one pass over a block.
#[cube]
fn scan(
    coder: &mut Coder,
    input: &[u32],
    work: &mut [u32],
    shared: &mut [u32],
    block: &Block,
    chunks: &Chunks,
    pass: u32,
    #[comptime] kind: u32,
    #[comptime] mode: Mode,
) {
    let clean_up = comptime!(kind == CLEAN_UP);
    let is_last = pass + 1 == block.passes;
    let table = ZERO_CONTEXTS + 128 * block.orientation;
    let plane_offset = planes_in(pass + 1) * chunks.columns * chunks.stripes;
    let mut result = block.scratch;
    for stripe in 0..chunks.stripes {
        let start = (stripe + 1) * (chunks.columns + 1);
        let mut own = Run {
            left: 0,
            own: 0,
            right: chunks.get(&*work, &*shared, start, SIGNIFICANT, mode),
        };
        let mut outside = Run {
            left: 0,
            own: 0,
            right: chunks.touching(&*work, &*shared, start, SIGNIFICANT, mode),
        };
        for column in 0..chunks.columns {
            let chunk = start + column;
            own.advance(chunks.get(&*work, &*shared, chunk + 1, SIGNIFICANT, mode));
            outside.advance(chunks.touching(&*work, &*shared, chunk + 1, SIGNIFICANT, mode));
            let mut negative = chunks.get(&*work, &*shared, chunk, NEGATIVE, mode);
            let mut visited = 0u32;
            let mut plane = 0u32;
            if comptime!(kind != SIGNIFICANCE) {
                visited = chunks.get(&*work, &*shared, chunk, VISITED, mode);
                plane = chunks.get(&*work, &*shared, chunk, PLANE, mode);
            }
            let beside = neighbours(&own, &outside);

            // All of a team's lanes store the same words, but none before all have read the old ones.
            if comptime!(kind == REFINEMENT) {
                let refined = chunks.get(&*work, &*shared, chunk, REFINED, mode);
                if mode.team {
                    meet(mode.native);
                }
                let samples = own.own & !visited;
                let mut refinement = Refinement {
                    todo: samples,
                    refined,
                    beside,
                    ones: 0,
                };
                refinement.run(coder, input, shared, mode);
                plane |= refinement.ones;
                chunks.set(work, shared, chunk, REFINED, refined | samples, mode);
            } else {
                let signs = Run {
                    left: chunks.get(&*work, &*shared, chunk - 1, NEGATIVE, mode),
                    own: negative,
                    right: chunks.get(&*work, &*shared, chunk + 1, NEGATIVE, mode),
                };
                // Signs at the corners do not count.
                let outside_signs = Run {
                    left: 0,
                    own: chunks.touching(&*work, &*shared, chunk, NEGATIVE, mode),
                    right: 0,
                };
                if mode.team {
                    meet(mode.native);
                }
                let free = inside(block.width - 8 * column, block.height - 4 * stripe)
                    & !(own.own | visited);
                let mut search = Search::new(free, beside, clean_up);
                if search.runs == ROW_0 {
                    search.todo = select(coder.skip_runs(&*shared, mode), 0, search.todo);
                }
                if search.todo != 0 {
                    let mut significant = Windows::new(&own, &outside);
                    let mut signs = Windows::new(&signs, &outside_signs);
                    if mode.team {
                        search.together(
                            coder,
                            input,
                            shared,
                            table,
                            &significant,
                            &signs,
                            clean_up,
                            mode,
                        );
                    } else {
                        search.alone(
                            coder,
                            input,
                            shared,
                            table,
                            &mut significant,
                            &mut signs,
                            clean_up,
                            mode,
                        );
                    }
                    own.own |= search.found;
                    negative |= search.negative;
                    plane |= search.found;
                    chunks.set(work, shared, chunk, SIGNIFICANT, own.own, mode);
                    chunks.set(work, shared, chunk, NEGATIVE, negative, mode);
                }
                if comptime!(kind == SIGNIFICANCE) {
                    chunks.set(work, shared, chunk, VISITED, search.visited, mode);
                }
            }

            if clean_up {
                set(work, result + plane_offset, plane);
            } else {
                chunks.set(work, shared, chunk, PLANE, plane, mode);
            }
            if is_last {
                set(work, result + plane_offset, plane);
                set(work, result, negative);
            }
            result += 1;
        }
    }
}

/// A workgroup makes the coefficients of one block, and a thread those of a column of a stripe.
#[cube]
pub fn assemble(input: &[u32], work: &mut [u32], table: u32, count: u32) {
    if (CUBE_POS as u32) < count {
        let number = get(input, table + CUBE_POS as u32);
        let block = block_at(input, number);
        let planes = planes_in(block.passes);
        let scaling = Scaling::new(&block, planes, block.planes - planes);
        // The midpoint is one half-step up, or two for a sample that the last plane did not reach.
        let most = select(block.passes % 3 == 2, 2u32, 1u32);
        let columns = (block.width + 7) / 8;
        let stripes = (block.height + 3) / 4;
        let width_bits: u32 = 32u32 - (block.width - 1).leading_zeros();
        if UNIT_POS == 0 && planes == 0 {
            set(work, number, 0);
        }
        let mut index = UNIT_POS;
        while index < stripes << width_bits {
            let x: u32 = index & ((1u32 << width_bits) - 1);
            let stripe: u32 = index >> width_bits;
            if x < block.width {
                let chunk = block.scratch + stripe * columns + x / 8;
                let shift: u32 = 28u32 - 4u32 * (x % 8);
                let mut magnitudes = Array::<u32>::new(4usize);
                #[unroll]
                for row in 0usize..4usize {
                    magnitudes[row] = 0;
                }
                // Each byte gathers eight planes of one sample. Planes before the first are zeros.
                for byte in 0u32..(planes + 7) / 8 {
                    let mut bytes = 0u32;
                    #[unroll]
                    for bit in 0u32..8u32 {
                        let plane = planes + 8u32 * byte + bit + 1 - (planes + 7) / 8 * 8;
                        let mut word = 0u32;
                        if plane as i32 > 0i32 {
                            word = get(&*work, chunk + plane * columns * stripes);
                        }
                        bytes = 2 * bytes + (((word >> shift & 15) * 0x0020_4081) & 0x0101_0101);
                    }
                    #[unroll]
                    for row in 0usize..4usize {
                        magnitudes[row] =
                            magnitudes[row] << 8u32 | bytes >> (24u32 - 8u32 * row as u32) & 255u32;
                    }
                }
                let mut signs = 0u32;
                if planes > 0 {
                    signs = get(&*work, chunk) >> shift;
                }
                #[unroll]
                for row in 0u32..4u32 {
                    let y = 4 * stripe + row;
                    let magnitude: u32 = magnitudes[row as usize];
                    if y < block.height {
                        set(
                            work,
                            block.target + y * block.stride + x,
                            scaling.apply(
                                2 * magnitude + magnitude.min(most),
                                signs >> (3u32 - row) & 1,
                                true,
                            ),
                        );
                    }
                }
            }
            index += CUBE_DIM;
        }
    }
}
