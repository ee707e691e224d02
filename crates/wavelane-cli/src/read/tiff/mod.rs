//! TIFF 6.0 and BigTIFF: which picture to read, and what its samples mean.
//!
//! The `tiff` crate refuses palettes and CIELab and drops extra samples, so the directories are
//! read here. Libraries undo the compression.

mod chunks;
mod compression;
mod metadata;
mod samples;

use std::{
    collections::HashSet,
    fs::File,
    io::{self, BufReader},
};

use wavelane::{
    Alpha, ColorSpace, Depth, Format, LabEncoding, Layout, SampleType,
    pixel::{Model, Sample},
};

use self::{chunks::Chunks, compression::Compression, samples::Samples};
use super::{Given, MAX_CHANNELS, Raster, by_channels, check_page, fault, make_planar};
use crate::ifd::{Directories, Located, tag};

const CUT: &str = "truncated or damaged: a TIFF directory cannot be read";

/// The directory of one picture.
struct Tags(Located);

impl Tags {
    fn numbers(&self, tag: u16) -> Vec<f64> {
        self.0
            .get(&tag)
            .map_or(Vec::new(), |field| field.0.numbers())
    }

    fn first(&self, tag: u16) -> Option<u32> {
        self.numbers(tag).first().map(|&value| value as u32)
    }

    fn required(&self, tag: u16) -> io::Result<u32> {
        match self.first(tag) {
            Some(value @ 1..) => Ok(value),
            _ => fault(format!("its TIFF tag {tag} is missing or zero")),
        }
    }

    /// A value that all samples of a pixel must share; 1 if the tag is absent.
    fn shared(&self, tag: u16, what: &str) -> io::Result<u32> {
        let values = self.numbers(tag);
        if self.0.contains_key(&tag) && values.is_empty() {
            return fault(CUT);
        }
        match values.iter().all(|&value| value == values[0]) {
            true => Ok(self.first(tag).unwrap_or(1)),
            false => fault(format!("channels that differ in {what} are not supported")),
        }
    }

    fn bytes(&self, tag: u16) -> Option<&[u8]> {
        let data = &self.0.get(&tag)?.0.data;
        (!data.is_empty()).then_some(data)
    }
}

pub fn open(file: BufReader<File>, given: Given, page: usize) -> io::Result<Raster> {
    let cut = || io::Error::other(CUT);
    let file = Directories::new(file.into_inner()).ok_or_else(cut)?;
    let mut warnings = Vec::new();
    let pages = pages(&file, &mut warnings).ok_or_else(cut)?;
    check_page(page, pages.len())?;
    let tags = Tags(file.directory(pages[page], |_| true).ok_or_else(cut)?.0);

    let size = (
        tags.required(tag::IMAGE_WIDTH)?,
        tags.required(tag::IMAGE_LENGTH)?,
    );
    let channels = tags.first(tag::SAMPLES_PER_PIXEL).unwrap_or(1) as usize;
    if !(1..=MAX_CHANNELS).contains(&channels) {
        return fault(format!(
            "expected 1 to {MAX_CHANNELS} channels, got {channels}"
        ));
    }
    let compression = Compression::of(&tags)?;
    let mut samples = Samples::of(&tags, file.endian, channels)?;
    let mut layout = by_channels(size, samples.held_as, vec![samples.depth; channels]);
    add_meaning(
        &tags,
        &compression,
        &mut layout,
        &mut samples,
        &mut warnings,
    )?;
    if samples.in_pixel < channels {
        make_planar(&mut layout);
    }
    layout.metadata = metadata::read(&file, &tags, &mut warnings);

    let is_compressed = !matches!(compression, Compression::None);
    let rows = Chunks::new(file.source, &tags, compression, samples, &layout, given)?;
    let raster = Raster {
        pages: pages.len(),
        is_compressed,
        warnings,
        ..Raster::new(size, layout, rows)
    };
    Ok(raster.assume_floats_linear())
}

/// The positions of the directories that are pictures of their own, not overviews or masks.
fn pages(file: &Directories<File>, warnings: &mut Vec<String>) -> Option<Vec<u64>> {
    const OVERVIEW: u32 = 1;
    const MASK: u32 = 4;
    let (mut pages, mut seen, mut has_mask) = (Vec::new(), HashSet::new(), false);
    let first = file.first_position()?;
    let mut position = first;
    while position != 0 && seen.insert(position) {
        let (fields, next) = file.directory(position, |it| it == tag::SUBFILE_TYPE)?;
        let kind = Tags(fields).first(tag::SUBFILE_TYPE).unwrap_or(0);
        has_mask |= kind & MASK != 0;
        if kind & (OVERVIEW | MASK) == 0 {
            pages.push(position);
        }
        position = next;
    }
    if has_mask {
        warnings.push("its transparency mask is left out".into());
    }
    if pages.is_empty() {
        warnings.push("it holds only a preview or mask, which was read".into());
        pages.push(first);
    }
    Some(pages)
}

