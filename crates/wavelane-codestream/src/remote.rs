//! Tells a remote source which headers plans will read, so that it can fetch them all at once.
//!
//! These are guesses. One that is wrong costs time, and never changes a plan.

use std::ops::Range;

use crate::{
    Orientation, Request, coding::Volume, layout::Layout, progression::Packets,
    tile_parts::TileHeaders,
};

/// More than a packet header says of one block, but for rare ones.
const BYTES_PER_BLOCK: u64 = 6;

/// Without PLT, no more than this of a tile is fetched on a guess.
const MOST_GUESSED_BYTES: u64 = 2 << 20;

/// Room for markers, and for a reader's looking ahead.
const SLACK: u64 = 512;

/// The start of a tile-part, which should hold its header and any PLT.
pub(crate) fn part_header(part: Range<u64>) -> Range<u64> {
    let length = ((part.end - part.start) / 128).clamp(4 << 10, 1 << 20);
    part.start..(part.start + length).min(part.end + SLACK)
}

/// Adds the headers of the packets that a walk will read.
pub(crate) fn packet_headers(
    layout: &Layout,
    headers: &TileHeaders,
    volumes: &[Volume],
    request: &Request,
    ranges: &mut Vec<Range<u64>>,
) {
    if !headers.can_skip_packets() {
        // Usually the coarse levels come first, and each has about four times the last one's bytes.
        let bytes: u64 = headers
            .parts
            .iter()
            .map(|part| part.body.end.saturating_sub(part.body.start))
            .sum();
        let mut left = ((4 * bytes) >> (2 * request.reduce).min(63)).min(MOST_GUESSED_BYTES);
        for part in &headers.parts {
            let length = left.min(part.body.end.saturating_sub(part.body.start));
            ranges
                .extend((length > 0).then_some(part.body.start..part.body.start + length + SLACK));
            left -= length;
        }
        return;
    }
    let places = headers.parts.iter().flat_map(|part| {
        part.lengths
            .iter()
            .scan(part.body.start, |position, &length| {
                let start = std::mem::replace(position, *position + u64::from(length));
                Some(start..*position)
            })
    });
    let packets = Packets::new(layout.rect, layout.style.layers, &layout.grids, volumes);
    for (place, id) in places.zip(packets) {
        let resolution = &layout.resolutions[id.grid];
        if id.layer < request.layers && resolution.wanted.contains(id.x, id.y) {
            let blocks = Orientation::of_resolution(resolution.index)
                .iter()
                .map(|&orientation| {
                    let area = resolution.band_rect(orientation).cell(
                        resolution.precinct_size,
                        id.x,
                        id.y,
                    );
                    area.cells(resolution.block_size).area()
                });
            let header = place.start + BYTES_PER_BLOCK * blocks.sum::<u64>();
            ranges.push(place.start..header.min(place.end) + SLACK);
        }
    }
}
