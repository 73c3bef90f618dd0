//! Maps from values to cells. Each is monotone, and puts a NaN in its first cell.

use crate::Number;

#[derive(Clone, Copy)]
pub(super) enum Curve<T> {
    Linear(Linear<T>),
    Logarithmic(Logarithmic<T>),
}

impl<T: Number> Curve<T> {
    /// Every cell is below this.
    pub(super) fn cells(&self) -> usize {
        match self {
            Self::Linear(curve) => curve.cells(),
            Self::Logarithmic(curve) => curve.cell_at(curve.most) as usize + 1,
        }
    }

    #[inline(always)]
    pub(super) fn cell(&self, value: T) -> u32 {
        match self {
            Self::Linear(curve) => curve.cell(value),
            Self::Logarithmic(curve) => curve.cell(value),
        }
    }

    /// A loop for each kind, so that both vectorise.
    #[inline(always)]
    pub(super) fn write_cells(self, values: &[T], out: &mut [u32]) {
        match self {
            Self::Linear(curve) => {
                for (out, &value) in out.iter_mut().zip(values) {
                    *out = curve.cell(value);
                }
            }
            Self::Logarithmic(curve) => {
                for (out, &value) in out.iter_mut().zip(values) {
                    *out = curve.cell(value);
                }
            }
        }
    }
}

/// A value's distance from an origin, in a unit of choice.
#[derive(Clone, Copy)]
struct Ruler<T> {
    origin: T,
    scale: f64,
}

impl<T: Number> Ruler<T> {
    fn new(origin: T, scale: f64) -> Self {
        let scale = scale.greater(f64::MIN_POSITIVE).lesser(f64::MAX);
        Self { origin, scale }
    }

    #[inline(always)]
    fn measure(&self, value: T) -> f64 {
        value.distance_from(self.origin) * self.scale
    }
}

/// Cells of one width.
#[derive(Clone, Copy)]
pub(super) struct Linear<T> {
    ruler: Ruler<T>,
    last_cell: f64,
}

impl<T: Number> Linear<T> {
    /// Spreads the keys over `cells`, and adds one at each end for the values beyond them.
    pub(super) fn new(keys: &[T], cells: usize) -> Self {
        let (Some(&low), Some(high)) = (keys.first(), keys.last()) else {
            return Self {
                ruler: Ruler::new(T::TOP, 1.0),
                last_cell: 0.0,
            };
        };
        let cells = cells.min(1 << 30) as f64;
        Self {
            ruler: Ruler::new(low, cells / high.distance_from(low)),
            last_cell: cells + 2.0,
        }
    }

    pub(super) fn cells(&self) -> usize {
        self.last_cell as usize + 1
    }

    #[inline(always)]
    pub(super) fn cell(&self, value: T) -> u32 {
        let cell = (self.ruler.measure(value) + 1.0)
            .greater(0.0)
            .lesser(self.last_cell);
        // SAFETY: it is a number from 0 to `last_cell`, which fits.
        unsafe { cell.to_int_unchecked::<i32>() }.cast_unsigned()
    }
}

/// Cells that widen with the distance from an origin. The bits of a float rise linearly within
/// each doubling, and so logarithmically across many.
#[derive(Clone, Copy)]
pub(super) struct Logarithmic<T> {
    ruler: Ruler<T>,
    /// The limits of the measured distance.
    least: f32,
    most: f32,
    shift: u32,
}

impl<T: Number> Logarithmic<T> {
    /// Spreads the keys over some doublings, on both sides of the origin if they lie so.
    pub(super) fn new(keys: &[T], origin: T, cells: usize, octaves: usize) -> Self {
        const FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;
        let [below, above] =
            [keys[0], keys[keys.len() - 1]].map(|key| key.distance_from(origin).abs());
        let cells = if below > 0.0 { cells / 2 } else { cells };
        let per_octave = cells.div_ceil(octaves).next_power_of_two();
        let shift = FRACTION_BITS.saturating_sub(per_octave.ilog2());
        let bits = (cells << shift).min(octaves << FRACTION_BITS) as u32;
        let most = f32::from_bits(1_f32.to_bits() + bits) - 1.0;
        Self {
            ruler: Ruler::new(origin, f64::from(most) / below.max(above)),
            least: if below > 0.0 { -most } else { 0.0 },
            most,
            shift,
        }
    }

    #[inline(always)]
    fn cell(&self, value: T) -> u32 {
        let distance = self.ruler.measure(value) as f32;
        self.cell_at(distance.greater(self.least).lesser(self.most))
    }

    #[inline(always)]
    fn cell_at(&self, distance: f32) -> u32 {
        // In two's complement.
        let place = |distance: f32| {
            let size = (distance.abs() + 1.0).to_bits() - 1_f32.to_bits();
            if distance < 0.0 { !size } else { size }
        };
        place(distance).wrapping_sub(place(self.least)) >> self.shift
    }
}
