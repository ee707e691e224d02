//! The common plans that have a fused kernel.

use wavelane_math::Isa;

use super::{Converter, planes::Bands};
use crate::{
    Format, Model, Packing, Sample, Subsampling, Video,
    kernels::yuv::{FromYuv, ToYuv},
    step::ColorStep,
};

#[derive(Clone, Debug)]
pub enum Tuned {
    ToYuv(ToYuv),
    FromYuv(FromYuv),
}

impl Tuned {
    /// The kernel for the conversion whose colour steps are `steps`, if there is one.
    pub fn new(
        _general: &Converter,
        from: Format,
        to: Format,
        steps: &[ColorStep],
        video: Video,
    ) -> Option<Self> {
        let is_rgb = |it: Format| {
            (it.model, it.packing, it.sample) == (Model::Rgb, Packing::Interleaved, Sample::U8)
        };
        // The kernels read two bytes as a little-endian word.
        let is_420 = |it: Format| {
            (it.subsampling, it.sample) == (Subsampling::S420, Sample::U8)
                && cfg!(target_endian = "little")
        };
        match steps {
            [ColorStep::ToYcbcr(_)] if is_rgb(from) && is_420(to) => {
                Some(Self::ToYuv(ToYuv::new(from, to, video)))
            }
            [ColorStep::FromYcbcr(_)] if is_420(from) && is_rgb(to) => {
                Some(Self::FromYuv(FromYuv::new(from, to, video)))
            }
            _ => None,
        }
    }

    pub fn run(&self, isa: Isa, bands: &mut Bands) {
        let (height, mut spare) = (bands.height, Vec::new());
        let (input, rest) = bands.from.split_first().expect("a format has planes");
        let (output, others) = bands.to.split_first_mut().expect("a format has planes");
        for y in (0..height).step_by(2) {
            let rows = [input.row(y), input.row((y + 1).min(height - 1))];
            let outs = output.pair_mut(y, height, &mut spare);
            match self {
                Self::ToYuv(kernel) => {
                    let (first, second) = others.split_first_mut().expect("4:2:0 has chroma");
                    let second = second.first_mut().map(|band| band.row_mut(y));
                    kernel.run(isa, rows, outs, (first.row_mut(y), second));
                }
                Self::FromYuv(kernel) => {
                    kernel.run(
                        isa,
                        rows,
                        (rest[0].row(y), rest.get(1).map(|band| band.row(y))),
                        outs,
                    );
                }
            }
        }
    }
}
