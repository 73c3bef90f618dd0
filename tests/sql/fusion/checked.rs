//! Checked arithmetic, alone and in a program, against 128-bit integers.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Decimal128Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type};
use binfuse::expression::{Arithmetic, Builder};
use binfuse::types::integer_range;
use binfuse::{Device, Evaluator, Input, Placement};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{ColumnarValue, Operator, ScalarFunctionArgs};
use rstest::rstest;

use crate::session::gpu;

const WIDE: DataType = DataType::Decimal128(38, 0);

/// The values at which results begin to overflow.
fn edge_values((least, greatest): (i128, i128)) -> Vec<i128> {
    let root = greatest.isqrt();
    let positive = [
        0,
        1,
        2,
        3,
        root,
        root + 1,
        greatest / 3,
        greatest / 2,
        greatest / 2 + 1,
        greatest,
    ];
    let all = positive
        .into_iter()
        .flat_map(|value| [value, -value])
        .chain([least]);
    all.filter(|value| *value >= least).collect()
}

fn column(value: i128, data_type: &DataType) -> ArrayRef {
    cast(
        &Decimal128Array::from(vec![value]).with_data_type(WIDE),
        data_type,
    )
    .unwrap()
}

fn outcome(result: Result<ArrayRef, String>) -> Result<i128, String> {
    Ok(cast(&result?, &WIDE)
        .unwrap()
        .as_primitive::<Decimal128Type>()
        .value(0))
}

fn fused(op: Arithmetic, inputs: [Input; 2], placement: &Placement) -> Result<i128, String> {
    let mut builder = Builder::default();
    let [left, right] = [0, 1].map(|at| builder.input(at, inputs[at].array().data_type().clone()));
    let root = builder.arithmetic(op, left, right).unwrap();
    let outputs = Evaluator::default().evaluate(&builder.finish(&[root]).0, &inputs, 1, placement);
    outcome(
        outputs
            .map(|mut all| all.remove(0))
            .map_err(|error| error.to_string()),
    )
}

fn alone(operator: Operator, left: &ArrayRef, right: &ArrayRef) -> Result<i128, String> {
    let field = Arc::new(arrow::datatypes::Field::new(
        "",
        left.data_type().clone(),
        true,
    ));
    let call = ScalarFunctionArgs {
        args: vec![
            left.clone().into(),
            ColumnarValue::Scalar(ScalarValue::try_from_array(right, 0).unwrap()),
        ],
        arg_fields: vec![field.clone(); 2],
        number_rows: 1,
        return_field: field,
        config_options: Arc::default(),
    };
    let result = binfuse_datafusion::checked::function(operator)
        .unwrap()
        .invoke_with_args(call);
    outcome(
        result
            .and_then(|value| value.to_array(1))
            .map_err(|error| error.message().into_owned()),
    )
}

#[rstest]
fn a_result_is_exact_or_an_error(
    #[values(
        "Int8", "UInt8", "Int16", "UInt16", "Int32", "UInt32", "Int64", "UInt64"
    )]
    data_type: DataType,
) {
    let range = integer_range(&data_type).unwrap();
    let (cpu, gpu) = (Placement::from(Device::Cpu), Placement::from(gpu()));
    type Exact = fn(i128, i128) -> i128;
    let operations: [(_, _, Exact); 3] = [
        (Arithmetic::CheckedAdd, Operator::Plus, i128::saturating_add),
        (
            Arithmetic::CheckedSubtract,
            Operator::Minus,
            i128::saturating_sub,
        ),
        (
            Arithmetic::CheckedMultiply,
            Operator::Multiply,
            i128::saturating_mul,
        ),
    ];
    let values = edge_values(range);
    for (op, operator, exact) in operations {
        for (&a, &b) in values
            .iter()
            .flat_map(|a| values.iter().map(move |b| (a, b)))
        {
            let expected = Some(exact(a, b)).filter(|result| (range.0..=range.1).contains(result));
            let expected = expected.ok_or_else(|| op.overflow(a, b, &data_type).to_string());
            let (left, right) = (column(a, &data_type), column(b, &data_type));
            assert_eq!(alone(operator, &left, &right), expected);
            let columns = [Input::Column(left.clone()), Input::Column(right.clone())];
            assert_eq!(fused(op, columns.clone(), &cpu), expected);
            assert_eq!(fused(op, columns, &gpu), expected);
            assert_eq!(
                fused(
                    op,
                    [Input::Scalar(left.clone()), Input::Column(right.clone())],
                    &cpu
                ),
                expected
            );
            assert_eq!(
                fused(op, [Input::Column(left), Input::Scalar(right)], &cpu),
                expected
            );
        }
    }
    assert!(gpu.gpu_rows() > 0 && gpu.cpu_rows() == 0);
}
