//! Brings the memory for a patch's next rows of pixels into cache, a little at a time.
//!
//! Asking for a whole row at once would stall until most of it had arrived. So the wavelet, which
//! has little use for the memory bus, asks for a few lines between its own steps.

use std::{collections::VecDeque, ops::Range};

use fearless_simd::Simd;
use wavelane_math::prefetch;

const CACHE_LINE: usize = 64;

/// How many rows ahead to look: a little more than the wavelet makes at once.
pub const ROWS: usize = 10;

/// Addresses that will soon be written.
#[derive(Default)]
pub struct Ahead {
    current: Range<usize>,
    later: VecDeque<Range<usize>>,
}

impl Ahead {
    /// Adds a row. Those that were not reached in time are dropped.
    pub fn push(&mut self, row: &[u8]) {
        if self.later.len() >= ROWS {
            self.later.pop_front();
        }
        self.later
            .push_back(row.as_ptr().addr()..row.as_ptr_range().end.addr());
    }

    /// Shares out the next addresses among the `rounds` of a loop, at most a cache line each.
    #[inline(always)]
    pub fn share(&mut self, rounds: usize) -> Stream {
        if self.current.is_empty() {
            self.current = self
                .later
                .pop_front()
                .unwrap_or(self.current.start..self.current.start);
        }
        let step = match self.current.len() {
            0 => 0,
            bytes if bytes > rounds * CACHE_LINE / 2 => CACHE_LINE,
            _ => CACHE_LINE / 2,
        };
        let address = self.current.start;
        self.current.start += rounds * step;
        Stream { address, step }
    }
}

/// Addresses that a loop asks for, one in each round.
#[derive(Clone, Copy, Default)]
pub struct Stream {
    address: usize,
    step: usize,
}

impl Stream {
    /// All of some bytes, `step` in each round.
    pub fn of(bytes: &[u8], step: usize) -> Self {
        Self {
            address: bytes.as_ptr().addr(),
            step,
        }
    }

    #[inline(always)]
    pub fn advance<S: Simd>(&mut self, simd: S) {
        prefetch(simd, self.address);
        self.address += self.step;
    }
}
