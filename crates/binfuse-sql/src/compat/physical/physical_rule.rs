//! A physical rule made of a function that rewrites one node.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_optimizer::PhysicalOptimizerRule;

use super::PhysicalRule;
use super::wrapper::Plan;

/// A rule that rewrites nodes from the leaves up.
pub fn rule(name: &'static str, rewrite: fn(Plan) -> Result<Transformed<Plan>>) -> PhysicalRule {
    Arc::new(Rule { name, rewrite })
}

#[derive(Debug)]
struct Rule {
    name: &'static str,
    rewrite: fn(Plan) -> Result<Transformed<Plan>>,
}

impl PhysicalOptimizerRule for Rule {
    fn name(&self) -> &str {
        self.name
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        plan.transform_up(self.rewrite).data()
    }
}
