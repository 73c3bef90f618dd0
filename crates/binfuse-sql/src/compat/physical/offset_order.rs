//! In a subquery such as `SELECT a FROM t ORDER BY b OFFSET 10`, no order is left to see once `b`
//! has been projected away. DataFusion then drops the sort, and skips the wrong rows.

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;

use super::wrapper::Plan;

/// Moves the `OFFSET` below the projections, right above its sort.
pub fn skip_first(node: Plan) -> Result<Transformed<Plan>> {
    match node.downcast_ref::<GlobalLimitExec>() {
        Some(limit) if limit.fetch().is_none() && is_sorted(limit.input()) => {
            sink(&node, limit.input().clone())
        }
        _ => Ok(Transformed::no(node)),
    }
}

fn is_sorted(plan: &Plan) -> bool {
    match plan.downcast_ref::<ProjectionExec>() {
        Some(projection) => is_sorted(projection.input()),
        None => plan.is::<SortExec>(),
    }
}

fn sink(limit: &Plan, below: Plan) -> Result<Transformed<Plan>> {
    match below.is::<ProjectionExec>() {
        true => below.map_children(|input| sink(limit, input)),
        false => limit
            .clone()
            .map_children(|_| Ok(Transformed::yes(below.clone()))),
    }
}
