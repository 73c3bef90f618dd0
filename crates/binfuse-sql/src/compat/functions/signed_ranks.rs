//! DataFusion's ranks are unsigned, so the difference of two row numbers cannot be negative.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::logical_expr::cast;
use datafusion::logical_expr::expr::{WindowFunction, WindowFunctionParams};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawWindowExpr};

/// Makes each a BIGINT as it is planned, since all that is built on it depends on its type.
#[derive(Debug)]
pub struct SignedRanks;

impl ExprPlanner for SignedRanks {
    fn plan_window(&self, call: RawWindowExpr) -> Result<PlannerResult<RawWindowExpr>> {
        if !matches!(
            call.func_def.name(),
            "row_number" | "rank" | "dense_rank" | "ntile"
        ) {
            return Ok(PlannerResult::Original(call));
        }
        let params = WindowFunctionParams {
            args: call.args,
            partition_by: call.partition_by,
            order_by: call.order_by,
            window_frame: call.window_frame,
            filter: call.filter,
            null_treatment: call.null_treatment,
            distinct: call.distinct,
        };
        let rank = WindowFunction {
            fun: call.func_def,
            params,
        };
        Ok(PlannerResult::Planned(cast(rank.into(), DataType::Int64)))
    }
}
