//! Decodes a wave's blocks, pooled across its sub-bands, components, tiles and images.

use std::cmp::Reverse;

use wavelane_codestream::{Result, classic::tables::planes_in};

use crate::{
    block::{BlockJob, Pool},
    classic, vector,
    wave::{Slice, Work},
    workers::Workers,
};

/// Fills each slice's `decoded`. It fails only if memory runs out.
pub fn decode(wave: &mut [Slice], works: &[Work], pool: &Pool, workers: &Workers) -> Result<()> {
    let mut parts = Vec::with_capacity(wave.len());
    for Slice {
        job,
        tiles,
        blocks,
        extents,
        decoded,
        ..
    } in wave
    {
        *decoded = pool.take(
            blocks
                .iter()
                .map(|task| 2 * usize::from(task.width.max(16)) * usize::from(task.height)),
        );
        parts.push((
            extents.view(works[*job].order.codestream.source()),
            &*tiles,
            &*blocks,
            decoded,
        ));
    }
    let mut jobs = Vec::with_capacity(parts.iter().map(|part| part.2.len()).sum());
    for (bytes, tiles, blocks, decoded) in &mut parts {
        for (task, out) in blocks.iter().zip(decoded.iter_mut()) {
            let tile = &*tiles[task.tile as usize];
            let (band, block) = (&tile.bands[task.band as usize], tile.blocks[task.block]);
            jobs.push(BlockJob {
                tile,
                band,
                block,
                width: task.width.into(),
                height: task.height.into(),
                bytes,
                out,
            });
        }
    }
    jobs.sort_by_cached_key(|job| Reverse(sort_key(job)));
    // With few blocks, narrower groups give more threads something to do.
    let share = jobs.len().div_ceil(workers.threads).next_power_of_two();
    let lanes = vector::lanes(workers.isa).min(share);
    let mut groups = Vec::new();
    let mut rest = jobs.as_mut_slice();
    while !rest.is_empty() {
        let group;
        (group, rest) = rest.split_at_mut(group_length(&rest[..rest.len().min(lanes)]));
        groups.push(group);
    }
    workers.for_each(groups, |scratch, group| {
        if group[0].block.ht {
            scratch.ht.decode(group)
        } else {
            scratch.classic.decode(group)
        }
    })
}

/// Blocks can share a group only if this is the same.
fn kind(job: &BlockJob) -> u16 {
    if job.block.ht {
        0
    } else {
        1 + u16::from(job.band.block_style.0)
    }
}

/// Blocks with near keys keep each other's lanes busy. The largest key is the longest work.
fn sort_key(job: &BlockJob) -> u64 {
    let class = |size: usize| u64::from(size.next_power_of_two().ilog2());
    let planes = if job.block.ht {
        0
    } else {
        u64::from(planes_in(job.block.passes.into()))
    };
    let density = (job.block.bytes.min(1 << 19) << 12) / (job.width * job.height) as u32;
    u64::from(kind(job)) << 48
        | class(job.width) << 44
        | class(job.height) << 40
        | planes << 32
        | u64::from(density)
}

/// How many of these sorted blocks to decode together.
fn group_length(jobs: &[BlockJob]) -> usize {
    // A group is as wide and as high as its largest block.
    let (mut width, mut height) = (0, 0);
    let fitting = jobs.iter().take_while(|job| {
        (width, height) = (job.width.max(width), job.height.max(height));
        kind(job) == kind(&jobs[0]) && width * height <= 4096
    });
    let jobs = &jobs[..fitting.count()];
    if jobs[0].block.ht {
        jobs.len()
    } else {
        classic::worth_grouping(jobs)
    }
}
