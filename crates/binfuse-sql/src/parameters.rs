//! Values for `$name` and `$1`. They enter a statement after it is parsed, and so are never SQL.

use std::collections::HashMap;
use std::ops::ControlFlow;

use binfuse::types::decoded;
use binfuse_datafusion::sql;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, DataFusionError, Result, ScalarValue, plan_datafusion_err};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, Operator, lit};
use datafusion::sql::parser::{self, CopyToSource};
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, ObjectName, ObjectNamePart, SelectItem, UnaryOperator, Value,
    ValueWithSpan, VisitorMut,
};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;

use crate::Statement;
use crate::compat::logical::decimal_literals;
use crate::compat::logical::operands::{compared, is_comparison, results};
use crate::compat::logical::rewrite::rewrite_expressions;
use crate::compat::syntax::tree::flow;

/// The parser takes a string wherever a value or a path can stand, but a placeholder only in
/// expressions. So a placeholder is parsed as a string that starts with this.
const MARK: char = '\0';

/// An operator that no SQL can spell, whose right operand is the name of a value.
const VALUE_OF: &str = "binfuse parameter";

/// The value of one parameter.
#[derive(Clone, Debug)]
pub enum Parameter {
    /// A value of a known type.
    Typed(ScalarValue),
    /// Text from a command line. One that spells a number, `true`, `false` or a list is that value,
    /// unless it is cast or meets text.
    Written(String),
}

/// Parameters by their names without the `$`, such as `day` or `1`.
#[derive(Clone, Debug, Default)]
pub struct Parameters(HashMap<String, Parameter>);

impl FromIterator<(String, Parameter)> for Parameters {
    fn from_iter<I: IntoIterator<Item = (String, Parameter)>>(parameters: I) -> Self {
        Self(HashMap::from_iter(parameters))
    }
}

/// The statement, with each placeholder as a marked string. Each `?` gets its number.
pub(crate) fn mark(statement: &Statement) -> Statement {
    let mut unnamed = 0;
    statement.map_tokens(|token| match token {
        Token::Placeholder(name) if name == "?" => {
            unnamed += 1;
            Token::SingleQuotedString(format!("{MARK}{unnamed}"))
        }
        Token::Placeholder(name) => Token::SingleQuotedString(format!("{MARK}{}", &name[1..])),
        other => other.clone(),
    })
}

/// The name of the parameter that an expression is.
pub(crate) fn name_of(expr: &ast::Expr) -> Option<&str> {
    match expr {
        ast::Expr::Value(ValueWithSpan {
            value: Value::SingleQuotedString(text),
            ..
        }) => text.strip_prefix(MARK),
        _ => None,
    }
}

/// SQL that holds marked strings, as it was written.
pub(crate) fn as_written(sql: &str) -> String {
    let mut pieces = sql.split("'\0");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |text, piece| {
        text + "$" + &piece.replacen('\'', "", 1)
    })
}

/// Names each column that holds a parameter as it was written. Two values may be equal, or long.
pub(crate) fn name_columns(select: &mut ast::Select) {
    for item in &mut select.projection {
        if let SelectItem::UnnamedExpr(expr) = item
            && ast::visit_expressions(expr, |part| {
                name_of(part).map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
            })
            .is_break()
        {
            let alias = ast::Ident::with_quote('"', as_written(&expr.to_string()));
            *item = SelectItem::ExprWithAlias {
                expr: expr.clone(),
                alias,
            };
        }
    }
}

