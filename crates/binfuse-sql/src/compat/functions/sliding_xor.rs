//! Once a value has passed through a sliding frame, `bit_xor` of only nulls is 0 and not null.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::common::{Result, ScalarValue};
use datafusion::execution::SessionState;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, AggregateUDF};

use super::aggregate::{Remedy, replace};

pub fn register(state: &mut SessionState) -> Result<()> {
    replace(state, &["bit_xor"], &Counting)
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Counting;

impl Remedy for Counting {
    fn sliding_accumulator(
        &self,
        function: &Arc<AggregateUDF>,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Frame {
            xor: function.create_sliding_accumulator(args)?,
            count: 0,
        }))
    }
}

#[derive(Debug)]
struct Frame {
    xor: Box<dyn Accumulator>,
    /// Of the values that are not null.
    count: usize,
}

impl Accumulator for Frame {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.count += values[0].len() - values[0].logical_null_count();
        self.xor.update_batch(values)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.count -= values[0].len() - values[0].logical_null_count();
        self.xor.retract_batch(values)
    }

    fn supports_retract_batch(&self) -> bool {
        self.xor.supports_retract_batch()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let xor = self.xor.evaluate()?;
        match self.count {
            0 => ScalarValue::try_new_null(&xor.data_type()),
            _ => Ok(xor),
        }
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.xor.size()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.evaluate()?])
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.update_batch(states)
    }
}
