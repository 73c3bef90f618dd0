//! A session's physical rules, shared out between the client and the executors.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::join_selection::JoinSelection;

use super::joins::PartitionJoins;
use crate::Plan;

type Rule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;

/// All the session's rules but those of [`wrap`], and one for joins.
pub fn client_rules(session_rules: &[Rule]) -> Vec<Rule> {
    let later = binfuse_sql::wrapping_rules();
    let mut rules = Vec::new();
    for rule in session_rules {
        if !later.iter().any(|other| other.name() == rule.name()) {
            rules.push(rule.clone());
        }
        // A join's mode has now been chosen, and no repartition has been placed yet.
        if rule.name() == JoinSelection::new().name() {
            rules.push(Arc::new(PartitionJoins));
        }
    }
    rules
}

/// Applies the last rules, in the process that runs the plan.
pub fn wrap(plan: Plan, options: &ConfigOptions) -> Result<Plan> {
    (binfuse_sql::wrapping_rules().iter()).try_fold(plan, |plan, rule| rule.optimize(plan, options))
}
