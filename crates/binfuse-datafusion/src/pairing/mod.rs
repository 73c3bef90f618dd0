//! Keeps the lists that SQL gathers for one call paired.
//!
//! Each `array_agg` takes its rows as they come, which differs from one to the next. So those of
//! one table are all given one order:
//!
//! ```text
//! lookup(x, (SELECT array_agg(lo) FROM u), (SELECT array_agg(v) FROM u))
//! lookup(x, (SELECT array_agg(lo ORDER BY lo) FROM u), (SELECT array_agg(v ORDER BY lo) FROM u))
//! ```

mod origin;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::expr::Sort;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use crate::planner::{any_node, has_calls};
use crate::scalar::{Call, Kind};
use origin::{Gathered, Origin};

/// It goes before all other rules, which would make two readings of one table look different.
#[derive(Debug)]
pub(crate) struct PairLists;

impl OptimizerRule for PairLists {
    fn name(&self) -> &str {
        "binfuse_pair_lists"
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let is_aggregate = |node: &LogicalPlan| Ok(matches!(node, LogicalPlan::Aggregate(_)));
        if !any_node(&plan, is_aggregate)? || !any_node(&plan, has_calls)? {
            return Ok(Transformed::no(plan));
        }
        // The demands borrow from the copy, so it must see subqueries in place, as they are stored.
        let (original, mut demands) = (plan.clone(), Vec::new());
        collect_demands(&original, &mut demands)?;
        if demands
            .iter()
            .all(|demand| demand.list.call.order_by == demand.order)
        {
            return Ok(Transformed::no(plan));
        }
        // From the top, so that a node is compared before its input changes.
        plan.transform_down_with_subqueries(|node| match &node {
            LogicalPlan::Aggregate(aggregate) => {
                let aggregate = aggregate.clone();
                let names = NamePreserver::new(&node);
                node.map_expressions(|expr| {
                    let name = names.save(&expr);
                    Ok(put_in_order(expr, &aggregate, &demands)
                        .update_data(|expr| name.restore(expr)))
                })
            }
            _ => Ok(Transformed::no(node)),
        })
    }
}

/// The order that a call needs one of its lists in.
struct Demand<'a> {
    list: Gathered<'a>,
    order: Vec<Sort>,
}

fn collect_demands<'a>(node: &'a LogicalPlan, demands: &mut Vec<Demand<'a>>) -> Result<()> {
    for expr in expressions_of(node) {
        expr.apply(|part| {
            match part {
                Expr::ScalarSubquery(subquery) => collect_demands(&subquery.subquery, demands)?,
                Expr::Exists(test) => collect_demands(&test.subquery.subquery, demands)?,
                Expr::InSubquery(test) => collect_demands(&test.subquery.subquery, demands)?,
                Expr::SetComparison(test) => collect_demands(&test.subquery.subquery, demands)?,
                _ => {}
            }
            if let Some((call, args)) = Call::of(part) {
                for demand in demands_of(call.kind, args, node)? {
                    let conflicts = |other: &Demand| {
                        other.list == demand.list && other.order.first() != demand.order.first()
                    };
                    if demands.iter().any(conflicts) {
                        return refuse(call.kind, "two calls need one list in different orders");
                    }
                    demands.push(demand);
                }
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
    }
    (node.inputs().into_iter()).try_for_each(|input| collect_demands(input, demands))
}

/// `LogicalPlan::apply_expressions` lends them only for the call.
fn expressions_of(node: &LogicalPlan) -> Vec<&Expr> {
    match node {
        LogicalPlan::Projection(node) => node.expr.iter().collect(),
        LogicalPlan::Filter(node) => vec![&node.predicate],
        LogicalPlan::Window(node) => node.window_expr.iter().collect(),
        LogicalPlan::Aggregate(node) => node.group_expr.iter().chain(&node.aggr_expr).collect(),
        LogicalPlan::Sort(node) => node.expr.iter().map(|key| &key.expr).collect(),
        LogicalPlan::Values(node) => node.values.iter().flatten().collect(),
        LogicalPlan::Join(node) => {
            let keys = node.on.iter().flat_map(|(left, right)| [left, right]);
            keys.chain(&node.filter).collect()
        }
        LogicalPlan::Distinct(datafusion::logical_expr::Distinct::On(node)) => {
            node.on_expr.iter().chain(&node.select_expr).collect()
        }
        _ => Vec::new(),
    }
}

fn demands_of<'a>(kind: Kind, args: &'a [Expr], node: &'a LogicalPlan) -> Result<Vec<Demand<'a>>> {
    let is_given = |at: &usize| !args[*at].as_literal().is_some_and(ScalarValue::is_null);
    let positions = kind.lists(args.len()).into_iter().filter(is_given);
    let lists = positions.map(|at| Origin::of(&args[at], node));
    let lists = lists.collect::<Result<Vec<_>>>()?;
    let Some((edges, others)) = lists.split_first() else {
        return Ok(Vec::new());
    };
    let mut paired = Vec::new();
    for other in others {
        match (edges, other) {
            (Origin::Gathered(edges), Origin::Gathered(other))
                if other.has_the_rows_of(edges)? =>
            {
                paired.push(*other);
            }
            _ if other.has_no_order() => {
                return refuse(
                    kind,
                    "a list has no order, and is not from the same rows as the edges",
                );
            }
            _ => {}
        }
    }
    let Origin::Gathered(edges) = *edges else {
        return Ok(Vec::new());
    };
    // Labels go by the bin. But sorting starts could part them from values that stay as given.
    if paired.len() < others.len() && kind != Kind::Cut {
        return match paired.iter().any(|list| !list.is_ordered()) && !edges.is_ordered() {
            true => refuse(kind, "only some of the lists are gathered from one table"),
            false => Ok(demand_all(
                paired.into_iter().filter(|list| !list.is_ordered()),
                &edges.call.order_by,
            )),
        };
    }
    if kind == Kind::SearchSorted && !others.is_empty() && !edges.is_ordered() {
        return refuse(kind, "a sorter gives positions in edges that have no order");
    }
    let is_descending = kind == Kind::SearchSorted
        && args.get(4).and_then(Expr::as_literal) == Some(&ScalarValue::from(true));
    let order = common_order(kind, edges, &paired, is_descending)?;
    Ok(demand_all([edges].into_iter().chain(paired), &order))
}

fn demand_all<'a>(lists: impl Iterator<Item = Gathered<'a>>, order: &[Sort]) -> Vec<Demand<'a>> {
    lists
        .map(|list| Demand {
            list,
            order: order.to_vec(),
        })
        .collect()
}

