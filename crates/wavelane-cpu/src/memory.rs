//! Working memory that is aligned for any vector and kept from one use to the next.

use std::sync::Mutex;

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

/// Unused buffers, by the power of two of their size, so that no page is faulted in twice.
#[derive(Default)]
pub struct Pool(Mutex<Idle>);

#[derive(Default)]
struct Idle {
    classes: Vec<Vec<Buffer>>,
    bytes: usize,
}

impl Pool {
    /// Buffers of sizes that are no longer wanted are dropped once there are this many bytes of them.
    const MOST_IDLE_BYTES: usize = 64 << 20;

    fn class(bytes: usize) -> usize {
        bytes.max(1).ilog2() as usize
    }

    /// A buffer with room for `count` samples.
    pub fn take<T>(&self, count: usize) -> Result<Buffer> {
        let class = Self::class((count * size_of::<T>()).next_multiple_of(VECTOR) + VECTOR);
        let mut idle = self.0.lock().expect("no holder panics");
        let mut buffer = idle
            .classes
            .get_mut(class)
            .and_then(Vec::pop)
            .unwrap_or_default();
        idle.bytes -= buffer.bytes();
        if buffer.bytes() == 0 && idle.bytes > Self::MOST_IDLE_BYTES {
            *idle = Idle::default();
        }
        drop(idle);
        buffer.reserve::<T>(count)?;
        Ok(buffer)
    }

    pub fn put(&self, buffers: impl IntoIterator<Item = Buffer>) {
        let mut idle = self.0.lock().expect("no holder panics");
        for buffer in buffers {
            let class = Self::class(buffer.bytes());
            if idle.classes.len() <= class {
                idle.classes.resize_with(class + 1, Vec::new);
            }
            idle.bytes += buffer.bytes();
            idle.classes[class].push(buffer);
        }
    }
}
