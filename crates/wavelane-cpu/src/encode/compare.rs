//! Holds a decoded file against the picture.

use std::io;

use wavelane_codestream::{Error, Header, Result, job::Sink};
use wavelane_math::{Isa, dispatch};

use super::{
    Meter,
    picture::{Channel, Picture, Unpacker, Window},
    steps::peak,
};

/// The picture is read this many rows at a time, and compared this many samples at a time.
const ROWS: u32 = 64;
const RUN: usize = 2048;

struct Comparison<'r, 'a> {
    header: &'r Header,
    picture: &'r mut Picture<'a>,
    meter: &'r Meter<'r>,
    isa: Isa,
    windows: [Window<'a>; 2],
    unpacker: Unpacker,
    lines: [Vec<i32>; 2],
    /// For each component, the rows compared, and the sum of their squared errors.
    rows: Vec<u32>,
    errors: Vec<u128>,
}

/// The PSNR, in dB, of the components that `decode` gives to a sink. Each sample's error counts
/// relative to its component's range. It is infinite only if every sample is right.
pub fn psnr(
    header: &Header,
    picture: &mut Picture,
    isa: Isa,
    meter: &Meter,
    decode: impl FnOnce(Sink) -> Result<()>,
) -> Result<f64> {
    let count = header.components.len();
    let mut comparison = Comparison {
        header,
        picture,
        meter,
        isa,
        windows: Default::default(),
        unpacker: Unpacker::default(),
        lines: [vec![0; RUN], vec![0; RUN]],
        rows: vec![0; count],
        errors: vec![0; count],
    };
    let mut fault = None;
    let decoded = decode(&mut |component, _, bytes| {
        comparison.take(component, bytes).map_err(|error| {
            fault = Some(error);
            io::ErrorKind::Other.into()
        })
    });
    fault.map_or(decoded, Err)?;

    let (mut samples, mut error) = (0.0, 0.0);
    for (index, component) in header.components.iter().enumerate() {
        let rect = header.image.subsample(component.dx, component.dy);
        if comparison.rows[index] != rect.height() {
            return Err(Error::Damaged(
                "verification failed: the file decodes to another size".into(),
            ));
        }
        samples += rect.area() as f64;
        error += comparison.errors[index] as f64 / peak(component.depth).powi(2);
    }
    Ok(10.0 * (samples / error).log10())
}

impl Comparison<'_, '_> {
    /// Takes a component's next rows.
    fn take(&mut self, index: usize, bytes: &[u8]) -> Result<()> {
        let (component, source) = (self.header.components[index], self.picture.channels[index]);
        let width = self.header.image.x1.div_ceil(component.dx.into()) as usize;
        let decoded = Channel {
            bytes: component.sample_bytes(),
            first: 0,
            step: 1,
            is_signed: component.signed,
            shift: 0,
            ..source
        };
        for row in bytes.chunks_exact(width * decoded.bytes) {
            let y = self.rows[index];
            self.read_past(y * u32::from(component.dy))?;
            let rows = [
                (self.windows[0].row(source.plane, y), source),
                (row, decoded),
            ];
            for start in (0..width).step_by(RUN) {
                let columns = start..width.min(start + RUN);
                for ((row, channel), line) in rows.iter().zip(&mut self.lines) {
                    let (unpacker, isa, columns) = (&mut self.unpacker, self.isa, columns.clone());
                    dispatch!(isa, simd => unpacker.unpack((simd, isa), row, channel, None, columns, line))
                        .map_err(|x| channel.out_of_range(index, row, x, y))?;
                }
                let [ours, theirs] = self.lines.each_ref().map(|line| &line[..columns.len()]);
                if ours != theirs {
                    let squares = (ours.iter().zip(theirs))
                        .map(|(a, b)| u128::from(u64::from(a.abs_diff(*b)).pow(2)));
                    self.errors[index] += squares.sum::<u128>();
                }
            }
            self.rows[index] += 1;
        }
        Ok(())
    }

    /// Brings one of the picture's rows into the first window.
    fn read_past(&mut self, y: u32) -> Result<()> {
        let ([window, next], height) = (&mut self.windows, self.header.image.y1);
        if y < window.end {
            return Ok(());
        }
        self.meter.tell(f64::from(y) / f64::from(height))?;
        let Picture {
            planes,
            channels,
            pixels,
        } = self.picture;
        let mut keep = vec![u32::MAX; planes.len()];
        for (channel, &row) in channels.iter().zip(&self.rows) {
            keep[channel.plane] = keep[channel.plane].min(row);
        }
        let end = (y - y % ROWS).saturating_add(ROWS).min(height);
        next.follow(window, &keep, end, planes, pixels)?;
        self.windows.swap(0, 1);
        Ok(())
    }
}
