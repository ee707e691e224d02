//! Every function on whole slices, with the instruction set chosen at run time.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::Simd;
use fearless_simd_macros::simd;

use crate::{F32s, Isa, Mode, Real, dispatch};

/// Applies this crate's functions to slices, element by element.
///
/// An operand is a slice, one value for all elements, or [`Operand::InPlace`]. If the slices differ
/// in length, nothing is written.
#[derive(Clone, Copy, Debug)]
pub struct Slices {
    /// By default, [`Isa::best`].
    pub isa: Isa,
    /// By default, [`Mode::IEEE`].
    pub mode: Mode,
}

impl Default for Slices {
    fn default() -> Self {
        Self {
            isa: Isa::best(),
            mode: Mode::IEEE,
        }
    }
}

/// An input of a function of [`Slices`]. Values and references to slices convert into it.
#[derive(Clone, Copy, Debug)]
pub enum Operand<'a, T = f32> {
    /// One value for each element of the output.
    Slice(&'a [T]),
    /// The same value for every element.
    Scalar(T),
    /// What the (first) output holds before the call.
    InPlace,
}

impl<'a, T, A: AsRef<[T]> + ?Sized> From<&'a A> for Operand<'a, T> {
    fn from(values: &'a A) -> Self {
        Self::Slice(values.as_ref())
    }
}

impl From<f32> for Operand<'_> {
    fn from(value: f32) -> Self {
        Self::Scalar(value)
    }
}

/// The slices given to one call differ in length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a slice has {actual} elements, but the output has {expected}")]
pub struct LengthMismatch {
    /// The length of the (first) output.
    pub expected: usize,
    /// The length of the first slice that differs from it.
    pub actual: usize,
}

/// A function from `N` operands to `M` results. Unlike a closure, it is generic over the lanes.
trait Kernel<const N: usize, const M: usize> {
    fn apply<R: Real>(operands: [R; N], mode: Mode) -> [R; M];
}

/// Runs what looks like a closure, from arrays of lanes `R` and a mode to arrays of lanes.
macro_rules! run {
    ($slices:expr, $operands:expr, $outputs:expr,
     |$lanes:tt: [R; $n:expr], $mode:pat_param| -> [R; $m:expr] $body:block) => {{
        struct This;
        impl Kernel<{ $n }, $m> for This {
            #[inline(always)]
            fn apply<R: Real>($lanes: [R; $n], $mode: Mode) -> [R; $m] $body
        }
        $slices.run::<This, { $n }, $m>($operands, $outputs)
    }};
}

/// Defines the methods whose operands and one result are all floats.
macro_rules! methods {
    ($($name:ident($($operand:ident),+ $(; $mode:ident)?);)*) => {$(
        #[doc = concat!("[`", stringify!($name), "`](crate::", stringify!($name), "()) of each element.")]
        pub fn $name<'a>(
            self,
            $($operand: impl Into<Operand<'a>>,)+
            out: &mut [f32],
        ) -> Result<(), LengthMismatch> {
            const N: usize = [$(stringify!($operand)),+].len();
            run!(self, [$($operand.into()),+], [out], |[$($operand),+]: [R; N], _mode| -> [R; 1] {
                $(let $mode = _mode;)?
                [crate::$name($($operand),+ $(, $mode)?)]
            })
        }
    )*};
}

impl Slices {
    methods! {
        fmod(x, y; mode);
        remainder(x, y; mode);
        div(x, y; mode);
        rcp(x; mode);
        sqrt(x; mode);
        fast_div(x, y);
        fast_rcp(x);
        fast_sqrt(x);
        mad(a, b, c);
        residual(a, b, c; mode);
    }

