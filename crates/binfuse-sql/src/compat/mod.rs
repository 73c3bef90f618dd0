//! Remedies for DataFusion's wrong answers, one file for each fault.
//!
//! `tests/sql/compat` shows each fault in stock DataFusion, so that an upgrade tells what to delete.

mod aggregate;
mod cross_joins;
pub(crate) mod decimal_literals;
pub(crate) mod expression_names;
mod far_dates;
mod filter_names;
mod float_casts;
mod float_extremes;
mod function_list;
mod merge_join_filters;
mod nested_loop_spill;
mod null_peers;
pub(crate) mod operands;
mod overflow;
mod rewrite;
mod round_digits;
mod set_operations;
mod sliding_floats;
mod sort_slices;
mod subqueries;
mod sums;
mod table_samples;
mod union_names;
mod window_order;
mod window_spill;
mod wrapper;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::OptimizerRule;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::sql::parser::Statement;

use decimal_literals::Spellings;
pub(crate) use rewrite::rewrite_expressions;
pub use window_order::without_reverse;

type LogicalRule = Arc<dyn OptimizerRule + Send + Sync>;
type PhysicalRule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;

/// The faults that a setting avoids.
pub(crate) fn configure(options: &mut ConfigOptions) {
    // It moves `s['b']` below a projection, and then takes a column there for its namesake above.
    options.optimizer.enable_leaf_expression_pushdown = false;
    // It fails where only the physical plan knows that a column may be null.
    options.execution.skip_physical_aggregate_schema_check = true;
}

/// The session's state, with its faulty functions and rules mended.
pub(crate) fn install(mut state: SessionState) -> Result<SessionState> {
    sums::register(&mut state)?;
    float_extremes::register(&mut state)?;
    sliding_floats::register(&mut state)?;
    let functions = overflow::functions().chain([
        far_dates::function(),
        float_casts::function(),
        subqueries::function(),
    ]);
    for function in functions {
        state.register_udf(Arc::new(function))?;
    }

    let mut analyzer = state.analyzer().rules.clone();
    analyzer.extend([
        rewrite::analyzer("binfuse_float_casts", float_casts::through_text),
        rewrite::analyzer("binfuse_union_names", union_names::align),
        rewrite::analyzer("binfuse_subqueries", subqueries::to_joins),
        rewrite::analyzer("binfuse_far_dates", far_dates::compare_exactly),
        rewrite::analyzer("binfuse_overflow", overflow::check),
    ]);
    let logical = state
        .optimizers()
        .iter()
        .cloned()
        .map(mend_logical)
        .collect();
    let mut physical = Vec::from_iter(
        state
            .physical_optimizers()
            .iter()
            .cloned()
            .map(mend_physical),
    );
    physical.insert(0, Arc::new(merge_join_filters::HashInstead));
    physical.extend(wrapping_rules());

    let session_id = state.session_id().to_owned();
    let mut builder = SessionStateBuilder::new_from_existing(state)
        .with_session_id(session_id)
        .with_optimizer_rules(logical)
        .with_physical_optimizer_rules(physical);
    // The builder's own method would drop the function rewrites.
    if let Some(own) = builder.analyzer() {
        own.rules = analyzer;
    }
    Ok(builder.build())
}

/// A session's last rules, which change only how nodes are run. Their wrappers cannot be encoded,
/// so on a cluster it is each executor that applies them.
pub fn wrapping_rules() -> Vec<PhysicalRule> {
    vec![
        wrapper::rule("binfuse_null_peers", null_peers::wait_for_all),
        wrapper::rule("binfuse_nested_loop_spill", nested_loop_spill::wrap),
        wrapper::rule("binfuse_sort_slices", sort_slices::wrap),
        wrapper::rule("binfuse_window_spill", window_spill::wrap),
    ]
}

fn mend_logical(rule: LogicalRule) -> LogicalRule {
    match rule.name() {
        "eliminate_cross_join" => Arc::new(cross_joins::KeepingKeys(rule)),
        _ => rule,
    }
}

fn mend_physical(rule: PhysicalRule) -> PhysicalRule {
    match rule.name() {
        "FilterPushdown" | "FilterPushdown(Post)" => Arc::new(filter_names::Fenced(rule)),
        _ => rule,
    }
}

/// The remedies that need a statement as it was parsed, with its parameters in place.
pub(crate) fn mend_syntax(statement: &mut Statement) -> Result<()> {
    table_samples::refuse(statement)?;
    function_list::list_all(statement)
}

/// The remedies that need a plan as it comes from SQL, before any type is coerced.
pub(crate) fn mend_plan(plan: LogicalPlan, spellings: &Spellings) -> Result<LogicalPlan> {
    let plan = set_operations::count_duplicates(plan)?;
    let plan = round_digits::make_literal(plan)?;
    let plan = decimal_literals::settle(plan, spellings)?;
    window_order::keep(plan)
}
