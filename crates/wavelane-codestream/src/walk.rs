//! Walks through a tile's packets and enters the wanted blocks in its plan (T.800 B.9).

use crate::{
    Block, Chunk, Error, Orientation, Report, Request, Result, Tile,
    coding::Volume,
    grow,
    layout::{Layout, Resolution},
    marker,
    packet::{Bits, Contribution, Node, Trees},
    progression::{PacketId, Packets},
    reader::Reader,
    tile_parts::{Part, TileHeaders},
};

/// More unexplained bytes than this after a tile's last packet mean that it was misread.
const MOST_STRAY_BYTES: usize = 64;

/// A few bits of a packet header can speak of millions of blocks. The headers of a file may cost
/// this many steps, shared among its tiles, and more for each byte. A step is a node of a tag tree
/// or a row of blocks.
const FREE_STEPS: u64 = 1 << 25;
const STEPS_PER_BYTE: u64 = 1 << 10;
/// Likewise, the nodes that can be in memory at once.
const FREE_NODES: u64 = 1 << 21;

/// How a walk ended.
pub(crate) enum Outcome {
    /// Every wanted packet was read.
    Complete,
    /// The data ends between two packets, before the last wanted one.
    EndsBetweenPackets,
    /// The data ends inside a packet.
    EndsInsidePacket,
}

/// A contribution, and the sub-band and block that it belongs to if that is wanted.
type Found = (Contribution, Option<(usize, usize)>);

pub(crate) struct Walk<'w, 'a> {
    reader: &'w mut Reader<'a>,
    request: &'w Request,
    report: &'w mut Report,
    /// The tile-parts not yet finished, and the position and packet count in the first of them.
    parts: &'w [Part],
    position: u64,
    packets_in_part: usize,
    /// The packet headers and the position in them, if they are stored apart.
    packed: Option<(Reader<'w>, u64)>,
    /// For each resolution level, each precinct's nodes from its first data to its last layer.
    precincts: Vec<Vec<Vec<Node>>>,
    nodes: Nodes,
    found: Vec<Found>,
    seen_eph: bool,
    can_skip: bool,
}

impl<'w, 'a> Walk<'w, 'a> {
    pub fn new(
        reader: &'w mut Reader<'a>,
        headers: &'w TileHeaders,
        tiles: u64,
        request: &'w Request,
        report: &'w mut Report,
    ) -> Self {
        let bodies = headers
            .parts
            .iter()
            .map(|part| part.body.end.saturating_sub(part.body.start));
        let bytes = bodies.sum::<u64>()
            + headers
                .packed
                .as_ref()
                .map_or(0, |bytes| bytes.len() as u64);
        let allowed = |free: u64| free.saturating_add(bytes.saturating_mul(STEPS_PER_BYTE));
        Self {
            reader,
            request,
            report,
            parts: &headers.parts,
            position: headers.parts.first().map_or(0, |part| part.body.start),
            packets_in_part: 0,
            packed: headers
                .packed
                .as_ref()
                .map(|bytes| (Reader::new(bytes, bytes.len() as u64), 0)),
            precincts: Vec::new(),
            nodes: Nodes {
                spare: Vec::new(),
                live: 0,
                steps: 0,
                most_live: allowed(FREE_NODES),
                most_steps: allowed(FREE_STEPS / tiles),
            },
            found: Vec::new(),
            seen_eph: false,
            can_skip: headers.can_skip_packets(),
        }
    }

    /// Reads packets until the request has all that it needs. After a fault, earlier packets stay.
    pub fn run(&mut self, layout: &mut Layout, volumes: &[Volume]) -> Result<Outcome> {
        let Layout {
            rect,
            style,
            tile,
            resolutions,
            grids,
        } = layout;
        let layers = self.request.layers.min(style.layers);
        let wanted_precincts: u128 = resolutions
            .iter()
            .map(|it| u128::from(it.wanted.area()))
            .sum();
        let mut awaited = wanted_precincts * u128::from(layers);
        self.precincts.resize(resolutions.len(), Vec::new());
        for id in Packets::new(*rect, style.layers, grids, volumes) {
            if awaited == 0 {
                return Ok(Outcome::Complete);
            }
            let Some(end) = self.enter_part() else {
                return Ok(Outcome::EndsBetweenPackets);
            };
            let resolution = &resolutions[id.grid];
            let wanted = id.layer < layers && resolution.wanted.contains(id.x, id.y);
            awaited -= u128::from(wanted);
            if let Some(length) = self.listed_length().filter(|_| !wanted) {
                self.position = end.min(self.position + u64::from(length));
                continue;
            }
            let precinct = grids[id.grid].cells.index_of(id.x, id.y);
            let mut nodes = self.precincts[id.grid]
                .get_mut(precinct)
                .map(std::mem::take)
                .unwrap_or_default();
            let whole = self.read_header(
                resolution,
                id,
                wanted.then_some(&*tile),
                &mut nodes,
                end,
                style.eph,
            )? && self.read_body(tile, end)?;
            if !whole {
                return Ok(Outcome::EndsInsidePacket);
            }
            if id.layer + 1 == style.layers && !nodes.is_empty() {
                self.nodes.live -= nodes.len();
                nodes.clear();
                self.nodes.spare = nodes;
            } else if !nodes.is_empty() {
                grow(&mut self.precincts[id.grid], precinct + 1)?;
                self.precincts[id.grid][precinct] = nodes;
            }
        }
        self.check_rest()?;
        Ok(Outcome::Complete)
    }

