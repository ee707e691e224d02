//! The file types that pixels are written to. All take them a few rows at a time.

mod deflate;
mod exif;
mod geotiff;
mod pieces;
mod placed;
mod plain;
mod png;
mod pnm;
mod samples;
mod tiff;

use std::{
    io, mem,
    path::{Path, PathBuf},
};

use wavelane::{
    ColorSpace, Format, Layout, Metadata, Resolution, Rows,
    pixel::{AlphaMode, Model, Order, Packing, Sample, Transfer},
};

use self::placed::Placed;
pub use self::{
    geotiff::is_geotiff,
    placed::Timing,
    samples::{Endian, pack_bits, swap_bytes},
};
use crate::{
    failure::Result,
    output::{self, Outputs},
};

/// A file being written.
pub trait Writer: Send {
    /// Takes the next rows of a plane.
    fn write(&mut self, rows: Rows) -> io::Result<()>;

    /// Completes the file and puts it in place.
    fn finish(self: Box<Self>) -> io::Result<()>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum FileType {
    Png,
    Tiff,
    Pgm,
    Ppm,
    Pam,
    /// The first of PGM, PPM and PAM that fits.
    Pnm,
    Pfm,
    Pgx,
    Npy,
    Raw,
    Y4m(Timing),
}

impl FileType {
    const EXTENSIONS: [(&str, Self); 12] = [
        ("png", Self::Png),
        ("tif", Self::Tiff),
        ("tiff", Self::Tiff),
        ("pgm", Self::Pgm),
        ("ppm", Self::Ppm),
        ("pam", Self::Pam),
        ("pnm", Self::Pnm),
        ("pfm", Self::Pfm),
        ("pgx", Self::Pgx),
        ("npy", Self::Npy),
        ("raw", Self::Raw),
        ("y4m", Self::Y4m(Timing::STILL)),
    ];

    /// The type that an output's name asks for. A pipe or device with no extension takes PNM.
    pub fn of(path: &Path) -> Result<Self> {
        output::by_extension(path, &Self::EXTENSIONS, Self::Pnm)
    }

    /// Whether it can hold more than one plane.
    pub fn holds_planes(self) -> bool {
        matches!(self, Self::Pgx | Self::Raw)
    }

    fn extension(self) -> &'static str {
        let is_own = |entry: &&(_, Self)| mem::discriminant(&entry.1) == mem::discriminant(&self);
        Self::EXTENSIONS
            .iter()
            .find(is_own)
            .map_or("", |entry| entry.0)
    }

    /// Whether it has a place for the format's planes, order and kind of number. Depth and alpha
    /// are checked as for stored values.
    fn holds_format(self, format: Format) -> bool {
        let is_float = format.sample.held_as().is_float();
        let is_light = matches!(format.model, Model::Gray | Model::Rgb);
        let is_picture = (format.packing, format.order) == (Packing::Interleaved, Order::Rgba)
            && (is_light
                || !is_float
                    && matches!(format.model, Model::Lab | Model::CinemaXyz | Model::Cmyk));
        match self {
            Self::Raw => true,
            Self::Pgx => !is_float && !matches!(format.sample, Sample::U16High(_)),
            Self::Npy => format.shapes().iter().all(|shape| shape.step == (1, 1)),
            Self::Tiff => is_picture,
            Self::Pfm => {
                is_picture && format.sample == Sample::F32 && format.alpha == AlphaMode::None
            }
            Self::Y4m(_) => {
                let is_gray = format == Format::new(Model::Gray, format.sample);
                matches!(format.sample, Sample::U8 | Sample::U16(_))
                    && (is_gray || format.model == Model::Video && format == format.planar())
            }
            Self::Png | Self::Pgm | Self::Ppm | Self::Pam | Self::Pnm => is_picture && !is_float,
        }
    }

    /// Refuses what this type cannot hold, and names one that can.
    pub fn check(self, layout: &Layout) -> Result<(), String> {
        match layout.format {
            Some(format) if self.holds_format(format) => {}
            Some(format) => {
                let fitting = Self::EXTENSIONS
                    .iter()
                    .filter(|entry| entry.1.holds_format(format));
                let fitting = fitting
                    .map(|entry| entry.0)
                    .filter(|name| matches!(*name, "tif" | "npy" | "y4m" | "raw"));
                let (name, fitting) = (self.extension(), Vec::from_iter(fitting).join(" or ."));
                return Err(format!(".{name} cannot hold {format}; write .{fitting}"));
            }
            None if self == Self::Pfm => {
                return Err(
                    ".pfm holds floats; pass --format linear-rgb32f or linear-gray32f".into(),
                );
            }
            None if matches!(self, Self::Y4m(_)) => {
                return Err(".y4m needs a --format such as i420".into());
            }
            None => {}
        }
        if self.holds_planes()
            || layout.format.is_some() && matches!(self, Self::Npy | Self::Pfm | Self::Y4m(_))
        {
            return Ok(());
        }
        let [plane] = &layout.planes[..] else {
            return Err("only .pgx and .raw can hold subsampled components as coded".into());
        };
        if plane.bytes() == 0 {
            return Err("the region holds no pixel at this reduction".into());
        }
        let channels = plane.channels();
        let meaning = Meaning::of(layout);
        let color_channels = meaning.color.channels().unwrap_or(channels);
        let is_plain = color_channels == channels;
        let refuse = |what: &str, fits: &str| {
            let name = self.extension();
            Err(format!(
                ".{name} cannot hold {what}; write {fits}, or convert with --format"
            ))
        };
        match self {
            Self::Tiff | Self::Npy => Ok(()),
            _ if plane.sample.is_signed() => refuse("signed samples", ".tif or .npy"),
            _ if plane.sample.bytes() > 2 => refuse("more than 16 bits", ".tif or .npy"),
            _ if meaning.premultiplied => refuse("premultiplied alpha", ".tif"),
            Self::Pam | Self::Pnm => Ok(()),
            _ if channels > color_channels + 1 || meaning.color == ColorSpace::Unknown => {
                refuse(&format!("{channels} channels"), ".tif or .npy")
            }
            _ if !meaning.is_gray() && !meaning.is_rgb() => {
                refuse(&format!("{} colour", meaning.color), ".tif")
            }
            Self::Pgm | Self::Ppm if meaning.has_alpha => refuse("alpha", ".png or .pam"),
            Self::Pgm | Self::Ppm if !is_plain => {
                refuse(&format!("{channels} channels"), ".pam or .tif")
            }
            Self::Pgm if meaning.is_rgb() => Err(".pgm cannot hold colour; write .ppm".into()),
            _ => Ok(()),
        }
    }

