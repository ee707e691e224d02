//! A tile's packets, in tile-parts (T.800 A.4, A.7.3, A.8, B.9).

use std::ops::Range;

use super::{
    Coded, Stream, Volume, Writer,
    markers::{self, MOST_BYTES},
    packet::{Bits, Blocks, Node},
};
use crate::{
    Error, Orientation, Result,
    layout::Layout,
    marker,
    progression::{PacketId, Packets},
};

/// The bytes of SOT and SOD.
const FRAME_BYTES: u64 = 14;

/// What Psot can count, less room for the header with all 256 PLT segments.
const MOST_BODY_BYTES: u64 = u32::MAX as u64 - (32 << 20);

/// A tile-part, until its header can be written.
struct Part {
    /// The place in the stream that waits for the header.
    gap: usize,
    body_bytes: u64,
    /// The bodies of its PLT segments.
    plt: Vec<Vec<u8>>,
}

/// Appends a tile, whose blocks start at `first_block`, and moves that on to the next tile's.
/// Gives the length of each tile-part. A tile without samples has none: OpenJPEG refuses an empty one.
pub fn write(
    writer: &Writer,
    layout: &Layout,
    coded: &Coded,
    first_block: &mut usize,
    stream: &mut Stream,
) -> Result<Vec<u32>> {
    let (index, style, division) = (layout.tile.index, layout.style, writer.tile_parts);
    let own = writer.tiles.get(&index);
    let whole = [Volume::whole(style)];
    let listed = own.into_iter().chain([&writer.header.parameters]);
    let volumes = listed.map(|it| &it.volumes[..]).find(|it| !it.is_empty());
    let order = Packets::new(
        layout.rect,
        style.layers,
        &layout.grids,
        volumes.unwrap_or(&whole),
    );

    let mut packets = Packetizer::new(layout, coded, first_block);
    let (mut parts, mut last_key) = (Vec::<Part>::new(), None);
    for id in order {
        let length = packets.make(id);
        if length > MOST_BODY_BYTES {
            return Err(Error::Request(
                "a packet would pass 4 GiB; use precincts or tiles".into(),
            ));
        }
        let grid = &layout.grids[id.grid];
        let key = Some((
            division.by_resolution.then_some(grid.resolution),
            division.by_component.then_some(grid.component),
            division.by_layer.then_some(id.layer),
        ));
        let mut charged = length;
        let is_full =
            |part: &Part| part.body_bytes + length > MOST_BODY_BYTES || part.plt.len() == 256;
        if std::mem::replace(&mut last_key, key) != key || parts.last().is_some_and(is_full) {
            parts.push(Part::new(stream));
            charged += FRAME_BYTES;
        }
        if parts.len() > 255 {
            return Err(Error::Request(format!(
                "tile {index} would have more than 255 tile-parts; divide it less, or by an \
                 index that comes earlier in the progression"
            )));
        }
        let part = parts.last_mut().expect("the first packet starts one");
        part.body_bytes += length;
        if writer.plt {
            charged += part.list(length);
        }
        stream.component_bytes[usize::from(grid.component)] += charged;
        stream.push_bytes(&packets.header);
        (packets.body.drain(..)).for_each(|range| stream.push_stored(range));
    }
    if packets.count != packets.first_nodes.len() as u64 * u64::from(style.layers) {
        return Err(Error::Request(
            "the progression changes leave out some packets".into(),
        ));
    }

    let mut lengths = Vec::new();
    for (number, part) in parts.iter().enumerate() {
        let mut segments = Vec::new();
        if let Some(own) = own.filter(|_| number == 0) {
            markers::parameters(&mut segments, own, writer.header.components.len())?;
        }
        for body in &part.plt {
            markers::segment(&mut segments, marker::PLT, body)?;
        }
        let length = (FRAME_BYTES + segments.len() as u64 + part.body_bytes) as u32;
        let counts = [number as u8, parts.len() as u8];
        let fields = [&index.to_be_bytes()[..], &length.to_be_bytes(), &counts].concat();
        let mut header = Vec::new();
        markers::segment(&mut header, marker::SOT, &fields)?;
        header.extend(segments);
        header.extend(marker::SOD.to_be_bytes());
        stream.fill(part.gap, &header);
        lengths.push(length);
    }
    Ok(lengths)
}

