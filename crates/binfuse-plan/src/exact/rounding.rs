//! Rounds numbers and times down into another type, and says what was lost.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use arrow::array::{Array, ArrayRef, new_null_array};
use arrow::datatypes::{ArrowNativeType, DataType, TimeUnit, i256};
use half::f16;
use num_bigint::{BigInt, Sign};
use num_traits::{Euclid, FromPrimitive, Zero};

use super::Keys;
use crate::types::{Family, decimal_scale};
use crate::{Error, Result};

/// A key, and how the true value compares with it. It is below only a type's least value.
type Rounded<T> = (T, Ordering);

/// The length of a temporal type's unit, and 1 for any other type.
pub fn nanoseconds_per_unit(data_type: &DataType) -> i128 {
    use DataType::*;
    match data_type {
        Date32 => 86_400_000_000_000,
        Date64 => 1_000_000,
        Timestamp(unit, _) | Time32(unit) | Time64(unit) | Duration(unit) => match unit {
            TimeUnit::Second => 1_000_000_000,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        },
        _ => 1,
    }
}

/// The values of integer keys of up to 64 bits.
pub fn integers(keys: &Keys) -> Option<Vec<i128>> {
    fn widen<T: Copy + Into<i128>>(values: &[T]) -> Option<Vec<i128>> {
        Some(values.iter().map(|&value| value.into()).collect())
    }
    match keys {
        Keys::I32(values) => widen(values),
        Keys::U32(values) => widen(values),
        Keys::I64(values) => widen(values),
        Keys::U64(values) => widen(values),
        _ => None,
    }
}

/// The array as keys of `target`, and how each value compares with its key unless all are equal.
pub(super) fn round_down(
    array: &ArrayRef,
    target: &DataType,
) -> Result<(Keys, Option<Vec<Ordering>>)> {
    let source = array.data_type();
    if source.is_null() {
        return Ok((Keys::new(&new_null_array(target, array.len()))?, None));
    }
    let keys = Keys::new(array)?;
    let is_numeric = Family::of(target).is_some_and(|of| of == Family::Number || of.is_temporal());
    if source == target || !is_numeric {
        return Ok((keys, None));
    }
    let wanted = Keys::new(&new_null_array(target, 0))?;
    let (unit, scale) = (nanoseconds_per_unit(target), decimal_scale(target));
    let same_scale = (nanoseconds_per_unit(source), decimal_scale(source)) == (unit, scale);
    if same_scale && std::mem::discriminant(&keys) == std::mem::discriminant(&wanted) {
        return Ok((keys, None));
    }
    let numbers = Numbers { keys, source };
    let integer = |at| match scale {
        None => numbers.get(at).to_integer(unit),
        Some(scale) => narrow(
            numbers.get(at).to_decimal(scale),
            i256::to_i128,
            i128::MIN,
            i128::MAX,
        ),
    };
    let float = |at| numbers.get(at).to_float(Precision::of(target));
    let len = array.len();
    macro_rules! integer_keys {
        ($variant:ident, $type:ty) => {
            collect(len, Keys::$variant, |at| {
                narrow(
                    integer(at),
                    |wide| wide.try_into().ok(),
                    <$type>::MIN,
                    <$type>::MAX,
                )
            })
        };
    }
    Ok(match wanted {
        Keys::I32(_) => integer_keys!(I32, i32),
        Keys::U32(_) => integer_keys!(U32, u32),
        Keys::I64(_) => integer_keys!(I64, i64),
        Keys::U64(_) => integer_keys!(U64, u64),
        Keys::I128(_) => collect(len, Keys::I128, integer),
        Keys::I256(_) => collect(len, Keys::I256, |at| {
            numbers.get(at).to_decimal(scale.unwrap_or(0))
        }),
        Keys::F32(_) => collect(len, Keys::F32, |at| {
            let (key, excess) = float(at);
            (key as f32, excess)
        }),
        Keys::F64(_) => collect(len, Keys::F64, float),
        Keys::Bytes(_) => return Err(Error::Type(format!("{target} is not a number"))),
    })
}

