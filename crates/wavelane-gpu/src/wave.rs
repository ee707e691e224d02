//! Joins parts into one upload and one list of launches.
//!
//! `input` has the constant tables, a record for each block, the blocks' numbers in the order of
//! their launches, the launches' tables, the wavelet levels, and the coded data.

use std::{cell::RefCell, cmp::Reverse, collections::BTreeMap, mem::take, ops::Range, sync::Arc};

use bytemuck::{cast_slice, cast_slice_mut};
use rayon::prelude::*;
use wavelane_codestream::{Result, classic::segments::Segments, grow};

use crate::{
    Teams,
    device::{ALIGNMENT, Commands, Launch},
    levels::LevelTask,
    part::Part,
    pixels::Task,
    records::{self, Kernel, LANES, Level, words},
    routes::{Order, Route},
    staging::{Trail, prefetch},
    tables,
    trace::Call,
};

/// How many blocks a host thread writes at a time.
const RUN_OF_BLOCKS: usize = 64;
/// A launch with fewer workgroups leaves a large device partly idle, so they are made smaller.
const ENOUGH_GROUPS: u32 = 2048;

/// What is added to the places in a part's records.
#[derive(Clone, Copy, Default)]
pub struct Base {
    pub block: usize,
    level: usize,
    data: u32,
    work: u32,
    samples: u32,
    pub out: u32,
}

/// Parts on their way through the device.
pub struct Wave<'a> {
    pub parts: Vec<Part<'a>>,
    pub bases: Vec<Base>,
    /// The bytes of the caller's buffer that are `out`, if the samples stay on the device.
    resident: Option<Range<u64>>,
    totals: Base,
}

impl<'a> Wave<'a> {
    pub fn new(parts: Vec<Part<'a>>, resident: bool) -> Self {
        let span = |first: &Part, last: &Part| {
            first.out_bytes().start / ALIGNMENT * ALIGNMENT..last.out_bytes().end
        };
        let resident = resident.then(|| span(&parts[0], &parts[parts.len() - 1]));
        let blocks: usize = parts.iter().map(|part| part.blocks.len()).sum();
        let mut totals = Base {
            work: (blocks as u32).next_multiple_of(32),
            out: resident
                .as_ref()
                .map_or(0, |bytes| (bytes.start as u32).wrapping_neg()),
            ..Base::default()
        };
        let bases = parts.iter().map(|part| {
            let base = totals;
            totals.block += part.blocks.len();
            totals.level += part.levels.len();
            totals.data += part.data_words as u32;
            totals.work += (part.work_words as u32).next_multiple_of(32);
            totals.samples += part.sample_bytes() as u32;
            if resident.is_none() {
                totals.out += part.out_bytes().end.next_multiple_of(ALIGNMENT) as u32;
            }
            base
        });
        Self {
            bases: bases.collect(),
            parts,
            resident,
            totals,
        }
    }

