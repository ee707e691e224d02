//! What a file's components mean: what its boxes say, or else what its kind of producer means.

use wavelane_codestream::{
    Header,
    jp2::{Boxes, ChannelOrder, ChannelSource, Color},
};
use wavelane_pixel::{LabEncoding, Profile};

use crate::{Alpha, ColorSpace, Result, wrapper::describes};

/// The channels of an image and their colour space.
pub(crate) struct Channels {
    order: ChannelOrder,
    pub color: ColorSpace,
    /// The file's profile, if it is for this kind of samples.
    pub profile: Option<Profile>,
    pub lab: Option<LabEncoding>,
    /// The file's colour space, if it is one that cannot be converted.
    pub unsupported: Option<String>,
}

impl Channels {
    /// Adds what it has to overrule to the warnings of `boxes`.
    pub fn new(boxes: &mut Boxes, header: &Header) -> Result<Self> {
        let order = boxes.channel_order(header.components.len() as u16)?;
        let count = order.channels.len();
        let fits = |color: ColorSpace| color.channels().is_some_and(|needed| needed <= count);

        let (mut named, mut unsupported) = match boxes.color.map(name) {
            Some(Ok(color)) => (Some(color), None),
            Some(Err(what)) => (None, Some(what)),
            None => (None, None),
        };
        // JP2 cannot name X'Y'Z', so a cinema frame has a stand-in.
        named.take_if(|_| boxes.is_color_unknown && guess(&order, header) == ColorSpace::CinemaXyz);
        if let Some(color) = named.take_if(|color| !fits(*color)) {
            boxes.warnings.push(format!(
                "ignored colour space {color}: there are too few channels"
            ));
        }
        let mut profile = boxes.metadata.icc.clone().map(Profile::new);
        let agrees = |profile: &Profile| match named {
            Some(color) => describes(profile, color),
            None => fits(profile.color()),
        };
        if profile.take_if(|profile| !agrees(profile)).is_some() {
            boxes
                .warnings
                .push("ignored the ICC profile: it does not describe these channels".into());
        }
        unsupported.take_if(|_| profile.is_some());
        let color = match &unsupported {
            Some(what) => {
                boxes.warnings.push(format!(
                    "{what} is not supported; samples are left as stored"
                ));
                ColorSpace::Unknown
            }
            None => named
                .or(profile.as_ref().map(Profile::color))
                .unwrap_or_else(|| guess(&order, header)),
        };
        let lab = match boxes.color {
            Some(Color::Lab(Some(pairs))) => Some(LabEncoding {
                ranges: pairs.map(|(range, _)| range.into()),
                offsets: pairs.map(|(_, offset)| offset.into()),
            }),
            _ => None,
        };
        Ok(Self {
            order,
            color,
            profile,
            lab,
            unsupported,
        })
    }

    /// The channels in the order of a result in `color`: its colours, alpha, then the rest.
    pub fn ordered(&self, color: ColorSpace) -> (Vec<ChannelSource>, Option<Alpha>) {
        let mut sources = self.order.channels.clone();
        let channel = color.channels().unwrap_or(usize::MAX).min(sources.len());
        let premultiplied = match self.order.opacity {
            Some(opacity) => {
                sources.insert(channel, opacity.source);
                Some(opacity.premultiplied)
            }
            // Writers that define no channels mean a single spare one as alpha.
            None => (!self.order.is_defined && sources.len() == channel + 1).then_some(false),
        };
        (
            sources,
            premultiplied.map(|premultiplied| Alpha {
                channel,
                premultiplied,
            }),
        )
    }
}

/// The space that a colour specification names, or the name of one that we lack.
fn name(color: Color) -> Result<ColorSpace, String> {
    Ok(match color {
        Color::Enumerated(0) => ColorSpace::InvertedGray,
        Color::Enumerated(1) => ColorSpace::Ycbcr709,
        Color::Enumerated(4) => ColorSpace::Ycbcr601,
        Color::Enumerated(11) => ColorSpace::Cmy,
        Color::Enumerated(12) => ColorSpace::Cmyk,
        Color::Enumerated(13) => ColorSpace::Ycck,
        Color::Enumerated(15 | 17) => ColorSpace::Gray,
        Color::Enumerated(16) => ColorSpace::Rgb,
        // Other decoders, too, give e-sYCC (24) the matrix of sYCC.
        Color::Enumerated(3 | 18 | 24) => ColorSpace::Sycc,
        Color::Enumerated(20) => ColorSpace::ESrgb,
        Color::Enumerated(21) => ColorSpace::Romm,
        Color::Enumerated(9) => return Err("the PhotoYCC colour space".into()),
        Color::Enumerated(19) => return Err("the CIEJab colour space".into()),
        Color::Enumerated(22 | 23) => return Err("the YPbPr colour space".into()),
        Color::Enumerated(other) => return Err(format!("enumerated colour space {other}")),
        Color::Lab(_) => ColorSpace::Lab,
        Color::Vendor => return Err("a vendor's own colour space".into()),
        Color::Parameterized {
            primaries,
            transfer,
            matrix,
            full_range,
        } => {
            // BT.709's primaries are sRGB's, and its curve is shown as if it were sRGB's.
            let is_srgb = matches!((primaries, transfer), (1, 1 | 6 | 13));
            match (is_srgb, matrix, full_range) {
                (false, 0, true) if (primaries, transfer) == (10, 17) => ColorSpace::CinemaXyz,
                (true, 0, true) => ColorSpace::Rgb,
                (true, 1, false) => ColorSpace::Ycbcr709,
                (true, 5 | 6, false) => ColorSpace::Ycbcr601,
                (true, 5 | 6, true) => ColorSpace::Sycc,
                _ => {
                    return Err(format!(
                        "H.273 colour space {primaries}/{transfer}/{matrix}"
                    ));
                }
            }
        }
    })
}

/// The space of a file that states none.
fn guess(order: &ChannelOrder, header: &Header) -> ColorSpace {
    // Rsiz without the flags of Part 2 and Part 15 (Table A.10).
    let profile = header.profile & 0x3fff;
    let is_cinema = matches!(profile, 3..=6);
    // Broadcast and IMF frames often name no profile, but stills with deep chroma are rare.
    let is_video = matches!(profile, 0x0100..=0x09ff) || header.components[0].depth > 8;
    let step = |channel: usize| {
        let component = header.components[usize::from(order.channels[channel].component)];
        (component.dx, component.dy)
    };
    // Nobody subsamples green and blue.
    let has_chroma = || step(0) == (1, 1) && step(1) != (1, 1) && step(1) == step(2);
    match order.channels.len() {
        1 | 2 => ColorSpace::Gray,
        3 if is_cinema => ColorSpace::CinemaXyz,
        3 | 4 if has_chroma() && is_video => ColorSpace::Ycbcr709,
        3 | 4 if has_chroma() => ColorSpace::Sycc,
        3 | 4 => ColorSpace::Rgb,
        _ => ColorSpace::Unknown,
    }
}
