//! A column that is constant on the optional side of an outer join is believed to stay so, though
//! the join gives it nulls. Sorts by it are then left out, and groups by it come apart.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::common::{JoinType, Result};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::{ExecutionPlanProperties, replace_children_if_necessary};

use super::grouping_sets::without_beliefs;
use super::wrapper::Plan;

pub fn forget(node: Plan) -> Result<Transformed<Plan>> {
    let kind = (node.downcast_ref().map(|it: &HashJoinExec| *it.join_type()))
        .or(node
            .downcast_ref()
            .map(|it: &NestedLoopJoinExec| *it.join_type()))
        .or(node.downcast_ref().map(SortMergeJoinExec::join_type));
    let are_optional = match kind {
        Some(JoinType::Left) => [false, true],
        Some(JoinType::Right) => [true, false],
        Some(JoinType::Full) => [true, true],
        _ => return Ok(Transformed::no(node)),
    };
    let mut inputs = Vec::new();
    for (input, is_optional) in node.children().into_iter().zip(are_optional) {
        inputs.push(match is_optional && has_constants(input) {
            true => without_beliefs(input.clone())?,
            false => Arc::clone(input),
        });
    }
    replace_children_if_necessary(node, inputs).map(Transformed::yes)
}

/// Two equal columns become null together, but a column and an expression need not.
fn has_constants(plan: &Plan) -> bool {
    let known = plan.equivalence_properties();
    let mut members = known.eq_group().iter().flat_map(|class| class.iter());
    !known.constants().is_empty() || members.any(|member| !member.is::<Column>())
}
