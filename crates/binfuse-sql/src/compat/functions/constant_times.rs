//! Two functions are right on a column of times and wrong on a constant. `to_char` uses the first
//! row's format for all, and `date_trunc` rounds up before 1970. Here the constant is a column.

use datafusion::common::{Result, ScalarValue};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF};

use super::scalar::{Remedy, replace};

pub fn register(state: &mut SessionState) -> Result<()> {
    replace(state, &["to_char"], &AsColumn { position: 0 })?;
    replace(state, &["date_trunc"], &AsColumn { position: 1 })
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct AsColumn {
    /// Of the time among the arguments.
    position: usize,
}

impl Remedy for AsColumn {
    fn invoke(&self, function: &ScalarUDF, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let is_constant = call
            .args
            .iter()
            .all(|arg| matches!(arg, ColumnarValue::Scalar(_)));
        let time = &mut call.args[self.position];
        if !time.data_type().is_null() {
            *time = ColumnarValue::Array(time.to_array(if is_constant {
                1
            } else {
                call.number_rows
            })?);
        }
        match function.inner().invoke_with_args(call)? {
            ColumnarValue::Array(one) if is_constant => {
                ScalarValue::try_from_array(&one, 0).map(ColumnarValue::Scalar)
            }
            result => Ok(result),
        }
    }
}
