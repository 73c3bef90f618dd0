//! The functions that fused programs become in a plan.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use binfuse::{Evaluator, Expression};
use datafusion::arrow::array::{ArrayRef, AsArray, StructArray};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::interval_arithmetic::Interval;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility, lit,
};

use crate::bridge::{self, Unkeyed};

/// An expression for each output of a program. `fields` are those of the trees that they replace.
pub(super) fn outputs(program: Expression, fields: Vec<FieldRef>, inputs: Vec<Expr>) -> Vec<Expr> {
    let names = (1..).zip(&inputs).map(|(number, input)| match input {
        Expr::Column(column) => column.name.clone(),
        _ => format!("${number}"),
    });
    // Only its arguments appear in a plan, so the first one says what the program does.
    let description = lit(program.describe(&names.collect::<Vec<_>>()));
    let numbered = fields
        .iter()
        .enumerate()
        .map(|(number, field)| field.as_ref().clone().with_name(number.to_string()));
    let field = match &fields[..] {
        [only] => only.as_ref().clone().with_name("fused"),
        _ => Field::new_struct("fused", numbered.collect::<Vec<_>>(), false),
    };
    let fused = Fused::new(program, Arc::new(field));
    let call = ScalarUDF::from(fused).call([description].into_iter().chain(inputs).collect());
    if fields.len() == 1 {
        return vec![call];
    }
    let output =
        |(number, field)| ScalarUDF::from(Output::new(number, field)).call(vec![call.clone()]);
    fields.into_iter().enumerate().map(output).collect()
}

/// Runs a program. Several outputs make a struct.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Fused {
    digest: u64,
    pub program: Expression,
    pub field: FieldRef,
    signature: Signature,
    evaluator: Unkeyed<Evaluator>,
}

impl Fused {
    pub(crate) fn new(program: Expression, field: FieldRef) -> Self {
        Self {
            digest: program.digest(),
            program,
            field,
            signature: Signature::variadic_any(Volatility::Immutable),
            evaluator: Unkeyed::default(),
        }
    }
}

/// DataFusion merges calls whose hash, name and arguments agree, without comparing the functions.
/// So the hash has to cover every value of a long list.
impl Hash for Fused {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.digest, &self.field).hash(state);
    }
}

impl ScalarUDFImpl for Fused {
    fn name(&self) -> &str {
        "fused"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.field.data_type().clone())
    }

    fn return_field_from_args(&self, _: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(self.field.clone())
    }

    fn evaluate_bounds(&self, _: &[&Interval]) -> Result<Interval> {
        bridge::any_value_of(self.field.data_type())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let combine = |mut outputs: Vec<ArrayRef>| match self.field.data_type() {
            DataType::Struct(fields) if outputs.len() > 1 => {
                Ok(Arc::new(StructArray::try_new(fields.clone(), outputs, None)?) as ArrayRef)
            }
            _ => Ok(outputs.swap_remove(0)),
        };
        bridge::evaluate(
            &self.evaluator.0,
            &self.program,
            &call.args[1..],
            &call,
            combine,
        )
    }
}

/// One output of a program with several. DataFusion's `get_field` would be pushed towards the scan,
/// taking a copy of the program with it.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Output {
    name: String,
    pub number: usize,
    pub field: FieldRef,
    signature: Signature,
}

impl Output {
    pub(crate) fn new(number: usize, field: FieldRef) -> Self {
        Self {
            name: format!("output_{}", number + 1),
            number,
            field,
            signature: Signature::any(1, Volatility::Immutable),
        }
    }
}

impl ScalarUDFImpl for Output {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.field.data_type().clone())
    }

    fn return_field_from_args(&self, _: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(self.field.clone())
    }

    fn evaluate_bounds(&self, _: &[&Interval]) -> Result<Interval> {
        bridge::any_value_of(self.field.data_type())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let pick = |all: &ArrayRef| all.as_struct().column(self.number).clone();
        Ok(match &call.args[0] {
            ColumnarValue::Array(all) => ColumnarValue::Array(pick(all)),
            ColumnarValue::Scalar(all) => {
                ColumnarValue::Scalar(ScalarValue::try_from_array(&pick(&all.to_array()?), 0)?)
            }
        })
    }
}
