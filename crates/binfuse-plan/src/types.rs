//! Which Arrow types can meet, and the shapes of lists.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};

/// Arrow keeps text of up to this many bytes in its view, and longer text in a buffer.
pub const LONGEST_INLINE_VIEW: u32 = 12;

/// Types whose values can be ordered against each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Family {
    Boolean,
    Number,
    /// Dates, and timestamps without a zone.
    LocalTime,
    /// Timestamps with a zone.
    Instant,
    TimeOfDay,
    Duration,
    Text,
    Bytes,
}

impl Family {
    /// `None` for structs, the null type and types that have no order.
    pub fn of(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        Some(match decoded(data_type) {
            Boolean => Self::Boolean,
            number if number.is_numeric() => Self::Number,
            Date32 | Date64 | Timestamp(_, None) => Self::LocalTime,
            Timestamp(_, Some(_)) => Self::Instant,
            Time32(_) | Time64(_) => Self::TimeOfDay,
            Duration(_) => Self::Duration,
            Utf8 | LargeUtf8 | Utf8View => Self::Text,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Self::Bytes,
            _ => return None,
        })
    }

    /// Whether values count units of time.
    pub fn is_temporal(self) -> bool {
        matches!(
            self,
            Self::LocalTime | Self::Instant | Self::TimeOfDay | Self::Duration
        )
    }
}

/// The type of the values under a dictionary or run-end encoding.
pub fn decoded(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => decoded(values),
        DataType::RunEndEncoded(_, values) => decoded(values.data_type()),
        plain => plain,
    }
}

/// Whether values of the two types can be ordered against each other.
pub fn comparable(left: &DataType, right: &DataType) -> bool {
    match (decoded(left), decoded(right)) {
        (DataType::Null, DataType::Null) => true,
        (DataType::Null, other) | (other, DataType::Null) => comparable(other, other),
        (DataType::Struct(left), DataType::Struct(right)) => {
            // Fields pair by position, so one name in two positions is surely a mistake.
            let misplaced = |(position, field): (usize, &Arc<Field>)| {
                right[position].name() != field.name() && right.find(field.name()).is_some()
            };
            !left.is_empty()
                && left.len() == right.len()
                && !left.iter().enumerate().any(misplaced)
                && (left.iter().zip(right)).all(|(a, b)| comparable(a.data_type(), b.data_type()))
        }
        (left, right) => Family::of(left).is_some() && Family::of(left) == Family::of(right),
    }
}

/// The type of a list's elements, in any layout.
pub fn element(data_type: &DataType) -> Option<&DataType> {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            Some(item.data_type())
        }
        FixedSizeList(item, _) => Some(item.data_type()),
        _ => None,
    }
}

/// The type under all levels of lists, and the number of levels.
pub fn innermost(mut data_type: &DataType) -> (&DataType, usize) {
    let mut depth = 0;
    while let Some(inner) = element(data_type) {
        (data_type, depth) = (inner, depth + 1);
    }
    (data_type, depth)
}

/// A type with the list levels of `shape` around `leaf`.
pub fn in_shape_of(shape: &DataType, leaf: DataType) -> DataType {
    let Some(inner) = element(shape) else {
        return leaf;
    };
    let item = Arc::new(Field::new_list_field(in_shape_of(inner, leaf), true));
    match shape {
        DataType::FixedSizeList(_, size) => DataType::FixedSizeList(item, *size),
        DataType::LargeList(_) | DataType::LargeListView(_) => DataType::LargeList(item),
        _ => DataType::List(item),
    }
}

/// The least and greatest values of an integer type.
pub fn integer_range(data_type: &DataType) -> Option<(i128, i128)> {
    let bits = 8 * data_type.primitive_width()?;
    if data_type.is_signed_integer() {
        Some((-(1 << (bits - 1)), (1 << (bits - 1)) - 1))
    } else {
        data_type
            .is_unsigned_integer()
            .then(|| (0, (1 << bits) - 1))
    }
}

/// The digits after the point, for a decimal type.
pub fn decimal_scale(data_type: &DataType) -> Option<i32> {
    use DataType::*;
    match data_type {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            Some(i32::from(*scale))
        }
        _ => None,
    }
}

/// Whether a value of this type can be, or hold, a NaN.
pub fn contains_float(data_type: &DataType) -> bool {
    match decoded(data_type) {
        DataType::Struct(fields) => fields.iter().any(|field| contains_float(field.data_type())),
        plain => plain.is_floating(),
    }
}
