//! Values reduced to the few machine types that they compare as.

use std::cmp::Ordering;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray};
use arrow::buffer::ScalarBuffer;
use arrow::compute::cast;
use arrow::datatypes::{ArrowNativeType, DataType, i256};

use crate::program::Storage;
use crate::{Error, Result};

/// The values of a plain array. Among floats, -0.0 equals 0.0 and every NaN is greatest.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Keys {
    I32(ScalarBuffer<i32>),
    U32(ScalarBuffer<u32>),
    I64(ScalarBuffer<i64>),
    U64(ScalarBuffer<u64>),
    F32(ScalarBuffer<f32>),
    F64(ScalarBuffer<f64>),
    I128(ScalarBuffer<i128>),
    I256(ScalarBuffer<i256>),
    Bytes(BinaryViewArray),
}

fn values<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

impl Keys {
    pub(super) fn new(array: &ArrayRef) -> Result<Self> {
        use DataType::*;
        let through = |data_type| Self::new(&cast(array, &data_type)?);
        Ok(match (array.data_type(), Storage::of(array.data_type())) {
            (Null | Boolean | Int8 | UInt8 | Int16 | UInt16, _) => through(Int32)?,
            (Float16, _) => through(Float32)?,
            (_, Some(Storage::I32)) => Self::I32(values(array)),
            (_, Some(Storage::U32)) => Self::U32(values(array)),
            (_, Some(Storage::I64)) => Self::I64(values(array)),
            (_, Some(Storage::U64)) => Self::U64(values(array)),
            (Float32, _) => Self::F32(values(array)),
            (Float64, _) => Self::F64(values(array)),
            (Decimal128(..), _) => Self::I128(values(array)),
            (Decimal256(..), _) => Self::I256(values(array)),
            (BinaryView, _) => Self::Bytes(array.as_binary_view().clone()),
            (Utf8View | Binary | LargeBinary, _) => through(BinaryView)?,
            (Utf8 | LargeUtf8, _) => through(Utf8View)?,
            (FixedSizeBinary(_), _) => through(LargeBinary)?,
            (other, _) => return Err(Error::Type(format!("{other} has no order"))),
        })
    }

    /// Compares with keys of the same variant.
    #[inline]
    pub fn compare(&self, at: usize, other: &Self, other_at: usize) -> Ordering {
        match (self, other) {
            (Self::I32(a), Self::I32(b)) => a[at].cmp(&b[other_at]),
            (Self::U32(a), Self::U32(b)) => a[at].cmp(&b[other_at]),
            (Self::I64(a), Self::I64(b)) => a[at].cmp(&b[other_at]),
            (Self::U64(a), Self::U64(b)) => a[at].cmp(&b[other_at]),
            (Self::F32(a), Self::F32(b)) => compare_floats(a[at].into(), b[other_at].into()),
            (Self::F64(a), Self::F64(b)) => compare_floats(a[at], b[other_at]),
            (Self::I128(a), Self::I128(b)) => a[at].cmp(&b[other_at]),
            (Self::I256(a), Self::I256(b)) => a[at].cmp(&b[other_at]),
            (Self::Bytes(a), Self::Bytes(b)) => a.value(at).cmp(b.value(other_at)),
            // Only a field of the null type meets another variant, and its rows are all null.
            _ => Ordering::Equal,
        }
    }

    #[inline]
    pub(super) fn first_nan(&self, span: Range<usize>) -> Option<usize> {
        let found = match self {
            Self::F32(values) => values[span.clone()].iter().position(|value| value.is_nan()),
            Self::F64(values) => values[span.clone()].iter().position(|value| value.is_nan()),
            _ => None,
        };
        found.map(|at| span.start + at)
    }
}

#[inline]
fn compare_floats(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b)
        .unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}
