//! A tile's way from samples to coded blocks, and back.

use fastrand::Rng;

use crate::block::{Band, Block, Settings};
use crate::geometry::{Plane, Rect, orientations};
use crate::options::{Options, Style, gain};
use crate::wavelet;

pub struct Tile {
    pub index: usize,
    pub rect: Rect,
    /// The precincts of each resolution of each component.
    pub components: Vec<Vec<Vec<Precinct>>>,
}

/// The blocks that a precinct has in each of its resolution's bands.
pub type Precinct = Vec<BlockGrid>;

pub struct BlockGrid {
    pub width: usize,
    pub blocks: Vec<Block>,
}

impl Tile {
    pub fn analyze(
        options: &Options,
        index: usize,
        rect: Rect,
        sample: &impl Fn(usize, u64, u64) -> i64,
        rng: &mut Rng,
    ) -> Self {
        let coding = options.coding_of(index);
        let mut planes = Vec::new();
        for (c, component) in options.components.iter().enumerate() {
            let Rect { x0, y0, .. } = options.area().sampled(component);
            let shifted = |x, y| (sample(c, x - x0, y - y0) - component.offset()) as f64;
            planes.push(Plane::from_fn(rect.sampled(component), shifted));
        }
        if coding.color_transform {
            wavelet::decorrelate(&mut planes, coding.style_of(0).is_reversible());
        }
        let components = planes.into_iter().enumerate().map(|(c, plane)| {
            let (style, component) = (coding.style_of(c), &options.components[c]);
            let settings = Settings {
                style,
                layers: coding.layers,
                options,
            };
            let bands = bands(style, component.depth, coding.range_of(c, component));
            analyze_component(plane, &bands, settings, rng)
        });
        Self {
            index,
            rect,
            components: components.collect(),
        }
    }

    pub fn synthesize(&self, options: &Options, reduce: u8, layers: u16) -> Vec<Plane> {
        let coding = options.coding_of(self.index);
        let mut planes = Vec::new();
        for (c, resolutions) in self.components.iter().enumerate() {
            let rect = self.rect.sampled(&options.components[c]);
            planes.push(synthesize_component(
                rect,
                resolutions,
                coding.style_of(c),
                reduce,
                layers,
            ));
        }
        if coding.color_transform {
            wavelet::correlate(&mut planes, coding.style_of(0).is_reversible());
        }
        for (plane, component) in planes.iter_mut().zip(&options.components) {
            let (low, high) = component.limits();
            for sample in &mut plane.samples {
                *sample = (*sample + component.offset() as f64).clamp(low as f64, high as f64);
            }
        }
        planes
    }
}

/// The sub-bands of a tile-component in codestream order (E-2, E-3, E-4).
pub fn bands(style: &Style, depth: u8, range: u8) -> Vec<Band> {
    let bands = (0..=style.levels)
        .flat_map(orientations)
        .enumerate()
        .map(|(b, &orientation)| {
            let (exponent, mantissa) = style.step(b, range);
            let scale = 2f64.powi(i32::from(depth + gain(b)) - i32::from(exponent));
            Band {
                orientation,
                step: (!style.is_reversible())
                    .then(|| scale * (1.0 + f64::from(mantissa) / 2048.0)),
                planes: (style.guard_bits + exponent).saturating_sub(1),
                roi_shift: style.roi_shift,
            }
        });
    bands.collect()
}

fn analyze_component(
    mut plane: Plane,
    bands: &[Band],
    settings: Settings,
    rng: &mut Rng,
) -> Vec<Vec<Precinct>> {
    let (rect, style) = (plane.rect, settings.style);
    let mut planes = Vec::new();
    for _ in 0..style.levels {
        let [ll, hl, lh, hh] = wavelet::analyze(plane, style.is_reversible());
        planes.extend([hh, lh, hl]);
        plane = ll;
    }
    planes.push(plane);

    let block_size = style.block_size.map(|log| 1 << log);
    let mut remaining = planes.iter().rev().zip(bands);
    let resolutions = (0..=style.levels).map(|r| {
        let bands: Vec<_> = remaining.by_ref().take(orientations(r).len()).collect();
        let precincts = rect.precincts(style, r).into_iter().map(|precinct| {
            let grids = bands.iter().map(|&(plane, &band)| {
                let area = if r == 0 {
                    precinct
                } else {
                    precinct.band(band.orientation)
                };
                let (width, cells) = area.cells(block_size, [0, 0]);
                let encode = |cell| Block::encode(plane, cell, band, settings, rng);
                BlockGrid {
                    width,
                    blocks: cells.into_iter().map(encode).collect(),
                }
            });
            grids.collect()
        });
        precincts.collect()
    });
    resolutions.collect()
}

fn synthesize_component(
    rect: Rect,
    resolutions: &[Vec<Precinct>],
    style: &Style,
    reduce: u8,
    layers: u16,
) -> Plane {
    let band = |r: u8, b: usize, area: Rect| {
        let mut plane = Plane::zeros(area);
        for block in resolutions[usize::from(r)]
            .iter()
            .flat_map(|precinct| &precinct[b].blocks)
        {
            plane.paste(&block.reconstruct(layers));
        }
        plane
    };
    (1..=style.levels - reduce).fold(band(0, 0, rect.reduced(style.levels)), |ll, r| {
        let area = rect.reduced(style.levels - r);
        let [hl, lh, hh] = [0, 1, 2].map(|b| band(r, b, area.band(orientations(r)[b])));
        wavelet::synthesize(area, [&ll, &hl, &lh, &hh], style.is_reversible())
    })
}
