//! Remedies for DataFusion's wrong answers, one file for each fault.
//!
//! `tests/sql/compat` shows each fault in stock DataFusion, so that an upgrade tells what to delete.

mod aggregate;
mod aggregate_clauses;
mod aggregate_rules;
mod cross_joins;
pub(crate) mod decimal_literals;
mod equal_projections;
pub(crate) mod expression_names;
mod far_dates;
mod filter_names;
mod float_casts;
mod float_extremes;
mod function_list;
mod guards;
mod literals_first;
mod logical_rule;
mod lossy_casts;
mod merge_join_filters;
mod misread;
mod named_windows;
mod nested_loop_spill;
mod null_defaults;
mod opaque;
pub(crate) mod operands;
mod overflow;
mod recursive_types;
mod rewrite;
mod round_digits;
mod row_changes;
mod set_operations;
mod signed_ranks;
mod signed_zeros;
mod simplifications;
mod sliding_floats;
mod sort_names;
mod sort_slices;
mod subqueries;
mod sums;
mod syntax;
mod table_samples;
mod union_names;
mod unique_keys;
mod using;
mod volatile;
mod window_order;
mod window_spill;
mod wrapper;
mod zoned_differences;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::OptimizerRule;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::sql::parser::Statement;

use decimal_literals::Spellings;
use logical_rule::around;
pub(crate) use rewrite::rewrite_expressions;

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
    state.register_udf(Arc::new(opaque::Opaque::KeptCast.function()))?;
    null_defaults::register(&mut state)?;
    state.register_expr_planner(Arc::new(signed_ranks::SignedRanks))?;
    state.register_relation_planner(Arc::new(using::SharedKeys))?;
    state.register_relation_planner(Arc::new(unique_keys::Keyless))?;

    let mut analyzer = state.analyzer().rules.clone();
    analyzer.extend([
        rewrite::analyzer("binfuse_float_casts", float_casts::through_text),
        rewrite::analyzer("binfuse_union_names", union_names::align),
        rewrite::analyzer("binfuse_subqueries", subqueries::to_joins),
        rewrite::analyzer("binfuse_far_dates", far_dates::compare_exactly),
        rewrite::analyzer("binfuse_overflow", overflow::check),
        rewrite::analyzer("binfuse_lossy_casts", lossy_casts::keep),
    ]);
    let logical = state
        .optimizers()
        .iter()
        .cloned()
        .map(mend_logical)
        .chain([row_changes::skip_empty()])
        .collect();
    let mut physical = Vec::from_iter(
        state
            .physical_optimizers()
            .iter()
            .cloned()
            .map(mend_physical),
    );
    physical.insert(0, Arc::new(merge_join_filters::HashInstead));
    physical.extend([
        wrapper::rule("binfuse_nested_loop_spill", nested_loop_spill::wrap),
        wrapper::rule("binfuse_sort_slices", sort_slices::wrap),
        wrapper::rule("binfuse_window_spill", window_spill::wrap),
    ]);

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

fn mend_logical(rule: LogicalRule) -> LogicalRule {
    match rule.name() {
        "eliminate_cross_join" => Arc::new(cross_joins::KeepingKeys(rule)),
        "eliminate_duplicated_expr" => around(rule, unique_keys::keep_sort_keys),
        "eliminate_group_by_constant" => around(rule, aggregate_rules::skip_namesake_keys),
        "eliminate_join" => around(rule, unique_keys::keep_joins),
        "optimize_projections" => around(
            around(rule, equal_projections::tell_apart),
            unique_keys::keep_group_keys,
        ),
        "push_down_filter" => around(rule, literals_first::turn_round),
        "replace_distinct_aggregate" => around(rule, unique_keys::keep_distinct),
        "simplify_expressions" => around(
            around(rule, simplifications::guard),
            signed_zeros::add_to_lists,
        ),
        "single_distinct_aggregation_to_group_by" => {
            around(rule, aggregate_rules::skip_decimal_sums)
        }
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
    syntax::visit(statement, misread::Misread)?;
    syntax::visit(statement, null_defaults::Nvl2)?;
    syntax::visit(statement, named_windows::NamedWindows::default())?;
    syntax::visit(statement, recursive_types::RecursiveTerms)?;
    syntax::visit(statement, sort_names::SortNames)?;
    syntax::visit(statement, using::Nesting)?;
    function_list::list_all(statement)
}

/// The remedies that need a plan as it comes from SQL, before any type is coerced.
pub(crate) fn mend_plan(plan: LogicalPlan, spellings: &Spellings) -> Result<LogicalPlan> {
    row_changes::check(&plan)?;
    recursive_types::check(&plan)?;
    let plan = volatile::draw_once(plan)?;
    let plan = aggregate_clauses::settle(plan)?;
    let plan = guards::enforce(plan)?;
    let plan = zoned_differences::share_zone(plan)?;
    let plan = set_operations::count_duplicates(plan)?;
    let plan = round_digits::make_literal(plan)?;
    let plan = decimal_literals::settle(plan, spellings)?;
    window_order::keep(plan)
}
