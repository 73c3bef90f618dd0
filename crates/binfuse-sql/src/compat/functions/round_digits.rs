//! `round(decimal, 2)` has two places only while its `2` is a literal. Coercion puts a cast around
//! that, and folding takes it away again, so what was coerced to match the result no longer does.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, cast};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;

use crate::compat::logical::rewrite::rewrite_expressions;

/// Gives constant digits the type that needs no cast.
pub fn make_literal(plan: LogicalPlan) -> Result<LogicalPlan> {
    let is_round =
        |expr: &Expr| matches!(expr, Expr::ScalarFunction(call) if call.name() == "round");
    rewrite_expressions(plan, is_round, |mut expr, schema| {
        if let Expr::ScalarFunction(call) = &mut expr
            && let [value, digits] = &mut call.args[..]
            && value.get_type(schema)?.is_decimal()
            && let Ok(literal @ Expr::Literal(..)) = fold(cast(digits.clone(), DataType::Int32))
        {
            *digits = literal;
            return Ok(Transformed::yes(expr));
        }
        Ok(Transformed::no(expr))
    })
}

fn fold(expr: Expr) -> Result<Expr> {
    let simplifier = ExprSimplifier::new(SimplifyContext::default());
    simplifier.simplify(simplifier.coerce(expr, &DFSchema::empty())?)
}
