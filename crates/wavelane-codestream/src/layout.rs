//! Divides a tile into resolution levels, precincts and sub-bands (T.800 B.3 to B.7).

use crate::{
    Band, BlockStyle, CellSize, Error, Header, Orientation, Rect, Request, Result, Tile,
    TileComponent, TileStyle, Wavelet, coding::Parameters, progression::PrecinctGrid,
};

/// One resolution level of a tile-component, as its packets need it.
pub(crate) struct Resolution {
    pub rect: Rect,
    pub index: u8,
    /// The size of a precinct within the sub-bands.
    pub precinct_size: CellSize,
    pub block_size: CellSize,
    pub block_style: BlockStyle,
    /// The precincts that the request needs.
    pub wanted: Rect,
    /// Where the sub-bands start in the plan, if any precinct is wanted.
    pub first_band: usize,
}

impl Resolution {
    pub fn band_rect(&self, orientation: Orientation) -> Rect {
        if self.index == 0 {
            self.rect
        } else {
            self.rect.band(orientation)
        }
    }
}

/// A tile's plan without any blocks yet, and what is needed to read them.
pub(crate) struct Layout {
    pub rect: Rect,
    pub style: TileStyle,
    pub tile: Tile,
    /// The resolution levels that have packets.
    pub resolutions: Vec<Resolution>,
    /// The precincts of each of those.
    pub grids: Vec<PrecinctGrid>,
}

impl Layout {
    /// `wanted` lists components in rising order.
    pub fn new(
        header: &Header,
        own: &Parameters,
        (column, row): (u32, u32),
        request: &Request,
        wanted: &[u16],
    ) -> Result<Self> {
        let style = own.tile.unwrap_or_else(|| header.tile_style());
        let tile = Tile {
            index: header.tiles().index_of(column, row) as u16,
            component_transform: style.component_transform
                && wanted.first().is_some_and(|&first| first < 3),
            ..Tile::default()
        };
        let rect = header.tile_rect(column, row);
        let mut layout = Self {
            rect,
            style,
            tile,
            resolutions: Vec::new(),
            grids: Vec::new(),
        };
        for component in 0..header.components.len() as u16 {
            let needed = layout.tile.component_transform && component < 3
                || wanted.binary_search(&component).is_ok();
            layout.add_component(header, own, component, needed.then_some(request))?;
        }
        if let [first, others @ ..] = &layout.tile.components[..layout.tile.components.len().min(3)]
            && layout.tile.component_transform
        {
            let kind = |it: &TileComponent| (it.wavelet, it.format.dx, it.format.dy);
            if others.iter().any(|other| kind(other) != kind(first)) {
                return Err(Error::Damaged(
                    "a component transform joins components of unlike size or wavelet".into(),
                ));
            }
        }
        Ok(layout)
    }

    fn add_component(
        &mut self,
        header: &Header,
        own: &Parameters,
        component: u16,
        request: Option<&Request>,
    ) -> Result<()> {
        let format = header.components[usize::from(component)];
        let style = own
            .styles
            .get(component)
            .unwrap_or_else(|| header.component_style(component));
        let full = self.rect.subsample(format.dx, format.dy);
        let first_band = self.tile.bands.len();
        let block_size = |resolution: u8| {
            // Above the lowest level, a precinct is half as large in the sub-bands (B.6).
            let precinct = style.precincts[usize::from(resolution)];
            let halved = u8::from(resolution > 0);
            let precinct = CellSize {
                x: precinct.x - halved,
                y: precinct.y - halved,
            };
            (
                precinct,
                CellSize {
                    x: style.block_size.x.min(precinct.x),
                    y: style.block_size.y.min(precinct.y),
                },
            )
        };

        if let Some(request) = request {
            let top = style.levels.checked_sub(request.reduce).ok_or_else(|| {
                Error::Request(format!(
                    "cannot reduce by {}: tile {} has {} wavelet levels",
                    request.reduce, self.tile.index, style.levels
                ))
            })?;
            let quantization = own
                .quantization
                .get(component)
                .unwrap_or_else(|| header.quantization(component));
            let roi_shift = own
                .roi_shifts
                .get(component)
                .or(header.parameters.roi_shifts.get(component));
            let roi_shift = roi_shift.copied().unwrap_or(0);
            self.tile.bands.reserve(1 + 3 * usize::from(top));
            for resolution in 0..=top {
                let rect = full.reduce(style.levels - resolution);
                for &orientation in Orientation::of_resolution(resolution) {
                    let (exponent, mantissa) =
                        quantization.step(self.tile.bands.len() - first_band)?;
                    let range = i32::from(format.depth) + (orientation as u8).count_ones() as i32;
                    let step = f64::from(2048 + mantissa) * 2_f64.powi(range - exponent - 11);
                    let planes =
                        i32::from(quantization.guard_bits) + exponent - 1 + i32::from(roi_shift);
                    self.tile.bands.push(Band {
                        orientation,
                        rect: if resolution == 0 {
                            rect
                        } else {
                            rect.band(orientation)
                        },
                        block_size: block_size(resolution).1,
                        block_style: style.block_style,
                        grid: Rect::default(),
                        first_block: None,
                        planes: planes.max(0) as u16,
                        roi_shift,
                        step: (style.wavelet == Wavelet::Irreversible).then_some(step),
                    });
                }
            }
            let planned = TileComponent {
                index: component,
                format,
                wavelet: style.wavelet,
                rect: full.reduce(request.reduce),
                bands: first_band..self.tile.bands.len(),
            };
            for (band, window) in
                planned.windows(header.samples_under(component, request.area, request.reduce))
            {
                let band = &mut self.tile.bands[band];
                band.grid = window.cells(band.block_size);
            }
            self.tile.components.push(planned);
        }

        for index in 0..=style.levels {
            let below = style.levels - index;
            let (rect, size) = (full.reduce(below), style.precincts[usize::from(index)]);
            if rect.is_empty() {
                continue;
            }
            let (precinct_size, block_size) = block_size(index);
            let blocks_per_precinct = CellSize {
                x: precinct_size.x - block_size.x,
                y: precinct_size.y - block_size.y,
            };
            let first_band = first_band + (3 * usize::from(index)).saturating_sub(2);
            let bands = self
                .tile
                .bands
                .iter()
                .skip(first_band)
                .take(Orientation::of_resolution(index).len());
            self.resolutions.push(Resolution {
                rect,
                index,
                precinct_size,
                block_size,
                block_style: style.block_style,
                wanted: bands.fold(Rect::default(), |all, band| {
                    all.union(band.grid.cells(blocks_per_precinct))
                }),
                first_band,
            });
            self.grids.push(PrecinctGrid {
                component,
                resolution: index,
                cells: rect.cells(size),
                pitch: (
                    u64::from(format.dx) << (size.x + below),
                    u64::from(format.dy) << (size.y + below),
                ),
            });
        }
        Ok(())
    }
}
