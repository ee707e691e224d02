//! Starting and entering the threads that a caller has chosen.

use std::{io, sync::Arc};

use crate::{Result, Threads};

impl Threads {
    /// Makes a pool for a count above one.
    pub(crate) fn start(self) -> Result<Self> {
        match self {
            Self::Count(count) if count.get() > 1 => {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(count.get());
                Ok(Self::Pool(Arc::new(
                    pool.build().map_err(io::Error::other)?,
                )))
            }
            threads => Ok(threads),
        }
    }

    /// Does the work among started threads, and tells it how many there are.
    pub(crate) fn run<T: Send>(&self, work: impl FnOnce(usize) -> T + Send) -> T {
        match self {
            Self::Count(_) => work(1),
            // A scope enters the pool once, and not for each step of the work.
            Self::Ambient => rayon::scope(|_| work(rayon::current_num_threads())),
            Self::Pool(pool) => pool.install(|| work(pool.current_num_threads())),
        }
    }
}
