//! DataFusion decodes a `RANGE` frame that ends at `n PRECEDING` as causal, which SQL's planner never
//! makes it. A row whose key is null then gets its result before all its peers have been read.

use std::sync::Arc;

use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::{WindowFrame, WindowFrameUnits};
use datafusion::physical_expr::window::{
    PlainAggregateWindowExpr, SlidingAggregateWindowExpr, StandardWindowExpr,
};
use datafusion::physical_plan::WindowExpr;
use datafusion::physical_plan::windows::BoundedWindowAggExec;

use crate::Plan;

type Function = Arc<dyn WindowExpr>;

/// Makes a decoded window's `RANGE` frames wait for their peers again.
pub fn restore_ranges(node: Plan) -> Result<Plan> {
    let window = node.downcast_ref::<BoundedWindowAggExec>();
    let Some(window) = window.filter(|window| window.window_expr().iter().any(is_causal_range))
    else {
        return Ok(node);
    };
    let functions = window.window_expr().iter().map(not_causal);
    Ok(Arc::new(BoundedWindowAggExec::try_new(
        functions.collect::<Result<_>>()?,
        window.input().clone(),
        window.input_order_mode.clone(),
        !window.partition_keys().is_empty(),
    )?))
}

fn is_causal_range(function: &Function) -> bool {
    let frame = function.get_window_frame();
    frame.units == WindowFrameUnits::Range && frame.is_causal()
}

fn not_causal(function: &Function) -> Result<Function> {
    if !is_causal_range(function) {
        return Ok(function.clone());
    }
    // The flag is private, and is set only when a frame is made. This one is a `RANGE` without it.
    let mut frame = WindowFrame::new(Some(false));
    frame.start_bound = function.get_window_frame().start_bound.clone();
    frame.end_bound = function.get_window_frame().end_bound.clone();
    with_frame(function, Arc::new(frame))
}

/// No function on a cluster has a `FILTER`.
fn with_frame(function: &Function, frame: Arc<WindowFrame>) -> Result<Function> {
    let (keys, order) = (function.partition_by(), function.order_by());
    let function = function.as_any();
    if let Some(plain) = function.downcast_ref::<PlainAggregateWindowExpr>() {
        let aggregate = Arc::new(plain.get_aggregate_expr().clone());
        let plain = PlainAggregateWindowExpr::new(aggregate, keys, order, frame, None);
        Ok(Arc::new(plain))
    } else if let Some(sliding) = function.downcast_ref::<SlidingAggregateWindowExpr>() {
        let aggregate = Arc::new(sliding.get_aggregate_expr().clone());
        let sliding = SlidingAggregateWindowExpr::new(aggregate, keys, order, frame, None);
        Ok(Arc::new(sliding))
    } else if let Some(standard) = function.downcast_ref::<StandardWindowExpr>() {
        let inner = standard.get_standard_func_expr().clone();
        Ok(Arc::new(StandardWindowExpr::new(inner, keys, order, frame)))
    } else {
        internal_err!("unknown kind of window function")
    }
}
