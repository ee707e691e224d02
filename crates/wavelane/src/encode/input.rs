//! What to encode, and where each component lies in it.

use std::io;

use wavelane_codestream::{Component, Rect};
use wavelane_cpu::encode::{Channel, PlaneSize};
use wavelane_pixel::{Converter, Order, Packing, Sample, Transfer};

use super::{refuse, require};
use crate::{Depth, Error, Format, Layout, Picture, Result, SampleType};

/// A picture to encode.
pub struct Input<'a> {
    /// The width. A plane's is this over its [`scale`](crate::Plane::scale), rounded up.
    pub width: u32,
    /// The height, likewise.
    pub height: u32,
    /// The planes and their meaning. Each channel becomes a component of its depth. With a
    /// [`format`](Layout::format), they are put in the order of its model.
    pub layout: Layout,
    /// The samples.
    pub pixels: Pixels<'a>,
}

/// The samples of a picture: native-endian, with no particular alignment.
pub enum Pixels<'a> {
    /// Each plane's rows, and the distance in bytes from the start of one to the start of the next.
    Buffers(Vec<(&'a [u8], usize)>),
    /// Rows on demand, so that the picture need never be in memory.
    Rows(&'a mut dyn RowSource),
}

/// Gives a picture's rows on demand.
pub trait RowSource: Send {
    /// Fills `rows` with whole rows of a plane, from row `y` on, with no padding.
    ///
    /// The planes take turns, and each is read from top to bottom. A lossy or verified encode then
    /// starts again from row 0, once or more, and must get the same samples.
    fn read(&mut self, plane: usize, y: u32, rows: &mut [u8]) -> io::Result<()>;
}

impl<F: FnMut(usize, u32, &mut [u8]) -> io::Result<()> + Send> RowSource for F {
    fn read(&mut self, plane: usize, y: u32, rows: &mut [u8]) -> io::Result<()> {
        self(plane, y, rows)
    }
}

impl<'a> Input<'a> {
    /// A picture whose finest planes give its size.
    pub fn new(mut layout: Layout, pixels: Pixels<'a>) -> Self {
        let scales = || layout.planes.iter().map(|plane| plane.scale);
        let (across, down) = (gcd(scales().map(|it| it.0)), gcd(scales().map(|it| it.1)));
        let (mut width, mut height) = (0, 0);
        for plane in &mut layout.planes {
            plane.scale = (plane.scale.0 / across, plane.scale.1 / down);
            width = width.max(extent(plane.width, plane.scale.0));
            height = height.max(extent(plane.height, plane.scale.1));
        }
        Self {
            width,
            height,
            layout,
            pixels,
        }
    }

    /// A picture in a format, whose planes follow one another without padding.
    pub fn packed(format: Format, width: u32, height: u32, bytes: &'a [u8]) -> Result<Self> {
        let planes = format.planes(bytes, width, height).or_else(refuse)?;
        Ok(Self {
            width,
            height,
            layout: Layout::of(format, None, width, height),
            pixels: Pixels::Buffers(planes.iter().map(|it| (it.bytes, it.stride)).collect()),
        })
    }
}

impl<'a> From<&'a Picture> for Input<'a> {
    fn from(picture: &'a Picture) -> Self {
        let planes = picture.planes.iter().zip(&picture.layout.planes);
        let buffers =
            planes.map(|(samples, plane)| (samples.as_bytes(), plane.row_bytes() as usize));
        Self::new(picture.layout.clone(), Pixels::Buffers(buffers.collect()))
    }
}

/// The greatest common divisor, and at least 1.
fn gcd(numbers: impl Iterator<Item = u64>) -> u64 {
    let pair = |mut a: u64, mut b: u64| {
        while b > 0 {
            (a, b) = (b, a % b);
        }
        a
    };
    numbers.fold(0, pair).max(1)
}

/// The fewest pixels that have this many samples at this distance.
fn extent(samples: u32, scale: u64) -> u32 {
    let last = u64::from(samples).checked_sub(1);
    last.map_or(0, |last| {
        u32::try_from(last.saturating_mul(scale)).map_or(u32::MAX, |it| it.saturating_add(1))
    })
}

/// The size of each of a layout's planes, once it is found to fit a picture of this size.
pub(super) fn plane_sizes(layout: &Layout, image: Rect) -> Result<Vec<PlaneSize>> {
    let (width, height) = (image.x1, image.y1);
    require(
        !image.is_empty(),
        format_args!("the picture is {width} x {height}"),
    )?;
    if let Some(format) = layout.format {
        Converter::split(format).or_else(refuse)?;
        let shape = |it: &crate::Plane| (it.width, it.height, it.sample, it.channels(), it.scale);
        let expected = Layout::of(format, None, width, height).planes;
        require(
            expected
                .iter()
                .map(shape)
                .eq(layout.planes.iter().map(shape)),
            format_args!("the planes are not those of {width} x {height} {format}"),
        )?;
    }
    let sizes = layout.planes.iter().enumerate().map(|(index, plane)| {
        let (Ok(dx @ 1..), Ok(dy @ 1..)) = (plane.scale.0.try_into(), plane.scale.1.try_into())
        else {
            return refuse(format!("the scale of plane {index} must be from 1 to 255"));
        };
        let (expected, actual) = (image.subsample(dx, dy), (plane.width, plane.height));
        require(
            layout.format.is_some() || (expected.x1, expected.y1) == actual,
            format_args!(
                "plane {index} should be {} x {}; it is {} x {}",
                expected.x1, expected.y1, actual.0, actual.1
            ),
        )?;
        require(
            plane.channels() > 0,
            format_args!("plane {index} has no channels"),
        )?;
        let row_bytes = usize::try_from(plane.row_bytes())
            .map_err(|_| Error::Limit("a row is larger than memory".into()))?;
        Ok(PlaneSize { row_bytes, dy })
    });
    sizes.collect()
}

/// The components of a checked layout, and where each lies. Makes the layout's colour space and
/// alpha refer to them.
pub(super) fn components(
    layout: &mut Layout,
    warnings: &mut Vec<String>,
) -> Result<(Vec<Component>, Vec<Channel>)> {
    let (format, mut found) = (layout.format, Vec::new());
    let shapes = format.map(Format::shapes);
    let shift = match format.map(|format| format.sample) {
        Some(Sample::U16High(bits)) => 16 - bits,
        _ => 0,
    };
    for (index, plane) in layout.planes.iter().enumerate() {
        let (dx, dy) = (plane.scale.0 as u8, plane.scale.1 as u8);
        // Each channel's first sample, the distance between its samples, and between its pixels.
        let places = match format.map(|format| format.packing) {
            Some(Packing::Yuyv) => vec![(0, 2, 1), (1, 4, 2), (3, 4, 2)],
            Some(Packing::Uyvy) => vec![(1, 2, 1), (0, 4, 2), (2, 4, 2)],
            _ => Vec::from_iter((0..plane.channels()).map(|first| (first, plane.channels(), dx))),
        };
        for (place, (first, step, dx)) in places.into_iter().enumerate() {
            let depth = plane.depths[first % plane.channels()];
            check_depth(depth, plane.sample, shift)?;
            let channel = Channel {
                plane: index,
                bytes: plane.sample.bytes(),
                first,
                step,
                depth,
                is_signed: plane.sample.is_signed(),
                shift,
            };
            let component = Component {
                depth: depth.bits,
                signed: depth.signed,
                dx,
                dy,
            };
            let rank = shapes.as_ref().map_or(0, |it| it[index].channels[place]);
            found.push((rank, component, channel));
        }
    }
    let count = found.len();
    require(
        (1..=16384).contains(&count),
        format_args!("an image has 1 to 16,384 components, not {count}"),
    )?;
    found.sort_by_key(|it| it.0);

    if let Some(format) = format {
        if format.order != Order::Rgba {
            layout.color = format.planar().color(layout.video);
            layout.alpha = format.planar().alpha_channel();
        }
        if format.transfer == Transfer::Linear && layout.metadata.icc.is_none() {
            warnings.push("without an ICC profile, the file cannot say that it is linear".into());
        }
    }
    let colors = layout.color.channels().unwrap_or(1);
    require(
        colors + usize::from(layout.alpha.is_some()) <= count
            && layout.alpha.is_none_or(|alpha| alpha.channel < count),
        format_args!("{count} components are too few for their colour space and alpha"),
    )?;
    Ok(found.into_iter().map(|it| (it.1, it.2)).unzip())
}

fn check_depth(depth: Depth, sample: SampleType, shift: u8) -> Result<()> {
    require(
        !sample.is_float(),
        "floats cannot be encoded; convert them to a format of integers",
    )?;
    let sign = if depth.signed { "signed" } else { "unsigned" };
    let room = 8 * sample.bytes() as u8 - shift - u8::from(sample.is_signed() && !depth.signed);
    require(
        (1..=room).contains(&depth.bits) && (sample.is_signed() || !depth.signed),
        format_args!("{sample:?} samples cannot have {} {sign} bits", depth.bits),
    )
}
