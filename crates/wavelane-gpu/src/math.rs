//! The functions of `wavelane-math` on buffers in a GPU's memory.

use wavelane_codestream::{Error, Result};
use wavelane_math::Mode;

use crate::{DeviceBuffer, Gpu};

/// The threads in a workgroup of the math kernel.
pub(crate) const THREADS: u32 = 256;

/// A function of `wavelane-math`, whose page says what it gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Function {
    Fmod,
    Remainder,
    Remquo,
    Div,
    Rcp,
    Sqrt,
    FastDiv,
    FastRcp,
    FastSqrt,
    Mad,
    Residual,
    ExactProduct,
    Clz,
}

impl Function {
    /// All of them.
    #[rustfmt::skip]
    pub const ALL: [Self; 13] = [
        Self::Fmod, Self::Remainder, Self::Remquo, Self::Div, Self::Rcp, Self::Sqrt, Self::FastDiv,
        Self::FastRcp, Self::FastSqrt, Self::Mad, Self::Residual, Self::ExactProduct, Self::Clz,
    ];

    /// The number of its operands, and of its results.
    pub fn arity(self) -> (usize, usize) {
        match self {
            Self::Rcp | Self::Sqrt | Self::FastRcp | Self::FastSqrt | Self::Clz => (1, 1),
            Self::Fmod | Self::Remainder | Self::Div | Self::FastDiv => (2, 1),
            Self::Remquo | Self::ExactProduct => (2, 2),
            Self::Mad | Self::Residual => (3, 1),
        }
    }
}

/// An input of [`DeviceMath::apply`].
#[derive(Clone, Copy)]
pub enum DeviceOperand<'a> {
    /// One 32-bit value for each element of the output.
    Buffer(&'a DeviceBuffer),
    /// The same value for every element.
    Scalar(f32),
    /// What the first output holds before the call.
    InPlace,
}

/// The kernel's codes for those.
pub(crate) const BUFFER: u32 = 0;
const SCALAR: u32 = 1;
pub(crate) const IN_PLACE: u32 = 2;

/// A launch of the math kernel.
pub(crate) struct MathCall<'a> {
    /// Three operands and two outputs.
    pub buffers: [&'a DeviceBuffer; 5],
    /// The number of elements, a zero, the function, the number of outputs, and the operands' kinds
    /// and values.
    pub scalars: [u32; 10],
}

/// Applies functions to device buffers, element by element, with the same bits as on the CPU.
pub struct DeviceMath {
    gpu: Gpu,
    mode: Mode,
    /// They stand in for the buffers that a function does not use.
    spares: Vec<DeviceBuffer>,
}

impl DeviceMath {
    /// Of `mode`, only `flush_to_zero` matters.
    pub fn new(gpu: &Gpu, mode: Mode) -> Result<Self> {
        Ok(Self {
            gpu: gpu.clone(),
            mode,
            spares: (0..5).map(|_| gpu.allocate(4)).collect::<Result<_>>()?,
        })
    }

    /// Fills the outputs, and waits until that is done. All buffers must have one size.
    pub fn apply(
        &mut self,
        function: Function,
        operands: &[DeviceOperand],
        outputs: &mut [&mut DeviceBuffer],
    ) -> Result<()> {
        let (inputs, results) = function.arity();
        if (operands.len(), outputs.len()) != (inputs, results) {
            return Err(Error::Request(format!(
                "{function:?} has {inputs} operands and {results} results"
            )));
        }
        let mut buffers: [_; 5] = std::array::from_fn(|index| &self.spares[index]);
        let (mut kinds, mut values) = ([SCALAR; 3], [0; 3]);
        for (index, &operand) in operands.iter().enumerate() {
            match operand {
                DeviceOperand::Buffer(buffer) => (kinds[index], buffers[index]) = (BUFFER, buffer),
                DeviceOperand::Scalar(value) => values[index] = value.to_bits(),
                DeviceOperand::InPlace => kinds[index] = IN_PLACE,
            }
        }
        buffers[3..]
            .iter_mut()
            .zip(&*outputs)
            .for_each(|(slot, output)| *slot = output);
        let bytes = outputs[0].len();
        let is_used = |index: usize| {
            kinds
                .get(index)
                .map_or(index < 3 + results, |&kind| kind == BUFFER)
        };
        let fits = (0..5).all(|index| !is_used(index) || buffers[index].len() == bytes);
        let Some(count) = i32::try_from(bytes / 4)
            .ok()
            .filter(|_| fits && bytes.is_multiple_of(4))
        else {
            return Err(Error::Request(
                "the buffers must have one size, of fewer than 2^31 whole 32-bit values".into(),
            ));
        };
        if count == 0 {
            return Ok(());
        }
        let code = 2 * function as u32 + u32::from(self.mode.flush_to_zero);
        let ([a, b, c], [x, y, z]) = (kinds, values);
        self.gpu.0.math(&MathCall {
            buffers,
            scalars: [count as u32, 0, code, results as u32, a, b, c, x, y, z],
        })
    }
}
