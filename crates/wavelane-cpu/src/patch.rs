//! Makes the pixels of one rectangle, row by row: wavelet, component transform and rendering, all
//! while the row is in cache.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use wavelane_codestream::{Component, Rect, Result, TileComponent, Wavelet};
use wavelane_math::{Isa, dispatch};

use crate::{
    ahead,
    memory::{Buffer, VECTOR},
    samples::{self, Output},
    store::{DecodedTile, Store},
    wave::Work,
    wavelet::{Inputs, Synthesis},
};

/// A rectangle of the reduced reference grid, and the memory for its pixels.
pub struct Patch<'a> {
    pub area: Rect,
    /// For each plane, its part of each row.
    pub rows: Vec<Vec<&'a mut [u8]>>,
}

/// One thread's working memory.
#[derive(Default)]
pub struct Scratch {
    sources: Vec<Source>,
    inputs: Inputs,
    enlarged: Vec<Buffer>,
    render: wavelane_pixel::Scratch,
}

/// Gives rows of a component, or of the first three, which a component transform may join.
#[derive(Default)]
struct Source {
    first: u16,
    formats: Vec<Component>,
    /// The samples under the patch.
    window: Rect,
    /// The row that `rows` hold, and the first row of the next row of tiles.
    row: Option<u32>,
    tiles_end: u32,
    rows: [Buffer; 3],
    pieces: Vec<Piece>,
    syntheses: Vec<Synthesis>,
}

/// One tile's part of a source: one component, or three transformed ones.
struct Piece {
    tile: (u32, u32),
    /// The first of its components in the source, and their number.
    first: usize,
    count: usize,
    window: Rect,
    kind: Kind,
}

/// The type in which the wavelet is computed.
#[derive(Clone, Copy)]
enum Kind {
    Float,
    Short,
    Int,
    Long,
}

/// Evaluates an expression with a name for the type of a [`Kind`].
macro_rules! with_type {
    ($kind:expr, $name:ident => $body:expr) => {
        match $kind {
            Kind::Float => {
                type $name = f32;
                $body
            }
            Kind::Int => {
                type $name = i32;
                $body
            }
            Kind::Long => {
                type $name = i64;
                $body
            }
            Kind::Short => {
                type $name = i16;
                $body
            }
        }
    };
}

impl Kind {
    fn of(tile: &DecodedTile, components: &[TileComponent]) -> Self {
        // Lifting adds two values. The component transform can add three, which saturates in words.
        let bound = components
            .iter()
            .map(|component| tile.magnitude_sum(component))
            .max();
        match (components[0].wavelet, bound.unwrap_or(0)) {
            (Wavelet::Irreversible, _) => Self::Float,
            (_, ..16380) if components.iter().all(|it| it.format.depth <= 16) => Self::Short,
            (_, ..0x3000_0000) => Self::Int,
            _ => Self::Long,
        }
    }
}

impl Source {
    fn start(&mut self, work: &Work, first: u16, count: usize, area: Rect) -> Result<()> {
        let header = work.order.codestream.header();
        self.first = first;
        self.formats.clear();
        self.formats
            .extend(&header.components[usize::from(first)..][..count]);
        self.window = header.samples_under(first, area, work.order.request.reduce);
        (self.row, self.tiles_end) = (None, 0);
        self.pieces.clear();
        for (row, format) in self.rows.iter_mut().zip(&self.formats) {
            row.reserve::<u8>(
                self.window.width().max(1) as usize * format.sample_bytes() + 4 * VECTOR,
            )?;
            if self.window.is_empty() {
                // Subsampling can leave a tiny image's component without samples: it is mid-grey.
                let middle = u32::from(!format.signed) << (format.depth - 1);
                row.get_mut::<u32>()[0] =
                    middle * [0x0101_0101, 0x0001_0001, 1][format.sample_bytes() / 2];
            }
        }
        Ok(())
    }