    /// Writes `input` to the memory that `staging` gives, and says what the device is to do with it.
    ///
    /// `sharers` is the number of waves like it that the device will have at once.
    pub fn pack<'s>(
        &self,
        teams: Teams,
        sharers: u32,
        staging: impl FnOnce(usize) -> Result<&'s mut [u32]>,
    ) -> Result<Commands> {
        let mut order = Order::new(&self.parts, &self.bases, teams, sharers);
        let list = tables::END + self.totals.block as u32 * words::<records::Block>();
        let mut schedule = Schedule {
            start: list,
            words: take(&mut order.numbers),
            launches: Vec::new(),
            makes_samples: false,
        };
        let mut work_words = self.totals.work;
        let groups = order.groups(list, &mut work_words);
        schedule.launch_table(Kernel::Classic, cast_slice(&groups), groups.len() as u32);
        for (kernel, first, last) in [
            (Kernel::Assemble, Route::Zeros, Route::Team),
            (Kernel::HtCodes, Route::HtPlain, Route::HtRefined),
            (Kernel::HtMagnitudes, Route::HtPlain, Route::HtRefined),
            (Kernel::HtRefine, Route::HtRefined, Route::HtRefined),
        ] {
            let blocks = order.run(first, last);
            schedule.launch(kernel, blocks.start, blocks.len() as u32);
        }
        let renders = self.schedule_pixels(&mut schedule);
        let levels = self.schedule_levels(&mut schedule);

        let data = levels + self.totals.level as u32 * words::<Level>();
        // Kernels load a little ahead.
        let input_words = (data + self.totals.data) as usize + 64;
        let mut rest = staging(input_words)?;
        let mut take = |end: u32| {
            rest.split_off_mut(..end as usize)
                .expect("it has that size")
        };
        take(tables::END).copy_from_slice(&tables::TABLES);
        let records = cast_slice_mut(take(list - tables::END));
        take(levels - list).copy_from_slice(&schedule.words);
        self.write_levels(cast_slice_mut(take(data - levels)));
        self.write_blocks(records, data, take(self.totals.data))?;
        Ok(Commands {
            input_words,
            work_words: work_words as usize + 1,
            statuses: self.totals.block,
            out: self.resident.clone().unwrap_or(0..self.totals.out.into()),
            sample_bytes: self.totals.samples as usize,
            launches: schedule.launches,
            renders,
            teams: !order.run(Route::Team, Route::Team).is_empty(),
        })
    }

    /// Adds the tables and tasks of the pixel kernels, and gives their launches.
    fn schedule_pixels(&self, schedule: &mut Schedule) -> Vec<Call> {
        let mut launches = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        for (part, base) in self.parts.iter().zip(&self.bases) {
            let bases = [schedule.next_byte(), base.samples, base.out];
            schedule.words.extend(&part.rendering.tables);
            for task in &part.rendering.tasks {
                // Each task of a launch gets as many workgroups as the largest.
                let key = (Arc::as_ptr(&task.code), task.groups.ilog2());
                let (tasks, fields) = launches.entry(key).or_default();
                tasks.push(task);
                fields.extend(task.fields(&bases));
            }
        }
        let calls = launches.into_values().map(|(tasks, fields)| {
            let call = Task::launch_together(&tasks, schedule.next_byte());
            schedule.words.extend(fields);
            call
        });
        calls.collect()
    }

    /// Adds the launches of the wavelet levels, and gives the place of their records.
    fn schedule_levels(&self, schedule: &mut Schedule) -> u32 {
        let mut launches = BTreeMap::<_, Vec<_>>::new();
        let levels = self.parts.iter().flat_map(|part| {
            let makes_samples = move |level: &LevelTask| level.depth == 0 && !part.direct;
            part.levels
                .iter()
                .map(move |level| (level, makes_samples(level)))
        });
        for (index, (level, makes_samples)) in levels.enumerate() {
            launches
                .entry((Reverse(level.depth), level.kernel, makes_samples))
                .or_default()
                .push((index as u32, level.size));
        }
        let records = schedule.start
            + (schedule.words.len() + 2 * launches.len() + 2 * self.totals.level) as u32;
        for ((_, kernel, makes_samples), levels) in launches {
            // Each strip repeats a few rows of its neighbours' work, but low ones finish sooner.
            let all: u64 = levels
                .iter()
                .map(|&(_, (strips, pairs))| u64::from(strips) * u64::from(pairs))
                .sum();
            let height = (all / u64::from(ENOUGH_GROUPS)).clamp(2, 32) as u32;
            let (mut table, mut count) = (vec![levels.len() as u32, height], 0);
            for (index, (strips, pairs)) in levels {
                table.extend([count, records + index * words::<Level>()]);
                count += strips * pairs.div_ceil(height);
            }
            schedule.makes_samples = makes_samples;
            schedule.launch_table(kernel, &table, count);
        }
        records
    }

    fn write_levels(&self, out: &mut [Level]) {
        let levels = self.parts.iter().zip(&self.bases).flat_map(|(part, base)| {
            let samples = if part.direct { base.out } else { base.samples };
            part.levels
                .iter()
                .map(move |level| (level, base.work, samples))
        });
        for ((level, work, samples), out) in levels.zip(out) {
            *out = level.record;
            for component in &mut out.components {
                for grid in component.bands.iter_mut().chain([&mut component.whole]) {
                    grid.origin = grid.origin.wrapping_add(work);
                }
                component.samples.origin = component.samples.origin.wrapping_add(samples);
            }
        }
    }

    /// Writes the blocks' records, and their coded data, which starts at `place` in `input`.
    fn write_blocks(
        &self,
        mut records: &mut [records::Block],
        place: u32,
        mut data: &mut [u32],
    ) -> Result<()> {
        let mut runs = Vec::new();
        for (part, base) in self.parts.iter().zip(&self.bases) {
            for (index, tasks) in part.blocks.chunks(RUN_OF_BLOCKS).enumerate() {
                let next = part.blocks.get((index + 1) * RUN_OF_BLOCKS);
                let words = next.map_or(part.data_words as u32, |next| next.record.data)
                    - tasks[0].record.data;
                let records = records.split_off_mut(..tasks.len()).expect("counted");
                runs.push((
                    part,
                    base,
                    tasks,
                    records,
                    data.split_off_mut(..words as usize).expect("counted"),
                ));
            }
        }
        runs.into_par_iter()
            .try_for_each(|(part, base, tasks, records, data)| {
                let moved = Vec::from_iter(tasks.iter().map(|task| records::Block {
                    data: place + base.data + task.record.data,
                    scratch: base.work + task.record.scratch,
                    target: base.work + task.record.target,
                    ..task.record
                }));
                Trail::new(cast_slice_mut(records)).finish(cast_slice(&moved));
                MEMORY.with_borrow_mut(|(segments, buffer)| {
                    let length = data.len();
                    grow(buffer, length)?;
                    let mut trail = Trail::new(data);
                    for (index, (task, record)) in tasks.iter().zip(&moved).enumerate() {
                        if let Some(next) = tasks.get(index + 2).filter(|it| it.block.passes > 0) {
                            prefetch(part.coded(next).first_chunk());
                        }
                        let (filled, rest) =
                            buffer.split_at_mut((record.data - moved[0].data) as usize);
                        trail.follow(filled);
                        match task.block.passes {
                            0 => {}
                            _ if task.block.ht => part.coded(task).write_ht(record.data, rest),
                            _ => part.coded(task).write_classic(segments, rest)?,
                        }
                    }
                    trail.finish(&buffer[..length]);
                    Ok(())
                })
            })
    }
}

thread_local! {
    /// Where a run of blocks is put together.
    static MEMORY: RefCell<(Segments, Vec<u32>)> = RefCell::default();
}

/// The launches so far, and the list of blocks and the tables that they read.
struct Schedule {
    /// The place of `words` in `input`.
    start: u32,
    words: Vec<u32>,
    launches: Vec<Launch>,
    /// That of the next launch.
    makes_samples: bool,
}

impl Schedule {
    fn next_byte(&self) -> u32 {
        4 * (self.start + self.words.len() as u32)
    }

    fn launch(&mut self, kernel: Kernel, table: usize, count: u32) {
        if count > 0 {
            let groups = if kernel == Kernel::HtCodes {
                count.div_ceil(LANES).max(count.min(ENOUGH_GROUPS / 2))
            } else {
                count
            };
            self.launches.push(Launch {
                kernel,
                table: self.start + table as u32,
                count,
                groups,
                makes_samples: self.makes_samples,
            });
        }
    }

    fn launch_table(&mut self, kernel: Kernel, table: &[u32], count: u32) {
        self.launch(kernel, self.words.len(), count);
        self.words.extend(table);
    }
}
