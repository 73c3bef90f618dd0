//! DataFusion reads `0.5` as a float. Times a decimal it gives a float, and cast to one it shows
//! the float's rounding. Here it is the decimal that was typed wherever it meets a decimal.
//!
//! A true float that is compared with a decimal would be cut to 15 places, so there it is the
//! decimal that is converted.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{
    Cast, Expr, ExprSchemable, LogicalPlan, Operator, TryCast, cast, lit,
};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, ExactNumberInfo, Value, VisitorMut};

use super::operands::{compared, is_comparison, results};
use super::rewrite::rewrite_expressions;

/// How each float in a statement was typed, by its bits. One with an exponent stays a float.
#[derive(Clone, Debug, Default)]
pub struct Spellings(HashMap<u64, String>);

impl Spellings {
    pub fn of(statement: &mut Statement) -> Self {
        let mut spellings = Self::default();
        let _ = binfuse_datafusion::sql::visit(statement, &mut spellings);
        spellings
    }

    fn text(&self, expr: &Expr) -> Option<String> {
        let &ScalarValue::Float64(Some(value)) = expr.as_literal()? else {
            return None;
        };
        let sign = if value.is_sign_negative() { "-" } else { "" };
        Some(format!("{sign}{}", self.0.get(&value.abs().to_bits())?))
    }

    /// A float that is made of typed numbers and integers, such as `1 - 0.07 * n`, as a decimal.
    fn as_decimal(&self, expr: &Expr, schema: &DFSchema) -> Option<Expr> {
        let mut decimal = expr.clone();
        self.convert(&mut decimal, schema)
            .filter(|()| decimal != *expr)?;
        decimal
            .get_type(schema)
            .ok()?
            .is_decimal()
            .then_some(decimal)
    }

    fn convert(&self, expr: &mut Expr, schema: &DFSchema) -> Option<()> {
        match expr {
            Expr::Literal(ScalarValue::Float64(_), _) => *expr = lit(decimal(&self.text(expr)?)?),
            Expr::Literal(ScalarValue::Int64(_) | ScalarValue::Null, _) => {}
            Expr::Negative(x) => self.convert(x, schema)?,
            Expr::BinaryExpr(binary)
                if matches!(
                    binary.op,
                    Operator::Plus | Operator::Minus | Operator::Multiply
                ) =>
            {
                self.convert(&mut binary.right, schema)?;
                self.convert(&mut binary.left, schema)?;
            }
            _ => {
                let is_integer = has_type(expr, schema, DataType::is_integer);
                let results = Some(results(expr)).filter(|it| is_integer || !it.is_empty())?;
                results
                    .into_iter()
                    .try_for_each(|result| self.convert(result, schema))?;
            }
        }
        Some(())
    }

    /// Makes decimals of the typed numbers among operands that hold a decimal, and says if it did.
    fn meet(&self, operands: &mut [&mut Expr], schema: &DFSchema) -> bool {
        if self.0.is_empty()
            || !operands
                .iter()
                .any(|operand| has_type(operand, schema, DataType::is_decimal))
        {
            return false;
        }
        let mut has_changed = false;
        for operand in operands {
            if let Some(decimal) = self.as_decimal(operand, schema) {
                (**operand, has_changed) = (decimal, true);
            }
        }
        has_changed
    }
}

impl VisitorMut for Spellings {
    type Break = ();

    fn post_visit_expr(&mut self, expr: &mut ast::Expr) -> ControlFlow<()> {
        if let ast::Expr::Value(literal) = expr
            && let Value::Number(text, _) = &literal.value
            && let text = text.replace('_', "")
            && text.parse::<u64>().is_err()
            && !text.contains(['e', 'E'])
            && let Ok(value) = text.parse::<f64>()
        {
            let known = self
                .0
                .entry(value.to_bits())
                .or_insert_with(|| text.clone());
            // Two numbers that no float tells apart cannot both be floats.
            if known.trim_matches(['0', '.']) != text.trim_matches(['0', '.'])
                && let Some(ScalarValue::Decimal128(_, digits, places)) = decimal(&text)
            {
                *expr = ast::Expr::TypedString(ast::TypedString {
                    data_type: ast::DataType::Decimal(ExactNumberInfo::PrecisionAndScale(
                        digits.into(),
                        places.into(),
                    )),
                    value: Value::SingleQuotedString(text).into(),
                    uses_odbc_syntax: false,
                });
            }
        }
        ControlFlow::Continue(())
    }
}

/// Arithmetic is settled as it is planned, since all that is built on it depends on its type.
impl ExprPlanner for Spellings {
    fn plan_binary_op(
        &self,
        mut expr: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        use BinaryOperator::*;
        // A quotient of decimals keeps only four more places, so division stays with floats.
        if matches!(expr.op, Plus | Minus | Multiply | Modulo) {
            self.meet(&mut [&mut expr.right, &mut expr.left], schema);
        }
        Ok(PlannerResult::Original(expr))
    }
}

/// The decimal with just the digits of `text`, unless they are too many.
pub fn decimal(text: &str) -> Option<ScalarValue> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let unscaled: i128 = format!("{whole}{fraction}").parse().ok()?;
    let digits = unscaled
        .unsigned_abs()
        .to_string()
        .len()
        .max(fraction.len());
    (digits <= DECIMAL128_MAX_PRECISION.into()).then_some(ScalarValue::Decimal128(
        Some(unscaled),
        digits as u8,
        fraction.len() as i8,
    ))
}

fn has_type(expr: &Expr, schema: &DFSchema, test: fn(&DataType) -> bool) -> bool {
    expr.get_type(schema)
        .is_ok_and(|data_type| test(&data_type))
}

/// Settles the comparisons, choices and casts of a plan that has not been coerced.
pub fn settle(plan: LogicalPlan, spellings: &Spellings) -> Result<LogicalPlan> {
    let is_candidate = |expr: &Expr| {
        is_comparison(expr)
            || (!spellings.0.is_empty()
                && matches!(
                    expr,
                    Expr::Case(_) | Expr::ScalarFunction(_) | Expr::Cast(_) | Expr::TryCast(_)
                ))
    };
    rewrite_expressions(plan, is_candidate, |mut expr, schema| {
        let mut has_changed = cast_from_text(&mut expr, spellings);
        has_changed |= spellings.meet(&mut results(&mut expr), schema);
        let mut operands = compared(&mut expr);
        has_changed |= spellings.meet(&mut operands, schema);
        if operands
            .iter()
            .any(|operand| has_type(operand, schema, DataType::is_floating))
        {
            for operand in operands
                .into_iter()
                .filter(|operand| has_type(operand, schema, DataType::is_decimal))
            {
                (*operand, has_changed) = (cast(std::mem::take(operand), DataType::Float64), true);
            }
        }
        Ok(Transformed::new_transformed(expr, has_changed))
    })
}

/// Makes a cast to a decimal read the text of its operand, if that has one.
fn cast_from_text(expr: &mut Expr, spellings: &Spellings) -> bool {
    let (Expr::Cast(Cast {
        expr: operand,
        field,
    })
    | Expr::TryCast(TryCast {
        expr: operand,
        field,
    })) = expr
    else {
        return false;
    };
    let text = spellings
        .text(operand)
        .filter(|_| field.data_type().is_decimal());
    text.map(|text| **operand = lit(text)).is_some()
}
