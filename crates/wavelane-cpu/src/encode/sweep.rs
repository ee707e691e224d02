//! One pass over the picture, in waves of patches.
//!
//! Each resolution level of a tile-component is a stage, which holds the rows that the level above
//! has made. A wave is every patch, of any stage, whose rows are at hand. So memory follows the
//! picture's width, and the next rows can be read meanwhile.

use std::{cmp::Reverse, ops::Range};

use wavelane_codestream::{CellSize, Header, Rect, Result, Tile, write::Writer};

use super::{
    Job, Meter,
    crew::Crew,
    output::Coder,
    patch::{Block, Patch, Rows, support},
    picture::{Channel, Picture, Pixels, Window, zeros},
    wavelet::Sample,
};

/// The size of a patch in a sub-band: whole blocks, and a constant area.
fn patch_size(header: &Header) -> CellSize {
    let block = header.component_style(0).block_size;
    let y = block.y.max(6);
    CellSize {
        x: block.x.max(14 - y),
        y,
    }
}

/// The samples in a row of the picture, with every component at its full height.
fn row_samples(header: &Header) -> u64 {
    let widths = (header.components.iter()).map(|it| header.image.x1.div_ceil(it.dx.into()));
    widths.map(u64::from).sum()
}

/// The picture's rows in a wave: whole patches, and enough of them for the threads.
fn wave_rows(header: &Header, threads: usize) -> u32 {
    let rows = 2 << patch_size(header).y;
    let samples = if threads > 1 { threads << 19 } else { 1 << 17 };
    rows * (samples as u64).div_ceil(u64::from(rows) * row_samples(header)) as u32
}

/// A bound on a sweep's working memory.
pub fn memory(job: &Job, threads: usize, sample_bytes: usize) -> u64 {
    let header = &job.writer.header;
    let (wave, patch) = (wave_rows(header, threads), 2 << patch_size(header).y);
    let height = u64::from(header.image.y1);
    let (wave, patch) = (u64::from(wave), patch as u64);
    let input = job
        .picture
        .planes
        .iter()
        .map(|plane| match job.picture.pixels {
            Pixels::Buffers(_) => 0,
            Pixels::Rows(_) => {
                let is_aligned = plane.dy == 1 && header.tiles().height() == 1;
                let rows = wave / u64::from(plane.dy) + if is_aligned { 8 } else { patch + 8 };
                (plane.row_bytes as u64).saturating_mul(2 * rows.min(height))
            }
        });
    // A stage holds what it could not use yet, and what two waves have brought.
    let stages = (1..=header.component_style(0).levels).map(|level| {
        let rows = patch + 8 + 2 * (wave >> level).max(patch / 2);
        (row_samples(header) >> level).saturating_mul(rows.min(height >> level))
    });
    let stages = stages.fold(0, u64::saturating_add);
    let hands = (threads * ((1 << 20) + (sample_bytes << 18))) as u64;
    (input.chain([stages.saturating_mul(sample_bytes as u64), hands])).fold(0, u64::saturating_add)
}

/// What a pass needs.
pub struct Sweep<'r, 'a> {
    pub writer: &'r Writer,
    pub picture: &'r mut Picture<'a>,
    pub crew: &'r Crew,
    pub meter: &'r Meter<'r>,
}

/// Is shown each block, on any thread.
pub type Visitor<'a, T> = &'a (dyn Fn(&mut Coder, &Block<T>) -> Result<()> + Sync);

