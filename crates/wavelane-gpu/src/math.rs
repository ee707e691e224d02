//! The functions of `wavelane-math` on buffers in a GPU's memory.

use std::{collections::HashMap, sync::Arc};

use wavelane_codestream::{Error, Result};
use wavelane_math::{Lanes, Mode, Real};

use crate::{
    DeviceBuffer, Gpu, Stream,
    device::Binding,
    trace::{Call, Code, Node, Store, THREADS, Tape, Traced, VECTOR_BYTES, Word},
};

/// Kernels count bytes in 32 bits, so larger buffers go in pieces.
const PIECE_BYTES: u64 = 1 << 30;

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

/// All that a kernel depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Form {
    pub function: Function,
    /// The buffer of each operand that is not a scalar. The outputs come after the inputs.
    pub sources: [Option<usize>; 3],
    pub inputs: usize,
    /// Of each buffer, for each thread.
    pub bytes: u32,
}

/// The arguments of a kernel: its threads, the scalars, and the place of its first element in each
/// buffer.
const VARIABLES: usize = 4 + 4;

impl Form {
    pub fn write(self, mode: Mode, is_ieee: bool) -> Code {
        let tape = &Tape::new(is_ieee, VARIABLES);
        let argument = |index| -> Word { tape.add(Node::Argument(index)) };
        let thread = tape.add::<u32>(Node::Group) * THREADS + tape.add::<u32>(Node::Thread);
        let live = thread.less(argument(0));
        let place = |buffer: usize| argument(4 + buffer) + thread * self.bytes;
        let results = Vec::from_iter((0..self.bytes as usize / 4).map(|element| {
            let operands = [0, 1, 2].map(|index| match self.sources[index] {
                Some(buffer) => tape.load(buffer, place(buffer), self.bytes)[element],
                None => argument(1 + index),
            });
            apply(operands.map(Traced::from_bits), self.function, mode)
        }));
        let buffers = self.inputs + self.function.arity().1;
        let stores = (self.inputs..buffers).enumerate().map(|(index, buffer)| {
            let words = Vec::from_iter(results.iter().map(|result| result[index].to_bits()));
            Store::new(buffer, place(buffer), self.bytes, &words, live)
        });
        Code::new(tape, buffers, live, stores.collect())
    }
}

/// Applies functions to device buffers, element by element, with the same bits as on the CPU.
pub struct DeviceMath {
    gpu: Gpu,
    mode: Mode,
    kernels: HashMap<Form, Arc<Code>>,
}

impl DeviceMath {
    /// Each function is compiled when it is first needed.
    pub fn new(gpu: &Gpu, mode: Mode) -> Self {
        Self {
            gpu: gpu.clone(),
            mode,
            kernels: HashMap::new(),
        }
    }

    /// Fills the outputs and waits for them, or with a `stream` only queues the work there.
    ///
    /// All buffers must have one size.
    pub fn apply(
        &mut self,
        function: Function,
        operands: &[DeviceOperand],
        outputs: &mut [&mut DeviceBuffer],
        stream: Option<Stream>,
    ) -> Result<()> {
        let (inputs, results) = function.arity();
        if (operands.len(), outputs.len()) != (inputs, results) {
            return Err(Error::Request(format!(
                "{function:?} has {inputs} operands and {results} results"
            )));
        }
        let is_buffer = |operand: &&_| matches!(operand, DeviceOperand::Buffer(_));
        let inputs = operands.iter().filter(is_buffer).count();
        let (mut buffers, mut sources, mut variables) = (Vec::new(), [None; 3], [0; VARIABLES]);
        for (index, &operand) in operands.iter().enumerate() {
            match operand {
                DeviceOperand::Scalar(value) => variables[1 + index] = value.to_bits(),
                DeviceOperand::InPlace => sources[index] = Some(inputs),
                DeviceOperand::Buffer(buffer) => {
                    sources[index] = Some(buffers.len());
                    buffers.push(buffer);
                }
            }
        }
        buffers.extend(outputs.iter().map(|output| &**output));
        let length = buffers[0].len();
        if buffers
            .iter()
            .any(|it| it.len() != length || (it.start | length) % 4 != 0)
        {
            return Err(Error::Request(
                "the buffers must have one size, of whole and aligned 32-bit values".into(),
            ));
        }
        let is_aligned = buffers
            .iter()
            .all(|it| it.start.is_multiple_of(VECTOR_BYTES.into()));
        // Only CUDA has vector loads, and follows IEEE 754.
        let is_cuda = self.gpu.cuda_index().is_some();
        for offset in (0..length).step_by(PIECE_BYTES as usize) {
            let length = PIECE_BYTES.min(length - offset);
            let (bindings, starts): (Vec<_>, Vec<_>) = buffers
                .iter()
                .map(|it| Binding::new(it, offset, length))
                .unzip();
            let (length, mut calls) = (length as u32, Vec::new());
            let middle = if is_cuda && is_aligned {
                length - length % VECTOR_BYTES
            } else {
                0
            };
            for (bytes, range) in [(VECTOR_BYTES, 0..middle), (4, middle..length)] {
                if range.is_empty() {
                    continue;
                }
                let form = Form {
                    function,
                    sources,
                    inputs,
                    bytes,
                };
                let code = self
                    .kernels
                    .entry(form)
                    .or_insert_with(|| form.write(self.mode, is_cuda).into());
                variables[0] = range.len() as u32 / bytes;
                for (place, start) in variables[4..].iter_mut().zip(&starts) {
                    *place = start + range.start;
                }
                calls.push(Call::new(code, &variables, variables[0].div_ceil(THREADS)));
            }
            self.gpu.0.run(&calls, &bindings, stream)?;
        }
        Ok(())
    }
}

/// The results of a function, of which it may have only the first.
pub(crate) fn apply<R: Real>([a, b, c]: [R; 3], function: Function, mode: Mode) -> [R; 2] {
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
