//! Turns checked options into headers.

use wavelane_codestream::{
    CellSize, Comment, Component, ComponentStyle, Header, Rect, TileStyle, Wavelet,
    write::{Parameters, Writer},
};
use wavelane_cpu::encode::Target;

use super::require;
use crate::{
    BlockCoder, BlockStyle, ColorSpace, Container, EncodeOptions, Layout, Rate, Result, image::text,
};

/// All but the wavelet filter and quantisation, which the engine chooses.
pub(super) fn writer(
    image: Rect,
    components: Vec<Component>,
    layout: &Layout,
    options: &EncodeOptions,
    warnings: &mut Vec<String>,
) -> Result<Writer> {
    let (width, height) = options.tile_size.unwrap_or((image.x1, image.y1));
    let changes = &options.progression_changes;
    require(
        (changes.iter()).all(|it| usize::from(it.components.start) < components.len()),
        "a progression change starts after the last component",
    )?;
    let mut parameters = Parameters {
        tile: Some(TileStyle {
            progression: options.progression,
            layers: options.layers,
            component_transform: component_transform(&components, layout, options)?,
            sop: options.sop,
            eph: options.eph,
        }),
        volumes: changes.clone(),
        ..Parameters::default()
    };
    let longest = width.min(image.x1).max(height.min(image.y1));
    parameters.styles.default = Some(style(longest, options));
    let comments = layout.metadata.comments.iter();
    let header = Header {
        profile: options.profile,
        image,
        tile_origin: (0, 0),
        tile_size: (width, height),
        components,
        comments: comments.map(|it| comment(it, warnings)).collect(),
        registration: Vec::new(),
        has_tlm: options.tlm,
        parameters,
    };
    let tiles = header.tiles().area();
    require(
        tiles <= 65535,
        format_args!("there would be {tiles} tiles; the limit is 65,535"),
    )?;
    Ok(Writer {
        header,
        tiles: Default::default(),
        tile_parts: options.tile_parts,
        plt: options.plt,
    })
}

fn component_transform(
    components: &[Component],
    layout: &Layout,
    options: &EncodeOptions,
) -> Result<bool> {
    use ColorSpace::{CinemaXyz, ESrgb, Rgb, Romm};
    let kind = |it: &Component| (it.depth, it.dx, it.dy);
    let is_possible =
        matches!(components, [a, b, c, ..] if kind(a) == kind(b) && kind(a) == kind(c));
    let pays = matches!(layout.color, Rgb | ESrgb | Romm | CinemaXyz)
        && layout.alpha.is_none_or(|alpha| alpha.channel >= 3);
    let is_wanted = options.component_transform.unwrap_or(is_possible && pays);
    require(
        is_possible || !is_wanted,
        "a component transform needs three components of one size and depth",
    )?;
    Ok(is_wanted)
}

/// `longest` is the longer side of a tile.
fn style(longest: u32, options: &EncodeOptions) -> ComponentStyle {
    let for_thumbnail = longest.div_ceil(256).next_power_of_two().ilog2();
    let fitted = longest.ilog2().saturating_sub(2).min(for_thumbnail.max(5));
    let levels = options.levels.unwrap_or(fitted as u8);
    let cell = |(width, height): (u32, u32)| CellSize {
        x: width.ilog2() as u8,
        y: height.ilog2() as u8,
    };
    let precincts = (0..=usize::from(levels)).map(|resolution| {
        let listed = (options.precincts.get(resolution)).or(options.precincts.last());
        cell(listed.copied().unwrap_or((1 << 15, 1 << 15)))
    });
    let coder = match options.block_coder {
        BlockCoder::Ht => BlockStyle::HT,
        _ => 0,
    };
    ComponentStyle {
        levels,
        block_size: cell(options.block_size),
        block_style: BlockStyle(options.block_style.0 | coder),
        wavelet: Wavelet::Reversible,
        precincts: precincts.collect(),
    }
}

/// A comment's text must be ISO 8859-15 (A.9.2).
fn comment(comment: &str, warnings: &mut Vec<String>) -> Comment {
    let characters = Vec::from_iter(text(&Vec::from_iter(0..=u8::MAX)).chars());
    let byte = |wanted: char| characters.iter().position(|&it| it == wanted);
    let warning = "characters that ISO 8859-15 lacks became ? in a comment".to_owned();
    if comment.chars().any(|it| byte(it).is_none()) && !warnings.contains(&warning) {
        warnings.push(warning);
    }
    Comment {
        is_text: true,
        bytes: Vec::from_iter(
            comment
                .chars()
                .map(|it| byte(it).map_or(b'?', |it| it as u8)),
        ),
    }
}

pub(super) fn container(options: &EncodeOptions) -> Container {
    match (options.container, options.block_coder) {
        (Container::Jp2, BlockCoder::Ht) => Container::Jph,
        (container, _) => container,
    }
}

pub(super) fn target(header: &Header, rate: Rate) -> Target {
    let bits = header
        .components
        .iter()
        .map(|it| header.image.subsample(it.dx, it.dy).area() as f64 * f64::from(it.depth));
    match rate {
        Rate::Lossless => Target::Lossless,
        Rate::Ratio(ratio) => Target::Bytes((bits.sum::<f64>() / 8.0 / ratio) as u64),
        Rate::Bytes(bytes) => Target::Bytes(bytes),
        Rate::Psnr(psnr) => Target::Psnr(psnr),
    }
}