impl Sweep<'_, '_> {
    pub fn run<T: Sample>(self, visit: Visitor<T>) -> Result<()> {
        let (header, crew) = (&self.writer.header, self.crew);
        let Picture {
            planes,
            channels,
            pixels,
        } = self.picture;
        let (height, size) = (header.image.y1, patch_size(header));
        let rows = wave_rows(header, crew.threads());
        let (mut window, mut next) = (Window::default(), Window::default());
        let (mut tiles, mut started, mut first_block) = (Vec::<Active<T>>::new(), 0, 0);
        while window.end < height || !tiles.is_empty() || started < self.writer.tile_count() {
            self.meter.tell(f64::from(window.end) / f64::from(height))?;
            while started < self.writer.tile_count()
                && header
                    .tile_rect(0, u32::from(started) / header.tiles().width())
                    .y0
                    < window.end
            {
                tiles.push(Active::new(self.writer.tile(started)?, &mut first_block));
                started += 1;
            }
            let mut wave = Wave {
                size,
                window: &window,
                channels,
                patches: Vec::new(),
                keep: vec![u32::MAX; planes.len()],
            };
            for tile in &mut tiles {
                tile.plan(&mut wave)?;
            }
            let Wave {
                mut patches, keep, ..
            } = wave;
            if crew.threads() > 1 {
                patches.sort_by_key(|patch| {
                    Reverse(patch.area.area() * patch.components.len() as u64)
                });
            }
            // The first wave also reads the rows that its patches reach below themselves.
            let more = rows + if window.end == 0 { 4 } else { 0 };
            let end = window.end.saturating_add(more).min(height);
            let mut read = || next.follow(&window, &keep, end, planes, pixels);
            let work = || {
                crew.for_each(patches, &|scratch, coder, patch: Patch<T>| {
                    patch.run(crew.isa, scratch, &mut |block| visit(coder, block))
                })
            };
            let (read, worked) = match crew.threads() {
                1 => (work(), read()),
                _ => rayon::join(read, work),
            };
            read.and(worked)?;
            std::mem::swap(&mut window, &mut next);
            tiles.retain(|tile| !tile.is_done());
        }
        Ok(())
    }
}

struct Wave<'a, T> {
    size: CellSize,
    window: &'a Window<'a>,
    channels: &'a [Channel],
    patches: Vec<Patch<'a, T>>,
    /// For each plane, the first row that later waves need.
    keep: Vec<u32>,
}

/// A tile under way.
struct Active<T> {
    tile: Tile,
    first_blocks: Vec<usize>,
    /// Components that are transformed together, and their stages from the highest level down.
    groups: Vec<(Range<usize>, Vec<Stage<T>>)>,
}

struct Stage<T> {
    resolution: usize,
    rect: Rect,
    /// The part of the sub-bands that has yet to be made.
    left: Rect,
    /// The rows in `samples`, a ring that has the first of them in the place `head`. The highest
    /// stage reads the picture instead.
    held: Range<u32>,
    head: usize,
    samples: Vec<T>,
}

impl<T: Sample> Stage<T> {
    fn new(rect: Rect, resolution: usize) -> Self {
        let halves = Rect::new(
            rect.x0 / 2..rect.x1.div_ceil(2),
            rect.y0 / 2..rect.y1.div_ceil(2),
        );
        Self {
            resolution,
            rect,
            left: match resolution {
                _ if rect.is_empty() => Rect::default(),
                0 => rect,
                _ => halves,
            },
            held: rect.y0..rect.y0,
            head: 0,
            samples: Vec::new(),
        }
    }

    /// Takes the whole rows of patches that need no row from `end` on.
    fn take_ready(&mut self, end: u32, size: CellSize) -> Rect {
        let start = self.left;
        while !self.left.is_empty() {
            let last = (self.left.y0 | ((1 << size.y) - 1)).min(self.left.y1 - 1);
            if needs::<T>(self.rect, self.resolution, self.left.y0..last + 1).end > end {
                break;
            }
            self.left.y0 = last + 1;
        }
        Rect::new(start.columns(), start.y0..self.left.y0)
    }

    /// Forgets the rows that are spent, and makes room for `count` more of `length` samples.
    fn make_room(&mut self, count: u32, length: usize, size: CellSize) -> Result<()> {
        let needed = needs::<T>(self.rect, self.resolution, self.left.rows());
        let first = needed.start.clamp(self.held.start, self.held.end);
        let places = self.samples.len() / length;
        self.head = (self.head + (first - self.held.start) as usize) % places.max(1);
        let kept = (self.held.end - first) as usize;
        self.held = first..self.held.end + count;
        if self.held.len() > places {
            let usual = ((4 << size.y) + 8).min(self.rect.height()) as usize;
            let mut larger = zeros(self.held.len().max(usual) * length)?;
            let rows = self.samples.chunks_exact(length).cycle().skip(self.head);
            for (to, from) in larger.chunks_exact_mut(length).zip(rows.take(kept)) {
                to.copy_from_slice(from);
            }
            (self.samples, self.head) = (larger, 0);
        }
        Ok(())
    }
}

/// The rows of a resolution level from which some rows of its sub-bands are made.
fn needs<T: Sample>(rect: Rect, resolution: usize, rows: Range<u32>) -> Range<u32> {
    match resolution {
        0 => rows,
        _ => support::<T>(rows, rect.rows()),
    }
}

