//! The main header and the tile-parts (A.3, A.4), with their pointers and packed headers (A.7).

use fastrand::Rng;

use crate::markers::{self, segment};
use crate::options::{Options, PacketHeaders};
use crate::packet::Packet;

const SOC: [u8; 2] = [0xFF, 0x4F];
const EPH: [u8; 2] = [0xFF, 0x92];
const SOD: [u8; 2] = [0xFF, 0x93];
const EOC: [u8; 2] = [0xFF, 0xD9];
const TLM: u16 = 0xFF55;
const PLT: u16 = 0xFF58;
const PPM: u16 = 0xFF60;
const PPT: u16 = 0xFF61;
const SOT: u16 = 0xFF90;
const SOP: u16 = 0xFF91;

struct TilePart {
    tile: u16,
    bytes: Vec<u8>,
    /// Its packet headers, unless they are inline.
    packed: Vec<Vec<u8>>,
}

/// The codestream that holds these packets, which are listed tile by tile.
pub fn write(options: &Options, packets: Vec<Vec<Packet>>, rng: &mut Rng) -> Vec<u8> {
    let mut turns: Vec<usize> = (0..packets.len())
        .flat_map(|tile| vec![tile; usize::from(options.tile_parts)])
        .collect();
    if options.interleave {
        rng.shuffle(&mut turns);
    }
    let mut tiles: Vec<_> = (packets.iter().enumerate())
        .map(|(tile, packets)| tile_parts(options, tile, packets, rng).into_iter())
        .collect();
    let mut parts: Vec<TilePart> = turns
        .into_iter()
        .filter_map(|tile| tiles[tile].next())
        .collect();

    let mut out = [&SOC[..], &markers::siz(options)].concat();
    if options.uses_ht() {
        out.extend(markers::ht_capabilities(options));
    }
    out.extend(markers::coding(options, &options.coding, None));
    if !options.coding.changes.is_empty() {
        out.extend(markers::poc(
            options,
            &options.coding.volumes(options.components.len()),
        ));
    }
    if options.tlm {
        out.extend(tlm(&parts, rng));
    }
    if options.packet_headers == PacketHeaders::Ppm {
        let items = parts.iter().flat_map(|part| {
            // A segment ends with a whole header, so Nppm stays with the first.
            let length = (part.packed.concat().len() as u32).to_be_bytes();
            let first = [
                &length[..],
                part.packed.first().map_or(&[][..], |first| first),
            ]
            .concat();
            [first]
                .into_iter()
                .chain(part.packed.iter().skip(1).cloned())
        });
        out.extend(series(PPM, &[], items.collect(), rng));
    }
    if options.open_ended {
        parts.last_mut().expect("an image has a tile").bytes[6..10].fill(0);
    }
    parts.iter().for_each(|part| out.extend(&part.bytes));
    out.extend(EOC);
    out
}

