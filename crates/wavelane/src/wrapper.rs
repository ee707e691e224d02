//! The boxes that say what a new file's components mean: the inverse of `channels`.

use wavelane_codestream::{
    Component,
    jp2::{ChannelSource, Color, Description, Opacity},
};
use wavelane_pixel::Profile;

use crate::{Alpha, ColorSpace, Container, LabEncoding, Metadata};

/// What a new file holds. Its colours are the first components that are not alpha.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Contents<'a> {
    pub width: u32,
    pub height: u32,
    pub components: &'a [Component],
    pub color: ColorSpace,
    pub lab: Option<LabEncoding>,
    pub alpha: Option<Alpha>,
    pub metadata: &'a Metadata,
}

impl Contents<'_> {
    /// All that comes before the codestream's box. Whatever is not carried gets a warning.
    pub fn boxes(&self, container: Container, warnings: &mut Vec<String>) -> Vec<u8> {
        if container == Container::Codestream {
            let lost = self.needs_boxes().join(", ");
            if !lost.is_empty() {
                warnings.push(format!("a bare codestream has no place for its {lost}"));
            }
            return Vec::new();
        }
        let mut metadata = self.metadata.clone();
        let is_foreign = |icc: &mut _| !describes(&Profile::new(Clone::clone(icc)), self.color);
        if metadata.icc.take_if(is_foreign).is_some() {
            warnings
                .push("the ICC profile does not describe these channels and is left out".into());
        }
        let color = self.specification(container);
        if color.is_none() && self.color != ColorSpace::Unknown {
            warnings.push(format!(
                "JP2 has no name for the {} colour space",
                self.color
            ));
        }
        let colors = self.color.channels().unwrap_or(1) as u16;
        let stand_in = Color::Enumerated(if colors == 1 { 17 } else { 16 });
        let opacity = self.alpha.map(|alpha| Opacity {
            source: ChannelSource {
                component: alpha.channel as u16,
                column: None,
            },
            premultiplied: alpha.premultiplied,
        });
        let description = Description {
            width: self.width,
            height: self.height,
            components: self.components,
            color: color.unwrap_or(stand_in),
            is_unknown: color.is_none(),
            colors,
            opacity,
            metadata: &metadata,
        };
        description.boxes(container, warnings)
    }

    /// What a reader of the bare codestream could not guess.
    fn needs_boxes(&self) -> Vec<&'static str> {
        use ColorSpace::{CinemaXyz, Gray, Rgb, Sycc, Unknown, Ycbcr709};
        let (metadata, components) = (self.metadata, self.components);
        let has_chroma = components.iter().any(|it| (it.dx, it.dy) != (1, 1));
        let is_guessed = match self.color {
            Unknown | Rgb | CinemaXyz => true,
            Gray => components.len() <= 2,
            Sycc => has_chroma && components[0].depth <= 8,
            Ycbcr709 => has_chroma && components[0].depth > 8,
            _ => false,
        };
        let resolution = metadata.capture_resolution.or(metadata.display_resolution);
        let is_premultiplied = self.alpha.is_some_and(|alpha| alpha.premultiplied);
        let items = [
            (!is_guessed, "colour space"),
            (is_premultiplied, "mark of premultiplied alpha"),
            (metadata.icc.is_some(), "ICC profile"),
            (resolution.is_some(), "resolution"),
            (metadata.xmp.is_some(), "XMP"),
            (metadata.exif.is_some(), "EXIF"),
            (metadata.geojp2.is_some(), "georeferencing"),
            (!metadata.xml.is_empty(), "XML"),
            (!metadata.uuids.is_empty(), "UUID boxes"),
        ];
        Vec::from_iter(items.iter().filter(|item| item.0).map(|item| item.1))
    }

    /// Part 2's EnumCS values, or for JPH the code points of H.273 where there are any.
    fn specification(&self, container: Container) -> Option<Color> {
        let coded = |primaries, transfer, matrix| Color::Parameterized {
            primaries,
            transfer,
            matrix,
            full_range: matrix == 0,
        };
        let is_jph = container == Container::Jph;
        Some(match self.color {
            ColorSpace::Ycbcr709 if is_jph => coded(1, 1, 1),
            ColorSpace::Ycbcr601 if is_jph => coded(1, 1, 6),
            ColorSpace::CinemaXyz if is_jph => coded(10, 17, 0),
            ColorSpace::InvertedGray => Color::Enumerated(0),
            ColorSpace::Ycbcr709 => Color::Enumerated(1),
            ColorSpace::Ycbcr601 => Color::Enumerated(4),
            ColorSpace::Cmy => Color::Enumerated(11),
            ColorSpace::Cmyk => Color::Enumerated(12),
            ColorSpace::Ycck => Color::Enumerated(13),
            ColorSpace::Rgb => Color::Enumerated(16),
            ColorSpace::Gray => Color::Enumerated(17),
            ColorSpace::Sycc => Color::Enumerated(18),
            ColorSpace::ESrgb => Color::Enumerated(20),
            ColorSpace::Romm => Color::Enumerated(21),
            ColorSpace::Lab => Color::Lab(self.lab.map(|lab| {
                [0, 1, 2].map(|i| (lab.ranges[i].round() as u32, lab.offsets[i].round() as u32))
            })),
            _ => return None,
        })
    }
}

/// Whether a profile is for the channels of `color`.
pub(crate) fn describes(profile: &Profile, color: ColorSpace) -> bool {
    match color {
        ColorSpace::ESrgb | ColorSpace::Romm => profile.color() == ColorSpace::Rgb,
        _ => profile.color() == color,
    }
}
