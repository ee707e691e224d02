//! Deflate (RFC 1951) for filtered pixels: a Huffman code fitted to each piece, and runs of zeros.
//!
//! Searching for matches finds little in photographs and takes longer than decoding them. The fast
//! libraries that skip the search cannot end a piece without ending the stream, which is what lets
//! threads share one PNG.

use std::array;

/// The start of a zlib stream (RFC 1950): deflate, a 32 KiB window, fastest setting.
pub const ZLIB_HEADER: [u8; 2] = [0x78, 0x01];
/// An empty last block, which ends a sequence of pieces.
pub const LAST_BLOCK: [u8; 2] = [0x03, 0x00];

const SYMBOLS: usize = 286;
const END_OF_BLOCK: usize = 256;
const LONGEST_MATCH: usize = 258;
/// Four codes and seven waiting bits fit in 64.
const LONGEST_CODE: u8 = 14;
/// Zeros are looked for in aligned groups of this many bytes.
const GROUP: usize = 16;

/// The most room that `length` bytes can need: the longest codes, and some for headers and ends.
pub fn bound(length: usize) -> usize {
    length / 4 * 7 + 256
}

/// Appends `data` to `out` as blocks that refer to nothing before them and end on a whole byte.
pub fn compress(data: &[u8], out: &mut Vec<u8>) {
    write_block(data, false, out);
}

fn write_block(data: &[u8], is_last: bool, out: &mut Vec<u8>) {
    let code = Code::new(sample_counts(data));
    let start = out.len();
    out.resize(start + bound(data.len()), 0);
    let mut bits = Bits {
        out,
        position: start,
        waiting: 0,
        count: 0,
    };

    bits.put(is_last.into(), 1);
    code.write_header(&mut bits);
    let (groups, tail) = data.as_chunks::<GROUP>();
    let mut zeros = 0;
    for group in groups {
        if *group == [0; GROUP] {
            zeros += GROUP;
            continue;
        }
        if zeros > 0 {
            code.write_zeros(zeros, &mut bits);
            zeros = 0;
        }
        for four in group.as_chunks::<4>().0 {
            let (mut joined, mut length) = (0, 0);
            for symbol in four.iter().rev().map(|&byte| usize::from(byte)) {
                joined = joined << code.lengths[symbol] | code.bits[symbol];
                length += u32::from(code.lengths[symbol]);
            }
            bits.put(joined, length);
        }
    }
    code.write_zeros(zeros, &mut bits);
    for &byte in tail {
        code.write(usize::from(byte), &mut bits);
    }
    code.write(END_OF_BLOCK, &mut bits);

    if !is_last {
        // An empty stored block reaches the next whole byte (3.2.4).
        bits.put(0, 3);
        bits.put(0, (8 - bits.count) % 8);
        bits.put(0xffff_0000, 32);
    }
    let end = bits.position + usize::from(bits.count > 0);
    out.truncate(end);
}

/// Appends `data` to `out` as a whole zlib stream.
pub fn zlib(data: &[u8], out: &mut Vec<u8>) {
    out.extend(ZLIB_HEADER);
    write_block(data, true, out);
    out.extend(Adler::of(data).to_be_bytes());
}

/// The Adler-32 checksum of some bytes, in a form that can be joined to that of the next.
#[derive(Clone, Copy)]
pub struct Adler {
    sum: u32,
    length: u64,
}

impl Adler {
    pub fn of(data: &[u8]) -> Self {
        let mut hasher = simd_adler32::Adler32::new();
        hasher.write(data);
        Self {
            sum: hasher.finish(),
            length: data.len() as u64,
        }
    }

    pub fn append(&mut self, next: Self) {
        const BASE: u64 = 65521;
        let halves = |sum: u32| (u64::from(sum & 0xffff), u64::from(sum >> 16));
        let ((a, b), (next_a, next_b)) = (halves(self.sum), halves(next.sum));
        // `next` started from 1, and should have started from `a`.
        let shortfall = a + BASE - 1;
        let low = (next_a + shortfall) % BASE;
        let high = (b + next_b + next.length % BASE * shortfall) % BASE;
        *self = Self {
            sum: (high << 16 | low) as u32,
            length: self.length + next.length,
        };
    }

