//! Spreads one large call over cores, for hosts that do not.
//!
//! Threads are started for the call. A pool would save microseconds, and hang after a fork.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::Result;

/// A thread is worth starting for this many rows.
const ROWS_PER_THREAD: usize = 1 << 17;

/// How many threads suit a number of rows.
pub fn count_for(rows: usize) -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    match rows / ROWS_PER_THREAD {
        0 | 1 => 1,
        wanted => wanted.min(*CORES),
    }
}

/// The results of tasks 0 to `tasks - 1`, or the error of the first that fails.
pub fn run<T: Send>(
    tasks: usize,
    threads: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    if threads.min(tasks) <= 1 {
        return (0..tasks).map(work).collect();
    }
    let next = AtomicUsize::new(0);
    let take_tasks = || {
        let numbers =
            std::iter::from_fn(|| Some(next.fetch_add(1, Relaxed)).filter(|task| *task < tasks));
        let done =
            numbers.map(|task| (task, work(task).inspect_err(|_| next.store(tasks, Relaxed))));
        done.collect::<Vec<_>>()
    };
    let mut done = std::thread::scope(|scope| {
        // If a thread cannot be started, the others do its share.
        let start = |_| {
            std::thread::Builder::new()
                .spawn_scoped(scope, take_tasks)
                .ok()
        };
        let others: Vec<_> = (1..threads.min(tasks)).filter_map(start).collect();
        let mut done = take_tasks();
        for other in others {
            done.extend(
                other
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            );
        }
        done
    });
    done.sort_by_key(|(task, _)| *task);
    done.into_iter().map(|(_, result)| result).collect()
}
