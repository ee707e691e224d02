//! Joins parts into one upload and one list of launches.
//!
//! `input` has the constant tables, a record for each block, the blocks' numbers in the order of
//! their launches, the launches' tables, the wavelet levels, and the coded data.

use std::{cmp::Reverse, collections::BTreeMap, ops::Range};

use bytemuck::{cast_slice, cast_slice_mut};
use rayon::prelude::*;
use wavelane_codestream::{
    Result,
    classic::{segments::Segments, tables::planes_in},
};

use crate::{
    Teams, coded,
    device::{Commands, Launch},
    part::{BlockTask, Part},
    records::{self, CHUNK_WORDS, Group, Kernel, LANES, Level, TEAM_CHUNKS, words},
    tables,
};

/// How many blocks a host thread writes at a time.
const RUN_OF_BLOCKS: usize = 64;

/// How a block is decoded. Launches take runs of these, in this order.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Route {
    Zeros,
    Alone,
    Team,
    HtPlain,
    HtRefined,
}

/// What is added to the places in a part's records.
#[derive(Clone, Copy, Default)]
pub struct Base {
    pub block: usize,
    level: usize,
    data: u32,
    work: u32,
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
        let span =
            |first: &Part, last: &Part| first.out_bytes().start / 256 * 256..last.out_bytes().end;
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
            if resident.is_none() {
                totals.out += (part.out_bytes().end as u32 + 64).next_multiple_of(256);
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
        let tasks: Vec<_> = self
            .parts
            .iter()
            .flat_map(|part| part.blocks.iter().map(move |task| (part, task)))
            .collect();
        let shortest_team = match teams {
            Teams::Never => u32::MAX,
            Teams::Always => 0,
            Teams::WhereFaster => shortest_team(tasks.iter().map(|(_, task)| *task), sharers),
        };
        let key = |(number, (part, task)): (usize, &(&Part, &BlockTask))| {
            u64::from(sort_key(part, task, shortest_team)) << 32 | number as u64
        };
        let mut keys: Vec<u64> = tasks
            .par_iter()
            .enumerate()
            .with_min_len(4096)
            .map(key)
            .collect();
        keys.par_sort_unstable();

        let list = tables::END + tasks.len() as u32 * words::<records::Block>();
        let mut schedule = Schedule {
            start: list,
            words: keys.iter().map(|&key| key as u32).collect(),
            launches: Vec::new(),
        };
        let start = |route: Route| keys.partition_point(|key| key >> 61 < route as u64);
        let [alone, team, ht, refined] =
            [Route::Alone, Route::Team, Route::HtPlain, Route::HtRefined].map(start);
        let mut work_words = self.totals.work;
        let groups = groups(
            &schedule,
            |number| tasks[number as usize].1,
            alone..team,
            team..ht,
            &mut work_words,
        );
        schedule.launch_table(Kernel::Classic, cast_slice(&groups), groups.len() as u32);
        schedule.launch_list(Kernel::Assemble, 0..ht);
        schedule.launch_list(Kernel::HtCodes, ht..keys.len());
        schedule.launch_list(Kernel::HtMagnitudes, ht..keys.len());
        schedule.launch_list(Kernel::HtRefine, refined..keys.len());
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
            statuses: tasks.len(),
            out: self.resident.clone().unwrap_or(0..self.totals.out.into()),
            launches: schedule.launches,
            teams: team < ht,
        })
    }

    /// Adds the launches of the wavelet levels, and gives the place of their records.
    fn schedule_levels(&self, schedule: &mut Schedule) -> u32 {
        let mut launches = BTreeMap::<_, Vec<_>>::new();
        for (index, level) in self.parts.iter().flat_map(|part| &part.levels).enumerate() {
            launches
                .entry((Reverse(level.depth), level.kernel))
                .or_default()
                .push((index as u32, level.groups));
        }
        let records =
            schedule.start + (schedule.words.len() + launches.len() + 2 * self.totals.level) as u32;
        for ((_, kernel), levels) in launches {
            let (mut table, mut count) = (vec![levels.len() as u32], 0);
            for (index, groups) in levels {
                table.extend([count, records + index * words::<Level>()]);
                count += groups;
            }
            schedule.launch_table(kernel, &table, count);
        }
        records
    }

    fn write_levels(&self, out: &mut [Level]) {
        let levels = self
            .parts
            .iter()
            .zip(&self.bases)
            .flat_map(|(part, base)| part.levels.iter().map(move |level| (level, base)));
        for ((level, base), out) in levels.zip(out) {
            *out = level.record;
            for component in &mut out.components {
                for grid in component.bands.iter_mut().chain([&mut component.whole]) {
                    grid.origin = grid.origin.wrapping_add(base.work);
                }
                component.samples.origin = component.samples.origin.wrapping_add(base.out);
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
        runs.into_par_iter().try_for_each_init(
            Segments::default,
            |segments, (part, base, tasks, records, data)| {
                for (task, out) in tasks.iter().zip(records) {
                    *out = records::Block {
                        data: place + base.data + task.record.data,
                        scratch: base.work + task.record.scratch,
                        target: base.work + task.record.target,
                        ..task.record
                    };
                    let data = &mut data[(task.record.data - tasks[0].record.data) as usize..];
                    match task.block.passes {
                        0 => {}
                        _ if task.block.ht => part.coded(task).write_ht(out.data, data),
                        _ => part.coded(task).write_classic(segments, data)?,
                    }
                }
                Ok(())
            },
        )
    }
}

/// The launches so far, and the list of blocks and the tables that they read.
struct Schedule {
    /// The place of `words` in `input`.
    start: u32,
    words: Vec<u32>,
    launches: Vec<Launch>,
}

impl Schedule {
    fn launch(&mut self, kernel: Kernel, table: usize, count: u32) {
        if count > 0 {
            let groups = if kernel == Kernel::HtCodes {
                count.div_ceil(LANES)
            } else {
                count
            };
            self.launches.push(Launch {
                kernel,
                table: self.start + table as u32,
                count,
                groups,
            });
        }
    }

    fn launch_list(&mut self, kernel: Kernel, blocks: Range<usize>) {
        self.launch(kernel, blocks.start, blocks.len() as u32);
    }

    fn launch_table(&mut self, kernel: Kernel, table: &[u32], count: u32) {
        self.launch(kernel, self.words.len(), count);
        self.words.extend(table);
    }
}

/// Roughly how many decisions a classic block has, counting the scans of its passes.
fn decisions(task: &BlockTask) -> u32 {
    let record = &task.record;
    7 * task.block.bytes.min(1 << 20) + record.passes * record.width * record.height / 12
}

fn fits_team(task: &BlockTask) -> bool {
    BlockTask::chunks(task.record.width, task.record.height) <= TEAM_CHUNKS
}

/// The fewest decisions for which a block gets a team, so that the wave ends soonest.
///
/// It ends when the longest lone block does, or when the device has got through all decisions.
fn shortest_team<'t>(tasks: impl Iterator<Item = &'t BlockTask>, sharers: u32) -> u32 {
    // Nanoseconds for a decision on an H100.
    const LONE_LATENCY: f64 = 500.0;
    const LONE_COST: f64 = 1.0 / 80.0;
    const TEAM_COST: f64 = 1.0 / 17.0;
    const STEP: u32 = 512;

    let mut sums = [0.0; 256];
    for task in tasks.filter(|task| !task.block.ht && fits_team(task)) {
        sums[(decisions(task) / STEP).min(255) as usize] += f64::from(decisions(task) * sharers);
    }
    let mut busy = sums.iter().sum::<f64>() * TEAM_COST;
    let mut best = (busy, 0);
    for (limit, sum) in (1..)
        .map(|index| index * STEP)
        .zip(sums)
        .filter(|(_, sum)| *sum > 0.0)
    {
        busy -= sum * (TEAM_COST - LONE_COST);
        let time = busy.hypot(LONE_LATENCY * f64::from(limit));
        if time < best.0 {
            best = (time, limit);
        }
    }
    best.1
}

