//! Rate-distortion truncation of classic blocks, and their division into layers (T.800 J.14).

use wavelane_codestream::write::Coded;

use super::output::Output;
use crate::block_encoder::CodedPass;

/// About what a block's first pass and each further one add to a packet header, in bytes.
const FIRST_HEADER: f64 = 1.75;
const LATER_HEADER: f64 = 0.125;

/// The whole file is at most this many times as large as its first layer.
const LAYER_SPAN: f64 = 256.0;

/// What a block's pass adds to the file, from its end and that of the one before.
fn cost(end: u32, before: Option<u32>) -> f64 {
    f64::from(end - before.unwrap_or(0)) + before.map_or(FIRST_HEADER, |_| LATER_HEADER)
}

/// Gives each of a block's passes the gain for each byte along the block's convex hull, so that
/// none is worth more than the one before.
pub fn slopes(passes: &[CodedPass], weight: f32, slopes: &mut [f32]) {
    // The hull's edges: the first pass, the gain and the cost.
    let (mut edges, mut count) = ([(0, 0.0, 0.0); 3 * 32], 0);
    for (index, pass) in passes.iter().enumerate() {
        let before = passes[..index].last().map(|pass| pass.end);
        let mut edge = (index, f64::from(pass.gain), cost(pass.end, before));
        while let Some(&(first, gain, cost)) = edges[..count].last()
            && gain / cost <= edge.1 / edge.2
        {
            (edge, count) = ((first, gain + edge.1, cost + edge.2), count - 1);
        }
        (edges[count], count) = (edge, count + 1);
    }
    let mut end = passes.len();
    for &(first, gain, cost) in edges[..count].iter().rev() {
        slopes[first..end].fill(((gain / cost).max(0.0) * f64::from(weight)) as f32);
        end = first;
    }
}

/// One pass of one block.
struct Step {
    slope: f32,
    cost: f32,
    cut: u32,
    component: u16,
    is_first: bool,
}

/// An image's passes, the most useful first.
pub struct Truncation {
    steps: Vec<Step>,
    layers: u16,
}

impl Truncation {
    pub fn new(output: &Output, layers: u16) -> Self {
        let mut steps = Vec::with_capacity(output.coded.cuts.len());
        for (block, &component) in output.coded.blocks.iter().zip(&output.components) {
            let mut before = None;
            for (cut, it) in block.cuts.clone().zip(output.coded.cuts_of(block)) {
                steps.push(Step {
                    slope: output.slopes[cut as usize],
                    cost: cost(it.end, before) as f32,
                    cut,
                    component,
                    is_first: before.replace(it.end).is_none(),
                });
            }
        }
        // Ties stay in the order of the blocks, which does not depend on when they were coded.
        steps.sort_by_key(|step| !step.slope.to_bits());
        Self { steps, layers }
    }

    /// About the bytes that all passes add to a file.
    pub fn bytes(&self) -> f64 {
        self.steps.iter().map(|step| f64::from(step.cost)).sum()
    }

    pub fn keep_all(&self, coded: &mut Coded) {
        self.keep(coded, self.bytes(), &[]);
    }

    /// Keeps each pass, in order of use, that fits in `bytes` and in its component's entry of
    /// `caps`, if it has one. Tells whether a pass was dropped for lack of the former.
    pub fn keep(&self, coded: &mut Coded, bytes: f64, caps: &[f64]) -> bool {
        // Layers double the size, unless there are too many for that.
        let last = self.layers - 1;
        let growth = LAYER_SPAN.powf(f64::from(last.max(1)).recip()).min(2.0);
        let whole = bytes.min(self.bytes());
        let (mut layer, mut layer_end) = (0, whole / growth.powi(last.into()));
        let (mut spent, mut caps, mut is_full) = (0.0, caps.to_vec(), false);
        for step in &self.steps {
            let (cut, cost) = (step.cut as usize, f64::from(step.cost));
            let cap = caps.get_mut(usize::from(step.component));
            let follows = step.is_first || coded.cuts[cut - 1].layer != u16::MAX;
            let is_allowed = follows && cap.as_ref().is_none_or(|cap| cost <= **cap);
            if !is_allowed || spent + cost > bytes {
                is_full |= is_allowed;
                coded.cuts[cut].layer = u16::MAX;
                continue;
            }
            while spent >= layer_end && layer < last {
                (layer, layer_end) = (layer + 1, layer_end * growth);
            }
            coded.cuts[cut].layer = layer;
            spent += cost;
            cap.into_iter().for_each(|cap| *cap -= cost);
        }
        is_full
    }
}
