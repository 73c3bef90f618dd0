//! `push_down_filter` moves a condition that reads no column, such as `HAVING (SELECT ...) > 0`,
//! below an aggregate. But a grand total has a row even for no input, so that row stays.

use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Expr, LogicalPlan};

use super::logical_rule::{Original, Rewritten};

pub fn keep_filters_above(node: LogicalPlan, push_down: Original) -> Rewritten {
    match &node {
        LogicalPlan::Filter(filter) if may_have_total(&filter.input) => Ok(Transformed::no(node)),
        _ => push_down(node),
    }
}

fn may_have_total(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Filter(filter) => may_have_total(&filter.input),
        LogicalPlan::Aggregate(aggregate) => {
            matches!(aggregate.group_expr[..], [] | [Expr::GroupingSet(_)])
        }
        _ => false,
    }
}
