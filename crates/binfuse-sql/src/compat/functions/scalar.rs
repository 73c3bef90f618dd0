//! A scalar function that is one of DataFusion's, but for the methods that a remedy gives.

use std::fmt::Debug;
use std::hash::Hash;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::interval_arithmetic::Interval;
use datafusion::logical_expr::preimage::PreimageResult;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::sort_properties::{ExprProperties, SortProperties};
use datafusion::logical_expr::{
    ColumnarValue, Documentation, Expr, ExpressionPlacement, LogicalPlan, ReturnFieldArgs,
    ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};

use crate::compat::logical::rewrite::rewrite_expressions;

/// Each method does as the function does, unless it is given.
pub trait Remedy: Clone + Debug + Eq + Hash + Send + Sync + 'static {
    fn invoke(&self, function: &ScalarUDF, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        function.inner().invoke_with_args(call)
    }

    fn coerce_types(&self, function: &ScalarUDF, types: &[DataType]) -> Result<Vec<DataType>> {
        function.coerce_types(types)
    }

    fn simplify(
        &self,
        function: &ScalarUDF,
        args: Vec<Expr>,
        info: &SimplifyContext,
    ) -> Result<ExprSimplifyResult> {
        function.simplify(args, info)
    }

    fn preimage(
        &self,
        function: &ScalarUDF,
        args: &[Expr],
        other: &Expr,
        info: &SimplifyContext,
    ) -> Result<PreimageResult> {
        function.preimage(args, other, info)
    }

    fn output_ordering(
        &self,
        function: &ScalarUDF,
        inputs: &[ExprProperties],
    ) -> Result<SortProperties> {
        function.output_ordering(inputs)
    }
}

fn mended(function: Arc<ScalarUDF>, remedy: impl Remedy) -> Arc<ScalarUDF> {
    Arc::new(Mended { function, remedy }.into())
}

/// Puts the mended functions in place of those with these names.
pub fn replace(state: &mut SessionState, names: &[&str], remedy: &impl Remedy) -> Result<()> {
    for name in names {
        state.register_udf(mended(state.udf(name)?, remedy.clone()))?;
    }
    Ok(())
}

/// Mends the calls that syntax such as `s['a']` makes, which does not look functions up by name.
pub fn replace_calls(
    plan: LogicalPlan,
    function: Arc<ScalarUDF>,
    remedy: &impl Remedy,
) -> Result<LogicalPlan> {
    let is_call = |expr: &Expr| matches!(expr, Expr::ScalarFunction(call) if call.func == function);
    rewrite_expressions(plan, is_call, |mut expr, _| {
        if let Expr::ScalarFunction(call) = &mut expr {
            call.func = mended(function.clone(), remedy.clone());
        }
        Ok(Transformed::yes(expr))
    })
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Mended<R> {
    function: Arc<ScalarUDF>,
    remedy: R,
}

impl<R: Remedy> ScalarUDFImpl for Mended<R> {
    fn name(&self) -> &str {
        self.function.name()
    }

    fn aliases(&self) -> &[String] {
        self.function.aliases()
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.function.documentation()
    }

    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        self.function.schema_name(args)
    }

    fn signature(&self) -> &Signature {
        self.function.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.remedy.coerce_types(&self.function, types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.function.return_type(types)
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        self.function.return_field_from_args(args)
    }

    fn short_circuits(&self) -> bool {
        self.function.short_circuits()
    }

    fn is_strict(&self) -> bool {
        self.function.inner().is_strict()
    }

    fn placement(&self, args: &[ExpressionPlacement]) -> ExpressionPlacement {
        self.function.placement(args)
    }

    fn evaluate_bounds(&self, inputs: &[&Interval]) -> Result<Interval> {
        self.function.evaluate_bounds(inputs)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        self.remedy.invoke(&self.function, call)
    }

    fn simplify(&self, args: Vec<Expr>, info: &SimplifyContext) -> Result<ExprSimplifyResult> {
        self.remedy.simplify(&self.function, args, info)
    }

    fn preimage(
        &self,
        args: &[Expr],
        other: &Expr,
        info: &SimplifyContext,
    ) -> Result<PreimageResult> {
        self.remedy.preimage(&self.function, args, other, info)
    }

    fn output_ordering(&self, inputs: &[ExprProperties]) -> Result<SortProperties> {
        self.remedy.output_ordering(&self.function, inputs)
    }
}
