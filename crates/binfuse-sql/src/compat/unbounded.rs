//! A function that gives back its argument, without what is known of its bounds and order.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::Result;
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};

pub(super) fn function() -> ScalarUDF {
    Unbounded(Signature::any(1, Volatility::Immutable)).into()
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Unbounded(Signature);

impl ScalarUDFImpl for Unbounded {
    fn name(&self) -> &str {
        "without_bounds"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(types[0].clone())
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(Arc::clone(&args.arg_fields[0]))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(call.args[0].clone())
    }
}
