//! Remedies for DataFusion's wrong answers, one file for each fault.
//!
//! `tests/sql/compat` shows each fault in stock DataFusion, so that an upgrade tells what to delete.

mod aggregate;
mod aggregate_clauses;
mod aggregate_rules;
mod aggregate_statistics;
mod computed_keys;
mod constant_times;
mod cross_joins;
pub(crate) mod decimal_literals;
mod dictionary_keys;
mod distinct_order;
mod equal_projections;
pub(crate) mod expression_names;
mod far_dates;
mod far_years;
mod filter_names;
mod float_casts;
mod float_extremes;
mod function_list;
mod grouping_sets;
mod guards;
mod hidden_values;
mod literals_first;
mod log_order;
mod logical_rule;
mod lossy_casts;
mod merge_join_filters;
mod misread;
mod named_windows;
mod nested_loop_spill;
mod nested_top_k;
mod null_defaults;
mod null_peers;
mod offset_order;
mod opaque;
pub(crate) mod operands;
mod overflow;
mod parquet_bounds;
mod plan_rule;
mod recursive_types;
mod regexp_groups;
mod rewrite;
mod round_digits;
mod row_changes;
mod scalar;
mod set_operations;
mod signed_ranks;
mod signed_zeros;
mod simplifications;
mod sliding_floats;
mod sliding_xor;
mod sort_names;
mod sort_pushdown;
mod sort_slices;
mod subqueries;
mod sums;
mod syntax;
mod table_samples;
mod unbounded;
mod union_names;
mod unique_keys;
mod unordered_casts;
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
pub use window_order::without_reverse;

type LogicalRule = Arc<dyn OptimizerRule + Send + Sync>;
type PhysicalRule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;

/// The faults that a setting avoids.
pub(crate) fn configure(options: &mut ConfigOptions) {
    // It moves `s['b']` below a projection, and then takes a column there for its namesake above.
    options.optimizer.enable_leaf_expression_pushdown = false;
    // It fails where only the physical plan knows that a column may be null.
    options.execution.skip_physical_aggregate_schema_check = true;
    // The bound that `min(a)` has reached skips files that `max(b + 1)` beside it needs.
    options.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
    // Under `ORDER BY` and `LIMIT`, each NaN becomes a group of its own.
    options.optimizer.enable_topk_aggregation = false;
    // The limit of a `DISTINCT` is pushed past a window, and the plan breaks.
    options.optimizer.enable_distinct_aggregation_soft_limit = false;
}

/// The session's state, with its faulty functions and rules mended.
pub(crate) fn install(mut state: SessionState) -> Result<SessionState> {
    sums::register(&mut state)?;
    float_extremes::register(&mut state)?;
    sliding_floats::register(&mut state)?;
    sliding_xor::register(&mut state)?;
    constant_times::register(&mut state)?;
    far_years::register(&mut state)?;
    hidden_values::register(&mut state)?;
    log_order::register(&mut state)?;
    regexp_groups::register(&mut state)?;
    let functions = overflow::functions().chain([
        far_dates::function(),
        float_casts::function(),
        subqueries::function(),
        unbounded::function(),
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
        rewrite::analyzer("binfuse_far_years", far_years::mend_extract),
        rewrite::analyzer("binfuse_hidden_values", hidden_values::mend_operators),
        rewrite::analyzer("binfuse_distinct_order", distinct_order::keep),
        rewrite::analyzer("binfuse_unordered_casts", unordered_casts::hide_bounds),
        rewrite::analyzer("binfuse_computed_keys", computed_keys::project),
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
    let physical = Vec::from_iter(
        state
            .physical_optimizers()
            .iter()
            .cloned()
            .map(mend_physical),
    );
    let mut physical = add_physical(physical);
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
        plan_rule::rule("binfuse_null_peers", null_peers::wait_for_all),
        plan_rule::rule("binfuse_nested_loop_spill", nested_loop_spill::wrap),
        plan_rule::rule("binfuse_sort_slices", sort_slices::wrap),
        plan_rule::rule("binfuse_window_spill", window_spill::wrap),
    ]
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
        "EnsureRequirements" => Arc::new(sort_pushdown::Fenced(rule)),
        "aggregate_statistics" => Arc::new(aggregate_statistics::CountsOnly(rule)),
        _ => rule,
    }
}

/// Adds the rules that take false beliefs away before any rule acts on them, and those that replace
/// faulty nodes once no rule can bring them back.
fn add_physical(rules: Vec<PhysicalRule>) -> Vec<PhysicalRule> {
    let mut all = vec![
        plan_rule::rule("binfuse_parquet_bounds", parquet_bounds::distrust),
        plan_rule::rule("binfuse_grouping_sets", grouping_sets::forget_order),
        plan_rule::rule("binfuse_dictionary_keys", dictionary_keys::decode),
        plan_rule::rule("binfuse_offset_order", offset_order::skip_first),
    ];
    for rule in rules {
        let pushes_filters = rule.name().starts_with("FilterPushdown");
        all.push(rule);
        if pushes_filters {
            all.push(plan_rule::rule(
                "binfuse_float_filters",
                parquet_bounds::hide_floats,
            ));
        }
    }
    all.push(plan_rule::rule(
        "binfuse_nested_top_k",
        nested_top_k::sort_in_full,
    ));
    all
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
