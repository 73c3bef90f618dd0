//! Remedies for DataFusion's wrong answers: one file for each fault, and one folder for each stage.
//!
//! `tests/sql/compat` shows each fault in stock DataFusion, so that an upgrade tells what to delete.

pub mod functions;
pub mod logical;
pub mod missing_bounds;
mod optimizer;
pub mod physical;
pub mod syntax;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::execution::{SessionState, SessionStateBuilder};

/// The faults that a setting avoids.
pub fn configure(options: &mut ConfigOptions) {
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
pub fn install(mut state: SessionState) -> Result<SessionState> {
    functions::register(&mut state)?;
    syntax::register(&mut state)?;
    logical::register(&mut state)?;
    optimizer::register(&mut state)?;

    let mut analyzer = state.analyzer().rules.clone();
    analyzer.extend(logical::analyzer_rules());
    let optimizer = optimizer::mend_rules(state.optimizers());
    let physical = physical::mend_rules(state.physical_optimizers());
    let session_id = state.session_id().to_owned();
    let mut builder = SessionStateBuilder::new_from_existing(state)
        .with_session_id(session_id)
        .with_optimizer_rules(optimizer)
        .with_physical_optimizer_rules(physical);
    // The builder's own method would drop the function rewrites.
    if let Some(own) = builder.analyzer() {
        own.rules = analyzer;
    }
    Ok(builder.build())
}
