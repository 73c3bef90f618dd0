//! The functions for a session in another library, which reaches them through DataFusion's FFI.
//!
//! That turns every scalar into a column and runs no optimizer rule. So lists are asked for as
//! views, whose rows share their items, and constants are found again on arrival.

use std::sync::Arc;

use binfuse::lists;
use binfuse::types::element;
use datafusion::arrow::array::{Array, ArrayRef, new_empty_array};
use datafusion::arrow::compute::kernels::cmp::distinct;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    WindowUDF,
};

use crate::scalar::{Call, Kind, Select};

/// Every scalar function.
pub fn scalar_functions() -> Vec<ScalarUDF> {
    let calls = Kind::ALL
        .into_iter()
        .map(|kind| Foreign(kind, Call::new(kind)).into());
    calls.chain(Select::all()).collect()
}

/// `window_weight`.
pub fn window_function() -> WindowUDF {
    crate::window_weight::udwf()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Foreign(Kind, Call);

impl Foreign {
    fn is_list(&self, position: usize) -> bool {
        let is_x = self
            .0
            .entry()
            .parameters
            .get(position)
            .is_some_and(|(name, _)| *name == "x");
        self.0 != Kind::WindowAt && !is_x
    }
}

impl ScalarUDFImpl for Foreign {
    fn name(&self) -> &str {
        self.1.name()
    }

    fn signature(&self) -> &Signature {
        self.1.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        let coerced =
            types
                .iter()
                .enumerate()
                .map(|(position, data_type)| match element(data_type) {
                    Some(item) if self.is_list(position) => {
                        DataType::ListView(Arc::new(Field::new_list_field(item.clone(), true)))
                    }
                    _ => data_type.clone(),
                });
        Ok(coerced.collect())
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.1.return_type(types)
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        self.1.return_field_from_args(args)
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if call.number_rows == 0 {
            return Ok(ColumnarValue::Array(new_empty_array(call.return_type())));
        }
        for (position, value) in call.args.iter_mut().enumerate() {
            if let ColumnarValue::Array(array) = value
                && (self.is_list(position) || self.0.options().contains(&position))
                && is_constant(array)?
            {
                *value = ColumnarValue::Scalar(match array.data_type() {
                    DataType::ListView(_) => {
                        ScalarValue::ListView(Arc::new(array.slice(0, 1).to_data().into()))
                    }
                    _ => ScalarValue::try_from_array(array, 0)?,
                });
            }
        }
        self.1.invoke_with_args(call)
    }
}

fn is_constant(array: &ArrayRef) -> Result<bool> {
    let rest = array.len() - 1;
    Ok(match lists::parts(array) {
        _ if array.logical_null_count() > 0 => array.logical_null_count() == array.len(),
        Some((_, spans)) => (1..=rest).all(|row| spans.of(row) == spans.of(0)),
        None => distinct(&array.slice(0, rest), &array.slice(1, rest))?.true_count() == 0,
    })
}
