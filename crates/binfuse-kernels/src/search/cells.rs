//! A table from a value's cell to the first key in that cell.
//!
//! Keys and values find their cells through the same monotone map, so every key in an earlier
//! cell is below the value and none in a later cell is, however the map rounds. One vector
//! comparison from the cell's start then finishes, unless the cell is crowded.

use fearless_simd::Simd;

use super::count_in;
use crate::masks::{Comparison, mask};
use crate::{BLOCK, Block, Number};

/// The share of keys in crowded cells above which the tree is faster.
pub(super) const MAX_CROWDING: f64 = 0.125;

const WINDOW_BYTES: usize = 32;
const SAMPLE: usize = 2048;
/// A table this small stays in the first cache, so it may as well be sparse.
const FREE_CELLS: usize = 2048;
/// How many doublings a map spreads the keys over. One is linear; more suit heavier tails.
const OCTAVES: [i32; 8] = [1, 4, 8, 14, 22, 32, 46, 64];

/// Scales the distance from the origin into `[1, top]`, and reads the cell off that float's bits.
#[derive(Clone, Copy)]
pub(super) struct Map<T> {
    origin: T,
    scale: f64,
    top: f64,
    shift: u32,
}

impl<T: Number> Map<T> {
    const WINDOW: usize = WINDOW_BYTES / size_of::<T>();

    /// The map that crowds the keys least, and the share of them that it crowds.
    pub(super) fn best(keys: &[T]) -> (Self, f64) {
        let mut best = (Self::new(keys, OCTAVES[0]), f64::INFINITY);
        for octaves in OCTAVES {
            let map = Self::new(keys, octaves);
            let crowding = map.crowding(keys);
            if crowding < best.1 {
                best = (map, crowding);
            }
            if crowding < MAX_CROWDING / 4.0 {
                break;
            }
        }
        best
    }

    fn new(keys: &[T], octaves: i32) -> Self {
        let cells = (keys.len() * 4 / Self::WINDOW).max((keys.len() * 4).min(FREE_CELLS));
        let per_octave = cells.div_ceil(octaves as usize).next_power_of_two();
        let shift = f64::MANTISSA_DIGITS - 1 - per_octave.ilog2();
        let top = f64::from_bits(1_f64.to_bits() + ((cells as u64) << shift));
        // The outer keys are often sentinels, such as infinities.
        let origin = keys[1];
        let scale = (top - 1.0) / keys[keys.len() - 2].distance_from(origin);
        Self {
            origin,
            scale: scale.greater(f64::MIN_POSITIVE).lesser(f64::MAX),
            top,
            shift,
        }
    }

    #[inline(always)]
    fn cell(&self, value: T) -> u32 {
        let scaled = value.distance_from(self.origin) * self.scale + 1.0;
        // In this order, a NaN lands in the first cell.
        self.cell_of_scaled(scaled.greater(1.0).lesser(self.top))
    }

    #[inline(always)]
    fn cell_of_scaled(&self, scaled: f64) -> u32 {
        ((scaled.to_bits() - 1_f64.to_bits()) >> self.shift) as u32
    }

    fn crowding(&self, keys: &[T]) -> f64 {
        // Every key is sampled, or a stride that is odd, so as not to fall in step with a pattern.
        let sample = keys.windows(Self::WINDOW).step_by((keys.len() / SAMPLE) | 1);
        let sampled = sample.len();
        let crowded = sample.filter(|run| self.cell(run[0]) == self.cell(run[Self::WINDOW - 1]));
        crowded.count() as f64 / sampled as f64
    }
}

pub(super) struct Cells<T> {
    map: Map<T>,
    /// How many keys lie in earlier cells, held back so that a whole window follows.
    starts: Vec<u32>,
}

impl<T: Number> Cells<T> {
    pub(super) fn new(keys: &[T], map: Map<T>) -> Self {
        let mut starts = vec![0_u32; map.cell_of_scaled(map.top) as usize + 2];
        for (count, &key) in (1..).zip(keys) {
            starts[map.cell(key) as usize + 1] = count;
        }
        let last_window = (keys.len() - Map::<T>::WINDOW) as u32;
        let mut so_far = 0;
        for start in &mut starts {
            so_far = so_far.max(*start);
            *start = so_far.min(last_window);
        }
        Self { map, starts }
    }

    /// Each stage is a short loop over all the values, so that many cache misses are in flight.
    #[inline(always)]
    pub(super) fn search<S: Simd>(&self, simd: S, keys: &[T], x: &[Block<T>], out: &mut [Block<u32>]) {
        let map = self.map;
        for (out, &x) in out.as_flattened_mut().iter_mut().zip(x.as_flattened()) {
            *out = map.cell(x);
        }
        for out in out.as_flattened_mut() {
            *out = self.starts[*out as usize];
        }
        let all_keys = [keys.len() as u32; BLOCK];
        let full_window = [Map::<T>::WINDOW as u32; BLOCK];
        for (out, x) in out.iter_mut().zip(x) {
            let mut below = [0; BLOCK];
            for row in 0..BLOCK {
                below[row] = count_in::<S, T::Window<S>>(simd, keys, out[row], x[row]);
            }
            for row in 0..BLOCK {
                out[row] += below[row];
            }
            let mut unfinished = mask(simd, Comparison::Equal, &below, &full_window)
                & !mask(simd, Comparison::Equal, out, &all_keys);
            while unfinished != 0 {
                let row = unfinished.trailing_zeros() as usize;
                out[row] += gallop(&keys[out[row] as usize..], x[row]) as u32;
                unfinished &= unfinished - 1;
            }
        }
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
