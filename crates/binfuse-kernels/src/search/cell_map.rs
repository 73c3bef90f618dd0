//! Monotone maps from values to cells, and the choice of one that spreads the keys out.
//!
//! The bits of a float rise linearly within each doubling, and so logarithmically across many.
//! Scaling the distance from an origin to span one doubling, or many, gives either kind of map
//! with the same few instructions.

use crate::Number;

/// The share of keys in crowded cells above which the tree is faster.
pub(super) const MAX_CROWDING: f64 = 0.15;

const WINDOW_BYTES: usize = 32;
const SAMPLE: usize = 1024;
/// A table this small stays in the first cache, so it may as well be sparse.
const FREE_CELLS: usize = 2048;
/// How many doublings a map spreads the keys over. One is linear; more suit heavier tails.
const OCTAVES: [usize; 9] = [1, 2, 4, 8, 14, 22, 32, 46, 64];

#[derive(Clone, Copy)]
pub(super) struct Map<T> {
    origin: T,
    scale: f64,
    /// The limits of the scaled distance.
    least: f64,
    most: f64,
    /// Takes the place of `least` to zero.
    bias: u64,
    shift: u32,
}

impl<T: Number> Map<T> {
    /// The keys that one comparison covers.
    pub(super) const WINDOW: usize = WINDOW_BYTES / size_of::<T>();

    /// The map that crowds the keys least, and the share of them that it crowds.
    pub(super) fn best(keys: &[T]) -> (Self, f64) {
        let mut best = (Self::new(keys, 1, false), f64::INFINITY);
        for (octaves, is_centred) in OCTAVES
            .into_iter()
            .flat_map(|octaves| [(octaves, false), (octaves, true)])
        {
            let map = Self::new(keys, octaves, is_centred);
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

    /// A centred map starts from the median and runs both ways.
    fn new(keys: &[T], octaves: usize, is_centred: bool) -> Self {
        let cells = (keys.len() * 4 / Self::WINDOW).max((keys.len() * 8).min(FREE_CELLS));
        let cells = if is_centred { cells / 2 } else { cells };
        let per_octave = cells.div_ceil(octaves).next_power_of_two();
        let shift = f64::MANTISSA_DIGITS - 1 - per_octave.ilog2();
        let most = f64::from_bits(1_f64.to_bits() + ((cells as u64) << shift)) - 1.0;
        // The outer keys are often sentinels, such as infinities.
        let (low, high) = (keys[1], keys[keys.len() - 2]);
        let origin = if is_centred {
            keys[keys.len() / 2]
        } else {
            low
        };
        let reach = high.distance_from(origin).max(-low.distance_from(origin));
        let least = if is_centred { -most } else { 0.0 };
        Self {
            origin,
            scale: (most / reach).greater(f64::MIN_POSITIVE).lesser(f64::MAX),
            least,
            most,
            bias: place(least).wrapping_neg(),
            shift,
        }
    }

    /// Every cell is below this.
    pub(super) fn cells(&self) -> usize {
        self.cell_of_scaled(self.most) as usize + 1
    }

    #[inline(always)]
    pub(super) fn cell(&self, value: T) -> u32 {
        let scaled = value.distance_from(self.origin) * self.scale;
        // In this order, a NaN lands in the first cell.
        self.cell_of_scaled(scaled.greater(self.least).lesser(self.most))
    }

    #[inline(always)]
    fn cell_of_scaled(&self, scaled: f64) -> u32 {
        (place(scaled).wrapping_add(self.bias) >> self.shift) as u32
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

/// A signed, roughly logarithmic measure of a scaled distance, in two's complement.
#[inline(always)]
fn place(scaled: f64) -> u64 {
    let size = (scaled.abs() + 1.0).to_bits() - 1_f64.to_bits();
    if scaled < 0.0 { !size } else { size }
}
