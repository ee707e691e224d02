//! Finding the tile-parts (T.800 A.4.2, A.7.1) and reading their headers.

use std::ops::Range;

use crate::{
    Error, Report, Result,
    coding::Parameters,
    marker::{self, Numbered, Segment, sort_by_number},
    reader::Reader,
};

const SOT_LENGTH: u64 = 12;

/// How far past a tile-part, or back from the end, a displaced marker is looked for.
const SEARCH: usize = 64 << 10;

/// Where a tile-part lies.
#[derive(Clone, Debug)]
struct Location {
    tile: u16,
    /// Its place among all tile-parts, by which PPM knows it.
    ordinal: u32,
    bytes: Range<u64>,
}

/// Where all the tile-parts lie.
#[derive(Default)]
pub(crate) struct Index {
    /// Sorted by tile, then by place in the file.
    parts: Vec<Location>,
    /// Whether the codestream is seen to end: nothing can have been cut off.
    pub ends: bool,
    /// Why the search stopped early, if it did.
    pub broken: Option<String>,
    pub report: Report,
}

/// The fields of SOT.
struct Sot {
    tile: u16,
    length: u32,
    number: u8,
    count: u8,
}

impl Sot {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let &[0xFF, 0x90, 0, 10, t0, t1, l0, l1, l2, l3, number, count] = bytes.first_chunk()?
        else {
            return None;
        };
        let (tile, length) = (
            u16::from_be_bytes([t0, t1]),
            u32::from_be_bytes([l0, l1, l2, l3]),
        );
        Some(Self {
            tile,
            length,
            number,
            count,
        })
    }

    fn read(reader: &mut Reader, position: u64) -> Result<Option<Self>> {
        Ok(Self::parse(reader.from(position, SOT_LENGTH as usize)?))
    }
}

impl Index {
    /// The index that TLM gives, if its lengths lead exactly to EOC.
    pub fn listed(reader: &mut Reader, start: u64, tlm: &[Vec<u8>]) -> Result<Option<Self>> {
        let mut index = Self::default();
        let mut position = start;
        for body in tlm {
            let Some((&sizes, entries)) = body.split_first() else {
                return Ok(None);
            };
            let tile_bytes = usize::from(sizes >> 4 & 3);
            let length_bytes = if sizes & 0x40 == 0 { 2 } else { 4 };
            let number = |bytes: &[u8]| {
                bytes
                    .iter()
                    .fold(0, |sum, &byte| sum << 8 | u64::from(byte))
            };
            for entry in entries.chunks_exact(tile_bytes + length_bytes) {
                let (tile, length) = entry.split_at(tile_bytes);
                let tile = if tile.is_empty() {
                    index.parts.len() as u64
                } else {
                    number(tile)
                };
                index.add(tile as u16, position..position + number(length));
                position += number(length);
            }
        }
        index.parts.sort_by_key(|part| part.tile);
        index.end_at(reader, position);
        Ok((reader.marker(position)? == Some(marker::EOC)).then_some(index))
    }

    /// The index found by going from each SOT to the next.
    pub fn scanned(reader: &mut Reader, start: u64, tiles: u64) -> Result<Self> {
        let mut index = Self::default();
        let mut position = start;
        while position < reader.end() {
            let Some(sot) = Sot::read(reader, position)? else {
                if reader.marker(position)? == Some(marker::EOC) {
                    index.end_at(reader, position);
                    break;
                }
                let following = reader.from(position, SEARCH)?;
                let following = &following[..following.len().min(SEARCH)];
                let resumes = |&at: &usize| {
                    following[at..].starts_with(&marker::EOC.to_be_bytes())
                        || Sot::parse(&following[at..]).is_some()
                };
                let Some(stray) = (1..following.len()).find(resumes) else {
                    break;
                };
                index.report.warn("stray bytes follow a tile-part");
                position += stray as u64;
                continue;
            };
            let length = u64::from(sot.length);
            if u64::from(sot.tile) >= tiles || (1..SOT_LENGTH).contains(&length) {
                index.broken = Some(format!(
                    "the SOT marker segment at byte {position} is invalid"
                ));
                break;
            }
            let end = if length == 0 {
                last_part_end(reader, position)?
            } else {
                position + length
            };
            index.add(sot.tile, position..end);
            reader.expect_gap(length);
            position = end;
        }
        index.parts.sort_by_key(|part| part.tile);
        Ok(index)
    }

    /// Records that EOC is at `position`.
    fn end_at(&mut self, reader: &Reader, position: u64) {
        self.ends = true;
        if position + 2 < reader.end() {
            self.report.warn("padding or stray bytes follow EOC");
        }
    }

    fn add(&mut self, tile: u16, bytes: Range<u64>) {
        self.parts.push(Location {
            tile,
            ordinal: self.parts.len() as u32,
            bytes,
        });
    }

    fn of_tile(&self, tile: u16) -> &[Location] {
        let rest = &self.parts[self.parts.partition_point(|part| part.tile < tile)..];
        &rest[..rest.partition_point(|part| part.tile == tile)]
    }

    /// Where a tile's tile-parts lie.
    pub fn parts_of(&self, tile: u16) -> impl Iterator<Item = Range<u64>> {
        self.of_tile(tile).iter().map(|part| part.bytes.clone())
    }

    /// The bytes that a tile's tile-parts take.
    pub fn bytes_of(&self, tile: u16) -> u64 {
        self.parts_of(tile).map(|part| part.end - part.start).sum()
    }

