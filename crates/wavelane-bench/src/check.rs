//! The comparison of two decoders' pixels.

use wavelane::{DecodeOptions, Image, Layout, SampleType};

/// How to read a job's output, and how far two right decoders may be apart.
pub struct Shape {
    layout: Layout,
    tolerance: u64,
}

impl Shape {
    pub fn of(image: &Image, options: &DecodeOptions) -> wavelane::Result<Self> {
        let info = image.info();
        let bits = info
            .components
            .iter()
            .map(|c| c.depth.bits)
            .max()
            .unwrap_or(0);
        // The 9/7 path is not specified to the bit: one code, or 2^-13 of a deeper range.
        let tolerance = if info.coding.reversible {
            0
        } else {
            1 << bits.saturating_sub(13)
        };
        Ok(Self {
            layout: image.layout(options)?,
            tolerance,
        })
    }

    /// The largest difference between samples, if it is too large; `u64::MAX` if sizes differ.
    pub fn mismatch(&self, a: &[u8], b: &[u8], exact: bool) -> Option<u64> {
        if a.len() != b.len() {
            return Some(u64::MAX);
        }
        let pairs = self.samples(a).zip(self.samples(b));
        let peak = if a == b {
            None
        } else {
            pairs.map(|(a, b)| a.abs_diff(b)).max()
        };
        peak.filter(|&peak| exact || peak > self.tolerance)
    }

    fn samples<'a>(&'a self, mut bytes: &'a [u8]) -> impl Iterator<Item = i64> + 'a {
        self.layout.planes.iter().flat_map(move |plane| {
            let samples;
            (samples, bytes) = bytes.split_at(plane.bytes() as usize);
            samples
                .chunks(plane.sample.bytes())
                .map(|b| match plane.sample {
                    SampleType::U8 => i64::from(b[0]),
                    SampleType::I8 => (b[0] as i8).into(),
                    SampleType::U16 => u16::from_ne_bytes([b[0], b[1]]).into(),
                    SampleType::I16 => i16::from_ne_bytes([b[0], b[1]]).into(),
                    SampleType::U32 => u32::from_ne_bytes([b[0], b[1], b[2], b[3]]).into(),
                    SampleType::I32 => i32::from_ne_bytes([b[0], b[1], b[2], b[3]]).into(),
                    SampleType::F16 | SampleType::F32 => unreachable!("stored values are integers"),
                })
        })
    }
}
