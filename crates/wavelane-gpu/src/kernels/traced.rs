//! Hands a traced kernel to CubeCL. Truth is 0 or 1.

use std::sync::Arc;

use cubecl::{frontend::branch, prelude::*};

use super::buffers::{get, set};
use crate::trace::{Code, Id, Node, Op, Step, Store, THREADS};

type Value = NativeExpand<u32>;

/// A traced kernel, for a device with these properties. A 0 comes before its arguments.
pub struct TracedProgram {
    pub(crate) code: Arc<Code>,
    pub(crate) properties: Arc<DeviceProperties>,
}

impl TracedProgram {
    pub(crate) fn settings() -> KernelSettings {
        super::settings("traced", THREADS)
    }

    /// The size of a buffer's elements: words, unless it gets smaller stores.
    pub(crate) fn element_bytes(&self, buffer: usize) -> usize {
        let is_small = |store: &Store| store.buffer == buffer && store.count < 4;
        if self.code.stores.iter().any(is_small) {
            1
        } else {
            4
        }
    }
}

impl KernelMetadata for TracedProgram {
    fn id(&self) -> KernelId {
        super::id::<Self>(Self::settings()).info(self.code.hash)
    }

    fn address_type(&self) -> ElemType {
        AddressType::U32.unsigned_type()
    }
}

enum Buffer {
    Words(NativeExpand<[u32]>),
    Bytes(NativeExpand<[u8]>),
}

impl CubeKernel for TracedProgram {
    fn define(&self) -> KernelDefinition {
        let (code, argument) = (&*self.code, BufferCompilationArg { inplace: None });
        let mut builder = super::builder(Self::settings(), &self.properties);
        let buffers = Vec::from_iter((0..code.buffers).map(
            |index| match self.element_bytes(index) {
                4 => Buffer::Words(<[u32] as LaunchArg>::expand(&argument, &mut builder)),
                _ => Buffer::Bytes(<[u8] as LaunchArg>::expand(&argument, &mut builder)),
            },
        ));
        let mut scalar = || <u32 as LaunchArg>::expand(&(), &mut builder);
        let zero = scalar();
        let arguments = code.arguments.iter().map(|_| scalar()).collect();
        let mut writer = Writer {
            buffers,
            ..Writer::new(&code.nodes, arguments, zero)
        };
        writer.steps(&builder.scope, &code.head);
        when(&builder.scope, writer.value(code.live), |scope| {
            writer.steps(scope, &code.body);
            for store in &code.stores {
                when(scope, writer.value(store.when), |scope| {
                    writer.store(scope, store)
                });
            }
        });
        builder.build()
    }
}

pub(super) struct Writer<'a> {
    nodes: &'a [Node],
    values: Vec<Option<Value>>,
    buffers: Vec<Buffer>,
    arguments: Vec<Value>,
    zero: Value,
}

impl<'a> Writer<'a> {
    /// `zero` must be a 0 that the compiler cannot see.
    pub fn new(nodes: &'a [Node], arguments: Vec<Value>, zero: Value) -> Self {
        Self {
            nodes,
            values: vec![None; nodes.len()],
            buffers: Vec::new(),
            arguments,
            zero,
        }
    }

    pub fn value(&self, id: Id) -> Value {
        self.values[id].expect("an earlier step computes it")
    }

    pub fn steps(&mut self, scope: &Scope, steps: &[Step]) {
        for &Step { id, ref body } in steps {
            self.values[id] = Some(match self.nodes[id] {
                Node::Literal(bits) => bits.into_expand(scope),
                Node::Argument(index) => self.arguments[index],
                Node::Group => group::expand(scope),
                Node::Thread => thread::expand(scope),
                Node::Compute(Op::Rarely, [mask, yes, no]) => {
                    let mut slots = new_slots::expand(scope, 1);
                    write::expand(scope, &mut slots, 0, self.value(no));
                    when(scope, self.value(mask), |scope| {
                        self.steps(scope, body);
                        write::expand(scope, &mut slots, 0, self.value(yes));
                    });
                    read::expand(scope, &slots, 0)
                }
                Node::Compute(op, operands) => {
                    let [a, b, c] = operands.map(|id| self.value(id));
                    compute::expand(scope, a, b, c, self.zero, op)
                }
                Node::Load {
                    buffer,
                    at,
                    offset,
                    bytes,
                } => {
                    let Buffer::Words(buffer) = &self.buffers[buffer] else {
                        unreachable!("only whole words are changed in place")
                    };
                    for (result, skip) in (id + 1..).zip((offset..offset + bytes).step_by(4)) {
                        let word = load::expand(scope, buffer, self.value(at), skip, bytes);
                        self.values[result] = Some(word);
                    }
                    continue;
                }
                Node::Repeat {
                    rounds,
                    ref state,
                    more,
                } => {
                    let mut slots = new_slots::expand(scope, state.len() + 1);
                    write::expand(scope, &mut slots, state.len(), rounds.into_expand(scope));
                    for (slot, &[_, first, _]) in state.iter().enumerate() {
                        write::expand(scope, &mut slots, slot, self.value(first));
                    }
                    branch::loop_expand(scope, |scope| {
                        for (slot, &[variable, ..]) in state.iter().enumerate() {
                            self.values[variable] = Some(read::expand(scope, &slots, slot));
                        }
                        self.steps(scope, body);
                        for (slot, &[.., next]) in state.iter().enumerate() {
                            write::expand(scope, &mut slots, slot, self.value(next));
                        }
                        let is_done =
                            count_round::expand(scope, &mut slots, state.len(), self.value(more));
                        branch::if_expand(scope, is_done, branch::break_expand);
                    });
                    for slot in 0..state.len() {
                        self.values[id + 1 + slot] = Some(read::expand(scope, &slots, slot));
                    }
                    continue;
                }
                Node::Variable(_) | Node::Result(..) => unreachable!("its loop or load sets it"),
            });
        }
    }

