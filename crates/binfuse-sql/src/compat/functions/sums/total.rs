//! The wide type in which a sum is kept, and the ways into it and out of it.

use std::sync::Arc;

use binfuse_datafusion::checked::check_digits;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray};
use datafusion::arrow::compute::{CastOptions, cast, cast_with_options};
use datafusion::arrow::datatypes::{
    ArrowNativeTypeOp, ArrowPrimitiveType, DataType, Decimal128Type, Decimal256Type, DecimalType,
    Int64Type, UInt64Type, i256,
};
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};

/// A type whose values are summed.
pub(super) trait Summand:
    ArrowPrimitiveType + Sized + std::fmt::Debug + Send + Sync
{
    type Wide: DecimalType + Summand<Wide = Self::Wide>;

    fn widen(value: Self::Native) -> Total<Self>;

    /// The sum of the values that are not null, unless it overflows even the wide type.
    fn total(values: &PrimitiveArray<Self>) -> Option<Total<Self>> {
        let add = |sum: Total<Self>, value| sum.add_checked(Self::widen(value)).ok();
        match values.null_count() {
            0 => values
                .values()
                .iter()
                .copied()
                .try_fold(Total::<Self>::ZERO, add),
            _ => values.iter().flatten().try_fold(Total::<Self>::ZERO, add),
        }
    }
}

pub(super) type Total<T> = <<T as Summand>::Wide as ArrowPrimitiveType>::Native;

impl Summand for Int64Type {
    type Wide = Decimal128Type;

    fn widen(value: i64) -> i128 {
        value.into()
    }

    /// Sums the halves of the values, which vectorises and cannot overflow within 2^31 rows.
    fn total(values: &PrimitiveArray<Self>) -> Option<i128> {
        let of_chunk = |chunk: &[i64]| {
            let halves = |(high, low): (i64, i64), value: &i64| {
                (high + (value >> 32), low + (value & 0xffff_ffff))
            };
            let (high, low) = chunk.iter().fold((0, 0), halves);
            (i128::from(high) << 32) + i128::from(low)
        };
        let all: i128 = values.values().chunks(1 << 30).map(of_chunk).sum();
        let nulls = values.nulls().map(|nulls| !nulls.inner());
        let under_nulls = nulls.iter().flat_map(|nulls| nulls.set_indices());
        Some(
            all - under_nulls
                .map(|row| i128::from(values.values()[row]))
                .sum::<i128>(),
        )
    }
}

impl Summand for UInt64Type {
    type Wide = Decimal128Type;

    fn widen(value: u64) -> i128 {
        value.into()
    }
}

impl Summand for Decimal128Type {
    type Wide = Self;

    fn widen(value: i128) -> i128 {
        value
    }
}

impl Summand for Decimal256Type {
    type Wide = Self;

    fn widen(value: i256) -> i256 {
        value
    }
}

/// The type of a partial sum, for a sum of type `result`.
pub(super) fn total_type(result: &DataType) -> DataType {
    match *result {
        DataType::Decimal256(_, places) => {
            DataType::Decimal256(Decimal256Type::MAX_PRECISION, places)
        }
        DataType::Decimal32(_, places)
        | DataType::Decimal64(_, places)
        | DataType::Decimal128(_, places) => {
            DataType::Decimal128(Decimal128Type::MAX_PRECISION, places)
        }
        _ => DataType::Decimal128(Decimal128Type::MAX_PRECISION, 0),
    }
}

/// Values in the type that they are summed from.
pub(super) fn read<T: Summand>(values: &ArrayRef) -> Result<PrimitiveArray<T>> {
    let values = match values.data_type() {
        DataType::Duration(_) => cast(values, &DataType::Int64)?,
        narrow @ (DataType::Decimal32(..) | DataType::Decimal64(..)) => {
            cast(values, &total_type(narrow))?
        }
        _ => values.clone(),
    };
    Ok(values.as_primitive().clone())
}

/// Finished totals, in the type of the sum.
pub(super) fn narrow<W: DecimalType>(
    totals: PrimitiveArray<W>,
    result: &DataType,
) -> Result<ArrayRef> {
    if W::PREFIX == Decimal256Type::PREFIX || matches!(result, DataType::Decimal128(..)) {
        let sums: ArrayRef = Arc::new(totals.with_data_type(result.clone()));
        return check_digits(&sums)
            .map(|()| sums)
            .map_err(|_| overflow(result));
    }
    let totals: ArrayRef = Arc::new(totals.with_data_type(total_type(result)));
    let strict = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    let sums = match result {
        DataType::Int64 | DataType::Duration(_) => (totals.as_primitive::<Decimal128Type>())
            .try_unary::<_, Int64Type, _>(i64::try_from)
            .ok()
            .and_then(|sums| cast(&sums, result).ok()),
        _ => cast_with_options(&totals, result, &strict).ok(),
    };
    sums.ok_or_else(|| overflow(result))
}

pub(super) fn overflow(result: &DataType) -> DataFusionError {
    exec_datafusion_err!(
        "overflow: a sum does not fit {result}; cast its values to a wider type, or to DOUBLE"
    )
}
