//! Turns options into a request for the codestream and a renderer for each plane.

use wavelane_codestream::{Component, Header, Rect, Request, jp2::ChannelSource};
use wavelane_pixel::{Channel, PaletteColumn, Stored, Target};

use crate::{
    Alpha, ColorSpace, DecodeOptions, Depth, Error, Image, Layout, Metadata, Plane, Region, Result,
    formats::Way, info::levels, stage::Stage,
};

/// One decode, checked and ready to run.
pub(crate) struct Plan {
    pub layout: Layout,
    pub request: Request,
    pub planes: Vec<wavelane_cpu::Plane>,
    pub stage: Option<Stage>,
    pub warnings: Vec<String>,
}

impl Plan {
    pub fn new(image: &Image, options: &DecodeOptions) -> Result<Self> {
        let header = image.codestream.header();
        let selection = Selection::new(image, options)?;
        let request = request(header, options, &selection.sources)?;
        let channels =
            Vec::from_iter(selection.sources.iter().enumerate().map(|(index, source)| {
                let is_alpha = selection.alpha.is_some_and(|alpha| alpha.channel == index);
                channel(image, *source, options.assume_signed && !is_alpha)
            }));
        let profile = image
            .channels
            .profile
            .as_ref()
            .filter(|_| selection.is_as_stated);
        let target = Target {
            format: options.format,
            window: options.window,
            options: options.convert,
        };
        let stored = Stored {
            channels: &channels,
            color: selection.color,
            profile,
            lab: image.channels.lab,
            alpha: selection.alpha,
        };
        let way = match options.format {
            Some(format) => Way::new(header, request.area, &stored, format, target),
            None => Way::as_stored(header, &stored, options.components_as_coded, target),
        };
        let Way {
            planes,
            stage,
            video,
        } = way.map_err(|error| Error::Request(error.to_string()))?;
        let output = planes[0].renderer.output();
        let mut warnings = image.boxes.warnings.clone();
        warnings.extend(output.warning.clone());

        let mut layout = match options.format {
            Some(format) => {
                let area = request.area;
                let mut layout = Layout::of(format, video, area.width(), area.height());
                for plane in &mut layout.planes {
                    plane.origin = origin(header, &request, area, (1, 1));
                    plane.scale = (
                        plane.scale.0 << request.reduce,
                        plane.scale.1 << request.reduce,
                    );
                }
                layout
            }
            None => {
                let (color, alpha) = match options.components_as_coded {
                    true => (stored.color, stored.alpha),
                    false => (output.color, output.alpha),
                };
                Layout {
                    planes: planes
                        .iter()
                        .map(|plane| describe(header, &request, plane))
                        .collect(),
                    format: None,
                    video: None,
                    color,
                    lab: stored.lab.filter(|_| color == ColorSpace::Lab),
                    alpha,
                    metadata: Metadata::default(),
                }
            }
        };
        let keeps_profile =
            profile.is_some() && options.format.is_none() && layout.color == stored.color;
        layout.metadata = adjust(image.boxes.metadata.clone(), request.reduce, keeps_profile);
        Ok(Self {
            layout,
            request,
            planes,
            stage,
            warnings,
        })
    }
}

/// The channels that the options ask for, and what they mean.
struct Selection {
    sources: Vec<ChannelSource>,
    color: ColorSpace,
    alpha: Option<Alpha>,
    /// Whether the file's colour specification describes them.
    is_as_stated: bool,
}

impl Selection {
    fn new(image: &Image, options: &DecodeOptions) -> Result<Self> {
        let color = options.assume_color.unwrap_or(image.channels.color);
        let (sources, alpha) = image.channels.ordered(color);
        let mut selection = Self {
            sources,
            color,
            alpha,
            is_as_stated: options.assume_color.is_none(),
        };

        let count = image.codestream.header().components.len() as u16;
        let all = || options.components_as_coded.then(|| (0..count).collect());
        if let Some(components) = options.components.clone().or_else(all) {
            if let Some(index) = components.iter().find(|&&index| index >= count) {
                return refuse(format!(
                    "there is no component {index}; the last is {}",
                    count - 1
                ));
            }
            let sources = Vec::from_iter(components.iter().map(|&component| ChannelSource {
                component,
                column: None,
            }));
            if sources != selection.sources {
                let color = options.assume_color.unwrap_or(ColorSpace::Unknown);
                selection = Self {
                    sources,
                    color,
                    alpha: None,
                    is_as_stated: false,
                };
            }
        }

        let (color, count) = (selection.color, selection.sources.len());
        match (color.channels(), &image.channels.unsupported) {
            _ if count == 0 => refuse("the list of components is empty"),
            (Some(needed), _) if count < needed => refuse(format!(
                "colour space {color} needs {needed} channels; there are {count}"
            )),
            _ if options.format.is_none() => Ok(selection),
            _ if options.components_as_coded => refuse("components as coded cannot have a format"),
            (_, Some(what)) if selection.is_as_stated => {
                Err(Error::Unsupported(format!("conversion from {what}")))
            }
            _ => Ok(selection),
        }
    }
}

