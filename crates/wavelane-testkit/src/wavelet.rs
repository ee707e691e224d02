//! The wavelets of Annex F and the colour transforms of Annex G, on whole planes.

use crate::geometry::{Plane, Rect, orientations};

/// α, β, γ and δ of Table F.4.
const LIFTING: [f64; 4] = [
    -1.586_134_342_059_924,
    -0.052_980_118_572_961,
    0.882_911_075_530_934,
    0.443_506_852_043_971,
];
const K: f64 = 1.230_174_104_914_001;

/// 2D_SD: the LL, HL, LH and HH bands of `plane`.
pub fn analyze(mut plane: Plane, reversible: bool) -> [Plane; 4] {
    filter_columns(&mut plane, |line, start| forward(line, start, reversible));
    filter_rows(&mut plane, |line, start| forward(line, start, reversible));
    let high = orientations(1);
    [[false, false], high[0], high[1], high[2]].map(|orientation| {
        let [i, j] = orientation.map(u64::from);
        Plane::from_fn(plane.rect.band(orientation), |x, y| {
            plane.at(2 * x + i, 2 * y + j)
        })
    })
}

/// 2D_SR: the plane over `rect` whose LL, HL, LH and HH bands these are.
pub fn synthesize(rect: Rect, bands: [&Plane; 4], reversible: bool) -> Plane {
    let mut plane = Plane::from_fn(rect, |x, y| {
        bands[(x % 2 + y % 2 * 2) as usize].at(x / 2, y / 2)
    });
    filter_rows(&mut plane, |line, start| inverse(line, start, reversible));
    filter_columns(&mut plane, |line, start| inverse(line, start, reversible));
    plane
}

fn filter_rows(plane: &mut Plane, filter: impl Fn(&mut [f64], usize)) {
    for row in plane.samples.chunks_mut(plane.rect.width().max(1)) {
        filter(row, plane.rect.x0 as usize % 2);
    }
}

fn filter_columns(plane: &mut Plane, filter: impl Fn(&mut [f64], usize)) {
    let width = plane.rect.width();
    for x in 0..width {
        let mut column: Vec<f64> = plane
            .samples
            .iter()
            .skip(x)
            .step_by(width)
            .copied()
            .collect();
        filter(&mut column, plane.rect.y0 as usize % 2);
        for (y, sample) in column.into_iter().enumerate() {
            plane.samples[y * width + x] = sample;
        }
    }
}

/// 1D_SD. The first low-pass sample is at index `low`, 0 or 1.
fn forward(line: &mut [f64], low: usize, reversible: bool) {
    let high = 1 - low;
    if line.len() < 2 {
        scale(line, high, 2.0);
    } else if reversible {
        lift(line, high, |sum| -(sum / 2.0).floor());
        lift(line, low, |sum| ((sum + 2.0) / 4.0).floor());
    } else {
        for (first, factor) in [high, low, high, low].into_iter().zip(LIFTING) {
            lift(line, first, |sum| factor * sum);
        }
        scale(line, high, K);
        scale(line, low, 1.0 / K);
    }
}

/// 1D_SR. The first low-pass sample is at index `low`, 0 or 1.
fn inverse(line: &mut [f64], low: usize, reversible: bool) {
    let high = 1 - low;
    if line.len() < 2 {
        scale(line, high, 0.5);
        if reversible {
            // Odd only if passes were lost. F.3.6 names no rounding; OpenJPH rounds down too.
            line.iter_mut().for_each(|sample| *sample = sample.floor());
        }
    } else if reversible {
        lift(line, low, |sum| -((sum + 2.0) / 4.0).floor());
        lift(line, high, |sum| (sum / 2.0).floor());
    } else {
        scale(line, low, K);
        scale(line, high, 1.0 / K);
        for (first, factor) in [high, low, high, low].into_iter().zip(LIFTING).rev() {
            lift(line, first, |sum| -factor * sum);
        }
    }
}

/// Adds `step` of its two neighbours' sum to every other sample, mirroring at the ends.
fn lift(line: &mut [f64], first: usize, step: impl Fn(f64) -> f64) {
    let last = line.len() - 1;
    for i in (first..=last).step_by(2) {
        line[i] += step(line[i.abs_diff(1)] + line[last - (i + 1).abs_diff(last)]);
    }
}

fn scale(line: &mut [f64], first: usize, factor: f64) {
    line.iter_mut()
        .skip(first)
        .step_by(2)
        .for_each(|sample| *sample *= factor);
}

/// The forward RCT (G.2.1) or ICT (G.3.1) of the first three planes.
pub fn decorrelate(planes: &mut [Plane], reversible: bool) {
    mix(planes, |[r, g, b]| {
        if reversible {
            [((r + 2.0 * g + b) / 4.0).floor(), b - g, r - g]
        } else {
            let y = 0.299 * r + 0.587 * g + 0.114 * b;
            [y, (b - y) / 1.772, (r - y) / 1.402]
        }
    });
}

/// The inverse RCT (G.2.2) or ICT (G.3.2) of the first three planes.
pub fn correlate(planes: &mut [Plane], reversible: bool) {
    mix(planes, |[y, cb, cr]| {
        if reversible {
            let g = y - ((cb + cr) / 4.0).floor();
            [cr + g, g, cb + g]
        } else {
            // G-13 gives this to five digits, too few for deep samples.
            let (r, b) = (y + 1.402 * cr, y + 1.772 * cb);
            [r, (y - 0.299 * r - 0.114 * b) / 0.587, b]
        }
    });
}

fn mix(planes: &mut [Plane], transform: impl Fn([f64; 3]) -> [f64; 3]) {
    let [a, b, c, ..] = planes else {
        panic!("a colour transform needs three components")
    };
    assert!(
        a.rect == b.rect && a.rect == c.rect,
        "a colour transform needs equal subsampling"
    );
    for ((a, b), c) in a.samples.iter_mut().zip(&mut b.samples).zip(&mut c.samples) {
        [*a, *b, *c] = transform([*a, *b, *c]);
    }
}
