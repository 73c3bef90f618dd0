//! DataFusion's encoding of a window function leaves out its `FILTER`, its `IGNORE NULLS`, and
//! whether the planner has reversed it. Each would change the answer.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::expr::NullTreatment;
use datafusion::logical_expr::function::{
    ExpressionArgs, PartitionEvaluatorArgs, WindowUDFFieldArgs,
};
use datafusion::logical_expr::{
    Expr, LogicalPlan, PartitionEvaluator, ReversedUDWF, Signature, WindowFunctionDefinition,
    WindowUDF, WindowUDFImpl,
};
use datafusion::physical_expr::PhysicalExpr;

pub fn pin_all(plan: LogicalPlan) -> Result<LogicalPlan> {
    plan.transform_up(|node| node.map_expressions(|expr| expr.transform_up(pin)))
        .data()
}

fn pin(expr: Expr) -> Result<Transformed<Expr>> {
    let Expr::WindowFunction(mut call) = expr else {
        return Ok(Transformed::no(expr));
    };
    if call.params.filter.is_some() {
        return plan_err!(
            "a cluster cannot run FILTER on a window function; use CASE in its argument"
        );
    }
    // `lag`, `lead`, `first_value`, `last_value` and `nth_value`, which alone heed `IGNORE NULLS`.
    if let WindowFunctionDefinition::WindowUDF(function) = &mut call.fun
        && matches!(function.reverse_expr(), ReversedUDWF::Reversed(_))
    {
        let pinned = Pinned {
            function: function.clone(),
            ignores_nulls: call.params.null_treatment == Some(NullTreatment::IgnoreNulls),
        };
        *function = Arc::new(pinned.into());
    }
    Ok(Transformed::yes(Expr::WindowFunction(call)))
}

/// A function that cannot be reversed, and holds its own `IGNORE NULLS`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Pinned {
    pub function: Arc<WindowUDF>,
    pub ignores_nulls: bool,
}

impl WindowUDFImpl for Pinned {
    fn name(&self) -> &str {
        self.function.name()
    }

    fn signature(&self) -> &Signature {
        self.function.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.function.coerce_types(types)
    }

    fn expressions(&self, args: ExpressionArgs) -> Vec<Arc<dyn PhysicalExpr>> {
        self.function.expressions(args)
    }

    fn field(&self, args: WindowUDFFieldArgs) -> Result<FieldRef> {
        self.function.field(args)
    }

    fn partition_evaluator(
        &self,
        args: PartitionEvaluatorArgs,
    ) -> Result<Box<dyn PartitionEvaluator>> {
        let (exprs, fields) = (args.input_exprs(), args.input_fields());
        let args = PartitionEvaluatorArgs::new(exprs, fields, false, self.ignores_nulls);
        self.function.partition_evaluator_factory(args)
    }
}
