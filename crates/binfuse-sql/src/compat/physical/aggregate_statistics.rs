//! DataFusion answers `min`, `max` and `count(DISTINCT)` from statistics, which are untrue after a
//! cast, and where a row group has none. Here they answer plain counts only.

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::AggregateExec;

use super::wrapper::Plan;

#[derive(Debug)]
pub struct CountsOnly(pub super::PhysicalRule);

impl PhysicalOptimizerRule for CountsOnly {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        self.0.schema_check()
    }

    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        let answer = |node: Plan| {
            if !node.downcast_ref().is_some_and(only_counts) {
                return Ok(Transformed::no(node));
            }
            // Where the rule cannot answer this aggregate, it goes on to those below.
            let answered = self.0.optimize(node.clone(), options)?;
            Ok(match answered.is::<AggregateExec>() {
                true => Transformed::no(node),
                false => Transformed::yes(answered),
            })
        };
        plan.transform_down(answer).data()
    }
}

fn only_counts(aggregate: &AggregateExec) -> bool {
    aggregate.group_expr().is_empty()
        && aggregate.filter_expr().iter().all(Option::is_none)
        && (aggregate.aggr_expr().iter())
            .all(|call| call.fun().name() == "count" && !call.is_distinct())
}
