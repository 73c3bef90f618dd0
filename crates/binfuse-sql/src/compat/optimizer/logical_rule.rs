//! One of DataFusion's logical rules, with a remedy around it.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use super::LogicalRule;

pub type Rewritten = Result<Transformed<LogicalPlan>>;

/// The rule itself, for a remedy to call.
pub type Original<'a> = &'a dyn Fn(LogicalPlan) -> Rewritten;

type Remedy = fn(LogicalPlan, Original) -> Rewritten;

/// The remedy gets what the rule would get: each node in turn, or else the whole plan.
pub fn around(rule: LogicalRule, remedy: Remedy) -> LogicalRule {
    Arc::new(Around { rule, remedy })
}

#[derive(Debug)]
struct Around {
    rule: LogicalRule,
    remedy: Remedy,
}

impl OptimizerRule for Around {
    fn name(&self) -> &str {
        self.rule.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.rule.apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Rewritten {
        (self.remedy)(plan, &|plan| self.rule.rewrite(plan, config))
    }
}