impl Parameters {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Puts the values into a statement that was parsed with its placeholders marked.
    pub(crate) fn bind(&self, statement: &mut parser::Statement) -> Result<()> {
        let mut binder = Binder(self);
        let (paths, options) = match statement {
            parser::Statement::Explain(explain) => return self.bind(&mut explain.statement),
            parser::Statement::CopyTo(copy) => {
                if let CopyToSource::Relation(name) = &mut copy.source {
                    binder
                        .pre_visit_relation(name)
                        .break_value()
                        .map_or(Ok(()), Err)?;
                }
                (
                    std::slice::from_mut(&mut copy.target),
                    &mut copy.options[..],
                )
            }
            parser::Statement::CreateExternalTable(table) => {
                (&mut table.locations[..], &mut table.options[..])
            }
            _ => (&mut [][..], &mut [][..]),
        };
        let options = options.iter_mut().filter_map(|(_, value)| match value {
            Value::SingleQuotedString(text) => Some(text),
            _ => None,
        });
        paths
            .iter_mut()
            .chain(options)
            .try_for_each(|text| self.bind_text(text))?;
        sql::visit(statement, &mut binder)
            .break_value()
            .map_or(Ok(()), Err)
    }

    fn get(&self, name: &str) -> Result<&Parameter> {
        let missing = || plan_datafusion_err!("the parameter ${name} was given no value");
        self.0.get(name).ok_or_else(missing)
    }

    /// Where only text can stand, as in a path or an option.
    fn bind_text(&self, text: &mut String) -> Result<()> {
        if let Some(name) = text.strip_prefix(MARK) {
            *text = match self.get(name)? {
                Parameter::Written(text) => text.clone(),
                Parameter::Typed(value) if !value.is_null() => value.to_string(),
                Parameter::Typed(_) => {
                    return Err(plan_datafusion_err!(
                        "the parameter ${name} cannot be null here"
                    ));
                }
            };
        }
        Ok(())
    }

    fn expression(&self, name: &str) -> Result<ast::Expr> {
        let text = |text: &str| ast::Expr::value(Value::SingleQuotedString(text.to_owned()));
        let number = |digits: String| ast::Expr::value(Value::Number(digits, false));
        Ok(match self.get(name)? {
            Parameter::Written(written) => constant(written).unwrap_or_else(|| text(written)),
            Parameter::Typed(ScalarValue::Null) => ast::Expr::value(Value::Null),
            // These also serve where SQL takes only a literal, as in `SET` and window frames.
            Parameter::Typed(ScalarValue::Boolean(Some(flag))) => {
                ast::Expr::value(Value::Boolean(*flag))
            }
            Parameter::Typed(ScalarValue::Int64(Some(count @ 0..))) => number(count.to_string()),
            Parameter::Typed(value) => match value.try_as_str().flatten() {
                Some(value) => text(value),
                None => ast::Expr::Nested(Box::new(ast::Expr::BinaryOp {
                    left: Box::new(ast::Expr::value(Value::Null)),
                    op: BinaryOperator::Custom(VALUE_OF.to_owned()),
                    right: Box::new(text(name)),
                })),
            },
        })
    }

    /// Makes text again of each written number that meets text, so that `123` is not `'0123'`.
    pub(crate) fn settle(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let written = self.0.values().filter_map(|parameter| match parameter {
            Parameter::Written(text) if constant(text).is_some() => Some(text),
            _ => None,
        });
        let written = Vec::from_iter(written);
        if written.is_empty() {
            return Ok(plan);
        }
        let spells = |text: &str, value: &ScalarValue| {
            !value.is_null()
                && !value.data_type().is_string()
                && ScalarValue::try_from_string(text.to_owned(), &value.data_type())
                    .is_ok_and(|own| own == *value)
        };
        let is_candidate = |expr: &Expr| {
            is_comparison(expr)
                || matches!(
                    expr,
                    Expr::BinaryExpr(_) | Expr::Case(_) | Expr::ScalarFunction(_)
                )
        };
        rewrite_expressions(plan, is_candidate, |mut expr, schema| {
            let operands = match &mut expr {
                Expr::BinaryExpr(binary) if binary.op == Operator::StringConcat => {
                    vec![&mut *binary.left, &mut *binary.right]
                }
                other if is_comparison(other) => compared(other),
                other => results(other),
            };
            let is_text = |operand: &&mut Expr| {
                operand
                    .get_type(schema)
                    .is_ok_and(|own| decoded(&own).is_string())
            };
            if operands.iter().any(is_text) {
                for operand in operands {
                    let own = operand
                        .as_literal()
                        .and_then(|value| written.iter().find(|text| spells(text, value)));
                    *operand = own.map_or_else(|| std::mem::take(operand), |text| lit(*text));
                }
            }
            Ok(Transformed::yes(expr))
        })
    }
}