    /// The files that writing `layout` to `path` makes.
    pub fn paths(self, path: &Path, layout: &Layout) -> Vec<PathBuf> {
        if self != Self::Pgx {
            return vec![path.into()];
        }
        let channels = layout.planes.iter().map(wavelane::Plane::channels).sum();
        let numbered = |channel: usize| {
            let mut name = path.file_stem().unwrap_or_default().to_owned();
            name.push(format!("_{channel}."));
            name.push(path.extension().unwrap_or_default());
            path.with_file_name(name)
        };
        (0..channels).map(numbered).collect()
    }

    /// Starts a file for a layout that has passed [`Self::check`].
    pub fn create(
        self,
        path: &Path,
        layout: &Layout,
        outputs: &Outputs,
        warnings: &mut Vec<String>,
    ) -> io::Result<Box<dyn Writer>> {
        use ColorSpace::{CinemaXyz, ESrgb, Romm};
        let is_picture = !matches!(self, Self::Pgx | Self::Npy | Self::Raw);
        if is_picture
            && matches!(layout.color, CinemaXyz | ESrgb | Romm)
            && layout.metadata.icc.is_none()
        {
            let color = layout.color;
            warnings.push(format!(
                "viewers will take the {color} samples for sRGB (--format converts them)"
            ));
        }
        // PNG says so in its gAMA chunk, and floats are linear by custom.
        if is_picture
            && self != Self::Png
            && is_linear(layout)
            && !layout.planes[0].sample.is_float()
        {
            warnings.push("viewers will take the linear samples for sRGB".into());
        }
        let output = || outputs.create(path);
        Ok(match self {
            Self::Png => Box::new(png::Png::new(output()?, layout, warnings)?),
            Self::Tiff => Box::new(tiff::Tiff::new(output()?, layout, warnings)?),
            Self::Pgm | Self::Ppm | Self::Pam | Self::Pnm => {
                Box::new(pnm::create(output()?, layout, self)?)
            }
            Self::Npy => Box::new(Placed::npy(output()?, layout)?),
            Self::Pfm => Box::new(Placed::pfm(output()?, layout)?),
            Self::Y4m(timing) => Box::new(Placed::y4m(output()?, layout, timing)?),
            Self::Raw => Box::new(Placed::raw(output()?, layout)?),
            Self::Pgx => {
                let paths = self.paths(path, layout);
                Box::new(plain::Pgx::new(
                    paths.iter().map(|path| outputs.create(path)),
                    layout,
                )?)
            }
        })
    }
}

/// What the channels of a one-plane layout are to be called in a picture file.
#[derive(Clone, Copy)]
struct Meaning {
    color: ColorSpace,
    /// Whether the channel after the colour channels is alpha.
    has_alpha: bool,
    premultiplied: bool,
}

impl Meaning {
    fn of(layout: &Layout) -> Self {
        // Chosen components, such as bands 3, 2 and 1, make a picture.
        let color = match (layout.color, layout.planes[0].channels()) {
            (ColorSpace::Unknown, 1 | 2) => ColorSpace::Gray,
            (ColorSpace::Unknown, 3 | 4) => ColorSpace::Rgb,
            (color, _) => color,
        };
        let alpha = layout
            .alpha
            .filter(|alpha| Some(alpha.channel) == color.channels());
        let premultiplied = alpha.is_some_and(|alpha| alpha.premultiplied);
        Self {
            color,
            has_alpha: alpha.is_some(),
            premultiplied,
        }
    }

    fn is_gray(self) -> bool {
        matches!(self.color, ColorSpace::Gray | ColorSpace::InvertedGray)
    }

    fn is_rgb(self) -> bool {
        use ColorSpace::{CinemaXyz, ESrgb, Rgb, Romm};
        matches!(self.color, Rgb | ESrgb | Romm | CinemaXyz)
    }
}

fn is_linear(layout: &Layout) -> bool {
    layout
        .format
        .is_some_and(|format| format.transfer == Transfer::Linear)
}

/// The one resolution that other file types have room for. They mean the original's real size.
fn resolution(metadata: &Metadata) -> Option<Resolution> {
    metadata.capture_resolution.or(metadata.display_resolution)
}
