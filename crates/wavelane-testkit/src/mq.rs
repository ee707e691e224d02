//! The MQ encoder of Annex C.

/// Qe, NMPS, NLPS and SWITCH (Table C.2).
#[rustfmt::skip]
const STATES: [(u32, u8, u8, u8); 47] = [
    (0x5601, 1, 1, 1), (0x3401, 2, 6, 0), (0x1801, 3, 9, 0), (0x0AC1, 4, 12, 0),
    (0x0521, 5, 29, 0), (0x0221, 38, 33, 0), (0x5601, 7, 6, 1), (0x5401, 8, 14, 0),
    (0x4801, 9, 14, 0), (0x3801, 10, 14, 0), (0x3001, 11, 17, 0), (0x2401, 12, 18, 0),
    (0x1C01, 13, 20, 0), (0x1601, 29, 21, 0), (0x5601, 15, 14, 1), (0x5401, 16, 14, 0),
    (0x5101, 17, 15, 0), (0x4801, 18, 16, 0), (0x3801, 19, 17, 0), (0x3401, 20, 18, 0),
    (0x3001, 21, 19, 0), (0x2801, 22, 19, 0), (0x2401, 23, 20, 0), (0x2201, 24, 21, 0),
    (0x1C01, 25, 22, 0), (0x1801, 26, 23, 0), (0x1601, 27, 24, 0), (0x1401, 28, 25, 0),
    (0x1201, 29, 26, 0), (0x1101, 30, 27, 0), (0x0AC1, 31, 28, 0), (0x09C1, 32, 29, 0),
    (0x08A1, 33, 30, 0), (0x0521, 34, 31, 0), (0x0441, 35, 32, 0), (0x02A1, 36, 33, 0),
    (0x0221, 37, 34, 0), (0x0141, 38, 35, 0), (0x0111, 39, 36, 0), (0x0085, 40, 37, 0),
    (0x0049, 41, 38, 0), (0x0025, 42, 39, 0), (0x0015, 43, 40, 0), (0x0009, 44, 41, 0),
    (0x0005, 45, 42, 0), (0x0001, 45, 43, 0), (0x5601, 46, 46, 0),
];

/// A context's state and most probable symbol.
#[derive(Clone, Copy, Default)]
pub struct Context {
    pub state: u8,
    pub mps: bool,
}

/// Writes one codeword segment.
pub struct MqEncoder {
    a: u32,
    c: u32,
    ct: i32,
    /// Starts with the byte before the segment, and ends with B.
    bytes: Vec<u8>,
}

impl MqEncoder {
    pub fn new() -> Self {
        Self {
            a: 0x8000,
            c: 0,
            ct: 12,
            bytes: vec![0],
        }
    }

    pub fn encode(&mut self, context: &mut Context, decision: bool) {
        let (qe, next_mps, next_lps, switch) = STATES[usize::from(context.state)];
        let is_mps = decision == context.mps;
        self.a -= qe;
        if is_mps == (self.a >= qe) {
            self.c += qe;
        } else {
            self.a = qe;
        }
        if self.a < 0x8000 {
            context.state = if is_mps { next_mps } else { next_lps };
            context.mps ^= !is_mps && switch == 1;
        }
        while self.a < 0x8000 {
            self.a <<= 1;
            self.c <<= 1;
            self.ct -= 1;
            if self.ct == 0 {
                self.byte_out();
            }
        }
    }

    /// A length at which the finished segment can be cut and still give the decisions so far:
    /// four bytes more hold all of the C register.
    pub fn safe_length(&self) -> usize {
        self.bytes.len() - 1 + 4
    }

    /// FLUSH (C.2.9), or the predictable termination of D.4.2.
    pub fn finish(mut self, predictable: bool) -> Vec<u8> {
        if predictable {
            let mut bits = 12 - self.ct;
            while bits > 0 {
                self.push_out();
                bits -= self.ct;
            }
        } else {
            let top = self.c + self.a;
            self.c |= 0xFFFF;
            if self.c >= top {
                self.c -= 0x8000;
            }
            self.push_out();
            self.push_out();
        }
        self.bytes.pop_if(|byte| *byte == 0xFF);
        self.bytes.split_off(1)
    }

    fn push_out(&mut self) {
        self.c <<= self.ct;
        self.byte_out();
    }

    fn byte_out(&mut self) {
        let b = self.bytes.last_mut().expect("there is always a B");
        if *b != 0xFF && self.c >= 0x800_0000 {
            *b += 1;
            self.c &= 0x7FF_FFFF;
        }
        self.ct = if *b == 0xFF { 7 } else { 8 };
        let kept = 27 - self.ct;
        self.bytes.push((self.c >> kept) as u8);
        self.c &= (1 << kept) - 1;
    }
}
