//! `eliminate_cross_join` takes a tree of inner joins apart and builds it anew. It drops a key such
//! as `b.t = a.t + w.i` if the new order has `a` and `w` on different sides, and gives all keys the
//! top join's view of nulls.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{NullEquality, Result};
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, Projection};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

/// The rule, with such joins set apart by projections that a later rule removes.
#[derive(Debug)]
pub struct KeepingKeys(pub super::LogicalRule);

impl OptimizerRule for KeepingKeys {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        plan.transform_up_with_subqueries(set_apart)?
            .transform_data(|plan| self.0.rewrite(plan, config))
    }
}

fn set_apart(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Join(join) = &node else {
        return Ok(Transformed::no(node));
    };
    let may_span_tables = |key: &Expr| key.column_refs().len() > 1;
    let is_at_risk = join.null_equality == NullEquality::NullEqualsNull
        || (join.on.iter()).any(|(left, right)| may_span_tables(left) || may_span_tables(right));
    if join.join_type != JoinType::Inner || !is_at_risk {
        return Ok(Transformed::no(node));
    }
    fence(node.map_children(fence)?.data)
}

fn fence(plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let schema = plan.schema().clone();
    let projection = Projection::new_from_schema(Arc::new(plan), schema);
    Ok(Transformed::yes(LogicalPlan::Projection(projection)))
}
