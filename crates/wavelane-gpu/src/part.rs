//! Plans a window of rows of one job. Places count from the start of the part's own memory.

use std::{ops::Range, sync::Arc};

use wavelane_codestream::{
    Block, Error, Extents, Rect, Report, Result, Source, Tile,
    classic::{Fault, tables::planes_in},
    ht::{self, fault},
};

use crate::{
    coded::{self, Coded},
    device::ALIGNMENT,
    levels::{self, Area, LevelTask},
    pixels::Programs,
    records::{self, CHUNK_WORDS, Level, status, words},
    result::{GpuOrder, Rendering, Rows},
    routes::{self, Summary},
};

/// Empty blocks side by side are filled together, up to this width.
const MOST_ZERO_COLUMNS: u32 = 256;

/// A block to decode, or to fill with zeros.
pub struct BlockTask {
    /// Indices into its part's tiles and that tile's sub-bands.
    pub tile: u32,
    pub band: u32,
    pub block: Block,
    pub record: records::Block,
}

/// A rectangle of interleaved samples that the last wavelet level writes.
pub struct Output {
    pub components: Vec<u16>,
    pub samples: Rect,
    pub start: u64,
    pub pixel_bytes: usize,
}

impl Output {
    pub fn stride(&self) -> usize {
        self.samples.width() as usize * self.pixel_bytes
    }

    pub fn bytes(&self) -> Range<u64> {
        self.start..self.start + self.samples.area() * self.pixel_bytes as u64
    }
}

/// A window of rows of one job.
pub struct Part<'a> {
    pub job: usize,
    pub area: Rect,
    /// Its share of the result, in `out`.
    pub planes: Vec<Rows>,
    /// Whether `outputs` are those planes. If not, each component has one in `samples`, and
    /// `rendering` makes the planes.
    pub direct: bool,
    pub outputs: Vec<Output>,
    pub rendering: Rendering,
    pub blocks: Vec<BlockTask>,
    /// One for each block, once it is loaded.
    pub summaries: Vec<Summary>,
    pub levels: Vec<LevelTask>,
    pub data_words: u64,
    pub work_words: u64,
    /// The state of its classic blocks, which the wave lays out.
    state_words: u64,
    /// What was wrong with its blocks.
    pub damage: Vec<Error>,
    tiles: Vec<Arc<Tile>>,
    source: &'a dyn Source,
    extents: Extents,
}

impl<'a> Part<'a> {
    /// `places` are where the job's planes start in the caller's device buffer, if they go there.
    pub fn new(
        job: usize,
        gpu_order: &GpuOrder<'a>,
        area: Rect,
        tiles: Vec<Arc<Tile>>,
        places: Option<&[u64]>,
    ) -> Self {
        let order = &gpu_order.order;
        let (header, reduce) = (order.codestream.header(), order.request.reduce);
        let (mut planes, groups, mut end) = (gpu_order.rows(area), gpu_order.direct_planes(), 0);
        for (index, plane) in planes.iter_mut().enumerate() {
            let skipped = plane.row_bytes.saturating_mul(plane.rows.start.into());
            plane.start = places.map_or(end, |places| places[index] + skipped);
            end = plane.bytes().end.next_multiple_of(ALIGNMENT);
        }
        let mut part = Self {
            job,
            area,
            planes,
            direct: groups.is_some(),
            rendering: Rendering::default(),
            outputs: Vec::new(),
            blocks: Vec::new(),
            summaries: Vec::new(),
            levels: Vec::new(),
            data_words: 0,
            work_words: 0,
            state_words: 0,
            damage: Vec::new(),
            tiles: Vec::new(),
            source: order.codestream.source(),
            extents: Extents::default(),
        };
        let direct = part.direct;
        let window = |component: u16| {
            let format = header.components[usize::from(component)];
            if direct {
                area.subsample(format.dx, format.dy)
            } else {
                header.samples_under(component, area, reduce)
            }
        };
        let groups =
            groups.unwrap_or_else(|| order.components().into_iter().map(|it| vec![it]).collect());
        for (index, components) in groups.into_iter().enumerate() {
            let samples = window(components[0]);
            let pixel_bytes =
                components.len() * header.components[usize::from(components[0])].sample_bytes();
            let start = if direct {
                part.planes[index].start
            } else {
                part.sample_bytes()
            };
            part.outputs.push(Output {
                components,
                samples,
                start,
                pixel_bytes,
            });
        }
        if area == order.request.area {
            part.blocks
                .reserve_exact(tiles.iter().map(|tile| tile.blocks.len()).sum());
        }
        for (index, tile) in tiles.iter().enumerate() {
            let mut bands = vec![Area::default(); tile.bands.len()];
            for component in &tile.components {
                let windows =
                    component.windows(header.samples_under(component.index, area, reduce));
                for (count, (band, window)) in windows.enumerate() {
                    bands[band] = part.add_band(tile, index, band, window, count / 3);
                }
            }
            let joined = if tile.component_transform && header.components.len() >= 3 {
                3
            } else {
                0
            };
            let (joined, others) = tile.components.split_at(joined);
            for components in joined.chunks(3).chain(others.chunks(1)) {
                levels::add(&mut part, &bands, components, window(components[0].index));
            }
        }
        part.tiles = tiles;
        part
    }