/// The order that was written for any of the lists, and then that of the edges and the ends.
fn common_order(
    kind: Kind,
    edges: Gathered,
    paired: &[Gathered],
    is_descending: bool,
) -> Result<Vec<Sort>> {
    let ends = paired.get(1);
    // The ends of ranges that do not overlap are in the order of their starts.
    let is_by_itself = |list: &&Gathered| {
        list.call
            .order_by
            .first()
            .is_some_and(|key| key.expr == *list.item())
    };
    let lists = [&edges]
        .into_iter()
        .chain(paired.first())
        .chain(ends.filter(|ends| !is_by_itself(ends)));
    let written = Vec::from_iter(lists.map(|list| &list.call.order_by));
    let longest = written.iter().max_by_key(|order| order.len());
    let mut order = longest.map_or(Vec::new(), |order| order.to_vec());
    let agree = |(a, b): (&Sort, &Sort)| a.expr == b.expr && a.asc == b.asc;
    if !written
        .iter()
        .all(|other| other.iter().zip(&order).all(agree))
    {
        return refuse(
            kind,
            "its lists are gathered from one table in different orders",
        );
    }
    if paired.is_empty() && !order.is_empty() {
        return Ok(order);
    }
    for item in [&edges].into_iter().chain(ends).map(Gathered::item) {
        if !order.iter().any(|key| key.expr == *item) {
            order.push(item.clone().sort(!is_descending, false));
        }
    }
    Ok(order)
}

/// A table's other lists follow too, since they may be indexed by the result of a search.
fn put_in_order(expr: Expr, node: &Aggregate, demands: &[Demand]) -> Transformed<Expr> {
    let Some(list) = Gathered::of(node, &expr) else {
        return Transformed::no(expr);
    };
    let of_table = || {
        demands
            .iter()
            .filter(|demand| demand.list.reads_the_table_of(node))
    };
    let own = of_table().filter(|demand| demand.list.call == list.call);
    let follows = !list.is_ordered() && !list.call.distinct;
    let demand = own.max_by_key(|demand| demand.order.len());
    match demand.or_else(|| of_table().next().filter(|_| follows)) {
        Some(demand) => {
            let mut expr = expr.unalias();
            if let Expr::AggregateFunction(call) = &mut expr {
                call.params.order_by.clone_from(&demand.order);
            }
            Transformed::yes(expr)
        }
        None => Transformed::no(expr),
    }
}

fn refuse<T>(kind: Kind, why: &str) -> Result<T> {
    plan_err!(
        "{}: cannot tell which items belong together, since {why}; give each array_agg the same \
         ORDER BY, as in array_agg(rate ORDER BY start)",
        kind.entry().name
    )
}
