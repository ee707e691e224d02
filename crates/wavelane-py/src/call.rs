//! Runs work without the GIL, on the threads asked for, until it ends or Ctrl-C comes.
//!
//! A forked child has none of its parent's threads, so it starts afresh, and rayon's global pool
//! is never used. `os.fork` holds the GIL, so no lock that is only taken with the GIL is held then.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    mem,
    num::NonZeroUsize,
    ops::ControlFlow,
    process,
    sync::{Arc, Mutex, OnceLock, PoisonError, Weak, mpsc},
    thread::{self, ThreadId},
    time::{Duration, Instant},
};

use pyo3::{exceptions::PyOSError, prelude::*};
use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};
use wavelane::{Gpu, Isa, Progress, Threads};

use crate::{
    errors::{failed, wrong_request},
    options::Device,
};

/// How often a call takes the GIL to look for signals.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// What a process keeps from one call to the next.
#[derive(Default)]
pub struct Kept {
    process: u32,
    cores: usize,
    pools: HashMap<usize, Arc<ThreadPool>>,
    /// Codecs that are not in use, each by what it was made for. They keep their working memory.
    idle: HashMap<(TypeId, Device, bool), Vec<Box<dyn Any + Send>>>,
    gpus: HashMap<usize, Gpu>,
    /// By the address of a file object.
    turns: HashMap<usize, Weak<Mutex<()>>>,
}

impl Kept {
    /// `visit` must not run Python code or release the GIL.
    fn with<T>(_: Python, visit: impl FnOnce(&mut Self) -> T) -> T {
        static KEPT: Mutex<Option<Kept>> = Mutex::new(None);
        let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        visit(kept.get_or_insert_default())
    }

    /// Starts afresh in a new process.
    fn adopt(&mut self) {
        let process = process::id();
        if self.process != process {
            // Dropping a parent's would signal threads and a driver that the child does not have.
            mem::forget(mem::take(self));
            self.process = process;
            self.cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        }
    }

    pub fn gpu(py: Python, index: usize) -> PyResult<Gpu> {
        if let Some(gpu) = Self::with(py, |kept| kept.gpus.get(&index).cloned()) {
            return Ok(gpu);
        }
        let gpu = py.detach(|| Gpu::cuda(index)).map_err(failed)?;
        Ok(Self::with(py, |kept| {
            kept.gpus.entry(index).or_insert(gpu).clone()
        }))
    }

    /// The lock on a file object's position.
    pub fn turn(file: &Bound<PyAny>) -> Arc<Mutex<()>> {
        Self::with(file.py(), |kept| {
            kept.adopt();
            if kept.turns.len() == kept.turns.capacity() {
                kept.turns.retain(|_, turn| turn.strong_count() > 0);
            }
            let known = kept.turns.entry(file.as_ptr().addr()).or_default();
            let turn = known.upgrade().unwrap_or_default();
            *known = Arc::downgrade(&turn);
            turn
        })
    }

    fn pool(&mut self, threads: usize) -> PyResult<Arc<ThreadPool>> {
        if let Some(pool) = self.pools.get(&threads) {
            return Ok(pool.clone());
        }
        let pool = ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = Arc::new(pool.map_err(|error| PyOSError::new_err(error.to_string()))?);
        self.pools.insert(threads, pool.clone());
        Ok(pool)
    }
}

/// One call from Python.
pub struct Call {
    /// Without one, the work is done on the caller's thread.
    pool: Option<Arc<ThreadPool>>,
    signals: Arc<Signals>,
    pub device: Device,
}

impl Call {
    /// A call on at most so many threads, or on one for each core.
    pub fn new(py: Python, threads: Option<i64>) -> PyResult<Self> {
        Self::on(py, threads, Device::Cpu)
    }

