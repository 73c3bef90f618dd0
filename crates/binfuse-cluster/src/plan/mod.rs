//! From a query to the stages that give its rows.

mod joins;
mod round_trip;
mod rules;
pub mod scans;
mod serializable;
pub mod series;
pub mod settings;
mod stages;
pub mod subqueries;
pub mod windows;

use datafusion::physical_plan::ExecutionPlanProperties;

use crate::Plan;
pub use rules::{client_rules, wrap};
pub use serializable::stays_with_client;
pub use stages::{PlannedStage, cut_into_stages};
pub use subqueries::Answer;
pub use windows::Pinned;

fn partitions(plan: &Plan) -> usize {
    plan.output_partitioning().partition_count()
}
