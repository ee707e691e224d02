//! Decides which kernel takes each block of a wave, and which blocks share a workgroup.

use std::{cmp::Reverse, ops::Range};

use rayon::prelude::*;
use wavelane_codestream::classic::tables::planes_in;

use crate::{
    Teams,
    part::{BlockTask, Part},
    records::{CHUNK_WORDS, Group, LANES, TEAM_CHUNKS},
    wave::Base,
};

/// Among this many blocks, each finds enough that are like it.
const SORTED_TOGETHER: usize = 16 << 10;
const ROUTES: usize = Route::HtRefined as usize + 1;

/// How a block is decoded. Launches take runs of these, in this order.
#[derive(Clone, Copy)]
pub enum Route {
    Zeros,
    Alone,
    Team,
    HtPlain,
    HtRefined,
}

/// The chunks of a classic block's state, borders included.
pub fn chunks(width: u32, height: u32) -> u32 {
    (width.div_ceil(8) + 1) * (height.div_ceil(4) + 2)
}

/// Roughly how many decisions a classic block has, counting the scans of its passes.
fn decisions(bytes: u32, passes: u32, samples: u32) -> u32 {
    7 * bytes.min(1 << 20) + passes * samples / 12
}

/// All that a wave needs to know of a block, so that sorting touches little memory.
#[derive(Clone, Copy)]
pub struct Summary {
    key: Key,
    /// Its decisions if a team can take it, or else 0.
    team_work: u32,
}

impl Summary {
    /// `is_plain` is asked only of an HT block.
    pub fn of(task: &BlockTask, is_plain: impl FnOnce() -> bool) -> Self {
        let (record, block) = (&task.record, task.block);
        if block.passes == 0 {
            return Self {
                key: Key::new(Route::Zeros, 0),
                team_work: 0,
            };
        }
        let samples = record.width * record.height;
        let class = |size: u32| size.next_power_of_two().ilog2();
        let density = ((block.bytes.min(1 << 19) << 12) / samples).min(0x3FFF);
        let shape = class(record.width) << 25 | class(record.height) << 21 | density;
        if block.ht {
            let route = if is_plain() {
                Route::HtPlain
            } else {
                Route::HtRefined
            };
            return Self {
                key: Key::new(route, shape),
                team_work: 0,
            };
        }
        let fits_team = chunks(record.width, record.height) <= TEAM_CHUNKS;
        Self {
            key: Key::new(Route::Alone, shape | record.passes << 14),
            team_work: if fits_team {
                decisions(block.bytes, record.passes, samples).max(1)
            } else {
                0
            },
        }
    }
}

/// A block's route, then an order in which neighbours keep each other's lanes busy, longest first.
///
/// For a lone block that is the logarithms of its width and height, rounded up, then its passes,
/// then its bytes for 4,096 samples: 4, 4, 7 and 14 bits.
#[derive(Clone, Copy)]
struct Key(u32);

impl Key {
    const LENGTH: u32 = (1 << 29) - 1;

    fn new(route: Route, length: u32) -> Self {
        Self((route as u32) << 29 | (Self::LENGTH - length))
    }

    /// A lone block's decisions, chunks and passes, or a little more.
    fn needs(self) -> [u32; 3] {
        let length = !self.0 & Self::LENGTH;
        let (width, height, passes) = (
            1 << (length >> 25),
            1 << (length >> 21 & 15),
            length >> 14 & 127,
        );
        let bytes = ((length & 0x3FFF) * width * height) >> 12;
        [
            decisions(bytes, passes, width * height),
            chunks(width, height),
            passes,
        ]
    }
}

/// A wave's blocks in the order of their launches.
pub struct Order {
    pub numbers: Vec<u32>,
    /// Where each route's blocks start among them.
    starts: [usize; ROUTES + 1],
    lone: Vec<LoneGroup>,
}

impl Order {
    /// `sharers` is the number of waves like this one that the device will have at once.
    pub fn new(parts: &[Part], bases: &[Base], teams: Teams, sharers: u32) -> Self {
        // Runs of parts are sorted on their own, in parallel and in cache.
        let blocks: usize = parts.iter().map(|part| part.summaries.len()).sum();
        let run_length = (SORTED_TOGETHER * parts.len()).div_ceil(blocks.max(1));
        let shortest_team = match teams {
            Teams::Never => u32::MAX,
            Teams::Always => 1,
            Teams::WhereFaster => shortest_team(parts.par_chunks(run_length), sharers),
        };
        let key = |block: &Summary| {
            if block.team_work >= shortest_team {
                Key::new(Route::Team, block.team_work)
            } else {
                block.key
            }
        };
        let runs = parts
            .par_chunks(run_length)
            .zip(bases.par_chunks(run_length))
            .map(|(parts, bases)| {
                let mut entries =
                    Vec::with_capacity(parts.iter().map(|part| part.summaries.len()).sum());
                for (part, base) in parts.iter().zip(bases) {
                    let numbered = part.summaries.iter().zip(base.block as u64..);
                    entries.extend(
                        numbered.map(|(block, number)| u64::from(key(block).0) << 32 | number),
                    );
                }
                sort_by_key(&mut entries);
                entries
            });
        let runs: Vec<_> = runs.collect();
        let mut order = Self {
            numbers: Vec::with_capacity(blocks),
            starts: [0; _],
            lone: Vec::new(),
        };
        for route in 0..ROUTES {
            let pieces = runs.iter().map(|run| {
                let start = |route: usize| run.partition_point(|entry| entry >> 61 < route as u64);
                &run[start(route)..start(route + 1)]
            });
            let mut pieces: Vec<_> = pieces.collect();
            let mut merged;
            if route == Route::Alone as usize {
                order.lone = lone_groups(&pieces, order.numbers.len());
            } else if route == Route::Team as usize && pieces.len() > 1 {
                merged = pieces.concat();
                sort_by_key(&mut merged);
                pieces = vec![&merged];
            }
            for piece in pieces {
                order
                    .numbers
                    .extend(piece.iter().map(|&entry| entry as u32));
            }
            order.starts[route + 1] = order.numbers.len();
        }
        order
    }

