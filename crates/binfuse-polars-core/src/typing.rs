//! The types that Polars gives its operators, where they are beyond doubt.
//!
//! `None` means that Polars keeps the operator, so leaving a rule out is always safe.

use arrow::datatypes::{DataType, Field};
use binfuse::types::integer_range;

use crate::layout::plain;
use crate::{Node, Operator};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Fixed(Field),
    /// Bare numbers, and choices between them, which take their neighbour's type.
    Integer,
    Float,
}

impl Kind {
    pub(crate) fn of(data_type: DataType) -> Self {
        Self::Fixed(plain(data_type))
    }

    /// The Arrow type, unless that is not the whole of it.
    fn plain_type(&self) -> Option<&DataType> {
        match self {
            Self::Fixed(field) if field.metadata().is_empty() => Some(field.data_type()),
            _ => None,
        }
    }

    pub(crate) fn is(&self, test: impl Fn(&DataType) -> bool) -> bool {
        self.plain_type().is_some_and(test)
    }

    fn is_number(&self) -> bool {
        self.is(|data_type| data_type.is_integer() || is_float(data_type))
    }
}

fn is_float(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Float32 | DataType::Float64)
}

/// The type in which two values meet.
pub(crate) fn supertype(a: &Kind, b: &Kind) -> Option<Kind> {
    let takes = |wide: &Kind, narrow: &Kind| match (wide, narrow) {
        _ if wide == narrow || narrow.is(DataType::is_null) => true,
        (Kind::Float, Kind::Integer) => true,
        (_, Kind::Integer) => wide.is_number(),
        (_, Kind::Float) => wide.is(is_float),
        _ if wide.is(|wide| *wide == DataType::Float64) => narrow.is_number(),
        _ => {
            let [wide, narrow] =
                [wide, narrow].map(|kind| kind.plain_type().and_then(integer_range));
            wide.zip(narrow)
                .is_some_and(|(wide, narrow)| wide.0 <= narrow.0 && narrow.1 <= wide.1)
        }
    };
    [(a, b), (b, a)]
        .into_iter()
        .find_map(|(wide, narrow)| match narrow {
            _ if takes(wide, narrow) => Some(wide.clone()),
            Kind::Float if wide.is(DataType::is_integer) => Some(Kind::of(DataType::Float64)),
            _ => None,
        })
}

/// The type of an operator or `when`, from those of its operands.
pub(crate) fn of_operator(node: &Node, operands: &[&Kind]) -> Option<Kind> {
    let boolean = Kind::of(DataType::Boolean);
    let all_boolean = || {
        operands
            .iter()
            .all(|kind| **kind == boolean)
            .then(|| boolean.clone())
    };
    let is_fixed = |kind: &Kind| matches!(kind, Kind::Fixed(_));
    match node {
        Node::Binary(Operator::Other, ..) => None,
        Node::Binary(Operator::And | Operator::Or, ..) | Node::Not(_) => all_boolean(),
        Node::Binary(..) if operands.iter().any(|kind| kind.is(DataType::is_null)) => None,
        Node::Binary(Operator::Add | Operator::Subtract | Operator::Multiply, ..) => {
            supertype(operands[0], operands[1]).filter(Kind::is_number)
        }
        Node::Binary(..) => supertype(operands[0], operands[1])
            .filter(is_fixed)
            .map(|_| boolean),
        Node::Negate(_) => Some(operands[0].clone()).filter(Kind::is_number),
        Node::IsNull(_) => is_fixed(operands[0]).then_some(boolean),
        Node::Truth(_) => (operands[0].is_number() || *operands[0] == boolean).then_some(boolean),
        Node::Cast(_, to) => operands[0].is_number().then(|| Kind::of(to.clone())),
        Node::When(..) => {
            let (pairs, [otherwise]) = operands.as_chunks() else {
                return None;
            };
            pairs
                .iter()
                .all(|[when, _]| **when == boolean)
                .then_some(())?;
            let results = || pairs.iter().map(|[_, then]| *then).chain([*otherwise]);
            let kind = results()
                .rev()
                .try_fold(Kind::of(DataType::Null), |later, then| {
                    supertype(then, &later)
                })?;
            // A bare number next to a Float32 is rounded to that on its way to a wider type.
            let rounds_twice = results()
                .any(|then| then.is(|then| *then == DataType::Float32) && *then != kind)
                && !results().all(is_fixed);
            (!rounds_twice).then_some(kind)
        }
        _ => None,
    }
}
