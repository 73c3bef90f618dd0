//! To save a sort, DataFusion runs a window backwards, and `array_agg` then gives its values in the
//! wrong order.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Expr, LogicalPlan, ReversedUDAF, Signature,
    WindowFunctionDefinition,
};

/// Keeps windows from being reversed if their aggregate depends on the order of its rows.
pub(crate) fn keep(plan: LogicalPlan) -> Result<LogicalPlan> {
    let keep_in = |node: LogicalPlan| node.map_expressions(|expr| expr.transform_up(forwards));
    plan.transform_up_with_subqueries(keep_in).data()
}

fn forwards(mut expr: Expr) -> Result<Transformed<Expr>> {
    if let Expr::WindowFunction(call) = &mut expr
        && let WindowFunctionDefinition::AggregateUDF(function) = &mut call.fun
        && matches!(function.reverse_udf(), ReversedUDAF::Reversed(_))
    {
        *function = Arc::new(Forwards(function.clone()).into());
        return Ok(Transformed::yes(expr));
    }
    Ok(Transformed::no(expr))
}

/// The same aggregate, without a reverse.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Forwards(Arc<AggregateUDF>);

impl AggregateUDFImpl for Forwards {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.0.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn return_field(&self, fields: &[FieldRef]) -> Result<FieldRef> {
        self.0.return_field(fields)
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        self.0.state_fields(args)
    }

    fn default_value(&self, kind: &DataType) -> Result<ScalarValue> {
        self.0.default_value(kind)
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.0.accumulator(args)
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.0.create_sliding_accumulator(args)
    }
}
