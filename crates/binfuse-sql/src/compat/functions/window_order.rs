//! To save a sort, DataFusion runs a window backwards, and `array_agg` then gives its values in the
//! wrong order. It also believes that a sliding `count` only rises, and leaves out a sort by it.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{
    AggregateUDF, Expr, LogicalPlan, ReversedUDAF, WindowFunctionDefinition,
};

use super::aggregate::{Remedy, mended};
use crate::compat::logical::rewrite::rewrite_expressions;

/// A mended aggregate is not reversed, and is not known to rise.
pub fn keep(plan: LogicalPlan) -> Result<LogicalPlan> {
    let is_window = |expr: &Expr| matches!(expr, Expr::WindowFunction(_));
    rewrite_expressions(plan, is_window, |mut expr, _| {
        if let Expr::WindowFunction(call) = &mut expr
            && let WindowFunctionDefinition::AggregateUDF(function) = &mut call.fun
            && (function.name() == "count"
                || matches!(function.reverse_udf(), ReversedUDAF::Reversed(_)))
        {
            *function = without_reverse(function.clone());
            return Ok(Transformed::yes(expr));
        }
        Ok(Transformed::no(expr))
    })
}

/// The function as a window has it. It computes the same, and differs only to the planner.
pub fn without_reverse(function: Arc<AggregateUDF>) -> Arc<AggregateUDF> {
    mended(function, Forwards)
}

/// No mended aggregate has a reverse.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Forwards;

impl Remedy for Forwards {}
