//! With `GROUP BY`, `min` and `max` of floats let a NaN replace any value and be replaced by the
//! next, and never give an infinity that is alone in its group. Here they order floats as a sort does.

use std::cmp::Ordering;

use datafusion::arrow::datatypes::{
    ArrowNativeTypeOp, ArrowPrimitiveType, DataType, Float16Type, Float32Type, Float64Type,
};
use datafusion::common::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{AggregateUDF, GroupsAccumulator};
use datafusion_functions_aggregate_common::aggregate::groups_accumulator::prim_op::PrimitiveGroupsAccumulator;

use super::aggregate::{Remedy, replace};

pub fn register(state: &mut SessionState) -> Result<()> {
    replace(state, &["min"], &Extreme(Ordering::Less))?;
    replace(state, &["max"], &Extreme(Ordering::Greater))
}

/// How the value that is kept compares with the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Extreme(Ordering);

impl Extreme {
    fn of<T: ArrowPrimitiveType + Send>(self) -> Box<dyn GroupsAccumulator> {
        let keep = move |kept: &mut T::Native, new: T::Native| {
            if new.compare(*kept) == self.0 {
                *kept = new;
            }
        };
        let worst = match self.0 {
            Ordering::Less => T::Native::MAX_TOTAL_ORDER,
            _ => T::Native::MIN_TOTAL_ORDER,
        };
        Box::new(
            PrimitiveGroupsAccumulator::<T, _>::new(&T::DATA_TYPE, keep).with_starting_value(worst),
        )
    }
}

impl Remedy for Extreme {
    fn groups_accumulator(
        &self,
        function: &AggregateUDF,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        match args.return_type() {
            DataType::Float16 => Ok(self.of::<Float16Type>()),
            DataType::Float32 => Ok(self.of::<Float32Type>()),
            DataType::Float64 => Ok(self.of::<Float64Type>()),
            _ => function.create_groups_accumulator(args),
        }
    }
}
