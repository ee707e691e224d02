//! A [`Real`] that records its operations, so that generic code becomes part of a kernel.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    marker::PhantomData,
    ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg, Not, Shl, Shr, Sub},
};

use cubecl::{frontend::branch, prelude::*};
use wavelane_math::{Bits, Lanes, Real};

const SIGN: u32 = 1 << 31;

/// An operation on up to three 32-bit patterns. Truth is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[rustfmt::skip]
enum Op {
    Hide, Select, And, Or, Xor, Shl, Shr, Add, Sub, Less, Equal, LeadingZeros, ToInt, FromInt,
    FloatAdd, FloatSub, FloatMul, FloatLess, FloatEqual, Fma, Floor, Reciprocal, Root,
}

#[cube]
fn float(bits: u32) -> f32 {
    f32::reinterpret(bits)
}

#[cube]
fn pattern(value: f32) -> u32 {
    u32::reinterpret(value)
}

#[cube]
fn compute(a: u32, b: u32, c: u32, zero: u32, #[comptime] op: Op) -> u32 {
    // CubeCL and drivers fuse and reorder float operations, unless `zero` hides their results.
    match op {
        Op::Hide => a ^ zero,
        Op::Select => select(a != 0, b, c),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a << b,
        Op::Shr => a >> b,
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Less => u32::cast_from(a < b),
        Op::Equal => u32::cast_from(a == b),
        Op::LeadingZeros => a.leading_zeros(),
        Op::ToInt => u32::cast_from(i32::cast_from(float(a))),
        Op::FromInt => pattern(f32::cast_from(a as i32)),
        Op::FloatAdd => pattern(float(a) + float(b)) ^ zero,
        Op::FloatSub => pattern(float(a) - float(b)) ^ zero,
        Op::FloatMul => pattern(float(a) * float(b)) ^ zero,
        Op::FloatLess => u32::cast_from(float(a) < float(b)),
        Op::FloatEqual => u32::cast_from(float(a) == float(b)),
        Op::Fma => pattern(fma(float(a), float(b), float(c))) ^ zero,
        Op::Floor => pattern(float(a).floor()),
        Op::Reciprocal => pattern(1.0f32 / float(a)) ^ zero,
        Op::Root => pattern(float(a).sqrt()) ^ zero,
    }
}

enum Step {
    Constant(usize, u32),
    Compute(usize, Op, [usize; 3]),
    /// Each of `state` has its number, and those of its first and its next value.
    Repeat {
        rounds: u32,
        state: Vec<[usize; 3]>,
        body: Vec<Step>,
        more: usize,
    },
}

#[derive(Default)]
struct Tape {
    steps: RefCell<Vec<Step>>,
    values: Cell<usize>,
}

impl Tape {
    fn value<T>(&self) -> Traced<'_, T> {
        Traced {
            tape: self,
            number: self.values.replace(self.values.get() + 1),
            kind: PhantomData,
        }
    }
}

/// An `f32`, `u32` or `bool` of a kernel that is being written.
#[derive(Clone, Copy)]
pub struct Traced<'a, T> {
    tape: &'a Tape,
    number: usize,
    kind: PhantomData<T>,
}

impl<'a, T> Traced<'a, T> {
    fn constant(&self, bits: u32) -> Traced<'a, u32> {
        let value = self.tape.value();
        self.tape
            .steps
            .borrow_mut()
            .push(Step::Constant(value.number, bits));
        value
    }

    fn with<R>(&self, op: Op, second: usize, third: usize) -> Traced<'a, R> {
        let value = self.tape.value();
        self.tape.steps.borrow_mut().push(Step::Compute(
            value.number,
            op,
            [self.number, second, third],
        ));
        value
    }

    fn binary<R>(&self, op: Op, other: Self) -> Traced<'a, R> {
        self.with(op, other.number, other.number)
    }

    fn unary<R>(&self, op: Op) -> Traced<'a, R> {
        self.with(op, self.number, self.number)
    }

    fn cast<R>(&self) -> Traced<'a, R> {
        Traced {
            tape: self.tape,
            number: self.number,
            kind: PhantomData,
        }
    }
}

/// Adds the operations of `function` to a kernel. `zero` must be a 0 that the compiler cannot see.
pub fn trace<const N: usize, const M: usize>(
    scope: &Scope,
    operands: [NativeExpand<f32>; N],
    zero: NativeExpand<u32>,
    function: impl for<'a> FnOnce([Traced<'a, f32>; N]) -> [Traced<'a, f32>; M],
) -> [NativeExpand<f32>; M] {
    let tape = Tape::default();
    let results = function([(); N].map(|()| tape.value()));
    let mut values = operands
        .into_iter()
        .map(|operand| pattern::expand(scope, operand))
        .enumerate()
        .collect();
    emit(scope, &tape.steps.borrow(), zero, &mut values);
    results.map(|result| float::expand(scope, values[&result.number]))
}

