//! An `IN` list of floats compares their bits, so `-x IN (x, 1)` is false for zero.

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, not};

use super::rewrite::rewrite_expressions;

/// Spells out a list that reads columns. `optimizer::signed_zeros` mends those of constants.
pub fn to_equalities(plan: LogicalPlan) -> Result<LogicalPlan> {
    let reads_columns = |expr: &Expr| matches!(expr, Expr::InList(test) if test.list.iter().any(Expr::any_column_refs));
    rewrite_expressions(plan, reads_columns, |expr, schema| {
        if let Expr::InList(test) = &expr
            && test.expr.get_type(schema)?.is_floating()
            && !test.expr.is_volatile()
            && let equalities = test
                .list
                .iter()
                .map(|item| (*test.expr).clone().eq(item.clone()))
            && let Some(any) = equalities.reduce(Expr::or)
        {
            return Ok(Transformed::yes(if test.negated { not(any) } else { any }));
        }
        Ok(Transformed::no(expr))
    })
}