fn collect<T: ArrowNativeType>(
    len: usize,
    variant: fn(arrow::buffer::ScalarBuffer<T>) -> Keys,
    round: impl Fn(usize) -> Rounded<T>,
) -> (Keys, Option<Vec<Ordering>>) {
    let (keys, excess): (Vec<T>, Vec<Ordering>) = (0..len).map(round).unzip();
    let lost_any = excess.iter().any(|excess| excess.is_ne());
    (variant(keys.into()), lost_any.then_some(excess))
}

/// Moves a key into a smaller range of integers.
fn narrow<Wide: Default + PartialOrd, T>(
    (key, excess): Rounded<Wide>,
    fit: impl Fn(Wide) -> Option<T>,
    least: T,
    greatest: T,
) -> Rounded<T> {
    let is_negative = key < Wide::default();
    match fit(key) {
        Some(key) => (key, excess),
        None if is_negative => (least, Less),
        None => (greatest, Greater),
    }
}

struct Numbers<'a> {
    keys: Keys,
    source: &'a DataType,
}

impl Numbers<'_> {
    #[inline]
    fn get(&self, at: usize) -> Number {
        let scale = decimal_scale(self.source);
        let whole = |value: i128| match scale {
            Some(scale) => Number::Decimal(Decimal(value.into(), scale)),
            None => Number::Integer(value * nanoseconds_per_unit(self.source)),
        };
        match &self.keys {
            Keys::I32(values) => whole(values[at].into()),
            Keys::U32(values) => whole(values[at].into()),
            Keys::I64(values) => whole(values[at].into()),
            Keys::U64(values) => whole(values[at].into()),
            Keys::I128(values) => whole(values[at]),
            Keys::I256(values) => {
                let digits = BigInt::from_signed_bytes_le(&values[at].to_le_bytes());
                Number::Decimal(Decimal(digits, scale.unwrap_or(0)))
            }
            Keys::F32(values) => Number::Float(values[at].into(), Precision::of(self.source)),
            Keys::F64(values) => Number::Float(values[at], Precision::Double),
            Keys::Bytes(_) => Number::Float(f64::NAN, Precision::Double),
        }
    }
}

enum Number {
    /// Times are in nanoseconds.
    Integer(i128),
    Float(f64, Precision),
    Decimal(Decimal),
}

impl Number {
    /// As a count of `unit`. Beyond 128 bits it saturates, which is beyond every integer type too.
    #[inline]
    fn to_integer(&self, unit: i128) -> Rounded<i128> {
        match *self {
            Self::Integer(value) if unit == 1 => (value, Equal),
            Self::Integer(value) => (value.div_euclid(unit), value.rem_euclid(unit).cmp(&0)),
            Self::Float(value, _) if value.is_nan() => (i128::MAX, Greater),
            Self::Float(value, _) => {
                let floor = value.floor();
                (floor as i128, if floor == value { Equal } else { Greater })
            }
            Self::Decimal(_) => narrow(self.to_decimal(0), i256::to_i128, i128::MIN, i128::MAX),
        }
    }

    fn to_decimal(&self, scale: i32) -> Rounded<i256> {
        let rounded = match *self {
            Self::Integer(value) => Decimal(value.into(), 0).at_scale(scale),
            Self::Float(f64::NEG_INFINITY, _) => return (i256::MIN, Less),
            Self::Float(value, _) if !value.is_finite() => return (i256::MAX, Greater),
            Self::Float(value, precision) => precision.spelling(value).at_scale(scale),
            Self::Decimal(ref decimal) => decimal.at_scale(scale),
        };
        let fit = |digits: BigInt| {
            let mut bytes = [if digits.sign() == Sign::Minus {
                0xff
            } else {
                0
            }; 32];
            let needed = digits.to_signed_bytes_le();
            bytes.get_mut(..needed.len())?.copy_from_slice(&needed);
            Some(i256::from_le_bytes(bytes))
        };
        narrow(rounded, fit, i256::MIN, i256::MAX)
    }

