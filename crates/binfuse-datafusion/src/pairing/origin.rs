//! Follows a list back to the `array_agg` that gathered it.

use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr::AggregateFunctionParams;
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan};

/// One `array_agg`, and the node that computes it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Gathered<'a> {
    pub node: &'a Aggregate,
    pub call: &'a AggregateFunctionParams,
}

impl<'a> Gathered<'a> {
    pub(super) fn of(node: &'a Aggregate, expr: &'a Expr) -> Option<Self> {
        match expr {
            Expr::Alias(alias) => Self::of(node, &alias.expr),
            Expr::AggregateFunction(call) if call.func.name() == "array_agg" => Some(Self {
                node,
                call: &call.params,
            }),
            _ => None,
        }
    }

    pub(super) fn item(&self) -> &'a Expr {
        &self.call.args[0]
    }

    pub(super) fn is_ordered(&self) -> bool {
        !self.call.order_by.is_empty()
    }

    pub(super) fn reads_the_table_of(&self, other: &Aggregate) -> bool {
        self.node.input == other.input && self.node.group_expr == other.group_expr
    }

    /// Whether both lists have one item for each of the same rows.
    pub(super) fn has_the_rows_of(&self, other: &Self) -> Result<bool> {
        let keeps_the_same = self.call.filter == other.call.filter
            && self.call.null_treatment == other.call.null_treatment
            && !(self.call.distinct || other.call.distinct);
        Ok(keeps_the_same
            && self.reads_the_table_of(other.node)
            && (std::ptr::eq(self.node, other.node) || !may_vary(&self.node.input)?))
    }
}

/// Whether two runs of a plan could give different rows.
fn may_vary(plan: &LogicalPlan) -> Result<bool> {
    plan.exists(|node| match node {
        LogicalPlan::Limit(limit) => Ok(!limit
            .input
            .exists(|below| Ok(matches!(below, LogicalPlan::Sort(_))))?),
        _ => Ok(node.expressions().iter().any(Expr::is_volatile)),
    })
}

/// Where a list comes from.
#[derive(Clone, Copy)]
pub(super) enum Origin<'a> {
    Gathered(Gathered<'a>),
    /// It is computed from a list that was gathered in no order.
    Unordered,
    /// It has the order that the user gave it.
    Given,
}

impl<'a> Origin<'a> {
    /// The origin of an expression of `node`.
    pub(super) fn of(expr: &'a Expr, node: &'a LogicalPlan) -> Result<Self> {
        match expr {
            Expr::Alias(alias) => Self::of(&alias.expr, node),
            Expr::Cast(cast) => Self::of(&cast.expr, node),
            Expr::ScalarSubquery(subquery) => Self::of_column(&subquery.subquery, 0),
            Expr::Column(column) => {
                let holds = |input: &'a LogicalPlan| {
                    Some((input, input.schema().maybe_index_of_column(column)?))
                };
                match node.inputs().into_iter().find_map(holds) {
                    Some((input, position)) => Self::of_column(input, position),
                    None => Ok(Self::Given),
                }
            }
            Expr::ScalarFunction(call) if call.func.name() == "array_sort" => Ok(Self::Given),
            _ => {
                let mut parts = Vec::new();
                expr.apply_children(|part| {
                    parts.push(Self::of(part, node)?);
                    Ok(TreeNodeRecursion::Continue)
                })?;
                Ok(Self::computed_from(parts))
            }
        }
    }

    fn of_column(plan: &'a LogicalPlan, position: usize) -> Result<Self> {
        match plan {
            LogicalPlan::Projection(projection) => Self::of(&projection.expr[position], plan),
            LogicalPlan::SubqueryAlias(alias) => Self::of_column(&alias.input, position),
            LogicalPlan::Union(union) => {
                let branches = union
                    .inputs
                    .iter()
                    .map(|input| Self::of_column(input, position));
                Ok(Self::computed_from(branches.collect::<Result<_>>()?))
            }
            LogicalPlan::Aggregate(node) if position >= node.group_expr_len()? => {
                let expr = &node.aggr_expr[position - node.group_expr_len()?];
                Ok(Gathered::of(node, expr).map_or(Self::Given, Self::Gathered))
            }
            _ => {
                let column = plan.schema().qualified_field(position).into();
                let holds = |input: &'a LogicalPlan| {
                    Some((input, input.schema().maybe_index_of_column(&column)?))
                };
                match plan.inputs().into_iter().find_map(holds) {
                    Some((input, position)) => Self::of_column(input, position),
                    None => Ok(Self::Given),
                }
            }
        }
    }

    fn computed_from(parts: Vec<Self>) -> Self {
        match parts.iter().any(Self::has_no_order) {
            true => Self::Unordered,
            false => Self::Given,
        }
    }

    pub(super) fn has_no_order(&self) -> bool {
        match self {
            Self::Gathered(list) => !list.is_ordered(),
            Self::Unordered => true,
            Self::Given => false,
        }
    }
}