fn tile_parts(options: &Options, tile: usize, packets: &[Packet], rng: &mut Rng) -> Vec<TilePart> {
    let (main, coding) = (&options.coding, options.coding_of(tile));
    let volumes = coding.volumes(options.components.len());
    let has_changes = !(main.changes.is_empty() && coding.changes.is_empty());
    let needs_poc = has_changes && volumes != main.volumes(options.components.len());
    let mut volumes_told = if needs_poc { 0 } else { volumes.len() };

    let mut cuts: Vec<usize> = (1..options.tile_parts)
        .map(|_| rng.usize(..=packets.len()))
        .collect();
    cuts.extend([0, packets.len()]);
    cuts.sort_unstable();
    let mut parts = Vec::new();
    for (index, cut) in cuts.windows(2).enumerate() {
        let mut header = Vec::new();
        if index == 0 && options.tile_codings.contains_key(&tile) {
            header = markers::coding(options, coding, Some(main));
        }
        // A progression may be told as late as the tile-part of its first packet (B.12.3).
        let needed = packets[..cut[1]]
            .last()
            .map_or(1, |packet| packet.volume + 1);
        if volumes_told < needed {
            let end = rng.usize(needed..=volumes.len());
            header.extend(markers::poc(options, &volumes[volumes_told..end]));
            volumes_told = end;
        }

        let (mut data, mut packed, mut lengths) = (Vec::new(), Vec::new(), Vec::new());
        for (number, packet) in packets.iter().enumerate().take(cut[1]).skip(cut[0]) {
            let start = data.len();
            if coding.sop {
                data.extend(segment(SOP, &[&(number as u16).to_be_bytes()]));
            }
            let packet_header =
                [&packet.header[..], if coding.eph { &EPH[..] } else { &[] }].concat();
            match options.packet_headers {
                PacketHeaders::Inline => data.extend(packet_header),
                _ => packed.push(packet_header),
            }
            data.extend(&packet.body);
            lengths.push(data.len() - start);
        }
        if options.plt {
            header.extend(series(
                PLT,
                &[],
                lengths.into_iter().map(packet_length).collect(),
                rng,
            ));
        }
        if options.packet_headers == PacketHeaders::Ppt {
            header.extend(series(PPT, &[], packed.clone(), rng));
        }

        let length = (14 + header.len() + data.len()) as u32;
        // TNsot may be left open.
        let count = if index + 2 < cuts.len() && rng.bool() {
            0
        } else {
            options.tile_parts
        };
        let tile = u16::try_from(tile).expect("there are at most 65,535 tiles");
        let sot = segment(
            SOT,
            &[
                &tile.to_be_bytes(),
                &length.to_be_bytes(),
                &[index as u8, count],
            ],
        );
        parts.push(TilePart {
            tile,
            bytes: [&sot[..], &header, &SOD, &data].concat(),
            packed,
        });
    }
    parts
}

/// TLM, with fields of any width that holds the values (Table A.34).
fn tlm(parts: &[TilePart], rng: &mut Rng) -> Vec<u8> {
    let in_order = parts
        .iter()
        .enumerate()
        .all(|(i, part)| usize::from(part.tile) == i);
    let least = if in_order {
        0
    } else {
        1 + u8::from(parts.iter().any(|part| part.tile > 254))
    };
    let st = rng.u8(least..=2);
    let sp = u8::from(parts.iter().any(|part| part.bytes.len() > 0xFFFF) || rng.bool());
    let items = parts.iter().map(|part| {
        let (tile, length) = (
            part.tile.to_be_bytes(),
            (part.bytes.len() as u32).to_be_bytes(),
        );
        [
            &tile[usize::from(2 - st)..],
            &length[usize::from(2 - 2 * sp)..],
        ]
        .concat()
    });
    series(TLM, &[sp << 6 | st << 4], items.collect(), rng)
}

/// Seven bits a byte, the most significant first (Table A.36).
fn packet_length(length: usize) -> Vec<u8> {
    let groups = (0..=length.max(1).ilog2() / 7).rev();
    groups
        .map(|i| (length >> (7 * i)) as u8 & 0x7F | u8::from(i > 0) << 7)
        .collect()
}

/// Shares whole items among a few numbered marker segments.
fn series(marker: u16, prefix: &[u8], items: Vec<Vec<u8>>, rng: &mut Rng) -> Vec<u8> {
    let total: usize = items.iter().map(Vec::len).sum();
    let most = total.div_ceil(rng.usize(1..=3)).clamp(16, 65_000);
    let mut bodies: Vec<Vec<u8>> = Vec::new();
    for item in items {
        match bodies.last_mut() {
            Some(body) if body.len() + item.len() <= most => body.extend(item),
            _ => bodies.push(item),
        }
    }
    let segments = bodies.iter().enumerate().flat_map(|(index, body)| {
        let index = u8::try_from(index).expect("a series has at most 256 segments");
        segment(marker, &[&[index], prefix, body])
    });
    segments.collect()
}
