//! Reduces edges of any type and side to the one search that back ends have: count what is below.

use std::sync::Arc;

use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{ArrowNativeType, DataType};
use binfuse_plan::exact::{Keys, Ordered};
use binfuse_plan::program::{Column, Storage, Table};

use super::{Lists, Recipe, Ties};
use crate::{Result, Side};

/// A value has `base` edges before it, plus one for each entry of the table below it.
#[derive(Debug)]
pub(crate) struct Thresholds {
    pub base: u32,
    pub table: Arc<Table>,
}

impl Thresholds {
    /// For sorted edges that all rows share. `None` unless values of this type fit a lane, or
    /// are 128-bit integers and lose nothing to [`narrowed`].
    pub(crate) fn new(edges: &Lists, x_type: &DataType, ties: &Ties) -> Result<Arc<Option<Self>>> {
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
            Ok(Arc::new(Some(match ordered.leading_keys() {
                Keys::I32(keys) => edges.convert(keys, Storage::I32, |key| key.checked_sub(1)),
                Keys::U32(keys) => edges.convert(keys, Storage::U32, |key| key.checked_sub(1)),
                Keys::I64(keys) => edges.convert(keys, Storage::I64, |key| key.checked_sub(1)),
                Keys::U64(keys) => edges.convert(keys, Storage::U64, |key| key.checked_sub(1)),
                Keys::F32(keys) => edges.convert(keys, Storage::F32, float_below!(f32)),
                Keys::F64(keys) => edges.convert(keys, Storage::F64, float_below!(f64)),
                Keys::I128(keys)
                    if keys.iter().all(|key| key.unsigned_abs() < i64::MAX as u128) =>
                {
                    edges.convert(&narrowed(keys), Storage::I64, |key| Some(key - 1))
                }
                _ => return Ok(Arc::new(None)),
            })))
        })
    }
}

/// Each value, or the nearest that has 64 bits. Most decimals need no more.
pub(crate) fn narrowed(values: &[i128]) -> ScalarBuffer<i64> {
    let nearest = |&value: &i128| {
        let (low, high) = (value as i64, (value >> 64) as i64);
        std::hint::select_unpredictable(high == low >> 63, low, (high >> 63) ^ i64::MAX)
    };
    values.iter().map(nearest).collect::<Vec<_>>().into()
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
        let table: ScalarBuffer<T> = match (self.ordered.exact_keys(), self.ties) {
            (Some(_), Ties::All(Side::Left)) => keys.clone(),
            (Some(_), Ties::All(Side::Right)) => {
                let lowest = keys.iter().take_while(|key| below(**key).is_none()).count();
                let lowered = keys[lowest..].iter().map(|&key| below(key).unwrap_or(key));
                lowered.collect::<Vec<_>>().into()
            }
            _ => {
                let mut table = Vec::with_capacity(keys.len());
                table.extend(keys.iter().enumerate().filter_map(threshold));
                table.into()
            }
        };
        // No value is above the NaNs that remain, which are last.
        let ordinary = table.partition_point(|key| key.partial_cmp(key).is_some());
        Thresholds {
            base: (keys.len() - table.len()) as u32,
            table: Table::new(Column::from_values(storage, table.slice(0, ordinary))),
        }
    }
}
