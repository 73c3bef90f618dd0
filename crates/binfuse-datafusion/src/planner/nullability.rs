//! The nullability that a tree would have had without fusion.

use datafusion::arrow::datatypes::FieldRef;
use datafusion::common::{ExprSchema, Result};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::common_subexpr_eliminate::CommonSubexprEliminate;
use datafusion::optimizer::{OptimizerContext, OptimizerRule};

/// The columns of a projection that DataFusion goes on to call nullable.
///
/// It sees that `CASE WHEN i + u = 2 THEN u ELSE 0 END` is never null, but no longer once it has
/// split off a repeated `i + u`.
pub(super) fn lost_by_splitting(node: &LogicalPlan) -> Result<Vec<Expr>> {
    let LogicalPlan::Projection(projection) = node else {
        return Ok(Vec::new());
    };
    let inputs = projection.input.schema();
    let columns = || projection.expr.iter().zip(projection.schema.fields());
    let is_proven = |(expr, field): (&Expr, &FieldRef)| {
        !field.is_nullable()
            && expr
                .column_refs()
                .iter()
                .any(|column| inputs.nullable(column).unwrap_or(true))
    };
    if !columns().any(is_proven) {
        return Ok(Vec::new());
    }
    let split = CommonSubexprEliminate::new().rewrite(node.clone(), &OptimizerContext::new())?;
    let split = split.data.recompute_schema()?;
    let lost = (columns().zip(split.schema().fields()))
        .filter(|((_, before), after)| after.is_nullable() && !before.is_nullable());
    Ok(lost.map(|((expr, _), _)| expr.clone().unalias()).collect())
}
