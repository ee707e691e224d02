//! The encoder's threads, each with a block coder whose lanes keep running between waves.

use std::sync::{Mutex, MutexGuard};

use rayon::prelude::*;
use wavelane_codestream::Result;
use wavelane_math::Isa;

use super::{output::Coder, patch::Scratch};

/// One thread's working memory.
type Hand = (Scratch, Option<Coder>);

/// What to do with an item.
type Work<'a, T> = &'a (dyn Fn(&mut Scratch, &mut Coder, T) -> Result<()> + Sync);

pub struct Crew {
    pub isa: Isa,
    /// With one, all work is done on the calling thread; otherwise in the current rayon pool.
    hands: Vec<Mutex<Hand>>,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder panics")
}

impl Crew {
    pub fn new(isa: Isa) -> Self {
        Self {
            isa,
            hands: Vec::new(),
        }
    }

    pub fn resize(&mut self, threads: usize) {
        self.hands.resize_with(threads, Mutex::default);
    }

    pub fn threads(&self) -> usize {
        self.hands.len()
    }

    fn with_hands(
        &self,
        count: usize,
        work: &(dyn Fn(&mut Hand) -> Result<()> + Sync),
    ) -> Result<()> {
        match &self.hands[..count.min(self.threads())] {
            [] => Ok(()),
            [hand] => work(&mut lock(hand)),
            hands => (hands.par_iter().with_max_len(1)).try_for_each(|hand| work(&mut lock(hand))),
        }
    }

    /// Does the work for each item. Threads take them in order, so the longest should come first.
    pub fn for_each<T: Send>(&self, items: Vec<T>, work: Work<T>) -> Result<()> {
        let (count, queue) = (items.len(), Mutex::new(items.into_iter()));
        self.with_hands(count, &|(scratch, coder)| {
            std::iter::from_fn(|| lock(&queue).next()).try_for_each(|item| {
                work(
                    scratch,
                    coder.get_or_insert_with(|| Coder::new(self.isa)),
                    item,
                )
            })
        })
    }

    /// Does the work with each block coder.
    pub fn for_coders(&self, work: &(dyn Fn(&mut Coder) -> Result<()> + Sync)) -> Result<()> {
        self.with_hands(usize::MAX, &|(_, coder)| {
            coder.as_mut().map_or(Ok(()), work)
        })
    }
}
