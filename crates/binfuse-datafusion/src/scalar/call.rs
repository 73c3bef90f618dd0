//! One call of a search function or `window_at`, on its own.

use std::sync::{Arc, LazyLock};

use binfuse::{Device, Error, Evaluator, Expression, Function, Input};
use datafusion::arrow::array::new_null_array;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{ExprSchema, Result, internal_err};
use datafusion::logical_expr::interval_arithmetic::Interval;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Documentation, Expr, ExprSchemable, ReturnFieldArgs, ScalarFunctionArgs,
    ScalarUDF, ScalarUDFImpl, Signature,
};

use super::{Arguments, Kind, names, time_literals};
use crate::bridge::{self, Unkeyed, execution_error, plan_error};

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Call {
    pub kind: Kind,
    signature: Signature,
    pub index_type: DataType,
    /// Known in one query's own copy, whose arguments have been checked.
    pub result_type: Option<DataType>,
    evaluator: Unkeyed<Evaluator>,
}

impl Call {
    pub(crate) fn new(kind: Kind) -> Self {
        Self {
            kind,
            signature: kind.entry().signature(),
            index_type: DataType::Int64,
            result_type: None,
            evaluator: Unkeyed::default(),
        }
    }

    /// The call in an expression, and its arguments.
    pub(crate) fn of(expr: &Expr) -> Option<(&Self, &[Expr])> {
        match expr {
            Expr::ScalarFunction(call) => Some((call.func.inner().downcast_ref()?, &call.args)),
            _ => None,
        }
    }

    /// The same function writing another integer type, if it gives an index and has not been cast.
    pub(super) fn with_index_type(&self, index_type: &DataType) -> Option<Self> {
        let gives_index = matches!(self.kind, Kind::SearchSorted | Kind::Bucketize);
        (gives_index && index_type.is_integer() && self.index_type == DataType::Int64).then(|| {
            Self {
                index_type: index_type.clone(),
                ..Self::new(self.kind)
            }
        })
    }

    fn read(&self, arguments: &Arguments) -> binfuse::Result<(Function, Vec<usize>)> {
        self.kind
            .read(arguments, &self.index_type)
            .map_err(|error| error.in_function(self.name()))
    }

    /// Fails if the value of an option is unknown and `must_be_known`.
    fn check_options(
        &self,
        arguments: &Arguments,
        must_be_known: impl Fn(usize) -> bool,
    ) -> binfuse::Result<()> {
        let options = self.kind.options().iter();
        match options
            .copied()
            .find(|at| arguments.is_pending(*at) && must_be_known(*at))
        {
            Some(at) => {
                let name = self.kind.entry().parameters[at].0;
                Err(
                    Error::Invalid(format!("{name} must be a constant, not a column"))
                        .in_function(self.name()),
                )
            }
            None => Ok(()),
        }
    }

    /// The function and its operands' positions, once every option is a literal.
    pub(crate) fn resolve(
        &self,
        args: &[Expr],
        schema: &dyn ExprSchema,
    ) -> Option<(Function, Vec<usize>)> {
        let arguments = Arguments::of(args, schema).ok()?;
        self.check_options(&arguments, |_| true)
            .and_then(|()| self.read(&arguments))
            .ok()
    }
}

impl<'a> Arguments<'a> {
    pub(crate) fn of(args: &'a [Expr], schema: &dyn ExprSchema) -> Result<Self> {
        Ok(Self {
            types: args
                .iter()
                .map(|arg| arg.get_type(schema))
                .collect::<Result<_>>()?,
            constants: args.iter().map(Expr::as_literal).collect(),
        })
    }

    fn types_at(&self, positions: &[usize]) -> Vec<&DataType> {
        positions.iter().map(|at| &self.types[*at]).collect()
    }
}