/// A block's route, then an order in which neighbours keep each other's lanes busy, longest first.
fn sort_key(part: &Part, task: &BlockTask, shortest_team: u32) -> u32 {
    let (record, block) = (&task.record, task.block);
    let class = |size: u32| size.next_power_of_two().ilog2();
    let shape = class(record.width) << 25 | class(record.height) << 21;
    let density = ((block.bytes.min(1 << 19) << 12) / (record.width * record.height)).min(0x3FFF);
    let (route, length) = if block.passes == 0 {
        (Route::Zeros, 0)
    } else if block.ht {
        let coded = part.coded(task);
        let is_plain = coded::is_plain(coded.tile, coded.band, block);
        (
            if is_plain {
                Route::HtPlain
            } else {
                Route::HtRefined
            },
            shape | density,
        )
    } else if decisions(task) >= shortest_team && fits_team(task) {
        (Route::Team, decisions(task))
    } else {
        (Route::Alone, shape | record.passes << 14 | density)
    };
    (route as u32) << 29 | ((1 << 29) - 1 - length)
}

/// The classic decoder's workgroups for two runs of the list. Their state is added to `work_words`.
fn groups<'t>(
    schedule: &Schedule,
    task: impl Fn(u32) -> &'t BlockTask + Sync,
    alone: Range<usize>,
    teams: Range<usize>,
    work_words: &mut u32,
) -> Vec<Group> {
    let describe = |first: usize, count: usize| {
        let (mut longest, mut chunks, mut passes) = (0, 0, 0);
        for task in schedule.words[first..][..count.max(1)]
            .iter()
            .map(|&number| task(number))
        {
            longest = longest.max(decisions(task));
            chunks = chunks.max(BlockTask::chunks(task.record.width, task.record.height));
            passes = passes.max(task.record.passes);
        }
        let group = Group {
            list: schedule.start + first as u32,
            count: count as u32,
            state: 0,
            planes: planes_in(passes),
        };
        (longest, chunks, group)
    };
    let firsts = alone
        .clone()
        .into_par_iter()
        .step_by(LANES as usize)
        .with_min_len(128);
    let mut lone: Vec<_> = firsts
        .map(|first| describe(first, (alone.end - first).min(LANES as usize)))
        .collect();
    lone.sort_unstable_by_key(|&(longest, ..)| Reverse(longest));
    let lone = lone.into_iter().map(|(_, chunks, group)| {
        let state = *work_words;
        *work_words += chunks * CHUNK_WORDS * LANES;
        Group { state, ..group }
    });
    lone.chain(teams.map(|first| describe(first, 0).2))
        .collect()
}
