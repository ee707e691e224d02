//! The classic block encoder (T.800 Annexes C and D).

mod mq;
mod plain;
mod stream;
mod string;
mod symbols;

use wavelane_math::Isa;

use self::stream::Stream;
use super::{Coded, Input};

pub struct Encoder {
    model: plain::Model,
    stream: Stream,
}

impl Encoder {
    pub fn new(_: Isa) -> Self {
        Self {
            model: plain::Model::default(),
            stream: Stream::default(),
        }
    }

    pub fn push(&mut self, block: &Input, done: &mut dyn FnMut(Coded)) {
        self.stream.symbols.passes.clear();
        let bits = self.model.run(block, &mut self.stream.symbols);
        self.stream.start(block, bits);
        self.stream.finish();
        self.stream.coded().map(done);
    }

    pub fn flush(&mut self, _: &mut dyn FnMut(Coded)) {}
}
