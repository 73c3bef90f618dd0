//! Finds the rows on which integer arithmetic has wrapped, with the operations that there are.

use arrow::datatypes::DataType;
use binfuse_plan::program::{Binary, Builder, Lane, Slot, Storage};

use crate::types::integer_range;

/// A sum, difference or product that has been written, in its lane.
pub(super) struct Operation {
    pub binary: Binary,
    pub left: Slot,
    pub right: Slot,
    pub result: Slot,
}

impl Operation {
    /// `wrapped` is the result in the width of its type.
    pub(super) fn overflows(
        &self,
        code: &mut Builder,
        wrapped: Slot,
        data_type: &DataType,
    ) -> Slot {
        // The lane of a narrow type has room for the true result.
        if wrapped != self.result {
            let fits = code.equal(wrapped, self.result);
            return code.not(fits);
        }
        let (constant, other) = match (integer(code, self.left), integer(code, self.right)) {
            (Some(left), None) if self.binary != Binary::Subtract => (Some(left), self.right),
            (_, right) => (right, self.left),
        };
        match (self.binary, constant, integer_range(data_type)) {
            (_, Some(constant), Some(range)) => {
                let safe = safe_operands(self.binary, constant, range);
                is_outside(code, other, safe, range)
            }
            (Binary::Multiply, ..) => self.product_is_far(code),
            _ => self.moved_the_wrong_way(code),
        }
    }

    /// Adding a negative number must lower the result, and adding any other must not.
    fn moved_the_wrong_way(&self, code: &mut Builder) -> Slot {
        let moved_against = match self.binary {
            Binary::Add => code.less(self.result, self.left),
            _ => code.less(self.left, self.result),
        };
        let lane = code.lane(self.right);
        if matches!(lane, Lane::U32 | Lane::U64) {
            return moved_against;
        }
        let zero = code.constant_from_bits(lane, 0);
        let is_negative = code.less(self.right, zero);
        code.binary(Binary::Xor, moved_against, is_negative)
    }

    /// A wrapped product is off by at least 2^bits, and the product of floats by far less than half that.
    fn product_is_far(&self, code: &mut Builder) -> Slot {
        let (float, bound) = match Storage::from(code.lane(self.result)).bits() {
            32 => (Lane::F32, code.constant(2_f32.powi(62))),
            _ => (Lane::F64, code.constant(2_f64.powi(126))),
        };
        let [left, right, result] =
            [self.left, self.right, self.result].map(|x| code.convert(x, float));
        let product = code.multiply(left, right);
        let error = code.subtract(product, result);
        let square = code.multiply(error, error);
        code.less(bound, square)
    }
}

/// The least and greatest `x` for which `x op constant` is within a type's range.
fn safe_operands(op: Binary, constant: i128, (least, greatest): (i128, i128)) -> (i128, i128) {
    match op {
        Binary::Add => (least - constant, greatest - constant),
        Binary::Subtract => (least + constant, greatest + constant),
        // Division rounds towards zero, which is inwards.
        _ if constant > 0 => (least / constant, greatest / constant),
        _ if constant < 0 => (greatest / constant, least / constant),
        _ => (least, greatest),
    }
}

fn is_outside(code: &mut Builder, x: Slot, safe: (i128, i128), range: (i128, i128)) -> Slot {
    let mut outside = code.constant(false);
    if safe.0 > range.0 {
        let least = constant_beside(code, x, safe.0);
        outside = code.less(x, least);
    }
    if safe.1 < range.1 {
        let greatest = constant_beside(code, x, safe.1);
        let above = code.less(greatest, x);
        outside = code.or(outside, above);
    }
    outside
}

/// The value of an integer slot that is a constant.
fn integer(code: &Builder, slot: Slot) -> Option<i128> {
    let bits = code.constant_bits(slot)?;
    Some(match code.lane(slot) {
        Lane::I32 => (bits as i32).into(),
        Lane::I64 => bits.cast_signed().into(),
        _ => bits.into(),
    })
}

/// An integer constant in the lane of another slot.
pub(super) fn constant_beside(code: &mut Builder, other: Slot, value: i128) -> Slot {
    let lane = code.lane(other);
    let bits = value as u64 & (u64::MAX >> (64 - Storage::from(lane).bits()));
    code.constant_from_bits(lane, bits)
}
