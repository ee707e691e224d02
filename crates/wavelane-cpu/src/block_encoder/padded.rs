//! A block as rows of words that fill whole vectors.

use super::{Input, Samples};

/// Rows of words, which are zero outside the block.
#[derive(Clone, Copy)]
pub struct Words<'a> {
    pub samples: &'a [i16],
    pub stride: usize,
}

/// The size to which a block is padded.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Padded {
    pub width: usize,
    pub height: usize,
}

impl Padded {
    /// The block itself if it has words and this size, and else a copy in `memory`, for which
    /// `narrow` makes words of 32-bit samples.
    #[inline(always)]
    pub fn words<'a>(
        self,
        block: &Input<'a>,
        memory: &'a mut Vec<i16>,
        mut narrow: impl FnMut(i32) -> i16,
    ) -> Words<'a> {
        let (width, stride) = (block.width, block.stride);
        let fits = (width, block.height) == (self.width, self.height);
        if fits && let Samples::I16(samples) = block.samples {
            return Words { samples, stride };
        }
        if !fits {
            memory.clear();
        }
        memory.resize(self.width * self.height, 0);
        for (y, row) in (0..block.height).zip(memory.chunks_exact_mut(self.width)) {
            match block.samples {
                Samples::I16(all) => row[..width].copy_from_slice(&all[y * stride..][..width]),
                Samples::I32(all) => {
                    for (word, &sample) in row.iter_mut().zip(&all[y * stride..][..width]) {
                        *word = narrow(sample);
                    }
                }
            }
        }
        Words {
            samples: memory,
            stride: self.width,
        }
    }
}
