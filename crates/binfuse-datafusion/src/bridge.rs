//! Carries values and errors between DataFusion and binfuse.

use binfuse::expression::Node;
use binfuse::{Error, Evaluator, Expression, Input};
use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::error::ArrowError;
use datafusion::common::{DataFusionError, Result, ScalarValue};
use datafusion::logical_expr::interval_arithmetic::Interval;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs};

use crate::Settings;

pub(crate) fn plan_error(error: Error) -> DataFusionError {
    DataFusionError::Plan(error.to_string())
}

/// Absorbed operators fail with the very errors that DataFusion's own would give.
pub(crate) fn execution_error(error: Error) -> DataFusionError {
    match error {
        Error::DivideByZero => ArrowError::DivideByZero.into(),
        Error::DivisionOverflow(least) => {
            ArrowError::ArithmeticOverflow(format!("Overflow happened on: {least} / -1")).into()
        }
        other => DataFusionError::Execution(other.to_string()),
    }
}

/// DataFusion's logical and physical types can differ in the names and nullability of nested fields.
fn conform(array: ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    Ok(if array.data_type() == data_type {
        array
    } else {
        cast(&array, data_type)?
    })
}

/// Evaluates an expression whose inputs are `values`, and makes one array of its outputs.
pub(crate) fn evaluate(
    evaluator: &Evaluator,
    expression: &Expression,
    values: &[ColumnarValue],
    call: &ScalarFunctionArgs,
    combine: impl FnOnce(Vec<ArrayRef>) -> Result<ArrayRef>,
) -> Result<ColumnarValue> {
    let inputs = expression.nodes().filter_map(|(id, node)| match node {
        Node::Input(number) => Some((values.get(*number)?, expression.data_type(id))),
        _ => None,
    });
    let inputs = inputs.map(|(value, data_type)| match value {
        ColumnarValue::Array(array) => conform(array.clone(), data_type).map(Input::Column),
        ColumnarValue::Scalar(scalar) => conform(scalar.to_array()?, data_type).map(Input::Scalar),
    });
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let is_scalar =
        call.number_rows > 0 && inputs.iter().all(|input| matches!(input, Input::Scalar(_)));
    let rows = if is_scalar { 1 } else { call.number_rows };
    let placement = &Settings::of(&call.config_options)?.placement;
    let outputs = evaluator
        .evaluate(expression, &inputs, rows, placement)
        .map_err(execution_error)?;
    let result = conform(combine(outputs)?, call.return_type())?;
    Ok(match is_scalar {
        true => ColumnarValue::Scalar(ScalarValue::try_from_array(&result, 0)?),
        false => ColumnarValue::Array(result),
    })
}

/// The bounds of a function's result. If they lack its type, DataFusion cannot compare them with a
/// constant's, and so denies that rows which it has sorted by such a comparison are sorted.
pub(crate) fn any_value_of(data_type: &DataType) -> Result<Interval> {
    Interval::make_unbounded(data_type).or_else(|_| Interval::make_unbounded(&DataType::Null))
}

/// State that a function carries, but that is no part of what it means.
#[derive(Debug, Default)]
pub(crate) struct Unkeyed<T>(pub T);

impl<T> PartialEq for Unkeyed<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Eq for Unkeyed<T> {}

impl<T> std::hash::Hash for Unkeyed<T> {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}