    /// Sets aside memory in `work`. A place is cut short only in a part too large to be sent.
    pub fn reserve(&mut self, words: u64) -> u32 {
        let place = self.work_words;
        self.work_words += words;
        place as u32
    }

    /// Lists the blocks under a window of a sub-band, and gives the area that they fill.
    fn add_band(
        &mut self,
        tile: &Tile,
        tile_index: usize,
        index: usize,
        window: Rect,
        finer_levels: usize,
    ) -> Area {
        let band = &tile.bands[index];
        let Some(first_block) = band.first_block.filter(|_| !window.is_empty()) else {
            return Area::default();
        };
        let cells = window.cells(band.block_size);
        let cell = |x, y| band.rect.cell(band.block_size, x, y);
        let rect = cell(cells.x0, cells.y0).union(cell(cells.x1 - 1, cells.y1 - 1));
        let mut area = Area::new(self, rect, false);
        let step = band
            .step
            .map_or(0, |_| band.scaled_step(finer_levels).to_bits());
        for (x, y) in cells
            .rows()
            .flat_map(|y| cells.columns().map(move |x| (x, y)))
        {
            let (block, rect) = (
                tile.blocks[first_block + band.grid.index_of(x, y)],
                cell(x, y),
            );
            let (width, height) = (rect.width(), rect.height());
            if let Some(last) = self
                .blocks
                .last_mut()
                .filter(|_| block.passes == 0 && x > cells.x0)
                && last.block.passes == 0
                && last.record.width + width <= MOST_ZERO_COLUMNS
            {
                last.record.width += width;
                continue;
            }
            let data_words = if block.passes > 0 {
                coded::most_words(band, block)
            } else {
                0
            };
            let scratch_words = if block.passes == 0 {
                0
            } else if block.ht {
                area.bits = area.bits.max(band.planes.min(30) as u8 + 1);
                // Unstuffing writes up to 32 words past the MagSgn bits.
                1 + height.div_ceil(2) * width.div_ceil(4) + data_words + 32
            } else {
                area.bits = area.bits.max(block.planes);
                let chunks = routes::chunks(width.next_power_of_two(), height.next_power_of_two());
                self.state_words += u64::from(CHUNK_WORDS * chunks);
                (1 + planes_in(block.passes.into())) * width.div_ceil(8) * height.div_ceil(4)
            };
            let record = records::Block {
                width,
                height,
                passes: if block.ht && block.passes > 0 {
                    ht::refinement_passes(tile, block)
                } else {
                    block.passes
                }
                .into(),
                planes: block.planes.into(),
                style: band.block_style.0.into(),
                orientation: band.orientation as u32,
                roi_shift: band.roi_shift.into(),
                step,
                data: self.data_words as u32,
                scratch: self.reserve(scratch_words.into()),
                target: area.place_of(rect.x0, rect.y0),
                stride: area.stride,
            };
            self.data_words += u64::from(data_words);
            self.blocks.push(BlockTask {
                tile: tile_index as u32,
                band: index as u32,
                block,
                record,
            });
        }
        area
    }

