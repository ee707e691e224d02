//! Working memory that is aligned for any vector and kept from one use to the next.

use bytemuck::{Pod, Zeroable};
use wavelane_codestream::{Result, grow};

/// The bytes in the widest vector. Kernels work in whole vectors and may run over by that much.
pub const VECTOR: usize = 64;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; VECTOR]);

impl Default for CacheLine {
    fn default() -> Self {
        Self::zeroed()
    }
}

/// Bytes that can be seen as any type of sample. They keep whatever was last put in them.
#[derive(Default)]
pub struct Buffer(Vec<CacheLine>);

impl Buffer {
    /// Makes room for `count` samples and a vector more.
    pub fn reserve<T>(&mut self, count: usize) -> Result<()> {
        let lines = count.saturating_mul(size_of::<T>()).div_ceil(VECTOR) + 1;
        if lines > self.0.capacity() {
            // Growing in place would copy stale samples, and might double the size.
            self.0 = Vec::new();
        }
        grow(&mut self.0, lines)
    }

    pub fn bytes(&self) -> usize {
        self.0.len() * VECTOR
    }

    #[inline(always)]
    pub fn get<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }

    #[inline(always)]
    pub fn get_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}