    /// The greatest float of a precision that is not above this number.
    #[inline]
    fn to_float(&self, precision: Precision) -> Rounded<f64> {
        let near = match self {
            Self::Integer(value) => *value as f64,
            Self::Float(value, _) if value.is_nan() => return (*value, Equal),
            Self::Float(value, _) => *value,
            Self::Decimal(Decimal(digits, scale)) => {
                format!("{digits}e{}", -scale).parse().unwrap_or(f64::NAN)
            }
        };
        let compare_with = |float: f64| match self {
            Self::Float(value, _) => value.partial_cmp(&float).unwrap_or(Equal),
            _ if float.is_infinite() => 0_f64.total_cmp(&float),
            // The floats next to an integer that has no float of its own are whole.
            Self::Integer(value) => value.cmp(&(float as i128)),
            Self::Decimal(decimal) => decimal.compare(&precision.spelling(float)),
        };
        // Rounding to the nearest, even twice, lands on one of the two floats around the number.
        let near = precision.nearest(near);
        match compare_with(near) {
            Less => (precision.next_down(near), Greater),
            excess => (near, excess),
        }
    }
}

/// Digits, and how many of them follow the point.
struct Decimal(BigInt, i32);

impl Decimal {
    fn at_scale(&self, scale: i32) -> Rounded<BigInt> {
        let Self(digits, own_scale) = self;
        let factor = BigInt::from(10).pow(scale.abs_diff(*own_scale));
        if scale >= *own_scale {
            return (digits * factor, Equal);
        }
        let (floor, rest) = digits.div_rem_euclid(&factor);
        (floor, if rest.is_zero() { Equal } else { Greater })
    }

    fn compare(&self, other: &Self) -> Ordering {
        let (digits, excess) = self.at_scale(other.1);
        digits.cmp(&other.0).then(excess)
    }
}

#[derive(Clone, Copy)]
enum Precision {
    Half,
    Single,
    Double,
}

impl Precision {
    fn of(data_type: &DataType) -> Self {
        match data_type {
            DataType::Float16 => Self::Half,
            DataType::Float32 => Self::Single,
            _ => Self::Double,
        }
    }

    fn nearest(self, value: f64) -> f64 {
        match self {
            Self::Half => f16::from_f64(value).into(),
            Self::Single => (value as f32).into(),
            Self::Double => value,
        }
    }

    fn next_down(self, value: f64) -> f64 {
        match self {
            Self::Half => {
                let size = f16::from_f64(value.abs()).to_bits();
                let next = if value > 0.0 {
                    f16::from_bits(size - 1)
                } else {
                    -f16::from_bits(size + 1)
                };
                next.into()
            }
            Self::Single => (value as f32).next_down().into(),
            Self::Double => value.next_down(),
        }
    }

    /// The decimal that a finite float stands for: itself if it is whole, and otherwise the
    /// shortest that reads back as it, which is what a person would have typed.
    fn spelling(self, value: f64) -> Decimal {
        if value.fract() == 0.0 {
            return Decimal(BigInt::from_f64(value).unwrap_or_default(), 0);
        }
        let text = match self {
            Self::Half => (1..12)
                .map(|places| format!("{value:.places$}"))
                .find(|text| text.parse().is_ok_and(|read| self.nearest(read) == value))
                .unwrap_or_else(|| value.to_string()),
            Self::Single => (value as f32).to_string(),
            Self::Double => value.to_string(),
        };
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let digits = format!("{whole}{fraction}").parse().unwrap_or_default();
        Decimal(digits, fraction.len() as i32)
    }
}
