//! Packet headers (T.800 B.10, T.814 Annex B).

use crate::{BlockStyle, Error, Rect, Result, ff_bytes, reader::Reader};

/// The bits of a packet header (B.10.1). Past the end it gives zeros and remembers the fault.
pub(crate) struct Bits<'r, 'a> {
    reader: &'r mut Reader<'a>,
    position: u64,
    end: u64,
    /// The bits that were loaded and are not yet read, at the top, and their number.
    bits: u64,
    left: u32,
    after_ff: bool,
    fault: Option<Error>,
}

impl<'r, 'a> Bits<'r, 'a> {
    pub fn new(reader: &'r mut Reader<'a>, position: u64, end: u64) -> Self {
        Self {
            reader,
            position,
            end,
            bits: 0,
            after_ff: false,
            left: 0,
            fault: None,
        }
    }

    /// Loads the next byte, or as many as seven if none has or brings a stuffed bit.
    #[inline(never)]
    fn load(&mut self) {
        let available = self.end.saturating_sub(self.position) as usize;
        let bytes = match self.reader.from(self.position, 1) {
            Ok(bytes) => &bytes[..bytes.len().min(available)],
            Err(error) => {
                (self.fault, self.end) = (Some(error), 0);
                &[]
            }
        };
        let word = bytes
            .first_chunk()
            .map_or(u64::MAX, |&word| u64::from_be_bytes(word));
        let has_ff = ff_bytes(word) != 0;
        if has_ff || self.after_ff {
            let byte = bytes.first().copied().unwrap_or(0);
            self.left = 8 - u32::from(self.after_ff);
            (self.bits, self.after_ff) = (u64::from(byte) << (64 - self.left), byte == 0xFF);
            self.position += 1;
        } else {
            (self.bits, self.left) = (word & !0xFF, 56);
            self.position += 7;
        }
    }

    /// Takes bits that are loaded.
    #[inline(always)]
    fn take(&mut self, count: u32) -> u64 {
        let value = self.bits >> 1 >> (63 - count);
        self.bits <<= count;
        self.left -= count;
        value
    }

    #[inline]
    pub fn bit(&mut self) -> bool {
        if self.left == 0 {
            self.load();
        }
        self.take(1) != 0
    }

    #[inline]
    fn number(&mut self, mut count: u32) -> u64 {
        let mut value = 0;
        while count > self.left {
            count -= self.left;
            value = value << self.left | self.take(self.left);
            self.load();
        }
        value << count | self.take(count)
    }

    /// Counts the bits that are `BIT`, up to `most`. If there are fewer, it also takes the next.
    #[inline]
    fn run_of<const BIT: bool>(&mut self, most: u32) -> u32 {
        let mut count = 0;
        loop {
            let run = (if BIT { !self.bits } else { self.bits }).leading_zeros();
            let wanted = (run + 1).min(most - count);
            if wanted <= self.left {
                self.take(wanted);
                return count + run.min(wanted);
            }
            count += self.left;
            self.load();
        }
    }

    fn overran(&self) -> bool {
        self.position > self.end
    }

    /// The position after the header, or `None` if the data ended inside it.
    pub fn finish(mut self) -> Result<Option<u64>> {
        self.position -= u64::from(self.left / 8);
        if self.after_ff {
            self.load();
        }
        let after = (!self.overran()).then_some(self.position);
        self.fault.map_or(Ok(after), Err)
    }

    /// Table B.4.
    fn pass_count(&mut self) -> u32 {
        if let ones @ ..2 = self.run_of::<true>(2) {
            return 1 + ones;
        }
        match self.number(2) as u32 {
            3 => match self.number(5) as u32 {
                31 => 37 + self.number(7) as u32,
                more => 6 + more,
            },
            more => 3 + more,
        }
    }
}

/// A node of both tag trees (B.10.2) and, if it is a leaf, the state of its code-block.
#[derive(Clone, Copy, Default)]
pub(crate) struct Node {
    /// For each tree, the least that the value can be.
    least: [u16; 2],
    known: [bool; 2],
    /// Lblock, less its first value of 3.
    length_bits: u8,
    coder: Coder,
    passes: u16,
}

pub const INCLUSION: usize = 0;
pub const ZERO_PLANES: usize = 1;

/// More bit-planes than the largest exponent, guard bits and region-of-interest shift give.
const MOST_PLANES: u16 = 300;

#[derive(Clone, Copy, Default, PartialEq)]
enum Coder {
    /// In an HT tile-component: all passes so far had no bytes.
    #[default]
    Undecided,
    Classic,
    Ht,
}

/// The tag trees over one sub-band's blocks in a precinct: leaves first, then each coarser level.
pub(crate) struct Trees {
    blocks: Rect,
    /// Each level's first node and width.
    levels: [(u32, u32); 16],
    pub depth: usize,
    pub nodes: usize,
}

impl Trees {
    pub fn new(blocks: Rect) -> Self {
        let mut trees = Self {
            blocks,
            levels: [(0, 0); 16],
            depth: 0,
            nodes: 0,
        };
        let (mut width, mut height) = (blocks.width(), blocks.height());
        while width * height > 0 {
            trees.levels[trees.depth] = (trees.nodes as u32, width);
            trees.depth += 1;
            trees.nodes += (width * height) as usize;
            if width * height == 1 {
                break;
            }
            (width, height) = (width.div_ceil(2), height.div_ceil(2));
        }
        trees
    }

    #[inline]
    pub fn node(&self, level: usize, x: u32, y: u32) -> usize {
        let (first, width) = self.levels[level & 15];
        (first + (y >> level) * width + (x >> level)) as usize
    }

