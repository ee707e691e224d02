//! Kernels that are written at run time, by running generic code on values that record it.
//!
//! There are too many pixel conversions to compile each ahead of time, and one kernel for all of
//! them would be far slower than memory. So the CPU's formulas run once on [`Traced`] values, which
//! leave a graph on a [`Tape`]. `code` orders the graph, and `ptx` or CubeCL translates it.

mod code;
pub mod ptx;
mod values;

use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet},
};

#[cfg(feature = "kernels")]
pub use self::code::{Step, schedule};
pub use self::{
    code::{Call, Code, Store},
    values::{Mask, Traced, Word},
};

/// The threads in a workgroup of a traced kernel.
pub const THREADS: u32 = 128;
/// The most bytes that one instruction moves.
pub const VECTOR_BYTES: u32 = 16;
/// The buffer that [`Float::gather`](wavelane_pixel::formula::Float::gather) reads.
pub const TABLES: usize = 0;

/// A node's place on its tape.
pub type Id = usize;

/// An operation on up to three 32-bit patterns or truth values. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[rustfmt::skip]
pub enum Op {
    And, Or, Xor, Shl, Shr, SignedShr, Add, Sub, Mul, Div, Min, SignedMax, LeadingZeros,
    ToInt, FromInt, FloatAdd, FloatSub, FloatMul, Fma, Floor, Reciprocal, Root,
    /// Clamps a float to 0 to the second operand. NaN gives 0.
    Limit,
    /// Only for hardware that follows IEEE 754.
    Quotient, Round,
    Less, Equal, FloatLess, FloatEqual, Both, Either, Not,
    Select,
    /// A selection whose first choice is computed only when it is taken.
    Rarely,
}

/// A value. It depends on nothing but its operands, so equal nodes are one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Literal(u32),
    Argument(usize),
    /// The workgroup's number, and the thread's within it.
    Group,
    Thread,
    Compute(Op, [Id; 3]),
    /// Reads `bytes` at `at + offset`, which is a multiple of that size.
    Load {
        buffer: usize,
        at: Id,
        offset: u32,
        bytes: u32,
    },
    /// Each of `state` is a variable, its first value and its next.
    Repeat {
        rounds: u32,
        state: Vec<[Id; 3]>,
        more: Id,
    },
    Variable(Id),
    /// One of the results of a load or a loop. They follow it on the tape.
    Result(Id, usize),
}

/// The graph of a kernel that is being written.
#[derive(Default)]
pub struct Tape {
    /// Whether the device divides, takes roots and rounds as IEEE 754 says.
    is_ieee: bool,
    nodes: RefCell<Vec<Node>>,
    ids: RefCell<HashMap<Node, Id>>,
    /// The formulas' constants are arguments too, so that one kernel serves any values of them and
    /// no compiler folds them.
    arguments: RefCell<Vec<u32>>,
    constants: RefCell<HashMap<u32, Id>>,
    rare_masks: RefCell<HashSet<Id>>,
    /// Where in [`TABLES`] the table of the step being traced starts.
    table: Cell<Id>,
}

impl Tape {
    /// For a kernel whose first `variables` arguments are given at each launch.
    pub fn new(is_ieee: bool, variables: usize) -> Self {
        Self {
            is_ieee,
            arguments: vec![0; variables].into(),
            ..Self::default()
        }
    }

    pub fn add<T>(&self, node: Node) -> Traced<'_, T> {
        let mut ids = self.ids.borrow_mut();
        let id = ids.entry(node).or_insert_with_key(|node| {
            let mut nodes = self.nodes.borrow_mut();
            nodes.push(node.clone());
            nodes.len() - 1
        });
        Traced::new(self, *id)
    }

    /// A number that is part of the kernel's text.
    pub fn literal(&self, bits: u32) -> Word<'_> {
        self.add(Node::Literal(bits))
    }

    /// A number that is not.
    pub fn constant(&self, bits: u32) -> Word<'_> {
        let mut constants = self.constants.borrow_mut();
        let id = constants.entry(bits).or_insert_with(|| {
            let mut arguments = self.arguments.borrow_mut();
            arguments.push(bits);
            self.add::<u32>(Node::Argument(arguments.len() - 1)).id
        });
        Traced::new(self, *id)
    }

    /// The words of `count` bytes at `at`, which is aligned for their [`access_bytes`].
    pub fn load<'a>(&'a self, buffer: usize, at: Word<'a>, count: u32) -> Vec<Word<'a>> {
        let bytes = access_bytes(count);
        let vectors = (0..count).step_by(bytes as usize).map(|offset| {
            let load = Node::Load {
                buffer,
                at: at.id,
                offset,
                bytes,
            };
            self.results(load, bytes.div_ceil(4) as usize)
        });
        vectors.flatten().collect()
    }

    fn results<T>(&self, node: Node, count: usize) -> Vec<Traced<'_, T>> {
        let id = self.add::<T>(node).id;
        Vec::from_iter((0..count).map(|index| self.add(Node::Result(id, index))))
    }

    pub fn use_table(&self, at: Word) {
        self.table.set(at.id);
    }

    /// Its nodes, and the values of its arguments.
    pub fn parts(&self) -> (Vec<Node>, Vec<u32>) {
        (self.nodes.take(), self.arguments.take())
    }
}

/// The largest pieces in which `count` bytes can be moved.
pub fn access_bytes(count: u32) -> u32 {
    VECTOR_BYTES.min(1 << count.trailing_zeros())
}
