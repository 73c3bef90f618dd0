//! Reduces edges of any type and side to the one search that back ends have: count what is below.

use std::sync::Arc;

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{ArrowNativeType, DataType};
use binfuse_plan::exact::{Keys, Ordered};
use binfuse_plan::program::{Column, Storage, Table};

use super::{Lists, Recipe, Ties};
use crate::{Error, Result, Side};

/// A value has `base` edges before it, plus one for each entry of the table below it.
#[derive(Debug)]
pub(crate) struct Thresholds {
    pub base: u32,
    pub table: Arc<Table>,
}

impl Thresholds {
    /// For sorted edges that all rows share, and values of a type that fits a lane.
    pub(crate) fn new(edges: &Lists, x_type: &DataType, ties: &Ties) -> Result<Arc<Self>> {
        edges.derive(Recipe::Thresholds(x_type.clone(), ties.clone()), |_| {
            let ordered = edges.ordered_for(x_type)?;
            let edges = Sides {
                ordered: &ordered,
                ties,
            };
            macro_rules! float_below {
                ($type:ident) => {
                    |key: $type| match key {
                        $type::NEG_INFINITY => None,
                        // Only a NaN is above infinity.
                        _ if key.is_nan() => Some($type::INFINITY),
                        _ => Some(key.next_down()),
                    }
                };
            }
            Ok(Arc::new(match ordered.leading_keys() {
                Keys::I32(keys) => edges.convert(keys, Storage::I32, |key| key.checked_sub(1)),
                Keys::U32(keys) => edges.convert(keys, Storage::U32, |key| key.checked_sub(1)),
                Keys::I64(keys) => edges.convert(keys, Storage::I64, |key| key.checked_sub(1)),
                Keys::U64(keys) => edges.convert(keys, Storage::U64, |key| key.checked_sub(1)),
                Keys::F32(keys) => edges.convert(keys, Storage::F32, float_below!(f32)),
                Keys::F64(keys) => edges.convert(keys, Storage::F64, float_below!(f64)),
                _ => return Err(Error::Type(format!("{x_type} fits no lane"))),
            }))
        })
    }
}

struct Sides<'a> {
    ordered: &'a Ordered,
    ties: &'a Ties,
}

impl Sides<'_> {
    /// `edge <= x` is `below(edge) < x`, and always true when nothing is below the edge.
    fn convert<T: ArrowNativeType>(
        &self,
        keys: &ScalarBuffer<T>,
        storage: Storage,
        below: impl Fn(T) -> Option<T>,
    ) -> Thresholds {
        let threshold = |(at, &key): (usize, &T)| {
            let goes_after = self
                .ordered
                .tie_goes_after(at, self.ties.side(at, keys.len()));
            if goes_after { below(key) } else { Some(key) }
        };
        let table: ScalarBuffer<T> =
            if self.ordered.exact_keys().is_some() && *self.ties == Ties::All(Side::Left) {
                keys.clone()
            } else {
                let mut table = Vec::with_capacity(keys.len());
                table.extend(keys.iter().enumerate().filter_map(threshold));
                table.into()
            };
        // No value is above the NaNs that remain, which are last.
        let ordinary = table.partition_point(|key| key.partial_cmp(key).is_some());
        Thresholds {
            base: (keys.len() - table.len()) as u32,
            table: Table::new(Column::from_values(storage, table.slice(0, ordinary))),
        }
    }
}
