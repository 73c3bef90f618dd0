//! `interp`: linear interpolation, with the arithmetic of `numpy.interp`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array, UInt64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use binfuse_plan::exact::{Ordered, integers, nanoseconds_per_unit};
use binfuse_plan::program::{Binary, Builder, Lane, Slot, Storage, Unary};

use super::Search;
use crate::edges::{Lists, Recipe, Rule, Ties};
use crate::lower::{Faults, Value};
use crate::types::{decimal_scale, decoded};
use crate::{Outside, Result, Side};

pub(super) fn lower(
    search: &mut Search,
    xp: &Lists,
    fp: &Lists,
    outside: Outside,
) -> Result<Value> {
    search.require_bounds(xp)?;
    search.require_of_pair(Rule::SameLength, xp, fp)?;
    let (axis, fp) = (Axis::new(search, xp)?, floats(fp)?);
    let passed = search.position(xp, Ties::All(Side::Right))?;
    let count = search.lowering.length(xp);

    // The segment around x, or the nearest one. A single point is a segment of no width.
    let code = search.code();
    let [zero, one] = [0_u32, 1].map(|value| code.constant(value));
    let mut one_less = |slot| {
        let at_least_one = code.maximum(slot, one);
        code.subtract(at_least_one, one)
    };
    let last = one_less(count);
    let (last_start, start) = (one_less(last), one_less(passed));
    let start = code.minimum(start, last_start);
    let end = code.add(start, one);
    let end = code.minimum(end, last);
    let (is_below, is_past) = (code.equal(passed, zero), code.equal(passed, count));

    let (left, right) = (axis.point(search, start)?, axis.point(search, end)?);
    let (first, second) = (
        search.lowering.gather(&fp, start)?,
        search.lowering.gather(&fp, end)?,
    );
    let (y0, y1) = (first.slot()?, second.slot()?);
    let may_give_nan = !(is_moderate(&fp)? && axis.is_moderate()?);
    let code = search.code();
    let (rise, width) = (code.subtract(y1, y0), right.minus(code, left));
    let slope = code.divide(rise, width);
    let [from_left, from_right] = [(left, y0), (right, y1)].map(|(point, y)| {
        let run = axis.x.minus(code, point);
        let change = code.multiply(slope, run);
        code.add(change, y)
    });
    let mut y = from_left;
    if may_give_nan {
        // With infinities about, one end may give a number where the other does not.
        let is_level = code.equal(y0, y1);
        let level = code.select(is_level, y0, from_right);
        for attempt in [from_right, level] {
            let is_number = code.equal(y, y);
            y = code.select(is_number, y, attempt);
        }
    }

    // On a point, or held at one, the other end plays no part, even if it is null.
    let mut is_held = code.constant(true);
    if outside == Outside::Extend {
        y = code.select(is_past, from_right, y);
        is_held = left.equals(code, right);
    }
    let mut valid = code.and(first.valid, second.valid);
    for (point, is_beyond, end) in [(left, is_below, &first), (right, is_past, &second)] {
        let (is_on, stays) = (axis.x.equals(code, point), code.and(is_beyond, is_held));
        let takes_end = code.or(is_on, stays);
        y = code.select(takes_end, end.slot()?, y);
        valid = code.select(takes_end, end.valid, valid);
    }
    if outside == Outside::Null {
        let before = search.position(xp, Ties::All(Side::Left))?;
        let code = search.code();
        let is_above = code.equal(before, count);
        let is_outside = code.or(is_below, is_above);
        valid = code.and_not(valid, is_outside);
    }

    let is_ordinary = search.is_ordinary()?;
    let code = search.code();
    let (nan, always, has_points) = (
        code.constant(f64::NAN),
        code.constant(true),
        code.less(zero, count),
    );
    let valid = code.select(is_ordinary, valid, always);
    Ok(Value::new(
        code.select(is_ordinary, y, nan),
        code.and(valid, has_points),
        Faults::default(),
    ))
}

fn floats(lists: &Lists) -> Result<Lists> {
    lists.map(Recipe::Floats, |values| {
        Ok(cast(values, &DataType::Float64)?)
    })
}

/// Whether floats are so far from overflow that no difference of them can be infinite.
fn is_moderate(floats: &Lists) -> Result<bool> {
    let check = |values: &ArrayRef| {
        let values = values.as_primitive::<Float64Type>().values();
        Ok(Arc::new(values.iter().all(|value| value.abs() < 1e300)))
    };
    Ok(*floats.derive(Recipe::Moderate, check)?)
}

/// A place on the axis: a float, or an integer in the unit of `x` plus a float.
#[derive(Clone, Copy)]
struct Point {
    whole: Slot,
    fraction: Option<Slot>,
}

