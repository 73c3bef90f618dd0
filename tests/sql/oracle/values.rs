//! Random arrays of every ordered type, beside what their values mean in exact arithmetic.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{Buffer, NullBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimeUnit};
use half::f16;
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{One, ToPrimitive};
use rand::seq::IndexedRandom;
use rand::{Rng, rngs::StdRng};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    MinusInfinity,
    Finite(BigRational),
    Infinity,
    Nan,
    Bytes(Vec<u8>),
}

#[derive(Clone, Debug)]
struct Leaf {
    exact: Rank,
    /// What it stands for beside a decimal.
    spelled: Rank,
    is_decimal: bool,
}

/// One leaf, or one for each field of a struct.
#[derive(Clone, Debug)]
pub struct Meaning(Vec<Leaf>);

impl Meaning {
    pub fn compare(&self, other: &Self) -> Ordering {
        let fields = self
            .0
            .iter()
            .zip(&other.0)
            .map(|(a, b)| match a.is_decimal || b.is_decimal {
                true => a.spelled.cmp(&b.spelled),
                false => a.exact.cmp(&b.exact),
            });
        fields.fold(Ordering::Equal, Ordering::then)
    }

    pub fn has_nan(&self) -> bool {
        self.0.iter().any(|leaf| leaf.exact == Rank::Nan)
    }
}

fn power_of_ten(exponent: i32) -> BigRational {
    BigRational::from_integer(10.into()).pow(exponent)
}

/// Reads `-1.25e3`.
fn parse(text: &str) -> BigRational {
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let places = mantissa
        .split_once('.')
        .map_or(0, |(_, fraction)| fraction.len() as i32);
    let digits: BigInt = mantissa.replace('.', "").parse().unwrap();
    power_of_ten(exponent.parse::<i32>().unwrap() - places) * digits
}

/// Values of all types gather around these, so that ties and near misses are common.
fn landmark(rng: &mut StdRng) -> BigRational {
    const LANDMARKS: &str = "0 0.1 0.7 1 1.004 2.5 9.99 127 255 2049 32768 65504 86400 16777217 2147483648 4294967296 \
        9007199254740993 9223372036854775808 18446744073709551616 1e-30 1e23 1e38 1e39 1e60 1e300";
    let size = parse(
        LANDMARKS
            .split(' ')
            .collect::<Vec<_>>()
            .choose(rng)
            .unwrap(),
    );
    if rng.random_bool(0.3) { -size } else { size }
}

/// The size of one step of a type that counts in steps. Times are in seconds.
fn step(data_type: &DataType) -> BigRational {
    use DataType::*;
    match data_type {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            power_of_ten(-i32::from(*scale))
        }
        Date32 => parse("86400"),
        Date64 => power_of_ten(-3),
        Timestamp(unit, _) | Time32(unit) | Time64(unit) | Duration(unit) => {
            power_of_ten(match unit {
                TimeUnit::Second => 0,
                TimeUnit::Millisecond => -3,
                TimeUnit::Microsecond => -6,
                TimeUnit::Nanosecond => -9,
            })
        }
        _ => BigRational::one(),
    }
}

fn counted(data_type: &DataType, rng: &mut StdRng) -> (Vec<u8>, Leaf) {
    use DataType::*;
    let width = data_type.primitive_width().unwrap();
    let (least, most): (BigInt, BigInt) = match data_type {
        Decimal32(digits, _)
        | Decimal64(digits, _)
        | Decimal128(digits, _)
        | Decimal256(digits, _) => {
            let most: BigInt = BigInt::from(10).pow(u32::from(*digits)) - 1;
            (-most.clone(), most)
        }
        _ if data_type.is_unsigned_integer() => (0.into(), (BigInt::one() << (8 * width)) - 1),
        _ => (
            -(BigInt::one() << (8 * width - 1)),
            (BigInt::one() << (8 * width - 1)) - 1,
        ),
    };
    let count: BigInt =
        (landmark(rng) / step(data_type)).floor().to_integer() + rng.random_range(-1..=1);
    let count = count.clamp(least, most);
    let mut bytes = count.to_signed_bytes_le();
    bytes.resize(width, if count < BigInt::ZERO { 0xff } else { 0 });
    let exact = Rank::Finite(step(data_type) * count);
    let is_decimal = matches!(
        data_type,
        Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..)
    );
    (
        bytes,
        Leaf {
            spelled: exact.clone(),
            exact,
            is_decimal,
        },
    )
}

