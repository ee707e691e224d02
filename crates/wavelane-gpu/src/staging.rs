//! Writes to staging memory past the cache.
//!
//! The host never reads that memory. An ordinary store would first fetch each line of it, which on
//! a server takes longer than all the rest of the host's work on an HT block.

#![allow(unsafe_code, reason = "safe Rust has no streaming store")]

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m128i, _MM_HINT_T0, _mm_prefetch, _mm_sfence, _mm_stream_si128};

const LINE_WORDS: usize = 16;

/// Copies a buffer that is being filled to `out`, in whole lines while they are in cache.
pub struct Trail<'a> {
    out: &'a mut [u32],
    /// The words before the first whole line, and the end of what has been copied after them.
    head: usize,
    done: usize,
}

impl<'a> Trail<'a> {
    pub fn new(out: &'a mut [u32]) -> Self {
        let head = out.as_ptr().align_offset(4 * LINE_WORDS).min(out.len());
        Self {
            out,
            head,
            done: head,
        }
    }

    /// `filled` is all of the buffer so far.
    pub fn follow(&mut self, filled: &[u32]) {
        let lines = filled
            .get(self.done..)
            .unwrap_or_default()
            .as_chunks::<LINE_WORDS>()
            .0;
        let words = lines.as_flattened();
        let out = &mut self.out[self.done..][..words.len()];
        self.done += words.len();
        #[cfg(target_arch = "x86_64")]
        for (to, &from) in out
            .as_chunks_mut::<4>()
            .0
            .iter_mut()
            .zip(words.as_chunks::<4>().0)
        {
            // SAFETY: `to` is aligned, and nothing else touches it before the fence in `drop`.
            unsafe { _mm_stream_si128(to.as_mut_ptr().cast(), bytemuck::cast::<_, __m128i>(from)) };
        }
        #[cfg(not(target_arch = "x86_64"))]
        out.copy_from_slice(words);
    }

    /// Copies what is left of the whole buffer.
    pub fn finish(mut self, all: &[u32]) {
        self.follow(all);
        self.out[..self.head].copy_from_slice(&all[..self.head]);
        self.out[self.done..].copy_from_slice(&all[self.done..]);
    }
}

#[cfg(target_arch = "x86_64")]
impl Drop for Trail<'_> {
    fn drop(&mut self) {
        // SAFETY: every such processor has SSE.
        unsafe { _mm_sfence() };
    }
}

/// Asks for bytes that will soon be copied.
pub fn prefetch(bytes: &[u8]) {
    for _line in bytes.chunks(4 * LINE_WORDS) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: as above.
        unsafe {
            _mm_prefetch::<_MM_HINT_T0>(_line.as_ptr().cast())
        };
    }
}
