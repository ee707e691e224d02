//! An opened codestream, which turns requests into plans.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use crate::{
    Error, Header, Rect, Report, Request, Result, Source, Tile,
    coding::Volume,
    layout::Layout,
    reader::Reader,
    tile_parts::{Index, TileHeaders, split_ppm},
    walk::{Outcome, Walk},
};

/// A JPEG 2000 codestream. Threads may share it, and with it the index of its tile-parts.
pub struct Codestream<'a> {
    source: Arc<dyn Source + 'a>,
    header: Header,
    /// From the first tile-part to the end of the data.
    parts: Range<u64>,
    tlm: Vec<Vec<u8>>,
    ppm: Option<Vec<Vec<u8>>>,
    listed: OnceLock<Option<Index>>,
    scanned: OnceLock<Index>,
}

impl<'a> Codestream<'a> {
    /// Reads the main header of the codestream in `bytes`, which may run past the source's end.
    pub fn open(source: Arc<dyn Source + 'a>, bytes: Range<u64>) -> Result<Self> {
        let end = bytes.end.min(source.size()?);
        let (header, pointers) = Header::read(&mut Reader::new(&*source, end), bytes.start)?;
        Ok(Self {
            source,
            header,
            parts: pointers.first_part..end,
            tlm: pointers.tlm.in_order().collect(),
            ppm: (!pointers.ppm.is_empty()).then(|| split_ppm(pointers.ppm)),
            listed: OnceLock::new(),
            scanned: OnceLock::new(),
        })
    }

    /// The main header.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Where the bytes of a plan's chunks are.
    pub fn source(&self) -> &dyn Source {
        &*self.source
    }

    /// The size of its tile-parts, and of anything after them.
    pub fn coded_bytes(&self) -> u64 {
        self.parts.end.saturating_sub(self.parts.start)
    }

    fn reader(&self) -> Reader<'_> {
        Reader::new(&*self.source, self.parts.end)
    }

    /// The index by TLM, which spares a read for each tile-part but is sometimes wrong.
    fn listed(&self) -> Result<Option<&Index>> {
        if self.listed.get().is_none() && !self.tlm.is_empty() {
            let index = Index::listed(&mut self.reader(), self.parts.start, &self.tlm)?;
            self.listed.get_or_init(|| index);
        }
        Ok(self.listed.get().and_then(Option::as_ref))
    }

    fn scanned(&self) -> Result<&Index> {
        if let Some(index) = self.scanned.get() {
            return Ok(index);
        }
        let index = Index::scanned(
            &mut self.reader(),
            self.parts.start,
            self.header.tiles().area(),
        )?;
        Ok(self.scanned.get_or_init(|| index))
    }

    /// The columns and rows of the tiles that hold `area` of these components.
    pub fn tiles_under(&self, area: Rect, reduce: u8, components: &[u16]) -> Rect {
        components
            .iter()
            .fold(Rect::default(), |tiles, &component| {
                let samples = self.header.samples_under(component, area, reduce);
                tiles.union(self.header.tiles_holding(component, samples, reduce))
            })
    }

    /// Checks that the tiles of a request are there, so that a cut file fails before any work.
    pub fn check(&self, request: &Request, components: &[u16]) -> Result<()> {
        let tiles = self.tiles_under(request.area, request.reduce, components);
        let first_absent = |index: &Index| {
            let places = tiles
                .rows()
                .flat_map(|row| tiles.columns().map(move |column| (column, row)));
            let number = |(column, row)| self.header.tiles().index_of(column, row) as u16;
            let has_samples = |(column, row)| {
                let rect = self.header.tile_rect(column, row).reduce(request.reduce);
                let formats = components
                    .iter()
                    .map(|&index| self.header.components[usize::from(index)]);
                formats
                    .into_iter()
                    .any(|format| !rect.subsample(format.dx, format.dy).is_empty())
            };
            places
                .filter(|&place| index.bytes_of(number(place)) == 0)
                .find(|&place| has_samples(place))
                .map(number)
        };
        if self
            .listed()?
            .is_some_and(|index| first_absent(index).is_none())
        {
            return Ok(());
        }
        let index = self.scanned()?;
        match first_absent(index) {
            Some(tile) if !request.partial => {
                Err(index.missing(&format!("tile {tile} is missing")))
            }
            _ => Ok(()),
        }
    }

    /// Plans the tile at a column and row of the tile grid. `components` are in rising order.
    pub fn plan(
        &self,
        place: (u32, u32),
        request: &Request,
        components: &[u16],
    ) -> Result<(Tile, Report)> {
        if let Some(index) = self.listed()?
            && let Ok((tile, report, true)) = self.plan_by(index, place, request, components)
            && report.losses.is_empty()
        {
            return Ok((tile, report));
        }
        let (tile, report, _) = self.plan_by(self.scanned()?, place, request, components)?;
        Ok((tile, report))
    }

    /// Also gives whether every wanted packet was found.
    fn plan_by(
        &self,
        index: &Index,
        place: (u32, u32),
        request: &Request,
        components: &[u16],
    ) -> Result<(Tile, Report, bool)> {
        let number = self.header.tiles().index_of(place.0, place.1) as u16;
        let located = |error| match error {
            Error::Damaged(what) => Error::Damaged(format!("tile {number}: {what}")),
            other => other,
        };
        let mut report = index.report.clone();
        let mut reader = self.reader();
        let mut headers = TileHeaders::default();
        let count = self.header.components.len();
        match headers.read(
            &mut reader,
            index,
            number,
            count,
            self.ppm.as_deref(),
            &mut report,
        ) {
            // Whether a cut matters shows when the packets are read.
            Ok(()) | Err(Error::Truncated(_)) => {}
            Err(error) => report.tolerate(request.partial, located(error))?,
        }
        let mut layout = Layout::new(
            &self.header,
            &headers.parameters,
            place,
            request,
            components,
        )
        .map_err(located)?;

        let style = layout.style;
        let whole_tile = [Volume::whole(style)];
        let listed_volumes = [&headers.parameters.volumes, &self.header.parameters.volumes];
        let volumes = listed_volumes
            .into_iter()
            .find(|volumes| !volumes.is_empty());
        let walked = Walk::new(&mut reader, &headers, request, &mut report)
            .run(&mut layout, volumes.map_or(&whole_tile, Vec::as_slice));

        // A tile that was ended on purpose may leave out its last packets.
        let sealed = headers.whole && index.ends;
        let complete = matches!(walked, Ok(Outcome::Complete));
        let mut harmless = |warning| {
            report.warn(warning);
            None
        };
        let lacks = |what| Some(index.missing(&format!("tile {number} {what}")));
        let fault = match walked {
            Ok(Outcome::Complete) if index.ends => None,
            Ok(Outcome::Complete) => harmless("the codestream has no EOC marker"),
            Ok(_) if headers.parts.is_empty() => lacks("is missing"),
            Ok(Outcome::EndsBetweenPackets) if sealed => {
                harmless("a tile ends before its last packet")
            }
            Ok(Outcome::EndsBetweenPackets) => lacks("lacks its last packets"),
            Ok(Outcome::EndsInsidePacket) if sealed => Some(Error::Damaged(
                "a packet is truncated, or its header is wrong".into(),
            )),
            Ok(Outcome::EndsInsidePacket) => lacks("ends inside a packet"),
            Err(error) => Some(error),
        };
        if let Some(fault) = fault {
            report.tolerate(request.partial, located(fault))?;
        }
        Ok((layout.tile, report, complete))
    }
}