    pub fn to_be_bytes(self) -> [u8; 4] {
        self.sum.to_be_bytes()
    }
}

/// Estimates how often each symbol is needed. None gets zero, as most of the data goes unseen.
fn sample_counts(data: &[u8]) -> [u32; SYMBOLS] {
    // Prime, so that the samples do not stay in step with rows or channels.
    const STEP: usize = 13;
    let mut counts = [1; SYMBOLS];
    let groups = data.as_chunks::<GROUP>().0;
    let mut zeros = 0;
    for group in groups.iter().step_by(STEP) {
        if *group == [0; GROUP] {
            zeros += GROUP as u32;
        } else {
            group
                .iter()
                .for_each(|&byte| counts[usize::from(byte)] += 4);
        }
    }
    counts[SYMBOLS - 1] += zeros * 4 / LONGEST_MATCH as u32;
    for groups in 1..=4 {
        counts[length_code(groups * GROUP - 1).0] += zeros / 64 / groups as u32;
    }
    counts
}

/// The symbol for a match's length, its extra bits and their number (3.2.5).
fn length_code(length: usize) -> (usize, u64, u32) {
    match length - 3 {
        255 => (285, 0, 0),
        short @ ..8 => (257 + short, 0, 0),
        long => {
            let extra = long.ilog2() - 2;
            let symbol = 257 + 4 * extra as usize + (long >> extra);
            (symbol, long as u64 % (1 << extra), extra)
        }
    }
}

/// A canonical Huffman code for literals and lengths, each reversed for writing.
struct Code {
    bits: [u64; SYMBOLS],
    lengths: [u8; SYMBOLS],
}

impl Code {
    fn new(counts: [u32; SYMBOLS]) -> Self {
        // Raising the rarest counts flattens the tree until it is shallow enough.
        let mut floor = (counts.iter().sum::<u32>() >> (LONGEST_CODE - 1)).max(1);
        let lengths = loop {
            let lengths = huffman_lengths(counts.map(|count| count.max(floor)));
            if lengths.iter().all(|&length| length <= LONGEST_CODE) {
                break lengths;
            }
            floor *= 2;
        };
        // 3.2.2: codes rise by length, then by symbol.
        let mut bits = [0; SYMBOLS];
        let mut next = 0u16;
        for length in 1..=LONGEST_CODE {
            next <<= 1;
            for symbol in (0..SYMBOLS).filter(|&symbol| lengths[symbol] == length) {
                bits[symbol] = u64::from(next.reverse_bits() >> (16 - length));
                next += 1;
            }
        }
        Self { bits, lengths }
    }

    /// The header of a block with dynamic codes (3.2.7), after its first bit.
    #[inline(always)]
    fn write_header(&self, bits: &mut Bits) {
        bits.put(0b10, 2);
        bits.put(SYMBOLS as u64 - 257, 5);
        bits.put(2 - 1, 5);
        bits.put(19 - 4, 4);
        // The three repeat symbols go unused, so every length is sent as four bits.
        bits.put(0, 3 * 3);
        for _ in 0..16 {
            bits.put(4, 3);
        }
        // Only distance 1 occurs, but some readers want a complete code, which takes two.
        for length in self.lengths.into_iter().chain([1, 1]) {
            bits.put(u64::from(length.reverse_bits() >> 4), 4);
        }
    }

    #[inline(always)]
    fn write(&self, symbol: usize, bits: &mut Bits) {
        bits.put(self.bits[symbol], self.lengths[symbol].into());
    }

    /// Writes one zero, then copies of it.
    #[inline(always)]
    fn write_zeros(&self, count: usize, bits: &mut Bits) {
        let mut left = count;
        while left > 0 {
            if left == count || left < 3 {
                self.write(0, bits);
                left -= 1;
            } else {
                let length = left.min(LONGEST_MATCH);
                let (symbol, extra, extra_bits) = length_code(length);
                self.write(symbol, bits);
                // The code for distance 1 is one more zero bit.
                bits.put(extra, extra_bits + 1);
                left -= length;
            }
        }
    }
}

