//! The high-throughput block encoder (T.814). It writes one HT set, with no placeholder passes.

mod codes;
mod plain;
mod refine;
mod strings;
mod tables;
mod vector;

use wavelane_math::{Isa, dispatch};

use self::strings::{Room, bytes};
use super::{Coded, CodedPass, Input, Pass};
use crate::vector::for_each_width;

/// A block's bit strings, and the bytes made of them.
pub struct Streams {
    magsgn: Box<Room>,
    mel: Vec<u8>,
    vlc: Box<Room>,
    out: Box<Room>,
}

/// A coder of clean-up passes.
trait CleanUp: Send {
    /// Codes the magnitudes without their low `shift` bits. Gives the bits in the largest that is
    /// left, and if there are any, the length of the segment in `streams.out`.
    fn encode(&mut self, block: &Input, shift: u32, streams: &mut Streams) -> (u32, usize);
}

pub struct Encoder {
    isa: Isa,
    vector: Option<Box<dyn CleanUp>>,
    streams: Streams,
    columns: Vec<u16>,
    passes: [CodedPass; 3],
}

impl Encoder {
    pub fn new(isa: Isa) -> Self {
        Self {
            isa,
            vector: for_each_width!(isa, vector::Encoder::boxed).last(),
            streams: Streams {
                magsgn: bytes(),
                mel: Vec::new(),
                vlc: bytes(),
                out: bytes(),
            },
            columns: Vec::new(),
            passes: Default::default(),
        }
    }

    pub fn encode(&mut self, block: &Input) -> Coded<'_> {
        let refined = block.last_pass != Pass::CleanUp;
        let shift = block.dropped_bits() + u32::from(refined);
        let (bits, length) = match &mut self.vector {
            Some(vector) => vector.encode(block, shift, &mut self.streams),
            None => plain::clean_up(block, shift, &mut self.streams),
        };
        if bits == 0 {
            return block.empty();
        }
        let mut ends = [length; 3];
        if refined {
            let (columns, streams) = (&mut self.columns, &mut self.streams);
            [ends[1], ends[2]] =
                dispatch!(self.isa, simd => refine::refine(simd, block, columns, streams, length));
        }
        // SigProp has no bits if every sample is significant already.
        let count = match block.last_pass {
            _ if ends[2] == length => 1,
            Pass::Significance => 2,
            _ => 3,
        };
        for (pass, end) in self.passes.iter_mut().zip(ends) {
            pass.end = end as u32;
        }
        let plane = block.lowest_plane + u8::from(refined);
        Coded {
            tag: block.tag,
            planes: plane + 1,
            bits: plane + bits as u8,
            bytes: &self.streams.out[..ends[2]],
            passes: &self.passes[..count],
        }
    }
}
