//! From a query to the stages that give its rows.

pub mod frames;
mod joins;
mod round_trip;
pub mod scans;
mod serializable;
pub mod series;
pub mod settings;
mod stages;
pub mod subqueries;
pub mod windows;

use datafusion::physical_plan::ExecutionPlanProperties;

use crate::Plan;
pub use joins::add_rule;
pub use serializable::stays_with_client;
pub use stages::{PlannedStage, cut_into_stages};
pub use subqueries::Answer;
pub use windows::Pinned;

fn partitions(plan: &Plan) -> usize {
    plan.output_partitioning().partition_count()
}
