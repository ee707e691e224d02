//! A [`Float`] that records its operations.

use std::{
    array,
    marker::PhantomData,
    ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub},
};

use wavelane_math::{Bits, Lanes, Mode, Real, Rounding, cores};
use wavelane_pixel::formula::Float;

use super::{Id, Node, Op, TABLES, Tape};

const SIGN: u32 = 1 << 31;

/// An `f32`, `u32` or `bool` of a kernel that is being written.
pub struct Traced<'a, T> {
    tape: &'a Tape,
    pub(crate) id: Id,
    kind: PhantomData<T>,
}

pub type Word<'a> = Traced<'a, u32>;
pub type Mask<'a> = Traced<'a, bool>;

impl<T> Copy for Traced<'_, T> {}

impl<T> Clone for Traced<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, T> Traced<'a, T> {
    pub(super) fn new(tape: &'a Tape, id: Id) -> Self {
        Self {
            tape,
            id,
            kind: PhantomData,
        }
    }

    fn with<R>(self, op: Op, second: Id, third: Id) -> Traced<'a, R> {
        self.tape.add(Node::Compute(op, [self.id, second, third]))
    }

    pub(crate) fn binary<R>(self, op: Op, other: Self) -> Traced<'a, R> {
        self.with(op, other.id, other.id)
    }

    fn unary<R>(self, op: Op) -> Traced<'a, R> {
        self.binary(op, self)
    }

    pub(crate) fn by(self, op: Op, literal: u32) -> Self {
        self.binary(op, self.tape.literal(literal).cast())
    }

    fn cast<R>(self) -> Traced<'a, R> {
        Traced::new(self.tape, self.id)
    }
}

macro_rules! operators {
    ($($type:ty: $operator:ident $method:ident $op:ident,)*) => {$(
        impl $operator for Traced<'_, $type> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.binary(Op::$op, other)
            }
        }
    )*};
}
operators! {
    f32: Add add FloatAdd, f32: Sub sub FloatSub, f32: Mul mul FloatMul,
    u32: Add add Add, u32: Sub sub Sub, u32: Mul mul Mul, u32: Div div Div,
    u32: BitAnd bitand And, u32: BitOr bitor Or, u32: BitXor bitxor Xor,
    bool: BitAnd bitand Both, bool: BitOr bitor Either,
}

/// Each takes a literal, and is skipped for the one that changes nothing.
macro_rules! with_literals {
    ($($operator:ident $method:ident $op:ident $neutral:expr,)*) => {$(
        impl $operator<u32> for Word<'_> {
            type Output = Self;

            fn $method(self, literal: u32) -> Self {
                if literal == $neutral { self } else { self.by(Op::$op, literal) }
            }
        }
    )*};
}
with_literals! {
    Shl shl Shl 0, Shr shr Shr 0, Add add Add 0, Mul mul Mul 1, Div div Div 1,
    BitAnd bitand And u32::MAX,
}

impl Neg for Traced<'_, f32> {
    type Output = Self;

    fn neg(self) -> Self {
        self.by(Op::Xor, SIGN)
    }
}

impl Not for Mask<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Op::Not)
    }
}

macro_rules! lanes {
    ($type:ty, $less:ident, $equal:ident) => {
        impl<'a> Lanes for Traced<'a, $type> {
            type Element = $type;
            type Mask = Mask<'a>;

            fn splat(self, value: $type) -> Self {
                self.tape.constant(bytemuck::cast(value)).cast()
            }
            fn less(self, other: Self) -> Mask<'a> {
                self.binary(Op::$less, other)
            }
            fn equals(self, other: Self) -> Mask<'a> {
                self.binary(Op::$equal, other)
            }
            fn select(mask: Mask<'a>, yes: Self, no: Self) -> Self {
                let is_rare = mask.tape.rare_masks.borrow().contains(&mask.id);
                mask.with(if is_rare { Op::Rarely } else { Op::Select }, yes.id, no.id)
            }
        }
    };
}
lanes!(u32, Less, Equal);
lanes!(f32, FloatLess, FloatEqual);

impl Bits for Word<'_> {
    fn wrapping_add(self, other: Self) -> Self {
        self + other
    }
    fn wrapping_sub(self, other: Self) -> Self {
        self - other
    }
    fn leading_zeros(self) -> Self {
        self.unary(Op::LeadingZeros)
    }
}

impl<'a> Real for Traced<'a, f32> {
    type Bits = Word<'a>;

