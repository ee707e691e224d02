//! The functions of `wavelane-math` in CubeCL kernels, yours included: see the example `own_kernel`.

mod traced;

use std::sync::Arc;

use cubecl::prelude::*;
use wavelane_math::{Mode, Real};

pub use self::traced::{Traced, trace};
use super::buffers::{get, set};
use crate::math::{BUFFER, Function, IN_PLACE, THREADS};

/// The results of a function. Operands that it lacks are ignored, and integers go as bit patterns.
///
/// The fourth argument must be a 0 that the compiler cannot see, such as an argument of the kernel.
pub fn evaluate(a: f32, b: f32, c: f32, _zero: u32, function: Function, mode: Mode) -> (f32, f32) {
    apply([a, b, c], function, mode).into()
}

/// What CubeCL calls in place of [`evaluate()`].
pub mod evaluate {
    use super::*;

    /// Adds the function's operations to a kernel.
    pub fn expand(
        scope: &Scope,
        a: NativeExpand<f32>,
        b: NativeExpand<f32>,
        c: NativeExpand<f32>,
        zero: NativeExpand<u32>,
        function: Function,
        mode: Mode,
    ) -> (NativeExpand<f32>, NativeExpand<f32>) {
        trace(scope, [a, b, c], zero, |operands| {
            apply(operands, function, mode)
        })
        .into()
    }
}

fn apply<R: Real>([a, b, c]: [R; 3], function: Function, mode: Mode) -> [R; 2] {
    use wavelane_math as math;
    let only = match function {
        Function::Fmod => math::fmod(a, b, mode),
        Function::Remainder => math::remainder(a, b, mode),
        Function::Div => math::div(a, b, mode),
        Function::Rcp => math::rcp(a, mode),
        Function::Sqrt => math::sqrt(a, mode),
        Function::FastDiv => math::fast_div(a, b),
        Function::FastRcp => math::fast_rcp(a),
        Function::FastSqrt => math::fast_sqrt(a),
        Function::Mad => math::mad(a, b, c),
        Function::Residual => math::residual(a, b, c, mode),
        Function::Clz => R::from_bits(math::clz(a.to_bits())),
        Function::ExactProduct => return math::exact_product(a, b, mode).into(),
        Function::Remquo => {
            let (rest, quotient) = math::remquo(a, b, mode);
            return [rest, R::from_bits(quotient)];
        }
    };
    [only; 2]
}

#[cube]
fn operand(buffer: &[u32], out: &[u32], at: u32, kind: u32, scalar: u32) -> f32 {
    let mut bits = scalar;
    if kind == BUFFER {
        bits = get(buffer, at);
    } else if kind == IN_PLACE {
        bits = get(out, at);
    }
    f32::reinterpret(bits)
}

/// The arguments are those of a `MathCall`.
#[cube]
fn elements(
    x: &[u32],
    y: &[u32],
    z: &[u32],
    out: &mut [u32],
    second_out: &mut [u32],
    scalars: &Sequence<u32>,
) {
    let at = CUBE_POS as u32 * THREADS + UNIT_POS;
    if at < scalars[0usize] {
        let a = operand(x, &*out, at, scalars[4usize], scalars[7usize]);
        let b = operand(y, &*out, at, scalars[5usize], scalars[8usize]);
        let c = operand(z, &*out, at, scalars[6usize], scalars[9usize]);
        #[unroll]
        for code in 0usize..comptime!(2 * Function::ALL.len()) {
            if scalars[2usize] == code as u32 {
                let mode = comptime!(Mode {
                    flush_to_zero: code % 2 == 1,
                    ..Mode::IEEE
                });
                let (first, second) = evaluate(
                    a,
                    b,
                    c,
                    scalars[1usize],
                    comptime!(Function::ALL[code / 2]),
                    mode,
                );
                set(out, at, u32::reinterpret(first));
                if scalars[3usize] > 1 {
                    set(second_out, at, u32::reinterpret(second));
                }
            }
        }
    }
}

/// The kernel behind [`DeviceMath`](crate::DeviceMath), for a device with these properties.
pub struct MathProgram(pub Arc<DeviceProperties>);

impl MathProgram {
    pub(crate) fn settings() -> KernelSettings {
        super::settings("math", THREADS)
    }
}

impl KernelMetadata for MathProgram {
    fn id(&self) -> KernelId {
        super::id::<Self>(Self::settings())
    }

    fn address_type(&self) -> ElemType {
        AddressType::U32.unsigned_type()
    }
}

impl CubeKernel for MathProgram {
    fn define(&self) -> KernelDefinition {
        let mut builder = super::builder(Self::settings(), &self.0);
        let buffer = BufferCompilationArg { inplace: None };
        let [x, y, z, mut out, mut second] =
            [(); 5].map(|()| <[u32] as LaunchArg>::expand(&buffer, &mut builder));
        let mut scalars = Sequence::<u32>::__expand_new(&builder.scope);
        for _ in 0..10 {
            let scalar = <u32 as LaunchArg>::expand(&(), &mut builder);
            scalars.__expand_push_method(&builder.scope, scalar);
        }
        elements::expand(&builder.scope, &x, &y, &z, &mut out, &mut second, &scalars);
        builder.build()
    }
}
