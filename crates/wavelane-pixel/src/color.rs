//! The steps between colour spaces. Every route passes through sRGB or its grey, encoded or not.

use std::array;

use moxcms::Matrix3d;

use crate::{ColorSpace, Format, Luminance, Matrix, Model, Transfer, step::ColorStep};

/// The white of ICC's connection space, as X, Y and Z.
pub const D50: [f64; 3] = [0.9642, 1.0, 0.8249];
const D65: [f64; 3] = [0.3127 / 0.3290, 1.0, (1.0 - 0.3127 - 0.3290) / 0.3290];

/// What the colour lanes hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    Gray(Transfer),
    Rgb(Transfer),
    Ycbcr(Matrix),
    Hsv,
    /// Taken as relative to D50, so that the illuminant's white becomes sRGB's.
    Lab,
    CinemaXyz,
    Cmyk,
    InvertedGray,
    Cmy,
    Ycck,
    Romm,
}

impl Space {
    pub fn stored(color: ColorSpace, channels: usize) -> Self {
        match color {
            ColorSpace::Unknown if channels < 3 => Self::Gray(Transfer::Srgb),
            ColorSpace::Gray => Self::Gray(Transfer::Srgb),
            ColorSpace::Unknown | ColorSpace::Rgb | ColorSpace::ESrgb => Self::Rgb(Transfer::Srgb),
            ColorSpace::Sycc | ColorSpace::Ycbcr601 => Self::Ycbcr(Matrix::Bt601),
            ColorSpace::Ycbcr709 => Self::Ycbcr(Matrix::Bt709),
            ColorSpace::InvertedGray => Self::InvertedGray,
            ColorSpace::Romm => Self::Romm,
            ColorSpace::Cmy => Self::Cmy,
            ColorSpace::Cmyk => Self::Cmyk,
            ColorSpace::Ycck => Self::Ycck,
            ColorSpace::Lab => Self::Lab,
            ColorSpace::CinemaXyz => Self::CinemaXyz,
        }
    }

    pub fn of(format: Format, video: Matrix) -> Self {
        match format.model {
            Model::Gray => Self::Gray(format.transfer),
            Model::Rgb => Self::Rgb(format.transfer),
            Model::Ycbcr => Self::Ycbcr(Matrix::Bt601),
            Model::Video => Self::Ycbcr(video),
            Model::Hsv => Self::Hsv,
            Model::Lab => Self::Lab,
            Model::CinemaXyz => Self::CinemaXyz,
            Model::Cmyk => Self::Cmyk,
        }
    }

    pub fn lanes(self) -> usize {
        match self {
            Self::Gray(_) | Self::InvertedGray => 1,
            Self::Cmyk | Self::Ycck => 4,
            _ => 3,
        }
    }
}

/// Steps, and the space in which they leave the lanes.
#[derive(Clone, Debug)]
pub struct Route {
    pub steps: Vec<ColorStep>,
    pub space: Space,
}

impl Route {
    pub fn new(space: Space) -> Self {
        Self {
            steps: Vec::new(),
            space,
        }
    }

    pub fn add(&mut self, steps: impl IntoIterator<Item = ColorStep>, space: Space) {
        self.steps.extend(steps);
        self.space = space;
    }

    /// Turns Y'CbCr into RGB, and leaves any other space.
    pub fn leave_ycbcr(&mut self) {
        if let Space::Ycbcr(matrix) = self.space {
            self.add([from_ycbcr(matrix)], Space::Rgb(Transfer::Srgb));
        }
    }

    /// Goes to `target`. Grey stays in one lane where that is RGB.
    pub fn reach(&mut self, target: Space, luminance: Luminance) {
        use {ColorStep::*, Transfer::*};
        if self.space == target {
            return;
        }
        self.reach_light();
        match target {
            Space::Gray(transfer) => {
                if self.space.lanes() == 3 {
                    self.set_transfer(Linear);
                    self.add([Luminance(luminance.weights())], Space::Gray(Linear));
                }
                return self.set_transfer(transfer);
            }
            Space::Rgb(transfer) => return self.set_transfer(transfer),
            Space::Lab | Space::CinemaXyz => self.set_transfer(Linear),
            _ => self.set_transfer(Srgb),
        }
        self.spread();
        match target {
            Space::Ycbcr(matrix) => {
                let [kr, kg, kb] = matrix.weights();
                let cb = [-kr, -kg, 1.0 - kb].map(|weight| weight / (2.0 - 2.0 * kb));
                let cr = [1.0 - kr, -kg, -kb].map(|weight| weight / (2.0 - 2.0 * kr));
                // JPEG's users know BT.601's weights to six decimals, and take those for exact.
                let digits = if matrix == crate::Matrix::Bt601 {
                    1e6
                } else {
                    1e12
                };
                let round =
                    |row: [f64; 3]| row.map(|weight| ((weight * digits).round() / digits) as f32);
                self.add([ToYcbcr([[kr, kg, kb], cb, cr].map(round))], target);
            }
            Space::Hsv => self.add([ToHsv], target),
            Space::Lab => {
                let v = [
                    [0.0, 116.0, 0.0],
                    [500.0, -500.0, 0.0],
                    [0.0, 200.0, -200.0],
                ];
                let to_lab = mix(Matrix3d { v }, [-16.0, 0.0, 0.0]);
                self.add(
                    [mix(lab_to_srgb().inverse(), [0.0; 3]), LabRoot, to_lab],
                    target,
                );
            }
            Space::CinemaXyz => {
                self.add(
                    [mix(cinema_to_srgb().inverse(), [0.0; 3]), Power(5, 13)],
                    target,
                );
            }
            Space::Cmyk => self.add([Separate], target),
            _ => unreachable!("no format is in {target:?}"),
        }
    }

