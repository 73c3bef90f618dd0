//! A table from a value's cell to the first key in that cell.
//!
//! Keys and values find their cells through the same monotone map, so every key in an earlier
//! cell is below the value and none in a later cell is, however the map rounds. An empty cell
//! therefore holds the answer. In any other, one vector comparison finishes, unless it is crowded.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use fearless_simd::Simd;

use super::cell_map::Map;
use super::{count_in, gallop};
use crate::masks::{Comparison, mask};
use crate::{BLOCK, Block, Number, Teamwork, Upcoming, prefetch};

/// Up to this many bytes of keys are near enough to gain nothing from prefetching.
const NEAR_BYTES: usize = 1 << 21;

/// The cells that one thread fills at a time.
const PART: usize = 1 << 12;

/// Marks a cell that has keys. Its count is held back so that a whole window follows.
const OCCUPIED: u32 = 1 << 31;

pub(super) struct Cells<T> {
    map: Map<T>,
    /// How many keys lie in earlier cells.
    starts: Box<[AtomicU32]>,
    filling: Teamwork,
    key_count: usize,
}

impl<T: Number> Cells<T> {
    /// The table is filled by the first searches.
    pub(super) fn new(keys: &[T], map: Map<T>) -> Self {
        assert!((Map::<T>::WINDOW..OCCUPIED as usize).contains(&keys.len()));
        Self {
            // SAFETY: an integer may be all zeros.
            starts: unsafe { Box::new_zeroed_slice(map.cells()).assume_init() },
            filling: Teamwork::new(map.cells().div_ceil(PART)),
            key_count: keys.len(),
            map,
        }
    }

    #[inline(always)]
    fn fill(&self, keys: &[T], part: usize) {
        let (map, first) = (&self.map, part * PART);
        let starts = &self.starts[first..self.starts.len().min(first + PART)];
        let [before, end] = [first, first + PART]
            .map(|cell| keys.partition_point(|key| (map.cell(*key) as usize) < cell));
        // For each cell that has keys, the count up to its last.
        let (mut ends, mut count) = ([0; PART], before as u32);
        let mut cells = [0; 8 * BLOCK];
        for keys in keys[before..end.max(before)].chunks(cells.len()) {
            map.write_cells(keys, &mut cells);
            for cell in &cells[..keys.len()] {
                count += 1;
                ends[*cell as usize % PART] = count;
            }
        }
        let (mut so_far, last_window) = (before as u32, (keys.len() - Map::<T>::WINDOW) as u32);
        for (start, &end) in starts.iter().zip(&ends) {
            let held_back = so_far.min(last_window) | OCCUPIED;
            start.store(
                std::hint::select_unpredictable(end > 0, held_back, so_far),
                Relaxed,
            );
            so_far = so_far.max(end);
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
        upcoming: &mut Upcoming,
    ) {
        assert_eq!((keys.len(), out.len()), (self.key_count, x.len()));
        self.filling.finish(|part| {
            simd.vectorize(
                #[inline(always)]
                || self.fill(keys, part),
            )
        });
        let (map, starts, window) = (&self.map, &*self.starts, Map::<T>::WINDOW);
        let is_far = size_of_val(keys) > NEAR_BYTES;
        let mut occupied = 0;
        // Four blocks are under way at once, each a cache miss ahead of the next.
        for step in 0..x.len() + 3 {
            upcoming.fetch();
            if let Some((x, cells)) = x.get(step).zip(out.get_mut(step)) {
                map.write_cells(x, cells);
                if is_far {
                    cells
                        .iter()
                        .for_each(|&cell| prefetch(starts.as_ptr().wrapping_add(cell as usize)));
                }
            }
            if let Some(cells) = out.get_mut(step.wrapping_sub(1)) {
                for cell in cells {
                    // SAFETY: `Map::cell` is below `Map::cells`, which is the table's length.
                    *cell = unsafe { starts.get_unchecked(*cell as usize) }.load(Relaxed);
                }
            }
            let unfinished = occupied;
            if let Some(counts) = out.get(step.wrapping_sub(2)) {
                occupied = mask::<S, i32>(
                    simd,
                    Comparison::Less,
                    bytemuck::cast_ref(counts),
                    &[0; BLOCK],
                );
                for row in rows_of(if is_far { occupied } else { 0 }) {
                    let start = keys
                        .as_ptr()
                        .wrapping_add((counts[row] ^ OCCUPIED) as usize);
                    prefetch(start);
                    prefetch(start.wrapping_add(window - 1));
                }
            }
            if let Some(block) = step.checked_sub(3) {
                let (x, counts) = (&x[block], &mut out[block]);
                for row in rows_of(unfinished) {
                    let start = (counts[row] ^ OCCUPIED) as usize;
                    // SAFETY: a whole window follows the start of an occupied cell.
                    let near = unsafe { keys.get_unchecked(start..start + window) };
                    let mut count = count_in::<S, T::Window<S>>(simd, near, 0, x[row]) as usize;
                    if count == window {
                        count += gallop(&keys[start + window..], x[row]);
                    }
                    counts[row] = (start + count) as u32;
                }
            }
        }
    }
}

/// The rows whose bits are set.
#[inline(always)]
fn rows_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let row = (mask != 0).then(|| mask.trailing_zeros() as usize % BLOCK);
        mask &= mask.wrapping_sub(1);
        row
    })
}
