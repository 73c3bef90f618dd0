//! A memory pool that keeps room for the steps that cannot spill.
//!
//! In DataFusion's, sorts take all there is before they spill. Then the merge of what they spilled,
//! or the writer that takes their rows, is refused its first megabyte.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use datafusion::common::{Result, human_readable_size, resources_err};
use datafusion::execution::memory_pool::{
    MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};

#[derive(Debug)]
pub(super) struct Pool {
    limit: usize,
    usage: Mutex<Usage>,
}

#[derive(Debug, Default)]
struct Usage {
    /// By the id of each consumer, which may have several reservations.
    held: HashMap<usize, usize>,
    total: usize,
    /// The part of the total that could be spilled, or merged in more passes.
    flexible: usize,
}

/// The share of what the others leave up to which a consumer may grow. `None` if it cannot make do
/// with less.
fn ceiling(consumer: &MemoryConsumer) -> Option<f64> {
    // A sort reserves twice its rows, and to spill them its merge may need them once more.
    match consumer.can_spill() {
        true => Some(0.6),
        false => consumer
            .name()
            .starts_with("ExternalSorterMerge")
            .then_some(0.8),
    }
}

/// These hold a few batches for each partition, like every step that streams. A merge cannot do with
/// fewer, and a repartition that spills can wait for ever on the wrong file.
fn only_streams(consumer: &MemoryConsumer) -> bool {
    let names = ["RepartitionExec", "SortPreservingMergeExec"];
    names.iter().any(|name| consumer.name().starts_with(name))
}

impl Pool {
    pub(super) fn new(limit: usize) -> Self {
        Self {
            limit,
            usage: Mutex::default(),
        }
    }

    fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Usage {
    fn add(&mut self, consumer: &MemoryConsumer, bytes: isize) {
        if only_streams(consumer) {
            return;
        }
        let flexible = ceiling(consumer).map(|_| &mut self.flexible);
        let own = self.held.entry(consumer.id()).or_default();
        for count in [own, &mut self.total].into_iter().chain(flexible) {
            *count = count.saturating_add_signed(bytes);
        }
    }

    fn allows(&self, consumer: &MemoryConsumer, bytes: usize, limit: usize) -> bool {
        let own = self.held.get(&consumer.id()).copied().unwrap_or(0);
        // A sort that has spilled all it held still has to take its next batch.
        let is_empty_sort = own == 0 && consumer.name().starts_with("ExternalSorter[");
        if only_streams(consumer) || is_empty_sort {
            return true;
        }
        if self.total.saturating_add(bytes) > limit {
            return false;
        }
        let room = limit - (self.total - self.flexible);
        // One that holds next to nothing could free next to nothing.
        let is_small = own == 0 || own + bytes <= room / (2 * self.held.len().max(1));
        is_small
            || ceiling(consumer)
                .is_none_or(|share| (self.flexible + bytes) as f64 <= share * room as f64)
    }
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        "binfuse"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.usage().held.insert(consumer.id(), 0);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.usage().held.remove(&consumer.id());
    }

    fn grow(&self, reservation: &MemoryReservation, bytes: usize) {
        self.usage()
            .add(reservation.consumer(), bytes.cast_signed());
    }

    fn shrink(&self, reservation: &MemoryReservation, bytes: usize) {
        self.usage()
            .add(reservation.consumer(), -bytes.cast_signed());
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        let (consumer, mut usage) = (reservation.consumer(), self.usage());
        if !usage.allows(consumer, bytes, self.limit) {
            let (bytes, used) = (human_readable_size(bytes), human_readable_size(usage.total));
            return resources_err!(
                "{} needs {bytes} more, with {used} of {self} in use",
                consumer.name()
            );
        }
        usage.add(consumer, bytes.cast_signed());
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.usage().total
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.limit)
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&human_readable_size(self.limit))
    }
}
