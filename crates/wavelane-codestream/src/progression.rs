//! The order of a tile's packets (T.800 B.12).
//!
//! Within one resolution level of one component, precincts always come in raster order. So every
//! progression is a merge of such sequences, and only the key of the merge differs.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
    ops::Range,
};

use crate::{Progression, Rect, coding::Volume};

/// The precincts of one resolution level of one tile-component.
pub(crate) struct PrecinctGrid {
    pub component: u16,
    pub resolution: u8,
    /// The precincts' indices.
    pub cells: Rect,
    /// A precinct's width and height on the reference grid.
    pub pitch: (u64, u64),
}

/// Which packet comes next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PacketId {
    /// An index into the tile's precinct grids.
    pub grid: usize,
    pub x: u32,
    pub y: u32,
    pub layer: u16,
}

/// A tile's packets in order. It holds nothing for each precinct, so huge claims cost nothing.
pub(crate) struct Packets<'a> {
    tile: Rect,
    layers: u16,
    /// Sorted by component.
    grids: &'a [PrecinctGrid],
    volumes: std::slice::Iter<'a, Volume>,
    progression: Progression,
    /// For each grid, its layers in the last volume that held it.
    spans: Vec<Range<u16>>,
    heads: BinaryHeap<Reverse<(u128, PacketId)>>,
}

impl<'a> Packets<'a> {
    pub fn new(tile: Rect, layers: u16, grids: &'a [PrecinctGrid], volumes: &'a [Volume]) -> Self {
        Self {
            tile,
            layers,
            grids,
            volumes: volumes.iter(),
            progression: Progression::LRCP,
            spans: vec![0..0; grids.len()],
            heads: BinaryHeap::with_capacity(grids.len()),
        }
    }

    fn enter(&mut self, volume: &Volume) {
        self.progression = volume.progression;
        let end = volume.layers.min(self.layers);
        let first = self
            .grids
            .partition_point(|grid| grid.component < volume.components.start);
        let grids = self.grids.iter().enumerate().skip(first);
        for (index, grid) in grids.take_while(|(_, grid)| grid.component < volume.components.end) {
            // Packets that an earlier volume held are not repeated.
            let layer = self.spans[index].end;
            if volume.resolutions.contains(&grid.resolution) && layer < end {
                self.spans[index] = layer..end;
                let id = PacketId {
                    grid: index,
                    x: grid.cells.x0,
                    y: grid.cells.y0,
                    layer,
                };
                self.heads
                    .push(Reverse((key(self.progression, self.tile, grid, id), id)));
            }
        }
    }
}

fn key(progression: Progression, tile: Rect, grid: &PrecinctGrid, id: PacketId) -> u128 {
    let layer = u128::from(id.layer);
    let (resolution, component) = (u128::from(grid.resolution), u128::from(grid.component));
    // A precinct that starts outside the tile counts as being on its edge.
    let x = (u64::from(id.x) * grid.pitch.0).max(tile.x0.into());
    let y = (u64::from(id.y) * grid.pitch.1).max(tile.y0.into());
    let position = u128::from(y << 32 | x);
    match progression {
        Progression::LRCP => layer << 32 | resolution << 16 | component,
        Progression::RLCP => resolution << 32 | layer << 16 | component,
        Progression::RPCL => resolution << 80 | position << 16 | component,
        Progression::PCRL => position << 32 | component << 16 | resolution,
        Progression::CPRL => component << 80 | position << 16 | resolution,
    }
}

impl Iterator for Packets<'_> {
    type Item = PacketId;

    fn next(&mut self) -> Option<PacketId> {
        while self.heads.is_empty() {
            let volume = self.volumes.next()?;
            self.enter(volume);
        }
        let mut head = self.heads.peek_mut()?;
        let id = head.0.1;
        let (grid, layers) = (&self.grids[id.grid], &self.spans[id.grid]);
        let cells = grid.cells;
        let next_layer = (id.layer + 1 < layers.end).then_some(PacketId {
            layer: id.layer + 1,
            ..id
        });
        let next_precinct = if id.x + 1 < cells.x1 {
            Some(PacketId { x: id.x + 1, ..id })
        } else {
            (id.y + 1 < cells.y1).then_some(PacketId {
                x: cells.x0,
                y: id.y + 1,
                ..id
            })
        };
        let next = match self.progression {
            Progression::LRCP | Progression::RLCP => {
                next_precinct.or(next_layer.map(|id| PacketId {
                    x: cells.x0,
                    y: cells.y0,
                    ..id
                }))
            }
            _ => next_layer.or(next_precinct.map(|id| PacketId {
                layer: layers.start,
                ..id
            })),
        };
        match next {
            Some(next) => head.0 = (key(self.progression, self.tile, grid, next), next),
            None => drop(PeekMut::pop(head)),
        }
        Some(id)
    }
}
