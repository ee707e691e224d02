//! One block's way from symbols to codeword segments (T.800 D.4, D.6).
//!
//! The arithmetic coder takes the symbols in runs, each of which ends where the coder must be
//! terminated or reset. Everything between two runs is done here.

use std::iter::once;

use wavelane_codestream::{BlockStyle, classic::tables::Pass};

use super::{
    mq::{INITIAL_CONTEXTS, Registers},
    string::{BitString, Stuffer},
    symbols::{GROUP, Group, Symbols},
};
use crate::block_encoder::{Coded, CodedPass, Input};

/// The arithmetic coder's interval at the end of a pass.
#[derive(Clone, Copy)]
pub struct Mark {
    /// How far the coder has shifted since its segment began.
    pub shift: usize,
    /// The low 16 bits of C + A.
    pub top: u16,
}

#[derive(Default)]
pub struct Stream {
    pub symbols: Symbols,
    pub registers: Registers,
    pub string: BitString,
    heading: Coded<'static>,
    style: BlockStyle,
    /// The next group of symbols.
    group: usize,
    /// The first pass of the segment, and the pass after the run.
    first: usize,
    stop: usize,
    /// One for each complete pass of the segment.
    marks: Vec<Mark>,
    bytes: Vec<u8>,
    passes: Vec<CodedPass>,
}

impl Stream {
    /// Readies the first run of the block whose symbols it holds, with magnitudes of `bits` bits.
    pub fn start(&mut self, block: &Input, bits: u32) {
        let unwanted = match block.last_pass {
            Pass::Significance => 2,
            Pass::Refinement => 1,
            Pass::CleanUp => 0,
        };
        let modelled = &mut self.symbols.passes;
        modelled.truncate(modelled.len().saturating_sub(unwanted));
        self.heading = block.empty();
        if !modelled.is_empty() {
            self.heading.bits = bits as u8 - block.fraction_bits;
            self.heading.planes = self.heading.bits;
        }
        self.passes.clear();
        self.passes.resize(modelled.len(), CodedPass::default());
        if block.gains {
            for (index, (pass, modelled)) in (0_u32..).zip(self.passes.iter_mut().zip(modelled)) {
                let plane = u32::from(self.heading.planes) - 1 - index.div_ceil(3);
                let exact = plane == 0 && block.fraction_bits == 0;
                pass.gain = modelled.gain(Pass::at(index), exact) * (1_u64 << (2 * plane)) as f32;
            }
        }
        (self.style, self.group, self.first, self.stop) = (block.style, 0, 0, 0);
        self.registers = Registers::default();
        self.string.restart(1);
        self.next_run();
    }

