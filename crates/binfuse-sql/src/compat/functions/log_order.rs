//! DataFusion believes that `log(base, x)` rises with `x`, and leaves out a sort. For a base below 1
//! it falls.

use datafusion::common::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::ScalarUDF;
use datafusion::logical_expr::sort_properties::{ExprProperties, SortProperties};

use super::scalar::{Remedy, replace};

pub fn register(state: &mut SessionState) -> Result<()> {
    replace(state, &["log"], &Unordered)
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Unordered;

impl Remedy for Unordered {
    fn output_ordering(&self, _: &ScalarUDF, _: &[ExprProperties]) -> Result<SortProperties> {
        Ok(SortProperties::Unordered)
    }
}
