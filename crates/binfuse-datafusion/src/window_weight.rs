//! `window_weight(kind, param) OVER (...)`: a signal window as long as each partition.

use std::sync::{Arc, LazyLock};

use binfuse::{Device, Evaluator, Expression, Function, Input, Placement, Window};
use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::function::{
    PartitionEvaluatorArgs, WindowFunctionSimplification, WindowUDFFieldArgs,
};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{
    ColumnarValue, Documentation, PartitionEvaluator, Signature, WindowUDF, WindowUDFImpl,
};

use crate::Settings;
use crate::bridge::{Unkeyed, execution_error, plan_error};
use crate::scalar::{Arguments, Entry, KIND, PARAM, window};

const ENTRY: Entry = Entry {
    name: "window_weight",
    summary: "This row's sample of a signal window that spans its whole partition.",
    parameters: &[KIND, PARAM],
    required: 1,
    example: "window_weight('hann') OVER (ORDER BY value) FROM range(5)",
};

pub(crate) fn udwf() -> WindowUDF {
    WindowWeight::new(None).into()
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct WindowWeight {
    signature: Signature,
    /// The session's, in a query's own copy. A window function sees no settings when it runs.
    pub placement: Unkeyed<Option<Placement>>,
    is_bound: bool,
}

impl WindowWeight {
    pub(crate) fn new(placement: Option<Placement>) -> Self {
        Self {
            signature: ENTRY.signature(),
            is_bound: placement.is_some(),
            placement: Unkeyed(placement),
        }
    }
}

impl WindowUDFImpl for WindowWeight {
    fn name(&self) -> &str {
        ENTRY.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        Ok(types.to_vec())
    }

    fn field(&self, args: WindowUDFFieldArgs) -> Result<FieldRef> {
        ENTRY.check_count(args.input_fields().len())?;
        Ok(Arc::new(Field::new(args.name(), DataType::Float64, false)))
    }

    fn simplify(&self) -> Option<WindowFunctionSimplification> {
        let bind = |mut call: WindowFunction, info: &SimplifyContext| {
            let placement = Settings::of(info.config_options())?.placement.clone();
            call.fun = Arc::new(WindowUDF::from(Self::new(Some(placement)))).into();
            Ok(call.into())
        };
        (!self.is_bound).then(|| Box::new(bind) as _)
    }

    fn partition_evaluator(
        &self,
        args: PartitionEvaluatorArgs,
    ) -> Result<Box<dyn PartitionEvaluator>> {
        // An expression from another library cannot be inspected, but a constant needs no columns.
        let nothing = RecordBatch::new_empty(Arc::new(Schema::empty()));
        let values: Vec<_> = args
            .input_exprs()
            .iter()
            .map(|arg| arg.evaluate(&nothing))
            .collect();
        let literals = values.iter().map(|value| match value {
            Ok(ColumnarValue::Scalar(constant)) => Some(constant),
            _ => None,
        });
        let arguments = Arguments {
            types: args
                .input_fields()
                .iter()
                .map(|field| field.data_type().clone())
                .collect(),
            constants: literals.collect(),
        };
        if arguments.constants.contains(&None) {
            return plan_err!("window_weight: kind and param must be constants");
        }
        let window =
            window(&arguments, 0, 1).map_err(|error| plan_error(error.in_function(ENTRY.name)))?;
        let placement = match &self.placement.0 {
            Some(placement) => placement.clone(),
            None => Device::from_environment().map_err(plan_error)?.into(),
        };
        Ok(Box::new(Weights(window, placement)))
    }

    fn documentation(&self) -> Option<&Documentation> {
        static DOCUMENTATION: LazyLock<Documentation> = LazyLock::new(|| ENTRY.documentation());
        Some(&DOCUMENTATION)
    }
}

#[derive(Debug)]
struct Weights(Window, Placement);

impl PartitionEvaluator for Weights {
    fn evaluate_all(&mut self, _: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let inputs = [
            Input::Column(Arc::new(Int64Array::from_iter_values(0..rows as i64))),
            Input::Scalar(Arc::new(Int64Array::from(vec![rows as i64]))),
        ];
        Expression::call(Function::WindowAt(self.0), &[&DataType::Int64; 2])
            .and_then(|call| Evaluator::default().evaluate(&call, &inputs, rows, &self.1))
            .map(|mut outputs| outputs.swap_remove(0))
            .map_err(execution_error)
    }
}