    /// The bytes of `out` that it writes.
    pub fn out_bytes(&self) -> Range<u64> {
        let end = self.planes.last().map_or(0, |plane| plane.bytes().end);
        self.planes.first().map_or(0, |plane| plane.start)..end
    }

    /// Its share of `samples`.
    pub fn sample_bytes(&self) -> u64 {
        let last = self.outputs.last().filter(|_| !self.direct);
        last.map_or(0, |output| output.bytes().end.next_multiple_of(ALIGNMENT))
    }

    /// The memory that it needs on the device, and on the host. `downloads` is whether `out` counts.
    pub fn memory(&self, downloads: bool) -> (u64, u64) {
        // A block has a record, a status, a place in a list and at most one group.
        let per_block = words::<records::Block>() + 2 + words::<records::Group>();
        let tables = self.blocks.len() as u64 * u64::from(per_block)
            + self.levels.len() as u64 * u64::from(words::<Level>() + 2)
            + self.rendering.tables.len() as u64;
        let both =
            4 * (tables + self.data_words) + if downloads { self.out_bytes().end } else { 0 };
        (
            both + 4 * (self.work_words + self.state_words) + self.sample_bytes(),
            both + 4 * (tables + self.data_words),
        )
    }

    /// Reads its blocks' bytes, and plans its pixel steps.
    pub fn load(&mut self, order: &GpuOrder, programs: &Programs) -> Result<()> {
        if !self.direct {
            self.rendering =
                Rendering::new(order, self.area, &self.outputs, &self.planes, programs);
        }
        let coded = self.blocks.iter().filter(|task| task.block.passes > 0);
        let chunks = coded.flat_map(|task| self.tiles[task.tile as usize].chunks(task.block));
        self.extents
            .load(self.source, chunks.map(|chunk| chunk.range()))?;
        self.summaries = self.blocks.iter().map(|task| self.summary(task)).collect();
        Ok(())
    }

    fn summary(&self, task: &BlockTask) -> Summary {
        let tile = &self.tiles[task.tile as usize];
        Summary::of(task, || {
            coded::is_plain(tile, &tile.bands[task.band as usize], task.block)
        })
    }

    pub fn coded(&self, task: &BlockTask) -> Coded<'_> {
        let tile = &self.tiles[task.tile as usize];
        Coded {
            tile,
            band: &tile.bands[task.band as usize],
            block: task.block,
            bytes: self.extents.view(self.source),
        }
    }

    /// Takes the status of each block. A damaged one keeps only its sound passes, for another run.
    pub fn take_statuses(&mut self, statuses: &[u32]) -> bool {
        if statuses.iter().fold(0, |all, code| all | code) == 0 {
            return false;
        }
        for (index, &code) in statuses.iter().enumerate().filter(|(_, code)| **code != 0) {
            let whole_block = |what| Fault {
                sound_passes: 0,
                what,
            };
            let fault = match code & 255 {
                status::SEGMENTATION => Fault::segmentation(code >> 8),
                status::TERMINATION => Fault::termination(code >> 8),
                status::LENGTHS => whole_block(fault::LENGTHS),
                status::TOO_SHORT => whole_block(fault::TOO_SHORT),
                status::TOO_LARGE => whole_block(fault::TOO_LARGE),
                status::TOO_WIDE => whole_block(fault::TOO_WIDE),
                _ => whole_block("a status that no kernel gives"),
            };
            self.cut(index, fault);
        }
        true
    }

    fn cut(&mut self, index: usize, fault: Fault) {
        let task = &mut self.blocks[index];
        (task.block.passes, task.record.passes) = (fault.sound_passes as u8, fault.sound_passes);
        self.damage
            .push(self.tiles[task.tile as usize].damaged_block(fault.what));
        self.summaries[index] = self.summary(&self.blocks[index]);
    }

    /// Enters its damage in a report, or fails with it.
    pub fn tolerate(&mut self, partial: bool, report: &mut Report) -> Result<()> {
        self.damage
            .drain(..)
            .try_for_each(|error| report.tolerate(partial, error))
    }
}