/// The number, boolean or list that text spells. A number with a leading zero is a code.
fn constant(text: &str) -> Option<ast::Expr> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, "0"));
    let is_number = [whole, fraction]
        .iter()
        .all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()))
        && (whole == "0" || !whole.starts_with('0'))
        && decimal_literals::decimal(text).is_some();
    if !is_number && !text.starts_with('[') && !matches!(text, "true" | "false") {
        return None;
    }
    // An integer past 64 bits would be read as a float.
    if is_number && !text.contains('.') && text.parse::<i64>().is_err() {
        return None;
    }
    let mut parser = Parser::new(&GenericDialect).try_with_sql(text).ok()?;
    let expr = parser.parse_expr().ok()?;
    (parser.peek_token() == Token::EOF && is_literal(&expr)).then_some(expr)
}

fn is_literal(expr: &ast::Expr) -> bool {
    match expr {
        ast::Expr::Value(literal) => !matches!(literal.value, Value::Placeholder(_)),
        ast::Expr::TypedString(_) => true,
        ast::Expr::UnaryOp {
            op: UnaryOperator::Minus,
            expr,
        } => is_literal(expr),
        ast::Expr::Array(list) => list.elem.iter().all(is_literal),
        _ => false,
    }
}

struct Binder<'a>(&'a Parameters);

impl VisitorMut for Binder<'_> {
    type Break = DataFusionError;

    fn pre_visit_select(&mut self, select: &mut ast::Select) -> ControlFlow<Self::Break> {
        name_columns(select);
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, table: &mut ObjectName) -> ControlFlow<Self::Break> {
        match &mut table.0[..] {
            [ObjectNamePart::Identifier(path)] => flow(self.0.bind_text(&mut path.value)),
            _ => ControlFlow::Continue(()),
        }
    }

    fn pre_visit_expr(&mut self, expr: &mut ast::Expr) -> ControlFlow<Self::Break> {
        // A cast reads written text itself, so that nothing is lost on the way through a number.
        if let ast::Expr::Cast {
            expr: operand,
            data_type,
            ..
        } = expr
            && let Some(Ok(Parameter::Written(text))) =
                name_of(operand).map(|name| self.0.get(name))
            && !matches!(data_type, ast::DataType::Array(_))
        {
            **operand = ast::Expr::value(Value::SingleQuotedString(text.clone()));
        }
        // The parser takes any string before `PRECEDING` or `FOLLOWING` for an interval.
        if let ast::Expr::Interval(interval) = expr
            && interval.leading_field.is_none()
            && let Some(Ok(count @ ast::Expr::Value(_))) =
                name_of(&interval.value).map(|name| self.0.expression(name))
            && matches!(&count, ast::Expr::Value(count) if matches!(count.value, Value::Number(..)))
        {
            *expr = count;
        }
        if let ast::Expr::TypedString(typed) = expr
            && let Value::SingleQuotedString(text) = &mut typed.value.value
        {
            return flow(self.0.bind_text(text));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut ast::Expr) -> ControlFlow<Self::Break> {
        match name_of(expr).map(|name| self.0.expression(name)) {
            Some(value) => flow(value.map(|value| *expr = value)),
            None => ControlFlow::Continue(()),
        }
    }
}

/// Gives the planner the values that SQL has no literal for.
impl ExprPlanner for Parameters {
    fn plan_binary_op(
        &self,
        expr: RawBinaryExpr,
        _: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        if matches!(&expr.op, BinaryOperator::Custom(op) if op == VALUE_OF)
            && let Some(name) = expr
                .right
                .as_literal()
                .and_then(ScalarValue::try_as_str)
                .flatten()
            && let Parameter::Typed(value) = self.get(name)?
        {
            return Ok(PlannerResult::Planned(lit(value.clone())));
        }
        Ok(PlannerResult::Original(expr))
    }
}
