//! The MEL decoder (T.814 7.1.3, 7.3.3). It writes out a block's events as a string of bits, a
//! batch at a time, since nothing says how many there are.

use wavelane_codestream::ff_bytes;

use super::tables::MEL_EXPONENTS;

/// A block has at most 1,280 events, and a batch may run well past them.
pub const EVENT_BYTES: usize = 256;

/// One for each quad, and one more for each pair in the first row.
pub fn most_events(columns: u16, rows: u16) -> u16 {
    columns * rows + columns / 2
}

/// What six bits of the stream give in one state: as many whole codewords as fit in 40 events.
#[derive(Clone, Copy)]
#[repr(align(16))]
struct Step {
    /// The first at the top.
    events: u64,
    count: u8,
    used: u8,
    /// The next state, times 64.
    next: u16,
}

static STEPS: [Step; 1024] = table!(
    1024,
    Step {
        events: 0,
        count: 0,
        used: 0,
        next: 0
    },
    |index| {
        let (mut state, bits) = (index / 64 % 13, index as u32 % 64);
        let (mut events, mut count, mut used) = (0, 0, 0);
        while used < 6 {
            let exponent = MEL_EXPONENTS[state];
            let full_run = bits >> (5 - used) & 1 != 0;
            let length = if full_run { 1 } else { 1 + exponent };
            if used + length > 6 {
                break;
            }
            let more = if full_run {
                1 << exponent
            } else {
                1 + (bits >> (6 - used - length) & ((1 << exponent) - 1))
            };
            if count + more > 40 {
                break;
            }
            (count, used) = (count + more, used + length);
            events |= (!full_run as u64) << (64 - count);
            state = if full_run {
                state + (state < 12) as usize
            } else {
                state.saturating_sub(1)
            };
        }
        Step {
            events,
            count: count as u8,
            used: used as u8,
            next: 64 * state as u16,
        }
    }
);

/// How far a block's MEL stream has been decoded.
#[derive(Clone, Copy, Default)]
pub struct Mel<'a> {
    /// The rest of the clean-up segment.
    bytes: &'a [u8],
    after_ff: bool,
    /// Bits that were taken from `bytes`, at the top, and their number.
    bits: u64,
    held: u32,
    state: u16,
    /// The number of events written.
    pub count: u16,
}

impl<'a> Mel<'a> {
    pub fn new(suffix: &'a [u8]) -> Self {
        Self {
            bytes: suffix,
            ..Self::default()
        }
    }

    /// Adds at least nine events to the string, or enough that it has the `most` that can be used.
    #[inline]
    pub fn extend(&mut self, events: &mut [u8; EVENT_BYTES], most: u16) {
        self.load();
        let mut count = usize::from(self.count);
        let mut pending = u64::from(events[count / 8 % EVENT_BYTES] & !(0xFF >> (count % 8))) << 56;
        for _ in 0..9 {
            let step = STEPS[(usize::from(self.state) + (self.bits >> 58) as usize) % STEPS.len()];
            self.bits <<= step.used;
            self.held -= u32::from(step.used);
            self.state = step.next;
            let word = pending | step.events >> (count % 8);
            events[(count / 8).min(EVENT_BYTES - 8)..][..8].copy_from_slice(&word.to_be_bytes());
            pending = word << ((count % 8 + usize::from(step.count)) & 56);
            count += usize::from(step.count);
            if count >= usize::from(most) {
                // The bits after these mean nothing, and will not be used.
                count = 8 * EVENT_BYTES;
                break;
            }
        }
        self.count = count as u16;
    }

    /// Brings the bits held to at least 56.
    #[inline]
    fn load(&mut self) {
        if let Some((&word, [_, ..])) = self.bytes.split_first_chunk() {
            let word = u64::from_be_bytes(word);
            let has_ff = ff_bytes(word) != 0;
            if !has_ff && !self.after_ff {
                let taken = (63 - self.held) / 8;
                self.bits |= (word & !(u64::MAX >> (8 * taken))) >> self.held;
                self.held += 8 * taken;
                self.bytes = &self.bytes[taken as usize..];
            }
        }
        while self.held < 56 {
            // The segment's last 12 bits give the suffix's length, and count as ones here.
            let byte = match *self.bytes {
                [] | [_] => 0xFF,
                [byte, _] => byte | 0x0F,
                [byte, ..] => byte,
            };
            self.bytes = self.bytes.get(1..).unwrap_or_default();
            let count = 8 - u32::from(self.after_ff);
            self.bits |= u64::from(byte) << (64 - count) >> self.held;
            self.held += count;
            self.after_ff = byte == 0xFF;
        }
    }
}
