//! Arithmetic and conversions that give the CPU's bits.

use std::array;

use binfuse_plan::program::{Binary, Lane, NanOrder, Relation, Unary};

use super::code::{F32, F64, I32, I64, LONG, Operand, Value, WORD};
use super::order::{as_float, compare, is_nan, sign_bit};
use super::{Rows, THREAD_ROWS, bits_type, width};

/// How many more bits of fraction `f64` has than `f32`.
const EXTRA_FRACTION_BITS: u64 = (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS) as u64;

/// What float arithmetic needs. Each argument is a word of zeros, but for its sign.
#[derive(Clone, Copy)]
pub struct Arithmetic<'a> {
    /// Always negative, which the GPU's compiler must not know.
    pub zero_sign: Value<'a>,
    /// The sign of the NaN that the host makes from numbers.
    pub nan_sign: Value<'a>,
}

impl<'a> Arithmetic<'a> {
    pub fn unary(self, op: Unary, lane: Lane, x: Rows<'a>) -> Rows<'a> {
        match op {
            Unary::Not => x.map(|x| !x),
            Unary::Negate if lane.is_float() => x.map(|x| x ^ sign_bit(lane)),
            Unary::Negate => x.map(|x| 0.beside(x) - x),
            Unary::SquareRoot => self.settle(x.map(|x| as_float(x).square_root()), lane, &[x]),
        }
    }

    pub fn binary(self, op: Binary, lane: Lane, left: Rows<'a>, right: Rows<'a>) -> Rows<'a> {
        let each = |compute: &dyn Fn(Value<'a>, Value<'a>) -> Value<'a>| -> Rows<'a> {
            array::from_fn(|row| compute(left[row], right[row]))
        };
        let float = |compute: &dyn Fn(Value<'a>, Value<'a>) -> Value<'a>| {
            let results = each(&|a, b| compute(as_float(a), as_float(b)));
            self.settle(results, lane, &[left, right])
        };
        let less = |a, b| compare(Relation::Less, NanOrder::Unordered, lane, a, b);
        match op {
            Binary::Add if lane.is_float() => float(&|a, b| a + b),
            Binary::Subtract if lane.is_float() => float(&|a, b| a - b),
            // Adding -0.0 changes no product, and keeps the compiler from fusing it with a sum.
            Binary::Multiply if lane.is_float() => {
                float(&|a, b| a.multiply_add(b, as_float(sign_in(self.zero_sign, lane))))
            }
            Binary::Divide if lane.is_float() => float(&|a, b| a / b),
            Binary::Add => each(&|a, b| a + b),
            Binary::Subtract => each(&|a, b| a - b),
            Binary::Multiply => each(&|a, b| a * b),
            Binary::Divide | Binary::Remainder => each(&|a, b| divide(op, lane, a, b)),
            Binary::Minimum => each(&|a, b| less(a, b).select(a, b)),
            Binary::Maximum => each(&|a, b| less(b, a).select(a, b)),
            Binary::And => each(&|a, b| a & b),
            Binary::Or => each(&|a, b| a | b),
            Binary::Xor => each(&|a, b| a ^ b),
            Binary::ShiftLeft => each(&|a, b| a << (b.cast(WORD) & u64::from(width(lane) - 1))),
        }
    }

    /// Horner's rule, from the highest power down.
    pub fn polynomial(self, x: Rows<'a>, coefficients: &[Value<'a>]) -> Rows<'a> {
        let (highest, rest) = (coefficients[0], &coefficients[1..]);
        if rest.is_empty() {
            return [highest; THREAD_ROWS];
        }
        let sums = x.map(as_float).map(|x| {
            let step = |sum: Value<'a>, term: &Value<'a>| sum.multiply_add(x, as_float(*term));
            rest.iter().fold(as_float(highest), step)
        });
        self.settle(sums, Lane::F64, &[x])
    }

    /// The bits of float results, with the NaN that the host would give: the first among the
    /// operands, made quiet, or else its own.
    fn settle(self, results: Rows<'a>, lane: Lane, operands: &[Rows<'a>]) -> Rows<'a> {
        let bits = results.map(|result| result.reinterpret(bits_type(lane)));
        let settled = |row: usize| {
            let fresh = sign_in(self.nan_sign, lane) | quiet_nan(lane);
            let own = is_nan(bits[row], lane).select(fresh, bits[row]);
            operands.iter().rev().fold(own, |later, operand| {
                is_nan(operand[row], lane).select(operand[row] | quiet_nan(lane), later)
            })
        };
        if !self.nan_sign.code.dialect.has_exact_floats {
            return array::from_fn(settled);
        }
        // Settling costs more than most operations, and here a NaN operand shows in the result.
        // The high word of an `f64` NaN is an `f32` one, whose test leaves the `f64` units free.
        let nans = bits.map(|bits| match lane {
            Lane::F64 => is_nan((bits >> 32).cast(WORD), Lane::F32),
            _ => is_nan(bits, lane),
        });
        let has_nan = nans[1..].iter().fold(nans[0], |any, nan| any | *nan);
        let outcomes = bits.map(Value::changeable);
        has_nan.code.when(has_nan, || {
            (0..THREAD_ROWS).for_each(|row| outcomes[row].set(settled(row)));
        });
        outcomes
    }
}

