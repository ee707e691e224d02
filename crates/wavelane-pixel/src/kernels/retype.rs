//! Changes the type of every sample of a row alike, so that pixels need not be taken apart.

use wavelane_math::Isa;

use super::{load, store};
use crate::{
    Format, Range,
    code::Code,
    run::{CHUNK, Line, PADDING},
    step::{FromSample, ToSample},
};

#[derive(Clone, Debug)]
pub struct Retype(FromSample, Option<ToSample>);

impl Retype {
    /// The kernel between formats that differ only in their sample type, if no channel is special.
    pub fn new(from: Format, to: Format, range: Range) -> Option<Self> {
        let code = |format: Format| {
            let first = Code::of(format, 0, range);
            let is_alike = |channel| Code::of(format, channel, range) == first;
            (1..4).all(is_alike).then_some(first)
        };
        let sample = to.sample;
        (Format { sample, ..from } == to).then_some(Self(code(from)?.load(), code(to)?.store()))
    }

    /// `samples` and `out` have the same number of samples.
    pub fn run(&self, isa: Isa, samples: &[u8], out: &mut [u8], lines: &mut [Line; 3]) {
        let (from, to) = (self.0.bytes(), self.1.map_or(4, ToSample::bytes));
        let [staged, floats, result] = lines.each_mut().map(Line::bytes_mut);
        let mut convert = |samples: &[u8], out: &mut [u8], count| match *self {
            Self(how, None) => load(isa, how, samples, out, count),
            Self(FromSample::Float, Some(how)) => store(isa, how, samples, out, count),
            Self(first, Some(then)) => {
                for at in (0..count).step_by(CHUNK) {
                    let count = CHUNK.min(count - at);
                    load(isa, first, &samples[at * from..], floats, count);
                    store(isa, then, floats, &mut out[at * to..], count);
                }
            }
        };
        let whole = samples.len() / from / PADDING * PADDING;
        convert(samples, out, whole);
        let (samples, out) = (&samples[whole * from..], &mut out[whole * to..]);
        staged[..samples.len()].copy_from_slice(samples);
        convert(staged, result, samples.len() / from);
        out.copy_from_slice(&result[..out.len()]);
    }
}
