//! Traces a recipe's steps, from each sample of the result back to those that it needs.

use std::{
    array,
    cell::RefCell,
    collections::HashMap,
    ops::{Add, Mul, Shr, Sub},
};

use wavelane_math::{Lanes, Real};
use wavelane_pixel::{
    Converter, Siting,
    formula::fixed::{FixedPoint, Int},
    step::{LANES, Plan, Resample, Row, Step},
};

use super::{Recipe, table_of};
use crate::trace::{Mask, Op, Tape, Traced, Word};

type Float<'a> = Traced<'a, f32>;

/// A pixel, counted from a thread's first. That one's column and row are even where it matters.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pixel {
    pub x: i32,
    pub y: u32,
}

impl Pixel {
    fn across(self, distance: i32) -> Self {
        Self {
            x: self.x + distance,
            ..self
        }
    }

    /// The two pixels whose chroma it takes the mean of. Unless it lies between them, they are one.
    fn chroma_sites(self, siting: Siting) -> [Self; 2] {
        let odd = self.x & 1;
        [-odd, if siting == Siting::Left { odd } else { -odd }].map(|it| self.across(it))
    }
}

/// The bits of an input's sample for a pixel.
type Read<'a> = &'a dyn Fn(usize, Pixel) -> Word<'a>;

pub struct Steps<'a> {
    tape: &'a Tape,
    recipe: &'a Recipe<'a>,
    /// Each plan, and the place of the table of each of its steps.
    plans: Vec<(&'a Plan, Vec<Word<'a>>)>,
    has_second_row: Mask<'a>,
    read: Read<'a>,
    /// The lanes after a colour step of a plan.
    colors: RefCell<HashMap<(usize, usize, Pixel), [Float<'a>; LANES]>>,
}

impl<'a> Steps<'a> {
    pub fn new(
        tape: &'a Tape,
        recipe: &'a Recipe<'a>,
        mut table: Word<'a>,
        has_second_row: Mask<'a>,
        read: Read<'a>,
    ) -> Self {
        let mut next_table = |step| {
            let place = table;
            table = table + 4 * table_of(step).len() as u32;
            place
        };
        let plans = recipe
            .plans()
            .map(|plan| (plan, plan.steps.iter().map(&mut next_table).collect()));
        Self {
            tape,
            recipe,
            plans: plans.collect(),
            has_second_row,
            read,
            colors: RefCell::default(),
        }
    }

