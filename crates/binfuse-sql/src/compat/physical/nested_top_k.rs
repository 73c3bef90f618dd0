//! A sort with a `LIMIT` drops rows by comparing them with its threshold. For lists and structs
//! that comparison puts inner nulls elsewhere than the sort does. Here such rows are all sorted.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::sorts::sort::SortExec;

use super::wrapper::Plan;

pub fn sort_in_full(node: Plan) -> Result<Transformed<Plan>> {
    let Some((sort, fetch)) = node.downcast_ref::<SortExec>().zip(node.fetch()) else {
        return Ok(Transformed::no(node));
    };
    for key in sort.expr() {
        if key.expr.data_type(&node.schema())?.is_nested() {
            let sorted = Arc::new(sort.with_fetch(None));
            return Ok(Transformed::yes(Arc::new(LocalLimitExec::new(
                sorted, fetch,
            ))));
        }
    }
    Ok(Transformed::no(node))
}
