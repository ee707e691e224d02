//! Brings the memory for a patch's next rows of pixels into cache, a little at a time.
//!
//! Asking for a whole row at once would stall until most of it had arrived. So the wavelet, which
//! has little use for the memory bus, asks for a few lines between its own steps.

use std::{collections::VecDeque, ops::Range};

use fearless_simd::Simd;

use crate::vector::prefetch;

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

    /// Asks for the next few cache lines.
    #[inline(always)]
    pub fn advance<S: Simd, const LINES: usize>(&mut self, simd: S) {
        if self.current.is_empty() {
            let Some(next) = self.later.pop_front() else {
                return;
            };
            self.current = next;
        }
        for line in 0..LINES {
            prefetch(
                simd,
                std::ptr::without_provenance::<u8>(self.current.start + line * CACHE_LINE),
            );
        }
        self.current.start += LINES * CACHE_LINE;
    }
}
