//! Runs a plan that only moves samples, straight from one picture to the other.

use super::{Converter, planes::Bands};
use crate::{
    PlaneShape,
    kernels::{self, Swizzle},
    step::{Plan, Row, Step},
};

/// One pass from some input planes to some output planes.
#[derive(Clone, Debug)]
pub struct Move {
    from: Vec<usize>,
    to: Vec<usize>,
    kind: Kind,
}

#[derive(Clone, Debug)]
enum Kind {
    /// From a plane for each channel, or from the very same plane.
    Merge,
    /// To a plane for each channel.
    Split,
    Swizzle(Swizzle),
}

/// The moves that do all that `plan` does, if there are any.
pub fn find(from: &[PlaneShape], to: &[PlaneShape], plan: &Plan) -> Option<Vec<Move>> {
    let constant = match plan.steps[..] {
        [] => 0,
        [Step::Fill { bits, .. }] => bits,
        _ => return None,
    };
    // For each output plane, the input plane of each channel and its place there.
    let mut origins = plan.channels.iter().map(|&row| {
        let Row::Input(input) = row else { return None };
        from.iter().enumerate().find_map(|(plane, shape)| {
            let place = shape
                .channels
                .iter()
                .position(|&c| c == usize::from(plan.inputs[input]));
            Some((plane, place?))
        })
    });
    let origins = Vec::from_iter(
        to.iter()
            .map(|shape| Vec::from_iter(origins.by_ref().take(shape.channels.len()))),
    );

    let mut moves = Vec::new();
    for (index, (shape, own)) in to.iter().zip(&origins).enumerate() {
        let planes = Vec::from_iter(own.iter().flatten().map(|origin| origin.0));
        let (&plane, is_complete) = (planes.first()?, planes.len() == own.len());
        let (input, has_one_input) = (&from[plane], planes.iter().all(|&other| other == plane));
        let taker = |place| {
            origins
                .iter()
                .position(|other| other[..] == [Some((plane, place))])
        };
        let takers: Option<Vec<usize>> = (0..input.channels.len()).map(taker).collect();
        let (from, to, kind) = if is_complete && has_one_input && input == shape {
            (vec![plane], vec![index], Kind::Merge)
        } else if is_complete && planes.iter().all(|&plane| from[plane].channels.len() == 1) {
            (planes, vec![index], Kind::Merge)
        } else if let Some(takers) = takers.filter(|takers| takers.contains(&index)) {
            if takers[0] != index {
                continue;
            }
            (vec![plane], takers, Kind::Split)
        } else if has_one_input && input.luma_first.or(shape.luma_first).is_none() {
            let places = own
                .iter()
                .map(|origin| origin.map(|origin| origin.1).ok_or(constant));
            let swizzle = Swizzle::new(
                input.channels.len(),
                shape.sample_bytes,
                &Vec::from_iter(places),
            );
            (vec![plane], vec![index], Kind::Swizzle(swizzle))
        } else {
            return None;
        };
        moves.push(Move { from, to, kind });
    }
    Some(moves)
}

impl Move {
    pub fn run(&self, converter: &Converter, bands: &mut Bands) {
        let (isa, step) = (converter.isa, bands.to[self.to[0]].step);
        let (input, output) = (&converter.from[self.from[0]], &converter.to[self.to[0]]);
        // Rows without padding are one long row, unless they end in half a pair or are repeated.
        let rows = bands.height.div_ceil(step);
        let is_packed = input.luma_first.or(output.luma_first).is_some();
        let is_one_row = (!is_packed || bands.width.is_multiple_of(2))
            && self
                .from
                .iter()
                .map(|&plane| &bands.from[plane])
                .all(|it| (it.stride, it.step) == (it.row_bytes, step))
            && self
                .to
                .iter()
                .map(|&plane| &bands.to[plane])
                .all(|it| (it.stride, it.step) == (it.row_bytes, step));
        let (joined, rows) = if is_one_row { (rows, 1) } else { (1, rows) };

        for y in (0..rows).map(|row| row * step) {
            let row = |index: usize| {
                let band = &bands.from[self.from[index]];
                &band.bytes[band.start(y)..][..band.row_bytes * joined]
            };
            let mut outs: [&mut [u8]; 4] = Default::default();
            for (plane, band) in bands.to.iter_mut().enumerate() {
                if let Some(index) = self.to.iter().position(|&it| it == plane) {
                    let start = band.start(y);
                    outs[index] = &mut band.bytes[start..][..band.row_bytes * joined];
                }
            }
            match (&self.kind, input.luma_first, output.luma_first) {
                (Kind::Merge, None, Some(luma_first)) => {
                    kernels::pack_422(isa, luma_first, [row(0), row(1), row(2)], outs[0]);
                }
                (Kind::Merge, ..) => {
                    kernels::interleave(isa, self.from.len(), output.sample_bytes, row, outs[0])
                }
                (Kind::Split, Some(luma_first), _) => {
                    let [luma, u, v, _] = outs;
                    kernels::unpack_422(isa, luma_first, row(0), [luma, u, v]);
                }
                (Kind::Split, ..) => kernels::deinterleave(
                    isa,
                    input.sample_bytes,
                    row(0),
                    &mut outs[..self.to.len()],
                ),
                (Kind::Swizzle(swizzle), ..) => swizzle.run(isa, row(0), outs[0]),
            }
        }
    }
}
