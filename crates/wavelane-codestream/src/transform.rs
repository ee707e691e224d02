//! The constants of the irreversible transforms. Every device rounds them in the same way.

use crate::{Band, Orientation};

/// Table F.4: delta and gamma, then beta and alpha.
pub const LIFTING: [[f64; 2]; 2] = [
    [0.443_506_852_043_971, 0.882_911_075_530_934],
    [-0.052_980_118_572_961, -1.586_134_342_059_924],
];
const K: f64 = 1.230_174_104_914_001;

/// Equation G-12.
pub const RED_FROM_CR: f32 = 1.402;
/// Equation G-13.
pub const GREEN_FROM_CB: f32 = -0.344_136_3;
/// Equation G-13.
pub const GREEN_FROM_CR: f32 = -0.714_136_3;
/// Equation G-14.
pub const BLUE_FROM_CB: f32 = 1.772;

impl Band {
    /// The quantisation step with the wavelet's scaling steps folded in, if `finer_levels` levels
    /// are undone after the one that takes this sub-band. For LL, that one counts too.
    pub fn scaled_step(&self, finer_levels: usize) -> f32 {
        let gain = (0..finer_levels).fold(1.0, |gain, _| gain * (K * K));
        let scale = match self.orientation {
            Orientation::HH => 1.0 / (K * K),
            _ => 1.0,
        };
        (self.step.unwrap_or(1.0) * gain * scale) as f32
    }
}
