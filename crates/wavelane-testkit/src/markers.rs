//! The marker segments that describe the image and its coding (A.5, A.6).

use crate::options::{Coding, Component, Options, ProgressionChange, Quantization, Style};

const SIZ: u16 = 0xFF51;
const COD: u16 = 0xFF52;
const COC: u16 = 0xFF53;
const QCD: u16 = 0xFF5C;
const QCC: u16 = 0xFF5D;
const RGN: u16 = 0xFF5E;
const POC: u16 = 0xFF5F;

/// A marker, its length and its parameters.
pub fn segment(marker: u16, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    let length = u16::try_from(body.len() + 2).expect("a marker segment is at most 64 KB");
    [&marker.to_be_bytes()[..], &length.to_be_bytes(), &body].concat()
}

/// The depth and sign, as SIZ and the JP2 boxes write them.
pub fn depth_byte(component: &Component) -> u8 {
    u8::from(component.signed) << 7 | (component.depth - 1)
}

pub fn siz(options: &Options) -> Vec<u8> {
    let area = options.area();
    let pairs = [
        [area.x1, area.y1],
        [area.x0, area.y0],
        options.nominal_tile_size(),
        options.tile_offset.map(u64::from),
    ];
    let mut body = vec![0, 0];
    for value in pairs.concat() {
        body.extend(
            u32::try_from(value)
                .expect("the grid fits 32 bits")
                .to_be_bytes(),
        );
    }
    body.extend((options.components.len() as u16).to_be_bytes());
    for component in &options.components {
        body.push(depth_byte(component));
        body.extend(component.subsampling);
    }
    segment(SIZ, &[&body])
}

/// The fewest segments that state `coding`, given what the main header has `inherited` to it.
///
/// A tile's COD outranks the main header's COC, and its QCD the main header's QCC (A.6).
pub fn coding(options: &Options, coding: &Coding, inherited: Option<&Coding>) -> Vec<u8> {
    let quantization = |coding: &Coding, style: &Style, c: usize| {
        quantization(style, coding.range_of(c, &options.components[c]))
    };
    let qcd = |coding: &Coding| quantization(coding, &coding.style, 0);
    let qcc = |coding: &Coding, c| quantization(coding, coding.style_of(c), c);
    let same_cod = inherited.filter(|main| cod(main) == cod(coding));
    let same_qcd = inherited.filter(|main| qcd(main) == qcd(coding));

    let mut out = Vec::new();
    if same_cod.is_none() {
        out.extend(cod(coding));
    }
    if same_qcd.is_none() {
        out.extend(segment(QCD, &[&qcd(coding)]));
    }
    for c in 0..options.components.len() {
        let (index, style) = (component_index(options, c), coding.style_of(c));
        if coc(style) != coc(same_cod.map_or(&coding.style, |main| main.style_of(c))) {
            out.extend(segment(COC, &[&index, &coc(style)]));
        }
        if qcc(coding, c) != same_qcd.map_or_else(|| qcd(coding), |main| qcc(main, c)) {
            out.extend(segment(QCC, &[&index, &qcc(coding, c)]));
        }
        if style.roi_shift != inherited.map_or(0, |main| main.style_of(c).roi_shift) {
            out.extend(segment(RGN, &[&index, &[0, style.roi_shift]]));
        }
    }
    out
}

pub fn poc(options: &Options, changes: &[ProgressionChange]) -> Vec<u8> {
    let mut body = Vec::new();
    for change in changes {
        body.push(change.resolutions.start);
        body.extend(component_index(options, change.components.start));
        body.extend(change.layers.to_be_bytes());
        body.push(change.resolutions.end);
        body.extend(component_index(options, change.components.end));
        body.push(change.progression as u8);
    }
    segment(POC, &[&body])
}

fn component_index(options: &Options, index: usize) -> Vec<u8> {
    (index as u16).to_be_bytes()[usize::from(options.components.len() < 257)..].to_vec()
}

fn cod(coding: &Coding) -> Vec<u8> {
    let style = coc(&coding.style);
    let scod = style[0] | u8::from(coding.sop) << 1 | u8::from(coding.eph) << 2;
    let [high, low] = coding.layers.to_be_bytes();
    let general = [
        scod,
        coding.progression as u8,
        high,
        low,
        u8::from(coding.color_transform),
    ];
    segment(COD, &[&general, &style[1..]])
}

/// Scoc and SPcoc.
fn coc(style: &Style) -> Vec<u8> {
    let mut out = vec![
        u8::from(!style.precincts.is_empty()),
        style.levels,
        style.block_size[0] - 2,
        style.block_size[1] - 2,
        style.block_style.bits(),
        u8::from(style.is_reversible()),
    ];
    if !style.precincts.is_empty() {
        out.extend(
            (0..=style.levels)
                .map(|r| style.precinct(r))
                .map(|[x, y]| y << 4 | x),
        );
    }
    out
}

/// Sqcd and SPqcd.
fn quantization(style: &Style, range: u8) -> Vec<u8> {
    let all = 3 * usize::from(style.levels) + 1;
    let (kind, bands, bytes) = match style.quantization {
        Quantization::None => (0, all, 1),
        Quantization::Derived(_) => (1, 1, 2),
        Quantization::Expounded(_) => (2, all, 2),
    };
    let mut out = vec![style.guard_bits << 5 | kind];
    for (exponent, mantissa) in (0..bands).map(|band| style.step(band, range)) {
        assert!(exponent < 32, "an exponent has five bits");
        out.extend(&(u16::from(exponent) << 11 | mantissa).to_be_bytes()[..bytes]);
    }
    out
}
