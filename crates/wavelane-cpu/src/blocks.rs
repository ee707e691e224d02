//! Decodes a wave's blocks, pooled across its sub-bands, components, tiles and images.

use std::cmp::Reverse;

use wavelane_codestream::{Error, Result};

use crate::{
    block::{BlockJob, Pool},
    classic,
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
            if block.ht {
                return Err(Error::Unsupported("HTJ2K code-blocks".into()));
            }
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
    jobs.sort_by_cached_key(|job| Reverse(classic::sort_key(job)));
    let mut groups = Vec::new();
    let mut rest = jobs.as_mut_slice();
    while !rest.is_empty() {
        let group;
        (group, rest) = rest.split_at_mut(classic::group_length(rest, workers.isa));
        groups.push(group);
    }
    workers.for_each(groups, |scratch, group| scratch.classic.decode(group))
}