    /// The error for a tile that lacks some of its data.
    pub fn missing(&self, what: &str) -> Error {
        match &self.broken {
            Some(reason) => Error::Damaged(format!("{what}, because {reason}")),
            None => Error::Truncated(what.to_owned()),
        }
    }
}

/// A tile-part whose Psot is 0 runs to EOC, which padding may follow.
fn last_part_end(reader: &mut Reader, start: u64) -> Result<u64> {
    let from = reader
        .end()
        .saturating_sub(SEARCH as u64)
        .max(start + SOT_LENGTH);
    let tail = reader.from(from, SEARCH)?;
    let eoc = tail
        .windows(2)
        .rposition(|pair| pair == marker::EOC.to_be_bytes());
    Ok(eoc.map_or(reader.end(), |at| from + at as u64))
}

/// A tile-part's packets.
pub(crate) struct Part {
    /// Where they lie, as far as the file goes.
    pub body: Range<u64>,
    /// The length of each, if PLT gives lengths that add up.
    pub lengths: Vec<u32>,
}

/// What the headers of one tile's tile-parts say.
#[derive(Default)]
pub(crate) struct TileHeaders {
    pub parameters: Parameters,
    pub parts: Vec<Part>,
    /// The packet headers, if PPM or PPT holds them.
    pub packed: Option<Vec<u8>>,
    /// Whether the tile has every byte and tile-part that its headers promise.
    pub whole: bool,
    pub has_comment: bool,
}

impl TileHeaders {
    /// Whether PLT gives the length of every packet. A header cannot be read without its precinct's
    /// earlier ones, so a walk skips all unwanted packets or none.
    pub fn can_skip_packets(&self) -> bool {
        let is_listed = |part: &Part| part.body.is_empty() || !part.lengths.is_empty();
        self.packed.is_none() && self.parts.iter().all(is_listed)
    }

    /// Reads the headers up to the first fault; what came before it stays.
    pub fn read(
        &mut self,
        reader: &mut Reader,
        index: &Index,
        tile: u16,
        components: usize,
        ppm: Option<&[Vec<u8>]>,
        report: &mut Report,
    ) -> Result<()> {
        let mut parts = Vec::new();
        for location in index.of_tile(tile) {
            let length = location.bytes.end - location.bytes.start;
            let sot = Sot::read(reader, location.bytes.start)?
                .filter(|sot| sot.tile == tile && [0, length].contains(&sot.length.into()))
                .ok_or_else(|| Error::Damaged("TLM disagrees with SOT".into()))?;
            parts.push((sot, location));
        }
        sort_by_number(&mut parts, |(sot, _)| sot.number);
        let promised = parts
            .iter()
            .map(|(sot, _)| usize::from(sot.count))
            .max()
            .unwrap_or(1);
        if (1..parts.len()).contains(&promised) {
            report.warn("a tile has more tile-parts than TNsot says");
        }
        let mut whole = parts.len() >= promised;
        for (sot, location) in parts {
            whole &= location.bytes.end <= reader.end() && sot.length > 0;
            if let Some(ppm) = ppm {
                let headers = ppm.get(location.ordinal as usize).into_iter().flatten();
                self.packed.get_or_insert_default().extend(headers);
            }
            // Some writers end an empty tile-part without SOD.
            if u64::from(sot.length) != SOT_LENGTH {
                self.read_part(reader, location.bytes.clone(), components)?;
            }
        }
        self.whole = whole;
        Ok(())
    }

    fn read_part(
        &mut self,
        reader: &mut Reader,
        bytes: Range<u64>,
        components: usize,
    ) -> Result<()> {
        let (mut plt, mut ppt) = (Numbered::default(), Numbered::default());
        let mut position = bytes.start + SOT_LENGTH;
        while let Some(segment) = Segment::next(reader, &mut position, marker::SOD)? {
            match segment.marker {
                marker::PLT => plt.add(segment)?,
                marker::PPT => ppt.add(segment)?,
                marker::COM => self.has_comment = true,
                _ => self.parameters.read(segment, components)?,
            }
            if position + 2 > bytes.end && bytes.end < reader.end() {
                return Err(Error::Damaged(
                    "a tile-part's header is longer than Psot".into(),
                ));
            }
        }
        for headers in ppt.in_order() {
            self.packed.get_or_insert_default().extend(headers);
        }
        let body = (position + 2).min(bytes.end)..bytes.end;
        let mut lengths = packet_lengths(plt);
        if lengths.iter().map(|&length| u64::from(length)).sum::<u64>() != body.end - body.start {
            lengths.clear();
        }
        self.parts.push(Part {
            body: body.start..body.end.min(reader.end()),
            lengths,
        });
        Ok(())
    }
}

/// Each length is seven bits a byte, with the top bit set in all bytes but its last (Table A.36).
fn packet_lengths(plt: Numbered) -> Vec<u32> {
    let mut lengths = Vec::new();
    let mut length = 0_u32;
    for byte in plt.in_order().flatten() {
        length = length.saturating_mul(128) | u32::from(byte & 0x7F);
        if byte < 0x80 {
            lengths.push(std::mem::take(&mut length));
        }
    }
    lengths
}

/// Cuts the contents of PPM into the packet headers of each tile-part (A.7.4).
pub(crate) fn split_ppm(ppm: Numbered) -> Vec<Vec<u8>> {
    let all: Vec<u8> = ppm.in_order().flatten().collect();
    let mut rest = all.as_slice();
    let mut parts = Vec::new();
    while let Some((length, after)) = rest.split_first_chunk() {
        let (headers, after) =
            after.split_at((u32::from_be_bytes(*length) as usize).min(after.len()));
        parts.push(headers.to_vec());
        rest = after;
    }
    parts
}
