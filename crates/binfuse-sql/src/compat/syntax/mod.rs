//! Remedies for SQL that is misread on its way to a plan.

pub mod expression_names;
mod function_list;
mod misread;
mod named_windows;
pub mod recursive_types;
mod sort_names;
mod table_samples;
pub mod tree;
mod using;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;

use super::functions::null_defaults;

pub fn register(state: &mut SessionState) -> Result<()> {
    state.register_relation_planner(Arc::new(using::SharedKeys))
}

/// Takes a statement as it was parsed, with its parameters in place.
pub fn mend(statement: &mut Statement) -> Result<()> {
    table_samples::refuse(statement)?;
    tree::visit(statement, misread::Misread)?;
    tree::visit(statement, null_defaults::Nvl2)?;
    tree::visit(statement, named_windows::NamedWindows::default())?;
    tree::visit(statement, recursive_types::RecursiveTerms)?;
    tree::visit(statement, sort_names::SortNames)?;
    tree::visit(statement, using::Nesting)?;
    function_list::list_all(statement)
}
