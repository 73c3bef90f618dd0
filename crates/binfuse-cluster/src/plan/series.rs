//! DataFusion's encoding of `range` and `generate_series` leaves out their projection and order.

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::common::Result;
use datafusion::functions_table::generate_series::GenericSeriesState;
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::memory::LazyMemoryExec;
use datafusion::physical_plan::projection::{ProjectionExec, ProjectionExpr};

use crate::Plan;

/// A series whose one column is not wanted, as a series under a projection.
pub fn split_projection(node: Plan) -> Result<Plan> {
    let series = node.downcast_ref::<LazyMemoryExec>();
    let Some([generator]) = series.map(|series| series.generators().as_slice()) else {
        return Ok(node);
    };
    if !node.schema().fields().is_empty() {
        return Ok(node);
    }
    // Only its rows tell the column's type.
    let copy = generator.read().reset_state();
    let Some(first) = copy.write().generate_next_batch()? else {
        return Ok(Arc::new(EmptyExec::new(node.schema())));
    };
    let series = LazyMemoryExec::try_new(first.schema(), vec![generator.clone()])?;
    let columns: [ProjectionExpr; 0] = [];
    Ok(Arc::new(ProjectionExec::try_new(
        columns,
        Arc::new(series),
    )?))
}

/// Gives a decoded series of integers its order again.
pub fn restore_order(node: Plan) -> Result<Plan> {
    let Some(series) = node.downcast_ref::<LazyMemoryExec>() else {
        return Ok(node);
    };
    let Some(step) = step_of(series) else {
        return Ok(node);
    };
    let schema = series.schema();
    let column = Arc::new(Column::new(schema.field(0).name(), 0));
    let mut ordered = LazyMemoryExec::try_new(schema, series.generators().clone())?;
    ordered.add_ordering([PhysicalSortExpr::new(
        column,
        SortOptions::new(step < 0, false),
    )]);
    Ok(Arc::new(ordered))
}

fn step_of(series: &LazyMemoryExec) -> Option<i64> {
    let generator = series.generators().first()?.read();
    let state = generator
        .as_any()
        .downcast_ref::<GenericSeriesState<i64>>()?;
    Some(*state.step())
}
