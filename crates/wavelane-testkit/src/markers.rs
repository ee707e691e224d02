//! The marker segments that describe the image and its coding (A.5, A.6).

use crate::options::{
    BlockCoder, Coding, Component, Options, PacketHeaders, ProgressionChange, Quantization, Style,
};
use crate::tile::bands;

const CAP: u16 = 0xFF50;
const SIZ: u16 = 0xFF51;
const COD: u16 = 0xFF52;
const COC: u16 = 0xFF53;
const CPF: u16 = 0xFF59;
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
    let mut body = vec![u8::from(options.uses_ht()) << 6, 0];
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

/// CAP and CPF (T.814 A.3, A.6).
pub fn ht_capabilities(options: &Options) -> Vec<u8> {
    let any = |test: fn(&Style) -> bool| options.codings().flat_map(Coding::styles).any(test);
    let mixed = any(|style| style.block_coder == BlockCoder::Mixed);
    let heterogeneous =
        !options.tile_codings.is_empty() || options.packet_headers == PacketHeaders::Ppt;
    let flags = [
        (
            15,
            mixed || any(|style| style.block_coder == BlockCoder::Classic),
        ),
        (14, mixed),
        (13, options.multiple_sets),
        (12, any(|style| style.roi_shift > 0)),
        (11, heterogeneous),
        (5, any(|style| !style.is_reversible())),
    ];
    let mut planes = 8;
    for coding in options.codings() {
        for (c, component) in options.components.iter().enumerate() {
            let bands = bands(
                coding.style_of(c),
                component.depth,
                coding.range_of(c, component),
            );
            planes = bands
                .iter()
                .map(|band| band.planes + band.roi_shift)
                .fold(planes, u8::max);
        }
    }
    // An irreversible band with no levels gets one bit less than the bound says (8.7.3).
    let bound = u16::from(planes + u8::from(any(|style| !style.is_reversible())));
    let magb = if bound <= 27 {
        bound - 8
    } else {
        19 + (bound - 27).div_ceil(4)
    };
    let ccap = flags
        .into_iter()
        .fold(magb, |ccap, (bit, set)| ccap | u16::from(set) << bit);

    let mut out = segment(CAP, &[&(1u32 << 17).to_be_bytes(), &ccap.to_be_bytes()]);
    if options.placeholder_passes {
        out.extend(segment(CPF, &[&[0, 1]]));
    }
    out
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
        style.block_style_bits(),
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
