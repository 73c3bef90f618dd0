//! DataFusion believes that a cast keeps its operand's order, and so casts the bounds of a row group
//! too. That is untrue of a timestamp's time of day, and of a number's truth.

use datafusion::arrow::datatypes::DataType::{Boolean, Time32, Time64, Timestamp};
use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Cast, Expr, ExprSchemable, LogicalPlan, TryCast};

use super::rewrite::rewrite_expressions;
use crate::compat::functions::opaque::Opaque;

pub fn hide_bounds(plan: LogicalPlan) -> Result<LogicalPlan> {
    rewrite_expressions(plan, is_candidate, |mut cast, schema| {
        if let Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field }) = &mut cast
        {
            let source = expr.get_type(schema)?;
            if matches!(source, Timestamp(..))
                || (source.is_numeric() && *field.data_type() == Boolean)
            {
                Opaque::Unbounded.wrap(expr);
                return Ok(Transformed::yes(cast));
            }
        }
        Ok(Transformed::no(cast))
    })
}

fn is_candidate(expr: &Expr) -> bool {
    match expr {
        Expr::Cast(Cast { field, .. }) | Expr::TryCast(TryCast { field, .. }) => {
            matches!(field.data_type(), Time32(_) | Time64(_) | Boolean) && expr.any_column_refs()
        }
        _ => false,
    }
}
