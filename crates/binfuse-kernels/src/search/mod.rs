//! Counts the keys of a sorted list that are below each value.

mod binary;
mod cell_map;
mod cells;
mod count;
mod curves;
mod distinct;
mod lists;
mod near;
mod tree;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fearless_simd::{Simd, dispatch, prelude::*};

use crate::{BLOCK, Block, InstructionSet, Number, Upcoming};
use cell_map::{MAX_CROWDING, Map};
use cells::Cells;
use distinct::Distinct;
pub use lists::Lists;
use tree::Tree;

/// Up to this many bytes of keys, comparing with all of them beats any index.
const COUNT_BYTES: usize = 128;

/// Filling this many cells costs about what a large index saves on one row.
const CELLS_PER_ROW: usize = 96;

/// A way to search. All give the same answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Compare with every key. For a few keys.
    Count,
    /// Binary search, many values in step. For too few values to pay for an index.
    Binary,
    /// Compute where a value belongs and compare with the keys there. For keys that are spread out.
    Cells,
    /// Search the distinct keys, and look up their ranks. For keys that mostly repeat.
    Distinct,
    /// A static B+ tree. For any keys.
    Tree,
}

enum Built<T> {
    Count,
    Binary,
    Cells(Cells<T>),
    Distinct(Box<Distinct<T>>),
    Tree(Tree<T>),
}

/// Sorted keys, with whatever speeds up searching them. Threads share one.
///
/// The keys hold no NaN and are fewer than 2^31. Keys out of order give meaningless counts, but
/// never more than there are keys.
pub struct Index<T, K> {
    keys: K,
    rows_seen: AtomicUsize,
    built: OnceLock<Built<T>>,
}

impl<T: Number, K: AsRef<[T]>> Index<T, K> {
    /// Builds nothing until enough rows have been searched to pay for it.
    pub fn new(keys: K) -> Self {
        Self {
            keys,
            rows_seen: AtomicUsize::new(0),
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
            Strategy::Distinct => Built::Distinct(Distinct::new(all).into()),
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
            Some(Built::Distinct(_)) => Strategy::Distinct,
            Some(Built::Tree(_)) => Strategy::Tree,
        }
    }

    fn prepare(&self, rows: usize) -> &Built<T> {
        if let Some(built) = self.built.get() {
            return built;
        }
        let keys = self.keys.as_ref();
        if size_of_val(keys) <= COUNT_BYTES {
            return self.built.get_or_init(|| Built::Count);
        }
        let seen = self.rows_seen.fetch_add(rows, Relaxed) + rows;
        if seen < Map::cells_for(keys) / CELLS_PER_ROW + BLOCK * 4 {
            return &Built::Binary;
        }
        self.built.get_or_init(|| {
            if Distinct::suits(keys) {
                return Built::Distinct(Distinct::new(keys).into());
            }
            match Map::best(keys) {
                (map, crowding) if crowding <= MAX_CROWDING => Built::Cells(Cells::new(keys, map)),
                _ => Built::Tree(Tree::new(keys)),
            }
        })
    }

    /// Writes how many keys are below each value. A NaN gets any count up to all of them.
    pub fn count_below(
        &self,
        set: InstructionSet,
        x: &[Block<T>],
        out: &mut [Block<u32>],
        upcoming: &mut Upcoming,
    ) {
        let keys = self.keys.as_ref();
        let done = match keys.len() {
            ..=near::FEW => 0,
            _ => dispatch!(set.0, simd => near::search(simd, keys, x, out, upcoming)),
        };
        let (x, out) = (&x[done..], &mut out[done..x.len()]);
        if x.is_empty() {
            return;
        }
        match self.prepare(x.len() * BLOCK) {
            Built::Count => dispatch!(set.0, simd => count::search(simd, keys.iter(), x, out)),
            Built::Binary => binary::search(keys, x, out),
            Built::Cells(cells) => {
                dispatch!(set.0, simd => cells.search(simd, keys, x, out, upcoming))
            }
            Built::Distinct(distinct) => distinct.search(set, x, out, upcoming),
            Built::Tree(tree) => dispatch!(set.0, simd => tree.search(simd, keys, x, out)),
        }
    }
}

/// How many keys are below `x`, in time that grows with the logarithm of the answer.
#[inline]
fn gallop<T: Number>(keys: &[T], x: T) -> usize {
    gallop_while(keys, |key| key < x)
}

#[inline]
fn gallop_while<T: Copy>(keys: &[T], is_before: impl Fn(T) -> bool) -> usize {
    let mut reach = 1;
    while reach < keys.len() && is_before(keys[reach - 1]) {
        reach *= 4;
    }
    keys[..reach.min(keys.len())].partition_point(|key| is_before(*key))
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