    /// The blocks whose routes are from `first` to `last`.
    pub fn run(&self, first: Route, last: Route) -> Range<usize> {
        self.starts[first as usize]..self.starts[last as usize + 1]
    }

    /// The classic decoder's workgroups, if `numbers` are at `list` in `input`. Their state is added
    /// to `work_words`.
    pub fn groups(&self, list: u32, work_words: &mut u32) -> Vec<Group> {
        let lone = self.lone.iter().map(
            |&LoneGroup {
                 needs: [_, chunks, passes],
                 first,
                 count,
             }| {
                let state = *work_words;
                *work_words += chunks * CHUNK_WORDS * LANES;
                Group {
                    list: list + first,
                    count,
                    state,
                    planes: planes_in(passes),
                }
            },
        );
        let teams = self.run(Route::Team, Route::Team);
        lone.chain(teams.map(|index| Group {
            list: list + index as u32,
            ..Group::default()
        }))
        .collect()
    }
}

/// Up to 32 blocks of the list, and the most that any of them needs.
struct LoneGroup {
    needs: [u32; 3],
    first: u32,
    count: u32,
}

/// Cuts sorted runs, which are in the list from `start` on, into groups. The longest comes first.
fn lone_groups(runs: &[&[u64]], start: usize) -> Vec<LoneGroup> {
    let most = |a: [u32; 3], b: [u32; 3]| [0, 1, 2].map(|index| a[index].max(b[index]));
    let group = |entries: &[u64]| {
        let needs = entries
            .iter()
            .map(|entry| Key((entry >> 32) as u32).needs());
        LoneGroup {
            needs: needs.fold([0; 3], most),
            first: 0,
            count: entries.len() as u32,
        }
    };
    let groups = runs
        .par_iter()
        .flat_map_iter(|run| run.chunks(LANES as usize).map(group));
    let mut groups: Vec<_> = groups.collect();
    let mut next = start as u32;
    for group in &mut groups {
        (group.first, next) = (next, next + group.count);
    }
    groups.sort_unstable_by_key(|group| Reverse(group.needs[0]));
    groups
}

/// A radix sort of keys, each above its block's number.
fn sort_by_key(entries: &mut Vec<u64>) {
    const BITS: u32 = 11;
    let mut spare = vec![0; entries.len()];
    for shift in (32..64).step_by(BITS as usize) {
        let digit = |entry: u64| (entry >> shift) as usize % (1 << BITS);
        let mut places = [0u32; 1 << BITS];
        entries.iter().for_each(|&entry| places[digit(entry)] += 1);
        places
            .iter_mut()
            .fold(0, |sum, place| sum + std::mem::replace(place, sum));
        for &entry in &*entries {
            spare[places[digit(entry)] as usize] = entry;
            places[digit(entry)] += 1;
        }
        std::mem::swap(entries, &mut spare);
    }
}

/// The fewest decisions for which a block gets a team, so that the wave ends soonest.
///
/// It ends when the longest lone block does, or when the device has got through all decisions.
fn shortest_team(runs: rayon::slice::Chunks<Part>, sharers: u32) -> u32 {
    // Nanoseconds for a decision on an H100.
    const LONE_LATENCY: f64 = 700.0;
    const LONE_COST: f64 = 1.0 / 80.0;
    const TEAM_COST: f64 = 1.0 / 11.0;
    const STEP: u32 = 512;

    let histograms = runs.map(|parts| {
        let mut sums = [0; 256];
        for block in parts
            .iter()
            .flat_map(|part| &part.summaries)
            .filter(|block| block.team_work > 0)
        {
            sums[(block.team_work / STEP).min(255) as usize] += u64::from(block.team_work);
        }
        sums
    });
    let sums = histograms.reduce(
        || [0; 256],
        |a, b| std::array::from_fn(|index| a[index] + b[index]),
    );
    let sums = sums.map(|sum| sum as f64 * f64::from(sharers));
    let mut busy = sums.iter().sum::<f64>() * TEAM_COST;
    let mut best = (busy, 1);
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
