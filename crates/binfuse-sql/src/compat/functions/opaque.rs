//! Functions that return their argument, and through which no optimizer can see.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::Result;
use datafusion::logical_expr::interval_arithmetic::Interval;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Opaque {
    /// Stays in the plan, and keeps its argument's bounds and order from being known.
    Unbounded,
    /// Lasts while one rule runs. It claims to be nullable, which stops more rewrites.
    Hidden,
}

impl Opaque {
    pub fn function(self) -> ScalarUDF {
        let signature = Signature::any(1, Volatility::Immutable);
        Identity {
            kind: self,
            signature,
        }
        .into()
    }

    pub fn wrap(self, expr: &mut Expr) {
        *expr = self.function().call(vec![std::mem::take(expr)]);
    }

    pub fn wraps(self, expr: &Expr) -> bool {
        matches!(expr, Expr::ScalarFunction(call) if self.is(&call.func))
    }

    pub fn is(self, function: &ScalarUDF) -> bool {
        let identity = function.inner().downcast_ref::<Identity>();
        identity.is_some_and(|identity| identity.kind == self)
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Identity {
    kind: Opaque,
    signature: Signature,
}

impl ScalarUDFImpl for Identity {
    fn name(&self) -> &str {
        match self.kind {
            Opaque::Unbounded => "without_bounds",
            Opaque::Hidden => "hidden",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(types[0].clone())
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        let field = args.arg_fields[0].as_ref().clone();
        let is_nullable = field.is_nullable() || self.kind == Opaque::Hidden;
        Ok(Arc::new(field.with_nullable(is_nullable)))
    }

    fn evaluate_bounds(&self, bounds: &[&Interval]) -> Result<Interval> {
        Interval::make_unbounded(&bounds[0].data_type())
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(call.args.swap_remove(0))
    }
}
