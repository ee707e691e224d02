//! The functions of `wavelane-math` in CubeCL kernels, yours included: see the example `own_kernel`.

use cubecl::prelude::*;
use wavelane_math::Mode;

use super::traced::{Writer, compute, float, pattern};
use crate::{
    math::{Function, apply},
    trace::{Node, Op, Tape, schedule},
};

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
        let tape = Tape::new(false, 3);
        let operands = [0, 1, 2].map(|index| tape.add::<f32>(Node::Argument(index)));
        let results = apply(operands, function, mode).map(|result| result.id);
        let (nodes, values) = tape.parts();
        // Compilers fold `x * 0` and `x + 0`, so the constants are hidden.
        let hide =
            |bits: &u32| compute::expand(scope, bits.into_expand(scope), zero, zero, zero, Op::Xor);
        let operands = [a, b, c].map(|operand| pattern::expand(scope, operand));
        let arguments = operands.into_iter().chain(values[3..].iter().map(hide));
        let mut writer = Writer::new(&nodes, arguments.collect(), zero);
        writer.steps(scope, &schedule(&nodes, &results));
        results
            .map(|id| float::expand(scope, writer.value(id)))
            .into()
    }
}
