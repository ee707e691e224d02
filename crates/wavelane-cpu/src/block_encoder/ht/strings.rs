//! The bit strings of an HT set. They are written plain, and stuffed at the end (T.814 F.4).

/// More than any string can have: 32 bits for each of 4,096 samples.
const MOST_BYTES: usize = 1 << 15;

/// Room for a string, or for a segment.
pub type Bytes = [u8; MOST_BYTES + 8];

pub fn bytes() -> Box<Bytes> {
    vec![0; size_of::<Bytes>()]
        .try_into()
        .expect("it has that size")
}

/// Appends bits, least significant first.
pub struct Writer<'a> {
    bytes: &'a mut Bytes,
    at: usize,
    /// The bits of the unfinished byte, and their number.
    pending: u64,
    held: u64,
}

/// What is left of a string after its whole bytes.
pub struct Stuffed {
    /// Where those end.
    pub end: usize,
    pub rest: u8,
    pub rest_bits: usize,
}

impl<'a> Writer<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a mut Bytes) -> Self {
        Self {
            bytes,
            at: 0,
            pending: 0,
            held: 0,
        }
    }

    /// Appends `count` bits, at most 56. The others must be zero.
    #[inline(always)]
    pub fn put(&mut self, bits: u64, count: u64) {
        let word = self.pending | bits << self.held;
        self.bytes[self.at % MOST_BYTES..][..8].copy_from_slice(&word.to_le_bytes());
        let held = self.held + count;
        self.at += held as usize / 8;
        (self.pending, self.held) = (word >> (held & 56), held % 8);
    }

    /// Writes the MagSgn stream to the start of `out`, and gives its length.
    #[inline(always)]
    pub fn finish_with_ones(self, out: &mut Bytes) -> usize {
        let stuffed = self.stuff::<false>(out, 0);
        let after_ff = out[..stuffed.end].ends_with(&[0xFF]);
        out[stuffed.end] = (stuffed.rest | 0xFF << stuffed.rest_bits) & 0xFF >> u8::from(after_ff);
        let end = stuffed.end + usize::from(stuffed.rest_bits > 0);
        // A decoder supplies a last FF for itself.
        end - usize::from(out[..end].ends_with(&[0xFF]))
    }

    /// Writes the string's whole bytes from `out[start]` on, in the order in which they are read.
    ///
    /// A byte has only seven bits after FF; or, `BACKWARD`, if they are all ones and the byte
    /// before is above 8F.
    #[inline(always)]
    pub fn stuff<const BACKWARD: bool>(mut self, out: &mut Bytes, start: usize) -> Stuffed {
        self.put(0, 0);
        stuff::<BACKWARD>(self.bytes, 8 * self.at + self.held as usize, out, start)
    }
}

#[inline(always)]
fn stuff<const BACKWARD: bool>(
    string: &Bytes,
    bits: usize,
    out: &mut Bytes,
    start: usize,
) -> Stuffed {
    const ONES: u64 = 0x0001_0101_0101_0101;
    let at_least = |word: u64, least: u64| (word & (0x7F * ONES)) + (0x80 - least) * ONES;
    let read = |position: usize| {
        let bytes = &string[position / 8 % MOST_BYTES..][..8];
        u64::from_le(bytemuck::pod_read_unaligned(bytes)) >> (position % 8)
    };
    let (mut position, mut end) = (0, start);
    let mut before = if BACKWARD { 0xFF } else { 0 };
    loop {
        let word = read(position);
        out[end % MOST_BYTES..][..8].copy_from_slice(&word.to_le_bytes());
        let earlier = word << 8 | before;
        let short = if BACKWARD {
            at_least(earlier, 0x10) & at_least(word, 0x7F)
        } else {
            at_least(earlier, 0x7F)
        } & earlier
            & (0x80 * ONES);
        if short == 0 && position + 56 <= bits {
            (position, end, before) = (position + 56, end + 7, earlier >> 56);
            continue;
        }
        let plain = short.trailing_zeros() as usize / 8;
        let whole = plain.min((bits - position) / 8);
        (position, end) = (position + 8 * whole, end + whole);
        let rest = (word >> (8 * whole)) as u8;
        if whole < plain || position + 7 > bits {
            return Stuffed {
                end,
                rest,
                rest_bits: bits - position,
            };
        }
        out[end] = rest & 0x7F;
        (position, end, before) = (position + 7, end + 1, u64::from(rest & 0x7F));
    }
}