impl ScalarUDFImpl for Call {
    fn name(&self) -> &str {
        self.kind.entry().name
    }

    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        Ok(names::call_name(self.name(), args))
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        Ok(types.to_vec())
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the type of {} depends on its options", self.name())
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        self.kind.entry().check_count(args.arg_fields.len())?;
        let mut arguments = Arguments {
            types: args
                .arg_fields
                .iter()
                .map(|field| field.data_type().clone())
                .collect(),
            constants: args.scalar_arguments.to_vec(),
        };
        let (function, operands) = self.read(&arguments).map_err(plan_error)?;
        // A list is no literal until constants are folded, so `simplify` has the last word on these.
        for (operand, data_type) in time_literals::find(&function, &arguments.types_at(&operands)) {
            arguments.types[operands[operand]] = data_type;
        }
        let data_type = function
            .result_type(&arguments.types_at(&operands))
            .map_err(plan_error)?;
        Ok(Arc::new(Field::new(self.name(), data_type, true)))
    }

    /// Raises now what the constant arguments would raise later, and gives the call an evaluator
    /// of its own, so that its indexes last as long as the query and no longer.
    fn simplify(&self, mut args: Vec<Expr>, info: &SimplifyContext) -> Result<ExprSimplifyResult> {
        let has_placeholder = |arg: &Expr| matches!(arg, Expr::Placeholder(_));
        if self.result_type.is_some() || args.iter().any(has_placeholder) {
            return Ok(ExprSimplifyResult::Original(args));
        }
        let arguments = Arguments::of(&args, info.schema())?;
        self.check_options(&arguments, |at| args[at].any_column_refs())
            .map_err(plan_error)?;
        let (function, operands) = self.read(&arguments).map_err(plan_error)?;
        for (operand, data_type) in time_literals::find(&function, &arguments.types_at(&operands)) {
            if let Expr::Literal(value, _) = &mut args[operands[operand]] {
                *value = time_literals::read(value, &data_type)?;
            }
        }

        let arguments = Arguments::of(&args, info.schema())?;
        let expression =
            Expression::call(function, &arguments.types_at(&operands)).map_err(plan_error)?;
        // Rows fail only where they are chosen, so the first operand is left out even if it is known.
        let inputs =
            operands
                .iter()
                .enumerate()
                .map(|(operand, &at)| match arguments.constants[at] {
                    Some(value) if operand > 0 => value.to_array().map(Input::Scalar),
                    _ => Ok(Input::Scalar(new_null_array(&arguments.types[at], 1))),
                });
        let bound = Self {
            index_type: self.index_type.clone(),
            result_type: Some(expression.data_type(expression.outputs()[0]).clone()),
            ..Self::new(self.kind)
        };
        if self.check_options(&arguments, |_| true).is_ok() {
            let inputs = inputs.collect::<Result<Vec<_>>>()?;
            bound
                .evaluator
                .0
                .evaluate(&expression, &inputs, 1, &Device::Cpu.into())
                .map_err(plan_error)?;
        }
        Ok(ExprSimplifyResult::Simplified(
            ScalarUDF::from(bound).call(args),
        ))
    }

    fn evaluate_bounds(&self, _: &[&Interval]) -> Result<Interval> {
        bridge::any_value_of(self.result_type.as_ref().unwrap_or(&DataType::Null))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let constants = call.args.iter().map(|value| match value {
            ColumnarValue::Scalar(scalar) => Some(scalar),
            ColumnarValue::Array(_) => None,
        });
        let arguments = Arguments {
            types: call.args.iter().map(ColumnarValue::data_type).collect(),
            constants: constants.collect(),
        };
        self.check_options(&arguments, |_| true)
            .map_err(execution_error)?;
        let (function, operands) = self.read(&arguments).map_err(execution_error)?;
        let mut values: Vec<_> = operands.iter().map(|at| call.args[*at].clone()).collect();
        // Constant folding comes here before `simplify`.
        for (operand, data_type) in time_literals::find(&function, &arguments.types_at(&operands)) {
            if let ColumnarValue::Scalar(value) = &mut values[operand] {
                *value = time_literals::read(value, &data_type)?;
            }
        }
        let types: Vec<_> = values.iter().map(ColumnarValue::data_type).collect();
        let expression = Expression::call(function, &types.iter().collect::<Vec<_>>())
            .map_err(execution_error)?;
        bridge::evaluate(
            &self.evaluator.0,
            &expression,
            &values,
            &call,
            |mut outputs| Ok(outputs.swap_remove(0)),
        )
    }

    fn documentation(&self) -> Option<&Documentation> {
        static ALL: LazyLock<[Documentation; 6]> =
            LazyLock::new(|| Kind::ALL.map(|kind| kind.entry().documentation()));
        Some(&ALL[self.kind as usize])
    }
}
