//! The windows made of lines and sines, as program steps.

use std::f64::consts::PI;

use crate::program::Binary::{Add, And, Divide, Maximum, Minimum, Multiply, Subtract};
use crate::program::{Builder, Lane, Slot};

// Chebyshev fits in t² for t in [0, 1/2], good to 3e-16. Their last bits are chosen so that the
// results at sixths and quarters of a turn are exact where a float can be.

/// sin²(πt)
const SINE_SQUARED: [f64; 11] = [
    0.0,
    9.869604401089358,
    -32.469697011333935,
    42.7284086033185,
    -30.12232068448395,
    13.213128353821787,
    -3.951767619032711,
    0.8571901882917017,
    -0.14097376813975274,
    0.0180912441272824,
    -0.0016980901143968047,
];

/// sin(πt) / t
const SINE_OVER_T: [f64; 9] = [
    PI,
    -5.167712780049969,
    2.550164039877301,
    -0.5992645293189448,
    0.0821458865731029,
    -0.007370430505916944,
    0.0004662998161898394,
    -2.1903497074626018e-5,
    7.697826768224191e-7,
];

/// Where a sample lies in the symmetric window. Both halves fold onto the first, so they mirror
/// bit for bit. The fields are whole numbers.
pub(super) struct Place {
    /// Samples from the nearer end, as `F64`.
    pub from_end: Slot,
    /// The number of the last sample, as `F64`.
    pub last: Slot,
    last_as_integer: Slot,
}

impl Place {
    pub(super) fn new(code: &mut Builder, i: Slot, n: Slot, periodic: bool) -> Self {
        // A periodic window is the symmetric one that is a sample longer, without its last.
        let last_as_integer = code.with(Subtract, n, i64::from(!periodic));
        let last = code.convert(last_as_integer, Lane::F64);
        let i = code.convert(i, Lane::F64);
        let mirrored = code.subtract(last, i);
        Self {
            from_end: code.minimum(i, mirrored),
            last,
            last_as_integer,
        }
    }

    /// 0 at the ends and 1/2 at the centre.
    fn phase(&self, code: &mut Builder) -> Slot {
        code.divide(self.from_end, self.last)
    }

    /// Twice the samples from the centre.
    pub(super) fn twice_from_centre(&self, code: &mut Builder) -> Slot {
        let doubled = code.add(self.from_end, self.from_end);
        code.subtract(self.last, doubled)
    }

    /// 1 at the ends and 0 at the centre.
    pub(super) fn radius(&self, code: &mut Builder) -> Slot {
        let distance = self.twice_from_centre(code);
        code.divide(distance, self.last)
    }

    fn length(&self, code: &mut Builder) -> Slot {
        code.with(Add, self.last, 1.0)
    }
}

/// sin²(πt), which is the Hann window.
fn sine_squared(code: &mut Builder, t: Slot) -> Slot {
    let square = code.multiply(t, t);
    let value = code.polynomial(square, &SINE_SQUARED);
    code.with(Minimum, value, 1.0)
}

/// sin(πt)
fn sine(code: &mut Builder, t: Slot) -> Slot {
    let square = code.multiply(t, t);
    let ratio = code.polynomial(square, &SINE_OVER_T);
    let value = code.multiply(ratio, t);
    code.with(Minimum, value, 1.0)
}

/// With h = sin²(πt), cos(2πkt) is the Chebyshev polynomial Tₖ(1 - 2h). So any sum of cosines is
/// one short polynomial in h, whose constant term is exactly the value at the ends.
pub(super) fn cosines(code: &mut Builder, place: &Place, billionths: &[i64]) -> Slot {
    /// (-1)ᵏ Tₖ(1 - 2h), by power of h.
    const HARMONICS: [&[i64]; 5] = [
        &[1],
        &[-1, 2],
        &[1, -8, 8],
        &[-1, 18, -48, 32],
        &[1, -32, 160, -256, 128],
    ];
    let coefficient = |power: usize| {
        let terms = billionths.iter().zip(HARMONICS).skip(power);
        terms
            .map(|(weight, harmonic)| weight * harmonic[power])
            .sum::<i64>() as f64
            / 1e9
    };
    let coefficients: Vec<f64> = (0..billionths.len()).map(coefficient).collect();
    polynomial_in_hann(code, place, &coefficients)
}

