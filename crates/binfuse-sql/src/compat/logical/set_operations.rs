//! `EXCEPT ALL` and `INTERSECT ALL` are planned as anti and semi joins, which do not count
//! duplicates. Numbering the copies of each row on both sides makes them count.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::common::{JoinType, NullEquality, Result};
use datafusion::functions_window::row_number::row_number;
use datafusion::logical_expr::{
    Expr, ExprFunctionExt, LogicalPlan, LogicalPlanBuilder, Projection,
};

use super::rewrite::rewrite_nodes;

const COPIES: [&str; 2] = ["__left_copy", "__right_copy"];

/// Until a plan is optimised, only set operations have joins in which nulls are equal.
pub fn count_duplicates(plan: LogicalPlan) -> Result<LogicalPlan> {
    rewrite_nodes(plan, |node| match node {
        LogicalPlan::Join(mut join)
            if join.null_equality == NullEquality::NullEqualsNull
                && matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti)
                // A view has been here before.
                && !join.schema.has_column_with_unqualified_name(COPIES[0]) =>
        {
            let schema = join.schema.clone();
            if !matches!(*join.left, LogicalPlan::Distinct(_)) {
                join.left = numbered(join.left, COPIES[0])?;
                join.right = numbered(join.right, COPIES[1])?;
            }
            // DataFusion pairs them by bare names, which may be on both sides.
            join.on = columns(&join.left)
                .into_iter()
                .zip(columns(&join.right))
                .collect();
            let join = Arc::new(LogicalPlan::Join(join).recompute_schema()?);
            Ok(Transformed::yes(LogicalPlan::Projection(
                Projection::new_from_schema(join, schema),
            )))
        }
        other => Ok(Transformed::no(other)),
    })
}

fn columns(plan: &LogicalPlan) -> Vec<Expr> {
    plan.schema()
        .columns()
        .into_iter()
        .map(Expr::from)
        .collect()
}

fn numbered(plan: Arc<LogicalPlan>, name: &str) -> Result<Arc<LogicalPlan>> {
    let copy = row_number()
        .partition_by(columns(&plan))
        .build()?
        .alias(name);
    LogicalPlanBuilder::from(plan)
        .window([copy])?
        .build()
        .map(Arc::new)
}
