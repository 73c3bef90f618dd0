//! DataFusion's integers wrap, and its decimals may outgrow their digits. Here both are errors.

use binfuse::types::{decoded, integer_range};
use binfuse_datafusion::checked;
use datafusion::arrow::datatypes::{
    DECIMAL32_MAX_PRECISION, DECIMAL64_MAX_PRECISION, DECIMAL128_MAX_PRECISION,
    DECIMAL256_MAX_PRECISION, DataType,
};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator, ScalarUDF, lit,
};

use super::rewrite::rewrite_expressions;

/// A cluster's executors find these by name.
pub fn functions() -> impl Iterator<Item = ScalarUDF> {
    checked::OPERATORS.into_iter().filter_map(checked::function)
}

/// Puts a checked function in place of each operator that could overflow.
pub fn check(plan: LogicalPlan) -> Result<LogicalPlan> {
    let is_arithmetic = |expr: &Expr| match expr {
        Expr::BinaryExpr(binary) => checked::OPERATORS.contains(&binary.op),
        _ => matches!(expr, Expr::Negative(_)),
    };
    rewrite_expressions(plan, is_arithmetic, |expr, schema| {
        if !may_overflow(&expr, schema)? {
            return Ok(Transformed::no(expr));
        }
        let binary = match expr {
            Expr::Negative(x) => {
                let zero = lit(ScalarValue::new_zero(&x.get_type(schema)?)?);
                BinaryExpr::new(Box::new(zero), Operator::Minus, x)
            }
            Expr::BinaryExpr(binary) => binary,
            other => return Ok(Transformed::no(other)),
        };
        Ok(Transformed::yes(match checked::function(binary.op) {
            Some(function) => function.call(vec![*binary.left, *binary.right]),
            None => Expr::BinaryExpr(binary),
        }))
    })
}

fn may_overflow(expr: &Expr, schema: &DFSchema) -> Result<bool> {
    // Chains grow to the left, so the type on the right is the quicker to find.
    let data_type = match expr {
        Expr::BinaryExpr(binary) => match binary.right.get_type(schema)? {
            decimal if decimal.is_decimal() => expr.get_type(schema)?,
            other => other,
        },
        _ => expr.get_type(schema)?,
    };
    // A decimal result gets digits for any operands, until its width has no more.
    let is_full = |digits, most| matches!(expr, Expr::BinaryExpr(_)) && digits == most;
    Ok(match data_type {
        DataType::Decimal32(digits, _) => is_full(digits, DECIMAL32_MAX_PRECISION),
        DataType::Decimal64(digits, _) => is_full(digits, DECIMAL64_MAX_PRECISION),
        DataType::Decimal128(digits, _) => is_full(digits, DECIMAL128_MAX_PRECISION),
        DataType::Decimal256(digits, _) => is_full(digits, DECIMAL256_MAX_PRECISION),
        _ => integer_range(&data_type).is_some_and(|all| {
            let (least, greatest) = range(expr, all, schema, DEPTH);
            least < all.0 || greatest > all.1
        }),
    })
}

/// How far into an operand its range is sought.
const DEPTH: usize = 8;

/// Bounds on the exact value of an integer expression, whose type has the range `all`. They spare
/// the check in `x + 1` for an INT, which DataFusion computes as a BIGINT.
fn range(expr: &Expr, all: (i128, i128), schema: &DFSchema, depth: usize) -> (i128, i128) {
    let of = |operand: &Expr| match depth {
        0 => all,
        _ => {
            let (least, greatest) = range(operand, all, schema, depth - 1);
            (least.max(all.0), greatest.min(all.1))
        }
    };
    match expr {
        Expr::Literal(value, _) => match value.cast_to(&DataType::Decimal128(20, 0)) {
            Ok(ScalarValue::Decimal128(Some(value), ..)) => (value, value),
            _ => all,
        },
        Expr::Cast(cast) => (cast.expr.get_type(schema).ok())
            .and_then(|source| integer_range(decoded(&source)))
            .unwrap_or(all),
        Expr::Negative(x) => {
            let (least, greatest) = of(x);
            (-greatest, -least)
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            let ((a, b), (c, d)) = (of(left), of(right));
            match op {
                Operator::Plus => (a + c, b + d),
                Operator::Minus => (a - d, b - c),
                Operator::Multiply => {
                    let ends = [(a, c), (a, d), (b, c), (b, d)].map(|(x, y)| x.saturating_mul(y));
                    (
                        ends.into_iter().fold(i128::MAX, i128::min),
                        ends.into_iter().fold(i128::MIN, i128::max),
                    )
                }
                Operator::Modulo => (-c.abs().max(d.abs()), c.abs().max(d.abs())),
                _ => all,
            }
        }
        _ => all,
    }
}
