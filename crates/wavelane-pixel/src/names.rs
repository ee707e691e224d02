//! The names of formats.

use std::{fmt, str::FromStr};

use crate::{AlphaMode, Format, Model, Order, Packing, Sample, Subsampling, Transfer};

const fn model(model: Model, transfer: Transfer, alpha: AlphaMode, order: Order) -> Format {
    Format {
        transfer,
        alpha,
        order,
        ..Format::new(model, Sample::U8)
    }
}

const fn video(packing: Packing, subsampling: Subsampling, order: Order, sample: Sample) -> Format {
    Format {
        packing,
        subsampling,
        order,
        ..Format::new(Model::Video, sample)
    }
}

const MODELS: &[(&str, Format)] = {
    use {AlphaMode::*, Model::*, Order::*, Transfer::*};
    &[
        ("srgb", model(Rgb, Srgb, None, Rgba)),
        ("srgba", model(Rgb, Srgb, Straight, Rgba)),
        ("sbgr", model(Rgb, Srgb, None, Bgra)),
        ("sbgra", model(Rgb, Srgb, Straight, Bgra)),
        ("sargb", model(Rgb, Srgb, Straight, Argb)),
        ("sabgr", model(Rgb, Srgb, Straight, Abgr)),
        ("sgray", model(Gray, Srgb, None, Rgba)),
        ("sgraya", model(Gray, Srgb, Straight, Rgba)),
        ("linear-rgb", model(Rgb, Linear, None, Rgba)),
        ("linear-rgba", model(Rgb, Linear, Straight, Rgba)),
        ("linear-gray", model(Gray, Linear, None, Rgba)),
        ("linear-graya", model(Gray, Linear, Straight, Rgba)),
        ("premul-rgba", model(Rgb, Linear, Premultiplied, Rgba)),
        ("premul-srgba", model(Rgb, Srgb, Premultiplied, Rgba)),
        ("premul-sbgra", model(Rgb, Srgb, Premultiplied, Bgra)),
        ("ycbcr", model(Ycbcr, Srgb, None, Rgba)),
        ("ycbcra", model(Ycbcr, Srgb, Straight, Rgba)),
        ("hsv", model(Hsv, Srgb, None, Rgba)),
        ("hsva", model(Hsv, Srgb, Straight, Rgba)),
        ("lab", model(Lab, Srgb, None, Rgba)),
        ("xyz", model(CinemaXyz, Srgb, None, Rgba)),
        ("cmyk", model(Cmyk, Srgb, None, Rgba)),
    ]
};

const VIDEO: &[(&str, Format)] = {
    use {Order::*, Packing::*, Sample::*, Subsampling::*};
    &[
        ("yuyv", video(Yuyv, S422, Rgba, U8)),
        ("uyvy", video(Uyvy, S422, Rgba, U8)),
        ("nv12", video(SemiPlanar, S420, Rgba, U8)),
        ("nv21", video(SemiPlanar, S420, Bgra, U8)),
        ("nv16", video(SemiPlanar, S422, Rgba, U8)),
        ("i420", video(Planar, S420, Rgba, U8)),
        ("yv12", video(Planar, S420, Bgra, U8)),
        ("i422", video(Planar, S422, Rgba, U8)),
        ("i444", video(Planar, S444, Rgba, U8)),
        ("p010", video(SemiPlanar, S420, Rgba, U16High(10))),
        ("p016", video(SemiPlanar, S420, Rgba, U16(16))),
        ("p210", video(SemiPlanar, S422, Rgba, U16High(10))),
    ]
};

const SAMPLES: [(&str, Sample); 5] = [
    ("8", Sample::U8),
    ("16", Sample::U16(16)),
    ("16s", Sample::I16),
    ("16f", Sample::F16),
    ("32f", Sample::F32),
];

impl Format {
    /// Every format that has a name, with that name.
    pub fn named() -> impl Iterator<Item = (String, Self)> {
        let depths = || (9..16).map(|bits| (bits.to_string(), Sample::U16(bits)));
        let pixels = MODELS.iter().flat_map(move |&(model, format)| {
            let samples = SAMPLES
                .iter()
                .map(|&(suffix, sample)| (suffix.into(), sample));
            let samples = samples.chain(depths());
            samples.map(move |(suffix, sample)| {
                (format!("{model}{suffix}"), Self { sample, ..format })
            })
        });
        let planes = pixels.clone().filter(|(_, format)| format.channels() > 1);
        let planes = planes.map(|(name, format)| {
            (
                format!("planar-{name}"),
                Self {
                    packing: Packing::Planar,
                    ..format
                },
            )
        });
        let deep = VIDEO.iter().filter(|(name, _)| name.starts_with('i'));
        let deep = deep.flat_map(|&(name, format)| {
            (9..=16).map(move |bits| {
                (
                    format!("{name}p{bits}"),
                    Self {
                        sample: Sample::U16(bits),
                        ..format
                    },
                )
            })
        });
        let video = VIDEO.iter().map(|&(name, format)| (name.into(), format));
        video.chain(deep).chain(pixels).chain(planes)
    }
}

impl FromStr for Format {
    type Err = UnknownName;

    fn from_str(name: &str) -> Result<Self, UnknownName> {
        let found = Self::named().find(|entry| entry.0 == name);
        found.map(|entry| entry.1).ok_or_else(|| UnknownName {
            name: name.into(),
            expected: format!(
                "{}, i420p10 and the like; or a model ({}) and a sample type (8 to 16, 16s, 16f, \
                 32f), such as srgba8 or planar-srgb32f",
                list(VIDEO),
                list(MODELS)
            ),
        })
    }
}

impl fmt::Display for Format {
    /// Its name, or else its fields.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match Self::named().find(|entry| entry.1 == *self) {
            Some((name, _)) => f.pad(&name),
            None => write!(f, "{self:?}"),
        }
    }
}

/// A name that no format, colour space or option has.
#[derive(Clone, Debug, thiserror::Error)]
#[error("unknown name {name:?}; expected one of {expected}")]
pub struct UnknownName {
    name: String,
    expected: String,
}

fn list<T>(names: &[(&str, T)]) -> String {
    Vec::from_iter(names.iter().map(|entry| entry.0)).join(", ")
}

pub(crate) fn find<T: Copy>(names: &[(&str, T)], name: &str) -> Result<T, UnknownName> {
    let found = names.iter().find(|entry| entry.0 == name);
    found.map(|entry| entry.1).ok_or_else(|| UnknownName {
        name: name.into(),
        expected: list(names),
    })
}

pub(crate) fn write_name<T: PartialEq>(
    names: &[(&str, T)],
    value: &T,
    f: &mut fmt::Formatter,
) -> fmt::Result {
    let found = names.iter().find(|entry| entry.1 == *value);
    f.pad(found.ok_or(fmt::Error)?.0)
}