impl<T: Sample> Active<T> {
    fn new(tile: Tile, first_block: &mut usize) -> Self {
        let first_blocks = tile.bands.iter().map(|band| {
            let count = band.rect.cells(band.block_size).area() as usize;
            std::mem::replace(first_block, *first_block + count)
        });
        let joined = if tile.component_transform { 3 } else { 1 };
        let others = (joined..tile.components.len()).map(|index| index..index + 1);
        let groups = std::iter::once(0..joined).chain(others).map(|components| {
            let component = &tile.components[components.start];
            let levels = component.levels();
            let stage = |level| Stage::new(component.rect.reduce(level), (levels - level).into());
            (components, (0..=levels).map(stage).collect())
        });
        Self {
            first_blocks: first_blocks.collect(),
            groups: groups.collect(),
            tile,
        }
    }

    fn is_done(&self) -> bool {
        let mut stages = self.groups.iter().flat_map(|(_, stages)| stages);
        stages.all(|stage| stage.left.is_empty())
    }

    /// Adds the patches that are ready, and counts them as done.
    fn plan<'a>(&'a mut self, wave: &mut Wave<'a, T>) -> Result<()> {
        for (components, stages) in &mut self.groups {
            let channels = &wave.channels[components.clone()];
            let dy = self.tile.components[components.start].format.dy;
            // The patches of the stage above, and the rows that they make for this one.
            let (mut above, mut fresh) = (0..0, Rect::default());
            for (level, stage) in stages.iter_mut().enumerate() {
                let (rect, resolution) = (stage.rect, stage.resolution);
                let (length, mut end) = (components.len() * rect.width() as usize, stage.held.end);
                if level == 0 {
                    end = wave.window.end.div_ceil(dy.into());
                } else if stage.left.is_empty() {
                    stage.samples = Vec::new();
                } else {
                    fresh = fresh.intersect(rect);
                    stage.make_room(fresh.height(), length, wave.size)?;
                }
                let ready = stage.take_ready(end, wave.size);
                if level == 0 && !stage.left.is_empty() {
                    let first = needs::<T>(rect, resolution, stage.left.rows()).start;
                    for channel in channels {
                        wave.keep[channel.plane] = wave.keep[channel.plane].min(first);
                    }
                }
                let mut ring = Vec::from_iter(stage.samples.chunks_exact_mut(length.max(1)));
                let head = stage.head.min(ring.len());
                ring.rotate_left(head);
                let mut ring = ring.into_iter();
                let held = ring
                    .by_ref()
                    .take(end.saturating_sub(stage.held.start) as usize);
                let held = Vec::from_iter(held.map(|row| &*row));
                share_out(ring, rect, &mut wave.patches[above]);

                let (cells, first) = (ready.cells(wave.size), wave.patches.len());
                for (x, y) in (cells.rows()).flat_map(|y| cells.columns().map(move |x| (x, y))) {
                    let area = ready.cell(wave.size, x, y);
                    let rows = needs::<T>(rect, resolution, area.rows());
                    let place = |y: u32| (y - stage.held.start) as usize;
                    wave.patches.push(Patch {
                        tile: &self.tile,
                        first_blocks: &self.first_blocks,
                        components: components.clone(),
                        resolution,
                        rect,
                        rows: match level {
                            0 => Rows::Picture(wave.window, channels),
                            _ => Rows::Level(
                                held[place(rows.start)..place(rows.end)].to_vec(),
                                rows.start,
                            ),
                        },
                        area,
                        low: Vec::new(),
                    });
                }
                (above, fresh) = (first..wave.patches.len(), ready);
            }
        }
        Ok(())
    }
}

/// Cuts the new rows of the LL sub-band `rect` among the patches that make them.
fn share_out<'a, T>(
    mut room: impl Iterator<Item = &'a mut [T]>,
    rect: Rect,
    patches: &mut [Patch<'a, T>],
) {
    for patches in patches.chunk_by_mut(|a, b| a.area.y0 == b.area.y0) {
        let height = patches[0].area.intersect(rect).height() as usize;
        let (rows, width) = (room.by_ref().take(height), rect.width() as usize);
        let mut lines = Vec::from_iter(rows.flat_map(|row| row.chunks_exact_mut(width)));
        for patch in patches {
            let width = patch.area.intersect(rect).width() as usize;
            let pieces = lines
                .iter_mut()
                .filter_map(|line| line.split_off_mut(..width));
            patch.low.extend(pieces);
        }
    }
}
