//! Interleaved timing.

use std::{num::NonZeroUsize, time::Instant};

/// A decoder that is set up for one job.
pub trait Decode {
    /// Does the whole job once.
    fn run(&mut self) -> Result<(), String>;

    /// The last image that it made: packed, native-endian, plane after plane.
    fn pixels(&self) -> Vec<u8>;
}

pub struct Contender<'a> {
    pub name: &'static str,
    pub threads: NonZeroUsize,
    pub decoder: Box<dyn Decode + 'a>,
}

/// Measuring goes on until both are reached.
#[derive(Clone, Copy)]
pub struct Effort {
    pub rounds: usize,
    pub seconds: f64,
}

#[derive(Clone, Copy)]
pub enum Clock {
    /// The process's CPU time, which other programs disturb least.
    Cpu,
    Wall,
}

/// Each contender's least time in seconds, or its refusal. An untimed round warms everything up.
pub fn race(
    contenders: &mut [Contender],
    clock: Clock,
    effort: Effort,
) -> Vec<Result<f64, String>> {
    let warm_up = |contender: &mut Contender| contender.decoder.run().map(|()| f64::INFINITY);
    let mut times: Vec<_> = contenders.iter_mut().map(warm_up).collect();
    let start = Instant::now();
    let wall = || start.elapsed().as_secs_f64();
    let now = || match clock {
        Clock::Cpu => cpu_seconds(),
        Clock::Wall => wall(),
    };
    let mut round = 0;
    while (round < effort.rounds || wall() < effort.seconds) && times.iter().any(Result::is_ok) {
        for (contender, time) in contenders.iter_mut().zip(&mut times) {
            if let Ok(least) = *time {
                let before = now();
                *time = contender.decoder.run().map(|()| least.min(now() - before));
            }
        }
        round += 1;
    }
    times
}

#[allow(unsafe_code)]
fn cpu_seconds() -> f64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the call writes one `timespec`, and is given one.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

/// Stops glibc from handing freed memory back, which costs the peers page faults on every image.
#[allow(unsafe_code)]
pub fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` takes no pointers, and no other thread has started.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
        libc::mallopt(libc::M_MMAP_MAX, 0);
    }
}
