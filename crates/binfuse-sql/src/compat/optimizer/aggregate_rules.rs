//! Two rules that rewrite aggregates into plans that fail.

use std::collections::HashSet;

use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};

use super::logical_rule::{Original, Rewritten};

/// Each of them projects the keys, and `id` has the same name as `id::DOUBLE`.
pub fn skip_namesake_keys(node: LogicalPlan, rule: Original) -> Rewritten {
    if let LogicalPlan::Aggregate(aggregate) = &node {
        let names = aggregate
            .group_expr
            .iter()
            .map(|key| key.schema_name().to_string());
        if HashSet::<String>::from_iter(names).len() < aggregate.group_expr.len() {
            return Ok(Transformed::no(node));
        }
    }
    rule(node)
}

/// `single_distinct_aggregation_to_group_by` takes a sum of sums, which for decimals is wider.
pub fn skip_decimal_sums(node: LogicalPlan, rule: Original) -> Rewritten {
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
