//! Decodes a wave's blocks, pooled across its sub-bands, components, tiles and images.

use std::{cmp::Reverse, mem::swap};

use fearless_simd::Simd;
use fearless_simd_macros::simd;
use wavelane_codestream::{Result, classic::tables::planes_in};
use wavelane_math::{Isa, dispatch};

use crate::{
    block::{BlockJob, Coefficients, copy_row},
    block_row::BlockRow,
    classic,
    memory::Pool,
    vector::{self, prefetch},
    wave::{Slice, Work},
    workers::{Scratch, Workers},
};

/// Fills each slice's `decoded`. It fails only if memory runs out.
pub fn decode(wave: &mut [Slice], works: &[Work], pool: &Pool, workers: &Workers) -> Result<()> {
    let sources: Vec<_> = wave
        .iter()
        .map(|slice| {
            slice
                .extents
                .view(works[slice.job].order.codestream.source())
        })
        .collect();
    let tasks = || {
        wave.iter().zip(&sources).flat_map(|(slice, bytes)| {
            slice
                .tasks
                .iter()
                .map(move |task| (&*slice.tiles[task.tile as usize], task, bytes))
        })
    };
    let mut block_rows = Vec::with_capacity(wave.iter().map(|slice| slice.tasks.len()).sum());
    let (mut count, mut row_count) = (0, 0);
    for (tile, task, _) in tasks() {
        let block_row = BlockRow::new(&tile.bands[task.band], task.row, pool)?;
        let area = block_row.area;
        block_rows.push(block_row);
        count += task.coded;
        row_count += task.coded * area.height().next_multiple_of(2) as usize;
    }

    let (mut blocks, mut rows) = (Vec::with_capacity(count), Vec::with_capacity(row_count));
    for ((tile, task, _), block_row) in tasks().zip(&mut block_rows) {
        let (band, first) = (&tile.bands[task.band], blocks.len());
        for (block, x) in tile
            .row_of_blocks(task.band, task.row)
            .iter()
            .zip(band.grid.columns())
        {
            if block.passes > 0 {
                blocks.push((
                    band.rect.cell(band.block_size, x, task.row).columns(),
                    Coefficients::default(),
                ));
            }
        }
        block_row.lend(
            blocks[first..].iter().map(|(columns, _)| columns.clone()),
            &mut rows,
        );
    }
    let mut jobs = Vec::with_capacity(count);
    let (mut outs, mut rest) = (blocks.iter_mut(), rows.as_mut_slice());
    for (tile, task, bytes) in tasks() {
        let band = &tile.bands[task.band];
        let height = band.row_of_blocks(task.row).height() as usize;
        let coded = tile
            .row_of_blocks(task.band, task.row)
            .iter()
            .filter(|block| block.passes > 0);
        jobs.extend(coded.zip(&mut outs).map(|(&block, (columns, out))| {
            BlockJob {
                tile,
                band,
                block,
                width: columns.len(),
                height,
                rows: rest
                    .split_off_mut(..height.next_multiple_of(2))
                    .expect("each block was lent its rows"),
                bytes,
                out,
            }
        }));
    }
    workers.for_each(groups(&mut jobs, workers), |scratch, group| {
        decode_group(workers.isa, scratch, group, pool)
    })?;

    let mut rest = blocks.as_mut_slice();
    let unfinished = tasks()
        .zip(&mut block_rows)
        .map(|((tile, task, _), block_row)| {
            (
                tile,
                task.band,
                block_row,
                rest.split_off_mut(..task.coded).expect("they were counted"),
            )
        });
    let mut unfinished: Vec<_> = unfinished.collect();
    let share = unfinished.len().div_ceil(4 * workers.threads).max(1);
    workers.for_each(unfinished.chunks_mut(share).collect(), |_, share| {
        share
            .iter_mut()
            .try_for_each(|(tile, band, block_row, blocks)| {
                block_row.finish(tile, *band, blocks, pool)
            })
    })?;
    let mut block_rows = block_rows.into_iter();
    for slice in wave {
        slice.decoded = block_rows.by_ref().take(slice.tasks.len()).collect();
    }
    Ok(())
}

/// Sorts the blocks, and cuts them into groups that keep each other's lanes busy.
pub fn groups<'j, 'a>(
    jobs: &'j mut [BlockJob<'a>],
    workers: &Workers,
) -> Vec<&'j mut [BlockJob<'a>]> {
    jobs.sort_by_cached_key(|job| Reverse(sort_key(job)));
    // With few blocks, narrower groups give more threads something to do.
    let share = jobs.len().div_ceil(workers.threads).next_power_of_two();
    let lanes = vector::lanes(workers.isa).min(share);
    let mut groups = Vec::new();
    let mut rest = jobs;
    while !rest.is_empty() {
        let group;
        (group, rest) = rest.split_at_mut(group_length(&rest[..rest.len().min(lanes)]));
        groups.push(group);
    }
    groups
}

/// Leaves each block's coefficients in its rows or, if they need more than words, in a buffer.
fn decode_group(
    isa: Isa,
    scratch: &mut Scratch,
    group: &mut [BlockJob],
    pool: &Pool,
) -> Result<()> {
    for (job, spare) in group.iter_mut().zip(&mut scratch.blocks) {
        swap(&mut job.out.samples, spare);
    }
    if group[0].block.ht {
        scratch.ht.decode(group)?;
    } else {
        scratch.classic.decode(group)?;
    }
    dispatch!(isa, simd => place(simd, group));
    for (job, spare) in group.iter_mut().zip(&mut scratch.blocks) {
        if job.out.wide {
            *spare = pool.take::<i32>(job.out.stride * job.height)?;
        } else {
            swap(&mut job.out.samples, spare);
        }
    }
    Ok(())
}

/// Copies the blocks that were decoded into words, but not yet into their rows.
#[inline(never)]
#[simd]
fn place<S: Simd>(simd: S, mut group: &mut [BlockJob]) {
    while let Some((job, later)) = group.split_first_mut() {
        if !job.out.placed && !job.out.wide {
            // Rows lie far apart, so the processor cannot guess the next block's.
            let mut next = later.first().map_or(&[][..], |next| next.rows).iter();
            for (from, to) in job
                .out
                .samples
                .get()
                .chunks(job.out.stride)
                .zip(&mut *job.rows)
            {
                if let Some(row) = next.next() {
                    prefetch(simd, row.as_ptr());
                    prefetch(simd, row.as_ptr().wrapping_add(row.len() / 2));
                }
                copy_row(from, to);
            }
        }
        group = later;
    }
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
pub fn sort_key(job: &BlockJob) -> u64 {
    let class = |size: usize| u64::from(size.next_power_of_two().ilog2());
    let shape = u64::from(kind(job)) << 48 | class(job.width) << 44 | class(job.height) << 40;
    if job.block.ht {
        // These gain more from staying beside their neighbours, whose rows adjoin theirs.
        return shape;
    }
    let density = (job.block.bytes.min(1 << 19) << 12) / (job.width * job.height) as u32;
    shape | u64::from(planes_in(job.block.passes.into())) << 32 | u64::from(density)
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
