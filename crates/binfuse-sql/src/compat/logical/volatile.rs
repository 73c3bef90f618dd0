//! DataFusion copies expressions freely, so `random()` may be drawn twice where it is written once.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result, plan_err};
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Aggregate, Expr, ExprSchemable, LogicalPlan, Projection};

use super::rewrite::{has_expression, rewrite_nodes};

pub fn draw_once(plan: LogicalPlan) -> Result<LogicalPlan> {
    rewrite_nodes(plan, |node| {
        if !has_expression(&node, Expr::is_volatile_node)? {
            return Ok(Transformed::no(node));
        }
        check_operands(&node)?;
        match node {
            LogicalPlan::Aggregate(aggregate) => project_keys(aggregate).map(Transformed::yes),
            LogicalPlan::Projection(ref projection) => {
                check_aliases(projection).map(|()| Transformed::no(node))
            }
            _ => Ok(Transformed::no(node)),
        }
    })
}

fn refuse<T>(expr: &Expr, place: &str) -> Result<T> {
    plan_err!(
        "{} would be drawn twice in {place}; compute it in a subquery, and use that column",
        expr.human_display()
    )
}

fn check_operands(node: &LogicalPlan) -> Result<()> {
    let schema = merge_schema(&node.inputs());
    let check = |expr: &Expr| match expr {
        Expr::Between(test) if test.expr.is_volatile() => refuse(&test.expr, "BETWEEN"),
        Expr::ScalarFunction(call) if call.name() == "coalesce" => {
            let mut tested = call.args.iter().rev().skip(1);
            match tested.find(|arg| arg.is_volatile() && arg.nullable(&schema).unwrap_or(true)) {
                Some(arg) => refuse(arg, "coalesce"),
                None => Ok(TreeNodeRecursion::Continue),
            }
        }
        _ => Ok(TreeNodeRecursion::Continue),
    };
    node.apply_expressions(|expr| expr.apply(check)).map(drop)
}

/// `HAVING` and `QUALIFY` get a copy of the expression for which an alias stands.
fn check_aliases(projection: &Projection) -> Result<()> {
    let drawn = Vec::from_iter(projection.expr.iter().filter_map(|expr| match expr {
        Expr::Alias(alias) if alias.expr.is_volatile() => Some(&*alias.expr),
        _ => None,
    }));
    let mut node = &*projection.input;
    loop {
        node = match node {
            LogicalPlan::Window(window) => &window.input,
            LogicalPlan::Filter(filter)
                if matches!(
                    *filter.input,
                    LogicalPlan::Aggregate(_) | LogicalPlan::Window(_)
                ) =>
            {
                for &expr in &drawn {
                    if filter.predicate.exists(|part| Ok(part == expr))? {
                        return refuse(expr, "HAVING or QUALIFY");
                    }
                }
                &filter.input
            }
            _ => return Ok(()),
        };
    }
}

/// A filter on a group key is pushed below the aggregate, but not below a volatile projection.
fn project_keys(mut aggregate: Aggregate) -> Result<LogicalPlan> {
    let mut drawn = Vec::new();
    for key in &mut aggregate.group_expr {
        if key.is_volatile() && !matches!(key, Expr::GroupingSet(_)) {
            let (_, name) = key.qualified_name();
            let column = Column::new_unqualified(format!("__drawn_{}", drawn.len()));
            drawn.push(std::mem::take(key).unalias().alias(&column.name));
            *key = Expr::Column(column).alias(name);
        }
    }
    if !drawn.is_empty() {
        let columns = aggregate
            .input
            .schema()
            .columns()
            .into_iter()
            .map(Expr::Column);
        let projection = Projection::try_new(columns.chain(drawn).collect(), aggregate.input)?;
        aggregate.input = Arc::new(LogicalPlan::Projection(projection));
    }
    Ok(LogicalPlan::Aggregate(aggregate))
}
