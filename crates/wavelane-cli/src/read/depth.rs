//! The depth at which a file's samples are coded.

use std::{io, mem};

use super::{Raster, RowSource, fault, get, put};

impl Raster {
    /// Takes the samples to fit in `declared` bits, or else at the depth that the file states.
    pub fn use_depth(&mut self, declared: Option<u8>) -> io::Result<()> {
        let sample = self.layout.planes[0].sample;
        if sample.is_float() {
            return fault("its samples are floats; `wavelane convert` makes integers of them");
        }
        let is_declared = |bits: &Vec<u8>| bits.iter().all(|&it| declared.unwrap_or(it) == it);
        if let Some(bits) = self.significant_bits.take().filter(is_declared) {
            let depths = &mut self.layout.planes[0].depths;
            let shifts = Vec::from_iter(depths.iter().zip(&bits).map(|(all, it)| all.bits - it));
            let seen = |&bits: &u8| vec![UNSEEN; if declared.is_none() { 1 << bits } else { 0 }];
            self.rows = Box::new(Significant {
                rows: mem::replace(&mut self.rows, Box::new(|_, _, _: &mut [u8]| Ok(()))),
                size: sample.bytes(),
                channels: shifts.into_iter().zip(bits.iter().map(seen)).collect(),
            });
            (depths.iter_mut().zip(bits)).for_each(|(depth, bits)| depth.bits = bits);
        } else if let Some(bits) = declared {
            if usize::from(bits) > 8 * sample.bytes() {
                let held = 8 * sample.bytes();
                return fault(format!(
                    "--depth is {bits}, but its samples have {held} bits"
                ));
            }
            let depths = self.layout.planes.iter_mut().flat_map(|it| &mut it.depths);
            depths.for_each(|depth| depth.bits = bits);
        }
        Ok(())
    }
}

const UNSEEN: u32 = u32::MAX;

/// The high bits of samples that were scaled up.
///
/// However they were scaled, the low bits follow from the high ones. If they do not, they are data.
struct Significant {
    rows: Box<dyn RowSource>,
    size: usize,
    /// For each channel: how many bits go, and the whole sample that each value has come from.
    channels: Vec<(u8, Vec<u32>)>,
}

impl RowSource for Significant {
    fn read(&mut self, plane: usize, y: u32, rows: &mut [u8]) -> io::Result<()> {
        self.rows.read(plane, y, rows)?;
        let step = self.channels.len();
        for (channel, (shift, seen)) in self.channels.iter_mut().enumerate() {
            for sample in rows.chunks_exact_mut(self.size).skip(channel).step_by(step) {
                let (whole, value) = (u32::from(get(sample)), get(sample) >> *shift);
                if let Some(seen) = seen.get_mut(usize::from(value))
                    && ![whole, UNSEEN].contains(&mem::replace(seen, whole))
                {
                    let (held, bits) = (8 * self.size, 8 * self.size - usize::from(*shift));
                    return fault(format!(
                        "its sBIT chunk says {bits} bits, but the lower ones hold data; \
                         --depth {held} keeps them, and --depth {bits} drops them"
                    ));
                }
                put(value.into(), sample);
            }
        }
        Ok(())
    }
}
