//! The long runs: `cargo test --release -p wavelane-math --test exact -- --ignored`.

use wavelane_math::Mode;

use crate::backend::Backend;
use crate::primitives::{check_clz, check_rcp_and_sqrt};

/// The bit patterns whose top 9 bits, sign and exponent, are among `tops`, in cache-sized runs.
fn runs(tops: impl IntoIterator<Item = u32>) -> impl Iterator<Item = Vec<u32>> {
    let starts = tops
        .into_iter()
        .flat_map(|top| (0..1 << 11).map(move |run| top << 23 | run << 12));
    starts.map(|start| (0..1 << 12).map(|offset| start + offset).collect())
}

#[test]
#[ignore = "takes minutes"]
fn all_inputs_of_rcp_sqrt_and_clz() {
    let backends = Backend::processor();
    for bits in runs(0..512) {
        check_clz(&bits);
        for flush_to_zero in [false, true] {
            let mode = Mode {
                flush_to_zero,
                ..Mode::IEEE
            };
            check_rcp_and_sqrt(bytemuck::cast_slice(&bits), mode, &backends);
        }
    }
}

/// Refinement sees only significands, so the other exponents repeat these: all of [1, 4), and all
/// that have a subnormal operand or reciprocal.
#[test]
#[ignore = "takes minutes"]
fn all_significands_from_wrong_estimates() {
    for bits in runs([0, 127, 128, 253, 254]) {
        for no_fma in [false, true] {
            let mode = Mode {
                no_fma,
                ..Mode::IEEE
            };
            check_rcp_and_sqrt(bytemuck::cast_slice(&bits), mode, &Backend::ROUGH);
        }
    }
}
