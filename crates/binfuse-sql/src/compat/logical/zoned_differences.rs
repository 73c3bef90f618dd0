//! DataFusion reads a timestamp without a zone as local when it compares it to one with a zone, but
//! as UTC when it subtracts them. So equal times may be hours apart.

use datafusion::arrow::datatypes::DataType::Timestamp;
use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator, cast};

use super::rewrite::rewrite_expressions;

/// Reads it as local in a difference too.
pub fn share_zone(plan: LogicalPlan) -> Result<LogicalPlan> {
    let is_difference =
        |expr: &Expr| matches!(expr, Expr::BinaryExpr(binary) if binary.op == Operator::Minus);
    rewrite_expressions(plan, is_difference, |mut expr, schema| {
        if let Expr::BinaryExpr(BinaryExpr { left, right, .. }) = &mut expr
            && let Ok(Timestamp(right_unit, right_zone)) = right.get_type(schema)
            && let Ok(Timestamp(left_unit, left_zone)) = left.get_type(schema)
            && left_zone.is_some() != right_zone.is_some()
        {
            let (local, zoned) = match left_zone {
                Some(_) => (right, Timestamp(right_unit, left_zone)),
                None => (left, Timestamp(left_unit, right_zone)),
            };
            **local = cast(std::mem::take(&mut **local), zoned);
            return Ok(Transformed::yes(expr));
        }
        Ok(Transformed::no(expr))
    })
}
