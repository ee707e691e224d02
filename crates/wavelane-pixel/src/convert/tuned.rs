//! The common plans that have a fused kernel.

use std::array;

use wavelane_math::Isa;

use super::{Converter, planes::Bands};
use crate::{
    Format, Model, Order, Packing, Sample, Subsampling, Video,
    kernels::{
        Floats,
        yuv::{FromYuv, ToYuv},
    },
    step::ColorStep,
};

#[derive(Clone, Debug)]
pub enum Tuned {
    ToYuv(ToYuv),
    FromYuv(FromYuv),
    Floats(Floats),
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
        // The kernels read two bytes as a little-endian word.
        let is_420 = |it: Format| {
            (it.subsampling, it.sample) == (Subsampling::S420, Sample::U8)
                && cfg!(target_endian = "little")
        };
        match steps {
            [ColorStep::ToYcbcr(_)] if is_rgb(from, Sample::U8) && is_420(to) => {
                Some(Self::ToYuv(ToYuv::new(from, to, video)))
            }
            [ColorStep::FromYcbcr(_)] if is_420(from) && is_rgb(to, Sample::U8) => {
                Some(Self::FromYuv(FromYuv::new(from, to, video)))
            }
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
            _ => None,
        }
    }

    pub fn run(&self, isa: Isa, bands: &mut Bands) {
        let (height, mut spare) = (bands.height, Vec::new());
        let (input, rest) = bands.from.split_first().expect("a format has planes");
        let (output, others) = bands.to.split_first_mut().expect("a format has planes");
        let pairs = (0..height)
            .step_by(2)
            .map(|y| (y, [input.row(y), input.row((y + 1).min(height - 1))]));
        match self {
            Self::ToYuv(kernel) => {
                let (first, second) = others.split_first_mut().expect("4:2:0 has chroma");
                for (y, rows) in pairs {
                    let chroma = (
                        first.row_mut(y),
                        second.first_mut().map(|band| band.row_mut(y)),
                    );
                    kernel.run(isa, rows, output.pair_mut(y, height, &mut spare), chroma);
                }
            }
            Self::FromYuv(kernel) => {
                for (y, rows) in pairs {
                    let chroma = (rest[0].row(y), rest.get(1).map(|band| band.row(y)));
                    kernel.run(isa, rows, chroma, output.pair_mut(y, height, &mut spare));
                }
            }
            Self::Floats(kernel) => {
                (0..height).for_each(|y| kernel.run(isa, input.row(y), output.row_mut(y)))
            }
        }
    }
}
