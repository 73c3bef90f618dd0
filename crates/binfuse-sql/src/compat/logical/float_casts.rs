//! Arrow casts a float to a decimal by multiplying it as a float. With many places that shows as
//! noise, so 1234567.89 becomes 1234567.889999999795200 and no longer equals its decimal in a
//! `UNION` or an `IN`. Here the float stands for its shortest spelling.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, StringArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Float32Type, Float64Type};
use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{
    Cast, ColumnarValue, Expr, ExprSchemable, LogicalPlan, ReturnFieldArgs, ScalarFunctionArgs,
    ScalarUDF, ScalarUDFImpl, Signature, TryCast, Volatility,
};

use super::rewrite::rewrite_expressions;

/// Coercion gives a float at least this many places. A cast to fewer, as for money, stays quick.
const MIN_PLACES: i8 = 7;

pub fn through_text(plan: LogicalPlan) -> Result<LogicalPlan> {
    let is_cast = |expr: &Expr| match expr {
        Expr::Cast(Cast { field, .. }) | Expr::TryCast(TryCast { field, .. }) => {
            field.data_type().is_decimal()
        }
        _ => false,
    };
    rewrite_expressions(plan, is_cast, |mut expr, schema| {
        if let Expr::Cast(Cast { expr: float, field })
        | Expr::TryCast(TryCast { expr: float, field }) = &mut expr
            && float.get_type(schema)?.is_floating()
            && (float.as_literal().is_some()
                || matches!(
                    field.data_type(),
                    DataType::Decimal128(_, MIN_PLACES..) | DataType::Decimal256(_, MIN_PLACES..)
                ))
        {
            **float = function().call(vec![std::mem::take(float)]);
            return Ok(Transformed::yes(expr));
        }
        Ok(Transformed::no(expr))
    })
}

pub fn function() -> ScalarUDF {
    Spelling(Signature::any(1, Volatility::Immutable)).into()
}

/// A cast to text would write an exponent, which a cast to a decimal does not read.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Spelling(Signature);

impl ScalarUDFImpl for Spelling {
    fn name(&self) -> &str {
        "shortest_spelling"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Utf8)
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(Arc::new(Field::new(
            self.name(),
            DataType::Utf8,
            args.arg_fields[0].is_nullable(),
        )))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        fn spell<T: ToString>(floats: impl IntoIterator<Item = Option<T>>) -> StringArray {
            floats
                .into_iter()
                .map(|float| float.map(|float| float.to_string()))
                .collect()
        }
        let floats = call.args[0].to_array(call.number_rows)?;
        Ok(ColumnarValue::Array(Arc::new(
            match floats.as_primitive_opt::<Float32Type>() {
                Some(narrow) => spell(narrow),
                None => spell(cast(&floats, &DataType::Float64)?.as_primitive::<Float64Type>()),
            },
        )))
    }
}