    fn store(&mut self, scope: &Scope, store: &Store) {
        let at = self.value(store.at);
        for (skip, &word) in (0..).step_by(4).zip(&store.words) {
            let word = self.value(word);
            match &mut self.buffers[store.buffer] {
                Buffer::Words(buffer) => store_word::expand(scope, buffer, at, word, skip),
                Buffer::Bytes(buffer) => {
                    store_bytes::expand(scope, buffer, at, word, skip, store.count.min(4))
                }
            }
        }
    }
}

fn when(scope: &Scope, truth: Value, block: impl FnOnce(&Scope)) {
    branch::if_expand(scope, is_true::expand(scope, truth), block);
}

#[cube]
fn is_true(truth: u32) -> bool {
    truth != 0
}

#[cube]
fn group() -> u32 {
    CUBE_POS as u32
}

#[cube]
fn thread() -> u32 {
    UNIT_POS
}

#[cube]
fn load(buffer: &[u32], at: u32, #[comptime] skip: u32, #[comptime] bytes: u32) -> u32 {
    let word = get(buffer, at / 4 + skip / 4);
    if comptime!(bytes < 4) {
        word >> (8 * (at % 4)) & comptime!((1u32 << (8 * bytes)) - 1)
    } else {
        word
    }
}

#[cube]
fn store_word(buffer: &mut [u32], at: u32, word: u32, #[comptime] skip: u32) {
    set(buffer, at / 4 + skip / 4, word);
}

#[cube]
fn store_bytes(
    buffer: &mut [u8],
    at: u32,
    word: u32,
    #[comptime] skip: u32,
    #[comptime] count: u32,
) {
    #[unroll]
    for byte in 0u32..count {
        set(buffer, at + skip + byte, (word >> (8u32 * byte)) as u8);
    }
}

#[cube]
pub(super) fn float(bits: u32) -> f32 {
    f32::reinterpret(bits)
}

#[cube]
pub(super) fn pattern(value: f32) -> u32 {
    u32::reinterpret(value)
}

#[cube]
pub(super) fn compute(a: u32, b: u32, c: u32, zero: u32, #[comptime] op: Op) -> u32 {
    // CubeCL and drivers fuse and reorder float operations, unless `zero` hides their results.
    match op {
        Op::And | Op::Both => a & b,
        Op::Or | Op::Either => a | b,
        Op::Xor => a ^ b,
        Op::Not => a ^ 1,
        Op::Shl => a << b,
        Op::Shr => a >> b,
        Op::SignedShr => (a as i32 >> b as i32) as u32,
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a * b,
        Op::Div => a / b,
        Op::Min => a.min(b),
        Op::SignedMax => (a as i32).max(b as i32) as u32,
        Op::LeadingZeros => a.leading_zeros(),
        Op::ToInt => u32::cast_from(i32::cast_from(float(a))),
        Op::FromInt => pattern(f32::cast_from(a as i32)),
        Op::FloatAdd => pattern(float(a) + float(b)) ^ zero,
        Op::FloatSub => pattern(float(a) - float(b)) ^ zero,
        Op::FloatMul => pattern(float(a) * float(b)) ^ zero,
        Op::Fma => pattern(fma(float(a), float(b), float(c))) ^ zero,
        Op::Floor => pattern(float(a).floor()),
        Op::Reciprocal => pattern(1.0f32 / float(a)) ^ zero,
        Op::Root => pattern(float(a).sqrt()) ^ zero,
        // The patterns above that of infinity are negative or NaN.
        Op::Limit => select(a > 0x7F80_0000, 0, a.min(b)),
        Op::Quotient => pattern(float(a) / float(b)) ^ zero,
        Op::Round => pattern(float(a).round()),
        Op::Less => u32::cast_from(a < b),
        Op::Equal => u32::cast_from(a == b),
        Op::FloatLess => u32::cast_from(float(a) < float(b)),
        Op::FloatEqual => u32::cast_from(float(a) == float(b)),
        Op::Select | Op::Rarely => select(a != 0, b, c),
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
