//! Some of the simplifier's identities are false. It merges `x IN (a, b) AND x IN (1, 2)` as if no
//! item were null or equal to another, takes `-x` for a bitwise NOT, and makes 0 of `1.25 % 1`.
//!
//! The rule cannot be dropped, since `coalesce` and `now` need it. So whatever sets off such an
//! identity is hidden while it runs.

use std::collections::HashMap;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, Result};
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator, cast, lit};

use super::logical_rule::{Original, Rewritten};
use crate::compat::functions::opaque::Opaque::Hidden;
use crate::compat::logical::lossy_casts;
use crate::compat::logical::rewrite::map_keeping_names;

pub fn guard(node: LogicalPlan, simplify: Original) -> Rewritten {
    let risks = Risks::of(&node)?;
    if !risks.has_trigger && risks.lists.values().all(|&count| count < 2) {
        return simplify(node);
    }
    let schema = match &node.inputs()[..] {
        [] => node.schema().as_ref().clone(),
        inputs => merge_schema(inputs),
    };
    let is_aggregate = matches!(node, LogicalPlan::Aggregate(_));
    let hidden = map_keeping_names(node, |expr| {
        expr.transform_up(|part| risks.hide(part, &schema))
    })?;
    let node = simplify(hidden.data)?.data;
    match node {
        // The rule has split it in two.
        LogicalPlan::Projection(_) if is_aggregate => {
            node.map_children(reveal)?.transform_data(reveal)
        }
        _ => Ok(Transformed::yes(reveal(node)?.data)),
    }
}

fn reveal(node: LogicalPlan) -> Rewritten {
    map_keeping_names(node, |expr| {
        expr.transform_up(|part| {
            Ok(match (Hidden.wraps(&part), part) {
                (true, Expr::ScalarFunction(mut call)) => {
                    Transformed::yes(call.args.swap_remove(0))
                }
                (_, other) => Transformed::no(other),
            })
        })
    })
}

/// What a node's expressions hold.
#[derive(Default)]
struct Risks {
    has_trigger: bool,
    /// How many tests are or may become `IN` lists, by the first column that they test.
    lists: HashMap<Option<Column>, usize>,
}

impl Risks {
    fn of(node: &LogicalPlan) -> Result<Self> {
        let mut risks = Self::default();
        node.apply_expressions(|expr| {
            expr.apply(|part| {
                risks.has_trigger |= is_trigger(part);
                if let Some(subject) = list_subject(part).filter(|_| !continues_list(part)) {
                    *risks.lists.entry(first_column(subject)?).or_default() += 1;
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })?;
        Ok(risks)
    }

    fn hide(&self, mut expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
        let lists = match list_subject(&expr) {
            Some(subject) => self.lists.get(&first_column(subject)?).copied(),
            None => None,
        };
        lossy_casts::guard_units(&mut expr, schema);
        if is_trigger(&expr) {
            disarm(&mut expr);
        }
        if lists.is_some_and(|count| count > 1) {
            Hidden.wrap(&mut expr);
        }
        Ok(Transformed::yes(expr))
    }
}

fn has_operator(expr: &Expr, op: Operator) -> bool {
    matches!(expr, Expr::BinaryExpr(binary) if binary.op == op)
}

/// What is tested, if this is a list or could become one, as `x = 1 OR x = 2` does.
fn list_subject(expr: &Expr) -> Option<&Expr> {
    match expr {
        Expr::InList(test) => Some(&test.expr),
        Expr::Not(operand) => has_operator(operand, Operator::And).then_some(expr),
        _ => has_operator(expr, Operator::Or).then_some(expr),
    }
}

/// A chain of `OR`s counts as one list.
fn continues_list(expr: &Expr) -> bool {
    matches!(expr, Expr::BinaryExpr(binary) if has_operator(&binary.left, Operator::Or))
}

fn first_column(expr: &Expr) -> Result<Option<Column>> {
    let mut first = None;
    expr.exists(|part| {
        first = part.try_as_col().cloned();
        Ok(first.is_some())
    })?;
    Ok(first)
}

fn is_trigger(expr: &Expr) -> bool {
    use Operator::*;
    match expr {
        Expr::BinaryExpr(BinaryExpr { op, right, .. }) => match op {
            BitwiseAnd | BitwiseOr | BitwiseXor | Modulo => true,
            RegexMatch | RegexIMatch => matches_anything(right),
            _ => false,
        },
        Expr::ScalarFunction(call) => match call.name() {
            "log" | "power" => true,
            "regexp_like" => call.args.get(1).is_some_and(matches_anything),
            // `floor(x) = 4` becomes a range, which computes `x` twice.
            "floor" | "date_part" => expr.is_volatile(),
            _ => false,
        },
        _ => lossy_casts::is_cast_to_timestamp(expr),
    }
}

/// This pattern becomes `IS NOT NULL`, which is false where a match is null.
fn matches_anything(pattern: &Expr) -> bool {
    match pattern {
        Expr::Cast(cast) => matches_anything(&cast.expr),
        _ => pattern.as_literal().and_then(|value| value.try_as_str()) == Some(Some(".*")),
    }
}

/// Spells that pattern in a way that the simplifier does not know.
fn respell(pattern: &mut Expr) {
    match pattern {
        Expr::Cast(cast) => respell(&mut cast.expr),
        Expr::Literal(value, _) => *pattern = cast(lit(".*?"), value.data_type()),
        _ => {}
    }
}

fn disarm(trigger: &mut Expr) {
    match trigger {
        Expr::BinaryExpr(binary) if matches_anything(&binary.right) => respell(&mut binary.right),
        Expr::BinaryExpr(binary) => {
            Hidden.wrap(&mut binary.left);
            Hidden.wrap(trigger);
        }
        Expr::ScalarFunction(call) if call.name() == "regexp_like" => respell(&mut call.args[1]),
        Expr::ScalarFunction(call) => {
            call.args.iter_mut().for_each(|arg| Hidden.wrap(arg));
            Hidden.wrap(trigger);
        }
        _ => {}
    }
}
