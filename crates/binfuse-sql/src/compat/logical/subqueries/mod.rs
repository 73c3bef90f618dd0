//! DataFusion turns subqueries into joins that lose SQL's meaning: `IN` is never null, so `NOT IN`
//! keeps rows that it should not; an aggregate of no rows has no row; a condition is pulled through
//! windows and outer joins; and a column is taken for its namesake in the other query.
//!
//! Here they become joins before its rules see them, or are refused:
//!
//! ```text
//! WHERE x NOT IN (SELECT y FROM u WHERE u.k = t.k)
//!
//! Filter: NOT __subquery_2.mark
//!   LeftMark Join: t.k = __subquery_2.__key AND (t.x IS NULL OR __subquery_2.__value IS NULL)
//!     LeftAnti Join: t.k = __subquery_1.__key AND t.x = __subquery_1.__value
//! ```

mod correlation;
mod joins;

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::alias::AliasGenerator;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, JoinType, Result, not_impl_err};
use datafusion::logical_expr::expr::SetQuantifier;
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{
    ColumnarValue, Expr, Filter, LogicalPlan, LogicalPlanBuilder, Operator, Projection,
    ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Subquery, Volatility,
    lit, when,
};

use super::rewrite::{has_expression, map_keeping_names, rewrite_nodes};
use correlation::{Correlation, is_correlated};
use joins::{Outer, Test, has_one_row};

pub fn to_joins(plan: LogicalPlan) -> Result<LogicalPlan> {
    let names = &AliasGenerator::new();
    rewrite_nodes(plan, |node| {
        if let LogicalPlan::Join(join) = &node {
            check_lateral(&join.right, names)?;
        }
        if !has_expression(&node, is_subquery)? {
            return Ok(Transformed::no(node));
        }
        let schema = node.schema().clone();
        let node = match node {
            LogicalPlan::Filter(filter) => in_filter(filter, names)?,
            LogicalPlan::Join(mut join) if join.join_type == JoinType::Inner => {
                let condition = join.filter.take().unwrap_or(lit(true));
                in_filter(
                    Filter::try_new(condition, Arc::new(LogicalPlan::Join(join)))?,
                    names,
                )?
            }
            other => in_expressions(other, names)?,
        };
        Ok(Transformed::yes(
            match node.schema().fields().len() == schema.fields().len() {
                true => node,
                false => {
                    LogicalPlan::Projection(Projection::new_from_schema(Arc::new(node), schema))
                }
            },
        ))
    })
}

fn subquery_of(expr: &Expr) -> Option<&Subquery> {
    match expr {
        Expr::ScalarSubquery(subquery) => Some(subquery),
        Expr::Exists(test) => Some(&test.subquery),
        Expr::InSubquery(test) => Some(&test.subquery),
        Expr::SetComparison(test) => Some(&test.subquery),
        _ => None,
    }
}

fn is_subquery(expr: &Expr) -> bool {
    subquery_of(expr).is_some()
}

fn has_subquery(expr: &Expr) -> bool {
    expr.exists(|part| Ok(is_subquery(part))).unwrap_or(true)
}

/// The test that an expression is, and whether it is that test or its negation.
fn as_test(expr: &Expr) -> Option<(Test, bool)> {
    let (comparison, holds) = match expr {
        Expr::Not(inner) => return as_test(inner).map(|(test, holds)| (test, !holds)),
        Expr::Exists(test) => (None, !test.negated),
        Expr::InSubquery(test) => (Some(((*test.expr).clone(), Operator::Eq)), !test.negated),
        Expr::SetComparison(test) => match test.quantifier {
            SetQuantifier::Any => (Some(((*test.expr).clone(), test.op)), true),
            SetQuantifier::All => (Some(((*test.expr).clone(), test.op.negate()?)), false),
        },
        _ => return None,
    };
    let subquery = subquery_of(expr)?.subquery.clone();
    Some((
        Test {
            subquery,
            comparison,
        },
        holds,
    ))
}

/// The other conditions go below the joins, where they turn cross joins into inner ones.
fn in_filter(filter: Filter, names: &AliasGenerator) -> Result<LogicalPlan> {
    let needs_join = |condition: &Expr| {
        let is_joined = |part: &Expr| match part {
            Expr::ScalarSubquery(subquery) => is_correlated(&subquery.subquery),
            _ => is_subquery(part),
        };
        condition.exists(|part| Ok(is_joined(part))).unwrap_or(true)
    };
    let (joined, plain): (Vec<_>, Vec<_>) = split_conjunction_owned(filter.predicate)
        .into_iter()
        .partition(needs_join);
    let mut outer = Outer {
        plan: Arc::unwrap_or_clone(filter.input),
        names,
    };
    let plain = plain
        .into_iter()
        .map(|condition| replace_all(condition, &mut outer));
    let plain = plain.collect::<Result<_>>()?;
    outer.plan = filtered(outer.plan, plain)?;
    let mut remaining = Vec::new();
    for condition in joined {
        match as_test(&condition) {
            Some((mut test, holds)) => {
                if let Some((x, _)) = &mut test.comparison {
                    *x = replace_all(std::mem::take(x), &mut outer)?;
                }
                remaining.extend(outer.keep_where(&test, holds)?);
            }
            None => remaining.push(replace_in_condition(condition, &mut outer)?),
        }
    }
    filtered(outer.plan, remaining)
}

