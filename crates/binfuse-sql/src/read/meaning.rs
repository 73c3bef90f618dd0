//! Whether a plan reads a column of text as numbers, or relies on its order.

use std::collections::HashSet;

use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Cast, Expr, LogicalPlan, Operator, SortExpr, TryCast};

const SEARCHES: [&str; 5] = ["searchsorted", "bucketize", "cut", "lookup", "interp"];

/// The column is followed by its name, through aliases and into the lists that `array_agg` makes.
pub fn needs_meaning(plan: &LogicalPlan, name: &str, state: &SessionState) -> Result<bool> {
    let analyzer = state.analyzer();
    let plan = analyzer.execute_and_check(plan.clone(), state.config_options(), |_, _| {})?;
    let mut nodes = Vec::new();
    plan.apply_with_subqueries(|node| {
        nodes.push(node.clone());
        Ok(TreeNodeRecursion::Continue)
    })?;
    let mut names = Names(HashSet::from([name.to_lowercase()]));
    for node in nodes.iter().rev() {
        if let LogicalPlan::Sort(sort) = node
            && keys(&sort.expr).any(|key| names.stand_for(key))
        {
            return Ok(true);
        }
        for expr in node.expressions() {
            let is_used = |part| operands(part).into_iter().any(|it| names.stand_for(it));
            let mut is_found = false;
            expr.apply(|part| {
                is_found |= is_used(part);
                Ok(TreeNodeRecursion::Continue)
            })?;
            if is_found {
                return Ok(true);
            }
            if names.stand_for(&expr) {
                names.0.insert(expr.qualified_name().1.to_lowercase());
            }
        }
    }
    Ok(false)
}

/// Those that a column has been given, in lower case.
struct Names(HashSet<String>);

impl Names {
    fn stand_for(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Column(column) => self.0.contains(&column.name.to_lowercase()),
            Expr::Alias(alias) => self.stand_for(&alias.expr),
            Expr::Cast(cast) => self.stand_for(&cast.expr),
            Expr::AggregateFunction(call) if call.func.name() == "array_agg" => {
                call.params.args.iter().any(|it| self.stand_for(it))
            }
            Expr::ScalarSubquery(it) => {
                let mut columns = it.subquery.schema().fields().iter();
                columns.any(|column| self.0.contains(&column.name().to_lowercase()))
            }
            _ => false,
        }
    }
}

fn keys(order: &[SortExpr]) -> impl Iterator<Item = &Expr> {
    order.iter().map(|key| &key.expr)
}

/// Those that are read as numbers, or whose order counts.
fn operands(expr: &Expr) -> Vec<&Expr> {
    use Operator::{Gt, GtEq, Lt, LtEq};
    match expr {
        Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field })
            if field.data_type().is_numeric() =>
        {
            vec![expr]
        }
        Expr::BinaryExpr(it) if matches!(it.op, Lt | LtEq | Gt | GtEq) => vec![&it.left, &it.right],
        Expr::Between(it) => vec![&it.expr, &it.low, &it.high],
        Expr::ScalarFunction(call) if SEARCHES.contains(&call.name()) => call.args.iter().collect(),
        Expr::AggregateFunction(call) if matches!(call.func.name(), "min" | "max") => {
            call.params.args.iter().collect()
        }
        Expr::AggregateFunction(call) => keys(&call.params.order_by).collect(),
        Expr::WindowFunction(call) => keys(&call.params.order_by).collect(),
        _ => Vec::new(),
    }
}
