//! DataFusion takes a `RANGE` frame that ends at `n PRECEDING` to be complete once its row has come.
//! But the frame of a null key is all the null keys, so the result depends on where batches end.

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::{WindowFrameBound, WindowFrameUnits};
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{InputOrderMode, WindowExpr};

use super::wrapper::Plan;

/// Runs such a window on whole partitions.
pub fn wait_for_all(node: Plan) -> Result<Transformed<Plan>> {
    let window = node.downcast_ref::<BoundedWindowAggExec>();
    let Some(window) = window.filter(|window| window.window_expr().iter().any(ends_before_row))
    else {
        return Ok(Transformed::no(node));
    };
    if window.input_order_mode != InputOrderMode::Sorted {
        return plan_err!("a RANGE frame that ends at PRECEDING needs an input that can be sorted");
    }
    let whole = WindowAggExec::try_new(
        window.window_expr().to_vec(),
        window.input().clone(),
        !window.partition_keys().is_empty(),
    )?;
    Ok(Transformed::yes(Arc::new(whole)))
}

fn ends_before_row(function: &Arc<dyn WindowExpr>) -> bool {
    let frame = function.get_window_frame();
    frame.units == WindowFrameUnits::Range
        && matches!(frame.end_bound, WindowFrameBound::Preceding(_))
}
