//! The coding passes of Annex D.

use std::mem::{replace, take};

use crate::bits::BitWriter;
use crate::block::{Coded, Coefficients, NEVER, Pass};
use crate::geometry::Orientation;
use crate::mq::{Context, MqEncoder};
use crate::options::BlockStyle;

const RUN_LENGTH: usize = 17;
const UNIFORM: usize = 18;

/// Codes the first `count` passes of a block whose first cleanup pass is in bit-plane `top`.
pub fn encode(
    block: &Coefficients,
    orientation: Orientation,
    style: BlockStyle,
    top: u8,
    count: u8,
) -> Coded {
    let mut coder = Coder {
        block,
        orientation,
        style,
        signs: vec![0; (block.width + 2) * (block.height + 2)],
        coded: Coded::new(block),
        visited: vec![NEVER; block.magnitudes.len()],
        contexts: initial_contexts(),
        mq: MqEncoder::new(),
        raw: BitWriter::default(),
        pass: 0,
        plane: top,
    };
    let mut cuts = Vec::new();
    for pass in 0..count {
        (coder.pass, coder.plane) = (pass, top - pass.div_ceil(3));
        match pass % 3 {
            0 => coder.each_column(Coder::cleanup),
            1 => coder.each_column(Coder::propagate),
            _ => coder.each_column(Coder::refine),
        }
        if pass % 3 == 0 && style.segmentation {
            [true, false, true, false]
                .into_iter()
                .for_each(|bit| coder.put(UNIFORM, bit));
        }
        if style.reset {
            coder.contexts = initial_contexts();
        }
        let raw = is_raw(style, pass);
        cuts.push(if raw {
            coder.raw.bytes.len()
        } else {
            coder.mq.safe_length()
        });
        if style.terminate_all || raw != is_raw(style, pass + 1) || pass + 1 == count {
            let bytes = if raw {
                take(&mut coder.raw).finish(true)
            } else {
                replace(&mut coder.mq, MqEncoder::new()).finish(style.predictable)
            };
            split_segment(&bytes, &take(&mut cuts), &mut coder.coded.passes);
        }
    }
    coder.coded
}

/// Shares a codeword segment among its passes, so that none ends in 0xFF (B.10.7).
fn split_segment(bytes: &[u8], cuts: &[usize], passes: &mut Vec<Pass>) {
    let mut start = 0;
    for (i, &cut) in cuts.iter().enumerate() {
        let ends_segment = i + 1 == cuts.len();
        let mut end = if ends_segment {
            bytes.len()
        } else {
            cut.clamp(start, bytes.len())
        };
        end += usize::from(bytes[..end].last() == Some(&0xFF));
        passes.push(Pass {
            bytes: bytes[start..end].to_vec(),
            ends_segment,
            decoded: passes.len() as u8 + 1,
        });
        start = end;
    }
}

/// Table D.9.
fn is_raw(style: BlockStyle, pass: u8) -> bool {
    style.bypass && pass >= 10 && !pass.is_multiple_of(3)
}

/// Table D.7.
fn initial_contexts() -> [Context; 19] {
    let mut contexts = [Context::default(); 19];
    contexts[0].state = 4;
    contexts[RUN_LENGTH].state = 3;
    contexts[UNIFORM].state = 46;
    contexts
}

struct Coder<'a> {
    block: &'a Coefficients,
    orientation: Orientation,
    style: BlockStyle,
    /// 1 or -1 where significant, with a border of zeros.
    signs: Vec<i8>,
    coded: Coded,
    /// The last bit-plane whose significance propagation pass coded each sample.
    visited: Vec<u8>,
    contexts: [Context; 19],
    mq: MqEncoder,
    raw: BitWriter,
    pass: u8,
    plane: u8,
}

type Rows = std::ops::Range<usize>;

