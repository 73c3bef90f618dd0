//! Sorted search, binning, `where` and signal windows for DataFusion, and a planner that fuses
//! them with the expressions around them.
//!
//! ```
//! use datafusion::prelude::SessionContext;
//!
//! # tokio::runtime::Runtime::new()?.block_on(async {
//! let mut ctx = SessionContext::new();
//! binfuse_datafusion::register(&mut ctx)?;
//! let query = "SELECT cut(40, [17, 64], ['child', 'adult', 'senior']) AS band";
//! assert!(ctx.sql(query).await?.to_string().await?.contains("adult"));
//! # Ok::<(), Box<dyn std::error::Error>>(()) })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bridge;
pub mod checked;
#[cfg(feature = "codec")]
pub mod codec;
pub mod foreign;
pub mod functions;
mod gpu;
mod pairing;
mod planner;
mod scalar;
mod settings;
pub mod sql;
mod window_series;
mod window_weight;

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::execution::{FunctionRegistry, SessionStateBuilder};
use datafusion::prelude::SessionContext;

pub use binfuse::{Device, Placement};
pub use settings::Settings;

/// Adds the functions, the `binfuse.*` settings and the planner to a session.
///
/// Doing so twice changes nothing. It fails if `BINFUSE_DEVICE` names no known device.
/// Call it before any `PREPARE`: DataFusion drops prepared statements when physical rules are added.
pub fn register(ctx: &mut SessionContext) -> Result<()> {
    let state = ctx.state();
    if state
        .config_options()
        .extensions
        .get::<Settings>()
        .is_none()
    {
        let settings = Settings::new(Device::from_environment().map_err(bridge::plan_error)?);
        ctx.state_ref()
            .write()
            .config_mut()
            .options_mut()
            .extensions
            .insert(settings);
    }
    for function in scalar::all() {
        ctx.register_udf(Arc::new(function))?;
    }
    ctx.register_udwf(Arc::new(window_weight::udwf()))?;
    ctx.register_udtf("window_series", Arc::new(window_series::WindowSeries));
    if planner::install(ctx, state.optimizers()) {
        ctx.register_function_rewrite(Arc::new(scalar::IndexCast))?;
        ctx.register_relation_planner(Arc::new(window_series::NamedArguments))?;
        add_remaining_rules(ctx);
    }
    Ok(())
}

/// DataFusion takes these only while it builds a session's state.
fn add_remaining_rules(ctx: &SessionContext) {
    let state = ctx.state();
    let mut logical_rules = state.optimizers().to_vec();
    logical_rules.insert(0, Arc::new(pairing::PairLists));
    let mut rules = state.physical_optimizers().to_vec();
    gpu::add_rule(&mut rules);
    rules.push(Arc::new(planner::brief_subqueries::BriefSubqueries));
    let state = SessionStateBuilder::new_from_existing(state)
        .with_session_id(ctx.session_id())
        .with_optimizer_rules(logical_rules)
        .with_physical_optimizer_rules(rules)
        .build();
    *ctx.state_ref().write() = state;
}
