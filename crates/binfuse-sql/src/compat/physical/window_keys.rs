//! Rows sorted by a unique key count as sorted by any keys after it. The planner then leaves out a
//! window's sort, but the window does not see why, and fails.

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};

use super::grouping_sets::without_beliefs;
use super::wrapper::Plan;

/// Hides from a partitioned window that its input has a key.
pub fn forget(node: Plan) -> Result<Transformed<Plan>> {
    let functions = (node.downcast_ref().map(BoundedWindowAggExec::window_expr))
        .or(node.downcast_ref().map(WindowAggExec::window_expr));
    if functions.is_none_or(|all| all[0].partition_by().is_empty()) {
        return Ok(Transformed::no(node));
    }
    node.map_children(
        |input| match input.equivalence_properties().constraints().is_empty() {
            true => Ok(Transformed::no(input)),
            false => without_beliefs(input).map(Transformed::yes),
        },
    )
}