    /// The same for work that may go to a GPU, whose host side always needs a pool.
    pub fn on(py: Python, threads: Option<i64>, device: Device) -> PyResult<Self> {
        let most = match threads {
            None => usize::MAX,
            Some(count @ 1..) => usize::try_from(count).unwrap_or(usize::MAX),
            Some(count) => return Err(wrong_request(format!("cannot use {count} threads"))),
        };
        static BAD_ISA: OnceLock<Option<String>> = OnceLock::new();
        if let Some(why) = BAD_ISA.get_or_init(|| Some(Isa::from_env().err()?.to_string())) {
            return Err(wrong_request(why));
        }
        let pool = Kept::with(py, |kept| {
            kept.adopt();
            let count = most.min(kept.cores);
            (count > 1 || device != Device::Cpu).then(|| kept.pool(count))
        });
        Ok(Self {
            device,
            pool: pool.transpose()?,
            signals: Arc::new(Signals {
                caller: thread::current().id(),
                checked: Mutex::new(Instant::now()),
                raised: OnceLock::new(),
            }),
        })
    }

    pub fn is_parallel(&self) -> bool {
        self.pool.is_some()
    }

    /// The threads for a decoder or encoder that is used inside [`Self::run`].
    pub fn threads(&self) -> Threads {
        match self.pool {
            Some(_) => Threads::Ambient,
            None => Threads::Count(NonZeroUsize::MIN),
        }
    }

    /// Cancels the work once a signal handler has raised an exception.
    pub fn progress(&self) -> Progress {
        let signals = self.signals.clone();
        Progress::new(move |_| match signals.poll() {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        })
    }

    /// The same for work that has no [`Progress`].
    pub fn is_interrupted(&self) -> bool {
        self.signals.poll()
    }

    pub fn run<T: Send>(&self, py: Python, work: impl FnOnce() -> T + Send) -> PyResult<T> {
        let result = py.detach(|| {
            let Some(pool) = &self.pool else {
                return work();
            };
            let (mut result, (running, ended)) = (None, mpsc::channel::<()>());
            pool.in_place_scope(|scope| {
                scope.spawn(|_| {
                    result = Some(work());
                    drop(running);
                });
                while ended.recv_timeout(SIGNAL_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                    self.signals.poll();
                }
            });
            result.expect("the scope waits for its work")
        });
        self.unless_interrupted(py, result)
    }

    /// The same with a codec that an earlier call like this one left, or else a `new` one.
    pub fn run_with<C: Any + Send, T: Send>(
        &self,
        py: Python,
        new: impl FnOnce() -> PyResult<C>,
        work: impl FnOnce(&mut C) -> T + Send,
    ) -> PyResult<T> {
        let kind = (TypeId::of::<C>(), self.device, self.is_parallel());
        let idle = Kept::with(py, |kept| kept.idle.get_mut(&kind)?.pop()?.downcast().ok());
        let mut codec = idle.map_or_else(|| new().map(Box::new), Ok)?;
        let result = self.run(py, || work(&mut codec));
        Kept::with(py, |kept| kept.idle.entry(kind).or_default().push(codec));
        result
    }

    /// Does a small task for each item, in the pool if there are enough to pay for waking it.
    pub fn map<I: Send, T: Send>(
        &self,
        py: Python,
        items: Vec<I>,
        task: impl Fn(I) -> T + Sync,
    ) -> PyResult<Vec<T>> {
        let task = |item| (!self.is_interrupted()).then(|| task(item));
        let results: Option<_> = if self.is_parallel() && items.len() >= 32 {
            self.run(py, || items.into_par_iter().map(task).collect())?
        } else {
            py.detach(|| items.into_iter().map(task).collect())
        };
        self.unless_interrupted(py, results.unwrap_or_default())
    }

    fn unless_interrupted<T>(&self, py: Python, result: T) -> PyResult<T> {
        let raised = self.signals.raised.get();
        raised.map_or(Ok(result), |error| Err(error.clone_ref(py)))
    }
}

struct Signals {
    caller: ThreadId,
    checked: Mutex<Instant>,
    raised: OnceLock<PyErr>,
}

impl Signals {
    /// Whether a handler has raised an exception. Only the caller's thread can run them.
    fn poll(&self) -> bool {
        if self.raised.get().is_none() && thread::current().id() == self.caller {
            let mut checked = self.checked.lock().unwrap_or_else(PoisonError::into_inner);
            if checked.elapsed() >= SIGNAL_INTERVAL {
                if let Some(Err(error)) = Python::try_attach(|py| py.check_signals()) {
                    self.raised.get_or_init(|| error);
                }
                *checked = Instant::now();
            }
        }
        self.raised.get().is_some()
    }
}
