//! Arithmetic for which overflow is an error, and which the planner can fuse.
//!
//! DataFusion's operators wrap. [`register`](crate::register) leaves them so; a session that
//! wants errors puts these functions in their place.

use std::sync::Arc;

use binfuse::expression::Arithmetic;
use datafusion::arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, PrimitiveArray};
use datafusion::arrow::array::{downcast_integer, new_null_array};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::datatypes::{ArrowNativeTypeOp, DataType, Field, FieldRef};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::binary::BinaryTypeCoercer;
use datafusion::logical_expr::interval_arithmetic::Interval;
use datafusion::logical_expr::{
    ColumnarValue, Expr, Operator, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature, Volatility,
};
use datafusion::physical_expr_common::datum::apply;

use crate::bridge::{any_value_of, execution_error};

/// The operators that have a checked form.
pub const OPERATORS: [Operator; 3] = [Operator::Plus, Operator::Minus, Operator::Multiply];

/// The checked form of an operator, for two integers of one type or two decimals of one width.
///
/// ```
/// use datafusion::logical_expr::{Operator, col};
///
/// let product = binfuse_datafusion::checked::function(Operator::Multiply).unwrap();
/// let area = product.call(vec![col("width"), col("height")]);
/// assert_eq!(area.to_string(), "checked_multiply(width, height)");
/// ```
pub fn function(operator: Operator) -> Option<ScalarUDF> {
    let (name, op) = match operator {
        Operator::Plus => ("checked_add", Arithmetic::CheckedAdd),
        Operator::Minus => ("checked_subtract", Arithmetic::CheckedSubtract),
        Operator::Multiply => ("checked_multiply", Arithmetic::CheckedMultiply),
        _ => return None,
    };
    let signature = Signature::any(2, Volatility::Immutable);
    Some(
        Checked {
            name,
            operator,
            op,
            signature,
        }
        .into(),
    )
}

