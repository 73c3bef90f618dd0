//! Remedies for single functions.

mod aggregate;
pub mod aggregate_clauses;
mod constant_times;
mod correlation;
pub mod distinct_order;
pub mod far_years;
mod float_extremes;
pub mod hidden_values;
mod log_order;
pub mod null_defaults;
pub mod opaque;
mod regexp_groups;
pub mod round_digits;
mod scalar;
mod signed_ranks;
mod sliding_floats;
mod sliding_xor;
mod sums;
pub mod window_order;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::{FunctionRegistry, SessionState};

pub fn register(state: &mut SessionState) -> Result<()> {
    constant_times::register(state)?;
    correlation::register(state)?;
    far_years::register(state)?;
    float_extremes::register(state)?;
    hidden_values::register(state)?;
    log_order::register(state)?;
    null_defaults::register(state)?;
    regexp_groups::register(state)?;
    sums::register(state)?;
    // It wraps the sums.
    sliding_floats::register(state)?;
    sliding_xor::register(state)?;
    state.register_udf(Arc::new(opaque::Opaque::Unbounded.function()))?;
    state.register_expr_planner(Arc::new(signed_ranks::SignedRanks))
}
