//! How the 32 threads of a workgroup trade values. All of them must make each call together.

use cubecl::prelude::*;

use crate::kernels::buffers::get;
use crate::records::LANES;

/// The `value` of the thread whose number is `lane`, modulo 32.
#[cube]
pub fn shuffle(value: u32, lane: u32, #[comptime] native: bool) -> u32 {
    if native {
        plane_shuffle(value, lane % LANES)
    } else {
        let mut values = Shared::<[u32]>::new_slice(LANES as usize);
        values[UNIT_POS as usize] = value;
        sync_cube();
        let taken = values[(lane % LANES) as usize];
        sync_cube();
        taken
    }
}

/// Waits for the others, and sees what they wrote to shared memory.
#[cube]
pub fn meet(#[comptime] native: bool) {
    if native {
        sync_plane();
    } else {
        sync_cube();
    }
}

/// The sum of the values of this thread and those before it.
#[cube]
pub fn running_sum(value: u32, #[comptime] native: bool) -> u32 {
    let mut sum = value;
    #[unroll]
    for step in 0u32..5u32 {
        let earlier = shuffle(sum, UNIT_POS - (1u32 << step), native);
        sum += select(UNIT_POS >= 1u32 << step, earlier, 0);
    }
    sum
}

/// The largest of all threads' values.
#[cube]
pub fn largest(value: u32, #[comptime] native: bool) -> u32 {
    let mut most = value;
    #[unroll]
    for step in 0u32..5u32 {
        most = most.max(shuffle(most, UNIT_POS ^ (1u32 << step), native));
    }
    most
}

/// Copies a multiple of 32 words from `input` to the start of shared memory.
#[cube]
pub fn load_tables(
    input: &[u32],
    shared: &mut [u32],
    #[comptime] start: u32,
    #[comptime] end: u32,
) {
    for round in 0..comptime!((end - start) / LANES) {
        let index = round * LANES + UNIT_POS;
        shared[index as usize] = get(input, start + index);
    }
    sync_cube();
}
