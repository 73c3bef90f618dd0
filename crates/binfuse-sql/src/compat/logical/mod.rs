//! Remedies that rewrite a logical plan before it is optimized.

mod computed_keys;
pub mod decimal_literals;
mod far_dates;
mod float_casts;
mod float_lists;
mod grouping_keys;
mod guards;
pub mod lossy_casts;
pub mod operands;
mod outer_types;
mod overflow;
pub mod rewrite;
pub mod row_changes;
mod set_operations;
mod subqueries;
mod union_names;
mod unordered_casts;
mod volatile;
mod zoned_differences;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::AnalyzerRule;

use super::functions::{
    aggregate_clauses, distinct_order, far_years, hidden_values, round_digits, window_order,
};
use super::syntax::recursive_types;
use decimal_literals::Spellings;
use rewrite::analyzer;

/// The functions that these rewrites call. A cluster's executors find them by name.
pub fn register(state: &mut SessionState) -> Result<()> {
    let functions = overflow::functions().chain([
        far_dates::function(),
        float_casts::function(),
        subqueries::function(),
    ]);
    for function in functions {
        state.register_udf(Arc::new(function))?;
    }
    Ok(())
}

/// Takes a plan as it comes from SQL, before any type is coerced.
pub fn mend(plan: LogicalPlan, spellings: &Spellings) -> Result<LogicalPlan> {
    row_changes::check(&plan)?;
    recursive_types::check(&plan)?;
    let plan = volatile::draw_once(plan)?;
    let plan = aggregate_clauses::settle(plan)?;
    let plan = guards::enforce(plan)?;
    let plan = zoned_differences::share_zone(plan)?;
    let plan = set_operations::count_duplicates(plan)?;
    let plan = round_digits::make_literal(plan)?;
    let plan = decimal_literals::settle(plan, spellings)?;
    let plan = grouping_keys::pin_names(plan)?;
    let plan = outer_types::settle(plan)?;
    window_order::keep(plan)
}

/// The remedies that follow coercion.
pub fn analyzer_rules() -> Vec<Arc<dyn AnalyzerRule + Send + Sync>> {
    vec![
        analyzer("binfuse_float_casts", float_casts::through_text),
        analyzer("binfuse_union_names", union_names::align),
        analyzer("binfuse_subqueries", subqueries::to_joins),
        analyzer("binfuse_far_years", far_years::mend_extract),
        analyzer("binfuse_hidden_values", hidden_values::mend_operators),
        analyzer("binfuse_distinct_order", distinct_order::keep),
        analyzer("binfuse_unordered_casts", unordered_casts::hide_bounds),
        analyzer("binfuse_computed_keys", computed_keys::project),
        analyzer("binfuse_far_dates", far_dates::compare_exactly),
        analyzer("binfuse_overflow", overflow::check),
        analyzer("binfuse_lossy_casts", lossy_casts::keep),
        analyzer("binfuse_float_lists", float_lists::to_equalities),
    ]
}