    /// The bits of a channel of the result.
    pub fn output(&self, channel: usize, pixel: Pixel) -> Word<'a> {
        let converter = self.recipe.converter;
        let fixed = converter.and_then(|converter| self.in_fixed_point(converter, channel, pixel));
        fixed.unwrap_or_else(|| self.channel(self.plans.len() - 1, channel, pixel))
    }

    fn channel(&self, plan: usize, channel: usize, pixel: Pixel) -> Word<'a> {
        let Plan {
            steps, channels, ..
        } = self.plans[plan].0;
        self.row(plan, steps.len(), channels[channel], pixel)
    }

    /// A channel of the converter's first format.
    fn source(&self, channel: usize, pixel: Pixel) -> Word<'a> {
        match self.recipe.first {
            Some(_) => self.channel(0, channel, pixel),
            None => (self.read)(channel, pixel),
        }
    }

    /// What a row of a plan holds for a pixel once `done` steps have run.
    fn row(&self, plan: usize, done: usize, row: Row, pixel: Pixel) -> Word<'a> {
        let (own, tables) = &self.plans[plan];
        let (wanted, last) = match (row, done.checked_sub(1)) {
            (Row::Input(input), _) if plan == 0 && self.recipe.first.is_some() => {
                return (self.read)(input, pixel);
            }
            (Row::Input(input), _) => return self.source(own.inputs[input].into(), pixel),
            (Row::Scratch(wanted), Some(last)) => (wanted, last),
            // A lane that no step reads.
            (Row::Scratch(_), None) => return self.tape.literal(0),
        };
        let before = |row| self.row(plan, last, row, pixel);
        let float = |row, pixel| Float::from_bits(self.row(plan, last, Row::Scratch(row), pixel));
        let mean = |a: Float<'a>, b| (a + b) * a.splat(0.5);
        let value = match own.steps[last] {
            Step::Extend {
                input,
                depth,
                to,
                bytes,
            } if to == wanted => {
                let bits = before(Row::Input(input));
                let [sign, mask] = [
                    depth.min().unsigned_abs() as u32,
                    u32::MAX >> (32 - depth.bits),
                ]
                .map(|it| bits.splat(it));
                return (((bits ^ sign) & mask) - sign) & u32::MAX >> (32 - 8 * bytes);
            }
            Step::LookUp {
                input,
                ref table,
                to,
            } if to == wanted => {
                let index = before(Row::Input(input));
                let index = index.at_most(index.splat(table.len as u32 - 1));
                return self
                    .tape
                    .load(crate::trace::TABLES, tables[last] + index * 4, 4)[0];
            }
            Step::Fill { bits, to, .. } if to == wanted => return self.tape.literal(bits),
            Step::Store { from, how, to, .. } if to == wanted => {
                return how.apply(float(from, pixel));
            }
            Step::Load { from, how, to, .. } if to == wanted => how.apply(before(from)),
            Step::Color(ref step) if wanted < LANES => {
                let known = self.colors.borrow().get(&(plan, last, pixel)).copied();
                known.unwrap_or_else(|| {
                    let mut lanes = array::from_fn(|lane| float(lane, pixel));
                    self.tape.use_table(tables[last]);
                    step.apply(&mut lanes);
                    self.colors.borrow_mut().insert((plan, last, pixel), lanes);
                    lanes
                })[wanted]
            }
            Step::Resample(Resample::Enlarge { from, to, siting }) if to == wanted => {
                match pixel.chroma_sites(siting) {
                    [left, right] if left == right => float(from, left),
                    [left, right] => mean(float(from, left), float(from, right)),
                }
            }
            Step::Resample(Resample::Blend { row, .. }) if row == wanted => {
                let [top, bottom] = [0, 1].map(|y| float(row, Pixel { y, ..pixel }));
                Float::select(self.has_second_row, mean(bottom, top), top)
            }
            Step::Resample(Resample::Shrink { lane, to, siting }) if to == wanted => {
                let [even, odd] = [0, 1].map(|it| float(lane, pixel.across(it)));
                match siting {
                    Siting::Left => {
                        (float(lane, pixel.across(-1)) + odd + (even + even)) * even.splat(0.25)
                    }
                    Siting::Center => mean(even, odd),
                }
            }
            _ => return before(row),
        };
        value.to_bits()
    }

    /// A channel that the converter makes in integers, if it does.
    fn in_fixed_point(
        &self,
        converter: &Converter,
        channel: usize,
        pixel: Pixel,
    ) -> Option<Word<'a>> {
        let fixed = converter.fixed_point()?;
        let siting = converter.plan().steps.iter().find_map(|step| match *step {
            Step::Resample(Resample::Enlarge { siting, .. } | Resample::Shrink { siting, .. }) => {
                Some(siting)
            }
            _ => None,
        })?;
        let sum = |channel, pixels: &[Pixel]| {
            let samples = pixels.iter().map(|&pixel| self.source(channel, pixel));
            Signed(samples.reduce(Add::add).expect("there are pixels"))
        };
        let made = converter.shapes()[1]
            .iter()
            .flat_map(|shape| &shape.channels)
            .nth(channel);
        let value = match (fixed, *made?) {
            (FixedPoint::ToYuv(factors), 0) => factors.luma([0, 1, 2].map(|it| sum(it, &[pixel]))),
            (FixedPoint::ToYuv(factors), made) => {
                let column = |channel, x| {
                    sum(
                        channel,
                        &[0, 1].map(|y| Pixel {
                            y,
                            ..pixel.across(x)
                        }),
                    )
                };
                let weighed = [0, 1, 2].map(|channel| {
                    let pair = column(channel, 0) + column(channel, 1);
                    match siting {
                        Siting::Left => pair + column(channel, 0) + column(channel, -1),
                        Siting::Center => pair + pair,
                    }
                });
                factors.chroma(weighed)[made - 1]
            }
            (FixedPoint::FromYuv(factors), made) => {
                let chroma = [1, 2].map(|it| sum(it, &pixel.chroma_sites(siting)));
                *factors.rgb(sum(0, &[pixel]), chroma).get(made)?
            }
        };
        Some(value.0)
    }
}

/// A word in two's complement.
#[derive(Clone, Copy)]
struct Signed<'a>(Word<'a>);

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Signed<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul);

impl Shr<u32> for Signed<'_> {
    type Output = Self;

    fn shr(self, count: u32) -> Self {
        Self(self.0.by(Op::SignedShr, count))
    }
}

impl Int for Signed<'_> {
    fn splat(self, value: i32) -> Self {
        Self(self.0.splat(value as u32))
    }

    fn byte(self) -> Self {
        Self(self.0.by(Op::SignedMax, 0).by(Op::Min, 255))
    }
}
