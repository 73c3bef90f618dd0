//! `single_distinct_aggregation_to_group_by` takes a sum of sums, which for decimals is wider.

use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};

use super::logical_rule::{Original, Rewritten};

pub fn skip(node: LogicalPlan, rule: Original) -> Rewritten {
    if let LogicalPlan::Aggregate(aggregate) = &node {
        let is_decimal_sum = |expr: &Expr| {
            matches!(expr, Expr::AggregateFunction(call) if call.func.name() == "sum" && !call.params.distinct)
                && expr
                    .get_type(aggregate.input.schema())
                    .is_ok_and(|sum| sum.is_decimal())
        };
        if aggregate.aggr_expr.iter().any(is_decimal_sum) {
            return Ok(Transformed::no(node));
        }
    }
    rule(node)
}