    /// Starts on the row of tiles that holds row `y`.
    fn enter_tiles(
        &mut self,
        work: &Work,
        store: &Store,
        inputs: &mut Inputs,
        y: u32,
    ) -> Result<()> {
        let (header, reduce) = (work.order.codestream.header(), work.order.request.reduce);
        let rest = Rect {
            y0: y,
            ..self.window
        };
        let tiles = header.tiles_holding(self.first, Rect { y1: y + 1, ..rest }, reduce);
        self.pieces.clear();
        let mut used = 0;
        for column in tiles.columns() {
            let tile = store.tile(column, tiles.y0);
            let all = &tile.plan.components;
            let own = &all[all.partition_point(|it| it.index < self.first)..];
            let own = &own[..own
                .partition_point(|it| usize::from(it.index - self.first) < self.formats.len())];
            let joined = tile.plan.component_transform && self.formats.len() == 3;
            for components in own.chunks(if joined { 3 } else { 1 }) {
                let window = rest.intersect(components[0].rect);
                if window.is_empty() {
                    continue;
                }
                self.tiles_end = window.y1;
                let kind = Kind::of(tile, components);
                for component in components {
                    if self.syntheses.len() == used {
                        self.syntheses.push(Synthesis::default());
                    }
                    with_type!(kind, T => self.syntheses[used].start::<T>(tile, component, window, inputs))?;
                    used += 1;
                }
                let first = usize::from(components[0].index - self.first);
                self.pieces.push(Piece {
                    tile: (column, tiles.y0),
                    first,
                    count: components.len(),
                    window,
                    kind,
                });
            }
        }
        Ok(())
    }

    /// Makes the samples that cover row `y` of the reference grid, unless it has them.
    fn seek(
        &mut self,
        isa: Isa,
        work: &Work,
        store: &Store,
        inputs: &mut Inputs,
        y: u32,
    ) -> Result<()> {
        let y = (y / u32::from(self.formats[0].dy)).max(self.window.y0);
        if self.window.is_empty() || self.row.replace(y) == Some(y) {
            return Ok(());
        }
        if y >= self.tiles_end {
            self.enter_tiles(work, store, inputs, y)?;
        }
        let mut syntheses = self.syntheses.as_mut_slice();
        for piece in &self.pieces {
            let own = syntheses
                .split_off_mut(..piece.count)
                .expect("one for each component");
            let row = PieceRow {
                tile: store.tile(piece.tile.0, piece.tile.1),
                y,
                start: (piece.window.x0 - self.window.x0) as usize,
                width: piece.window.width() as usize,
                formats: &self.formats[piece.first..],
            };
            let out = &mut self.rows[piece.first..];
            with_type!(piece.kind, T => dispatch!(isa, simd => make_row::<_, T>(simd, &row, own, inputs, out)));
        }
        Ok(())
    }
}

/// One row of a [`Piece`].
struct PieceRow<'a> {
    tile: &'a DecodedTile,
    y: u32,
    /// Where it starts in the source's rows.
    start: usize,
    width: usize,
    formats: &'a [Component],
}

#[inline(never)]
#[simd]
fn make_row<S: Simd, T: Output>(
    simd: S,
    row: &PieceRow,
    syntheses: &mut [Synthesis],
    inputs: &mut Inputs,
    out: &mut [Buffer],
) {
    let count = syntheses.len();
    let mut lines: [&[T]; 3] = [&[]; 3];
    for (line, synthesis) in lines.iter_mut().zip(syntheses) {
        *line = synthesis.line(simd, row.tile, inputs, row.y);
    }
    for (index, (out, &format)) in out.iter_mut().zip(row.formats).enumerate().take(count) {
        samples::store(
            simd,
            &lines[..count],
            index,
            format,
            row.width,
            &mut out.get_mut()[row.start * format.sample_bytes()..],
        );
    }
}

