//! A hash join fails on a key that is a dictionary of integers, such as the `length` of a
//! partition key.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::CastExpr;
use datafusion::physical_plan::joins::HashJoinExec;

use super::wrapper::Plan;

pub fn decode(node: Plan) -> Result<Transformed<Plan>> {
    if let Some(join) = node.downcast_ref::<HashJoinExec>()
        && let [(left, right)] = join.on()
        && let DataType::Dictionary(_, values) = left.data_type(&join.left().schema())?
        && values.is_integer()
    {
        let keys = vec![(cast(left, &values), cast(right, &values))];
        return join
            .builder()
            .with_on(keys)
            .build_exec()
            .map(Transformed::yes);
    }
    Ok(Transformed::no(node))
}

fn cast(key: &Arc<dyn PhysicalExpr>, data_type: &DataType) -> Arc<dyn PhysicalExpr> {
    Arc::new(CastExpr::new(key.clone(), data_type.clone(), None))
}
