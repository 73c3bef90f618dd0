//! Runs one lowering on later batches. Lowering anew costs a fifth of a small program's time.

use arrow::array::Array;
use binfuse_plan::expression::Node;
use binfuse_plan::program::Column;

use super::{Lowered, Lowering};
use crate::{Expression, Input};

/// All that lowering learns from an input, when it only loads columns.
enum Seen {
    Scalar(arrow::array::ArrayRef),
    Column(Nulls),
}

#[derive(PartialEq, Eq)]
enum Nulls {
    None,
    Some,
    All,
}

impl Nulls {
    fn of(array: &dyn Array) -> Self {
        match array.null_count() {
            0 => Self::None,
            count if count == array.len() => Self::All,
            _ => Self::Some,
        }
    }
}

/// A lowered expression, and the batches that it suits.
pub(crate) struct Reusable {
    pub lowered: Lowered,
    expression: Expression,
    seen: Vec<Seen>,
    /// The inputs whose values, and then any nulls, are the program's columns.
    pub loaded: Vec<usize>,
}

impl Lowering<'_> {
    /// `None` if lowering read the rows of this batch.
    pub(crate) fn into_reusable(self, lowered: Lowered) -> Option<Reusable> {
        let seen = self.inputs.iter().map(|input| match input {
            Input::Scalar(value) => Some(Seen::Scalar(value.clone())),
            Input::Column(values) => Column::of(values).map(|_| Seen::Column(Nulls::of(values))),
        });
        let loaded = self
            .leaves_read
            .iter()
            .filter_map(|id| match *self.expression.node(*id) {
                Node::Input(number) if matches!(self.inputs[number], Input::Column(_)) => {
                    Some(number)
                }
                _ => None,
            });
        Some(Reusable {
            seen: seen
                .collect::<Option<_>>()
                .filter(|_| !self.has_read_rows)?,
            loaded: loaded.collect(),
            expression: self.expression.clone(),
            lowered,
        })
    }
}

impl Reusable {
    /// The program's columns for another batch, if lowering that would give the same program.
    pub(crate) fn columns(&self, expression: &Expression, inputs: &[Input]) -> Option<Vec<Column>> {
        let is_alike = |(seen, input): (&Seen, &Input)| match (seen, input) {
            // Comparing lists item by item is left to the cache of edges, which remembers the outcome.
            (Seen::Scalar(seen), Input::Scalar(value)) if value.data_type().is_nested() => {
                seen.to_data().ptr_eq(&value.to_data())
            }
            (Seen::Scalar(seen), Input::Scalar(value)) => seen == value,
            (Seen::Column(nulls), Input::Column(values)) => *nulls == Nulls::of(values),
            _ => false,
        };
        if self.expression != *expression || !self.seen.iter().zip(inputs).all(is_alike) {
            return None;
        }
        let mut columns = Vec::with_capacity(2 * self.loaded.len());
        for array in self.loaded.iter().map(|number| inputs[*number].array()) {
            columns.push(Column::of(array)?);
            if Nulls::of(array) == Nulls::Some {
                columns.push(Column::from_bits(array.nulls()?.inner()));
            }
        }
        Some(columns)
    }
}
