//! Marker segments (T.800 Annex A, T.814 Annex A).

use super::{Capabilities, Parameters, Quantization, Writer};
use crate::{CellSize, ComponentStyle, Error, Header, Result, Wavelet, marker};

/// The most bytes that follow a segment's length field.
pub const MOST_BYTES: usize = u16::MAX as usize - 2;

/// The precinct size that needs no listing.
const WHOLE: CellSize = CellSize { x: 15, y: 15 };

pub fn segment(out: &mut Vec<u8>, marker: u16, body: &[u8]) -> Result<()> {
    if body.len() > MOST_BYTES {
        return Err(Error::Request(format!(
            "marker segment {marker:X} would hold {} bytes; the limit is {MOST_BYTES}",
            body.len()
        )));
    }
    out.extend(marker.to_be_bytes());
    out.extend((body.len() as u16 + 2).to_be_bytes());
    out.extend(body);
    Ok(())
}

/// `parts` has the tile and length of each tile-part.
pub fn main_header(
    writer: &Writer,
    capabilities: Capabilities,
    parts: &[(u16, u32)],
) -> Result<Vec<u8>> {
    let header = &writer.header;
    let mut out = marker::SOC.to_be_bytes().to_vec();
    segment(&mut out, marker::SIZ, &siz(header, capabilities.ht))?;
    if capabilities.ht {
        let bound = match capabilities.magnitude_bits {
            bits @ ..=27 => bits.saturating_sub(8),
            _ => 20,
        };
        let flags = u16::from(capabilities.classic) << 15
            | u16::from(capabilities.roi) << 12
            | u16::from(!writer.tiles.is_empty()) << 11
            | u16::from(capabilities.irreversible) << 5;
        let [high, low] = (flags | bound).to_be_bytes();
        segment(&mut out, marker::CAP, &[0, 2, 0, 0, high, low])?;
    }
    parameters(&mut out, &header.parameters, header.components.len())?;
    if !header.registration.is_empty() {
        segment(&mut out, marker::CRG, &header.registration)?;
    }
    if header.has_tlm {
        tlm(&mut out, parts, writer.tile_count())?;
    }
    for comment in &header.comments {
        for bytes in comment.bytes.chunks(MOST_BYTES - 2) {
            let body = [&[0, comment.is_text.into()], bytes].concat();
            segment(&mut out, marker::COM, &body)?;
        }
    }
    Ok(out)
}

fn siz(header: &Header, ht: bool) -> Vec<u8> {
    let profile = header.profile & !(1 << 14) | u16::from(ht) << 14;
    let (image, size, origin) = (header.image, header.tile_size, header.tile_origin);
    let edges = [
        image.x1, image.y1, image.x0, image.y0, size.0, size.1, origin.0, origin.1,
    ];
    let mut body = profile.to_be_bytes().to_vec();
    body.extend(edges.into_iter().flat_map(u32::to_be_bytes));
    body.extend((header.components.len() as u16).to_be_bytes());
    for it in &header.components {
        body.extend([(it.depth - 1) | u8::from(it.signed) << 7, it.dx, it.dy]);
    }
    body
}

fn tlm(out: &mut Vec<u8>, parts: &[(u16, u32)], tiles: u16) -> Result<()> {
    let index_bytes = if tiles > 255 { 2 } else { 1 };
    let runs = parts.chunks((MOST_BYTES - 2) / (index_bytes + 4));
    for (number, parts) in runs.enumerate() {
        let number = u8::try_from(number)
            .map_err(|_| Error::Request("there are too many tile-parts for TLM".into()))?;
        let mut body = vec![number, 0x40 | (index_bytes as u8) << 4];
        for (tile, length) in parts {
            body.extend(&tile.to_be_bytes()[2 - index_bytes..]);
            body.extend(length.to_be_bytes());
        }
        segment(out, marker::TLM, &body)?;
    }
    Ok(())
}

/// COD, COC, QCD, QCC, RGN and POC, as far as there are any.
pub fn parameters(out: &mut Vec<u8>, parameters: &Parameters, components: usize) -> Result<()> {
    let index = |component: u16| component.to_be_bytes()[usize::from(components <= 256)..].to_vec();
    if let (Some(tile), Some(style)) = (parameters.tile, &parameters.styles.default) {
        let (has_precincts, fields) = style_fields(style);
        let flags = has_precincts | u8::from(tile.sop) << 1 | u8::from(tile.eph) << 2;
        let [high, low] = tile.layers.to_be_bytes();
        let transform = tile.component_transform.into();
        let start = [flags, tile.progression as u8, high, low, transform];
        segment(out, marker::COD, &[&start[..], &fields].concat())?;
    }
    for (&component, style) in &parameters.styles.exceptions {
        let (has_precincts, fields) = style_fields(style);
        let body = [index(component), vec![has_precincts], fields].concat();
        segment(out, marker::COC, &body)?;
    }
    if let Some(quantization) = &parameters.quantization.default {
        segment(out, marker::QCD, &step_fields(quantization))?;
    }
    for (&component, quantization) in &parameters.quantization.exceptions {
        let body = [index(component), step_fields(quantization)].concat();
        segment(out, marker::QCC, &body)?;
    }
    for (&component, &shift) in &parameters.roi_shifts.exceptions {
        let body = [index(component), vec![0, shift]].concat();
        segment(out, marker::RGN, &body)?;
    }
    if !parameters.volumes.is_empty() {
        let mut body = Vec::new();
        for volume in &parameters.volumes {
            body.push(volume.resolutions.start);
            body.extend(index(volume.components.start));
            body.extend(volume.layers.to_be_bytes());
            body.push(volume.resolutions.end);
            // In one byte 256 comes out as 0, which is what the standard asks for.
            body.extend(index(volume.components.end.min(components as u16)));
            body.push(volume.progression as u8);
        }
        segment(out, marker::POC, &body)?;
    }
    Ok(())
}

/// The flag for listed precinct sizes, and SPcod.
fn style_fields(style: &ComponentStyle) -> (u8, Vec<u8>) {
    let mut fields = vec![
        style.levels,
        style.block_size.x - 2,
        style.block_size.y - 2,
        style.block_style.0,
        (style.wavelet == Wavelet::Reversible).into(),
    ];
    let has_precincts = style.precincts.iter().any(|&size| size != WHOLE);
    if has_precincts {
        fields.extend(style.precincts.iter().map(|size| size.y << 4 | size.x));
    }
    (has_precincts.into(), fields)
}

fn step_fields(quantization: &Quantization) -> Vec<u8> {
    let mut fields = vec![quantization.guard_bits << 5 | quantization.style];
    let bytes = match quantization.style {
        Quantization::NONE => 1,
        _ => 2,
    };
    for step in &quantization.steps {
        fields.extend(&step.to_be_bytes()[..bytes]);
    }
    fields
}