    /// Decodes a leaf's value if it is below `threshold`; else gives a level at which none is.
    #[inline]
    fn decode<const TREE: usize>(
        &self,
        nodes: &mut [Node],
        bits: &mut Bits,
        (x, y): (u32, u32),
        threshold: u16,
    ) -> Result<u16, usize> {
        let (mut level, mut least) = (0, 0);
        while level < self.depth {
            let node = &nodes[self.node(level, x, y)];
            if node.known[TREE] {
                least = node.least[TREE];
                break;
            }
            if node.least[TREE] >= threshold {
                return Err(level);
            }
            level += 1;
        }
        for level in (0..level).rev() {
            let node = &mut nodes[self.node(level, x, y)];
            least = least.max(node.least[TREE]);
            least += bits.run_of::<false>(threshold.saturating_sub(least).into()) as u16;
            node.least[TREE] = least;
            if least >= threshold {
                return Err(level);
            }
            node.known[TREE] = true;
        }
        Ok(least)
    }

    /// Reads what a packet header says of this sub-band's blocks.
    pub fn read(
        &self,
        nodes: &mut [Node],
        bits: &mut Bits,
        layer: u16,
        style: BlockStyle,
        mut found: impl FnMut(u32, u32, Contribution),
    ) -> Result<()> {
        for y in 0..self.blocks.height() {
            let mut x = 0;
            while x < self.blocks.width() && !bits.overran() {
                let leaf = self.node(0, x, y);
                let included = if nodes[leaf].known[INCLUSION] {
                    bits.bit()
                } else if let Err(level) = self.decode::<INCLUSION>(nodes, bits, (x, y), layer + 1)
                {
                    x |= (1 << level) - 1;
                    false
                } else {
                    self.decode::<ZERO_PLANES>(nodes, bits, (x, y), MOST_PLANES)
                        .map_err(|_| invalid("too many zero bit-planes"))?;
                    true
                };
                if included {
                    let (column, row) = (self.blocks.x0 + x, self.blocks.y0 + y);
                    nodes[leaf].read_lengths(bits, style, |part| found(column, row, part))?;
                }
                x += 1;
            }
        }
        Ok(())
    }
}

/// The bytes that a packet adds to one codeword segment of a block.
#[derive(Clone, Copy)]
pub(crate) struct Contribution {
    pub length: u32,
    pub first_pass: u16,
    pub passes: u8,
    pub zero_planes: u16,
    pub ht: bool,
}

fn invalid(what: &str) -> Error {
    Error::Damaged(format!("a packet header gives {what}"))
}

impl Node {
    /// B.10.6 and B.10.7.
    #[inline]
    fn read_lengths(
        &mut self,
        bits: &mut Bits,
        style: BlockStyle,
        mut found: impl FnMut(Contribution),
    ) -> Result<()> {
        let mut pass = u32::from(self.passes);
        let end = pass + bits.pass_count();
        if end > 3 * u32::from(MOST_PLANES) {
            return Err(invalid("too many coding passes"));
        }
        self.passes = end as u16;
        self.length_bits += bits.run_of::<true>(33 - u32::from(self.length_bits)) as u8;
        if self.length_bits > 32 {
            return Err(invalid("an impossible length"));
        }
        if !style.has(BlockStyle::HT) {
            self.coder = Coder::Classic;
        }
        while pass < end {
            let (passes, length) = if self.coder == Coder::Undecided {
                self.read_first_length(bits, style, pass, end)?
            } else {
                let segment_end = match self.coder {
                    Coder::Ht => pass + 1 + u32::from(pass % 3 == 1),
                    _ => style.segment_end(pass),
                };
                let passes = segment_end.min(end) - pass;
                (passes, bits.number(self.bits_for(passes)))
            };
            let length = u32::try_from(length).map_err(|_| invalid("an impossible length"))?;
            let ht = self.coder == Coder::Ht;
            if self.coder != Coder::Undecided {
                // Passes before a clean-up pass in the same HT segment are placeholders.
                let skipped = if ht && (pass + passes) % 3 == 1 {
                    passes - 1
                } else {
                    0
                };
                found(Contribution {
                    length,
                    first_pass: (pass + skipped) as u16,
                    passes: (passes - skipped) as u8,
                    zero_planes: self.least[ZERO_PLANES],
                    ht,
                });
            }
            pass += passes;
        }
        Ok(())
    }

    fn bits_for(&self, passes: u32) -> u32 {
        3 + u32::from(self.length_bits) + passes.ilog2()
    }

    /// Reads a length that may be the first HT clean-up segment's, a classic block's, or the zero
    /// of placeholder passes. The first has no more bits than the others, so try it first.
    fn read_first_length(
        &mut self,
        bits: &mut Bits,
        style: BlockStyle,
        pass: u32,
        end: u32,
    ) -> Result<(u32, u64)> {
        let mixed = style.has(BlockStyle::MIXED);
        let (mut length, mut read) = (0, 0);
        if let Some(passes @ 1..) = ((end - 1) / 3 * 3 + 1).checked_sub(pass) {
            read = self.bits_for(passes);
            length = bits.number(read);
            // T.814 A.4 says how an HT block shows itself among classic ones.
            if length > 1 && (!mixed || self.length_bits > 0 && length >> (read - 1) == 0) {
                self.coder = Coder::Ht;
                return Ok((passes, length));
            }
        }
        let more = self.bits_for(end - pass) - read;
        length = length << more | bits.number(more);
        if length > 0 {
            if !mixed {
                return Err(invalid("an impossible length for an HT segment"));
            }
            self.coder = Coder::Classic;
        }
        Ok((end - pass, length))
    }
}
