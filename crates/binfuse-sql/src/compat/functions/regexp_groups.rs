//! Asked for a group of the second or a later match, `regexp_instr` gives that of the first.

use datafusion::common::cast::as_int64_array;
use datafusion::common::{Result, exec_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF};

use super::scalar::{Remedy, replace};

pub fn register(state: &mut SessionState) -> Result<()> {
    replace(state, &["regexp_instr"], &FirstMatchOnly)
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct FirstMatchOnly;

impl Remedy for FirstMatchOnly {
    fn invoke(&self, function: &ScalarUDF, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if let [_, _, _, occurrence, _, group] = call.args.as_slice() {
            let occurrences = occurrence.to_array(call.number_rows)?;
            let groups = group.to_array(call.number_rows)?;
            let mut rows = as_int64_array(&occurrences)?
                .iter()
                .zip(as_int64_array(&groups)?);
            if rows.any(|(occurrence, group)| occurrence > Some(1) && group > Some(0)) {
                return exec_err!(
                    "regexp_instr finds a group in the first match only; \
                     pass the position of a later match as its start"
                );
            }
        }
        function.inner().invoke_with_args(call)
    }
}
