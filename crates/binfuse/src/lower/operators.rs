//! Lowers the operators that are absorbed from a host.

use std::sync::Arc;

use arrow::array::{Datum, Scalar};
use arrow::compute::kernels::cmp;
use arrow::datatypes::DataType;
use binfuse_plan::expression::{Arithmetic, Constant, Node, NodeId};
use binfuse_plan::program::{Binary, Lane, NanOrder, Relation, Slot, Storage, Unary};

use super::overflow::{Operation, constant_beside};
use super::{Data, Faults, Lowering, Value};
use crate::edges::{Lists, Ties};
use crate::types::integer_range;
use crate::{Error, Input, Result, functions};

impl Lowering<'_> {
    pub(super) fn operator(&mut self, id: NodeId, node: &Node) -> Result<Value> {
        let data_type = self.expression.data_type(id);
        match *node {
            Node::Case {
                ref branches,
                otherwise,
            } => self.case(branches, otherwise),
            Node::Compare(relation, order, left, right) => {
                self.compare(relation, order, left, right)
            }
            Node::Arithmetic(op, left, right) => self.arithmetic(op, data_type, left, right),
            Node::And(left, right) => self.connective(Binary::And, left, right),
            Node::Or(left, right) => self.connective(Binary::Or, left, right),
            Node::Not(x) => self.map(x, |this, x| this.code.not(x)),
            Node::Negate(x) => self.map(x, |this, x| {
                let negated = this.code.unary(Unary::Negate, x);
                this.wrap(negated, data_type)
            }),
            Node::Cast(x) => {
                let lane = Storage::of(data_type).map_or(Lane::F64, Storage::lane);
                self.map(x, |this, x| this.code.convert(x, lane))
            }
            Node::IsNull(x) => {
                let x = self.value(x);
                Ok(Value::new(
                    self.code.not(x.valid),
                    self.code.constant(true),
                    x.faults,
                ))
            }
            Node::Item { list, index } => self.item(id, list, index),
            Node::Gather { list, rung } => {
                let rung = self.value(rung);
                let item = match self.lists("results", list)? {
                    Some(results) => self.gather(&results, rung.slot()?)?,
                    None => self.null(id),
                };
                Ok(Value {
                    faults: rung.faults,
                    ..item
                })
            }
            Node::Rung {
                x,
                order,
                thresholds: Constant(ref thresholds),
                ref sides,
            } => {
                let edges = Lists::shared("thresholds", thresholds.clone(), &self.evaluator.cache)?;
                let rung = functions::position(self, x, &edges, &Ties::Each(sides.clone()), order)?;
                let (x, of_null) = (self.value(x), self.code.constant(sides.len() as u32 + 1));
                let rung = self.code.select(x.valid, rung, of_null);
                Ok(Value::new(rung, self.code.constant(true), x.faults))
            }
            Node::Input(_) | Node::Literal(_) | Node::Call(..) => Ok(self.value(id)),
        }
    }

    fn map(&mut self, x: NodeId, op: impl FnOnce(&mut Self, Slot) -> Slot) -> Result<Value> {
        let x = self.value(x);
        Ok(Value::new(op(self, x.slot()?), x.valid, x.faults))
    }

    /// Two operands' slots, the rows where both are valid, and the faults of both.
    pub(crate) fn pair(
        &mut self,
        left: &Value,
        right: &Value,
    ) -> Result<([Slot; 2], Slot, Faults)> {
        let mut faults = left.faults.clone();
        faults.add(&mut self.code, &right.faults);
        Ok((
            [left.slot()?, right.slot()?],
            self.code.and(left.valid, right.valid),
            faults,
        ))
    }

    fn case(&mut self, branches: &[(NodeId, NodeId)], otherwise: NodeId) -> Result<Value> {
        let (mut undecided, mut faults) = (self.code.constant(true), Faults::default());
        let mut choices = Vec::with_capacity(branches.len());
        for &(condition, then) in branches {
            let (condition, then) = (self.value(condition), self.value(then));
            let holds = self.code.and(condition.slot()?, condition.valid);
            let chosen = self.code.and(undecided, holds);
            faults.add_where(&mut self.code, undecided, &condition.faults);
            faults.add_where(&mut self.code, chosen, &then.faults);
            undecided = self.code.and_not(undecided, holds);
            choices.push((holds, then));
        }
        let mut result = self.value(otherwise);
        faults.add_where(&mut self.code, undecided, &result.faults);
        for (holds, then) in choices.into_iter().rev() {
            result.data = match (then.data, result.data) {
                // What lies under a null does not matter.
                _ if self.code.known(then.valid) == Some(false) => result.data,
                _ if self.code.known(result.valid) == Some(false) => then.data,
                (
                    Data::Wide { source, position },
                    Data::Wide {
                        source: other,
                        position: elsewhere,
                    },
                ) => Data::Wide {
                    source: self.code.select(holds, source, other),
                    position: self.code.select(holds, position, elsewhere),
                },
                _ => Data::Lane(self.code.select(holds, then.slot()?, result.slot()?)),
            };
            result.valid = self.code.select(holds, then.valid, result.valid);
        }
        Ok(Value { faults, ..result })
    }

    fn compare(
        &mut self,
        relation: Relation,
        order: NanOrder,
        left: NodeId,
        right: NodeId,
    ) -> Result<Value> {
        if Storage::of(self.expression.data_type(left)).is_none() {
            let flags = compare_arrays(relation, &self.array(left)?, &self.array(right)?)?;
            return Ok(self.read(&flags));
        }
        let (left, right) = (self.value(left), self.value(right));
        let (slots, valid, faults) = self.pair(&left, &right)?;
        let [left, right] = slots.map(|slot| self.number(slot));
        Ok(Value::new(
            self.code.compare(relation, order, left, right),
            valid,
            faults,
        ))
    }

    /// A slot that can be ordered: booleans become 0 and 1.
    pub(crate) fn number(&mut self, slot: Slot) -> Slot {
        match self.code.lane(slot) {
            Lane::Bool => self.code.convert(slot, Lane::I32),
            _ => slot,
        }
    }

    /// AND or OR. One operand can settle the result even when the other is null.
    fn connective(&mut self, op: Binary, left: NodeId, right: NodeId) -> Result<Value> {
        let operands = [self.value(left), self.value(right)];
        let (slots, mut valid, faults) = self.pair(&operands[0], &operands[1])?;
        for (operand, slot) in operands.iter().zip(slots) {
            let settles = match op {
                Binary::And => self.code.and_not(operand.valid, slot),
                _ => self.code.and(operand.valid, slot),
            };
            valid = self.code.or(valid, settles);
        }
        Ok(Value::new(
            self.code.binary(op, slots[0], slots[1]),
            valid,
            faults,
        ))
    }

    fn arithmetic(
        &mut self,
        op: Arithmetic,
        data_type: &DataType,
        left: NodeId,
        right: NodeId,
    ) -> Result<Value> {
        let (left, right) = (self.value(left), self.value(right));
        let ([left, right], valid, mut faults) = self.pair(&left, &right)?;
        let binary = match op {
            Arithmetic::Add | Arithmetic::CheckedAdd => Binary::Add,
            Arithmetic::Subtract | Arithmetic::CheckedSubtract => Binary::Subtract,
            Arithmetic::Multiply | Arithmetic::CheckedMultiply => Binary::Multiply,
            Arithmetic::Divide => Binary::Divide,
            Arithmetic::Remainder => Binary::Remainder,
        };
        if let (Binary::Divide | Binary::Remainder, Some((least, _))) =
            (binary, integer_range(data_type))
        {
            let by_zero = self.equals_where(valid, right, 0);
            let fault = self.fault(by_zero, Vec::new(), |_, _| Error::DivideByZero);
            faults.add(&mut self.code, &fault);
            if binary == Binary::Divide && least < 0 {
                let by_minus_one = self.equals_where(valid, right, -1);
                let overflows = self.equals_where(by_minus_one, left, least as i64);
                let fault = self.fault(overflows, Vec::new(), move |_, _| {
                    Error::DivisionOverflow(least as i64)
                });
                faults.add(&mut self.code, &fault);
            }
        }
        let result = self.code.binary(binary, left, right);
        let wrapped = self.wrap(result, data_type);
        if op.is_checked() {
            let operation = Operation {
                binary,
                left,
                right,
                result,
            };
            let overflows = operation.overflows(&mut self.code, wrapped, data_type);
            let (overflows, data_type) = (self.code.and(valid, overflows), data_type.clone());
            let fault = self.fault(overflows, vec![left, right], move |_, operands| {
                op.overflow(operands[0], operands[1], &data_type)
            });
            faults.add(&mut self.code, &fault);
        }
        Ok(Value::new(wrapped, valid, faults))
    }

    /// The `rows` on which an integer slot equals `value`.
    fn equals_where(&mut self, rows: Slot, slot: Slot, value: i64) -> Slot {
        let value = constant_beside(&mut self.code, slot, value.into());
        let equal = self.code.equal(slot, value);
        self.code.and(rows, equal)
    }

    /// Wraps an 8-bit or 16-bit integer, which its lane would let grow.
    fn wrap(&mut self, slot: Slot, data_type: &DataType) -> Slot {
        match integer_range(data_type) {
            Some((least, greatest)) if greatest < i32::MAX.into() => {
                let shifted = self.code.with(Binary::Subtract, slot, least as i32);
                let low_bits = self
                    .code
                    .with(Binary::And, shifted, (greatest - least) as i32);
                self.code.with(Binary::Add, low_bits, least as i32)
            }
            _ => slot,
        }
    }

    fn item(&mut self, id: NodeId, list: NodeId, index: NodeId) -> Result<Value> {
        let index = self.value(index);
        let Some(lists) = self.lists("list", list)? else {
            return Ok(Value {
                faults: index.faults,
                ..self.null(id)
            });
        };
        let (length, code) = (self.length(&lists), &mut self.code);
        let (length, zero) = (code.convert(length, Lane::I64), code.constant(0_i64));
        let (is_from_end, minus_one) = (code.less(index.slot()?, zero), code.constant(-1_i64));
        let offset = code.select(is_from_end, length, minus_one);
        let position = code.add(index.slot()?, offset);
        let [position, length] = [position, length].map(|slot| code.convert(slot, Lane::U64));
        let (is_within, position) = (
            code.less(position, length),
            code.convert(position, Lane::U32),
        );
        let found = code.and(index.valid, is_within);
        let item = self.gather(&lists, position)?;
        Ok(Value {
            data: item.data,
            valid: self.code.and(item.valid, found),
            faults: index.faults,
        })
    }
}

fn compare_arrays(relation: Relation, left: &Input, right: &Input) -> Result<Input> {
    let datum = |input: &Input| -> Box<dyn Datum> {
        match input {
            Input::Column(values) => Box::new(values.clone()),
            Input::Scalar(value) => Box::new(Scalar::new(value.clone())),
        }
    };
    let kernel = match relation {
        Relation::Equal => cmp::eq,
        Relation::Less => cmp::lt,
        Relation::LessOrEqual => cmp::lt_eq,
    };
    let flags = Arc::new(kernel(&*datum(left), &*datum(right))?);
    Ok(if matches!(left, Input::Column(_)) {
        left
    } else {
        right
    }
    .with_array(flags))
}