    /// [`remquo`](crate::remquo) of each element.
    pub fn remquo<'a>(
        self,
        x: impl Into<Operand<'a>>,
        y: impl Into<Operand<'a>>,
        out: &mut [f32],
        quotients: &mut [i32],
    ) -> Result<(), LengthMismatch> {
        let outputs = [out, cast_slice_mut(quotients)];
        run!(self, [x.into(), y.into()], outputs, |[x, y]: [R; 2],
                                                   mode|
         -> [R; 2] {
            let (rest, quotient) = crate::remquo(x, y, mode);
            [rest, R::from_bits(quotient)]
        })
    }

    /// [`exact_product`](crate::exact_product) of each element.
    pub fn exact_product<'a>(
        self,
        a: impl Into<Operand<'a>>,
        b: impl Into<Operand<'a>>,
        out: &mut [f32],
        errors: &mut [f32],
    ) -> Result<(), LengthMismatch> {
        run!(
            self,
            [a.into(), b.into()],
            [out, errors],
            |[a, b]: [R; 2], mode| -> [R; 2] {
                let (product, error) = crate::exact_product(a, b, mode);
                [product, error]
            }
        )
    }

    /// [`clz`](crate::clz) of each element.
    pub fn clz<'a>(
        self,
        x: impl Into<Operand<'a, u32>>,
        out: &mut [u32],
    ) -> Result<(), LengthMismatch> {
        let x = match x.into() {
            Operand::Slice(values) => Operand::Slice(cast_slice(values)),
            Operand::Scalar(value) => Operand::Scalar(f32::from_bits(value)),
            Operand::InPlace => Operand::InPlace,
        };
        run!(self, [x], [cast_slice_mut(out)], |[x]: [R; 1],
                                                _|
         -> [R; 1] {
            [R::from_bits(crate::clz(x.to_bits()))]
        })
    }

    #[inline(always)]
    fn run<K: Kernel<N, M>, const N: usize, const M: usize>(
        self,
        operands: [Operand; N],
        mut outputs: [&mut [f32]; M],
    ) -> Result<(), LengthMismatch> {
        let expected = outputs[0].len();
        let slices = operands.iter().filter_map(|operand| match operand {
            Operand::Slice(values) => Some(values.len()),
            _ => None,
        });
        let mut lengths = slices.chain(outputs.iter().map(|output| output.len()));
        if let Some(actual) = lengths.find(|&length| length != expected) {
            return Err(LengthMismatch { expected, actual });
        }

        let run_blocks = |operands: &[Operand; N], outputs: &mut [&mut [f32]; M]| dispatch!(self.isa, simd => blocks::<_, K, N, M>(simd, operands, outputs, self.mode));
        run_blocks(&operands, &mut outputs);

        // What is left goes through the same code, padded to a block.
        let (start, left) = (expected - expected % BLOCK, expected % BLOCK);
        if left > 0 {
            let padded = operands.map(|operand| {
                let mut block = [1.0; BLOCK];
                match operand {
                    Operand::Slice(values) => block[..left].copy_from_slice(&values[start..]),
                    Operand::Scalar(value) => block.fill(value),
                    Operand::InPlace => block[..left].copy_from_slice(&outputs[0][start..]),
                }
                block
            });
            let mut results = [[0.0; BLOCK]; M];
            run_blocks(
                &padded.each_ref().map(Operand::from),
                &mut results.each_mut().map(|block| &mut block[..]),
            );
            for (output, block) in outputs.iter_mut().zip(&results) {
                output[start..].copy_from_slice(&block[..left]);
            }
        }
        Ok(())
    }
}

/// Elements between two looks at the kinds of operand and the bounds: a multiple of every vector.
const BLOCK: usize = 32;

/// Keeps a block on the stack from straddling cache lines or pages.
#[repr(align(64))]
struct Aligned<T>(T);

/// Runs `K` on the whole blocks of slices of equal length.
#[inline(never)]
#[simd]
fn blocks<S: Simd, K: Kernel<N, M>, const N: usize, const M: usize>(
    simd: S,
    operands: &[Operand; N],
    outputs: &mut [&mut [f32]; M],
    mode: Mode,
) {
    // The default mode gets a loop that tests no switches.
    if mode == Mode::IEEE {
        each_block::<S, K, N, M>(simd, operands, outputs, Mode::IEEE);
    } else {
        each_block::<S, K, N, M>(simd, operands, outputs, mode);
    }
}

#[inline(always)]
fn each_block<S: Simd, K: Kernel<N, M>, const N: usize, const M: usize>(
    simd: S,
    operands: &[Operand; N],
    outputs: &mut [&mut [f32]; M],
    mode: Mode,
) {
    let (operands, outputs) = (*operands, outputs.each_mut());
    let mut outputs = outputs.map(|output| output.as_chunks_mut::<BLOCK>().0);
    let scalars = Aligned(operands.map(|operand| match operand {
        Operand::Scalar(value) => [value; BLOCK],
        _ => [0.0; BLOCK],
    }));
    // Results wait here until their block is read, which may be the output's own.
    let Aligned(results) = &mut Aligned([[0.0; BLOCK]; M]);
    for index in 0..outputs[0].len() {
        let mut sources = scalars.0.each_ref();
        for (source, operand) in sources.iter_mut().zip(&operands) {
            match operand {
                Operand::Slice(values) => *source = &values.as_chunks().0[index],
                Operand::InPlace => *source = &outputs[0][index],
                Operand::Scalar(_) => {}
            }
        }
        for vector in 0..BLOCK / F32s::<S>::LEN {
            let at = vector * F32s::<S>::LEN;
            let mut lanes = [F32s::new(simd, 0.0); N];
            for (lanes, source) in lanes.iter_mut().zip(&sources) {
                *lanes = F32s::load(simd, &source[at..]);
            }
            for (lanes, block) in K::apply(lanes, mode).iter().zip(&mut *results) {
                lanes.store(&mut block[at..]);
            }
        }
        for (output, block) in outputs.iter_mut().zip(&*results) {
            output[index] = *block;
        }
    }
}
