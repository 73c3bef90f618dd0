//! Overlaps transfers, by giving each chunk to one of several threads.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread;

use crate::error::{Error, contain, failed};

/// One thread's copies into pinned memory fill about an eighth of a PCIe 5 link.
pub const MOST_THREADS: usize = 16;

/// The threads at work in all calls. A host that has threads of its own needs no more.
static BUSY: AtomicUsize = AtomicUsize::new(0);

/// Does every task, or stops at the first error.
pub fn in_parallel<T: Send>(
    tasks: Vec<T>,
    work: impl Fn(T) -> Result<(), Error> + Sync,
) -> Result<(), Error> {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    let free = CORES.min(MOST_THREADS).saturating_sub(BUSY.load(Relaxed));
    let threads = tasks.len().min(free).max(1);
    let queue = Mutex::new(tasks.into_iter());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    // Emptying the queue after an error stops the other threads.
    let drain = || {
        contain(|| std::iter::from_fn(next).try_for_each(&work))
            .inspect_err(|_| while next().is_some() {})
    };
    BUSY.fetch_add(threads, Relaxed);
    let result = thread::scope(|scope| {
        // If a thread cannot be started, the rest do its share.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, drain).ok();
        let others: Vec<_> = (1..threads).filter_map(spawn).collect();
        drain()?;
        let mut results = others.into_iter().map(|other| other.join());
        results.try_for_each(|result| result.map_err(|_| failed("a transfer was cut short"))?)
    });
    BUSY.fetch_sub(threads, Relaxed);
    result
}