/// Fills a patch's rows.
pub fn render(
    isa: Isa,
    work: &Work,
    store: &Store,
    patch: Patch,
    scratch: &mut Scratch,
) -> Result<()> {
    let Scratch {
        sources,
        inputs,
        enlarged,
        render,
    } = scratch;
    let formats = &work.order.codestream.header().components;
    let can_join = formats.len() >= 3
        && formats[1..3]
            .iter()
            .all(|it| (it.dx, it.dy) == (formats[0].dx, formats[0].dy));
    let mut used = 0;
    for &component in &work.components {
        let (first, count) = if can_join && component < 3 {
            (0, 3)
        } else {
            (component, 1)
        };
        if used == 0 || sources[used - 1].first != first {
            sources.resize_with(sources.len().max(used + 1), Source::default);
            sources[used].start(work, first, count, patch.area)?;
            used += 1;
        }
    }
    let sources = &mut sources[..used];

    // For each plane: where each input comes from, and the rows still to fill.
    let mut planes = Vec::with_capacity(patch.rows.len());
    for (plane, rows) in work.order.planes.iter().zip(patch.rows) {
        let pixels = plane.pixels(patch.area);
        let tap = |&component: &u16| {
            let source = sources.partition_point(|source| source.first <= component) - 1;
            Tap::new(source, &sources[source], component, pixels, plane.step.0)
        };
        let taps: Vec<Tap> = plane.renderer.inputs().iter().map(tap).collect();
        enlarged.resize_with(enlarged.len().max(taps.len()), Buffer::default);
        for (_, buffer) in taps
            .iter()
            .zip(&mut *enlarged)
            .filter(|(tap, _)| tap.repeats > 1)
        {
            buffer.reserve::<u32>(pixels.width() as usize + VECTOR)?;
        }
        if !pixels.is_empty() {
            planes.push((plane, taps, rows.into_iter()));
        }
    }

    for y in patch.area.rows() {
        for (plane, taps, rows) in planes
            .iter_mut()
            .filter(|(plane, ..)| y % u32::from(plane.step.1) == 0)
        {
            for tap in &*taps {
                sources[tap.source].seek(isa, work, store, inputs, y)?;
            }
            let lines = taps
                .iter()
                .zip(&mut *enlarged)
                .map(|(tap, buffer)| tap.line(sources, buffer));
            let out = rows.next().expect("the patch has each row of each plane");
            if let Some(later) = rows.as_slice().get(ahead::ROWS) {
                inputs.ahead.push(later);
            }
            let mut few: [&[u8]; 4] = [&[]; 4];
            if taps.len() <= few.len() {
                few.iter_mut()
                    .zip(lines)
                    .for_each(|(slot, line)| *slot = line);
                plane.renderer.row(isa, render, &few[..taps.len()], out);
            } else {
                plane
                    .renderer
                    .row(isa, render, &lines.collect::<Vec<_>>(), out);
            }
        }
    }
    Ok(())
}

/// How one input of a plane is taken from a source's row.
struct Tap {
    source: usize,
    row: usize,
    sample_bytes: usize,
    width: usize,
    /// The source's sample for the first pixel, how many pixels take it, and how many each later one.
    first: usize,
    first_repeats: usize,
    repeats: usize,
}

impl Tap {
    fn new(index: usize, source: &Source, component: u16, pixels: Rect, step: u8) -> Self {
        let row = usize::from(component - source.first);
        let (format, width) = (source.formats[row], pixels.width() as usize);
        let repeats = usize::from(format.dx / step);
        let first = (pixels.x0 as usize / repeats).max(source.window.x0 as usize);
        let (first, first_repeats, repeats) = if source.window.is_empty() {
            (0, width, 2)
        } else {
            (
                first - source.window.x0 as usize,
                ((first + 1) * repeats - pixels.x0 as usize).min(width),
                repeats,
            )
        };
        Self {
            source: index,
            row,
            sample_bytes: format.sample_bytes(),
            width,
            first,
            first_repeats,
            repeats,
        }
    }

    fn line<'a>(&self, sources: &'a [Source], enlarged: &'a mut Buffer) -> &'a [u8] {
        let row = &sources[self.source].rows[self.row];
        if self.repeats == 1 {
            return &row.get()[self.first * self.sample_bytes..];
        }
        match self.sample_bytes {
            1 => self.enlarge::<u8>(row.get(), enlarged.get_mut()),
            2 => self.enlarge::<u16>(row.get(), enlarged.get_mut()),
            _ => self.enlarge::<u32>(row.get(), enlarged.get_mut()),
        }
        enlarged.get()
    }

    fn enlarge<T: Copy>(&self, row: &[T], out: &mut [T]) {
        let (head, rest) = out.split_at_mut(self.first_repeats);
        head.fill(row[self.first]);
        let (samples, left) = (&row[self.first + 1..], self.width - self.first_repeats);
        if self.repeats == 2 {
            let pairs = &mut rest.as_chunks_mut().0[..left.div_ceil(2)];
            pairs
                .iter_mut()
                .zip(samples)
                .for_each(|(pair, &sample)| *pair = [sample; 2]);
        } else {
            rest[..left]
                .chunks_mut(self.repeats)
                .zip(samples)
                .for_each(|(run, &sample)| run.fill(sample));
        }
    }
}
