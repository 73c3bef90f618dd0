//! To share a sort, DataFusion reverses the `ORDER BY` of `array_agg` or `string_agg`. With
//! `DISTINCT`, it does not turn the result back.

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Expr, LogicalPlan};

use super::aggregate::mended;
use super::window_order::Forwards;
use crate::compat::logical::rewrite::rewrite_expressions;

pub fn keep(plan: LogicalPlan) -> Result<LogicalPlan> {
    rewrite_expressions(plan, is_candidate, |mut expr, _| {
        if let Expr::AggregateFunction(call) = &mut expr {
            call.func = mended(call.func.clone(), Forwards);
        }
        Ok(Transformed::yes(expr))
    })
}

fn is_candidate(expr: &Expr) -> bool {
    matches!(expr, Expr::AggregateFunction(call)
        if matches!(call.func.name(), "array_agg" | "string_agg")
            && call.params.distinct
            && !call.params.order_by.is_empty())
}