fn channel<'a>(image: &'a Image, source: ChannelSource, assume_signed: bool) -> Channel<'a> {
    let Component {
        depth: bits,
        signed,
        ..
    } = image.codestream.header().components[usize::from(source.component)];
    let palette = source.column.map(|column| {
        let column = &image.boxes.palette[usize::from(column)];
        PaletteColumn {
            depth: Depth {
                bits: column.bits,
                signed: column.signed,
            },
            values: &column.values,
        }
    });
    let extend_sign = assume_signed && !signed && palette.is_none();
    let depth = Depth {
        bits,
        signed: signed || extend_sign,
    };
    Channel {
        component: source.component,
        depth,
        extend_sign,
        palette,
    }
}

fn request(header: &Header, options: &DecodeOptions, sources: &[ChannelSource]) -> Result<Request> {
    let region = options
        .region
        .map_or(Ok(header.image), |region| on_grid(header.image, region))?;
    // The component transform needs all of the first three to give any of them.
    let is_mixed = header.tile_style().component_transform
        && sources.iter().any(|source| source.component < 3);
    let mixed = (0..header.components.len().min(3) as u16).filter(|_| is_mixed);
    let limit = levels(
        header,
        sources.iter().map(|source| source.component).chain(mixed),
    );
    let reduce = match (options.fit, options.reduce) {
        (None, reduce) if reduce <= limit => reduce,
        (None, reduce) => {
            return refuse(format!(
                "cannot reduce by {reduce}: the file's wavelet levels allow at most {limit}"
            ));
        }
        (Some((width, height)), 0) => {
            let covers =
                |area: Rect| area.width() >= width.max(1) && area.height() >= height.max(1);
            (0..=limit)
                .rfind(|&reduce| covers(region.reduce(reduce)))
                .unwrap_or(0)
        }
        (Some(_), _) => return refuse("give a reduction or a size to fit, not both"),
    };
    let area = region.reduce(reduce);
    if area.is_empty() {
        return refuse(format!(
            "no pixel is left of so small an area when it is reduced by {reduce}"
        ));
    }
    if options.layers == Some(0) {
        return refuse("at least one layer is needed");
    }
    let layers = options.layers.unwrap_or(u16::MAX);
    Ok(Request {
        area,
        reduce,
        layers,
        partial: options.partial,
        memory_limit: options.memory_limit,
    })
}

fn on_grid(
    image: Rect,
    Region {
        x,
        y,
        width,
        height,
    }: Region,
) -> Result<Rect> {
    let span = |start: u32, length: u32, first: u32, size: u32| {
        let end = start
            .checked_add(length)
            .filter(|&end| length > 0 && end <= size)?;
        Some(first + start..first + end)
    };
    match (
        span(x, width, image.x0, image.width()),
        span(y, height, image.y0, image.height()),
    ) {
        (Some(columns), Some(rows)) => Ok(Rect::new(columns, rows)),
        _ => refuse(format!(
            "region {x},{y},{width},{height} is empty or not inside the {} x {} image",
            image.width(),
            image.height()
        )),
    }
}

fn describe(header: &Header, request: &Request, plane: &wavelane_cpu::Plane) -> Plane {
    let (area, (dx, dy), output) = (
        plane.pixels(request.area),
        plane.step,
        plane.renderer.output(),
    );
    let scale = (
        u64::from(dx) << request.reduce,
        u64::from(dy) << request.reduce,
    );
    Plane {
        width: area.width(),
        height: area.height(),
        sample: output.sample,
        depths: output.depths.clone(),
        origin: origin(header, request, area, plane.step),
        scale,
    }
}

/// Where the first of some `pixels`, which are `step` apart, lies in the full image.
fn origin(header: &Header, request: &Request, pixels: Rect, step: (u8, u8)) -> (u64, u64) {
    let along = |first: u32, step: u8, edge: u32| {
        ((u64::from(first) * u64::from(step)) << request.reduce) - u64::from(edge)
    };
    (
        along(pixels.x0, step.0, header.image.x0),
        along(pixels.y0, step.1, header.image.y0),
    )
}

fn adjust(mut metadata: Metadata, reduce: u8, keeps_profile: bool) -> Metadata {
    metadata.icc.take_if(|_| !keeps_profile);
    let scale = (1u64 << reduce) as f64;
    for resolution in metadata
        .capture_resolution
        .iter_mut()
        .chain(&mut metadata.display_resolution)
    {
        (resolution.x, resolution.y) = (resolution.x / scale, resolution.y / scale);
    }
    metadata
}

fn refuse<T>(why: impl Into<String>) -> Result<T> {
    Err(Error::Request(why.into()))
}
