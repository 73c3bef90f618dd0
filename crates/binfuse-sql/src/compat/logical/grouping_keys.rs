//! When coercion renames a key of `ROLLUP`, `CUBE` or `GROUPING SETS`, it gives the old name to
//! the whole clause, and the query fails.

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan};

use super::rewrite::rewrite_nodes;

/// Gives each computed key its own name as an alias, which no rewrite changes.
pub fn pin_names(plan: LogicalPlan) -> Result<LogicalPlan> {
    rewrite_nodes(plan, |node| match node {
        LogicalPlan::Aggregate(_) => node.map_expressions(|expr| match expr {
            Expr::GroupingSet(_) => expr.map_children(|key| Ok(pin_name(key))),
            _ => Ok(Transformed::no(expr)),
        }),
        _ => Ok(Transformed::no(node)),
    })
}

fn pin_name(key: Expr) -> Transformed<Expr> {
    if matches!(key, Expr::Column(_) | Expr::Alias(_)) {
        return Transformed::no(key);
    }
    let (relation, name) = key.qualified_name();
    Transformed::yes(key.alias_qualified(relation, name))
}