    fn to_bits(self) -> Word<'a> {
        self.cast()
    }
    fn from_bits(bits: Word<'a>) -> Self {
        bits.cast()
    }
    fn to_int(self) -> Word<'a> {
        self.unary(Op::ToInt)
    }
    fn from_int(int: Word<'a>) -> Self {
        int.unary(Op::FromInt)
    }
    fn round_ties_even(self) -> Self {
        if self.tape.is_ieee {
            return self.unary(Op::Round);
        }
        // Vulkan's `round` leaves ties to the device. From 2^23 on, floats are whole.
        let (size, limit) = (Real::abs(self), self.splat(8_388_608.0));
        let whole = Self::select(size.less(limit), size + limit - limit, size);
        (whole.to_bits() | self.to_bits() & SIGN).cast()
    }
    fn floor(self) -> Self {
        self.unary(Op::Floor)
    }
    fn fma(self, b: Self, c: Self) -> Self {
        self.with(Op::Fma, b.id, c.id)
    }
    fn mad(self, b: Self, c: Self) -> Self {
        self.fma(b, c)
    }
    fn rcp_estimate(self) -> Self {
        self.unary(Op::Reciprocal)
    }
    fn sqrt_estimate(self) -> Self {
        self.unary(Op::Root)
    }
    fn ieee_div(self, divisor: Self, mode: Mode) -> Self {
        match self.tape.is_ieee {
            true => self.binary(Op::Quotient, divisor),
            false => cores::div(self, divisor, mode),
        }
    }
    fn ieee_sqrt(self, mode: Mode) -> Self {
        match self.tape.is_ieee {
            true => self.unary(Op::Root),
            false => cores::sqrt(self, mode),
        }
    }

    /// Each round takes off a multiple of the divisor times a power of two. Nothing is taken apart
    /// first, as it must be for the divisors at the ends of the range.
    fn divide_whole(self, divisor: Self, rounding: Rounding, mode: Mode) -> (Self, Word<'a>) {
        // A digit is short enough for the reciprocal's error, and no remainder is flushed to zero.
        let (digit_bits, least) = match self.tape.is_ieee {
            true => (20u32, f32::MIN_POSITIVE),
            false => (19, 1e-30),
        };
        // A sum with it is whole, and has the digit in its low bits.
        let rounder = self.splat(12_582_912.0);
        let fraction = divisor.to_bits() & 0x7F_FFFF;
        let [rest, sum] = Self::repeat(254u32.div_ceil(digit_bits) + 1, [self; 2], |[rest, _]| {
            let scaled =
                (rest.to_bits() & 0x7F80_0000 | fraction) + (digit_bits << 23).wrapping_neg();
            let mut multiple: Self = scaled.binary(Op::SignedMax, divisor.to_bits());
            let more = !multiple.to_bits().equals(divisor.to_bits());
            // Only then does the quotient matter. All digits but the last leave its low bits alone.
            if rounding == Rounding::Nearest {
                multiple = Self::select(
                    more,
                    multiple.at_least(divisor * self.splat(128.0)),
                    divisor,
                );
            }
            let sum = rest.fma(multiple.rcp_estimate(), rounder);
            ([(rounder - sum).fma(multiple, rest), sum], more)
        });
        // A lesser dividend has bits that the difference might not hold.
        let is_less = self.less(divisor);
        let n = Word::select(is_less, self.tape.literal(0), sum.to_bits());
        let (rest, n) = cores::settle(Self::select(is_less, self, rest), n, divisor, rounding);
        let is_extreme =
            divisor.less(self.splat(least)) | self.splat(4e37).less(divisor) & !is_less;
        let (long_rest, long_n) = cores::long_division(self, divisor, rounding, mode);
        (
            is_extreme.with(Op::Rarely, long_rest.id, rest.id),
            is_extreme.with(Op::Rarely, long_n.id, n.id),
        )
    }

    fn repeat<const N: usize>(
        rounds: u32,
        first: [Self; N],
        step: impl Fn([Self; N]) -> ([Self; N], Mask<'a>),
    ) -> [Self; N] {
        let Some(tape) = first.first().filter(|_| rounds > 0).map(|value| value.tape) else {
            return first;
        };
        let fresh = || Node::Variable(tape.nodes.borrow().len());
        let variables = first.map(|_| tape.add(fresh()));
        let (next, more) = step(variables);
        let state = (0..N).map(|index| [variables, first, next].map(|it| it[index].id));
        let repeat = Node::Repeat {
            rounds,
            state: state.collect(),
            more: more.id,
        };
        let results = tape.results(repeat, N);
        array::from_fn(|index| results[index])
    }
}

impl<'a> Float for Traced<'a, f32> {
    /// Whatever this guards is traced, and the selections by this mask become branches.
    fn any(mask: Mask<'a>) -> bool {
        let node = mask.tape.nodes.borrow()[mask.id].clone();
        if let Node::Compute(Op::Either, [a, b, _]) = node {
            for id in [a, b] {
                Self::any(Mask::new(mask.tape, id));
            }
        }
        mask.tape.rare_masks.borrow_mut().insert(mask.id);
        true
    }

    fn limit(self, top: f32) -> Self {
        self.binary(Op::Limit, self.splat(top))
    }

    fn gather<const N: usize>(table: &[[f32; N]], index: Word<'a>) -> [Self; N] {
        let (tape, index) = (index.tape, index.by(Op::Min, table.len() as u32 - 1));
        let at = Word::new(tape, tape.table.get()) + index * (4 * N as u32);
        array::from_fn(|word| tape.load(TABLES, at + 4 * word as u32, 4)[0].cast())
    }
}