fn polynomial_in_hann(code: &mut Builder, place: &Place, coefficients: &[f64]) -> Slot {
    let phase = place.phase(code);
    let hann = sine_squared(code, phase);
    match *coefficients {
        [only] => code.constant(only),
        [0.0, 1.0] => hann,
        _ => code.polynomial(hann, coefficients),
    }
}

pub(super) fn general_hamming(code: &mut Builder, place: &Place, alpha: f64) -> Slot {
    polynomial_in_hann(code, place, &[2.0 * alpha - 1.0, 2.0 * (1.0 - alpha)])
}

pub(super) fn bartlett(code: &mut Builder, place: &Place, _: f64) -> Slot {
    let phase = place.phase(code);
    code.add(phase, phase)
}

pub(super) fn barthann(code: &mut Builder, place: &Place, _: f64) -> Slot {
    let phase = place.phase(code);
    let hann = sine_squared(code, phase);
    let (line, curve) = (
        code.with(Multiply, phase, 0.48),
        code.with(Multiply, hann, 0.76),
    );
    code.add(line, curve)
}

/// (2k + 1) / n for an even length, and (2k + 2) / (n + 1) for an odd one.
pub(super) fn triang(code: &mut Builder, place: &Place, _: f64) -> Slot {
    let is_even = code.with(And, place.last_as_integer, 1_i64);
    let is_even = code.convert(is_even, Lane::F64);
    let margin = code.polynomial(is_even, &[2.0, -1.0]);
    let doubled = code.add(place.from_end, place.from_end);
    let (rise, run) = (code.add(doubled, margin), code.add(place.last, margin));
    code.divide(rise, run)
}

pub(super) fn cosine(code: &mut Builder, place: &Place, _: f64) -> Slot {
    let (middle, length) = (code.with(Add, place.from_end, 0.5), place.length(code));
    let phase = code.divide(middle, length);
    sine(code, phase)
}

/// sin(πr) of the radius, reflected into the range of [`sine`].
fn sine_of_radius(code: &mut Builder, place: &Place) -> Slot {
    let (radius, complement) = (place.radius(code), bartlett(code, place, 0.0));
    let nearer = code.minimum(radius, complement);
    sine(code, nearer)
}

/// (1 - r) cos(πr) + sin(πr) / π
pub(super) fn bohman(code: &mut Builder, place: &Place, _: f64) -> Slot {
    let complement = bartlett(code, place, 0.0);
    let cosine = polynomial_in_hann(code, place, &[-1.0, 2.0]);
    let sine = sine_of_radius(code, place);
    let (first, second) = (
        code.multiply(complement, cosine),
        code.with(Divide, sine, PI),
    );
    let sum = code.add(first, second);
    // The terms cancel near the ends, where rounding could leave a negative weight.
    code.with(Maximum, sum, 0.0)
}

/// sin(πr) / πr
pub(super) fn lanczos(code: &mut Builder, place: &Place, _: f64) -> Slot {
    let (sine, radius) = (sine_of_radius(code, place), place.radius(code));
    let angle = code.with(Multiply, radius, PI);
    let ratio = code.divide(sine, angle);
    // This also takes the centre, 0 / 0, to 1.
    code.with(Minimum, ratio, 1.0)
}

pub(super) fn parzen(code: &mut Builder, place: &Place, _: f64) -> Slot {
    let (distance, length) = (place.twice_from_centre(code), place.length(code));
    let radius = code.divide(distance, length);
    let inner = code.polynomial(radius, &[1.0, 0.0, -6.0, 6.0]);
    let complement = code.polynomial(radius, &[1.0, -1.0]);
    let outer = code.polynomial(complement, &[0.0, 0.0, 0.0, 2.0]);
    let half = code.constant(0.5);
    let is_inner = code.less(radius, half);
    code.select(is_inner, inner, outer)
}

/// Half a Hann window at each end, over `alpha` of the length in all.
pub(super) fn tukey(code: &mut Builder, place: &Place, alpha: f64) -> Slot {
    if alpha == 0.0 {
        return code.constant(1.0);
    }
    let phase = place.phase(code);
    let stretched = code.with(Divide, phase, alpha);
    let held = code.with(Minimum, stretched, 0.5);
    sine_squared(code, held)
}
