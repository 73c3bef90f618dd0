//! The choice of a map to cells that spreads the keys out.

use super::curves::{Curve, Linear, Logarithmic};
use super::gallop_while;
use crate::Number;

/// The share of keys in crowded cells above which the tree is faster.
pub(super) const MAX_CROWDING: f64 = 0.25;
/// So few that a slower map would not make up for it.
const SLIGHT_CROWDING: f64 = 0.04;

const WINDOW_BYTES: usize = 32;
const SAMPLE: usize = 512;
/// How many doublings a logarithmic map spreads the keys over. More suit heavier tails.
const OCTAVES: [usize; 8] = [2, 4, 7, 11, 16, 24, 40, 64];
const MOST_PIECES: usize = 4096;

pub(super) struct Map<T> {
    curve: Curve<T>,
    /// If there are any, each cell of the curve is divided again, between its own least and
    /// greatest key. That suits clusters. A piece is its first cell and the map to the rest.
    pieces: Vec<(u32, Linear<T>)>,
    cells: usize,
}

impl<T: Number> Map<T> {
    /// The keys that one comparison covers.
    pub(super) const WINDOW: usize = WINDOW_BYTES / size_of::<T>();

    /// Empty cells answer soonest, so a table is as sparse as the caches allow. Beyond 128 KiB it
    /// is from twice down to half the size of the keys.
    pub(super) fn cells_for(keys: &[T]) -> usize {
        let in_second_cache = (16 * keys.len()).min(1 << 15);
        let in_third_cache = (size_of_val(keys) / 2).min(1 << 21);
        (size_of_val(keys) / 8)
            .max(in_second_cache)
            .max(in_third_cache)
    }

    /// The map that crowds the keys least, and the share of them that it crowds.
    pub(super) fn best(keys: &[T]) -> (Self, f64) {
        let (len, cells) = (keys.len(), Self::cells_for(keys));
        // The outer keys are often sentinels, such as infinities, or far out in a tail.
        let (inner, body) = (
            &keys[1..len - 1],
            &keys[1 + len / 2048..len - 1 - len / 2048],
        );
        let reach = |keys: &[T]| keys[keys.len() - 1].distance_from(keys[0]);
        let has_outliers = reach(keys) > 2.0 * reach(inner);
        let linear =
            |cells| Curve::Linear(Linear::new(if has_outliers { inner } else { keys }, cells));
        let logarithmic = |cells, octaves| {
            let curve = |origin| Curve::Logarithmic(Logarithmic::new(body, origin, cells, octaves));
            [body[0], body[body.len() / 2]].map(curve)
        };
        let plain = OCTAVES
            .into_iter()
            .flat_map(|octaves| logarithmic(cells, octaves));
        let pieces = (cells / 8).min(MOST_PIECES);
        let coarse = [linear(pieces)].into_iter().chain(logarithmic(pieces, 16));
        let divided = coarse.map(|curve| Self::divided(curve, keys, cells));

        let judged = |map: Self| {
            let crowding = map.crowding(keys);
            (map, crowding)
        };
        let mut best = judged(Self::plain(linear(cells)));
        let mut slower = plain.map(Self::plain).chain(divided).map(judged);
        while best.1 > SLIGHT_CROWDING
            && let Some(other) = slower.next()
        {
            best = if other.1 < best.1 { other } else { best };
        }
        best
    }

    fn plain(curve: Curve<T>) -> Self {
        Self {
            curve,
            pieces: Vec::new(),
            cells: curve.cells(),
        }
    }

    /// Gives each piece its share of `cells`.
    fn divided(curve: Curve<T>, keys: &[T], cells: usize) -> Self {
        let (mut rest, mut used) = (keys, 0);
        let piece = |wide: u32| {
            let own;
            (own, rest) = rest.split_at(gallop_while(rest, |key| curve.cell(key) <= wide));
            let (first, map) = (
                used as u32,
                Linear::new(own, own.len() * cells / keys.len()),
            );
            used += map.cells();
            (first, map)
        };
        Self {
            curve,
            pieces: (0..curve.cells() as u32).map(piece).collect(),
            cells: used,
        }
    }

    /// Every cell is below this.
    pub(super) fn cells(&self) -> usize {
        self.cells
    }

    pub(super) fn cell(&self, value: T) -> u32 {
        let mut cell = [0];
        self.write_cells(&[value], &mut cell);
        cell[0]
    }

    #[inline(always)]
    pub(super) fn write_cells(&self, values: &[T], out: &mut [u32]) {
        self.curve.write_cells(values, out);
        if !self.pieces.is_empty() {
            for (cell, &value) in out.iter_mut().zip(values) {
                let (first, piece) = &self.pieces[*cell as usize];
                *cell = first + piece.cell(value);
            }
        }
    }

    fn crowding(&self, keys: &[T]) -> f64 {
        // Every key is sampled, or a stride that is odd, so as not to fall in step with a pattern.
        let sample = keys
            .windows(Self::WINDOW)
            .step_by((keys.len() / SAMPLE) | 1);
        let sampled = sample.len();
        let crowded = sample.filter(|run| self.cell(run[0]) == self.cell(run[Self::WINDOW - 1]));
        crowded.count() as f64 / sampled as f64
    }
}
