//! Keeps a join from copying a list of edges for every row that it meets.
//!
//! The rows of a list view can share their items. So a list column that is searched above a join
//! is wrapped in a conversion to a view, which DataFusion then moves below the join.

use std::sync::Arc;

use binfuse::types::element;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, ExpressionPlacement, LogicalPlan, ScalarFunctionArgs,
    ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use crate::scalar::Call;

pub(super) fn has_calls(node: &LogicalPlan) -> Result<bool> {
    super::any_expression(node, |expr| Call::of(expr).is_some())
}

pub(super) fn share_lists_across_joins(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let is_join = |node: &LogicalPlan| Ok(matches!(node, LogicalPlan::Join(_)));
    if !has_calls(&node)? || !node.exists(is_join)? {
        return Ok(Transformed::no(node));
    }
    let schema = merge_schema(&node.inputs());
    let copied_lists = |expr: &Expr| -> Vec<usize> {
        let Some((call, args)) = Call::of(expr) else {
            return Vec::new();
        };
        let Some((_, operands)) = call.resolve(args, &schema) else {
            return Vec::new();
        };
        let is_copied = |at: &usize| {
            let is_copied = |list| {
                matches!(
                    list,
                    DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..)
                )
            };
            matches!(args[*at], Expr::Column(_)) && args[*at].get_type(&schema).is_ok_and(is_copied)
        };
        operands.into_iter().skip(1).filter(is_copied).collect()
    };
    super::rewrite_keeping_names(node, |expr| {
        expr.transform_up(|mut expr| {
            let positions = copied_lists(&expr);
            if let Expr::ScalarFunction(call) = &mut expr {
                for &at in &positions {
                    let view = ScalarUDF::from(ListView::new());
                    call.args[at] = view.call(vec![call.args[at].clone()]);
                }
            }
            Ok(Transformed::new_transformed(expr, !positions.is_empty()))
        })
    })
}

pub(super) fn is_view_of_column(expr: &Expr) -> bool {
    matches!(expr, Expr::ScalarFunction(call)
        if call.func.inner().is::<ListView>() && matches!(call.args[..], [Expr::Column(_)]))
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct ListView(Signature);

impl ListView {
    pub(crate) fn new() -> Self {
        Self(Signature::any(1, Volatility::Immutable))
    }
}

impl ScalarUDFImpl for ListView {
    fn name(&self) -> &str {
        "list_view"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        let item = element(&types[0]).unwrap_or(&DataType::Null);
        Ok(DataType::LargeListView(Arc::new(Field::new_list_field(
            item.clone(),
            true,
        ))))
    }

    fn placement(&self, _: &[ExpressionPlacement]) -> ExpressionPlacement {
        ExpressionPlacement::MoveTowardsLeafNodes
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        call.args[0].cast_to(call.return_type(), None)
    }
}
