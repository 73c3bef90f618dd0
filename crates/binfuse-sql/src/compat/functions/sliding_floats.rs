//! A sliding frame takes a row out of its total by subtracting it. With floats that leaves a
//! residue, so that a sum of zeros is negative, and one NaN spoils all later frames.
//!
//! Here nothing is subtracted. A frame is two stacks: the newer rows with their total, and for each
//! older row the total from it to the newest of them.

use std::fmt::Debug;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{DataType, FieldRef, Float64Type, Schema};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, AggregateUDF};
use datafusion::physical_expr::PhysicalExpr;

use super::aggregate::{Remedy, replace};

#[rustfmt::skip]
const FUNCTIONS: [&str; 18] = [
    "sum", "avg", "var", "var_pop", "stddev", "stddev_pop", "covar_samp", "covar_pop", "corr",
    "regr_slope", "regr_intercept", "regr_count", "regr_r2", "regr_avgx", "regr_avgy", "regr_sxx",
    "regr_syy", "regr_sxy",
];

pub fn register(state: &mut SessionState) -> Result<()> {
    replace(state, &FUNCTIONS, &WithoutSubtraction)
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct WithoutSubtraction;

impl Remedy for WithoutSubtraction {
    fn sliding_accumulator(
        &self,
        function: &Arc<AggregateUDF>,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn Accumulator>> {
        if args.is_distinct || *args.return_type() != DataType::Float64 {
            return function.create_sliding_accumulator(args);
        }
        Ok(match function.name() {
            name @ ("sum" | "avg") => Box::new(Frame::new(Sum {
                is_mean: name == "avg",
            })),
            _ => Box::new(Frame::new(Moments {
                function: function.clone(),
                result: args.return_field.clone(),
                schema: args.schema.clone(),
                operands: args.exprs.to_vec(),
                operand_fields: args.expr_fields.to_vec(),
            })),
        })
    }
}

/// An aggregate whose totals can be joined.
trait Totals: Debug + Send + Sync + 'static {
    type Total: Clone + Debug + Send + Sync;

    fn of_row(&self, values: &[ArrayRef], row: usize) -> Result<Self::Total>;
    fn join(&self, older: &Self::Total, newer: &Self::Total) -> Result<Self::Total>;
    fn result(&self, total: &Self::Total) -> Result<ScalarValue>;
}

#[derive(Debug)]
struct Frame<T: Totals> {
    totals: T,
    /// The oldest row's is on top, and covers all of these.
    older: Vec<T::Total>,
    /// One for each row.
    newer: Vec<T::Total>,
    all_newer: Option<T::Total>,
}

impl<T: Totals> Frame<T> {
    fn new(totals: T) -> Self {
        Self {
            totals,
            older: Vec::new(),
            newer: Vec::new(),
            all_newer: None,
        }
    }
}

impl<T: Totals> Accumulator for Frame<T> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for row in 0..values[0].len() {
            let own = self.totals.of_row(values, row)?;
            self.all_newer = Some(match &self.all_newer {
                Some(earlier) => self.totals.join(earlier, &own)?,
                None => own.clone(),
            });
            self.newer.push(own);
        }
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for _ in 0..values[0].len() {
            if self.older.is_empty() {
                self.all_newer = None;
                while let Some(own) = self.newer.pop() {
                    self.older.push(match self.older.last() {
                        Some(later) => self.totals.join(&own, later)?,
                        None => own,
                    });
                }
            }
            self.older.pop();
        }
        Ok(())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        match (self.older.last(), &self.all_newer) {
            (Some(older), Some(newer)) => self.totals.result(&self.totals.join(older, newer)?),
            (Some(only), None) | (None, Some(only)) => self.totals.result(only),
            (None, None) => Ok(ScalarValue::Float64(None)),
        }
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn size(&self) -> usize {
        size_of_val(self) + (self.older.capacity() + self.newer.capacity()) * size_of::<T::Total>()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a frame is never computed in parts")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        internal_err!("a frame is never computed in parts")
    }
}

#[derive(Debug)]
struct Sum {
    is_mean: bool,
}

impl Totals for Sum {
    /// The sum and the count.
    type Total = (f64, u64);

    fn of_row(&self, values: &[ArrayRef], row: usize) -> Result<Self::Total> {
        Ok(match values[0].is_valid(row) {
            true => (values[0].as_primitive::<Float64Type>().value(row), 1),
            false => (0.0, 0),
        })
    }

    fn join(&self, older: &Self::Total, newer: &Self::Total) -> Result<Self::Total> {
        Ok((older.0 + newer.0, older.1 + newer.1))
    }

    fn result(&self, &(sum, count): &Self::Total) -> Result<ScalarValue> {
        let divisor = if self.is_mean { count as f64 } else { 1.0 };
        Ok(ScalarValue::Float64((count > 0).then(|| sum / divisor)))
    }
}

/// Variances and their kin, through the states in which DataFusion merges them.
#[derive(Debug)]
struct Moments {
    function: Arc<AggregateUDF>,
    result: FieldRef,
    schema: Schema,
    operands: Vec<Arc<dyn PhysicalExpr>>,
    operand_fields: Vec<FieldRef>,
}

impl Moments {
    fn merged(&self, states: &[&Vec<ArrayRef>]) -> Result<Box<dyn Accumulator>> {
        let mut accumulator = self.function.accumulator(AccumulatorArgs {
            return_field: self.result.clone(),
            schema: &self.schema,
            ignore_nulls: false,
            order_bys: &[],
            is_reversed: false,
            name: self.function.name(),
            is_distinct: false,
            exprs: &self.operands,
            expr_fields: &self.operand_fields,
        })?;
        states
            .iter()
            .try_for_each(|state| accumulator.merge_batch(state))?;
        Ok(accumulator)
    }
}

fn state_of(mut accumulator: Box<dyn Accumulator>) -> Result<Vec<ArrayRef>> {
    accumulator
        .state()?
        .iter()
        .map(ScalarValue::to_array)
        .collect()
}

impl Totals for Moments {
    type Total = Vec<ArrayRef>;

    fn of_row(&self, values: &[ArrayRef], row: usize) -> Result<Self::Total> {
        let mut accumulator = self.merged(&[])?;
        accumulator.update_batch(&Vec::from_iter(
            values.iter().map(|column| column.slice(row, 1)),
        ))?;
        state_of(accumulator)
    }

    fn join(&self, older: &Self::Total, newer: &Self::Total) -> Result<Self::Total> {
        state_of(self.merged(&[older, newer])?)
    }

    fn result(&self, total: &Self::Total) -> Result<ScalarValue> {
        self.merged(&[total])?.evaluate()
    }
}
