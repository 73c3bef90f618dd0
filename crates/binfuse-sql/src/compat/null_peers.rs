//! A streaming window takes a `RANGE` frame that ends at `n PRECEDING` to be complete. But the
//! frame of a null key is all the null keys, and more of them may come in the next batch.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{WindowFrameBound, WindowFrameUnits};
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};

use super::wrapper::Plan;

/// Gives such a window its whole partition at once.
pub(super) fn await_all(node: Plan) -> Result<Transformed<Plan>> {
    let Some(window) = node.downcast_ref::<BoundedWindowAggExec>() else {
        return Ok(Transformed::no(node));
    };
    for function in window.window_expr() {
        let frame = function.get_window_frame();
        if frame.units == WindowFrameUnits::Range
            && matches!(frame.end_bound, WindowFrameBound::Preceding(_))
            && let Some(key) = function.order_by().first()
            && key.expr.nullable(&window.input().schema())?
        {
            let is_partitioned = !window.partition_keys().is_empty();
            let whole = WindowAggExec::try_new(
                window.window_expr().to_vec(),
                window.input().clone(),
                is_partitioned,
            )?;
            return Ok(Transformed::yes(Arc::new(whole)));
        }
    }
    Ok(Transformed::no(node))
}
