//! The byte-streams of an HT set (T.814 F.4).

use crate::bits::BitWriter;

/// MagSgn and SigProp: bits from the bottom of each byte, with a zero stuffed after 0xFF.
#[derive(Default)]
pub struct Forward {
    bytes: Vec<u8>,
    used: u32,
    free: u32,
}

impl Forward {
    pub fn bits(&mut self, value: u64, count: u32) {
        for i in 0..count {
            if self.free == 0 {
                self.free = if self.bytes.last() == Some(&0xFF) {
                    7
                } else {
                    8
                };
                self.used = 0;
                self.bytes.push(0);
            }
            *self.bytes.last_mut().expect("a byte is open") |=
                ((value >> i & 1) as u8) << self.used;
            self.used += 1;
            self.free -= 1;
        }
    }

    /// Ends a stream that the decoder extends with 0xFF.
    pub fn finish_with_ones(mut self) -> Vec<u8> {
        self.bits(0xFF, self.free);
        self.bytes.pop_if(|byte| *byte == 0xFF);
        self.bytes
    }

    /// Ends a stream that another may follow.
    pub fn finish_with_zeros(mut self) -> Vec<u8> {
        self.bits(0, u32::from(self.bytes.last() == Some(&0xFF)));
        self.bytes
    }
}

/// VLC and MagRef: bits from the bottom of each byte, and bytes from the end of the segment.
#[derive(Default)]
pub struct Backward {
    bytes: Vec<u8>,
    open: u8,
    used: u32,
}

impl Backward {
    /// A VLC stream, which starts with twelve bits for Scup.
    pub fn vlc() -> Self {
        Self {
            bytes: vec![0xFF],
            open: 0x0F,
            used: 4,
        }
    }

    pub fn bits(&mut self, value: u64, count: u32) {
        for i in 0..count {
            self.open |= ((value >> i & 1) as u8) << self.used;
            self.used += 1;
            let stuffs = self.open == 0x7F && self.bytes.last().is_none_or(|&last| last > 0x8F);
            if self.used == 8 || stuffs {
                self.bytes.push(self.open);
                (self.open, self.used) = (0, 0);
            }
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.bytes.extend((self.used > 0).then_some(self.open));
        self.bytes.reverse();
        self.bytes
    }
}

/// The adaptive run-length coder.
#[derive(Default)]
pub struct Mel {
    out: BitWriter,
    state: usize,
    run: usize,
}

impl Mel {
    /// Table 2.
    const EXPONENTS: [u32; 13] = [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5];

    pub fn symbol(&mut self, one: bool) {
        let exponent = Self::EXPONENTS[self.state];
        if one {
            self.out.bits(self.run, exponent + 1);
            (self.run, self.state) = (0, self.state.saturating_sub(1));
        } else if self.run + 1 == 1 << exponent {
            self.out.bit(true);
            (self.run, self.state) = (0, 12.min(self.state + 1));
        } else {
            self.run += 1;
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        if self.run > 0 {
            self.out.bit(true);
        }
        self.out.finish(false)
    }
}
