//! Which sub-band samples a synthesis takes along one direction, and how edges extend (T.800 F.3.7).

use std::ops::Range;

/// The one of the `available` sub-band samples that stands for any, in a level of that `extent`.
#[inline]
pub fn mirrored(extent: Range<u32>, mut sample: i64, high: bool, available: Range<u32>) -> u32 {
    let available = i64::from(available.start)..i64::from(available.end);
    if !available.contains(&sample) {
        let (start, end) = (i64::from(extent.start), i64::from(extent.end));
        let period = (2 * (end - 1 - start)).max(1);
        let mut distance = (2 * sample + i64::from(high) - start).abs();
        if distance > period {
            distance %= period;
        }
        sample = (start + distance.min(period - distance)) / 2;
        // A sample from further away could only affect outputs that are not wanted.
        sample = sample.min(available.end - 1).max(available.start);
    }
    sample as u32
}

/// The columns or the rows of one wavelet level.
#[derive(Clone, Default)]
pub struct Axis {
    /// The resolution level's extent, about which samples are mirrored.
    extent: Range<u32>,
    /// The sub-band coordinate of the first input. It may lie outside the sub-band.
    pub first_input: i64,
    /// The number of low-pass inputs, and of high-pass ones.
    pub inputs: usize,
}

impl Axis {
    pub fn new(extent: Range<u32>, wanted: Range<u32>, reach: u32) -> Self {
        let reach = i64::from(reach);
        let first_input = i64::from(wanted.start / 2) - reach;
        Self {
            extent,
            first_input,
            inputs: (i64::from(wanted.end.div_ceil(2)) + reach - first_input) as usize,
        }
    }

    /// Starts earlier, at a multiple of `step`.
    pub fn align(&mut self, step: usize) {
        let more = self.first_input.rem_euclid(step as i64);
        self.first_input -= more;
        self.inputs += more as usize;
    }

    /// The sub-band sample that stands for an input. `available` are those that exist and matter.
    #[inline]
    pub fn source(&self, input: usize, high: bool, available: Range<u32>) -> u32 {
        mirrored(
            self.extent.clone(),
            self.first_input + input as i64,
            high,
            available,
        )
    }

    /// How to fill the inputs that lie outside `available`.
    pub fn mirror(&self, high: bool, available: Range<u32>) -> Mirror {
        let mut mirror = Mirror::default();
        if !available.is_empty() {
            let index = |sample: u32| (i64::from(sample) - self.first_input) as usize;
            for input in (0..index(available.start)).chain(index(available.end)..self.inputs) {
                mirror.copies[mirror.count] =
                    (input, index(self.source(input, high, available.clone())));
                mirror.count += 1;
            }
        }
        mirror
    }
}

/// Copies within a line of inputs, as pairs of destination and source.
#[derive(Clone, Copy, Default)]
pub struct Mirror {
    copies: [(usize, usize); 6],
    count: usize,
}

impl Mirror {
    /// Does that in some lines, which start at `starts`. `place` says where a line has an input.
    #[inline(always)]
    pub fn apply<T: Copy, const LINES: usize>(
        &self,
        lines: &mut [T],
        starts: [usize; LINES],
        place: impl Fn(usize) -> usize,
    ) {
        for &(to, from) in &self.copies[..self.count] {
            let (to, from) = (place(to), place(from));
            for start in starts {
                lines[start + to] = lines[start + from];
            }
        }
    }
}
