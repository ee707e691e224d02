//! Each quad's context, exponent bound and index among the codewords (T.814 7.3.5, 7.3.7).

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{Encoder, LEAD};
use crate::{
    block_encoder::ht::tables::{CONTEXT_SHIFT, FIRST_ROW},
    vector::Lanes,
};

/// All ones for the significance patterns of more than one sample.
const SEVERAL: [u8; 16] = table!(16, 0, |rho| if rho.count_ones() > 1 { 0xFF } else { 0 });

/// A bit for each of these that is not zero.
#[inline(always)]
fn pattern<S: Lanes, const N: usize>(simd: S, values: [S::u8s; N]) -> S::u8s {
    let mut bits = simd.bytes(0);
    for value in values.into_iter().rev() {
        bits = bits + bits + value.min(1);
    }
    bits
}

#[inline(never)]
#[simd]
pub fn classify<S: Lanes>(simd: S, memory: &mut Encoder<S>) {
    let (lanes, row) = (S::u8s::LEN, memory.row());
    for (index, (quads, edges)) in memory.quads.iter_mut().zip(&memory.edges).enumerate() {
        let at = LEAD + index * lanes;
        let (mut own, mut west) = ([simd.bytes(0); 4], [simd.bytes(0); 4]);
        for (place, all) in memory.exponents.iter().enumerate() {
            let window = &all[at - 1..at + lanes];
            own[place] = S::u8s::from_slice(simd, &window[1..]);
            west[place] = S::u8s::from_slice(simd, &window[..lanes]) & edges.after_first_column;
        }
        let lower_left = &memory.exponents[1][at - row..][..lanes + 1];
        let lower_right = &memory.exponents[3][at - row - 1..][..lanes + 1];
        let north_west = S::u8s::from_slice(simd, &lower_right[..lanes]) & edges.after_first_column;
        let far_east = S::u8s::from_slice(simd, &lower_left[1..]) & edges.before_last_column;
        let left = S::u8s::from_slice(simd, &lower_left[..lanes]).max(north_west);
        let right = S::u8s::from_slice(simd, &lower_right[1..]).max(far_east);

        // Equations 2 and 1.
        let mut context = pattern(simd, [left, west[2] | west[3], right]);
        if index * lanes < row {
            let flag = (FIRST_ROW >> CONTEXT_SHIFT) as u8;
            let first = pattern(simd, [west[0] | west[1], west[2], west[3]]) | flag;
            context = context & edges.after_first_row | first & !edges.after_first_row;
        }
        let rho = pattern(simd, own);
        // Equation 5.
        let kappa = (left.max(right).saturating_sub(1) & simd.lookup(&SEVERAL, rho)).max(1);
        let bound = own[0].max(own[1]).max(own[2].max(own[3])).max(kappa);
        let reached = bound | simd.ones(bound.simd_eq(kappa));
        let mut low = rho;
        for (place, exponent) in own.into_iter().enumerate() {
            low |= simd.ones(exponent.simd_eq(reached)) & 16 << place;
        }
        quads.codes = simd.widen(low, context & edges.inside);
        (quads.rho, quads.bound, quads.residual) = (rho, bound, bound - kappa);
        quads.events = (context | !edges.inside).simd_eq(0).to_bitmask();
        quads.occupied = rho.cast_signed().simd_gt(0).to_bitmask();
    }
}
