//! The HT block coder of ITU-T T.814: its sets (Annex B) and refinement passes (7.4, 7.5).

mod cleanup;
mod streams;

use fastrand::Rng;

use crate::block::{Coded, Coefficients, NEVER, Pass};
use streams::{Backward, Forward};

/// Which passes a block has. They are numbered as if its first cleanup pass were in plane `top`.
#[derive(Clone, Copy)]
pub struct Passes {
    pub top: u8,
    /// The index of the first real cleanup pass; all before it are placeholders.
    pub first: u8,
    pub count: u8,
}

/// Codes a block. Sets between the first and the last are, at random, left empty or unrefined.
pub fn encode(block: &Coefficients, causal: bool, passes: Passes, rng: &mut Rng) -> Coded {
    let Passes { top, first, count } = passes;
    let mut coded = Coded::new(block);
    let (mut live, mut decoded) = (false, 0);
    for pass in 0..count {
        let plane = top - pass.div_ceil(3);
        live = match pass % 3 {
            0 => pass == first || (pass > first && (pass + 3 >= count || rng.u8(..3) == 0)),
            1 => live && rng.u8(..8) != 0,
            _ => live,
        };
        let bytes = match pass % 3 {
            _ if !live => Vec::new(),
            0 => {
                for (since, magnitude) in coded.significant_in.iter_mut().zip(&block.magnitudes) {
                    if *since == NEVER && magnitude >> plane != 0 {
                        *since = pass;
                    }
                }
                cleanup::encode(block, plane, rng)
            }
            1 => propagate(block, plane, causal, pass, &mut coded.significant_in),
            _ => refine(block, plane),
        };
        if live {
            decoded = pass + 1;
        }
        coded.passes.push(Pass {
            bytes,
            ends_segment: pass >= first && pass % 3 != 1,
            decoded,
        });
    }
    coded
}

/// The samples of each run of `columns` stripe columns, in scanning order (Figure 7).
fn column_groups(
    block: &Coefficients,
    columns: usize,
) -> impl Iterator<Item = Vec<(usize, usize)>> {
    let (width, height) = (block.width, block.height);
    (0..height).step_by(4).flat_map(move |y0| {
        (0..width).step_by(columns).map(move |x0| {
            let column = |x| (y0..height.min(y0 + 4)).map(move |y| (x, y));
            (x0..width.min(x0 + columns)).flat_map(column).collect()
        })
    })
}

/// The SigProp pass.
fn propagate(
    block: &Coefficients,
    plane: u8,
    causal: bool,
    pass: u8,
    significant_in: &mut [u8],
) -> Vec<u8> {
    let mut out = Forward::default();
    for group in column_groups(block, 4) {
        let mut signs = Vec::new();
        for (x, y) in group {
            let index = y * block.width + x;
            let below = usize::from(!(causal && y % 4 == 3));
            let mut rows = y.saturating_sub(1)..block.height.min(y + 1 + below);
            let has_neighbor = rows.any(|y| {
                let mut columns = x.saturating_sub(1)..block.width.min(x + 2);
                columns.any(|x| significant_in[y * block.width + x] != NEVER)
            });
            if significant_in[index] == NEVER && has_neighbor {
                let bit = block.magnitudes[index] >> plane & 1;
                out.bits(bit, 1);
                if bit == 1 {
                    significant_in[index] = pass;
                    signs.push(block.negative[index]);
                }
            }
        }
        signs
            .into_iter()
            .for_each(|negative| out.bits(negative.into(), 1));
    }
    out.finish_with_zeros()
}

/// The MagRef pass.
fn refine(block: &Coefficients, plane: u8) -> Vec<u8> {
    let mut out = Backward::default();
    for (x, y) in column_groups(block, block.width).flatten() {
        let known = block.magnitude(x, y) >> plane;
        if known > 1 {
            out.bits(known, 1);
        }
    }
    out.finish()
}
