//! The only ways into the three buffers. They keep a wrong place inside, which indexing does not:
//! CubeCL 0.11 adds no checks to it, even in its checked mode.

use cubecl::prelude::*;

#[cube]
pub fn get(buffer: &[u32], at: u32) -> u32 {
    buffer[(at as usize).min(buffer.len() - 1)]
}

#[cube]
pub fn set<T: CubePrimitive>(buffer: &mut [T], at: u32, value: T) {
    let last = buffer.len() - 1;
    buffer[(at as usize).min(last)] = value;
}
