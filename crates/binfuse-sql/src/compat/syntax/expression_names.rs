//! DataFusion names an expression without its casts and parentheses, and then refuses two that
//! differ only in those, such as `sum(x * 2)` and `sum(x::BIGINT * 2)`, as one name used twice. It
//! lets `GROUP BY x, x::BIGINT` pass, and its rules then take one key for the other.
//!
//! Such a statement is planned again, with a mark around each that shows in the name.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::common::{DFSchema, DataFusionError, Result, SchemaError};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::utils::grouping_set_to_exprlist;
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility,
};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, Value, VisitorMut};

use crate::compat::logical::rewrite::rewrite_expressions;

const MARK: &str = "binfuse named";

pub fn has_clash(planned: &Result<LogicalPlan>) -> bool {
    planned.as_ref().map_or_else(is_clash, has_namesake_keys)
}

fn has_namesake_keys(plan: &LogicalPlan) -> bool {
    let search = plan.apply_with_subqueries(|node| {
        if let LogicalPlan::Aggregate(aggregate) = node {
            let keys = grouping_set_to_exprlist(&aggregate.group_expr)?;
            let names = keys.iter().map(|key| key.schema_name().to_string());
            if HashSet::<String>::from_iter(names).len() < keys.len() {
                return Ok(TreeNodeRecursion::Stop);
            }
        }
        Ok(TreeNodeRecursion::Continue)
    });
    matches!(search, Ok(TreeNodeRecursion::Stop))
}

fn is_clash(error: &DataFusionError) -> bool {
    match error.find_root() {
        DataFusionError::SchemaError(error, _) => matches!(
            **error,
            SchemaError::DuplicateUnqualifiedField { .. }
                | SchemaError::DuplicateQualifiedField { .. }
        ),
        other => other.message().contains("require unique expression names"),
    }
}

/// Marks the statement, and gives the planner that reads the marks.
pub fn mark(statement: &mut Statement) -> Arc<dyn ExprPlanner> {
    let _ = binfuse_datafusion::sql::visit(statement, &mut Marks);
    Arc::new(Marks)
}

/// Takes the marks out of a plan, whose columns keep the names that they gave.
pub fn unmark(plan: LogicalPlan) -> Result<LogicalPlan> {
    let is_mark =
        |expr: &Expr| matches!(expr, Expr::ScalarFunction(call) if call.func.inner().is::<Named>());
    rewrite_expressions(plan, is_mark, |expr, _| {
        Ok(match expr {
            Expr::ScalarFunction(mut call) => Transformed::yes(call.args.swap_remove(0)),
            other => Transformed::no(other),
        })
    })
}

#[derive(Debug)]
struct Marks;

fn put_mark(expr: &mut ast::Expr) {
    let null = || ast::Expr::value(Value::Null);
    let left = Box::new(std::mem::replace(expr, null()));
    let op = BinaryOperator::Custom(MARK.to_owned());
    *expr = ast::Expr::BinaryOp {
        left,
        op,
        right: Box::new(null()),
    };
}

impl VisitorMut for Marks {
    type Break = ();

    fn post_visit_expr(&mut self, expr: &mut ast::Expr) -> ControlFlow<()> {
        match expr {
            ast::Expr::Cast { .. } => put_mark(expr),
            ast::Expr::BinaryOp { left, right, .. } => {
                let operands = [left, right].into_iter();
                (operands.filter(|operand| matches!(***operand, ast::Expr::Nested(_))))
                    .for_each(|operand| put_mark(operand));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

impl ExprPlanner for Marks {
    fn plan_binary_op(
        &self,
        expr: RawBinaryExpr,
        _: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        Ok(match &expr.op {
            BinaryOperator::Custom(op) if op == MARK => PlannerResult::Planned(match expr.left {
                hidden @ (Expr::Cast(_) | Expr::TryCast(_) | Expr::BinaryExpr(_)) => {
                    ScalarUDF::from(Named(Signature::any(1, Volatility::Immutable)))
                        .call(vec![hidden])
                }
                other => other,
            }),
            _ => PlannerResult::Original(expr),
        })
    }
}

/// Its argument, under a name that shows it.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Named(Signature);

impl ScalarUDFImpl for Named {
    fn name(&self) -> &str {
        "named"
    }

    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        let name = args[0].schema_name();
        Ok(match &args[0] {
            Expr::Cast(cast) => format!("CAST({name} AS {})", cast.field.data_type()),
            Expr::TryCast(cast) => format!("TRY_CAST({name} AS {})", cast.field.data_type()),
            _ => format!("({name})"),
        })
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(types[0].clone())
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(args.arg_fields[0].clone())
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(call.args.swap_remove(0))
    }
}