/// The operation that an expression is, and its operands.
pub(crate) fn as_arithmetic(expr: &Expr) -> Option<(Arithmetic, &Expr, &Expr)> {
    let Expr::ScalarFunction(call) = expr else {
        return None;
    };
    match (call.func.inner().downcast_ref::<Checked>()?, &call.args[..]) {
        (checked, [left, right]) => Some((checked.op, left, right)),
        _ => None,
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Checked {
    name: &'static str,
    operator: Operator,
    op: Arithmetic,
    signature: Signature,
}

impl ScalarUDFImpl for Checked {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        BinaryTypeCoercer::new(&types[0], &self.operator, &types[1]).get_result_type()
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        let types = Vec::from_iter(
            args.arg_fields
                .iter()
                .map(|field| field.data_type().clone()),
        );
        let is_nullable = args.arg_fields.iter().any(|field| field.is_nullable());
        Ok(Arc::new(Field::new(
            self.name,
            self.return_type(&types)?,
            is_nullable,
        )))
    }

    fn evaluate_bounds(&self, operands: &[&Interval]) -> Result<Interval> {
        let types = Vec::from_iter(operands.iter().map(|bounds| bounds.data_type()));
        any_value_of(&self.return_type(&types).unwrap_or(DataType::Null))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let (left, right) = (&call.args[0], &call.args[1]);
        let data_type = call.return_type();
        if !data_type.is_integer() {
            return self.on_decimals(left, right);
        }
        if left.data_type() != *data_type || right.data_type() != *data_type {
            return internal_err!("{} takes two integers of one type", self.name);
        }
        let is_scalar = call
            .args
            .iter()
            .all(|arg| matches!(arg, ColumnarValue::Scalar(_)));
        let rows = if is_scalar { 1 } else { call.number_rows };
        let operands = [left.to_array(rows)?, right.to_array(rows)?];
        macro_rules! on {
            ($type:ty) => {
                self.on_integers::<$type>(operands[0].as_primitive(), operands[1].as_primitive())?
            };
        }
        let result = downcast_integer!(data_type => (on), _ => new_null_array(data_type, rows));
        Ok(match is_scalar {
            true => ColumnarValue::Scalar(ScalarValue::try_from_array(&result, 0)?),
            false => ColumnarValue::Array(result),
        })
    }
}

impl Checked {
    /// Arrow's checked kernels branch on every row, and word their errors otherwise.
    fn on_integers<T>(
        &self,
        left: &PrimitiveArray<T>,
        right: &PrimitiveArray<T>,
    ) -> Result<ArrayRef>
    where
        T: ArrowPrimitiveType<Native: Into<i128>>,
    {
        let (a, b) = (left.values(), right.values());
        let (values, may_overflow) = match self.op {
            Arithmetic::CheckedAdd => zip(a, b, T::Native::add_wrapping, i128::wrapping_add),
            Arithmetic::CheckedSubtract => zip(a, b, T::Native::sub_wrapping, i128::wrapping_sub),
            _ => zip(a, b, T::Native::mul_wrapping, i128::wrapping_mul),
        };
        let nulls = NullBuffer::union(left.nulls(), right.nulls());
        let result = PrimitiveArray::<T>::new(values.into(), nulls);
        let overflows = |&row: &usize| result.is_valid(row) && !self.fits(a[row], b[row]);
        match may_overflow
            .then(|| (0..result.len()).find(overflows))
            .flatten()
        {
            Some(row) => {
                let error = self
                    .op
                    .overflow(a[row].into(), b[row].into(), &T::DATA_TYPE);
                Err(execution_error(error))
            }
            None => Ok(Arc::new(result)),
        }
    }

    fn fits<N: ArrowNativeTypeOp>(&self, left: N, right: N) -> bool {
        match self.op {
            Arithmetic::CheckedAdd => left.add_checked(right).is_ok(),
            Arithmetic::CheckedSubtract => left.sub_checked(right).is_ok(),
            _ => left.mul_checked(right).is_ok(),
        }
    }

    /// Arrow checks that the result fits its bits, but not that it fits its digits.
    fn on_decimals(&self, left: &ColumnarValue, right: &ColumnarValue) -> Result<ColumnarValue> {
        let kernel = match self.op {
            Arithmetic::CheckedAdd => numeric::add,
            Arithmetic::CheckedSubtract => numeric::sub,
            _ => numeric::mul,
        };
        let result = apply(left, right, kernel)?;
        match &result {
            ColumnarValue::Array(values) => check_digits(values)?,
            ColumnarValue::Scalar(value) => check_digits(&value.to_array()?)?,
        }
        Ok(result)
    }
}

/// The wrapped results, and whether any differs from the exact one. What lies under a null counts.
fn zip<N: Copy + Into<i128>>(
    left: &[N],
    right: &[N],
    wrapping: impl Fn(N, N) -> N,
    exact: impl Fn(i128, i128) -> i128,
) -> (Vec<N>, bool) {
    let pairs = || left.iter().copied().zip(right.iter().copied());
    let differs = |any, (a, b): (N, N)| any | (wrapping(a, b).into() != exact(a.into(), b.into()));
    (
        pairs().map(|(a, b)| wrapping(a, b)).collect(),
        pairs().fold(false, differs),
    )
}

/// Fails if a decimal has more digits than its type.
pub fn check_digits(decimals: &ArrayRef) -> Result<()> {
    use datafusion::arrow::datatypes::{
        Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, DecimalType,
    };
    fn fit<T: DecimalType>(decimals: &PrimitiveArray<T>, precision: u8) -> bool {
        let fits = |value: &T::Native| T::is_valid_decimal_precision(*value, precision);
        decimals.values().iter().all(fits) || decimals.iter().flatten().all(|value| fits(&value))
    }
    let all_fit = match *decimals.data_type() {
        DataType::Decimal32(digits, _) => fit::<Decimal32Type>(decimals.as_primitive(), digits),
        DataType::Decimal64(digits, _) => fit::<Decimal64Type>(decimals.as_primitive(), digits),
        DataType::Decimal128(digits, _) => fit::<Decimal128Type>(decimals.as_primitive(), digits),
        DataType::Decimal256(digits, _) => fit::<Decimal256Type>(decimals.as_primitive(), digits),
        _ => true,
    };
    match all_fit {
        true => Ok(()),
        false => datafusion::common::exec_err!(
            "overflow: a result does not fit {}; cast to DOUBLE, or to fewer decimal places",
            decimals.data_type()
        ),
    }
}
