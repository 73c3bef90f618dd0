//! A table from a value's cell to the first key in that cell.
//!
//! Keys and values find their cells through the same monotone map, so every key in an earlier
//! cell is below the value and none in a later cell is, however the map rounds. One vector
//! comparison from the cell's start then finishes, unless the cell is crowded.

use fearless_simd::{Simd, prelude::*, u8x64};

use super::cell_map::Map;
use super::count_in;
use crate::masks::{Comparison, mask};
use crate::{BLOCK, Block, Number, prefetch};

/// Up to this many bytes of keys are near enough to gain nothing from prefetching.
const NEAR_BYTES: usize = 1 << 20;

pub(super) struct Cells<T> {
    map: Map<T>,
    /// How many keys lie in earlier cells, held back so that a whole window follows.
    starts: Vec<u32>,
    key_count: usize,
}

impl<T: Number> Cells<T> {
    #[inline(always)]
    pub(super) fn new(keys: &[T], map: Map<T>) -> Self {
        let mut starts = vec![0_u32; map.cells() + 1];
        let mut count = 0;
        for keys in keys.chunks(BLOCK) {
            let mut cells = [0; BLOCK];
            cells
                .iter_mut()
                .zip(keys)
                .for_each(|(cell, key)| *cell = map.cell(*key));
            for cell in &cells[..keys.len()] {
                count += 1;
                starts[*cell as usize + 1] = count;
            }
        }
        let last_window = (keys.len().strict_sub(Map::<T>::WINDOW)) as u32;
        let mut so_far = 0;
        for start in &mut starts {
            so_far = so_far.max(*start);
            *start = so_far.min(last_window);
        }
        Self {
            map,
            starts,
            key_count: keys.len(),
        }
    }

    /// `keys` are those that the table was built from.
    #[inline(always)]
    pub(super) fn search<S: Simd>(
        &self,
        simd: S,
        keys: &[T],
        x: &[Block<T>],
        out: &mut [Block<u32>],
    ) {
        assert_eq!((keys.len(), out.len()), (self.key_count, x.len()));
        let map = self.map;
        let start_of = |cell: u32| {
            // SAFETY: `Map::cell` is below `Map::cells`, and the table is longer than that.
            unsafe { *self.starts.get_unchecked(cell as usize) }
        };
        for (out, &x) in out.as_flattened_mut().iter_mut().zip(x.as_flattened()) {
            *out = map.cell(x);
        }
        if size_of_val(keys) <= NEAR_BYTES {
            for (out, x) in out.iter_mut().zip(x) {
                // SAFETY: these are starts of this table.
                unsafe { finish(simd, keys, x, out, start_of) };
            }
            return;
        }
        // Three blocks are under way at once, each a cache miss ahead of the next.
        for step in 0..x.len() + 2 {
            for &cell in out.get(step).into_iter().flatten() {
                prefetch(self.starts.as_ptr().wrapping_add(cell as usize));
            }
            for cell in out.get_mut(step.wrapping_sub(1)).into_iter().flatten() {
                *cell = start_of(*cell);
                prefetch(keys.as_ptr().wrapping_add(*cell as usize));
                prefetch(
                    keys.as_ptr()
                        .wrapping_add(*cell as usize + Map::<T>::WINDOW - 1),
                );
            }
            if let Some(block) = step.checked_sub(2) {
                // SAFETY: the step before replaced this block's cells with their starts.
                unsafe { finish(simd, keys, &x[block], &mut out[block], |start| start) };
            }
        }
    }
}

/// Replaces what `out` holds for each value with the count of keys below it.
///
/// # Safety
///
/// `start_of` must take each entry of `out` to a position that a whole window of keys follows.
#[inline(always)]
unsafe fn finish<S: Simd, T: Number>(
    simd: S,
    keys: &[T],
    x: &Block<T>,
    out: &mut Block<u32>,
    start_of: impl Fn(u32) -> u32,
) {
    /// Rows in one turn of the loop.
    const UNROLL: usize = 8;
    let window = Map::<T>::WINDOW;
    let mut below = [0_u8; BLOCK];
    for first in (0..BLOCK).step_by(UNROLL) {
        for row in first..first + UNROLL {
            let start = start_of(out[row]);
            // SAFETY: the caller promises it. Checking costs a fifth of the whole search.
            let keys = unsafe { keys.get_unchecked(start as usize..start as usize + window) };
            let count = count_in::<S, T::Window<S>>(simd, keys, 0, x[row]);
            (out[row], below[row]) = (start + count, count as u8);
        }
    }
    let mut unfinished = u8x64::from_slice(simd, &below)
        .simd_eq(window as u8)
        .to_bitmask();
    if unfinished != 0 {
        unfinished &= !mask(simd, Comparison::Equal, out, &[keys.len() as u32; BLOCK]);
    }
    while unfinished != 0 {
        let row = unfinished.trailing_zeros() as usize;
        out[row] += gallop(&keys[out[row] as usize..], x[row]) as u32;
        unfinished &= unfinished - 1;
    }
}

/// How many keys are below `x`, in time that grows with the logarithm of the answer.
fn gallop<T: Number>(keys: &[T], x: T) -> usize {
    let mut reach = 4;
    while reach < keys.len() && keys[reach - 1] < x {
        reach *= 4;
    }
    keys[..reach.min(keys.len())].partition_point(|key| *key < x)
}