impl Coder<'_> {
    fn each_column(&mut self, code: impl Fn(&mut Self, usize, Rows)) {
        for y in (0..self.block.height).step_by(4) {
            for x in 0..self.block.width {
                code(self, x, y..self.block.height.min(y + 4));
            }
        }
    }

    /// D.3.1.
    fn propagate(&mut self, x: usize, rows: Rows) {
        for y in rows {
            if !self.is_significant(x, y) && self.context(x, y) != 0 {
                self.visited[y * self.block.width + x] = self.plane;
                self.put_significance(x, y);
            }
        }
    }

    /// D.3.3.
    fn refine(&mut self, x: usize, rows: Rows) {
        for y in rows {
            let context = match self.block.magnitude(x, y) >> self.plane >> 1 {
                0 => continue,
                1 => 14 + usize::from(self.context(x, y) != 0),
                _ => 16,
            };
            self.put(context, self.bit(x, y));
        }
    }

    /// D.3.4.
    fn cleanup(&mut self, x: usize, mut rows: Rows) {
        let remains = |coder: &Self, y| {
            !coder.is_significant(x, y) && coder.visited[y * coder.block.width + x] != coder.plane
        };
        if rows.len() == 4
            && rows
                .clone()
                .all(|y| remains(self, y) && self.context(x, y) == 0)
        {
            let first = rows.find(|&y| self.bit(x, y));
            self.put(RUN_LENGTH, first.is_some());
            if let Some(y) = first {
                self.put(UNIFORM, y & 2 != 0);
                self.put(UNIFORM, y & 1 != 0);
                self.put_sign(x, y);
            }
        }
        for y in rows {
            if remains(self, y) {
                self.put_significance(x, y);
            }
        }
    }

    fn put_significance(&mut self, x: usize, y: usize) {
        self.put(self.context(x, y), self.bit(x, y));
        if self.bit(x, y) {
            self.put_sign(x, y);
        }
    }

    /// D.3.2.
    fn put_sign(&mut self, x: usize, y: usize) {
        let index = y * self.block.width + x;
        let negative = self.block.negative[index];
        let [above, level, below] = self.neighbors(x, y);
        // Table D.3 is symmetric about the middle of this scale, where its XOR bit flips.
        let scale = 3 * (level[0] + level[2]).signum() + (above[1] + below[1]).signum();
        let flip = scale < 0 && !is_raw(self.style, self.pass);
        self.put(9 + usize::from(scale.unsigned_abs()), negative != flip);
        self.signs[(y + 1) * (self.block.width + 2) + x + 1] = if negative { -1 } else { 1 };
        self.coded.significant_in[index] = self.pass;
    }

    /// Table D.1.
    fn context(&self, x: usize, y: usize) -> usize {
        let [above, level, below] = self.neighbors(x, y);
        let h = (level[0] & 1) + (level[2] & 1);
        let v = (above[1] & 1) + (below[1] & 1);
        let d = (above[0] & 1) + (above[2] & 1) + (below[0] & 1) + (below[2] & 1);
        let (h, v) = if self.orientation == [true, false] {
            (v, h)
        } else {
            (h, v)
        };
        let label = match (self.orientation, h, v, d) {
            ([true, true], _, _, 3..) => 8,
            ([true, true], _, _, 2) => 6 + (h + v).min(1),
            ([true, true], ..) => 3 * d + (h + v).min(2),
            (_, 2, _, _) => 8,
            (_, 1, 1.., _) => 7,
            (_, 1, _, _) => 5 + d.min(1),
            (_, _, 1.., _) => 2 + v,
            _ => d.min(2),
        };
        label as usize
    }

    fn neighbors(&self, x: usize, y: usize) -> [[i8; 3]; 3] {
        let row = |y: usize| {
            let row = &self.signs[y * (self.block.width + 2) + x..][..3];
            [row[0], row[1], row[2]]
        };
        let hidden = self.style.causal && y % 4 == 3; // D.7
        [row(y), row(y + 1), if hidden { [0; 3] } else { row(y + 2) }]
    }

    fn is_significant(&self, x: usize, y: usize) -> bool {
        self.coded.significant_in[y * self.block.width + x] != NEVER
    }

    fn bit(&self, x: usize, y: usize) -> bool {
        self.block.magnitude(x, y) >> self.plane & 1 == 1
    }

    fn put(&mut self, context: usize, bit: bool) {
        if is_raw(self.style, self.pass) {
            self.raw.bit(bit);
        } else {
            self.mq.encode(&mut self.contexts[context], bit);
        }
    }
}