    /// Moves to the tile-part that holds the next packet, and gives the end of its data.
    fn enter_part(&mut self) -> Option<u64> {
        while let [part, next, ..] = self.parts
            && self.position >= part.body.end
        {
            (self.parts, self.position, self.packets_in_part) =
                (&self.parts[1..], next.body.start, 0);
        }
        self.packets_in_part += 1;
        let end = self.parts.first()?.body.end;
        let more = self
            .packed
            .as_ref()
            .map_or(self.position < end, |(headers, at)| *at < headers.end());
        more.then_some(end)
    }

    /// The packet's length by PLT, if packets can be skipped.
    fn listed_length(&self) -> Option<u32> {
        self.parts[0]
            .lengths
            .get(self.packets_in_part - 1)
            .copied()
            .filter(|_| self.can_skip)
    }

    /// Fills `self.found`. Gives false if the data ends inside the header.
    fn read_header(
        &mut self,
        resolution: &Resolution,
        id: PacketId,
        tile: Option<&Tile>,
        nodes: &mut Vec<Node>,
        end: u64,
        expects_eph: bool,
    ) -> Result<bool> {
        if self.position + 6 <= end && self.reader.marker(self.position)? == Some(marker::SOP) {
            self.position += 6;
        }
        self.found.clear();
        let header = PacketHeader {
            resolution,
            id,
            tile,
            limit: self.request.memory_limit,
        };
        let state = (nodes, &mut self.nodes);
        let read = match &mut self.packed {
            Some((reader, position)) => {
                let end = reader.end();
                header.read(reader, position, end, state, &mut self.found)?
            }
            None => header.read(self.reader, &mut self.position, end, state, &mut self.found)?,
        };
        let Some(has_eph) = read else {
            return Ok(false);
        };
        if expects_eph && !has_eph {
            if self.seen_eph && self.packed.is_none() && self.position + 2 > end {
                return Ok(false);
            }
            if self.seen_eph && !self.found.is_empty() {
                return Err(Error::Damaged(
                    "a packet header does not end at its EPH marker".into(),
                ));
            }
            self.report.warn("a packet header lacks its EPH marker");
        }
        self.seen_eph |= has_eph;
        Ok(true)
    }

    /// Gives each contribution its bytes. Gives false if the data ends inside one.
    fn read_body(&mut self, tile: &mut Tile, end: u64) -> Result<bool> {
        for &(contribution, place) in &self.found {
            let offset = self.position;
            self.position += u64::from(contribution.length);
            if self.position > end {
                return Ok(false);
            }
            if let Some((band, block)) = place {
                tile.add(
                    band,
                    block,
                    contribution,
                    offset,
                    self.request.memory_limit,
                    self.report,
                )?;
            }
        }
        Ok(true)
    }

    /// Looks at what follows the last packet.
    fn check_rest(&mut self) -> Result<()> {
        for (index, part) in self.parts.iter().enumerate() {
            let start = if index == 0 {
                self.position
            } else {
                part.body.start
            };
            let length = (part.body.end.saturating_sub(start) as usize).min(64 * MOST_STRAY_BYTES);
            if length == 0 {
                continue;
            }
            let rest = self.reader.get(start, length)?.unwrap_or_default();
            let eoc = rest
                .windows(2)
                .position(|pair| pair == marker::EOC.to_be_bytes());
            let stray = rest[..eoc.unwrap_or(rest.len())]
                .iter()
                .filter(|byte| !matches!(byte, 0 | 0xFF));
            if stray.count() > MOST_STRAY_BYTES {
                return Err(Error::Damaged(
                    "the packet headers do not account for all its data".into(),
                ));
            }
            self.report
                .warn("padding or stray bytes follow a tile's last packet");
        }
        Ok(())
    }
}

/// What the tag trees of all precincts have cost.
struct Nodes {
    /// The memory of a precinct that is done with.
    spare: Vec<Node>,
    live: usize,
    most_live: u64,
    steps: u64,
    most_steps: u64,
}

impl Nodes {
    /// Allows for some new nodes, and for reading some rows of blocks.
    fn add(&mut self, nodes: usize, rows: u32, memory_limit: u64) -> Result<()> {
        self.live += nodes;
        self.steps += nodes as u64 + u64::from(rows);
        if self.live as u64 > self.most_live || self.steps > self.most_steps {
            return Err(Error::Limit(format!(
                "the packet headers claim too many code-blocks; the limit for a tile of these bytes is {}",
                if self.steps > self.most_steps {
                    self.most_steps
                } else {
                    self.most_live
                }
            )));
        }
        check_memory((self.live * size_of::<Node>()) as u64, memory_limit)
    }
}

/// The header of one packet.
struct PacketHeader<'h> {
    resolution: &'h Resolution,
    id: PacketId,
    /// The plan, if the packet is wanted.
    tile: Option<&'h Tile>,
    limit: u64,
}

