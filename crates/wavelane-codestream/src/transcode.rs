//! The headers of a codestream that has the same coefficients in new blocks.

use crate::{
    BlockStyle, Codestream, Error, Progression, Report, Result,
    coding::Parameters,
    tile_parts::TileHeaders,
    write::{TileParts, Writer},
};

/// Rsiz without the flags of Part 2 and Part 15 (T.800 Table A.10).
const PROFILE: u16 = 0x3FFF;

/// Profiles up to this one only limit how a picture is coded. Later ones also imply its colours.
const LAST_GENERAL_PROFILE: u16 = 2;

impl Codestream<'_> {
    /// A writer for the same tiles, sub-bands, precincts and blocks, with one layer of HT or
    /// classic blocks. What changes besides the blocks gets a warning.
    pub fn transcoding_writer(&self, ht: bool, report: &mut Report) -> Result<Writer> {
        let mut writer = Writer {
            header: self.header().clone(),
            tiles: Default::default(),
            tile_parts: TileParts::default(),
            plt: false,
        };
        adapt(&mut writer.header.parameters, ht, report);
        writer.header.profile &= PROFILE;
        if writer.header.profile <= LAST_GENERAL_PROFILE {
            writer.header.profile = 0;
        } else {
            report.warn(
                "Rsiz still names the source's profile, which implies its colour space, but the \
                 new codestream is not held to that profile's limits",
            );
        }

        let (components, mut is_divided) = (writer.header.components.len(), false);
        for tile in 0..writer.tile_count() {
            let mut headers = self.headers_of(tile)?;
            is_divided |= headers.parts.len() > 1;
            writer.plt |= headers.parts.iter().any(|part| !part.lengths.is_empty());
            if headers.has_comment {
                report.warn("the comments in tile-part headers are left out");
            }
            adapt(&mut headers.parameters, ht, report);
            if headers.parameters != Parameters::default() {
                writer.tiles.insert(tile, headers.parameters);
            }
        }
        // A tile in parts is cut where its slowest index changes, if that cannot make too many.
        let progression = writer.header.tile_style().progression;
        let mut own_styles = writer.tiles.values().filter_map(|own| own.tile);
        if is_divided && own_styles.all(|own| own.progression == progression) {
            match progression {
                Progression::PCRL => {}
                Progression::CPRL => writer.tile_parts.by_component = components <= 255,
                _ => writer.tile_parts.by_resolution = true,
            }
        }
        Ok(writer)
    }

    /// Those that [`Codestream::plan`] goes by, which also reports their faults.
    fn headers_of(&self, tile: u16) -> Result<TileHeaders> {
        let (tile, across) = (u32::from(tile), self.header().tiles().width());
        let place = (tile % across, tile / across);
        let read = |index| match self.tile_headers(
            &mut self.reader(),
            index,
            place,
            &mut Report::default(),
        ) {
            (headers, Ok(()) | Err(Error::Truncated(_))) => Ok(headers),
            (_, Err(error)) => Err(error),
        };
        match self.listed()?.map(read) {
            Some(Ok(headers)) if !headers.parts.is_empty() => Ok(headers),
            _ => read(self.scanned()?),
        }
    }
}

fn adapt(parameters: &mut Parameters, ht: bool, report: &mut Report) {
    if let Some(style) = &mut parameters.tile
        && std::mem::replace(&mut style.layers, 1) > 1
    {
        report.warn("the quality layers are merged into one");
    }
    if !std::mem::take(&mut parameters.volumes).is_empty() {
        report.warn("the progression changes (POC) are left out");
    }
    if ht
        && parameters
            .roi_shifts
            .exceptions
            .values()
            .any(|&shift| shift > 0)
    {
        report.warn("OpenJPEG cannot decode HT blocks with a region of interest, as this file has");
    }
    let styles = &mut parameters.styles;
    for style in styles
        .default
        .iter_mut()
        .chain(styles.exceptions.values_mut())
    {
        let switches = &mut style.block_style;
        if ht && switches.has(BlockStyle::SEGMENTATION | BlockStyle::PREDICTABLE) {
            report.warn("HT blocks have no segmentation symbols or predictable termination");
        }
        *switches = switches.for_coder(ht);
    }
}

impl BlockStyle {
    /// The style of a block once it is transcoded to HT or to classic. The causal switch decides
    /// which samples a significance pass reaches, so it always stays.
    pub fn for_coder(self, ht: bool) -> Self {
        Self(match ht {
            true => self.0 & Self::CAUSAL | Self::HT,
            false => self.0 & !(Self::HT | Self::MIXED),
        })
    }
}

impl Writer {
    /// Gives every sub-band `more` bit-planes at the top, if the guard bits have room for them.
    pub fn add_guard_bits(&mut self, more: u8) -> bool {
        const MOST: u8 = 7;
        let all = self.tiles.values_mut().chain([&mut self.header.parameters]);
        let mut all = all
            .map(|it| &mut it.quantization)
            .flat_map(|it| it.default.iter_mut().chain(it.exceptions.values_mut()));
        all.all(|quantization| {
            quantization.guard_bits += more;
            quantization.guard_bits <= MOST
        })
    }
}
