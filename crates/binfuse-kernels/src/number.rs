//! The six types that loops compute with, and their arithmetic on one value.

use std::ops::{BitAnd, BitOr, BitXor};

use bytemuck::Pod;
use fearless_simd::{
    Simd, SimdBase, SimdElement, f32x8, f32x16, f64x4, f64x8, i32x8, i32x16, i64x4, i64x8, u32x8,
    u32x16, u64x4, u64x8,
};

/// A 32-bit or 64-bit number. No operation fails: integers wrap, and dividing one by zero gives 0.
#[allow(missing_docs)]
pub trait Number: SimdElement<Mask: Into<i64>> + Pod + PartialOrd + Send + Sync {
    /// One register.
    type Vector<S: Simd>: SimdBase<S, Element = Self>;
    /// Half a cache line.
    type Window<S: Simd>: SimdBase<S, Element = Self>;
    /// A cache line.
    type Line<S: Simd>: SimdBase<S, Element = Self>;
    /// A value that is below no other.
    const TOP: Self;
    /// A value that is above no other.
    const BOTTOM: Self;

    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn over(self, other: Self) -> Self;
    fn negated(self) -> Self;

    /// About `self - origin`. It never falls as `self` rises.
    fn distance_from(self, origin: Self) -> f64;

    #[inline(always)]
    fn lesser(self, other: Self) -> Self {
        if self < other { self } else { other }
    }

    #[inline(always)]
    fn greater(self, other: Self) -> Self {
        if self > other { self } else { other }
    }
}

/// A [`Number`] without a fraction.
#[allow(missing_docs)]
pub trait Integer:
    Number + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
{
    fn remainder(self, other: Self) -> Self;
    fn shifted_left(self, count: Self) -> Self;
}

/// A [`Number`] that may be NaN.
#[allow(missing_docs)]
pub trait Float: Number {
    fn square_root(self) -> Self;
    fn is_nan(self) -> bool;
    fn is_sign_negative(self) -> bool;
    fn total_cmp(self, other: Self) -> std::cmp::Ordering;
}

/// Forwards each trait method to an expression of its arguments.
macro_rules! methods {
    ($($name:ident($this:ident $(, $other:ident)?) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name($this $(, $other: Self)?) -> $result {
            $body
        }
    )*};
}

macro_rules! integers {
    ($($type:ty: $vector:ident, $window:ident, $line:ident;)*) => {$(
        impl Number for $type {
            type Vector<S: Simd> = S::$vector;
            type Window<S: Simd> = $window<S>;
            type Line<S: Simd> = $line<S>;
            const TOP: Self = Self::MAX;
            const BOTTOM: Self = Self::MIN;
            methods! {
                plus(self, other) -> Self = self.wrapping_add(other);
                minus(self, other) -> Self = self.wrapping_sub(other);
                times(self, other) -> Self = self.wrapping_mul(other);
                over(self, other) -> Self = if other == 0 { 0 } else { self.wrapping_div(other) };
                negated(self) -> Self = self.wrapping_neg();
                distance_from(self, origin) -> f64 = {
                    let size = self.abs_diff(origin) as f64;
                    if self < origin { -size } else { size }
                };
            }
        }

        impl Integer for $type {
            methods! {
                remainder(self, other) -> Self = self.checked_rem(other).unwrap_or(0);
                shifted_left(self, count) -> Self = self.wrapping_shl(count as u32);
            }
        }
    )*};
}

macro_rules! floats {
    ($($type:ty: $vector:ident, $window:ident, $line:ident;)*) => {$(
        impl Number for $type {
            type Vector<S: Simd> = S::$vector;
            type Window<S: Simd> = $window<S>;
            type Line<S: Simd> = $line<S>;
            const TOP: Self = Self::INFINITY;
            const BOTTOM: Self = Self::NEG_INFINITY;
            methods! {
                plus(self, other) -> Self = self + other;
                minus(self, other) -> Self = self - other;
                times(self, other) -> Self = self * other;
                over(self, other) -> Self = self / other;
                negated(self) -> Self = -self;
                distance_from(self, origin) -> f64 = f64::from(self) - f64::from(origin);
            }
        }

        impl Float for $type {
            methods! {
                square_root(self) -> Self = self.sqrt();
                is_nan(self) -> bool = <$type>::is_nan(self);
                is_sign_negative(self) -> bool = <$type>::is_sign_negative(self);
                total_cmp(self, other) -> std::cmp::Ordering = <$type>::total_cmp(&self, &other);
            }
        }
    )*};
}

integers! {
    i32: i32s, i32x8, i32x16;
    u32: u32s, u32x8, u32x16;
    i64: i64s, i64x4, i64x8;
    u64: u64s, u64x4, u64x8;
}

floats! {
    f32: f32s, f32x8, f32x16;
    f64: f64s, f64x4, f64x8;
}

/// `value as f64`, in a form that vectorises below AVX-512, which has the only such instruction.
///
/// Each half goes into the mantissa of a power of two. Removing those is exact, so only the final
/// sum rounds.
#[inline(always)]
pub fn i64_to_f64(value: i64) -> f64 {
    const HIGH: f64 = (1_u128 << 84) as f64;
    const LOW: f64 = (1_u64 << 52) as f64;
    const SIGN: u64 = 1 << 63;
    let unsigned = value.cast_unsigned() ^ SIGN;
    let high = f64::from_bits(HIGH.to_bits() | (unsigned >> 32));
    let low = f64::from_bits(LOW.to_bits() | (unsigned & 0xffff_ffff));
    (high - (HIGH + SIGN as f64 + LOW)) + low
}
