//! Keeps DataFusion from printing the edges that a subquery has found.
//!
//! A projection prints each of its expressions to label its metrics, in every partition, and a
//! subquery prints as its whole value. That takes 50 ms for a million edges.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{FieldRef, Schema};
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::logical_expr::ColumnarValue;
use datafusion::logical_expr::sort_properties::ExprProperties;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;

use crate::gpu::as_call;

type Expression = Arc<dyn PhysicalExpr>;

#[derive(Debug)]
pub(crate) struct BriefSubqueries;

impl PhysicalOptimizerRule for BriefSubqueries {
    fn name(&self) -> &str {
        "binfuse_brief_subqueries"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|node| {
            let Some(projection) = node.downcast_ref::<ProjectionExec>() else {
                return Ok(Transformed::no(node));
            };
            let (mut columns, mut is_changed) = (projection.expr().to_vec(), false);
            for column in &mut columns {
                let brief = column.expr.clone().transform_down(shorten_arguments)?;
                is_changed |= brief.transformed;
                column.expr = brief.data;
            }
            if !is_changed {
                return Ok(Transformed::no(node));
            }
            let input = projection.input().clone();
            let brief =
                ProjectionExec::try_new_with_schema_metadata(columns, input, &node.schema());
            Ok(Transformed::yes(Arc::new(brief?) as _))
        })
        .data()
    }
}

/// Only binfuse's own calls change, so other plans can still be serialised.
fn shorten_arguments(expr: Expression) -> Result<Transformed<Expression>> {
    if as_call(&expr).is_none() {
        return Ok(Transformed::no(expr));
    }
    expr.transform_up(|part| {
        Ok(match part.is::<ScalarSubqueryExpr>() {
            true => Transformed::yes(Arc::new(Brief(part)) as _),
            false => Transformed::no(part),
        })
    })
}

/// A subquery that prints without its value.
#[derive(Debug, Eq)]
struct Brief(Expression);

impl PartialEq for Brief {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq(&other.0)
    }
}

impl Hash for Brief {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl fmt::Display for Brief {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("scalar_subquery(...)")
    }
}

impl PhysicalExpr for Brief {
    fn return_field(&self, schema: &Schema) -> Result<FieldRef> {
        self.0.return_field(schema)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        self.0.evaluate(batch)
    }

    fn children(&self) -> Vec<&Expression> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Expression>) -> Result<Expression> {
        Ok(self)
    }

    fn get_properties(&self, children: &[ExprProperties]) -> Result<ExprProperties> {
        self.0.get_properties(children)
    }

    fn fmt_sql(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt_sql(formatter)
    }
}
