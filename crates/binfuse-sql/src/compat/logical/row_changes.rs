//! `DELETE` and `UPDATE` heed only the plain filters in their plans. With a subquery, a limit or a
//! condition that is never true, they change every row. They also run under `EXPLAIN`.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::{DmlStatement, LogicalPlan, LogicalPlanBuilder, WriteOp, lit};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::compat::optimizer::LogicalRule;
use crate::compat::optimizer::logical_rule::Rewritten;

fn as_change(plan: &LogicalPlan) -> Option<&DmlStatement> {
    match plan {
        LogicalPlan::Dml(change) if matches!(change.op, WriteOp::Delete | WriteOp::Update) => {
            Some(change)
        }
        _ => None,
    }
}

/// Refuses those that would change other rows than they name.
pub fn check(plan: &LogicalPlan) -> Result<()> {
    let change = match plan {
        LogicalPlan::Explain(explain) if as_change(&explain.plan).is_some() => {
            return plan_err!(
                "EXPLAIN would carry out this DELETE or UPDATE; explain a SELECT with the same WHERE"
            );
        }
        LogicalPlan::Analyze(analyze) => as_change(&analyze.input),
        _ => as_change(plan),
    };
    let Some(change) = change else {
        return Ok(());
    };
    let refuse_unheeded = |node: &LogicalPlan| match node {
        LogicalPlan::Subquery(_) | LogicalPlan::Join(_) | LogicalPlan::Limit(_) => plan_err!(
            "DELETE and UPDATE take no subquery, join or LIMIT; use CREATE OR REPLACE TABLE ... AS SELECT"
        ),
        _ => Ok(TreeNodeRecursion::Continue),
    };
    change
        .input
        .apply_with_subqueries(refuse_unheeded)
        .map(drop)
}

/// A rule that answers 0 for a change whose rows have been optimized away.
pub fn skip_empty() -> LogicalRule {
    Arc::new(SkipEmpty)
}

#[derive(Debug)]
struct SkipEmpty;

impl OptimizerRule for SkipEmpty {
    fn name(&self) -> &str {
        "binfuse_empty_changes"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(&self, node: LogicalPlan, _: &dyn OptimizerConfig) -> Rewritten {
        if as_change(&node).is_none()
            || !node.exists(|part| Ok(matches!(part, LogicalPlan::EmptyRelation(_))))?
        {
            return Ok(Transformed::no(node));
        }
        let count = LogicalPlanBuilder::empty(true).project([lit(0_u64).alias("count")])?;
        count.build().map(Transformed::yes)
    }
}
