//! DataFusion rounds a whole number past 64 bits to a float.

use datafusion::common::{DataFusionError, Result};
use datafusion::sql::sqlparser::ast::{Expr, UnaryOperator, Value, VisitorMut};

use super::tree::{Flow, flow, parser};

/// Makes it a decimal, if one holds it.
pub struct WideIntegers;

impl VisitorMut for WideIntegers {
    type Break = DataFusionError;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> Flow {
        flow(to_decimal(expr))
    }
}

fn to_decimal(expr: &mut Expr) -> Result<()> {
    let (sign, operand) = match &*expr {
        Expr::UnaryOp {
            op: UnaryOperator::Minus,
            expr,
        } => ("-", &**expr),
        other => ("", other),
    };
    if let Expr::Value(literal) = operand
        && let Value::Number(digits, _) = &literal.value
        && digits.bytes().all(|byte| byte.is_ascii_digit())
        && let number = format!("{sign}{digits}")
        && number.parse::<i64>().is_err()
        && number.parse::<u64>().is_err()
        && let Some(precision) = [38, 76].into_iter().find(|&most| digits.len() <= most)
    {
        *expr = parser(&format!("CAST('{number}' AS DECIMAL({precision}, 0))"))?.parse_expr()?;
    }
    Ok(())
}
