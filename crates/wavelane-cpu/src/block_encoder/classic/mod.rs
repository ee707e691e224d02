//! The classic block encoder (T.800 Annexes C and D).
//!
//! Context modelling turns a block into a dense stream of [`symbols`]: [`model`] with vectors that
//! run along the block, or its twin [`plain`]. The arithmetic coder is serial within a block, so
//! [`step`] has a stream in each lane; [`mq`] is its twin. [`stream`] makes the bytes for both.

mod lanes;
mod model;
mod mq;
mod plain;
mod step;
mod stream;
mod string;
mod symbols;

use wavelane_math::Isa;

use self::stream::Stream;
use super::{Coded, Input};
use crate::vector::for_each_width;

/// The classic part of a [`BlockEncoder`](super::BlockEncoder).
pub trait BlockQueue: Send {
    fn push(&mut self, block: &Input, done: &mut dyn FnMut(Coded));
    fn flush(&mut self, done: &mut dyn FnMut(Coded));
}

pub fn encoder(isa: Isa) -> Box<dyn BlockQueue> {
    let widest = for_each_width!(isa, lanes::encoder).last();
    widest.unwrap_or_else(|| Box::new(Scalar::default()))
}

#[derive(Default)]
struct Scalar {
    model: plain::Model,
    stream: Stream,
}

impl BlockQueue for Scalar {
    fn push(&mut self, block: &Input, done: &mut dyn FnMut(Coded)) {
        self.stream.symbols.passes.clear();
        let bits = self.model.run(block, &mut self.stream.symbols);
        self.stream.start(block, bits);
        self.stream.finish();
        self.stream.coded().map(done);
    }

    fn flush(&mut self, _: &mut dyn FnMut(Coded)) {}
}
