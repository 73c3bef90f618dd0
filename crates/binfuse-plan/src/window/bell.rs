//! The Kaiser and Gaussian windows, as program steps.
//!
//! Their exponential is a polynomial of our own, because math libraries round differently on
//! different devices.

use std::f64::consts::{LN_2, LOG2_E, TAU};

use super::shapes::Place;
use crate::program::Binary::{Add, Divide, Maximum, Multiply, ShiftLeft, Subtract};
use crate::program::{Builder, Lane, Slot, Unary};

/// Below this, I₀ comes from its power series. Above, its asymptotic series reaches full precision.
const LARGE: f64 = 20.0;

/// Terms of a series below this share of its sum are dropped.
const NEGLIGIBLE: f64 = 2e-17;

/// `factor * exp(-y)` for `y >= 0`, even where `exp(-y)` alone would underflow.
fn decay(code: &mut Builder, y: Slot, factor: Slot) -> Slot {
    /// Adding this rounds to a whole number and leaves it, with the exponent bias, in the low bits.
    const ROUNDER: f64 = 1.5 * (1_u64 << 52) as f64 + 1023.0;
    /// Short enough that its product with a whole number below 2^20 is exact.
    const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0xffff_ffff);
    /// The rest of ln 2, including what `LN_2` rounds away.
    const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;

    // exp(-y/2) = 2ᵏ exp(r), with |r| <= ln(2) / 2.
    let halved = code.with(Multiply, y, -0.5);
    let exponent = code.with(Maximum, halved, -600.0);
    let rounded = code.polynomial(exponent, &[ROUNDER, LOG2_E]);
    let k = code.with(Subtract, rounded, ROUNDER);
    let r = [LN_2_HIGH, LN_2_LOW]
        .into_iter()
        .fold(exponent, |rest, part| {
            let taken = code.with(Multiply, k, part);
            code.subtract(rest, taken)
        });
    let mantissa = code.polynomial(r, &series(LN_2 / 2.0, |k| 1.0 / k));
    let bits = code.reinterpret(rounded, Lane::U64);
    let bits = code.with(ShiftLeft, bits, 52_u64);
    let power = code.reinterpret(bits, Lane::F64);
    let root = code.multiply(mantissa, power);
    let partial = code.multiply(factor, root);
    code.multiply(partial, root)
}

/// The coefficients 1, ratio(1), ratio(1) ratio(2), … that matter for arguments up to `reach`.
fn series(reach: f64, ratio: impl Fn(f64) -> f64) -> Vec<f64> {
    let mut coefficients = vec![1.0];
    let (mut coefficient, mut term, mut sum) = (1.0, 1.0, 1.0);
    while term > NEGLIGIBLE * sum {
        let ratio = ratio(coefficients.len() as f64);
        coefficient *= ratio;
        term *= ratio * reach;
        sum += term;
        coefficients.push(coefficient);
    }
    coefficients
}

pub(super) fn gaussian(code: &mut Builder, place: &Place, deviation: f64) -> Slot {
    let doubled = place.twice_from_centre(code);
    let ratio = code.with(Divide, doubled, deviation);
    let square = code.multiply(ratio, ratio);
    let (y, one) = (code.with(Multiply, square, 0.125), code.constant(1.0));
    decay(code, y, one)
}

/// I₀(β√q) for q in [0, 1].
fn bessel_near_zero(code: &mut Builder, q: Slot, beta: f64) -> Slot {
    let quarter_square = beta * beta / 4.0;
    code.polynomial(q, &series(1.0, |k| quarter_square / (k * k)))
}

/// I₀(z) / exp(z) for z from [`LARGE`] up.
fn scaled_bessel(code: &mut Builder, z: Slot) -> Slot {
    let one = code.constant(1.0);
    let inverse = code.divide(one, z);
    let ratio = |k: f64| (2.0 * k - 1.0) * (2.0 * k - 1.0) / (8.0 * k);
    let sum = code.polynomial(inverse, &series(1.0 / LARGE, ratio));
    let root = code.unary(Unary::SquareRoot, z);
    let scale = code.with(Multiply, root, TAU.sqrt());
    code.divide(sum, scale)
}

/// I₀(βs) / I₀(β), where s = √(1 - r²). The divisor takes the same steps as the centre sample,
/// which is therefore exactly 1.
pub(super) fn kaiser(code: &mut Builder, place: &Place, beta: f64) -> Slot {
    let beta = beta.abs();
    let radius = place.radius(code);
    let s_squared = code.polynomial(radius, &[1.0, 0.0, -1.0]);
    if beta <= LARGE {
        let one = code.constant(1.0);
        let [value, peak] = [s_squared, one].map(|q| bessel_near_zero(code, q, beta));
        return code.divide(value, peak);
    }
    let s = code.unary(Unary::SquareRoot, s_squared);
    let (beta_slot, large) = (code.constant(beta), code.constant(LARGE));
    let z = code.multiply(s, beta_slot);
    let is_small = code.less(z, large);

    let share = code.with(Divide, z, LARGE);
    let share_squared = code.multiply(share, share);
    let (small, scaled) = (
        bessel_near_zero(code, share_squared, LARGE),
        scaled_bessel(code, z),
    );
    let value = code.select(is_small, small, scaled);
    let peak = scaled_bessel(code, beta_slot);
    let factor = code.divide(value, peak);

    // β - z, written so that nothing cancels.
    let radius_squared = code.multiply(radius, radius);
    let (above, below) = (
        code.multiply(radius_squared, beta_slot),
        code.with(Add, s, 1.0),
    );
    let gap = code.divide(above, below);
    let y = code.select(is_small, beta_slot, gap);
    decay(code, y, factor)
}