/// Sets the colour space, alpha and depths, and has `samples` change what JPEG 2000 holds otherwise.
fn add_meaning(
    tags: &Tags,
    compression: &Compression,
    layout: &mut Layout,
    samples: &mut Samples,
    warnings: &mut Vec<String>,
) -> io::Result<()> {
    let (channels, bits) = (layout.planes[0].channels(), samples.depth.bits);
    let is_unsigned = !samples.depth.signed;
    let photometric = tags.first(tag::PHOTOMETRIC).unwrap_or(1);
    if matches!(photometric, 0..=2 | 5) && is_unsigned {
        lower_depths(tags, &mut layout.planes[0].depths);
    }
    let is_jpeg = matches!(compression, Compression::Jpeg { .. });
    layout.color = match photometric {
        0 if is_unsigned => {
            samples.flips[0] = layout.planes[0].depths[0].max() as u32;
            if bits > 1 {
                warnings.push("its values were inverted, as 0 stood for white".into());
            }
            ColorSpace::Gray
        }
        1 if channels > 4 && tags.bytes(tag::ICC_PROFILE).is_none() => ColorSpace::Unknown,
        1 => ColorSpace::Gray,
        2 => ColorSpace::Rgb,
        3 if channels == 1 && is_unsigned && bits <= 16 => {
            let depth = samples.use_palette(&tags.numbers(tag::COLOR_MAP))?;
            let plane = &mut layout.planes[0];
            plane.depths = vec![depth; 3];
            plane.sample = SampleType::holding(&plane.depths).unwrap_or(plane.sample);
            warnings.push("its palette was applied; the indices are not kept".into());
            ColorSpace::Rgb
        }
        5 => match (tags.first(tag::INK_SET), tags.bytes(tag::INK_NAMES)) {
            (None | Some(1), _) => ColorSpace::Cmyk,
            (_, Some(b"Cyan\0Magenta\0Yellow\0")) => ColorSpace::Cmy,
            _ => {
                warnings.push("the meaning of its inks is left out".into());
                ColorSpace::Unknown
            }
        },
        6 if is_jpeg && samples.in_pixel == 3 => ColorSpace::Rgb,
        6 if tags.numbers(tag::YCBCR_SUBSAMPLING) == [1.0, 1.0] => {
            // The weight of red, and the code of black.
            let first = |tag| tags.numbers(tag).first().copied();
            if first(tag::YCBCR_COEFFICIENTS).is_some_and(|red| (red - 0.299).abs() > 0.001)
                || first(tag::REFERENCE_BLACK_WHITE).is_some_and(|black| black != 0.0)
            {
                warnings.push("its Y'CbCr was taken for BT.601 in full range".into());
            }
            ColorSpace::Sycc
        }
        6 => return fault("subsampled Y'CbCr in TIFF is supported only with JPEG compression"),
        8..=10 if channels >= 3 && is_unsigned && matches!(bits, 8 | 16) => {
            layout.lab = lab(tags, photometric, samples);
            ColorSpace::Lab
        }
        _ => {
            return fault(format!(
                "TIFF's photometric interpretation {photometric} is not supported for these samples"
            ));
        }
    };
    let (color, channels) = (layout.color, layout.planes[0].channels());
    let Some(spare) = channels.checked_sub(color.channels().unwrap_or(0)) else {
        return fault(format!("{channels} channels are too few for {color}"));
    };
    let mut extra = tags.numbers(tag::EXTRA_SAMPLES);
    // Old writers leave the tag out for alpha.
    if extra.is_empty() && spare == 1 && color != ColorSpace::Unknown {
        extra.push(2.0);
    }
    let mut kinds = (channels - extra.len().min(spare)..channels).zip(extra);
    let alpha = kinds.find(|&(_, kind)| kind == 1.0 || kind == 2.0);
    layout.alpha = alpha.map(|(channel, kind)| Alpha {
        channel,
        premultiplied: kind == 1.0,
    });
    Ok(())
}

/// Takes MaxSampleValue for the depth. Programs also use the tag for the brightest pixel, which is
/// seldom one less than a power of two.
fn lower_depths(tags: &Tags, depths: &mut [Depth]) {
    let plausible = match depths[0].bits {
        8 => 2..=8,
        16 => 9..=16,
        _ => return,
    };
    let bits = |most: f64| {
        let most = most as u32;
        let bits = most.trailing_ones();
        (bits == most.count_ones() && plausible.contains(&bits)).then_some(bits as u8)
    };
    let stated = tags.numbers(tag::MAX_SAMPLE_VALUE).into_iter().map(bits);
    for (depth, bits) in depths.iter_mut().zip(
        Option::<Vec<u8>>::from_iter(stated)
            .iter()
            .flatten()
            .cycle(),
    ) {
        depth.bits = *bits;
    }
}

/// CIELab, ICCLab, or ITULab (RFC 3949), whose default ranges are JPX's.
fn lab(tags: &Tags, photometric: u32, samples: &mut Samples) -> Option<LabEncoding> {
    let bits = samples.depth.bits;
    if photometric == 10 {
        let ends: [f64; 6] = tags.numbers(tag::DECODE).try_into().ok()?;
        let ranges = [0, 2, 4].map(|i| ends[i + 1] - ends[i]);
        let offsets = [0, 1, 2].map(|i| -ends[2 * i] / ranges[i] * samples.depth.max() as f64);
        return Some(LabEncoding { ranges, offsets });
    }
    if photometric == 8 {
        // Its a* and b* are two's complement.
        samples.flips[1..3].fill(1 << (bits - 1));
    }
    match (photometric, bits) {
        (8, 16) => Some(LabEncoding {
            ranges: [100.0, 256.0, 256.0],
            offsets: [0.0, 32768.0, 32768.0],
        }),
        (_, 16) => Format::new(Model::Lab, Sample::U16(16)).lab(),
        _ => Format::new(Model::Lab, Sample::U8).lab(),
    }
}
