//! `push_down_filter` merges the tests of each column, and misreads those with the literal first:
//! `x = 2 AND 2 = x` becomes false.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};

use super::logical_rule::{Original, Rewritten};

pub fn turn_round(node: LogicalPlan, push_down: Original) -> Rewritten {
    turn_filters(node)?.transform_data(push_down)
}

/// The rule takes filters that follow each other as one.
fn turn_filters(node: LogicalPlan) -> Rewritten {
    let LogicalPlan::Filter(filter) = &node else {
        return Ok(Transformed::no(node));
    };
    let is_followed = matches!(*filter.input, LogicalPlan::Filter(_));
    let node = node.map_expressions(|predicate| predicate.transform_down(|part| Ok(turn(part))))?;
    match is_followed {
        true => node.transform_data(|node| node.map_children(turn_filters)),
        false => Ok(node),
    }
}

fn turn(mut expr: Expr) -> Transformed<Expr> {
    use Operator::*;
    if let Expr::BinaryExpr(BinaryExpr { left, op, right }) = &mut expr
        && matches!(op, Eq | Lt | LtEq | Gt | GtEq)
        && matches!((&**left, &**right), (Expr::Literal(..), Expr::Column(_)))
        && let Some(mirrored) = op.swap()
    {
        std::mem::swap(left, right);
        *op = mirrored;
        return Transformed::yes(expr);
    }
    Transformed::no(expr)
}
