//! Bits packed from the top of each byte, with a zero stuffed after 0xFF (B.10.1, D.6).

/// Writes packet headers and bypassed passes.
#[derive(Default)]
pub struct BitWriter {
    /// The bytes so far; the last may be partly filled.
    pub bytes: Vec<u8>,
    free: u32,
}

impl BitWriter {
    pub fn bit(&mut self, bit: bool) {
        if self.free == 0 {
            self.free = if self.bytes.last() == Some(&0xFF) {
                7
            } else {
                8
            };
            self.bytes.push(0);
        }
        self.free -= 1;
        *self.bytes.last_mut().expect("a byte is open") |= u8::from(bit) << self.free;
    }

    pub fn bits(&mut self, value: usize, count: u32) {
        (0..count)
            .rev()
            .for_each(|i| self.bit(value as u64 >> i & 1 == 1));
    }

    /// Fills the last byte, which may not be 0xFF, with zeros or with 0, 1, 0, 1 and so on.
    pub fn finish(mut self, alternate: bool) -> Vec<u8> {
        let mut bit = false;
        while self.free > 0 || self.bytes.last() == Some(&0xFF) {
            self.bit(bit);
            bit ^= alternate;
        }
        self.bytes
    }
}
