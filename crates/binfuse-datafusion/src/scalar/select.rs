//! `where`, which becomes `CASE`: the only expression that DataFusion evaluates lazily.

use std::sync::Arc;

use binfuse::types::{Family, decoded};
use datafusion::arrow::array::Scalar;
use datafusion::arrow::compute::kernels::{cmp::neq, zip::zip};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::utils::{normalize_float_zero, take_function_args};
use datafusion::common::{Result, ScalarValue, plan_datafusion_err, plan_err};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::type_coercion::other::get_coerce_type_for_case_expression;
use datafusion::logical_expr::{
    Case, ColumnarValue, Documentation, Expr, ExprSchemable, ReturnFieldArgs, ScalarFunctionArgs,
    ScalarUDF, ScalarUDFImpl, Signature, lit,
};

use super::{Entry, names};
use crate::bridge::Unkeyed;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Select {
    name: &'static str,
    signature: Signature,
    documentation: Unkeyed<Documentation>,
}

const fn entry(name: &'static str) -> Entry {
    Entry {
        name,
        summary: "a where cond is true, and b elsewhere. A branch cannot fail on a row that does not take it.",
        parameters: &[
            (
                "cond",
                "A boolean, or a number, which is true unless zero. Null takes b.",
            ),
            ("a", "A value of any type."),
            ("b", "A value of a type that CASE can combine with a's."),
        ],
        required: 3,
        example: "if_else(2 > 1, 'yes', 'no')",
    }
}

impl Select {
    /// Under both of its names.
    pub(crate) fn all() -> [ScalarUDF; 2] {
        ["where", "if_else"].map(|name| Self::new(name).into())
    }

    pub(crate) fn new(name: &'static str) -> Self {
        Self {
            name,
            signature: entry(name).signature(),
            documentation: Unkeyed(entry(name).documentation()),
        }
    }

    /// The types that the arguments are cast to.
    fn argument_types(&self, types: &[DataType]) -> Result<[DataType; 3]> {
        entry(self.name).check_count(types.len())?;
        let (name, condition, a, b) = (self.name, decoded(&types[0]), &types[1], &types[2]);
        let condition = match Family::of(condition) {
            Some(Family::Boolean | Family::Number) => condition.clone(),
            _ if condition.is_null() => DataType::Boolean,
            _ => return plan_err!("{name}: cond must be a boolean or a number, not {condition}"),
        };
        let result = get_coerce_type_for_case_expression(std::slice::from_ref(a), Some(b))
            .ok_or_else(|| {
                plan_datafusion_err!(
                    "{name}: the branches {a} and {b} have no common type; cast one of them"
                )
            })?;
        Ok([condition, result.clone(), result])
    }
}

impl ScalarUDFImpl for Select {
    fn name(&self) -> &str {
        self.name
    }

    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        Ok(names::call_name(self.name, args))
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Leaves errors to `return_type`, whose messages DataFusion does not wrap.
    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        Ok(self
            .argument_types(types)
            .map_or_else(|_| types.to_vec(), Vec::from))
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.argument_types(types).map(|[_, result, _]| result)
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        let types: Vec<_> = args
            .arg_fields
            .iter()
            .map(|field| field.data_type().clone())
            .collect();
        let data_type = self.return_type(&types)?;
        let is_nullable = args.arg_fields[1..]
            .iter()
            .any(|branch| branch.is_nullable());
        Ok(Arc::new(Field::new(self.name, data_type, is_nullable)))
    }

    fn short_circuits(&self) -> bool {
        true
    }

    fn simplify(&self, args: Vec<Expr>, info: &SimplifyContext) -> Result<ExprSimplifyResult> {
        // A prepared statement is simplified again once its parameters have types.
        let awaits_a_type = |arg: &Expr| {
            arg.get_type(info.schema()).is_ok_and(|own| own.is_null())
                && arg
                    .exists(|part| Ok(matches!(part, Expr::Placeholder(_))))
                    .unwrap_or(true)
        };
        if args.iter().any(awaits_a_type) {
            return Ok(ExprSimplifyResult::Original(args));
        }
        let [condition, a, b] = match <[Expr; 3]>::try_from(args) {
            Ok(three) => three,
            Err(args) => return Ok(ExprSimplifyResult::Original(args)),
        };
        let holds = match condition.get_type(info.schema())? {
            DataType::Boolean => condition,
            DataType::Null => lit(false),
            number => condition.not_eq(lit(ScalarValue::new_zero(&number)?)),
        };
        // DataFusion turns a plain CASE of booleans into AND and OR, which are not lazy.
        let (subject, when) = match a.get_type(info.schema())? {
            DataType::Boolean => (Some(Box::new(holds)), lit(true)),
            _ => (None, holds),
        };
        let case = Case::new(
            subject,
            vec![(Box::new(when), Box::new(a))],
            Some(Box::new(b)),
        );
        Ok(ExprSimplifyResult::Simplified(Expr::Case(case)))
    }

    /// Reached when constants are folded, or where `simplify` never ran.
    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let [condition, a, b] =
            take_function_args(self.name, ColumnarValue::values_to_arrays(&call.args)?)?;
        let zero = Scalar::new(ScalarValue::new_zero(condition.data_type())?.to_array()?);
        let holds = neq(&normalize_float_zero(&condition), &zero)?;
        Ok(ColumnarValue::Array(zip(&holds, &a, &b)?))
    }

    fn documentation(&self) -> Option<&Documentation> {
        Some(&self.documentation.0)
    }
}