    /// Gives grey three lanes.
    pub fn spread(&mut self) {
        if let Space::Gray(transfer) = self.space {
            self.add([ColorStep::Spread], Space::Rgb(transfer));
        }
    }

    /// Goes to the nearest grey or RGB.
    fn reach_light(&mut self) {
        use {ColorStep::*, Space::Rgb, Transfer::*};
        let invert = |count| {
            (0..count).map(|lane| Scale {
                lane,
                scale: -1.0,
                offset: 1.0,
            })
        };
        match self.space {
            Space::Gray(_) | Rgb(_) => {}
            Space::Ycbcr(_) => self.leave_ycbcr(),
            Space::Hsv => self.add([FromHsv], Rgb(Srgb)),
            Space::InvertedGray => self.add(invert(1), Space::Gray(Srgb)),
            Space::Cmy => self.add(invert(3), Rgb(Srgb)),
            Space::Cmyk => self.add(invert(3).chain([Black]), Rgb(Srgb)),
            Space::Ycck => self.add([from_ycbcr(crate::Matrix::Bt601), Black], Rgb(Srgb)),
            Space::Romm => {
                let to_xyz = primaries([[0.7347, 0.2653], [0.1596, 0.8404], [0.0366, 0.0001]], D50);
                let to_srgb = mix(xyz_to_srgb(D50).mat_mul(to_xyz), [0.0; 3]);
                self.add([DecodeRomm, to_srgb], Rgb(Linear));
            }
            Space::CinemaXyz => {
                self.add([Power(13, 5), mix(cinema_to_srgb(), [0.0; 3])], Rgb(Linear))
            }
            Space::Lab => {
                let l = 1.0 / 116.0;
                let v = [[l, 1.0 / 500.0, 0.0], [l, 0.0, 0.0], [l, 0.0, -1.0 / 200.0]];
                let to_roots = mix(Matrix3d { v }, [16.0 * l; 3]);
                self.add(
                    [to_roots, LabCube(3), mix(lab_to_srgb(), [0.0; 3])],
                    Rgb(Linear),
                );
            }
        }
    }

    fn set_transfer(&mut self, transfer: Transfer) {
        let lanes = self.space.lanes();
        if let Space::Gray(now) | Space::Rgb(now) = &mut self.space
            && std::mem::replace(now, transfer) != transfer
        {
            self.steps.push(match transfer {
                Transfer::Srgb => ColorStep::EncodeSrgb(lanes),
                Transfer::Linear => ColorStep::DecodeSrgb(lanes),
            });
        }
    }
}

fn from_ycbcr(matrix: Matrix) -> ColorStep {
    ColorStep::FromYcbcr(matrix.inverse().map(|factor| factor as f32))
}

/// From X, Y and Z as fractions of white.
fn lab_to_srgb() -> Matrix3d {
    xyz_to_srgb(D50).mat_mul(diagonal(D50))
}

/// The top code is 52.37 cd/m², and white is 48. A film's own white point is kept.
fn cinema_to_srgb() -> Matrix3d {
    xyz_to_srgb(D65).mat_mul(diagonal([52.37 / 48.0; 3]))
}

/// The matrix from XYZ to linear sRGB that takes `white` to white, by Bradford's adaptation.
pub fn xyz_to_srgb(white: [f64; 3]) -> Matrix3d {
    let cones = Matrix3d {
        v: [
            [0.8951, 0.2664, -0.1614],
            [-0.7502, 1.7135, 0.0367],
            [0.0389, -0.0685, 1.0296],
        ],
    };
    let (from, to) = (apply(cones, white), apply(cones, D65));
    let gains = diagonal(array::from_fn(|c| to[c] / from[c]));
    let srgb = primaries([[0.64, 0.33], [0.30, 0.60], [0.15, 0.06]], D65);
    srgb.inverse()
        .mat_mul(cones.inverse())
        .mat_mul(gains)
        .mat_mul(cones)
}

/// The matrix from linear RGB with these chromaticities to XYZ.
fn primaries(xy: [[f64; 2]; 3], white: [f64; 3]) -> Matrix3d {
    let v = [
        xy.map(|[x, _]| x),
        xy.map(|[_, y]| y),
        xy.map(|[x, y]| 1.0 - x - y),
    ];
    let unscaled = Matrix3d { v };
    unscaled.mat_mul(diagonal(apply(unscaled.inverse(), white)))
}

/// The step to `matrix * v + offsets`.
pub fn mix(matrix: Matrix3d, offsets: [f64; 3]) -> ColorStep {
    ColorStep::Matrix(array::from_fn(|row| {
        let [a, b, c] = matrix.v[row];
        [a, b, c, offsets[row]].map(|factor| factor as f32)
    }))
}

/// The matrix that scales each channel.
pub fn diagonal([a, b, c]: [f64; 3]) -> Matrix3d {
    Matrix3d {
        v: [[a, 0.0, 0.0], [0.0, b, 0.0], [0.0, 0.0, c]],
    }
}

fn apply(matrix: Matrix3d, [x, y, z]: [f64; 3]) -> [f64; 3] {
    matrix.v.map(|[a, b, c]| a * x + b * y + c * z)
}
