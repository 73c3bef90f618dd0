//! `optimize_projections` drops a projection that equals the one below it, as if `x * 2 AS x`
//! twice were the same as once.

use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};

use super::logical_rule::{Original, Rewritten};

/// Gives each projection that redefines a column an inner alias of its own, which merging removes.
pub fn tell_apart(plan: LogicalPlan, optimize: Original) -> Rewritten {
    let mut count = 0;
    let marked = plan.transform_down_with_subqueries(|mut node| {
        if let LogicalPlan::Projection(outer) = &mut node
            && let LogicalPlan::Projection(inner) = &*outer.input
            && let Some(at) = redefinition(inner)
        {
            let mut inner = inner.clone();
            if let Expr::Alias(alias) = &mut inner.expr[at] {
                *alias.expr = std::mem::take(&mut *alias.expr)
                    .unalias()
                    .alias(format!("step {count}"));
            }
            count += 1;
            outer.input = LogicalPlan::Projection(inner).into();
            return Ok(Transformed::yes(node));
        }
        Ok(Transformed::no(node))
    });
    marked?.transform_data(optimize)
}

/// An alias that takes the name of a column which the projection reads.
fn redefinition(projection: &Projection) -> Option<usize> {
    let mut read = Default::default();
    projection
        .expr
        .iter()
        .for_each(|expr| expr.add_column_refs(&mut read));
    projection.expr.iter().position(|expr| match expr {
        Expr::Alias(alias) => (read.iter())
            .any(|column| column.name == alias.name && column.relation == alias.relation),
        _ => false,
    })
}