fn floating(data_type: &DataType, rng: &mut StdRng) -> (Vec<u8>, Leaf) {
    let specials = [f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0];
    let (near, nudge) = match rng.random_bool(0.1) {
        true => (*specials.choose(rng).unwrap(), 0),
        false => (landmark(rng).to_f64().unwrap(), rng.random_range(-1..=1_i8)),
    };
    let (bytes, value, shortest) = match data_type {
        DataType::Float16 => {
            let half = f16::from_bits(
                f16::from_f64(near)
                    .to_bits()
                    .saturating_add_signed(nudge.into()),
            );
            let value = half.to_f64();
            let mut spellings = (0..6).map(|digits| format!("{value:.digits$e}"));
            let shortest = spellings.find(|text| f16::from_f64(text.parse().unwrap()) == half);
            (
                half.to_le_bytes().to_vec(),
                value,
                shortest.unwrap_or_default(),
            )
        }
        DataType::Float32 => {
            let single =
                f32::from_bits((near as f32).to_bits().saturating_add_signed(nudge.into()));
            (
                single.to_le_bytes().to_vec(),
                single.into(),
                format!("{single:e}"),
            )
        }
        _ => {
            let double = f64::from_bits(near.to_bits().saturating_add_signed(nudge.into()));
            (double.to_le_bytes().to_vec(), double, format!("{double:e}"))
        }
    };
    let exact = match BigRational::from_float(value) {
        Some(finite) => Rank::Finite(finite),
        None if value.is_nan() => Rank::Nan,
        None if value > 0.0 => Rank::Infinity,
        None => Rank::MinusInfinity,
    };
    let is_fractional = value.is_finite() && value.fract() != 0.0;
    let spelled = if is_fractional {
        Rank::Finite(parse(&shortest))
    } else {
        exact.clone()
    };
    (
        bytes,
        Leaf {
            exact,
            spelled,
            is_decimal: false,
        },
    )
}

fn text(data_type: &DataType, stem: &str, rng: &mut StdRng) -> String {
    if let DataType::FixedSizeBinary(len) = data_type {
        return (0..*len)
            .map(|_| *['\0', 'a', 'b'].choose(rng).unwrap())
            .collect();
    }
    let stem = if rng.random_bool(0.97) { stem } else { "" };
    let pieces = ["", "\0", "a", "b", "é", "eight ch", "\u{10ffff}"];
    (0..rng.random_range(0..4)).fold(stem.to_owned(), |text, _| {
        text + pieces.choose(rng).unwrap()
    })
}

/// An array without nulls.
pub fn generate(data_type: &DataType, len: usize, rng: &mut StdRng) -> (ArrayRef, Vec<Meaning>) {
    let plain = |exact: Rank| {
        Meaning(vec![Leaf {
            spelled: exact.clone(),
            exact,
            is_decimal: false,
        }])
    };
    match data_type {
        DataType::Struct(fields) => {
            let columns = fields
                .iter()
                .map(|field| generate(field.data_type(), len, rng));
            let (arrays, meanings): (Vec<_>, Vec<_>) = columns.unzip();
            let row = |row: usize| {
                Meaning(
                    meanings
                        .iter()
                        .flat_map(|field| field[row].0.clone())
                        .collect(),
                )
            };
            (
                Arc::new(StructArray::new(fields.clone(), arrays, None)),
                (0..len).map(row).collect(),
            )
        }
        DataType::Dictionary(_, values) => {
            let (values, meanings) = generate(values, 40, rng);
            let keys: Vec<i16> = (0..len).map(|_| rng.random_range(0..40)).collect();
            let meanings = keys
                .iter()
                .map(|key| meanings[*key as usize].clone())
                .collect();
            (
                Arc::new(DictionaryArray::new(Int16Array::from(keys), values)),
                meanings,
            )
        }
        DataType::Boolean => {
            let flags: Vec<bool> = (0..len).map(|_| rng.random()).collect();
            let meanings = flags
                .iter()
                .map(|flag| plain(Rank::Bytes(vec![u8::from(*flag)])))
                .collect();
            (Arc::new(BooleanArray::from(flags)), meanings)
        }
        _ if data_type.is_primitive() => {
            let make = if data_type.is_floating() {
                floating
            } else {
                counted
            };
            let (bytes, leaves): (Vec<_>, Vec<_>) = (0..len).map(|_| make(data_type, rng)).unzip();
            let data = ArrayData::builder(data_type.clone())
                .len(len)
                .add_buffer(Buffer::from_slice_ref(bytes.concat()));
            let array = make_array(data.align_buffers(true).build().unwrap());
            (
                array,
                leaves.into_iter().map(|leaf| Meaning(vec![leaf])).collect(),
            )
        }
        _ => {
            let stem = ["", "https://example.org/shared/"].choose(rng).unwrap();
            let texts: Vec<_> = (0..len).map(|_| text(data_type, stem, rng)).collect();
            let meanings = texts
                .iter()
                .map(|text| plain(Rank::Bytes(text.clone().into_bytes())))
                .collect();
            (
                cast(&BinaryArray::from_iter_values(texts), data_type).unwrap(),
                meanings,
            )
        }
    }
}

/// The same values, with random ones hidden under nulls.
pub fn with_nulls(array: &ArrayRef, rng: &mut StdRng) -> ArrayRef {
    let nulls: NullBuffer = (0..array.len()).map(|_| rng.random_bool(0.9)).collect();
    make_array(
        array
            .to_data()
            .into_builder()
            .nulls(Some(nulls))
            .build()
            .unwrap(),
    )
}
