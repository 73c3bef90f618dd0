//! Joins subqueries to the rows that they are asked of.

use std::sync::Arc;

use datafusion::common::alias::AliasGenerator;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, JoinType, Result, ScalarValue, not_impl_err};
use datafusion::functions_aggregate::expr_fn::bool_or;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{
    Aggregate, Distinct, Expr, ExprSchemable, FetchType, LogicalPlan, LogicalPlanBuilder, Operator,
    SkipType, binary_expr, lit, scalar_subquery, when,
};

use super::correlation::{Correlation, is_correlated, refuse};

const VALUE: &str = "__value";

/// Whether a subquery has a row, or one whose value compares so with `x`. It is never negated.
pub(super) struct Test {
    pub subquery: Arc<LogicalPlan>,
    pub comparison: Option<(Expr, Operator)>,
}

/// The one row of an aggregate without `GROUP BY`, as expressions of the outer rows.
pub(super) struct Row {
    pub columns: Vec<Expr>,
    /// What `HAVING` says of it.
    pub is_present: Expr,
}

/// The outer rows, and all that has been joined to them so far.
pub(super) struct Outer<'a> {
    pub plan: LogicalPlan,
    pub names: &'a AliasGenerator,
}

impl Outer<'_> {
    /// The test's value. Where null means no more than false, the two need not be told apart.
    pub(super) fn value_of(&mut self, test: &Test, needs_null: bool) -> Result<Expr> {
        if let Some(row) = self.join_aggregate(&test.subquery)? {
            return match (&test.comparison, row.columns.into_iter().next()) {
                (Some((x, op)), Some(value)) => {
                    Ok(row.is_present.and(binary_expr(x.clone(), *op, value)))
                }
                _ => Ok(row.is_present),
            };
        }
        if test.comparison.is_none() && !is_correlated(&test.subquery) {
            let first = LogicalPlanBuilder::from(test.subquery.clone()).limit(0, Some(1))?;
            return Ok(any_row(first.build()?, lit(true))?.is_not_null());
        }
        let matches = self.join_matches(test, JoinType::LeftMark)?;
        Ok(match self.is_unknown(test, needs_null)? {
            Some(is_unknown) => matches.or(is_unknown.and(lit(ScalarValue::Boolean(None)))),
            None => matches,
        })
    }

    /// Keeps the rows for which the test is true, or else those for which it is false.
    pub(super) fn keep_where(&mut self, test: &Test, holds: bool) -> Result<Option<Expr>> {
        let is_correlated = is_correlated(&test.subquery);
        if (is_correlated && has_one_row(&test.subquery))
            || (!is_correlated && test.comparison.is_none())
        {
            let value = self.value_of(test, !holds)?;
            return Ok(Some(if holds { value } else { !value }));
        }
        self.join_matches(
            test,
            if holds {
                JoinType::LeftSemi
            } else {
                JoinType::LeftAnti
            },
        )?;
        Ok(self.is_unknown(test, !holds)?.map(|is_unknown| !is_unknown))
    }

    /// Whether some comparison of the test is null. `None` if none can be, or it does not matter.
    fn is_unknown(&mut self, test: &Test, matters: bool) -> Result<Option<Expr>> {
        let Some((x, _)) = test.comparison.as_ref().filter(|_| matters) else {
            return Ok(None);
        };
        let values = test.subquery.schema();
        if !x.nullable(self.plan.schema())? && !values.field(0).is_nullable() {
            return Ok(None);
        }
        if is_correlated(&test.subquery) {
            let is_null = |value: Expr| Some(x.clone().is_null().or(value.is_null()));
            return self
                .join_rows(&test.subquery, true, JoinType::LeftMark, is_null)
                .map(Some);
        }
        // This is null if there are no rows, and then the test is false even for a null.
        let value = Expr::from(Column::from(values.qualified_field(0)));
        let has_null = any_row((*test.subquery).clone(), value.is_null())?;
        let is_unknown = when(x.clone().is_null(), has_null.clone().is_not_null());
        is_unknown.clone().otherwise(has_null.is_true()).map(Some)
    }

    fn join_matches(&mut self, test: &Test, kind: JoinType) -> Result<Expr> {
        let comparison = |value| (test.comparison.clone()).map(|(x, op)| binary_expr(x, op, value));
        self.join_rows(&test.subquery, test.comparison.is_some(), kind, comparison)
    }

    /// Joins the subquery's rows whose value meets a condition, and gives the join's mark.
    fn join_rows(
        &mut self,
        subquery: &LogicalPlan,
        has_value: bool,
        kind: JoinType,
        condition: impl Fn(Expr) -> Option<Expr>,
    ) -> Result<Expr> {
        let mut correlation = Correlation::new(self.names, false);
        let rows = if has_value {
            subquery
        } else {
            rows_of(subquery)
        };
        let rows = correlation.pull_out(rows.clone())?;
        let value = match has_value {
            true => Column::from(rows.schema().qualified_field(0)).into(),
            false => lit(true),
        };
        let alias = self.names.next("__subquery");
        let condition = condition(Column::new(Some(alias.as_str()), VALUE).into());
        self.join(
            rows,
            vec![value.alias(VALUE)],
            correlation,
            &alias,
            kind,
            condition,
        )?;
        Ok(Column::new(Some(alias), "mark").into())
    }

    /// Joins a correlated aggregate without `GROUP BY`. `None` for any other subquery.
    pub(super) fn join_aggregate(&mut self, subquery: &LogicalPlan) -> Result<Option<Row>> {
        match is_correlated(subquery) && has_one_row(subquery) {
            true => self.row_of(subquery).map(Some),
            false => Ok(None),
        }
    }

    fn row_of(&mut self, plan: &LogicalPlan) -> Result<Row> {
        if let LogicalPlan::Aggregate(node) = plan {
            return self.join_totals(node);
        }
        let input = plan.inputs()[0];
        let mut row = self.row_of(input)?;
        let inline = |expr: &Expr| {
            let inline_part = |part: Expr| match part {
                Expr::Column(column) => Ok(Transformed::yes(
                    row.columns[input.schema().index_of_column(&column)?].clone(),
                )),
                other => Ok(self.as_own_column(other)),
            };
            expr.clone().unalias().transform_up(inline_part).data()
        };
        match plan {
            LogicalPlan::Projection(node) => {
                row.columns = node.expr.iter().map(inline).collect::<Result<_>>()?
            }
            LogicalPlan::Filter(node) => {
                row.is_present = row
                    .is_present
                    .clone()
                    .and(inline(&node.predicate)?.is_true())
            }
            _ => {}
        }
        Ok(row)
    }

    /// An outer row that meets no group gets what each aggregate gives for no rows.
    fn join_totals(&mut self, node: &Aggregate) -> Result<Row> {
        if node.aggr_expr.iter().any(Expr::contains_outer) {
            return refuse("within an aggregate");
        }
        let mut correlation = Correlation::new(self.names, true);
        let totals = correlation.group_by_keys(node.clone())?;
        let alias = self.names.next("__subquery");
        let (mut own, mut columns) = (Vec::new(), Vec::new());
        for ((number, call), field) in node.aggr_expr.iter().enumerate().zip(node.schema.iter()) {
            let name = format!("{VALUE}_{number}");
            own.push(Expr::from(Column::from(field)).alias(&name));
            let total = Expr::from(Column::new(Some(alias.as_str()), name));
            let Expr::AggregateFunction(call) = call.clone().unalias_nested().data else {
                return not_impl_err!("{call} in a correlated subquery");
            };
            // An aggregate that is not null for no rows, as a count is not, is never null.
            columns.push(match call.func.default_value(field.1.data_type())? {
                none if none.is_null() => total,
                zero => when(total.clone().is_null(), lit(zero)).otherwise(total)?,
            });
        }
        self.join(totals, own, correlation, &alias, JoinType::Left, None)?;
        Ok(Row {
            columns,
            is_present: lit(true),
        })
    }

    fn join(
        &mut self,
        inner: LogicalPlan,
        mut columns: Vec<Expr>,
        correlation: Correlation,
        alias: &str,
        kind: JoinType,
        condition: Option<Expr>,
    ) -> Result<()> {
        columns.extend(correlation.keys_in(&inner));
        let inner = LogicalPlanBuilder::from(inner)
            .project(columns)?
            .alias(alias)?
            .build()?;
        let resolve = |part: Expr| match part {
            Expr::Column(key) => Ok(Transformed::yes(Column::new(Some(alias), key.name).into())),
            other => Ok(self.as_own_column(other)),
        };
        let conditions = correlation
            .conditions
            .into_iter()
            .map(|condition| condition.transform_up(resolve).data());
        let conditions = condition
            .map(Ok)
            .into_iter()
            .chain(conditions)
            .collect::<Result<Vec<_>>>()?;
        let condition = conjunction(conditions).unwrap_or(lit(true));
        let outer = LogicalPlanBuilder::from(std::mem::take(&mut self.plan));
        self.plan = outer.join_on(inner, kind, [condition])?.build()?;
        Ok(())
    }

    /// A subquery's reference to these rows, as their column. One to a query further out stays.
    fn as_own_column(&self, expr: Expr) -> Transformed<Expr> {
        match expr {
            Expr::OuterReferenceColumn(_, column) if self.plan.schema().has_column(&column) => {
                Transformed::yes(column.into())
            }
            other => Transformed::no(other),
        }
    }
}

