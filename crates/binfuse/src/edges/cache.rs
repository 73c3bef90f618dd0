//! Keeps lists, and all that is worked out from them, from one batch to the next.

use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use arrow::array::{Array, ArrayData, ArrayRef};
use arrow::datatypes::DataType;

use super::{Rule, Ties};
use crate::{Error, Result};

/// Limits on what is kept besides the lists of the latest batch.
const MAX_BYTES: usize = 256 << 20;
const MAX_LISTS: usize = 64;

/// A list, a converted copy and an index.
const BYTES_KEPT_PER_BYTE: usize = 3;

/// Something that can be worked out from a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Recipe {
    Screening(Rule),
    Flaw(Rule),
    Ordered(DataType),
    Thresholds(DataType, Ties),
    Prefixes(DataType),
    Counts(Ties),
    Table,
    Validity,
    Reversed,
    Permuted,
    /// With the ids of all the lists of the call.
    WithoutBlanks(Vec<u64>),
    Floats,
    Moderate,
    WholeParts(DataType),
    Fractions(DataType),
}

/// A recipe, and the ids of the two sources that it reads.
type Key = (Recipe, [u64; 2]);
type Derived = Arc<OnceLock<Result<Arc<dyn Any + Send + Sync>>>>;

/// The items of one or more lists, and what has been worked out from them.
#[derive(Debug)]
pub(crate) struct Source {
    pub values: ArrayRef,
    pub id: u64,
    derived: RwLock<Vec<(Key, Derived)>>,
}

impl Source {
    pub(crate) fn new(values: ArrayRef) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            values,
            id: NEXT_ID.fetch_add(1, Relaxed),
            derived: RwLock::default(),
        })
    }

    /// The result of a recipe on this source and `other`, built once however many threads ask.
    pub(crate) fn derive<T: Any + Send + Sync>(
        &self,
        recipe: Recipe,
        other: &Self,
        build: impl FnOnce() -> Result<Arc<T>>,
    ) -> Result<Arc<T>> {
        // The younger one holds it, so that a lasting list gathers nothing from passing ones.
        let holder = if other.id > self.id { other } else { self };
        let key = (recipe, [self.id, other.id]);
        let cell = find_or_insert(
            &holder.derived,
            |all| {
                all.iter()
                    .find(|(known, _)| *known == key)
                    .map(|(_, cell)| cell.clone())
            },
            |all| all.push_mut((key.clone(), Derived::default())).1.clone(),
        );
        let derived = cell.get_or_init(|| Ok(build()?)).clone()?;
        derived
            .downcast()
            .map_err(|_| Error::Arrow(format!("{:?} has two types", key.0)))
    }
}

fn find_or_insert<C, T>(
    lock: &RwLock<C>,
    find: impl Fn(&C) -> Option<T>,
    insert: impl FnOnce(&mut C) -> T,
) -> T {
    let found = find(&lock.read().unwrap_or_else(PoisonError::into_inner));
    found.unwrap_or_else(|| {
        let mut all = lock.write().unwrap_or_else(PoisonError::into_inner);
        find(&all).unwrap_or_else(|| insert(&mut all))
    })
}

#[derive(Debug)]
struct Entry {
    /// Holding the buffers keeps their addresses from being reused, and their contents from changing.
    last_seen_as: ArrayData,
    source: Arc<Source>,
    bytes: usize,
    last_used: AtomicU64,
}

/// The lists that an evaluator has met.
#[derive(Debug, Default)]
pub(crate) struct Cache {
    entries: RwLock<Vec<Entry>>,
    /// Moves on with every list that is added.
    clock: AtomicU64,
}

impl Cache {
    pub(crate) fn now(&self) -> u64 {
        self.clock.load(Relaxed)
    }

    /// The source for these values: known by their buffers, else by their contents, else new.
    pub(crate) fn source(&self, values: ArrayRef) -> Arc<Source> {
        self.source_or(values, Source::new)
    }

    /// Keeps a source that was made elsewhere.
    pub(crate) fn adopt(&self, source: &Arc<Source>) {
        self.source_or(source.values.clone(), |_| source.clone());
    }

    fn source_or(
        &self,
        values: ArrayRef,
        new: impl FnOnce(ArrayRef) -> Arc<Source>,
    ) -> Arc<Source> {
        let data = values.to_data();
        let reuse = |entry: &Entry| {
            entry.last_used.store(self.now(), Relaxed);
            entry.source.clone()
        };
        find_or_insert(
            &self.entries,
            |entries| {
                entries
                    .iter()
                    .find(|entry| entry.last_seen_as.ptr_eq(&data))
                    .map(reuse)
            },
            |entries| {
                if let Some(entry) = entries.iter_mut().find(|entry| entry.last_seen_as == data) {
                    entry.last_seen_as = data.clone();
                    return reuse(entry);
                }
                self.clock.fetch_add(1, Relaxed);
                reuse(entries.push_mut(Entry {
                    last_seen_as: data.clone(),
                    bytes: BYTES_KEPT_PER_BYTE * values.get_buffer_memory_size(),
                    source: new(values),
                    last_used: AtomicU64::new(0),
                }))
            },
        )
    }

    /// Drops the least recently used lists until the rest are within the limits. Those in use,
    /// or used `since` then, stay whatever their size, or they would be rebuilt for every batch.
    pub(crate) fn trim(&self, since: u64) {
        if self.now() == since {
            return;
        }
        let mut entries = self.entries.write().unwrap_or_else(PoisonError::into_inner);
        entries.sort_by_cached_key(|entry| std::cmp::Reverse(entry.last_used.load(Relaxed)));
        let (mut bytes, mut count) = (0, 0);
        entries.retain(|entry| {
            (bytes, count) = (bytes + entry.bytes, count + 1);
            let is_in_use = Arc::strong_count(&entry.source) > 1;
            is_in_use
                || entry.last_used.load(Relaxed) >= since
                || (bytes <= MAX_BYTES && count <= MAX_LISTS)
        });
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use arrow::array::Int64Array;

    use super::*;

    fn list(first: i64) -> ArrayRef {
        Arc::new(Int64Array::from(vec![first, first + 1]))
    }

    #[test]
    fn a_list_is_known_by_its_buffer_or_its_contents() {
        let (cache, values) = (Cache::default(), list(1));
        let source = cache.source(values.clone());
        assert!(Arc::ptr_eq(&source, &cache.source(values.clone())));
        assert!(Arc::ptr_eq(&source, &cache.source(list(1))));
        assert!(!Arc::ptr_eq(&source, &cache.source(list(2))));
        assert!(!Arc::ptr_eq(&source, &cache.source(values.slice(0, 1))));
    }

    #[test]
    fn threads_share_one_build() {
        let (cache, builds) = (Cache::default(), AtomicUsize::new(0));
        let derive = || {
            let source = cache.source(list(1));
            let build = || Ok(Arc::new(builds.fetch_add(1, Relaxed)));
            assert_eq!(*source.derive(Recipe::Table, &source, build).unwrap(), 0);
        };
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(derive))));
        assert_eq!(builds.load(Relaxed), 1);
    }

    #[test]
    fn passing_lists_are_dropped_and_lasting_ones_kept() {
        let cache = Cache::default();
        let lasting = cache.source(list(-5));
        for batch in 0..500 {
            let started = cache.now();
            assert!(Arc::ptr_eq(&lasting, &cache.source(list(-5))));
            cache.source(list(batch));
            cache.trim(started);
        }
        assert_eq!(cache.entries.read().unwrap().len(), MAX_LISTS);
    }
}
