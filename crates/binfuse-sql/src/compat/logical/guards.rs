//! DataFusion computes `10 / x` for rows that a guard excludes, and so divides by zero: it turns a
//! short boolean `CASE` into `AND` and `OR`, and applies `FILTER` after an aggregate's arguments.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{Case, Expr, ExprSchemable, LogicalPlan, lit};

use super::rewrite::rewrite_expressions;

/// Takes a plan that has not been coerced, whose casts are those that were written.
pub fn enforce(plan: LogicalPlan) -> Result<LogicalPlan> {
    let has_guard = |expr: &Expr| match expr {
        Expr::Case(case) => case.expr.is_none(),
        Expr::AggregateFunction(call) => call.params.filter.is_some(),
        Expr::WindowFunction(call) => call.params.filter.is_some(),
        _ => false,
    };
    rewrite_expressions(plan, has_guard, |mut expr, schema| {
        let has_changed = match &mut expr {
            Expr::Case(case) => keep_lazy(case, schema),
            Expr::AggregateFunction(call) => {
                guard_arguments(&mut call.params.args, call.params.filter.as_deref())
            }
            Expr::WindowFunction(call) => {
                guard_arguments(&mut call.params.args, call.params.filter.as_deref())
            }
            _ => false,
        };
        Ok(Transformed::new_transformed(expr, has_changed))
    })
}

/// Whether an expression could fail for some rows and not for others.
fn may_fail(expr: &Expr) -> bool {
    let is_partial = |part: &Expr| match part {
        Expr::BinaryExpr(binary) => binary.op.is_numerical_operators(),
        _ => matches!(
            part,
            Expr::Cast(_) | Expr::Negative(_) | Expr::ScalarFunction(_)
        ),
    };
    expr.exists(|part| Ok(is_partial(part) && part.any_column_refs()))
        .unwrap_or(true)
}

/// `CASE true WHEN ...` means the same, and is left as it is.
fn keep_lazy(case: &mut Case, schema: &DFSchema) -> bool {
    let branches = &case.when_then_expr;
    let mut results = branches.iter().map(|(_, then)| then).chain(&case.else_expr);
    let is_boolean = |result: &Expr| {
        result
            .get_type(schema)
            .is_ok_and(|own| own == DataType::Boolean)
    };
    let is_at_risk = branches.iter().any(|(when, _)| when.any_column_refs())
        && results.clone().any(|result| is_boolean(result))
        && (results.any(|result| may_fail(result))
            || branches.iter().skip(1).any(|(when, _)| may_fail(when)));
    if is_at_risk {
        case.expr = Some(Box::new(lit(true)));
    }
    is_at_risk
}

fn guard_arguments(arguments: &mut [Expr], filter: Option<&Expr>) -> bool {
    // A random filter would pick other rows the second time.
    let Some(filter) = filter.filter(|filter| !filter.is_volatile()) else {
        return false;
    };
    let mut has_changed = false;
    for argument in arguments.iter_mut().filter(|argument| may_fail(argument)) {
        let branch = (Box::new(filter.clone()), Box::new(std::mem::take(argument)));
        *argument = Expr::Case(Case::new(Some(Box::new(lit(true))), vec![branch], None));
        has_changed = true;
    }
    has_changed
}
