//! Exact comparison between arrays of different types.
//!
//! The column is never cast. Each edge is rounded down into the column's type instead, and
//! remembers whether anything was lost, which settles the one case that rounding leaves open: a tie.

mod keys;
mod rounding;

use std::cmp::Ordering;
use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::DataType;

pub use keys::Keys;
pub use rounding::{integers, nanoseconds_per_unit};

use crate::types::decoded;
use crate::{Result, Side};

/// The plain arrays that a value is compared by, most significant first: one, or a struct's fields.
fn fields(array: &ArrayRef) -> Result<Vec<ArrayRef>> {
    let plain = decoded(array.data_type());
    if plain != array.data_type() {
        return fields(&cast(array, plain)?);
    }
    let Some(fields_of) = array.as_struct_opt() else {
        return Ok(vec![array.clone()]);
    };
    let nested: Result<Vec<_>> = fields_of.columns().iter().map(fields).collect();
    Ok(nested?.concat())
}

fn field_types(data_type: &DataType) -> Vec<&DataType> {
    match decoded(data_type) {
        DataType::Struct(all) => all
            .iter()
            .flat_map(|field| field_types(field.data_type()))
            .collect(),
        plain => vec![plain],
    }
}

/// The values that have no place in an order: nulls, and structs with a null in them.
pub fn nulls(array: &ArrayRef) -> Result<Option<NullBuffer>> {
    let mut all = array.logical_nulls();
    if let plain @ DataType::Struct(_) = decoded(array.data_type()) {
        for field in cast(array, plain)?.as_struct().columns() {
            all = NullBuffer::union(all.as_ref(), nulls(field)?.as_ref());
        }
    }
    Ok(all.filter(|nulls| nulls.null_count() > 0))
}

/// An array as keys, one set for each field. Nulls are forgotten.
#[derive(Clone, Debug)]
pub struct Ordered {
    fields: Vec<Field>,
}

#[derive(Clone, Debug)]
struct Field {
    keys: Keys,
    /// How each true value compares with its key, unless all are equal to theirs.
    excess: Option<Vec<Ordering>>,
}

impl Ordered {
    /// An array in its own type.
    pub fn new(array: &ArrayRef) -> Result<Self> {
        Self::in_type(array, array.data_type())
    }

    /// An array made ready to be compared with [`Ordered::new`] of a comparable type.
    pub fn in_type(array: &ArrayRef, target: &DataType) -> Result<Self> {
        let pairs = fields(array)?.into_iter().zip(field_types(target));
        let fields = pairs.map(|(values, target)| {
            let (keys, excess) = rounding::round_down(&values, target)?;
            Ok(Field { keys, excess })
        });
        Ok(Self {
            fields: fields.collect::<Result<_>>()?,
        })
    }

    /// The keys of the most significant field.
    pub fn leading_keys(&self) -> &Keys {
        &self.fields[0].keys
    }

    /// The keys, if they are the whole truth: one field, and nothing lost in rounding.
    pub fn exact_keys(&self) -> Option<&Keys> {
        match &self.fields[..] {
            [Field { keys, excess: None }] => Some(keys),
            _ => None,
        }
    }

    /// Compares one of these values with one of `other`, which is in its own type.
    #[inline]
    pub fn compare(&self, position: usize, other: &Self, other_position: usize) -> Ordering {
        for (field, other) in self.fields.iter().zip(&other.fields) {
            let order = field.keys.compare(position, &other.keys, other_position);
            let order = order.then_with(|| field.excess_at(position));
            if order.is_ne() {
                return order;
            }
        }
        Ordering::Equal
    }

    /// Whether a value equal to the leading key at `position` is placed after that edge.
    #[inline]
    pub fn tie_goes_after(&self, position: usize, side: Side) -> bool {
        goes_before(self.fields[0].excess_at(position), side)
    }

    /// The first position in `span` at which any field is NaN.
    pub fn first_nan(&self, span: Range<usize>) -> Option<usize> {
        self.fields
            .iter()
            .filter_map(|field| field.keys.first_nan(span.clone()))
            .min()
    }

    /// The first position in `span` whose value compares as `wrong` with the next one.
    pub fn first_out_of_order(&self, span: Range<usize>, wrong: Ordering) -> Option<usize> {
        (span.start..span.end.saturating_sub(1)).find(|&at| self.compare(at, self, at + 1) == wrong)
    }
}

impl Field {
    #[inline]
    fn excess_at(&self, position: usize) -> Ordering {
        self.excess
            .as_ref()
            .map_or(Ordering::Equal, |excess| excess[position])
    }
}

/// Whether an edge that compares so with a value is counted before it.
#[inline]
pub fn goes_before(edge_to_value: Ordering, side: Side) -> bool {
    edge_to_value.is_lt() || (edge_to_value.is_eq() && side == Side::Right)
}
