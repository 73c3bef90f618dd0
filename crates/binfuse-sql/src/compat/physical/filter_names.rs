//! As a filter is pushed down a physical plan, its columns are found again by name. Where two
//! columns share a name, as `a.id` and `b.id` do, it then tests the wrong one.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{JoinType, Result};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::union::UnionExec;

use super::wrapper::Plan;

/// No filter passes a limit, and no query has this one.
const FENCE: usize = usize::MAX;

/// The rule, with a fence above each node in which a name could mislead.
#[derive(Debug)]
pub struct Fenced(pub super::PhysicalRule);

impl PhysicalOptimizerRule for Fenced {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        let fenced = plan.transform_up(|node| {
            Ok(match names_mislead(&node) {
                true => Transformed::yes(Arc::new(LocalLimitExec::new(node, FENCE)) as Plan),
                false => Transformed::no(node),
            })
        })?;
        let pushed = self.0.optimize(fenced.data, options)?;
        let open = |node: Plan| {
            Ok(
                match node
                    .downcast_ref::<LocalLimitExec>()
                    .filter(|limit| limit.fetch() == FENCE)
                {
                    Some(fence) => Transformed::yes(fence.input().clone()),
                    None => Transformed::no(node),
                },
            )
        };
        pushed.transform_up(open).data()
    }
}

fn names_mislead(node: &Plan) -> bool {
    let own = names(node);
    if HashSet::<&String>::from_iter(&own).len() < own.len() {
        return true;
    }
    if node.is::<UnionExec>() {
        return node.children().into_iter().any(|input| names(input) != own);
    }
    if let Some(aggregate) = node.downcast_ref::<AggregateExec>() {
        let keys = aggregate.group_expr().expr();
        return keys
            .iter()
            .any(|(key, name)| has_other(aggregate.input(), name, key));
    }
    // A semi join hands a filter on one side's key to the other side as well.
    node.downcast_ref::<HashJoinExec>().is_some_and(|join| {
        let crosses = |from: &Arc<dyn PhysicalExpr>, side: &Plan, to| {
            from.downcast_ref::<Column>()
                .is_some_and(|from| has_other(side, from.name(), to))
        };
        join.on()
            .iter()
            .any(|(left, right)| match join.join_type() {
                JoinType::LeftSemi => crosses(left, join.right(), right),
                JoinType::RightSemi => crosses(right, join.left(), left),
                _ => false,
            })
    })
}

fn names(plan: &Plan) -> Vec<String> {
    plan.schema()
        .fields()
        .iter()
        .map(|field| field.name().clone())
        .collect()
}

/// Whether a plan has a column of this name that is not the one meant.
fn has_other(plan: &Plan, name: &str, meant: &Arc<dyn PhysicalExpr>) -> bool {
    let meant = meant.downcast_ref::<Column>().map(Column::index);
    plan.schema()
        .index_of(name)
        .is_ok_and(|found| Some(found) != meant)
}
