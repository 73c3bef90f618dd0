//! A long `IN` list compares floats by their bits, so `-0.0` is not in one that has `0.0`.

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan, lit};

use super::logical_rule::{Original, Rewritten};
use crate::compat::logical::rewrite::{has_expression, map_keeping_names};

/// Adds the other zero, once the simplifier has folded the items and made lists of `OR`s.
pub fn add_to_lists(node: LogicalPlan, simplify: Original) -> Rewritten {
    simplify(node)?.transform_data(|node| {
        match has_expression(&node, |expr| missing_zero(expr).is_some())? {
            true => map_keeping_names(node, |expr| expr.transform_up(|part| Ok(add_zero(part)))),
            false => Ok(Transformed::no(node)),
        }
    })
}

fn add_zero(mut expr: Expr) -> Transformed<Expr> {
    if let Some(zero) = missing_zero(&expr)
        && let Expr::InList(test) = &mut expr
    {
        test.list.push(zero);
        return Transformed::yes(expr);
    }
    Transformed::no(expr)
}

fn missing_zero(expr: &Expr) -> Option<Expr> {
    let Expr::InList(test) = expr else {
        return None;
    };
    let other = test.list.iter().find_map(|item| match *item.as_literal()? {
        ScalarValue::Float32(Some(zero)) if zero == 0.0 => Some(lit(-zero)),
        ScalarValue::Float64(Some(zero)) if zero == 0.0 => Some(lit(-zero)),
        _ => None,
    });
    other.filter(|other| !test.list.contains(other))
}