/// Whether a condition holds on any row of a plan, and null if that has none.
fn any_row(plan: LogicalPlan, condition: Expr) -> Result<Expr> {
    let any = LogicalPlanBuilder::from(plan).aggregate(Vec::<Expr>::new(), [bool_or(condition)])?;
    Ok(scalar_subquery(Arc::new(any.build()?)))
}

/// Whether a plan is the row of an aggregate without `GROUP BY`, unless `HAVING` drops that.
pub(super) fn has_one_row(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Aggregate(node) => node.group_expr.is_empty(),
        LogicalPlan::Filter(_) => has_one_row(plan.inputs()[0]),
        _ => keeps_some_row(plan) && has_one_row(plan.inputs()[0]),
    }
}

/// A plan that has a row just when this one does.
fn rows_of(plan: &LogicalPlan) -> &LogicalPlan {
    match keeps_some_row(plan) {
        true => rows_of(plan.inputs()[0]),
        false => plan,
    }
}

fn keeps_some_row(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(_)
        | LogicalPlan::SubqueryAlias(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Distinct(Distinct::All(_)) => true,
        LogicalPlan::Limit(limit) => {
            matches!(limit.get_skip_type(), Ok(SkipType::Literal(0)))
                && matches!(
                    limit.get_fetch_type(),
                    Ok(FetchType::Literal(None | Some(1..)))
                )
        }
        _ => false,
    }
}