impl PacketHeader<'_> {
    /// Gives whether EPH follows, or `None` if the data ends inside the header.
    fn read(
        &self,
        reader: &mut Reader,
        position: &mut u64,
        end: u64,
        (nodes, all): (&mut Vec<Node>, &mut Nodes),
        found: &mut Vec<Found>,
    ) -> Result<Option<bool>> {
        let Self { resolution, id, .. } = *self;
        let mut bits = Bits::new(reader, *position, end);
        let mut outcome = Ok(());
        if bits.bit() {
            if nodes.is_empty() {
                std::mem::swap(nodes, &mut all.spare);
            }
            let mut first = 0;
            for (index, &orientation) in Orientation::of_resolution(resolution.index)
                .iter()
                .enumerate()
            {
                let area =
                    resolution
                        .band_rect(orientation)
                        .cell(resolution.precinct_size, id.x, id.y);
                let blocks = area.cells(resolution.block_size);
                let trees = Trees::new(blocks);
                all.add(
                    (first + trees.nodes).saturating_sub(nodes.len()),
                    blocks.height(),
                    self.limit,
                )?;
                grow(nodes, first + trees.nodes)?;
                let band = resolution.first_band + index;
                let grid = self
                    .tile
                    .map(|tile| tile.bands[band].grid)
                    .unwrap_or_default();
                let record = |x, y, contribution| {
                    found.push((
                        contribution,
                        grid.contains(x, y).then(|| (band, grid.index_of(x, y))),
                    ));
                };
                outcome = trees.read(
                    &mut nodes[first..],
                    &mut bits,
                    id.layer,
                    resolution.block_style,
                    record,
                );
                if outcome.is_err() {
                    break;
                }
                first += trees.nodes;
            }
        }
        // What was read past the end of the data is no evidence of damage.
        let Some(after) = bits.finish()? else {
            return Ok(None);
        };
        outcome?;
        let has_eph = after + 2 <= end && reader.marker(after)? == Some(marker::EPH);
        *position = after + 2 * u64::from(has_eph);
        Ok(Some(has_eph))
    }
}

/// Refuses work that needs more than `limit` bytes of memory.
pub fn check_memory(needed: u64, limit: u64) -> Result<()> {
    if needed > limit {
        return Err(Error::Limit(format!(
            "decoding needs {needed} bytes of memory or more; the limit is {limit}"
        )));
    }
    Ok(())
}

impl Tile {
    fn add(
        &mut self,
        band: usize,
        block: usize,
        contribution: Contribution,
        offset: u64,
        limit: u64,
        report: &mut Report,
    ) -> Result<()> {
        let Contribution {
            length,
            mut first_pass,
            passes,
            mut zero_planes,
            ht,
        } = contribution;
        let first_block = match self.bands[band].first_block {
            Some(first) => first,
            None => {
                let (first, count) = (self.blocks.len(), self.bands[band].grid.area());
                check_memory(
                    self.memory()
                        .saturating_add(count.saturating_mul(size_of::<Block>() as u64)),
                    limit,
                )?;
                grow(&mut self.blocks, first + count as usize)?;
                *self.bands[band].first_block.insert(first)
            }
        };
        let block = &mut self.blocks[first_block + block];
        if ht {
            // Each HT set stands alone, one bit-plane below the one before (T.814 B.3).
            zero_planes += first_pass / 3;
            first_pass %= 3;
        }
        let planes = self.bands[band].planes.saturating_sub(zero_planes);
        if planes > 31 {
            return Err(Error::Unsupported(format!(
                "coefficients of {} bits; the limit is 32",
                planes + 1
            )));
        }
        if ht && first_pass == 0 && length > 0 && planes > 0 {
            block.passes = 0;
        } else if ht && (first_pass == 0 || u16::from(block.planes) != planes) && planes > 0 {
            return Ok(());
        }
        let (end, most) = (
            first_pass + u16::from(passes),
            (3 * planes).saturating_sub(2),
        );
        if end > most {
            report.warn("a code-block has more coding passes than bit-planes allow");
            if first_pass >= most {
                return Ok(());
            }
        }
        let index = u32::try_from(self.chunks.len())
            .map_err(|_| Error::Limit("too many packets".into()))?;
        if block.passes == 0 {
            *block = Block {
                planes: planes as u8,
                ht,
                first_chunk: index,
                ..Block::default()
            };
        } else {
            self.chunks[block.last_chunk as usize].next = index;
        }
        block.passes = end.min(most) as u8;
        block.bytes = block.bytes.saturating_add(length);
        block.last_chunk = index;
        self.chunks.push(Chunk {
            offset,
            length,
            next: 0,
            passes: block.passes,
        });
        Ok(())
    }
}
