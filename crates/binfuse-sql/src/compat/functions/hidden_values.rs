//! A null struct or list may still hold values, and some functions read them: a field of a null
//! struct is 0 or stale, and a null list "has all" of an empty one.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, UInt64Array};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, ScalarValue};
use datafusion::execution::SessionState;
use datafusion::functions::core::expr_ext::FieldAccessor;
use datafusion::functions::core::{get_field, named_struct};
use datafusion::functions_nested::array_has::array_has_all_udf;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, Projection, ScalarFunctionArgs, ScalarUDF, lit,
};

use super::scalar::{Remedy, replace, replace_calls};
use crate::compat::logical::rewrite::rewrite_nodes;

pub fn register(state: &mut SessionState) -> Result<()> {
    replace(state, &["get_field"], &FieldByField)?;
    replace(state, &["array_has_all", "array_has_any"], &Strict)?;
    replace(state, &["nullif"], &Emptied)
}

/// Mends `unnest(s)`, `s['a']`, `s.a`, `@>` and `<@`.
pub fn mend_operators(plan: LogicalPlan) -> Result<LogicalPlan> {
    let plan = rewrite_nodes(plan, unnest_by_field)?;
    let plan = replace_calls(plan, get_field(), &FieldByField)?;
    replace_calls(plan, array_has_all_udf(), &Strict)
}

/// Rebuilds each struct from its fields before `unnest` takes it apart.
fn unnest_by_field(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let structs = match &node {
        LogicalPlan::Unnest(unnest) if !unnest.struct_type_columns.is_empty() => {
            unnest.struct_type_columns.clone()
        }
        _ => return Ok(Transformed::no(node)),
    };
    node.map_children(|input| {
        let columns = input
            .schema()
            .iter()
            .enumerate()
            .map(|(at, (table, field))| {
                let column = Expr::from((table, field));
                match field.data_type() {
                    DataType::Struct(fields) if structs.contains(&at) && !fields.is_empty() => {
                        let pairs = fields.iter().flat_map(|part| {
                            [lit(part.name()), column.clone().field(part.name().as_str())]
                        });
                        named_struct()
                            .call(pairs.collect())
                            .alias_qualified(table.cloned(), field.name())
                    }
                    _ => column,
                }
            });
        let rebuilt = Projection::try_new(columns.collect(), Arc::new(input))?;
        Ok(Transformed::yes(LogicalPlan::Projection(rebuilt)))
    })
}

/// The result is null wherever an argument is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Strict;

impl Remedy for Strict {
    fn invoke(&self, function: &ScalarUDF, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let mut nulls = None;
        for arg in &call.args {
            match arg {
                ColumnarValue::Array(array) => {
                    nulls = NullBuffer::union(nulls.as_ref(), array.logical_nulls().as_ref())
                }
                ColumnarValue::Scalar(value) if value.is_null() => {
                    return ScalarValue::try_new_null(call.return_type())
                        .map(ColumnarValue::Scalar);
                }
                ColumnarValue::Scalar(_) => {}
            }
        }
        let result = function.inner().invoke_with_args(call)?;
        match nulls {
            Some(nulls) => clear(result.into_array(nulls.len())?, nulls).map(ColumnarValue::Array),
            None => Ok(result),
        }
    }
}

/// Follows a path of fields one at a time, so that the nulls of each struct on it count.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct FieldByField;

impl Remedy for FieldByField {
    fn invoke(&self, function: &ScalarUDF, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let mut value = call.args[0].clone();
        for name in &call.args[1..] {
            // Only the last step has the call's type, so a null on the way ends the path.
            if matches!(&value, ColumnarValue::Scalar(value) if value.is_null()) {
                return ScalarValue::try_new_null(call.return_type()).map(ColumnarValue::Scalar);
            }
            let step = ScalarFunctionArgs {
                args: vec![value, name.clone()],
                ..call.clone()
            };
            value = Strict.invoke(function, step)?;
        }
        Ok(value)
    }

    /// Simplifying would bring the original function back.
    fn simplify(
        &self,
        _: &ScalarUDF,
        args: Vec<Expr>,
        _: &SimplifyContext,
    ) -> Result<ExprSimplifyResult> {
        Ok(ExprSimplifyResult::Original(args))
    }
}

/// Leaves no values under the nulls of the result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Emptied;

impl Remedy for Emptied {
    fn invoke(&self, function: &ScalarUDF, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let result = function.inner().invoke_with_args(call)?;
        if let ColumnarValue::Array(array) = &result
            && array.data_type().is_nested()
            && let Some(nulls) = array.nulls()
        {
            return clear(array.clone(), nulls.clone()).map(ColumnarValue::Array);
        }
        Ok(result)
    }
}

/// The array with these rows null, at every depth.
fn clear(array: ArrayRef, nulls: NullBuffer) -> Result<ArrayRef> {
    if nulls.null_count() == 0 {
        return Ok(array);
    }
    let rows = UInt64Array::new((0..array.len() as u64).collect(), Some(nulls));
    Ok(take(&array, &rows, None)?)
}
