//! Remedies for SQL that is misread on its way to a plan.

pub mod expression_names;
mod function_list;
mod misread;
mod named_windows;
pub mod recursive_types;
mod repeated_keys;
mod sort_names;
mod table_samples;
pub mod tree;
mod using;
mod wide_integers;
mod zoned_casts;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;

use super::functions::null_defaults;

pub fn register(state: &mut SessionState) -> Result<()> {
    state.register_relation_planner(Arc::new(using::SharedKeys))
}

/// Takes a statement as it was parsed, with its parameters in place.
pub fn mend(statement: &mut Statement, options: &ConfigOptions) -> Result<()> {
    table_samples::refuse(statement)?;
    tree::visit(statement, misread::Misread)?;
    tree::visit(statement, null_defaults::Nvl2)?;
    tree::visit(statement, named_windows::NamedWindows::default())?;
    tree::visit(statement, recursive_types::RecursiveTerms)?;
    tree::visit(statement, repeated_keys::RepeatedKeys)?;
    tree::visit(statement, wide_integers::WideIntegers)?;
    if options.execution.time_zone.is_none() {
        tree::visit(statement, zoned_casts::InUtc)?;
    }
    tree::visit(statement, sort_names::SortNames)?;
    tree::visit(statement, using::Nesting)?;
    function_list::list_all(statement)
}
