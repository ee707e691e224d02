//! From components to channels: palette, component mapping and channel definitions (I.5.3.4-6).

use super::{Boxes, boxes::Fields};
use crate::{Error, Result};

/// As many as there can be components.
const MAX_CHANNELS: usize = 16384;

/// One column of a palette.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// The depth of its values, from 1 to 32.
    pub bits: u8,
    /// Whether they are signed.
    pub signed: bool,
    /// The value for each index; there is at least one.
    pub values: Vec<i64>,
}

/// Where a channel's values come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChannelSource {
    /// The codestream component.
    pub component: u16,
    /// The palette column that the component indexes.
    pub column: Option<u8>,
}

/// A file's channels, sorted by meaning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChannelOrder {
    /// The colours in their space's order, then every other channel but opacity.
    pub channels: Vec<ChannelSource>,
    /// The opacity of the whole image.
    pub opacity: Option<Opacity>,
    /// Whether the file says what its channels are for.
    pub is_defined: bool,
}

/// The channel that holds opacity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opacity {
    /// Where its values come from.
    pub source: ChannelSource,
    /// Whether the colours have been multiplied by it.
    pub premultiplied: bool,
}

/// An entry of the channel definition box: Cn, Typ and Asoc.
#[derive(Clone, Copy, Debug)]
pub(super) struct Definition {
    channel: usize,
    kind: u16,
    association: usize,
}

impl Boxes {
    /// Applies the mapping and definitions to a codestream with this many components.
    pub fn channel_order(&mut self, components: u16) -> Result<ChannelOrder> {
        let sources = self.sources(components)?;
        let is_defined = self.definitions.is_some() || self.last_is_opacity.is_some();
        let mut definitions = self.definitions.clone().unwrap_or_default();
        definitions.extend(self.last_is_opacity.map(|premultiplied| Definition {
            channel: sources.len() - 1,
            kind: 1 + u16::from(premultiplied),
            association: 0,
        }));
        if definitions
            .iter()
            .any(|entry| entry.channel >= sources.len())
        {
            self.warn("ignored the definition of a channel that does not exist");
            definitions.retain(|entry| entry.channel < sources.len());
        }

        let opacity = whole_opacity(&definitions).filter(|_| sources.len() > 1);
        let mut unplaced = Vec::from_iter(sources.iter().copied().map(Some));
        let opacity = opacity.and_then(|entry| {
            Some(Opacity {
                source: unplaced[entry.channel].take()?,
                premultiplied: entry.kind == 2,
            })
        });
        let mut places = vec![None; sources.len() - usize::from(opacity.is_some())];
        for entry in definitions
            .iter()
            .filter(|entry| entry.kind == 0 && entry.association > 0)
        {
            if let Some(place @ None) = places.get_mut(entry.association - 1) {
                *place = unplaced[entry.channel].take();
            }
        }
        let mut rest = unplaced.into_iter().flatten();
        let channels = places
            .into_iter()
            .filter_map(|place| place.or_else(|| rest.next()));
        Ok(ChannelOrder {
            channels: channels.collect(),
            opacity,
            is_defined,
        })
    }

    fn sources(&mut self, components: u16) -> Result<Vec<ChannelSource>> {
        let columns = self.palette.len();
        let direct = |component| ChannelSource {
            component,
            column: None,
        };
        let indexed = |column| ChannelSource {
            component: 0,
            column: Some(column as u8),
        };
        let usual = || {
            (0..columns)
                .map(indexed)
                .chain((1..components).map(direct))
                .collect()
        };
        let Some(mapping) = self.mapping.clone() else {
            if columns == 0 {
                return Ok((0..components).map(direct).collect());
            }
            self.warn("the palette has no component mapping box; took the usual mapping");
            return Ok(usual());
        };
        // Some writers fill in only the first entry, which would show the indices as colours.
        let is_unfinished = components == 1
            && mapping.len() == columns
            && mapping.iter().any(|source| source.column.is_none());
        if is_unfinished {
            self.warn("the component mapping leaves out palette columns; took the usual mapping");
            return Ok(usual());
        }
        let exists = |source: &ChannelSource| {
            source.component < components && source.column.is_none_or(|c| usize::from(c) < columns)
        };
        if !mapping.iter().all(exists) {
            let what = "the 'cmap' box names a component or palette column that does not exist";
            return Err(Error::Damaged(what.into()));
        }
        Ok(mapping)
    }
}

/// The opacity that is associated with the whole image, or else the only one.
fn whole_opacity(definitions: &[Definition]) -> Option<&Definition> {
    let mut all = definitions
        .iter()
        .filter(|entry| matches!(entry.kind, 1 | 2));
    all.clone()
        .find(|entry| entry.association == 0)
        .or_else(|| {
            let first = all.next()?;
            all.all(|entry| entry.channel == first.channel)
                .then_some(first)
        })
}

/// The columns, and whether any entry was too large for its depth. `None` if the box is malformed.
pub(super) fn palette(mut fields: Fields) -> Option<Result<(Vec<Column>, bool)>> {
    let (entries, count) = (fields.u16()?, fields.u8()?);
    let mut columns = Vec::new();
    for _ in 0..count {
        let depth = fields.u8()?;
        let (bits, signed) = ((depth & 0x7f) + 1, depth >= 0x80);
        if bits > 32 {
            let what = format!("palette entries of {bits} bits; the limit is 32");
            return Some(Err(Error::Unsupported(what)));
        }
        columns.push(Column {
            bits,
            signed,
            values: Vec::new(),
        });
    }
    let mut is_clamped = false;
    for _ in 0..entries {
        for Column {
            bits,
            signed,
            values,
        } in &mut columns
        {
            let mut value = 0;
            for _ in 0..bits.div_ceil(8) {
                value = value << 8 | i64::from(fields.u8()?);
            }
            let (top, sign) = ((1 << *bits) - 1, 1 << (*bits - 1));
            // The padding should be zero. A signed entry may have had its sign extended into it; an
            // unsigned one is too large, and is clamped as a sample would be.
            if *signed {
                values.push(((value & top) ^ sign) - sign);
            } else {
                is_clamped |= value > top;
                values.push(value.min(top));
            }
        }
    }
    (entries > 0 && count > 0).then_some(Ok((columns, is_clamped)))
}

pub(super) fn mapping(fields: Fields) -> Option<Vec<ChannelSource>> {
    let entries = fields.0.as_chunks().0;
    let source = |&[high, low, kind, column]: &[u8; 4]| {
        let component = u16::from_be_bytes([high, low]);
        (kind <= 1).then_some(ChannelSource {
            component,
            column: (kind == 1).then_some(column),
        })
    };
    (1..=MAX_CHANNELS)
        .contains(&entries.len())
        .then(|| entries.iter().map(source).collect())?
}

pub(super) fn definitions(mut fields: Fields) -> Option<Vec<Definition>> {
    let count = fields.u16()?;
    let definition = |_| {
        let (channel, kind, association) =
            (fields.u16()?.into(), fields.u16()?, fields.u16()?.into());
        Some(Definition {
            channel,
            kind,
            association,
        })
    };
    (0..count).map(definition).collect()
}
