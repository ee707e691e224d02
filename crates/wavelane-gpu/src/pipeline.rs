//! Takes jobs through some queues in waves, and keeps those full.

use std::collections::VecDeque;

use rayon::prelude::*;
use wavelane_codestream::Result;

use crate::{
    DeviceBuffer, Teams, device::Queue, engine::MOST_WAVE_BYTES, part::Part, pixels::Programs,
    wave::Wave, work::Work,
};

/// How jobs are cut into waves, and what those share.
#[derive(Clone, Copy)]
pub struct Pipeline<'a> {
    pub wave_samples: u64,
    pub wave_bytes: u64,
    /// The number of waves that the device will have at once.
    pub sharers: u32,
    pub teams: Teams,
    pub programs: &'a Programs,
    pub buffer: Option<&'a DeviceBuffer>,
}

impl Pipeline<'_> {
    pub fn run(&self, queues: &mut [Box<dyn Queue>], works: &mut [Work]) -> Result<()> {
        let (mut flying, mut first) = (VecDeque::new(), 0);
        let mut parts = self.next_parts(works, &mut first);
        for queue in (0..queues.len()).cycle() {
            if parts.is_empty() {
                break;
            }
            if flying.len() == queues.len() {
                let (_, wave) = flying.pop_front().expect("it is full");
                self.finish(&mut *queues[queue], wave, works)?;
            }
            let wave = Wave::new(parts, self.buffer.is_some());
            let submitted;
            (submitted, parts) = rayon::join(
                || self.submit(&mut *queues[queue], &wave),
                || self.next_parts(works, &mut first),
            );
            submitted?;
            flying.push_back((queue, wave));
        }
        flying
            .into_iter()
            .try_for_each(|(queue, wave)| self.finish(&mut *queues[queue], wave, works))
    }

    fn submit(&self, queue: &mut dyn Queue, wave: &Wave) -> Result<()> {
        let commands = wave.pack(self.teams, self.sharers, |words| queue.staging(words))?;
        queue.submit(&commands, self.buffer)
    }

    /// Waits for a wave, and delivers it.
    fn finish(&self, queue: &mut dyn Queue, mut wave: Wave, works: &mut [Work]) -> Result<()> {
        let statuses = queue.wait()?.0;
        let mut again = false;
        for (part, base) in wave.parts.iter_mut().zip(&wave.bases) {
            let work = &mut works[part.job];
            let damaged = part.take_statuses(&statuses[base.block..][..part.blocks.len()]);
            if let Err(error) = part.tolerate(work.job.order.request.partial, &mut work.report) {
                work.end.get_or_insert(Err(error));
            }
            again |= damaged && work.end.is_none();
        }
        // Damage is rare, so the whole wave goes again, with the damaged blocks cut short.
        if again {
            self.submit(queue, &wave)?;
        }
        let out = queue.wait()?.1;
        let (mut rest, mut passed) = (works, 0);
        let jobs = wave.parts.into_iter().zip(&wave.bases).map(|(part, base)| {
            let work = rest
                .split_off_mut(..=part.job - passed)
                .and_then(<[_]>::last_mut);
            passed = part.job + 1;
            (
                work.expect("parts are in their jobs' order"),
                part,
                out.get(base.out as usize..).unwrap_or_default(),
            )
        });
        Vec::from_iter(jobs)
            .into_par_iter()
            .for_each(|(work, part, samples)| work.take(&part, samples));
        Ok(())
    }

    /// The parts of the next wave, at most one of each job. No job before `first` has any left.
    fn next_parts<'a>(&self, works: &mut [Work<'a>], first: &mut usize) -> Vec<Part<'a>> {
        let Self {
            wave_samples,
            wave_bytes,
            programs,
            ..
        } = *self;
        let mut parts: Vec<Part> = Vec::new();
        while parts.is_empty() && *first < works.len() {
            let mut samples = 0u64;
            let fitting = works[*first..].iter().take_while(|work| {
                let has_room = samples < wave_samples;
                samples = samples.saturating_add(work.samples_left());
                has_room
            });
            let (start, count) = (*first, fitting.count());
            let candidates = &mut works[start..][..count];
            candidates
                .par_iter_mut()
                .enumerate()
                .for_each(|(index, work)| work.prepare(start + index, wave_bytes, programs));

            let (mut device, mut host) = (0, 0);
            for work in candidates {
                if let Some(part) = work.ready.as_ref().filter(|_| work.end.is_none()) {
                    let memory = part.memory(work.downloads());
                    (device, host) = (device + memory.0, host + memory.1);
                    let is_far = |head: &Part| {
                        !work.downloads()
                            && part.out_bytes().end - head.out_bytes().start > MOST_WAVE_BYTES
                    };
                    if parts.first().is_some_and(|head| {
                        device > wave_bytes || host > work.host_bytes() || is_far(head)
                    }) {
                        break;
                    }
                    parts.extend(work.ready.take());
                }
                if work.end.is_none() && work.row < work.job.order.request.area.y1 {
                    break;
                }
                *first += 1;
            }
        }
        parts
    }
}
