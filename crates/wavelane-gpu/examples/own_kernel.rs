//! Calls the exact math from a CubeCL kernel of one's own.

use cubecl::prelude::*;
use wavelane_gpu::{Function, kernels::math::evaluate};
use wavelane_math::Mode;

/// `zero` keeps compilers from fusing the operations, so it must be an argument.
#[cube(launch)]
fn wrap_hues(hues: &mut [f32], zero: u32) {
    if ABSOLUTE_POS < hues.len() {
        let (function, mode) = (comptime!(Function::Fmod), comptime!(Mode::IEEE));
        let (hue, _) = evaluate(hues[ABSOLUTE_POS], 360.0, 0.0, zero, function, mode);
        hues[ABSOLUTE_POS] = hue;
    }
}

fn main() {
    let client = cubecl::Device::default().client();
    let hues = client.create_from_slice(f32::as_bytes(&[370.0, -725.0, 1e10]));
    #[allow(unsafe_code, reason = "CubeCL has no safe way to bind a buffer")]
    // SAFETY: the buffer has three floats.
    let argument = unsafe { BufferArg::from_raw_parts(hues.clone(), 3) };
    wrap_hues::launch(
        &client,
        CubeCount::Static(1, 1, 1),
        CubeDim::new_1d(32),
        argument,
        0,
    );
    assert_eq!(
        f32::from_bytes(&client.read_one_unchecked(hues)),
        [10.0, -5.0, 280.0]
    );
}
