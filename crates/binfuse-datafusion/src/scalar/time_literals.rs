//! Reads `'2024-01-31'` and `INTERVAL '1 hour'` as the times that they are compared with.

use std::sync::Arc;

use binfuse::types::{Family, decoded, in_shape_of, innermost};
use binfuse::{Function, lists};
use datafusion::arrow::array::{Array, ArrayRef, AsArray, DurationNanosecondArray};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, IntervalMonthDayNanoType, IntervalUnit, TimeUnit};
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::common::{Result, ScalarValue, plan_datafusion_err};

/// The operands that are written out where a time is wanted, each with the type to read it as.
///
/// That has the finest unit, whatever the other side's is, so that no digit is cut off.
pub(super) fn find(function: &Function, types: &[&DataType]) -> Vec<(usize, DataType)> {
    let mut pairs = vec![(1, 0), (0, 1)];
    match function {
        Function::WindowAt(_) => pairs.clear(),
        Function::Lookup(Some(_)) => pairs.push((3, 0)),
        _ => {}
    }
    let found = pairs
        .into_iter()
        .filter_map(|(written, other): (usize, usize)| {
            let (leaf, other) = (
                innermost(types[written]).0,
                decoded(innermost(types[other]).0),
            );
            let is_text = Family::of(leaf) == Some(Family::Text);
            let leaf = match (Family::of(other)?, other) {
                (Family::Duration, _) if is_text || matches!(leaf, DataType::Interval(_)) => {
                    DataType::Duration(TimeUnit::Nanosecond)
                }
                _ if !is_text => return None,
                (_, DataType::Timestamp(_, zone)) => {
                    DataType::Timestamp(TimeUnit::Nanosecond, zone.clone())
                }
                (Family::LocalTime, _) => DataType::Timestamp(TimeUnit::Nanosecond, None),
                (Family::TimeOfDay, _) => DataType::Time64(TimeUnit::Nanosecond),
                _ => return None,
            };
            Some((written, in_shape_of(types[written], leaf)))
        });
    found.collect()
}

/// A literal as a type that [`find`] gave, or in microseconds if it is beyond the year 2262.
pub(super) fn read(literal: &ScalarValue, data_type: &DataType) -> Result<ScalarValue> {
    let written = literal.to_array()?;
    let times = match innermost(data_type).0 {
        DataType::Timestamp(_, zone) => strict_cast(&written, data_type).or_else(|_| {
            let coarser = DataType::Timestamp(TimeUnit::Microsecond, zone.clone());
            strict_cast(&written, &in_shape_of(data_type, coarser))
        })?,
        DataType::Duration(_) => match lists::row(&written, 0) {
            Some(items) => {
                Arc::new(SingleRowListArrayBuilder::new(durations(&items)?).build_list_array())
            }
            None if written.is_null(0) => return ScalarValue::try_from(data_type),
            None => durations(&written)?,
        },
        _ => strict_cast(&written, data_type)?,
    };
    ScalarValue::try_from_array(&times, 0)
}

fn strict_cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let strict = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    Ok(cast_with_options(array, to, &strict)?)
}

/// A day is 24 hours, but a month has no length.
fn durations(written: &ArrayRef) -> Result<ArrayRef> {
    const DAY: i64 = 86_400_000_000_000;
    let intervals = strict_cast(written, &DataType::Interval(IntervalUnit::MonthDayNano))?;
    let lengths: DurationNanosecondArray =
        intervals.as_primitive::<IntervalMonthDayNanoType>().try_unary(|interval| {
            let days = i64::from(interval.days).checked_mul(DAY).filter(|_| interval.months == 0);
            days.and_then(|days| days.checked_add(interval.nanoseconds)).ok_or_else(|| {
                plan_datafusion_err!("an interval compared with a duration must be under 292 years, and given in days or less")
            })
        })?;
    Ok(Arc::new(lengths))
}
