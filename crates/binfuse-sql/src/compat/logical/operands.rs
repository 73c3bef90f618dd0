//! The parts of an expression that DataFusion coerces to one type.

use datafusion::logical_expr::{Expr, Operator};

/// Functions whose result is one of their arguments, and the first that can be.
const CHOICES: [(&str, usize); 9] = [
    ("nullif", 0),
    ("coalesce", 0),
    ("greatest", 0),
    ("least", 0),
    ("nvl", 0),
    ("ifnull", 0),
    ("nvl2", 1),
    ("where", 1),
    ("if_else", 1),
];

pub fn is_comparison(expr: &Expr) -> bool {
    use Operator::*;
    match expr {
        Expr::BinaryExpr(binary) => {
            matches!(
                binary.op,
                Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom
            )
        }
        Expr::Case(case) => case.expr.is_some(),
        _ => matches!(expr, Expr::Between(_) | Expr::InList(_)),
    }
}

/// The values that an expression compares with each other.
pub fn compared(expr: &mut Expr) -> Vec<&mut Expr> {
    if !is_comparison(expr) {
        return Vec::new();
    }
    match expr {
        Expr::BinaryExpr(binary) => vec![&mut binary.left, &mut binary.right],
        Expr::Between(test) => vec![&mut test.expr, &mut test.low, &mut test.high],
        Expr::InList(test) => [&mut *test.expr]
            .into_iter()
            .chain(&mut test.list)
            .collect(),
        Expr::Case(case) => {
            let values = case.when_then_expr.iter_mut().map(|(when, _)| &mut **when);
            case.expr.as_deref_mut().into_iter().chain(values).collect()
        }
        _ => Vec::new(),
    }
}

/// The values among which an expression chooses its result.
pub fn results(expr: &mut Expr) -> Vec<&mut Expr> {
    match expr {
        Expr::Case(case) => {
            let branches = case.when_then_expr.iter_mut().map(|(_, then)| &mut **then);
            branches.chain(case.else_expr.as_deref_mut()).collect()
        }
        Expr::ScalarFunction(call) => match CHOICES.iter().find(|(name, _)| *name == call.name()) {
            Some(&(_, first)) => call.args.iter_mut().skip(first).collect(),
            None => Vec::new(),
        },
        _ => Vec::new(),
    }
}