fn emit(
    scope: &Scope,
    steps: &[Step],
    zero: NativeExpand<u32>,
    values: &mut HashMap<usize, NativeExpand<u32>>,
) {
    for step in steps {
        match step {
            &Step::Constant(number, bits) => {
                values.insert(number, bits.into_expand(scope));
            }
            &Step::Compute(number, op, [a, b, c]) => {
                values.insert(
                    number,
                    compute::expand(scope, values[&a], values[&b], values[&c], zero, op),
                );
            }
            Step::Repeat {
                rounds,
                state,
                body,
                more,
            } => {
                let mut slots = new_slots::expand(scope, state.len() + 1);
                write::expand(scope, &mut slots, state.len(), (*rounds).into_expand(scope));
                for (slot, [_, first, _]) in state.iter().enumerate() {
                    write::expand(scope, &mut slots, slot, values[first]);
                }
                branch::loop_expand(scope, |scope| {
                    for (slot, &[number, ..]) in state.iter().enumerate() {
                        values.insert(number, read::expand(scope, &slots, slot));
                    }
                    emit(scope, body, zero, values);
                    for (slot, [.., next]) in state.iter().enumerate() {
                        write::expand(scope, &mut slots, slot, values[next]);
                    }
                    let is_done = count_round::expand(scope, &mut slots, state.len(), values[more]);
                    branch::if_expand(scope, is_done, branch::break_expand);
                });
                for (slot, &[number, ..]) in state.iter().enumerate() {
                    values.insert(number, read::expand(scope, &slots, slot));
                }
            }
        }
    }
}

#[cube]
fn new_slots(#[comptime] count: usize) -> Array<u32> {
    Array::<u32>::new(count)
}

#[cube]
fn read(slots: &Array<u32>, #[comptime] slot: usize) -> u32 {
    slots[slot]
}

#[cube]
fn write(slots: &mut Array<u32>, #[comptime] slot: usize, value: u32) {
    slots[slot] = value;
}

/// Gives whether a loop is done.
#[cube]
fn count_round(slots: &mut Array<u32>, #[comptime] slot: usize, more: u32) -> bool {
    let left: u32 = slots[slot] - 1u32;
    slots[slot] = left;
    left.min(more) == 0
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
    u32: BitAnd bitand And, u32: BitOr bitor Or, u32: BitXor bitxor Xor,
    bool: BitAnd bitand And, bool: BitOr bitor Or,
}

impl Neg for Traced<'_, f32> {
    type Output = Self;

    fn neg(self) -> Self {
        self.binary(Op::Xor, self.constant(SIGN).cast())
    }
}

impl Not for Traced<'_, bool> {
    type Output = Self;

    fn not(self) -> Self {
        self.binary(Op::Xor, self.constant(1).cast())
    }
}

impl Shl<u32> for Traced<'_, u32> {
    type Output = Self;

    fn shl(self, count: u32) -> Self {
        self.binary(Op::Shl, self.constant(count))
    }
}

impl Shr<u32> for Traced<'_, u32> {
    type Output = Self;

    fn shr(self, count: u32) -> Self {
        self.binary(Op::Shr, self.constant(count))
    }
}

macro_rules! lanes {
    ($type:ty, $less:ident, $equal:ident, |$this:ident, $value:ident| $splat:expr) => {
        impl<'a> Lanes for Traced<'a, $type> {
            type Element = $type;
            type Mask = Traced<'a, bool>;

            fn splat(self, $value: $type) -> Self {
                let $this = self;
                $splat
            }
            fn less(self, other: Self) -> Self::Mask {
                self.binary(Op::$less, other)
            }
            fn equals(self, other: Self) -> Self::Mask {
                self.binary(Op::$equal, other)
            }
            fn select(mask: Self::Mask, yes: Self, no: Self) -> Self {
                mask.with(Op::Select, yes.number, no.number)
            }
        }
    };
}
lanes!(u32, Less, Equal, |this, value| this.constant(value));
// Compilers fold `x * 0` and `x + 0`.
lanes!(f32, FloatLess, FloatEqual, |this, value| this
    .constant(value.to_bits())
    .unary(Op::Hide));

impl Bits for Traced<'_, u32> {
    fn wrapping_add(self, other: Self) -> Self {
        self.binary(Op::Add, other)
    }
    fn wrapping_sub(self, other: Self) -> Self {
        self.binary(Op::Sub, other)
    }
    fn leading_zeros(self) -> Self {
        self.unary(Op::LeadingZeros)
    }
}

impl<'a> Real for Traced<'a, f32> {
    type Bits = Traced<'a, u32>;

    fn to_bits(self) -> Self::Bits {
        self.cast()
    }
    fn from_bits(bits: Self::Bits) -> Self {
        bits.cast()
    }
    fn to_int(self) -> Self::Bits {
        self.unary(Op::ToInt)
    }
    fn from_int(int: Self::Bits) -> Self {
        int.unary(Op::FromInt)
    }
    fn round_ties_even(self) -> Self {
        // Vulkan's `round` leaves ties to the device. From 2^23 on, floats are whole.
        let (size, limit) = (Real::abs(self), self.splat(8_388_608.0));
        let whole = Self::select(size.less(limit), size + limit - limit, size);
        (whole.to_bits() | self.to_bits() & self.constant(SIGN)).cast()
    }
    fn floor(self) -> Self {
        self.unary(Op::Floor)
    }
    fn fma(self, b: Self, c: Self) -> Self {
        self.with(Op::Fma, b.number, c.number)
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

    fn repeat<const N: usize>(
        rounds: u32,
        first: [Self; N],
        step: impl Fn([Self; N]) -> ([Self; N], Self::Mask),
    ) -> [Self; N] {
        let Some(tape) = first.first().filter(|_| rounds > 0).map(|value| value.tape) else {
            return first;
        };
        let (values, before) = (first.map(|_| tape.value()), tape.steps.take());
        let (next, more) = step(values);
        let body = tape.steps.replace(before);
        let state = (0..N)
            .map(|index| [values, first, next].map(|it| it[index].number))
            .collect();
        tape.steps.borrow_mut().push(Step::Repeat {
            rounds,
            state,
            body,
            more: more.number,
        });
        values
    }
}
