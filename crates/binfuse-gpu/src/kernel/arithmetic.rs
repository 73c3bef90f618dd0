//! Arithmetic and conversions that give the CPU's bits.

use binfuse_plan::program::{Binary, Lane, NanOrder, Relation, Unary};

use super::code::{F32, F64, I32, I64, LONG, Operand, Value, WORD};
use super::order::{compare, is_nan, sign_bit};
use super::{bits_type, width};

/// How many more bits of fraction `f64` has than `f32`.
const EXTRA_FRACTION_BITS: u64 = (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS) as u64;

/// The two arguments that float arithmetic needs. Each is a word of zeros, but for its sign.
#[derive(Clone, Copy)]
pub struct Arithmetic<'a> {
    /// Always negative, which the GPU's compiler must not know.
    pub zero_sign: Value<'a>,
    /// The sign of the NaN that the host makes from numbers.
    pub nan_sign: Value<'a>,
}

impl<'a> Arithmetic<'a> {
    pub fn unary(self, op: Unary, lane: Lane, x: Value<'a>) -> Value<'a> {
        match op {
            Unary::Not => !x,
            Unary::Negate if lane.is_float() => x ^ sign_bit(lane),
            Unary::Negate => 0.beside(x) - x,
            Unary::SquareRoot => self.settle(as_float(x).square_root(), lane, &[x]),
        }
    }

    pub fn binary(self, op: Binary, lane: Lane, left: Value<'a>, right: Value<'a>) -> Value<'a> {
        let less = |a, b| compare(Relation::Less, NanOrder::Unordered, lane, a, b);
        let float = |compute: &dyn Fn(Value<'a>, Value<'a>) -> Value<'a>| {
            self.settle(
                compute(as_float(left), as_float(right)),
                lane,
                &[left, right],
            )
        };
        match op {
            Binary::Add if lane.is_float() => float(&|a, b| a + b),
            Binary::Subtract if lane.is_float() => float(&|a, b| a - b),
            // Adding -0.0 changes no product, and keeps the compiler from fusing it with a sum.
            Binary::Multiply if lane.is_float() => {
                float(&|a, b| a.multiply_add(b, as_float(sign_in(self.zero_sign, lane))))
            }
            Binary::Divide if lane.is_float() => float(&|a, b| a / b),
            Binary::Add => left + right,
            Binary::Subtract => left - right,
            Binary::Multiply => left * right,
            Binary::Divide | Binary::Remainder => divide(op, lane, left, right),
            Binary::Minimum => less(left, right).select(left, right),
            Binary::Maximum => less(right, left).select(left, right),
            Binary::And => left & right,
            Binary::Or => left | right,
            Binary::Xor => left ^ right,
            Binary::ShiftLeft => left << (right.cast(WORD) & u64::from(width(lane) - 1)),
        }
    }

    /// Horner's rule, from the highest power down.
    pub fn polynomial(self, x: Value<'a>, coefficients: &[Value<'a>]) -> Value<'a> {
        let (highest, rest) = (coefficients[0], &coefficients[1..]);
        if rest.is_empty() {
            return highest;
        }
        let variable = as_float(x);
        let step = |sum: Value<'a>, term: &Value<'a>| sum.multiply_add(variable, as_float(*term));
        self.settle(rest.iter().fold(as_float(highest), step), Lane::F64, &[x])
    }

    /// The bits of a float result, with the NaN that the host would give: the first among the
    /// operands, made quiet, or else its own.
    fn settle(self, result: Value<'a>, lane: Lane, operands: &[Value<'a>]) -> Value<'a> {
        let bits = result.reinterpret(bits_type(lane));
        let fresh = sign_in(self.nan_sign, lane) | quiet_nan(lane);
        let settled = is_nan(bits, lane).select(fresh, bits);
        operands.iter().rev().fold(settled, |later, &operand| {
            is_nan(operand, lane).select(operand | quiet_nan(lane), later)
        })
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

fn as_float(bits: Value) -> Value {
    bits.reinterpret(if bits.kind() == WORD { F32 } else { F64 })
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
