//! A codeword segment as one long number. Carries are settled here, and stuffing comes last, so
//! the arithmetic coder has neither to think of.

/// Zero bits before the first, so that there are always eight bytes to read or write.
const LEAD: usize = 64;

/// Bits, most significant first.
#[derive(Default)]
pub struct BitString {
    bytes: Vec<u8>,
    /// Where the first bit was appended, and where the next will be.
    start: usize,
    end: usize,
    /// The last eight bytes.
    tail: u64,
}

impl BitString {
    /// Starts again. The first `zeros` bits to come are known to be zero, and are left out.
    pub fn restart(&mut self, zeros: usize) {
        self.bytes.resize(self.bytes.len().max(LEAD / 8), 0);
        self.bytes[..LEAD / 8].fill(0);
        (self.start, self.end, self.tail) = (LEAD - zeros, LEAD - zeros, 0);
    }

    /// How many bits have been appended.
    pub fn len(&self) -> usize {
        self.end - self.start
    }

    /// Appends pieces of at most 48 bits each: a value, which may carry, and its length.
    #[inline(always)]
    pub fn extend(&mut self, pieces: impl ExactSizeIterator<Item = (u64, usize)>) {
        let most = self.end / 8 + 6 * pieces.len() + 1;
        if self.bytes.len() < most {
            self.bytes.resize(most, 0);
        }
        let (bytes, mut end, mut tail) = (&mut self.bytes[..], self.end, self.tail);
        let mut used = (end + 7) & !7;
        for (value, length) in pieces {
            end += length;
            let next = (end + 7) & !7;
            let overflowed;
            (tail, overflowed) = (tail << (next - used)).overflowing_add(value << (next - end));
            used = next;
            bytes[used / 8 - 8..][..8].copy_from_slice(&tail.to_be_bytes());
            if overflowed {
                carry(&mut bytes[..used / 8 - 8]);
            }
        }
        (self.end, self.tail) = (end, tail);
    }

    /// Adds the zeros that [`BitString::before`] and a [`Stuffer`] may read.
    pub fn close(&mut self) {
        self.extend([(0, 48); 2].into_iter());
    }

    /// The 48 bits before a position.
    pub fn before(&self, position: usize) -> u64 {
        self.at(LEAD + position - 48) >> 16
    }

    /// At least 57 bits, at the top.
    #[inline(always)]
    fn at(&self, position: usize) -> u64 {
        u64::from_be(bytemuck::pod_read_unaligned(
            &self.bytes[position / 8..][..8],
        )) << (position % 8)
    }
}

#[cold]
fn carry(bytes: &mut [u8]) {
    for byte in bytes.iter_mut().rev() {
        *byte = byte.wrapping_add(1);
        if *byte != 0 {
            break;
        }
    }
}

/// Makes bytes of a closed string, with a zero bit after each FF (T.800 C.2.7, D.6).
pub struct Stuffer<'a> {
    string: &'a BitString,
    position: usize,
    out: &'a mut [u8],
    count: usize,
    after_ff: bool,
}

impl<'a> Stuffer<'a> {
    /// Writes from `out[start]` on, and leaves `out` longer than what it has written.
    pub fn new(string: &'a BitString, out: &'a mut Vec<u8>, start: usize) -> Self {
        out.resize(out.len().max(start + string.len() / 7 + 8), 0);
        Self {
            string,
            position: LEAD,
            out,
            count: start,
            after_ff: false,
        }
    }

    /// Writes the fewest bytes that hold this many bits. Gives where they end, less a last FF,
    /// which a decoder supplies for itself.
    pub fn reach(&mut self, bits: usize) -> usize {
        const ONES: u64 = 0x0101_0101_0101_0100;
        let (mut position, mut count, mut after_ff) = (self.position, self.count, self.after_ff);
        while position < LEAD + bits {
            position -= usize::from(after_ff);
            let mut word = self.string.at(position) & u64::MAX >> u8::from(after_ff);
            let ff = loop {
                self.out[count..][..8].copy_from_slice(&word.to_be_bytes());
                let ff = ((word & (0x7F * ONES)) + ONES) & word & (0x80 * ONES);
                if ff != 0 || position + 56 >= LEAD + bits {
                    break ff.leading_zeros() as usize / 8;
                }
                (position, count) = (position + 56, count + 7);
                word = self.string.at(position);
            };
            let taken = (LEAD + bits - position).div_ceil(8).min(ff + 1);
            (position, count) = (position + 8 * taken, count + taken);
            after_ff = taken == ff + 1;
        }
        (self.position, self.count, self.after_ff) = (position, count, after_ff);
        count - usize::from(after_ff)
    }

    /// As [`Stuffer::reach`], but it keeps a last FF and adds the byte after it.
    pub fn reach_past_ff(&mut self, bits: usize) -> usize {
        self.reach(bits);
        self.reach(self.position - LEAD + usize::from(self.after_ff))
    }
}