impl Point {
    /// As `F64`. Integers are subtracted before they are rounded.
    fn minus(self, code: &mut Builder, other: Self) -> Slot {
        if code.lane(self.whole) == Lane::F64 {
            return code.subtract(self.whole, other.whole);
        }
        let (high, low) = (
            code.maximum(self.whole, other.whole),
            code.minimum(self.whole, other.whole),
        );
        let distance = code.subtract(high, low);
        let distance = code.convert(distance, Lane::U64);
        let distance = code.convert(distance, Lane::F64);
        let (is_negative, negative) = (
            code.less(self.whole, other.whole),
            code.unary(Unary::Negate, distance),
        );
        let mut difference = code.select(is_negative, negative, distance);
        for (fraction, op) in [
            (self.fraction, Binary::Add),
            (other.fraction, Binary::Subtract),
        ] {
            difference =
                fraction.map_or(difference, |fraction| code.binary(op, difference, fraction));
        }
        difference
    }

    fn equals(self, code: &mut Builder, other: Self) -> Slot {
        if self.fraction.or(other.fraction).is_none() {
            return code.equal(self.whole, other.whole);
        }
        let (difference, zero) = (self.minus(code, other), code.constant(0.0));
        code.equal(difference, zero)
    }
}

/// `x` and `xp` in a form in which they can be subtracted.
struct Axis {
    x: Point,
    wholes: Lists,
    fractions: Option<Lists>,
}

impl Axis {
    fn new(search: &mut Search, xp: &Lists) -> Result<Self> {
        let x_type = decoded(search.lowering.expression.data_type(search.x));
        let xp_type = decoded(xp.values().data_type());
        let is_whole = |data_type: &DataType| data_type.is_integer() || data_type.is_temporal();
        let as_integers = is_whole(x_type) && (is_whole(xp_type) || xp_type.is_null());
        let lane = match (as_integers, x_type) {
            (false, _) => Lane::F64,
            (true, DataType::UInt64) => Lane::U64,
            (true, _) => Lane::I64,
        };

        let lowering = &mut *search.lowering;
        let (slot, scale) = match lowering.value(search.x).slot() {
            Ok(slot) => (slot, decimal_scale(x_type)),
            Err(_) => {
                let x = lowering.array(search.x)?;
                let plain = cast(
                    x.array(),
                    if as_integers {
                        x_type
                    } else {
                        &DataType::Float64
                    },
                )?;
                (lowering.read(&x.with_array(plain)).slot()?, None)
            }
        };
        let mut whole = lowering.code.convert(slot, lane);
        if let Some(scale) = scale {
            whole = lowering
                .code
                .with(Binary::Divide, whole, 10_f64.powi(scale));
        }
        let x = Point {
            whole,
            fraction: None,
        };
        if !as_integers {
            return Ok(Self {
                x,
                wholes: floats(xp)?,
                fractions: None,
            });
        }

        let (unit, xp_unit) = (nanoseconds_per_unit(x_type), nanoseconds_per_unit(xp_type));
        let (least, greatest) = if lane == Lane::U64 {
            (0, u64::MAX.into())
        } else {
            (i64::MIN.into(), i64::MAX.into())
        };
        let split = |values: &ArrayRef| -> Result<_> {
            let values = integers(Ordered::new(values)?.leading_keys()).unwrap_or_default();
            Ok(values.into_iter().map(move |value| {
                let whole = (value * xp_unit).div_euclid(unit).clamp(least, greatest);
                (whole, (value * xp_unit - whole * unit) as f64 / unit as f64)
            }))
        };
        let wholes = xp.map(Recipe::WholeParts(x_type.clone()), |values| {
            let wholes = split(values)?.map(|(whole, _)| whole);
            Ok(match Storage::from(lane) {
                Storage::U64 => Arc::new(UInt64Array::from_iter_values(
                    wholes.map(|whole| whole as u64),
                )),
                _ => Arc::new(Int64Array::from_iter_values(
                    wholes.map(|whole| whole as i64),
                )),
            })
        })?;
        let fractions = (x_type != xp_type).then(|| {
            xp.map(Recipe::Fractions(x_type.clone()), |values| {
                Ok(Arc::new(Float64Array::from_iter_values(
                    split(values)?.map(|(_, fraction)| fraction),
                )))
            })
        });
        Ok(Self {
            x,
            wholes,
            fractions: fractions.transpose()?,
        })
    }

    fn point(&self, search: &mut Search, position: Slot) -> Result<Point> {
        let mut read = |lists: &Lists| search.lowering.gather(lists, position)?.slot();
        Ok(Point {
            whole: read(&self.wholes)?,
            fraction: self.fractions.as_ref().map(read).transpose()?,
        })
    }

    fn is_moderate(&self) -> Result<bool> {
        Ok(!self.wholes.values().data_type().is_floating() || is_moderate(&self.wholes)?)
    }
}
