//! Packet headers (T.800 B.10).

use std::ops::Range;

use super::{Coded, CodedBlock, Cut};
use crate::{
    Band, BlockStyle, Rect,
    packet::{INCLUSION, Trees, ZERO_PLANES},
};

/// The bits of a packet header, with a zero stuffed after each FF (B.10.1).
pub struct Bits<'a> {
    out: &'a mut Vec<u8>,
    pending: u64,
    count: u32,
    /// The bits that the next byte holds.
    room: u32,
}

impl<'a> Bits<'a> {
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self {
            out,
            pending: 0,
            count: 0,
            room: 8,
        }
    }

    /// Takes up to 56 bits.
    pub fn put(&mut self, value: u64, bits: u32) {
        self.pending = self.pending << bits | value;
        self.count += bits;
        while self.count >= self.room {
            self.count -= self.room;
            let byte = (self.pending >> self.count & ((1 << self.room) - 1)) as u8;
            self.out.push(byte);
            self.room = if byte == 0xFF { 7 } else { 8 };
        }
    }

    /// Fills the last byte, which may not be FF.
    pub fn finish(mut self) {
        if self.count > 0 || self.room == 7 {
            self.put(0, self.room - self.count);
        }
    }

    /// Table B.4.
    fn pass_count(&mut self, passes: u8) {
        match u64::from(passes) {
            1 => self.put(0, 1),
            2 => self.put(0b10, 2),
            passes @ 3..=5 => self.put(0b1100 | (passes - 3), 4),
            passes @ 6..=36 => self.put(0xF << 5 | (passes - 6), 9),
            passes => self.put(0x1FF << 7 | (passes - 37), 16),
        }
    }
}

/// A node of both tag trees (B.10.2) and, if it is a leaf, the state of its code-block.
#[derive(Clone, Copy)]
pub struct Node {
    value: [u16; 2],
    /// For each tree, the least that a decoder knows the value to be.
    least: [u16; 2],
    known: [bool; 2],
    /// Lblock.
    length_bits: u8,
    /// The cuts that earlier packets held.
    sent: u8,
}

/// One sub-band's blocks in a precinct.
pub struct Blocks<'a> {
    pub band: &'a Band,
    pub coded: &'a Coded,
    /// The index of the sub-band's first block.
    pub first: usize,
    /// The columns and rows of the sub-band's blocks, and of those in the precinct.
    pub grid: Rect,
    pub cells: Rect,
}

impl<'a> Blocks<'a> {
    /// Each block's place in the precinct, and the block unless it is left off.
    fn each(&self) -> impl Iterator<Item = ((u32, u32), Option<&'a CodedBlock>)> {
        let Self { grid, cells, .. } = *self;
        cells.rows().flat_map(move |y| {
            cells.columns().map(move |x| {
                let block = self.coded.blocks.get(self.first + grid.index_of(x, y));
                ((x - cells.x0, y - cells.y0), block)
            })
        })
    }

    /// Whether any adds to a layer.
    pub fn are_in(&self, layer: u16) -> bool {
        self.each()
            .filter_map(|(_, block)| block)
            .any(|block| (self.coded.cuts_of(block).iter()).any(|cut| cut.layer == layer))
    }

    /// Appends the nodes of their tag trees.
    pub fn plant(&self, nodes: &mut Vec<Node>, layers: u16) {
        let (trees, first) = (Trees::new(self.cells), nodes.len());
        let fresh = Node {
            value: [u16::MAX; 2],
            least: [0; 2],
            known: [false; 2],
            length_bits: 3,
            sent: 0,
        };
        nodes.resize(first + trees.nodes, fresh);
        for ((x, y), block) in self.each() {
            if let Some(block) = block
                && let Some(cut) = self.coded.cuts_of(block).first()
                && cut.layer < layers
            {
                let zero_planes = self.band.planes - u16::from(block.planes);
                for level in 0..trees.depth {
                    let value = &mut nodes[first + trees.node(level, x, y)].value;
                    value[INCLUSION] = value[INCLUSION].min(cut.layer);
                    value[ZERO_PLANES] = value[ZERO_PLANES].min(zero_planes);
                }
            }
        }
    }

