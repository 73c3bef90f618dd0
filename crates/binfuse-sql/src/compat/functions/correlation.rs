//! With `GROUP BY`, `corr` subtracts sums of squares, and so loses all its digits for values such as
//! seconds since 1970. Here each group is computed as a whole table is.

use datafusion::common::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::AggregateUDF;
use datafusion::logical_expr::function::AccumulatorArgs;

use super::aggregate::{Remedy, replace};

pub fn register(state: &mut SessionState) -> Result<()> {
    replace(state, &["corr"], &GroupByGroup)
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct GroupByGroup;

impl Remedy for GroupByGroup {
    fn has_groups_accumulator(&self, _: &AggregateUDF, _: AccumulatorArgs) -> bool {
        false
    }
}
