//! Quantisation steps, and what an error in each sub-band costs the picture (T.800 E.1, J.14).
//!
//! Errors count relative to a component's range, in units of the deepest component's samples. One
//! step in those units fixes every sub-band's, so that a step's worth of error costs the same in all.

use wavelane_codestream::{
    Header, Orientation, Result, Wavelet,
    write::{ByComponent, Quantization, Writer},
};

/// A step so fine that the decoded samples are, in practice, exact.
pub const FINEST: f64 = 0.125;

/// A step that stands for dropping every coefficient.
pub const COARSEST: f64 = 1e30;

/// The largest exponent of a step: floats have no more precision.
const MOST_EXPONENT: i32 = 24;

/// The squared norms of the synthesis functions along one axis, low-pass and high-pass, for the
/// first levels. Each further level doubles them.
const NORMS_5_3: [[f64; 5]; 2] = [
    [1.5, 2.75, 5.375, 10.6875, 21.3438],
    [0.71875, 0.92188, 1.58594, 3.04297, 6.02148],
];
const NORMS_9_7: [[f64; 5]; 2] = [
    [1.96591, 4.12241, 8.41674, 16.9356, 33.9249],
    [0.52022, 0.96722, 2.07926, 4.30048, 8.68672],
];

/// The squared norms of the inverse component transforms' columns.
const NORMS_RCT: [f64; 3] = [3.0, 0.6875, 0.6875];
const NORMS_ICT: [f64; 3] = [3.0, 3.25841, 2.47559];

/// What holds for a sub-band in every tile.
#[derive(Clone, Copy)]
pub struct Scale {
    /// Turns a coefficient, as the wavelet leaves it, into steps.
    pub factor: f32,
    /// The squared error that an error of one step causes in the picture.
    pub weight: f32,
    /// The wavelet level, from 1 for the finest; 0 if there are none.
    pub level: u8,
    pub component: u16,
}

/// The scale of each of a tile's sub-bands.
pub struct Steps(pub Vec<Scale>);

/// The largest difference between samples of this depth.
pub fn peak(depth: u8) -> f64 {
    ((1_u64 << depth) - 1) as f64
}

/// That of the deepest component.
pub fn deepest_peak(header: &Header) -> f64 {
    peak(
        header
            .components
            .iter()
            .map(|it| it.depth)
            .max()
            .unwrap_or(1),
    )
}

impl Steps {
    /// Gives the main header the 9/7 wavelet with a step, or else the 5/3.
    pub fn set(writer: &mut Writer, step: Option<f64>, guard_bits: u8) -> Result<Self> {
        let header = &writer.header;
        let (norms, joined, wavelet, style) = match step {
            Some(_) => (
                NORMS_9_7,
                NORMS_ICT,
                Wavelet::Irreversible,
                Quantization::EXPOUNDED,
            ),
            None => (
                NORMS_5_3,
                NORMS_RCT,
                Wavelet::Reversible,
                Quantization::NONE,
            ),
        };
        let norm = |level: u8, is_high: bool| match usize::from(level) {
            0 => 1.0,
            level => {
                norms[usize::from(is_high)][level.min(5) - 1] * (1 << (level.max(5) - 5)) as f64
            }
        };
        let (levels, deepest) = (header.component_style(0).levels, deepest_peak(header));
        let is_joined = header.tile_style().component_transform;
        let (mut costs, mut quantizations) = (Vec::new(), Vec::new());
        for (index, component) in header.components.iter().enumerate() {
            let unit = deepest / peak(component.depth);
            let colour = joined.get(index).filter(|_| is_joined).unwrap_or(&1.0);
            let mut steps = Vec::new();
            for resolution in 0..=levels {
                let level = (levels + 1 - resolution).min(levels);
                for &orientation in Orientation::of_resolution(resolution) {
                    let (high_x, high_y) = orientation.is_high();
                    let energy = colour * norm(level, high_x) * norm(level, high_y);
                    let range = component.depth + u8::from(high_x) + u8::from(high_y);
                    steps.push(match step {
                        Some(step) => encode((step / unit).max(FINEST) / energy.sqrt(), range),
                        None => u16::from(range.min(31)) << 11,
                    });
                    costs.push((energy * unit * unit, level, index as u16));
                }
            }
            quantizations.push(Quantization {
                guard_bits,
                style,
                steps,
            });
        }
        let parameters = &mut writer.header.parameters;
        (parameters.styles.default.iter_mut()).for_each(|style| style.wavelet = wavelet);
        parameters.quantization = by_component(quantizations);

        let bands = writer.tile(0)?.bands.into_iter();
        let scales = bands.zip(costs).map(|(band, (cost, level, component))| {
            let finer = level - u8::from(band.orientation != Orientation::LL);
            Scale {
                factor: f32::from(step != Some(COARSEST)) / band.scaled_step(finer.into()),
                weight: (cost * band.step.unwrap_or(1.0).powi(2)) as f32,
                level,
                component,
            }
        });
        Ok(Self(scales.collect()))
    }
}

/// The exponent and mantissa of a step in a sub-band of `range` bits (equation E-3).
///
/// No 9/7 coefficient reaches twice its sub-band's nominal range. So one guard bit is enough.
fn encode(step: f64, range: u8) -> u16 {
    let least = 0.5_f64.powi(MOST_EXPONENT);
    let relative = (step / (1_u64 << range) as f64).clamp(least, 4095.0 / 4096.0);
    let bits = (relative as f32).to_bits() >> 12;
    ((127 - (bits >> 11)) << 11 | bits & 0x7FF) as u16
}

fn by_component(all: Vec<Quantization>) -> ByComponent<Quantization> {
    let default = all.first().cloned();
    let exceptions = (0..)
        .zip(all)
        .filter(|(_, it)| Some(it) != default.as_ref());
    ByComponent {
        exceptions: exceptions.collect(),
        default,
    }
}

/// Raises the exponents of a reversible header until each sub-band's `bits` fit (equation E-2).
pub fn make_room(writer: &mut Writer, bits: &[u8]) {
    let (count, parameters) = (
        writer.header.components.len(),
        &mut writer.header.parameters,
    );
    let components = (0..).zip(bits.chunks(bits.len() / count));
    let raised = components.filter_map(|(component, bits)| {
        let mut quantization = parameters.quantization.get(component)?.clone();
        for (step, bits) in quantization.steps.iter_mut().zip(bits) {
            let exponent = (bits + 1).saturating_sub(quantization.guard_bits);
            *step = (*step).max(u16::from(exponent) << 11);
        }
        Some(quantization)
    });
    parameters.quantization = by_component(raised.collect());
}