    /// Writes their part of a packet's header, and lists the stored bytes of its body. Takes their
    /// nodes off the front of `nodes`.
    pub fn write(
        &self,
        nodes: &mut &mut [Node],
        layer: u16,
        bits: &mut Bits,
        body: &mut Vec<Range<u64>>,
    ) {
        let trees = Trees::new(self.cells);
        let nodes = (nodes.split_off_mut(..trees.nodes)).expect("they were planted");
        for (place, block) in self.each() {
            let leaf = trees.node(0, place.0, place.1);
            let cuts = block.map_or(&[][..], |block| self.coded.cuts_of(block));
            let (earlier, later) = cuts.split_at(nodes[leaf].sent.into());
            let added = &later[..later.partition_point(|cut| cut.layer <= layer)];
            if earlier.is_empty() {
                encode(&trees, nodes, INCLUSION, place, layer + 1, bits);
            } else {
                bits.put((!added.is_empty()).into(), 1);
            }
            let (Some(block), Some(last)) = (block, added.last()) else {
                continue;
            };
            if earlier.is_empty() {
                encode(&trees, nodes, ZERO_PLANES, place, u16::MAX, bits);
            }
            let start = earlier.last().copied().unwrap_or_default();
            bits.pass_count(last.passes - start.passes);
            nodes[leaf].write_lengths(segments(self.band.block_style, start, added), bits);
            nodes[leaf].sent += added.len() as u8;
            body.push(block.offset + u64::from(start.end)..block.offset + u64::from(last.end));
        }
    }
}

/// Tells a leaf's value if it is below `threshold`, and else that it is not.
fn encode(
    trees: &Trees,
    nodes: &mut [Node],
    tree: usize,
    (x, y): (u32, u32),
    threshold: u16,
    bits: &mut Bits,
) {
    let mut least = 0;
    for level in (0..trees.depth).rev() {
        let node = &mut nodes[trees.node(level, x, y)];
        least = least.max(node.least[tree]);
        while least < threshold.min(node.value[tree]) {
            bits.put(0, 1);
            least += 1;
        }
        node.least[tree] = least;
        if least >= threshold {
            return;
        }
        if !std::mem::replace(&mut node.known[tree], true) {
            bits.put(1, 1);
        }
    }
}

/// The passes and bytes that `cuts` add to each codeword segment, after `start`.
fn segments(
    style: BlockStyle,
    mut start: Cut,
    cuts: &[Cut],
) -> impl Iterator<Item = (u8, u32)> + Clone {
    cuts.iter().enumerate().filter_map(move |(index, &cut)| {
        let pass = u32::from(start.passes);
        let segment_end = match style.has(BlockStyle::HT) {
            true => pass + 1 + u32::from(pass % 3 == 1),
            false => style.segment_end(pass),
        };
        (u32::from(cut.passes) == segment_end || index + 1 == cuts.len()).then(|| {
            let start = std::mem::replace(&mut start, cut);
            (cut.passes - start.passes, cut.end - start.end)
        })
    })
}

impl Node {
    /// B.10.7.
    fn write_lengths(
        &mut self,
        segments: impl Iterator<Item = (u8, u32)> + Clone,
        bits: &mut Bits,
    ) {
        for (passes, length) in segments.clone() {
            while u64::from(length) >> (u32::from(self.length_bits) + passes.ilog2()) > 0 {
                self.length_bits += 1;
                bits.put(1, 1);
            }
        }
        bits.put(0, 1);
        for (passes, length) in segments {
            bits.put(length.into(), u32::from(self.length_bits) + passes.ilog2());
        }
    }
}
