//! `ProjectionPushdown` moves a narrower projection below a filter as if the filter had none of its
//! own, so that it reads other columns.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::{FilterExec, FilterExecBuilder};
use datafusion::physical_plan::projection::ProjectionExec;

use super::wrapper::Plan;

/// Takes such a filter's projection out. The rule then merges the two, and puts them back rightly.
pub fn separate(node: Plan) -> Result<Transformed<Plan>> {
    if !node.is::<ProjectionExec>() {
        return Ok(Transformed::no(node));
    }
    let width = node.schema().fields().len();
    node.map_children(|input| {
        let filter = input.downcast_ref::<FilterExec>();
        let Some((filter, kept)) = filter.and_then(|it| Some((it, it.projection().as_ref()?)))
        else {
            return Ok(Transformed::no(input));
        };
        if width >= kept.len() {
            return Ok(Transformed::no(input));
        }
        let whole = FilterExecBuilder::new(filter.predicate().clone(), filter.input().clone())
            .with_default_selectivity(filter.default_selectivity())
            .with_batch_size(filter.batch_size())
            .with_fetch(filter.fetch())
            .build()?;
        let schema = whole.schema();
        let columns = kept.iter().map(|&index| {
            let name = schema.field(index).name();
            let column: Arc<dyn PhysicalExpr> = Arc::new(Column::new(name, index));
            (column, name.clone())
        });
        let projection = ProjectionExec::try_new(columns, Arc::new(whole))?;
        Ok(Transformed::yes(Arc::new(projection) as Plan))
    })
}
