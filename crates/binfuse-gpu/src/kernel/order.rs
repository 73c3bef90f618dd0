//! Compares numbers by their bits, which no driver's handling of NaN, zero or denormals can change,
//! or as floats where those are known to be exact.

use binfuse_plan::program::{Lane, NanOrder, Relation};

use super::code::{F32, F64, Operand, Value, WORD};
use super::width;

pub fn sign_bit(lane: Lane) -> u64 {
    1 << (width(lane) - 1)
}

fn infinity(lane: Lane) -> u64 {
    match lane {
        Lane::F32 => f32::INFINITY.to_bits().into(),
        _ => f64::INFINITY.to_bits(),
    }
}

fn magnitude(x: Value, lane: Lane) -> Value {
    x & (sign_bit(lane) - 1)
}

pub fn as_float(bits: Value) -> Value {
    bits.reinterpret(if bits.kind() == WORD { F32 } else { F64 })
}

pub fn is_nan(x: Value, lane: Lane) -> Value {
    if x.code.dialect.has_exact_floats {
        let float = as_float(x);
        return float.differs(float);
    }
    magnitude(x, lane).above(infinity(lane))
}

/// An unsigned number that sorts as `x` does. Unordered NaNs come last.
pub fn key(x: Value, lane: Lane, order: NanOrder) -> Value {
    let sign = sign_bit(lane);
    match lane {
        Lane::Bool => x.cast(WORD),
        Lane::U32 | Lane::U64 => x,
        Lane::I32 | Lane::I64 => x ^ sign,
        Lane::F32 | Lane::F64 => {
            // Both zeros land on the sign bit, with the negative numbers mirrored below it.
            let negated = 0.beside(x) - x;
            let by_sign = x.above(sign).select(negated, x | sign);
            match order {
                NanOrder::BySign => by_sign,
                NanOrder::Greatest | NanOrder::Unordered => {
                    is_nan(x, lane).select((sign | (sign - 1)).beside(x), by_sign)
                }
            }
        }
    }
}

/// The device's own comparison.
fn relate<'a>(relation: Relation, left: Value<'a>, right: Value<'a>) -> Value<'a> {
    match relation {
        Relation::Equal => left.equals(right),
        Relation::Less => left.below(right),
        Relation::LessOrEqual => left.at_most(right),
    }
}

pub fn compare<'a>(
    relation: Relation,
    order: NanOrder,
    lane: Lane,
    left: Value<'a>,
    right: Value<'a>,
) -> Value<'a> {
    if left.code.dialect.has_exact_floats && lane.is_float() && order == NanOrder::Unordered {
        return relate(relation, as_float(left), as_float(right));
    }
    let holds = relate(relation, key(left, lane, order), key(right, lane, order));
    if lane.is_float() && order == NanOrder::Unordered {
        return holds & !(is_nan(left, lane) | is_nan(right, lane));
    }
    holds
}
