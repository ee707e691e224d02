//! An opened codestream, which turns requests into plans.

use std::{
    borrow::Cow,
    ops::Range,
    sync::{Arc, Mutex, OnceLock},
};

use crate::{
    Error, Header, Rect, Report, Request, Result, Source, Tile,
    coding::Volume,
    layout::Layout,
    reader::Reader,
    remote,
    tile_parts::{Index, TileHeaders, split_ppm},
    walk::{Outcome, Walk},
};

/// A request can cover this many tile-components, and one more for each byte of the file.
const FREE_TILE_COMPONENTS: u64 = 1 << 18;

/// A remote source is told of the headers of this many tiles at once.
const TILES_AHEAD: usize = 64;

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
    /// Held while an index is made, so that threads do not each make their own.
    indexing: Mutex<()>,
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
            indexing: Mutex::new(()),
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

    pub(crate) fn reader(&self) -> Reader<'_> {
        Reader::new(&*self.source, self.parts.end)
    }

    fn once<'s, T>(
        &self,
        cell: &'s OnceLock<T>,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<&'s T> {
        if let Some(value) = cell.get() {
            return Ok(value);
        }
        let _turn = self.indexing.lock().expect("no holder panics");
        match cell.get() {
            Some(value) => Ok(value),
            None => make().map(|value| cell.get_or_init(|| value)),
        }
    }

    /// The index by TLM, which spares a read for each tile-part but is sometimes wrong.
    pub(crate) fn listed(&self) -> Result<Option<&Index>> {
        if self.tlm.is_empty() {
            return Ok(None);
        }
        let make = || Index::listed(&mut self.reader(), self.parts.start, &self.tlm);
        Ok(self.once(&self.listed, make)?.as_ref())
    }

    pub(crate) fn scanned(&self) -> Result<&Index> {
        let tiles = self.header.tiles().area();
        self.once(&self.scanned, || {
            Index::scanned(&mut self.reader(), self.parts.start, tiles)
        })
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
        // In a whole file, each tile-component that has samples also has a packet.
        let (count, most) = (
            tiles.area() * self.header.components.len() as u64,
            FREE_TILE_COMPONENTS + self.coded_bytes(),
        );
        if count > most {
            return Err(Error::Limit(format!(
                "the header claims {count} tile-components; the limit for a file of this size is {most}"
            )));
        }
        let first_absent = |index: &Index| {
            let places = tiles
                .rows()
                .flat_map(|row| tiles.columns().map(move |column| (column, row)));
            let number = |place| self.number_of(place);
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
        let index = match self.listed()?.filter(|index| first_absent(index).is_none()) {
            Some(index) => index,
            None => self.scanned()?,
        };
        match first_absent(index) {
            Some(tile) if !request.partial => {
                Err(index.missing(&format!("tile {tile} is missing")))
            }
            _ => self.announce(index, 0..2 * TILES_AHEAD, request, components),
        }
    }

    /// Tells a remote source of the headers of some of a request's tiles, counted in raster order.
    fn announce(
        &self,
        index: &Index,
        which: Range<usize>,
        request: &Request,
        components: &[u16],
    ) -> Result<()> {
        if !self.source.is_remote() {
            return Ok(());
        }
        let tiles = self.tiles_under(request.area, request.reduce, components);
        let places = (which.start as u32..which.end.min(tiles.area() as usize) as u32)
            .map(|at| (tiles.x0 + at % tiles.width(), tiles.y0 + at / tiles.width()));
        let parts = places
            .clone()
            .flat_map(|place| index.parts_of(self.number_of(place)));
        self.source
            .will_read(&Vec::from_iter(parts.map(remote::part_header)))?;
        let mut ranges = Vec::new();
        for place in places {
            // The plan will meet any fault again, and knows what to make of it.
            let (headers, outcome) =
                self.tile_headers(&mut self.reader(), index, place, &mut Report::default());
            if let Err(error @ Error::Io(_)) = outcome {
                return Err(error);
            }
            if let Ok(layout) = Layout::new(
                &self.header,
                &headers.parameters,
                place,
                request,
                components,
            ) {
                let volumes = self.volumes(&headers, &layout);
                remote::packet_headers(&layout, &headers, &volumes, request, &mut ranges);
            }
        }
        Ok(self.source.will_read(&ranges)?)
    }

    fn number_of(&self, (column, row): (u32, u32)) -> u16 {
        self.header.tiles().index_of(column, row) as u16
    }

    /// A tile's headers as far as they can be read, and any fault that stopped that.
    pub(crate) fn tile_headers(
        &self,
        reader: &mut Reader,
        index: &Index,
        place: (u32, u32),
        report: &mut Report,
    ) -> (TileHeaders, Result<()>) {
        let (mut headers, count) = (TileHeaders::default(), self.header.components.len());
        let outcome = headers.read(
            reader,
            index,
            self.number_of(place),
            count,
            self.ppm.as_deref(),
            report,
        );
        (headers, outcome)
    }

    /// A tile's progression: by its own POC, by the main header's, or else all in one.
    fn volumes<'s>(&'s self, headers: &'s TileHeaders, layout: &Layout) -> Cow<'s, [Volume]> {
        let listed = [&headers.parameters.volumes, &self.header.parameters.volumes];
        match listed.into_iter().find(|volumes| !volumes.is_empty()) {
            Some(volumes) => volumes.into(),
            None => vec![Volume::whole(layout.style)].into(),
        }
    }

    /// Plans the tile at a column and row of the tile grid. `components` are in rising order.
    pub fn plan(
        &self,
        place: (u32, u32),
        request: &Request,
        components: &[u16],
    ) -> Result<(Tile, Report)> {
        if self.source.is_remote() {
            let at = self
                .tiles_under(request.area, request.reduce, components)
                .index_of(place.0, place.1);
            if at > 0 && at.is_multiple_of(TILES_AHEAD) {
                let index = self.listed()?.map_or_else(|| self.scanned(), Ok)?;
                self.announce(
                    index,
                    at + TILES_AHEAD..at + 2 * TILES_AHEAD,
                    request,
                    components,
                )?;
            }
        }
        match self
            .listed()?
            .map(|index| self.plan_by(index, place, request, components))
        {
            Some(Ok((tile, report, true))) if report.losses.is_empty() => {
                return Ok((tile, report));
            }
            Some(Err(error @ Error::Io(_))) => return Err(error),
            _ => {}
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
        let number = self.number_of(place);
        let located = |error| match error {
            Error::Damaged(what) => Error::Damaged(format!("tile {number}: {what}")),
            other => other,
        };
        let mut report = index.report.clone();
        let mut reader = self.reader();
        let (headers, outcome) = self.tile_headers(&mut reader, index, place, &mut report);
        match outcome {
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

        let volumes = self.volumes(&headers, &layout);
        let walked = Walk::new(
            &mut reader,
            &headers,
            self.header.tiles().area(),
            request,
            &mut report,
        )
        .run(&mut layout, &volumes);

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
