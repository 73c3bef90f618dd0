//! Takes the conditions on the outer query out of a subquery, so that they can join the two.
//!
//! Only the nodes that a condition is known to pass unchanged are allowed above it.

use std::sync::Arc;

use datafusion::common::alias::AliasGenerator;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, JoinType, Result, not_impl_err};
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{
    Aggregate, BinaryExpr, Distinct, Expr, Filter, Join, LogicalPlan, Operator, Projection,
};

/// The conditions that have been taken out. They read the subquery through its keys, which are
/// extra columns with names of their own.
pub(super) struct Correlation<'a> {
    names: &'a AliasGenerator,
    pub conditions: Vec<Expr>,
    pub keys: Vec<String>,
    /// Whether each condition is `key = outer value`, so that an outer row meets one group of keys.
    is_by_equality: bool,
    /// Otherwise a `DISTINCT` may keep a row once for each of its keys.
    counts_rows: bool,
}

pub(super) fn is_correlated(plan: &LogicalPlan) -> bool {
    !plan.all_out_ref_exprs().is_empty()
}

pub(super) fn refuse<T>(what: &str) -> Result<T> {
    not_impl_err!("a subquery cannot refer to the outer query {what}; write it as a join")
}

impl<'a> Correlation<'a> {
    pub(super) fn new(names: &'a AliasGenerator, counts_rows: bool) -> Self {
        Self {
            names,
            conditions: Vec::new(),
            keys: Vec::new(),
            is_by_equality: true,
            counts_rows,
        }
    }

    /// The plan without its conditions on the outer query, and with their keys.
    pub(super) fn pull_out(&mut self, plan: LogicalPlan) -> Result<LogicalPlan> {
        if !is_correlated(&plan) {
            return Ok(plan);
        }
        let plan = match plan {
            LogicalPlan::Filter(filter) => return self.pull_out_of_filter(filter),
            LogicalPlan::Join(mut join)
                if join.join_type == JoinType::Inner
                    && join.filter.as_ref().is_some_and(Expr::contains_outer) =>
            {
                let condition = join.filter.take().unwrap_or_default();
                return self.pull_out_of_filter(Filter::try_new(
                    condition,
                    Arc::new(LogicalPlan::Join(join)),
                )?);
            }
            _ if plan.contains_outer_reference() => {
                return refuse("outside its WHERE, or from two levels down");
            }
            LogicalPlan::Sort(sort) if sort.fetch.is_none() => {
                return self.pull_out(Arc::unwrap_or_clone(sort.input));
            }
            LogicalPlan::Join(ref join) if !keeps_correlated_side(join) => {
                return refuse("on the optional side of an outer join");
            }
            LogicalPlan::Aggregate(node) if !has_plain_groups(&node) => {
                return refuse("below an inner aggregate without GROUP BY, or with grouping sets");
            }
            LogicalPlan::Aggregate(node) => return self.group_by_keys(node),
            LogicalPlan::Projection(_)
            | LogicalPlan::SubqueryAlias(_)
            | LogicalPlan::Distinct(Distinct::All(_))
            | LogicalPlan::Join(_) => plan,
            _ => return refuse("below a window, LIMIT, UNION, DISTINCT ON or unnest"),
        };
        let mut plan = plan
            .map_children(|input| self.pull_out(input).map(Transformed::yes))?
            .data;
        match &mut plan {
            LogicalPlan::Projection(projection) => {
                projection.expr.extend(self.keys_in(&projection.input))
            }
            LogicalPlan::Distinct(_) if self.counts_rows => self.require_equality()?,
            _ => {}
        }
        plan.recompute_schema()
    }

    /// The aggregate, for each value of the keys.
    pub(super) fn group_by_keys(&mut self, mut node: Aggregate) -> Result<LogicalPlan> {
        self.counts_rows |= !node.aggr_expr.is_empty();
        let input = self.pull_out(Arc::unwrap_or_clone(node.input))?;
        if self.counts_rows {
            self.require_equality()?;
        }
        node.group_expr.extend(self.keys_in(&input));
        Aggregate::try_new(Arc::new(input), node.group_expr, node.aggr_expr)
            .map(LogicalPlan::Aggregate)
    }

    fn require_equality(&self) -> Result<()> {
        match self.is_by_equality {
            true => Ok(()),
            false => refuse("below an aggregate, other than by an equality"),
        }
    }

    pub(super) fn keys_in(&self, plan: &LogicalPlan) -> Vec<Expr> {
        let columns = plan.schema().columns().into_iter();
        columns
            .filter(|column| self.keys.contains(&column.name))
            .map(Expr::from)
            .collect()
    }

    fn pull_out_of_filter(&mut self, filter: Filter) -> Result<LogicalPlan> {
        let mut input = self.pull_out(Arc::unwrap_or_clone(filter.input))?;
        let (outer, own): (Vec<_>, Vec<_>) = split_conjunction_owned(filter.predicate)
            .into_iter()
            .partition(Expr::contains_outer);
        if let Some(own) = conjunction(own) {
            input = LogicalPlan::Filter(Filter::try_new(own, Arc::new(input))?);
        }
        let mut columns = Vec::from_iter(input.schema().columns().into_iter().map(Expr::from));
        for condition in outer {
            let condition = self.through_keys(condition, &mut columns)?;
            self.conditions.push(condition);
        }
        Projection::try_new(columns, Arc::new(input)).map(LogicalPlan::Projection)
    }

    /// The condition, with a key in place of what it reads of the subquery.
    fn through_keys(&mut self, condition: Expr, columns: &mut Vec<Expr>) -> Result<Expr> {
        let is_inner = |side: &Expr| side.any_column_refs() && !side.contains_outer();
        if let Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (Operator::Eq | Operator::IsNotDistinctFrom),
            right,
        }) = &condition
        {
            for (inner, outer) in [(left, right), (right, left)] {
                if is_inner(inner) && !outer.any_column_refs() {
                    let key = self.key((**inner).clone(), columns);
                    return Ok(Expr::BinaryExpr(BinaryExpr::new(
                        outer.clone(),
                        *op,
                        Box::new(key),
                    )));
                }
            }
        }
        self.is_by_equality &= !condition.any_column_refs();
        let through_key = |part: Expr| {
            Ok(match part {
                Expr::Column(_) => Transformed::yes(self.key(part, columns)),
                _ => Transformed::no(part),
            })
        };
        condition.transform_up(through_key).data()
    }

    fn key(&mut self, value: Expr, columns: &mut Vec<Expr>) -> Expr {
        let name = self.names.next("__key");
        columns.push(value.alias(&name));
        self.keys.push(name.clone());
        Column::new_unqualified(name).into()
    }
}

fn has_plain_groups(node: &Aggregate) -> bool {
    !node.group_expr.is_empty() && !matches!(node.group_expr[0], Expr::GroupingSet(_))
}

fn keeps_correlated_side(join: &Join) -> bool {
    use JoinType::*;
    match join.join_type {
        Inner => true,
        Left | LeftSemi | LeftAnti | LeftMark => !is_correlated(&join.right),
        Right | RightSemi | RightAnti | RightMark => !is_correlated(&join.left),
        Full => false,
    }
}
