//! DataFusion's sums of integers, decimals and durations wrap, and so does its mean of durations.
//! Here they are kept in 128 or 256 bits, and a result that does not fit its type is an error.

mod accumulators;
mod total;

use std::sync::Arc;

use datafusion::arrow::datatypes::{
    DataType, Decimal128Type, Decimal256Type, Field, FieldRef, Int64Type, UInt64Type,
};
use datafusion::common::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::format_state_name;
use datafusion::logical_expr::{Accumulator, AggregateUDF, GroupsAccumulator};

use super::aggregate::{Remedy, replace};
use accumulators::{Distinct, Grouped, Single};
use total::{Summand, total_type};

pub fn register(state: &mut SessionState) -> Result<()> {
    replace(state, &["sum"], &Exact { is_mean: false })?;
    replace(state, &["avg"], &Exact { is_mean: true })
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Exact {
    is_mean: bool,
}

/// Calls a generic function for the type in which values with this sum are read.
macro_rules! with_summand {
    ($result:expr, $function:ident($($argument:expr),*)) => {
        match $result {
            DataType::UInt64 => $function::<UInt64Type>($($argument),*),
            DataType::Int64 | DataType::Duration(_) => $function::<Int64Type>($($argument),*),
            DataType::Decimal256(..) => $function::<Decimal256Type>($($argument),*),
            _ => $function::<Decimal128Type>($($argument),*),
        }
    };
}

fn single<T: Summand>(result: &DataType, is_mean: bool) -> Box<dyn Accumulator> {
    Box::new(Single::<T>::new(result.clone(), is_mean))
}

fn grouped<T: Summand>(result: &DataType) -> Box<dyn GroupsAccumulator> {
    Box::new(Grouped::<T>::new(result.clone()))
}

impl Exact {
    fn applies_to(&self, result: &DataType) -> bool {
        matches!(result, DataType::Duration(_))
            || (!self.is_mean && (result.is_integer() || result.is_decimal()))
    }

    /// `own` is DataFusion's accumulator, which is still the one that finds the distinct values.
    fn accumulator_for(
        &self,
        args: &AccumulatorArgs,
        own: Box<dyn Accumulator>,
    ) -> Box<dyn Accumulator> {
        let (result, is_mean) = (args.return_type().clone(), self.is_mean);
        if !self.applies_to(&result) {
            return own;
        }
        let new_sum = move || with_summand!(&result, single(&result, is_mean));
        match args.is_distinct {
            true => Box::new(Distinct {
                values: own,
                new_sum: Box::new(new_sum),
            }),
            false => new_sum(),
        }
    }
}

impl Remedy for Exact {
    fn accumulator(
        &self,
        function: &Arc<AggregateUDF>,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn Accumulator>> {
        Ok(self.accumulator_for(&args, function.accumulator(args.clone())?))
    }

    fn sliding_accumulator(
        &self,
        function: &Arc<AggregateUDF>,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn Accumulator>> {
        Ok(self.accumulator_for(&args, function.create_sliding_accumulator(args.clone())?))
    }

    fn has_groups_accumulator(&self, function: &AggregateUDF, args: AccumulatorArgs) -> bool {
        !(self.is_mean && self.applies_to(args.return_type()))
            && function.groups_accumulator_supported(args)
    }

    fn groups_accumulator(
        &self,
        function: &AggregateUDF,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        match self.applies_to(args.return_type()) {
            true => Ok(with_summand!(
                args.return_type(),
                grouped(args.return_type())
            )),
            false => function.create_groups_accumulator(args),
        }
    }

    fn state_fields(
        &self,
        function: &AggregateUDF,
        args: StateFieldsArgs,
    ) -> Result<Vec<FieldRef>> {
        if args.is_distinct || !self.applies_to(args.return_type()) {
            return function.state_fields(args);
        }
        let field = |part, data_type| {
            Arc::new(Field::new(
                format_state_name(args.name, part),
                data_type,
                true,
            ))
        };
        let count = self.is_mean.then(|| field("count", DataType::UInt64));
        Ok([field("sum", total_type(args.return_type()))]
            .into_iter()
            .chain(count)
            .collect())
    }
}