impl Part {
    fn new(stream: &mut Stream) -> Self {
        Self {
            gap: stream.leave_gap(),
            body_bytes: 0,
            plt: Vec::new(),
        }
    }

    /// Adds a packet's length to PLT (Table A.36), and gives the bytes that this takes.
    fn list(&mut self, length: u64) -> u64 {
        let bytes = length.ilog2() / 7 + 1;
        let is_full = |body: &Vec<u8>| body.len() + bytes as usize > MOST_BYTES;
        let is_new = self.plt.last().is_none_or(is_full);
        if is_new {
            self.plt.push(vec![self.plt.len() as u8]);
        }
        let group = |place: u32| (length >> (7 * place)) as u8 & 0x7F | u8::from(place > 0) << 7;
        let body = self.plt.last_mut().expect("just made sure");
        body.extend((0..bytes).rev().map(group));
        u64::from(bytes) + 5 * u64::from(is_new)
    }
}

/// Makes a tile's packets, one at a time.
struct Packetizer<'a> {
    layout: &'a Layout,
    coded: &'a Coded,
    /// For each sub-band, its first block.
    first_blocks: Vec<usize>,
    /// For each resolution level, its first precinct.
    first_precincts: Vec<usize>,
    /// For each precinct, its first node.
    first_nodes: Vec<usize>,
    nodes: Vec<Node>,
    count: u64,
    /// The last packet's bytes up to its body, and the stored bytes of that.
    header: Vec<u8>,
    body: Vec<Range<u64>>,
}

/// Where each of some runs starts. `next` is the first's start, and becomes the last's end.
fn starts(lengths: impl Iterator<Item = u64>, next: &mut usize) -> Vec<usize> {
    Vec::from_iter(lengths.map(|length| std::mem::replace(next, *next + length as usize)))
}

impl<'a> Packetizer<'a> {
    fn new(layout: &'a Layout, coded: &'a Coded, first_block: &mut usize) -> Self {
        let (bands, grids, mut precincts) = (&layout.tile.bands, &layout.grids, 0);
        let blocks = (bands.iter()).map(|band| band.rect.cells(band.block_size).area());
        Self {
            layout,
            coded,
            first_blocks: starts(blocks, first_block),
            first_precincts: starts(grids.iter().map(|it| it.cells.area()), &mut precincts),
            first_nodes: vec![0; precincts],
            nodes: Vec::new(),
            count: 0,
            header: Vec::new(),
            body: Vec::new(),
        }
    }

    /// Gives the packet's length.
    fn make(&mut self, id: PacketId) -> u64 {
        let (layout, style) = (self.layout, self.layout.style);
        let resolution = &layout.resolutions[id.grid];
        let first_band = resolution.first_band;
        let bands = first_band..first_band + Orientation::of_resolution(resolution.index).len();
        let bands = bands.map(|index| {
            let band = &layout.tile.bands[index];
            let area = band.rect.cell(resolution.precinct_size, id.x, id.y);
            Blocks {
                band,
                coded: self.coded,
                first: self.first_blocks[index],
                grid: band.rect.cells(band.block_size),
                cells: area.cells(band.block_size),
            }
        });
        let precinct = layout.grids[id.grid].cells.index_of(id.x, id.y);
        let first_node = &mut self.first_nodes[self.first_precincts[id.grid] + precinct];
        if id.layer == 0 {
            // With one layer, no packet comes back to a precinct.
            if style.layers == 1 {
                self.nodes.clear();
            }
            *first_node = self.nodes.len();
            (bands.clone()).for_each(|blocks| blocks.plant(&mut self.nodes, style.layers));
        }

        self.header.clear();
        if style.sop {
            let fields = [marker::SOP, 4, self.count as u16];
            (self.header).extend(fields.into_iter().flat_map(u16::to_be_bytes));
        }
        self.count += 1;
        let mut bits = Bits::new(&mut self.header);
        let has_data = bands.clone().any(|blocks| blocks.are_in(id.layer));
        bits.put(has_data.into(), 1);
        if has_data {
            let mut nodes = &mut self.nodes[*first_node..];
            bands.for_each(|blocks| blocks.write(&mut nodes, id.layer, &mut bits, &mut self.body));
        }
        bits.finish();
        if style.eph {
            self.header.extend(marker::EPH.to_be_bytes());
        }
        let body = self.body.iter().map(|range| range.end - range.start);
        self.header.len() as u64 + body.sum::<u64>()
    }
}
