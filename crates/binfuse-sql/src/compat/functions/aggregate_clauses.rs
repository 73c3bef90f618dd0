//! Some aggregates ignore `DISTINCT`. Others panic on an `ORDER BY` that they have no use for, or
//! that repeats a key.

use datafusion::common::tree_node::Transformed;
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::{Expr, LogicalPlan, SortExpr};

use crate::compat::logical::rewrite::rewrite_expressions;

pub fn settle(plan: LogicalPlan) -> Result<LogicalPlan> {
    let has_clause = |expr: &Expr| match expr {
        Expr::AggregateFunction(call) => call.params.distinct || !call.params.order_by.is_empty(),
        Expr::WindowFunction(call) => call.params.distinct,
        _ => false,
    };
    rewrite_expressions(plan, has_clause, |mut expr, _| {
        let mut has_changed = false;
        match &mut expr {
            Expr::WindowFunction(call) => check_distinct(call.fun.name())?,
            Expr::AggregateFunction(call) => {
                if call.params.distinct {
                    check_distinct(call.func.name())?;
                }
                let keys = needed_keys(call.func.name(), &call.params.order_by);
                has_changed = keys.len() < call.params.order_by.len();
                call.params.order_by = keys;
            }
            _ => {}
        }
        Ok(Transformed::new_transformed(expr, has_changed))
    })
}

fn is_of_pairs(name: &str) -> bool {
    name == "corr" || name.starts_with("covar") || name.starts_with("regr_")
}

fn check_distinct(name: &str) -> Result<()> {
    match is_of_pairs(name) || matches!(name, "nth_value" | "approx_percentile_cont") {
        true => {
            plan_err!("{name} does not take DISTINCT; apply it to a subquery with SELECT DISTINCT")
        }
        false => Ok(()),
    }
}

fn ignores_order(name: &str) -> bool {
    const NAMES: [&str; 17] = [
        "approx_distinct",
        "approx_median",
        "avg",
        "bit_and",
        "bit_or",
        "bit_xor",
        "bool_and",
        "bool_or",
        "count",
        "max",
        "median",
        "min",
        "stddev",
        "stddev_pop",
        "sum",
        "var",
        "var_pop",
    ];
    NAMES.contains(&name) || is_of_pairs(name)
}

fn needed_keys(name: &str, keys: &[SortExpr]) -> Vec<SortExpr> {
    let mut needed: Vec<SortExpr> = Vec::new();
    for key in keys {
        if !ignores_order(name) && needed.iter().all(|earlier| earlier.expr != key.expr) {
            needed.push(key.clone());
        }
    }
    needed
}