    /// The block, if it is finished.
    pub fn coded(&self) -> Option<Coded<'_>> {
        (self.first == self.passes.len()).then(|| Coded {
            bytes: &self.bytes[..self.written()],
            passes: &self.passes,
            ..self.heading
        })
    }

    /// The symbols that are not coded yet, and perhaps others after them.
    #[inline(always)]
    pub fn rest(&self) -> &[Group] {
        &self.symbols.bytes.as_chunks().0[self.group..]
    }

    /// How many groups of those are in the run.
    pub fn run_length(&self) -> usize {
        self.end_of(self.stop - 1) - self.group
    }

    /// Notes that `groups` more are in the string. `mark` gives the interval after any fewer.
    #[inline(always)]
    pub fn advance(&mut self, groups: usize, mark: impl Fn(usize) -> Mark) {
        for pass in self.first + self.marks.len()..self.stop {
            let reach = self.end_of(pass) - self.group;
            if reach > groups {
                break;
            }
            self.marks.push(mark(reach));
        }
        self.group += groups;
    }

    /// Codes the rest of the block with scalar instructions.
    pub fn finish(&mut self) {
        while self.first < self.passes.len() {
            self.code_run();
            self.end_run();
        }
    }

    /// Goes on to the next run that has symbols, once `registers` are those at the end of this one.
    pub fn end_run(&mut self) {
        loop {
            if self.style.has(BlockStyle::RESET) {
                self.registers.contexts = INITIAL_CONTEXTS;
            }
            if self.stop == self.segment_end() {
                self.terminate();
                while self.first < self.passes.len() && self.style.is_raw(self.first as u32) {
                    self.code_raw_segment();
                }
                self.string.restart(1);
                (self.registers.a, self.registers.c) = (0x8000, 0);
                self.stop = self.first;
            }
            self.next_run();
            if self.first == self.passes.len() || self.run_length() > 0 {
                break;
            }
            self.code_run();
        }
    }

    fn next_run(&mut self) {
        self.stop = if self.style.has(BlockStyle::RESET) {
            self.stop + 1
        } else {
            self.segment_end()
        };
    }

    fn code_run(&mut self) {
        for pass in self.first + self.marks.len()..self.stop {
            let end = self.end_of(pass);
            let groups = &self.symbols.bytes.as_chunks().0[self.group..end];
            self.registers.encode(groups, &mut self.string);
            self.group = end;
            self.marks.push(Mark {
                shift: self.string.len(),
                top: self.registers.c.wrapping_add(self.registers.a),
            });
        }
    }

    #[inline(always)]
    fn end_of(&self, pass: usize) -> usize {
        self.symbols.passes[pass].end_group()
    }

    fn segment_end(&self) -> usize {
        (self.style.segment_end(self.first as u32) as usize).min(self.passes.len())
    }

    /// The bytes in the finished segments.
    fn written(&self) -> usize {
        let last = self.passes[..self.first].last();
        last.map_or(0, |pass| pass.end as usize)
    }

    /// Writes the segment, and finds how much of it each pass needs.
    ///
    /// The code is the last interval's lower bound. A decoder adds ones to what it is given, so a
    /// pass needs the code up to the first bit in which it differs from that pass's upper bound.
    /// The segment's own length follows from the same rule.
    fn terminate(&mut self) {
        let last_shift = self.string.len();
        self.string.extend(once((self.registers.c.into(), 16)));
        self.string.close();
        let start = self.written();
        let mut stuffer = Stuffer::new(&self.string, &mut self.bytes, start);
        let passes = &mut self.passes[self.first..self.stop];
        let predictable = self.style.has(BlockStyle::PREDICTABLE);
        for (pass, mark) in passes.iter_mut().zip(self.marks.drain(..)) {
            let code = self.string.before(mark.shift + 15);
            let top = code + u64::from(mark.top.wrapping_sub(code as u16));
            let bits = (mark.shift + 15).saturating_sub((code ^ top).ilog2() as usize);
            // D.4.2 keeps as many bits as were shifted out, which is always enough.
            let most = if predictable { last_shift } else { bits };
            pass.end = stuffer.reach(bits.min(most)) as u32;
        }
        if predictable && let Some(last) = passes.last_mut() {
            last.end = stuffer.reach(last_shift) as u32;
        }
        self.first = self.stop;
    }

    fn code_raw_segment(&mut self) {
        let passes = self.first..self.segment_end();
        self.string.restart(0);
        let mut ends = [0; 2];
        for (pass, end) in self.symbols.passes[passes.clone()].iter().zip(&mut ends) {
            let groups = &self.symbols.bytes.as_chunks().0[pass.start / GROUP..pass.end_group()];
            let count = pass.end - pass.start;
            let pieces = groups.iter().enumerate().map(|(index, group)| {
                let length = GROUP.min(count - GROUP * index);
                (decisions(group) >> (GROUP - length), length)
            });
            self.string.extend(pieces);
            *end = self.string.len();
        }
        self.string.extend(once((0x5555, 16)));
        self.string.close();
        let start = self.written();
        let mut stuffer = Stuffer::new(&self.string, &mut self.bytes, start);
        for (pass, bits) in passes.clone().zip(ends) {
            let padded = pass + 1 == passes.end && self.style.has(BlockStyle::PREDICTABLE);
            self.passes[pass].end = if padded {
                stuffer.reach_past_ff(bits)
            } else {
                stuffer.reach(bits)
            } as u32;
        }
        self.group = self.end_of(passes.end - 1);
        self.first = passes.end;
    }
}

/// A bit for each symbol, the first at the top.
#[inline(always)]
fn decisions(group: &Group) -> u64 {
    let halves = group.as_chunks().0.iter();
    halves.fold(0, |bits, &half| {
        let ones = u64::from_le_bytes(half) >> 6 & 0x0101_0101_0101_0101;
        bits << 8 | ones.wrapping_mul(0x8040_2010_0804_0201) >> 56
    })
}
