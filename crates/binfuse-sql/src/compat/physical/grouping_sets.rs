//! `ROLLUP`, `CUBE` and `GROUPING SETS` put nulls into their keys, yet DataFusion believes that a
//! key stays constant or sorted if it came in so. It then leaves out sorts that are needed.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::union::UnionExec;

use super::wrapper::Plan;

pub fn forget_order(node: Plan) -> Result<Transformed<Plan>> {
    if !node.is::<AggregateExec>() {
        return Ok(Transformed::no(node));
    }
    node.map_children(|input| {
        if !input.downcast_ref().is_some_and(makes_sets) {
            return Ok(Transformed::no(input));
        }
        without_beliefs(input).map(Transformed::yes)
    })
}

/// Unites a plan with no rows, since a union believes only what holds for all its inputs.
pub fn without_beliefs(plan: Plan) -> Result<Plan> {
    let nothing = Arc::new(EmptyExec::new(plan.schema()));
    UnionExec::try_new(vec![plan, nothing])
}

fn makes_sets(aggregate: &AggregateExec) -> bool {
    *aggregate.mode() == AggregateMode::Partial && aggregate.group_expr().has_grouping_set()
}