/// Rust's `as`, from an integer to any number or between floats.
pub fn convert<'a>(x: Value<'a>, from: Lane, to: Lane) -> Value<'a> {
    if !to.is_float() {
        return resize(x, from, width(to));
    }
    let number = match from {
        Lane::I32 => x.reinterpret(I32),
        Lane::I64 => x.reinterpret(I64),
        Lane::F32 | Lane::F64 => as_float(x),
        Lane::Bool | Lane::U32 | Lane::U64 => x,
    };
    let float = if to == Lane::F32 { F32 } else { F64 };
    let converted = number.cast(float).reinterpret(bits_type(to));
    // A NaN keeps its sign and the top of its payload. Its exponent is all ones in any case.
    let nan = match (from, to) {
        (Lane::F32, Lane::F64) => {
            sign_in(x & sign_bit(from), to) | x.cast(LONG) << EXTRA_FRACTION_BITS
        }
        (Lane::F64, Lane::F32) => {
            let payload = (x >> EXTRA_FRACTION_BITS).cast(WORD) & (sign_bit(to) - 1);
            (x >> 32).cast(WORD) & sign_bit(to) | payload
        }
        _ => return converted,
    };
    is_nan(x, from).select(nan | quiet_nan(to), converted)
}

/// An integer in 32 or 64 bits: cut short, or extended as its lane's sign says.
pub fn resize(x: Value, from: Lane, bits: u32) -> Value {
    match (from, bits) {
        (Lane::I32, 64) => extend_sign(x.cast(LONG), 32),
        (_, 64) => x.cast(LONG),
        _ => x.cast(WORD),
    }
}

/// Copies the top one of the low `bits` bits into the zeros above them.
pub fn extend_sign(x: Value, bits: usize) -> Value {
    let sign = 1_u64 << (bits - 1);
    (x ^ sign) - sign
}

/// Divides magnitudes, so that no operands overflow or trap.
fn divide<'a>(op: Binary, lane: Lane, left: Value<'a>, right: Value<'a>) -> Value<'a> {
    let negate_with = |x: Value<'a>, sign: Value<'a>| match lane {
        Lane::I32 | Lane::I64 => sign.at_least(sign_bit(lane)).select(0.beside(x) - x, x),
        _ => x,
    };
    let (dividend, divisor) = (negate_with(left, left), negate_with(right, right).max(1));
    match op {
        Binary::Remainder => negate_with(dividend % divisor, left),
        _ => right
            .differs(0)
            .select(negate_with(dividend / divisor, left ^ right), 0),
    }
}

/// Moves a word's sign bit to a lane's.
fn sign_in(sign: Value, lane: Lane) -> Value {
    match width(lane) {
        64 => sign.cast(LONG) << 32,
        _ => sign,
    }
}

fn quiet_nan(lane: Lane) -> u64 {
    match lane {
        Lane::F32 => 0x7fc0_0000,
        _ => 0x7ff8_0000_0000_0000,
    }
}
