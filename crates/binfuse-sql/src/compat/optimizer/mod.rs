//! Remedies around DataFusion's logical rules.

mod cross_joins;
mod decimal_sums;
mod equal_projections;
mod grand_totals;
mod literals_first;
pub mod logical_rule;
mod signed_zeros;
mod simplifications;
mod unique_keys;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::SessionState;
use datafusion::optimizer::OptimizerRule;

use super::logical::row_changes;
use logical_rule::around;

pub type LogicalRule = Arc<dyn OptimizerRule + Send + Sync>;

pub fn register(state: &mut SessionState) -> Result<()> {
    state.register_relation_planner(Arc::new(unique_keys::Keyless))
}

pub fn mend_rules(rules: &[LogicalRule]) -> Vec<LogicalRule> {
    let rules = rules.iter().cloned().map(mend);
    rules.chain([row_changes::skip_empty()]).collect()
}

fn mend(rule: LogicalRule) -> LogicalRule {
    match rule.name() {
        "eliminate_cross_join" => Arc::new(cross_joins::KeepingKeys(rule)),
        "eliminate_duplicated_expr" => around(rule, unique_keys::keep_sort_keys),
        "eliminate_join" => around(rule, unique_keys::keep_joins),
        "optimize_projections" => around(
            around(rule, equal_projections::tell_apart),
            unique_keys::keep_group_keys,
        ),
        "push_down_filter" => around(
            around(rule, literals_first::turn_round),
            grand_totals::keep_filters_above,
        ),
        "replace_distinct_aggregate" => around(rule, unique_keys::keep_distinct),
        "simplify_expressions" => around(
            around(rule, simplifications::guard),
            signed_zeros::add_to_lists,
        ),
        "single_distinct_aggregation_to_group_by" => around(rule, decimal_sums::skip),
        _ => rule,
    }
}
