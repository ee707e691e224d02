//! Shares out work among threads, each with working memory that outlives the work.

use std::sync::Mutex;

use wavelane_codestream::Result;
use wavelane_math::Isa;

use crate::{classic, ht, memory::Buffer, patch, vector::MOST_LANES};

/// One thread's working memory.
pub struct Scratch {
    pub classic: classic::Decoder,
    pub ht: ht::Decoder,
    /// For the samples of a group of blocks, on their way to their rows.
    pub blocks: [Buffer; MOST_LANES],
    pub patch: patch::Scratch,
}

pub struct Workers {
    pub isa: Isa,
    /// With 1, all work is done on the calling thread; otherwise in the current rayon pool.
    pub threads: usize,
    idle: Mutex<Vec<Scratch>>,
}

impl Workers {
    pub fn new(isa: Isa) -> Self {
        Self {
            isa,
            threads: 1,
            idle: Mutex::default(),
        }
    }

    pub fn join<A: Send, B: Send>(
        &self,
        a: impl FnOnce() -> A + Send,
        b: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        if self.threads == 1 {
            (a(), b())
        } else {
            rayon::join(a, b)
        }
    }

    /// Does the work for each item. Threads take them in order, so the longest should come first.
    pub fn for_each<T: Send>(
        &self,
        items: Vec<T>,
        work: impl Fn(&mut Scratch, T) -> Result<()> + Sync,
    ) -> Result<()> {
        let count = items.len().min(self.threads);
        let queue = Mutex::new(items.into_iter());
        let next = || queue.lock().expect("no holder panics").next();
        self.repeat(count, &|| {
            let Some(first) = next() else { return Ok(()) };
            let idle = self.idle.lock().expect("no holder panics").pop();
            let mut scratch = idle.unwrap_or_else(|| Scratch {
                classic: classic::Decoder::new(self.isa),
                ht: ht::Decoder::new(self.isa),
                blocks: std::array::from_fn(|_| Buffer::default()),
                patch: patch::Scratch::default(),
            });
            let outcome = [first]
                .into_iter()
                .chain(std::iter::from_fn(next))
                .try_for_each(|item| work(&mut scratch, item));
            self.idle.lock().expect("no holder panics").push(scratch);
            outcome
        })
    }

    fn repeat(&self, count: usize, work: &(dyn Fn() -> Result<()> + Sync)) -> Result<()> {
        if count <= 1 {
            return work();
        }
        let (first, second) = rayon::join(
            || self.repeat(count / 2, work),
            || self.repeat(count - count / 2, work),
        );
        first.and(second)
    }
}
