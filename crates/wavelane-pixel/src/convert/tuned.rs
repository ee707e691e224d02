//! The common plans that have a fused kernel.

use std::array;

use wavelane_math::Isa;

use super::{Converter, Method, planes::Bands};
use crate::{
    Format, Model, Order, Packing, Sample, Video,
    formula::fixed::FixedPoint,
    kernels::{
        Floats, Fused, Retype,
        yuv::{FromYuv, ToYuv},
    },
    run::Line,
    step::ColorStep,
};

#[derive(Clone, Debug)]
pub enum Tuned {
    ToYuv(ToYuv),
    FromYuv(FromYuv),
    Floats(Floats),
    Fused(Fused),
    Retype(Retype),
}

impl Tuned {
    /// The kernel that does the work of `general`, whose colour steps are `steps`, if there is one.
    pub fn new(
        general: &Converter,
        from: Format,
        to: Format,
        steps: &[ColorStep],
        video: Video,
    ) -> Option<Self> {
        let is_rgb = |it: Format, sample| {
            (it.model, it.packing, it.sample) == (Model::Rgb, Packing::Interleaved, sample)
        };
        match general.fixed_point {
            Some(FixedPoint::ToYuv(factors)) => {
                return Some(Self::ToYuv(ToYuv::new(from, to, factors, video.siting)));
            }
            Some(FixedPoint::FromYuv(factors)) => {
                return Some(Self::FromYuv(FromYuv::new(from, to, factors, video.siting)));
            }
            None => {}
        }
        match steps {
            // The kernels read several bytes as a little-endian word.
            _ if cfg!(target_endian = "big") => None,
            [ColorStep::DecodeSrgb(_) | ColorStep::EncodeSrgb(_)]
                if is_rgb(from, Sample::U8)
                    && is_rgb(to, Sample::F32)
                    && to.channels() == 4
                    && (from.order, to.order) == (Order::Rgba, Order::Rgba) =>
            {
                let ramp: [u8; 1024] = array::from_fn(|at| (at / from.channels()) as u8);
                let mut pixels = [[0.0; 4]; 256];
                let input = from.planes(&ramp[..256 * from.channels()], 256, 1).ok()?;
                let mut output = to
                    .planes_mut(bytemuck::cast_slice_mut(&mut pixels), 256, 1)
                    .ok()?;
                general.run(&input, &mut output).ok()?;
                Some(Self::Floats(Floats::new(from.channels(), &pixels)))
            }
            _ if matches!(general.method, Method::Moves(_)) => None,
            [] if from.order == to.order && from.channels() == to.channels() => {
                Retype::new(from, to, video.range).map(Self::Retype)
            }
            _ => Fused::new(from, steps, to).map(Self::Fused),
        }
    }

    pub fn run(&self, isa: Isa, bands: &mut Bands) {
        let (rows, input, output) = (0..bands.height, &bands.from[0], &mut bands.to[0]);
        match self {
            Self::ToYuv(kernel) => kernel.run(isa, bands),
            Self::FromYuv(kernel) => kernel.run(isa, bands),
            Self::Floats(kernel) => {
                rows.for_each(|y| kernel.run(isa, input.row(y), output.row_mut(y)))
            }
            Self::Retype(kernel) => {
                let mut lines = [Line::ZERO; 3];
                for (input, output) in bands.from.iter().zip(&mut bands.to) {
                    rows.clone()
                        .for_each(|y| kernel.run(isa, input.row(y), output.row_mut(y), &mut lines));
                }
            }
            Self::Fused(kernel) => {
                rows.for_each(|y| kernel.run(isa, input.row(y), output.row_mut(y)))
            }
        }
    }
}
