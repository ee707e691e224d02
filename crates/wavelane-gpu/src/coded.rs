//! A block's coded data, as the kernels take it.

use bytemuck::{bytes_of, cast_slice, cast_slice_mut};
use wavelane_codestream::{
    Band, Block, BlockStyle, Loaded, Result, Tile,
    classic::segments::{MOST_BYTES, Segments},
    ht::{self, MOST_REFINEMENT_BYTES},
};

use crate::records::{HtHeader, Segment, words};

/// A block with passes, and its bytes.
pub struct Coded<'a> {
    pub tile: &'a Tile,
    pub band: &'a Band,
    pub block: Block,
    pub bytes: Loaded<'a>,
}

/// The most words of `input` that a block needs.
pub fn most_words(band: &Band, block: Block) -> u32 {
    let bytes = block.bytes.min(MOST_BYTES as u32);
    if block.ht {
        return bytes / 4 + words::<HtHeader>() + 4;
    }
    let has_several = band
        .block_style
        .has(BlockStyle::TERMINATE | BlockStyle::BYPASS);
    let segments = if has_several {
        block.passes
    } else {
        block.passes.min(1)
    };
    bytes / 4 + u32::from(segments) * (words::<Segment>() + 2)
}

/// Whether an HT block's coefficients follow from its clean-up pass, each on its own.
pub fn is_plain(tile: &Tile, band: &Band, block: Block) -> bool {
    band.roi_shift == 0
        && ht::most_bits(band, block) < 31
        && ht::refinement_passes(tile, block) == 0
}

impl<'a> Coded<'a> {
    /// Writes a classic block's segments. `segments` is working memory.
    pub fn write_classic(&self, segments: &mut Segments, mut out: &mut [u32]) -> Result<()> {
        segments.clear();
        segments.add(self.tile, self.band.block_style, self.block, &self.bytes)?;
        let mut take = |count: u32| {
            out.split_off_mut(..count as usize)
                .expect("within `most_words`")
        };
        for segment in &segments.list {
            let record = Segment {
                bits: segment.bits.len() as u32,
                end_pass: segment.passes.end,
                raw: segment.raw.into(),
                cut: segment.cut.into(),
                predictable: segment.predictable.into(),
            };
            take(words::<Segment>()).copy_from_slice(cast_slice(&[record]));
            let string = segments.bytes[segment.bits.start as usize / 8..]
                .as_chunks()
                .0;
            for (word, &bytes) in take(record.bits.div_ceil(32) + 1).iter_mut().zip(string) {
                *word = u32::from_be_bytes(bytes);
            }
        }
        Ok(())
    }

    pub fn first_chunk(&self) -> &'a [u8] {
        let first = self.tile.chunks(self.block).next();
        first.map_or(&[], |chunk| self.bytes.get(chunk.range()))
    }

    /// The MagSgn bytes of an HT block and its MEL and VLC bytes, unless the lengths are impossible.
    fn clean_up(&self) -> Option<(&'a [u8], &'a [u8])> {
        let segment = self.first_chunk();
        Some(segment.split_at(segment.len() - ht::suffix_length(segment)?))
    }

    /// Writes an HT block's streams to `out`, which is at `place` in `input`.
    pub fn write_ht(&self, place: u32, out: &mut [u32]) {
        let streams = self.clean_up();
        let (magsgn, suffix) = streams.unwrap_or((&[], &[0; 2]));
        let (head, out) = cast_slice_mut::<u32, u8>(out).split_at_mut(size_of::<HtHeader>());
        let padded = magsgn.len().next_multiple_of(4);
        let suffix_end = padded + (suffix.len() - 2).next_multiple_of(4);
        out[..magsgn.len()].copy_from_slice(magsgn);
        out[magsgn.len()..padded].fill(0xFF);
        out[suffix_end + 2 - suffix.len()..suffix_end + 2].copy_from_slice(suffix);
        let mut length = 0;
        for chunk in self.tile.chunks(self.block).skip(1) {
            let bytes = self.bytes.get(chunk.range());
            let bytes = &bytes[..bytes.len().min(MOST_REFINEMENT_BYTES - length)];
            out[suffix_end + 4 + length..][..bytes.len()].copy_from_slice(bytes);
            length += bytes.len();
        }
        head.copy_from_slice(bytes_of(&HtHeader {
            magsgn_bytes: magsgn.len() as u32,
            suffix_end: place + words::<HtHeader>() + suffix_end as u32 / 4,
            suffix_bytes: suffix.len() as u32,
            refinement_bytes: length as u32,
            impossible: streams.is_none().into(),
            most_bits: ht::most_bits(self.band, self.block),
            plain: is_plain(self.tile, self.band, self.block).into(),
        }));
    }
}