fn filtered(plan: LogicalPlan, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    match conjunction(conditions) {
        Some(condition) => Filter::try_new(condition, Arc::new(plan)).map(LogicalPlan::Filter),
        None => Ok(plan),
    }
}

/// Under a filter's ANDs and ORs, a null does what false does.
fn replace_in_condition(condition: Expr, outer: &mut Outer) -> Result<Expr> {
    match (as_test(&condition), condition) {
        (Some((test, true)), _) if !test.comparison.iter().any(|(x, _)| has_subquery(x)) => {
            outer.value_of(&test, false)
        }
        (_, Expr::BinaryExpr(mut binary)) if matches!(binary.op, Operator::And | Operator::Or) => {
            *binary.left = replace_in_condition(*binary.left, outer)?;
            *binary.right = replace_in_condition(*binary.right, outer)?;
            Ok(Expr::BinaryExpr(binary))
        }
        (_, other) => replace_all(other, outer),
    }
}

fn replace_all(expr: Expr, outer: &mut Outer) -> Result<Expr> {
    Ok(expr.transform_up(|part| replace(part, outer))?.data)
}

fn replace(expr: Expr, outer: &mut Outer) -> Result<Transformed<Expr>> {
    if let Expr::ScalarSubquery(subquery) = expr {
        return scalar(subquery, outer).map(Transformed::yes);
    }
    let Some((test, holds)) = as_test(&expr) else {
        return Ok(Transformed::no(expr));
    };
    let value = outer.value_of(&test, true)?;
    Ok(Transformed::yes(if holds { value } else { !value }))
}

fn scalar(mut subquery: Subquery, outer: &mut Outer) -> Result<Expr> {
    let plan = &subquery.subquery;
    if let Some(mut row) = outer.join_aggregate(plan)? {
        let value = row.columns.swap_remove(0);
        return if row.is_present == lit(true) {
            Ok(value)
        } else {
            when(row.is_present, value).end()
        };
    }
    // DataFusion joins or refuses what is left, once it is known to be safe to.
    Correlation::new(outer.names, true).pull_out((**plan).clone())?;
    // It also takes the subquery to be as nullable as its column, even if it has no rows.
    let (table, column) = plan.schema().qualified_field(0);
    let is_filtered = || plan.exists(|node| Ok(matches!(node, LogicalPlan::Filter(_))));
    if !column.is_nullable() && !is_correlated(plan) && (!has_one_row(plan) || is_filtered()?) {
        let nullable = function()
            .call(vec![Column::from((table, column)).into()])
            .alias(column.name());
        subquery.subquery = Arc::new(
            LogicalPlanBuilder::from(plan.clone())
                .project([nullable])?
                .build()?,
        );
    }
    Ok(Expr::ScalarSubquery(subquery))
}

/// Joins each subquery to the input whose columns it reads.
fn in_expressions(node: LogicalPlan, names: &AliasGenerator) -> Result<LogicalPlan> {
    let mut inputs = Vec::from_iter(node.inputs().into_iter().map(|plan| Outer {
        plan: plan.clone(),
        names,
    }));
    let replace_part = |part: Expr, inputs: &mut [Outer]| {
        let Some(subquery) = subquery_of(&part) else {
            return Ok(Transformed::no(part));
        };
        let mut read = Vec::from_iter(part.column_refs().into_iter().cloned());
        for reference in subquery.subquery.all_out_ref_exprs() {
            if let Expr::OuterReferenceColumn(_, column) = reference {
                read.push(column);
            }
        }
        let is_only = inputs.len() == 1;
        let has_all = |input: &&mut Outer| {
            is_only
                || read
                    .iter()
                    .all(|column| input.plan.schema().has_column(column))
        };
        match inputs.iter_mut().find(has_all) {
            Some(input) => replace(part, input),
            None => {
                not_impl_err!("a subquery in VALUES, or one that reads both sides of an outer join")
            }
        }
    };
    let node = map_keeping_names(node, |expr| {
        expr.transform_up(|part| replace_part(part, &mut inputs))
    })?
    .data;
    let mut inputs = inputs.into_iter();
    let node =
        node.map_children(|old| Ok(Transformed::yes(inputs.next().map_or(old, |new| new.plan))))?;
    node.data.recompute_schema()
}

/// DataFusion joins a `LATERAL` subquery, which is refused here if it would do so wrongly.
fn check_lateral(plan: &LogicalPlan, names: &AliasGenerator) -> Result<()> {
    match plan {
        LogicalPlan::SubqueryAlias(alias) => check_lateral(&alias.input, names),
        LogicalPlan::Subquery(lateral) => {
            let (mut plan, mut correlation) = (&*lateral.subquery, Correlation::new(names, true));
            while has_one_row(plan) {
                match plan {
                    LogicalPlan::Aggregate(node) => {
                        return correlation.group_by_keys(node.clone()).map(drop);
                    }
                    _ => plan = plan.inputs()[0],
                }
            }
            correlation.pull_out(plan.clone()).map(drop)
        }
        _ => Ok(()),
    }
}

/// Its argument, as a column that may be null. It is volatile so that it is never folded away.
pub fn function() -> ScalarUDF {
    Nullable(Signature::any(1, Volatility::Volatile)).into()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Nullable(Signature);

impl ScalarUDFImpl for Nullable {
    fn name(&self) -> &str {
        "as_nullable"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(types[0].clone())
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(Arc::new(
            args.arg_fields[0].as_ref().clone().with_nullable(true),
        ))
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(call.args.swap_remove(0))
    }
}
