//! Context modelling as T.800 D.3 describes it, a sample at a time.

use wavelane_codestream::{
    BlockStyle,
    classic::tables::{Pass, sign_context, zero_context},
};

use super::symbols::*;
use crate::block_encoder::Input;

#[derive(Clone, Copy, Default)]
struct Sample {
    magnitude: u32,
    negative: bool,
    significant: bool,
    /// Whether this plane's significance pass has coded it.
    visited: bool,
    /// How many horizontal, vertical and diagonal neighbours are significant.
    neighbours: [u8; 3],
    /// The sums of the signs of the horizontal ones, and of the vertical ones.
    signs: [i8; 2],
}

/// Working memory.
#[derive(Default)]
pub struct Model {
    /// With a border of one sample.
    samples: Vec<Sample>,
    pitch: usize,
    /// The symbols of the pass so far, and its [`Modelled::sum`].
    symbols: Vec<u8>,
    sum: u32,
}

impl Model {
    /// Adds the passes of each plane that is to be coded. Gives the bits in the largest magnitude.
    pub fn run(&mut self, block: &Input, out: &mut Symbols) -> u32 {
        self.pitch = block.width + 2;
        self.samples.clear();
        self.samples
            .resize(self.pitch * (block.height + 2), Sample::default());
        let mut all = 0;
        for y in 0..block.height {
            for x in 0..block.width {
                let (value, at) = (block.get(x, y), self.at(x, y));
                self.samples[at].magnitude = value.unsigned_abs();
                self.samples[at].negative = value < 0;
                all |= value.unsigned_abs();
            }
        }
        let bits = u32::BITS - all.leading_zeros();
        for pass in 0..(3 * bits.saturating_sub(block.dropped_bits())).saturating_sub(2) {
            let plane = bits - 1 - pass.div_ceil(3);
            self.symbols.clear();
            self.sum = 0;
            for top in (0..block.height).step_by(4) {
                for x in 0..block.width {
                    self.column(block, pass, plane, x, top);
                }
            }
            if Pass::at(pass) == Pass::CleanUp && block.style.has(BlockStyle::SEGMENTATION) {
                self.symbols.extend(segmentation());
            }
            out.room(self.symbols.len()).copy_from_slice(&self.symbols);
            out.end_pass(self.symbols.len(), self.sum);
        }
        bits
    }

    fn at(&self, x: usize, y: usize) -> usize {
        (y + 1) * self.pitch + x + 1
    }

    fn put(&mut self, context: u8, decision: bool) {
        self.symbols.push(context | (u8::from(decision) * ONE));
    }

    /// One pass over one column of a stripe.
    fn column(&mut self, block: &Input, pass: u32, plane: u32, x: usize, top: usize) {
        let kind = Pass::at(pass);
        let mut rows = top..block.height.min(top + 4);
        let sample = |y| &self.samples[self.at(x, y)];
        let is_alone = |y| !sample(y).significant && sample(y).neighbours == [0; 3];
        if kind == Pass::CleanUp && rows.len() == 4 && rows.clone().all(is_alone) {
            let hit = rows.find(|&y| sample(y).magnitude >> plane != 0);
            self.put(RUN, hit.is_some());
            if let Some(y) = hit {
                self.put(UNIFORM, y & 2 != 0);
                self.put(UNIFORM, y & 1 != 0);
                self.make_significant(block, pass, plane, x, y);
            }
        }
        for y in rows {
            let at = self.at(x, y);
            let sample = self.samples[at];
            let (known, has_neighbours) = (sample.magnitude >> plane, sample.neighbours != [0; 3]);
            if kind == Pass::Refinement {
                if known > 1 {
                    let context = match known {
                        2 | 3 => FIRST_REFINEMENT + u8::from(has_neighbours),
                        _ => LATER_REFINEMENT,
                    };
                    self.put(context, known & 1 != 0);
                    self.sum += window(sample.magnitude, plane).abs_diff(128);
                }
                continue;
            }
            let wanted = match kind {
                Pass::Significance => has_neighbours,
                _ => !sample.visited,
            };
            self.samples[at].visited = wanted && kind == Pass::Significance;
            if wanted && !sample.significant {
                let [h, v, d] = sample.neighbours.map(u32::from);
                let context = zero_context(block.orientation as usize, h, v, d);
                self.put(ZERO + context as u8, known != 0);
                if known != 0 {
                    self.make_significant(block, pass, plane, x, y);
                }
            }
        }
    }

    /// Codes a sample's sign, and tells its neighbours.
    fn make_significant(&mut self, block: &Input, pass: u32, plane: u32, x: usize, y: usize) {
        let at = self.at(x, y);
        let sample = self.samples[at];
        let (context, inverted) = sign_context(sample.signs[0].into(), sample.signs[1].into());
        let inverted = inverted && !block.style.is_raw(pass);
        self.put(SIGN + context as u8, sample.negative != inverted);
        self.sum += window(sample.magnitude, plane) - 96;
        self.samples[at].significant = true;

        let sign = if sample.negative { -1 } else { 1 };
        for side in [at - 1, at + 1] {
            self.samples[side].neighbours[0] += 1;
            self.samples[side].signs[0] += sign;
        }
        let hidden_from_above = block.style.has(BlockStyle::CAUSAL) && y.is_multiple_of(4);
        for &near in &[at - self.pitch, at + self.pitch][usize::from(hidden_from_above)..] {
            self.samples[near].neighbours[1] += 1;
            self.samples[near].signs[1] += sign;
            self.samples[near - 1].neighbours[2] += 1;
            self.samples[near + 1].neighbours[2] += 1;
        }
    }
}

/// Eight bits of a magnitude, from a plane down.
fn window(magnitude: u32, plane: u32) -> u32 {
    (u64::from(magnitude) << 7 >> plane) as u32 & 0xFF
}