/// The depth of each symbol in a Huffman tree.
fn huffman_lengths(counts: [u32; SYMBOLS]) -> [u8; SYMBOLS] {
    const NODES: usize = 2 * SYMBOLS - 1;
    let mut order: [usize; SYMBOLS] = array::from_fn(|symbol| symbol);
    order.sort_unstable_by_key(|&symbol| u64::from(counts[symbol]) << 16 | symbol as u64);
    let mut weights = [u32::MAX; NODES];
    weights[..SYMBOLS].copy_from_slice(&counts);
    // Branches are made in rising weight, so the lightest node is the next leaf or the next branch.
    let (mut leaves, mut branch) = (order.into_iter().peekable(), SYMBOLS);
    let mut parents = [0; NODES];
    for parent in SYMBOLS..NODES {
        let mut weight = 0;
        for _ in 0..2 {
            let child = leaves
                .next_if(|&leaf| weights[leaf] <= weights[branch])
                .unwrap_or_else(|| {
                    branch += 1;
                    branch - 1
                });
            parents[child] = parent;
            weight += weights[child];
        }
        weights[parent] = weight;
    }
    let mut depths = [0; NODES];
    for node in (0..NODES - 1).rev() {
        depths[node] = depths[parents[node]] + 1;
    }
    array::from_fn(|symbol| depths[symbol])
}

/// Writes bits, lowest first. Its users are inlined, so that the fields stay in registers.
struct Bits<'a> {
    out: &'a mut [u8],
    position: usize,
    waiting: u64,
    count: u32,
}

impl Bits<'_> {
    /// Adds up to 56 bits. Storing eight bytes every time avoids a branch.
    #[inline(always)]
    fn put(&mut self, bits: u64, count: u32) {
        self.waiting |= bits << self.count;
        self.count += count;
        self.out[self.position..self.position + 8].copy_from_slice(&self.waiting.to_le_bytes());
        self.position += self.count as usize / 8;
        self.waiting >>= self.count & !7;
        self.count &= 7;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Noise with a random skew, between runs of zeros.
    fn piece(rng: &mut fastrand::Rng) -> Vec<u8> {
        let mut data = Vec::new();
        let skew = rng.u32(1..=8);
        for _ in 0..rng.usize(..40) {
            data.extend((0..rng.usize(..3000)).map(|_| rng.u8(..) >> rng.u32(..skew)));
            data.resize(data.len() + rng.usize(..900), 0);
        }
        data
    }

    #[test]
    fn joined_pieces_are_one_zlib_stream() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..40 {
            let (mut stream, mut whole) = (ZLIB_HEADER.to_vec(), Vec::new());
            let mut checksum = Adler::of(&[]);
            for _ in 0..rng.usize(..5) {
                let data = piece(&mut rng);
                compress(&data, &mut stream);
                checksum.append(Adler::of(&data));
                whole.extend(data);
            }
            stream.extend(LAST_BLOCK);
            stream.extend(checksum.to_be_bytes());
            assert!(miniz_oxide::inflate::decompress_to_vec_zlib(&stream).unwrap() == whole);
        }
    }

    #[test]
    fn every_run_length_and_the_worst_sample_survive() {
        let runs = (0..1100).map(|length| vec![0; length]);
        // The sampled groups hold none of the bytes that the rest is made of.
        let misleading = (0..100_000).map(|i| match i / GROUP % 13 {
            0 => i.trailing_zeros() as u8 + (i / 208usize).trailing_zeros() as u8,
            _ => 255,
        });
        for data in runs.chain([misleading.collect()]) {
            let mut stream = Vec::new();
            zlib(&data, &mut stream);
            assert!(miniz_oxide::inflate::decompress_to_vec_zlib(&stream).unwrap() == data);
        }
    }
}
