//! Packets (B.9, B.10) and their order (B.12).

use std::collections::HashMap;

use fastrand::Rng;

use crate::bits::BitWriter;
use crate::block::{Block, Lblock, Pass};
use crate::geometry::Rect;
use crate::options::{Options, Progression};
use crate::tile::{BlockGrid, Tile};

/// A packet without its SOP and EPH markers.
#[derive(Clone)]
pub struct Packet {
    /// The index of the progression that holds it.
    pub volume: usize,
    pub header: Vec<u8>,
    pub body: Vec<u8>,
}

/// A precinct's component, resolution and index.
type PrecinctId = [usize; 3];

/// A tile's packets in codestream order.
pub fn write_all(options: &Options, tile: &Tile, rng: &mut Rng) -> Vec<Packet> {
    let mut writers: HashMap<PrecinctId, Vec<GridWriter>> = HashMap::new();
    let order = order(options, tile.index, tile.rect).into_iter();
    let packets = order.map(|(volume, id @ [c, r, p], layer)| {
        let precinct = &tile.components[c][r][p];
        let writers = writers
            .entry(id)
            .or_insert_with(|| precinct.iter().map(GridWriter::new).collect());
        let mut blocks = precinct.iter().flat_map(|grid| &grid.blocks);
        // A packet with nothing in it may also say so block by block.
        let present = blocks.any(|block| !block.passes_in(layer).is_empty()) || rng.bool();
        let (mut header, mut body) = (BitWriter::default(), Vec::new());
        header.bit(present);
        if present {
            writers
                .iter_mut()
                .for_each(|grid| grid.write(layer, &mut header, &mut body, rng));
        }
        Packet {
            volume,
            header: header.finish(false),
            body,
        }
    });
    packets.collect()
}

/// As many empty packets as a tile has.
pub fn write_empty(options: &Options, tile: usize, rect: Rect) -> Vec<Packet> {
    let empty = |(volume, _, _)| Packet {
        volume,
        header: vec![0],
        body: Vec::new(),
    };
    order(options, tile, rect).into_iter().map(empty).collect()
}

/// The progression, precinct and layer of each packet. Sorting stands in for B.12's nested loops.
fn order(options: &Options, tile: usize, rect: Rect) -> Vec<(usize, PrecinctId, usize)> {
    let coding = options.coding_of(tile);
    let volumes = coding.volumes(options.components.len());
    let mut packets = Vec::new();
    for (c, component) in options.components.iter().enumerate() {
        let style = coding.style_of(c);
        for r in 0..=style.levels {
            // Where the loops over the reference grid meet a precinct (B.12.1.3).
            let position = |axis: usize, start: u64, tile_start: u64| {
                let scale = u64::from(component.subsampling[axis]) << (style.levels - r);
                let whole = start.is_multiple_of(1 << style.precinct(r)[axis]);
                (if whole { start * scale } else { tile_start }) as usize
            };
            for (p, precinct) in rect
                .sampled(component)
                .precincts(style, r)
                .iter()
                .enumerate()
            {
                let (x, y) = (
                    position(0, precinct.x0, rect.x0),
                    position(1, precinct.y0, rect.y0),
                );
                for layer in 0..coding.layers {
                    let volume = volumes.iter().position(|v| {
                        v.resolutions.contains(&r) && v.components.contains(&c) && layer < v.layers
                    });
                    let volume = volume.expect("the last progression takes every packet");
                    let (r, l) = (usize::from(r), usize::from(layer));
                    let key = match volumes[volume].progression {
                        Progression::Lrcp => [l, r, c, y, x],
                        Progression::Rlcp => [r, l, c, y, x],
                        Progression::Rpcl => [r, y, x, c, l],
                        Progression::Pcrl => [y, x, c, r, l],
                        Progression::Cprl => [c, y, x, r, l],
                    };
                    packets.push((volume, key, [c, r, p], l));
                }
            }
        }
    }
    packets.sort_unstable();
    packets
        .into_iter()
        .map(|(volume, _, id, layer)| (volume, id, layer))
        .collect()
}

/// What the packet headers have said so far of a precinct's blocks in one band.
struct GridWriter<'a> {
    grid: &'a BlockGrid,
    inclusion: TagTree,
    zero_planes: TagTree,
    lblocks: Vec<u32>,
}

