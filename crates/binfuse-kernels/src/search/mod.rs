//! Counts the keys of a sorted list that are below each value.

mod binary;
mod cell_map;
mod cells;
mod count;
mod tree;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use fearless_simd::{Simd, dispatch, prelude::*};

use crate::{BLOCK, Block, InstructionSet, Number};
use cell_map::{MAX_CROWDING, Map};
use cells::Cells;
use tree::Tree;

/// Up to this many bytes of keys, comparing with all of them beats any index.
const COUNT_BYTES: usize = 192;

/// Building costs about as much for this many keys as an index saves on one row.
const KEYS_PER_ROW: usize = 16;

/// A way to search. All give the same answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Compare with every key. For a few keys.
    Count,
    /// Binary search, many values in step. For too few values to pay for an index.
    Binary,
    /// Compute where a value belongs and compare with the keys there. For keys that are spread out.
    Cells,
    /// A static B+ tree. For any keys.
    Tree,
}

enum Built<T> {
    Count,
    Binary,
    Cells(Cells<T>),
    Tree(Tree<T>),
}

/// Sorted keys, with whatever speeds up searching them. Threads share one.
///
/// The keys hold no NaN and are fewer than 2^32. Keys out of order give meaningless counts, but
/// never more than there are keys.
pub struct Index<T, K> {
    keys: K,
    rows_seen: AtomicUsize,
    building: AtomicBool,
    built: OnceLock<Built<T>>,
}

impl<T: Number, K: AsRef<[T]>> Index<T, K> {
    /// Builds nothing until enough rows have been searched to pay for it.
    pub fn new(keys: K) -> Self {
        Self {
            keys,
            rows_seen: AtomicUsize::new(0),
            building: AtomicBool::new(false),
            built: OnceLock::new(),
        }
    }

    /// Always searches one way, for tests and benchmarks. A few keys are counted regardless.
    pub fn with_strategy(keys: K, strategy: Strategy) -> Self {
        let all = keys.as_ref();
        let built = match strategy {
            _ if size_of_val(all) <= COUNT_BYTES => Built::Count,
            Strategy::Count => Built::Count,
            Strategy::Binary => Built::Binary,
            Strategy::Cells => Built::Cells(Cells::new(all, Map::best(all).0)),
            Strategy::Tree => Built::Tree(Tree::new(all)),
        };
        Self {
            built: built.into(),
            ..Self::new(keys)
        }
    }

    /// The way that the next values will be searched, unless they trigger the build.
    pub fn strategy(&self) -> Strategy {
        match self.built.get() {
            Some(Built::Count) => Strategy::Count,
            Some(Built::Binary) | None => Strategy::Binary,
            Some(Built::Cells(_)) => Strategy::Cells,
            Some(Built::Tree(_)) => Strategy::Tree,
        }
    }

    fn prepare(&self, set: InstructionSet, rows: usize) -> &Built<T> {
        if let Some(built) = self.built.get() {
            return built;
        }
        let keys = self.keys.as_ref();
        if size_of_val(keys) <= COUNT_BYTES {
            return self.built.get_or_init(|| Built::Count);
        }
        let seen = self.rows_seen.fetch_add(rows, Relaxed) + rows;
        // While one thread builds, the others carry on without the index.
        if seen < keys.len() / KEYS_PER_ROW + BLOCK * 4 || self.building.swap(true, Relaxed) {
            return &Built::Binary;
        }
        self.built.get_or_init(|| match Map::best(keys) {
            (map, crowding) if crowding <= MAX_CROWDING => {
                Built::Cells(dispatch!(set.0, _ => Cells::new(keys, map)))
            }
            _ => Built::Tree(Tree::new(keys)),
        })
    }

    /// Writes how many keys are below each value. No key is below a NaN.
    pub fn count_below(&self, set: InstructionSet, x: &[Block<T>], out: &mut [Block<u32>]) {
        let keys = self.keys.as_ref();
        let out = &mut out[..x.len()];
        match self.prepare(set, x.len() * BLOCK) {
            Built::Count => dispatch!(set.0, simd => count::search(simd, keys, x, out)),
            Built::Binary => binary::search(keys, x, out),
            Built::Cells(cells) => dispatch!(set.0, simd => cells.search(simd, keys, x, out)),
            Built::Tree(tree) => dispatch!(set.0, simd => tree.search(simd, keys, x, out)),
        }
    }
}

/// How many of one vector's worth of keys, from `start`, are below `x`.
#[inline(always)]
fn count_in<S: Simd, V: SimdBase<S>>(
    simd: S,
    keys: &[V::Element],
    start: u32,
    x: V::Element,
) -> u32 {
    let start = start as usize;
    let keys = V::from_slice(simd, &keys[start..start + V::LEN]);
    keys.simd_lt(V::splat(simd, x)).to_bitmask().count_ones()
}