impl<'a> GridWriter<'a> {
    fn new(grid: &'a BlockGrid) -> Self {
        Self {
            grid,
            inclusion: TagTree::new(grid, Block::first_layer),
            zero_planes: TagTree::new(grid, Block::zero_planes),
            lblocks: vec![3; grid.blocks.len()],
        }
    }

    fn write(&mut self, layer: usize, header: &mut BitWriter, body: &mut Vec<u8>, rng: &mut Rng) {
        for (i, block) in self.grid.blocks.iter().enumerate() {
            let passes = block.passes_in(layer);
            if block.first_layer() < layer {
                header.bit(!passes.is_empty());
            } else {
                self.inclusion.write(i, layer + 1, header);
            }
            if block.first_layer() == layer {
                self.zero_planes.write(i, usize::MAX, header);
            }
            if !passes.is_empty() {
                write_pass_count(passes.len(), header);
                write_lengths(passes, block.lblock, &mut self.lblocks[i], header, rng);
                body.extend(passes.iter().flat_map(|pass| &pass.bytes));
            }
        }
    }
}

/// Table B.4.
fn write_pass_count(count: usize, header: &mut BitWriter) {
    match count {
        1 => header.bits(0, 1),
        2 => header.bits(0b10, 2),
        3..=5 => header.bits(0b11 << 2 | (count - 3), 4),
        6..=36 => header.bits(0b1111 << 5 | (count - 6), 9),
        _ => header.bits(0x1FF << 7 | (count - 37), 16),
    }
}

/// B.10.7.
fn write_lengths(
    passes: &[Pass],
    rule: Lblock,
    lblock: &mut u32,
    header: &mut BitWriter,
    rng: &mut Rng,
) {
    let segments: Vec<(usize, u32)> = passes
        .split_inclusive(|pass| pass.ends_segment)
        .map(|segment| {
            (
                segment.iter().map(|pass| pass.bytes.len()).sum(),
                segment.len().ilog2(),
            )
        })
        .collect();
    let spare = u32::from(rule == Lblock::Loose);
    let too_small = |lblock: u32| {
        lblock < 3 + spare
            || segments
                .iter()
                .any(|&(length, extra)| length >> (lblock + extra - spare) != 0)
    };
    while too_small(*lblock) || (rule != Lblock::Tight && *lblock < 16 && rng.u8(..16) == 0) {
        *lblock += 1;
        header.bit(true);
    }
    header.bit(false);
    segments
        .iter()
        .for_each(|&(length, extra)| header.bits(length, *lblock + extra));
}

/// B.10.2.
struct TagTree {
    width: usize,
    /// From the leaves to the root.
    levels: Vec<Vec<Node>>,
}

#[derive(Clone, Copy)]
struct Node {
    value: usize,
    /// The least value that the bits so far allow; one more than `value` once that is known.
    told: usize,
}

impl TagTree {
    fn new(grid: &BlockGrid, value: impl Fn(&Block) -> usize) -> Self {
        let mut tree = Self {
            width: grid.width,
            levels: Vec::new(),
        };
        while !grid.blocks.is_empty() && tree.levels.last().is_none_or(|nodes| nodes.len() > 1) {
            let level = tree.levels.len();
            let count = tree.ancestor(grid.blocks.len() - 1, level) + 1;
            let mut nodes = vec![
                Node {
                    value: usize::MAX,
                    told: 0
                };
                count
            ];
            for (leaf, block) in grid.blocks.iter().enumerate() {
                let node = &mut nodes[tree.ancestor(leaf, level)];
                node.value = node.value.min(value(block));
            }
            tree.levels.push(nodes);
        }
        tree
    }

    fn ancestor(&self, leaf: usize, level: usize) -> usize {
        let (x, y) = (leaf % self.width, leaf / self.width);
        (y >> level) * self.width.div_ceil(1 << level) + (x >> level)
    }

    /// Tells a leaf's value, or that it is at least `limit`.
    fn write(&mut self, leaf: usize, limit: usize, header: &mut BitWriter) {
        let mut least = 0;
        for level in (0..self.levels.len()).rev() {
            let index = self.ancestor(leaf, level);
            let node = &mut self.levels[level][index];
            node.told = node.told.max(least);
            while node.told < limit && node.told <= node.value {
                header.bit(node.told == node.value);
                node.told += 1;
            }
            least = node.told.min(node.value);
        }
    }
}
