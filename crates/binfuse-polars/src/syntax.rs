//! Reads a Polars expression into nodes, as far as its operators are known.

use binfuse_polars_core::{Node, Operator as Known};
use polars::prelude::*;

use crate::{columns, unresolved};

/// Deeper parts are left to Polars. This bounds the recursion; ladders are not deep.
const MAX_DEPTH: usize = 100;

#[derive(Clone, Debug)]
pub(crate) enum Part {
    /// What Polars computes.
    Leaf(Expr),
    Literal(LiteralValue),
    List(Series),
    Binary(Operator, usize, usize),
    /// A strict cast.
    Cast(usize, DataType),
    /// Any other operator, or a call.
    Node(Node),
}

/// An expression's parts. Operands come before their readers, so the last is the whole.
#[derive(Clone, Debug, Default)]
pub(crate) struct Syntax {
    pub parts: Vec<Part>,
}

impl Syntax {
    pub(crate) fn push(&mut self, part: Part) -> usize {
        if let Part::Leaf(leaf) = &part
            && !may_vary(leaf)
            && let Some(known) = self
                .parts
                .iter()
                .position(|part| matches!(part, Part::Leaf(known) if known == leaf))
        {
            return known;
        }
        self.parts.push(part);
        self.parts.len() - 1
    }

    pub(crate) fn push_node(&mut self, node: Node) -> usize {
        self.push(Part::Node(node))
    }

    pub(crate) fn leaves(&self) -> impl Iterator<Item = &Expr> {
        self.parts.iter().filter_map(|part| match part {
            Part::Leaf(leaf) => Some(leaf),
            _ => None,
        })
    }

    pub(crate) fn has_calls(&self) -> bool {
        self.parts
            .iter()
            .any(|part| matches!(part, Part::Node(Node::Call(..))))
    }

    /// Whether a call may fail on some rows and not on others, although its lists are constant.
    pub(crate) fn can_fail(&self) -> bool {
        self.parts.iter().any(|part| match part {
            Part::Node(Node::Call(function, _)) => !function.is_search(),
            Part::List(items) => items.dtype().is_enum() || items.dtype().is_nested(),
            _ => false,
        })
    }

    /// Reads every known operator.
    pub(crate) fn read(&mut self, expr: &Expr) -> usize {
        self.read_where(expr, 0, &|_| true)
    }

    /// Reads our own calls and the operators above them. Without a schema it is not known whether
    /// the others can be absorbed.
    pub(crate) fn read_around_calls(&mut self, expr: &Expr) -> usize {
        self.read_where(expr, 0, &|expr| {
            expr.into_iter().any(|part| unresolved::of(part).is_some())
        })
    }

    fn read_where(
        &mut self,
        expr: &Expr,
        depth: usize,
        is_wanted: &dyn Fn(&Expr) -> bool,
    ) -> usize {
        let mut read = |expr: &Expr| self.read_where(expr, depth + 1, is_wanted);
        let part = match expr {
            Expr::Literal(value) if value.is_scalar() => Part::Literal(value.clone()),
            _ if depth >= MAX_DEPTH || !is_wanted(expr) => Part::Leaf(expr.clone()),
            Expr::BinaryExpr { left, op, right } => Part::Binary(*op, read(left), read(right)),
            Expr::Cast {
                expr,
                dtype: DataTypeExpr::Literal(to),
                options,
            } if options.is_strict() => Part::Cast(read(expr), to.clone()),
            Expr::Ternary { .. } => {
                let (mut branches, mut rest) = (Vec::new(), expr);
                while let Expr::Ternary {
                    predicate,
                    truthy,
                    falsy,
                } = rest
                {
                    branches.push((read(predicate), read(truthy)));
                    rest = falsy;
                }
                Part::Node(Node::When(branches, read(rest)))
            }
            Expr::Function { input, function } => match (function, &input[..]) {
                (FunctionExpr::Negate, [x]) => Part::Node(Node::Negate(read(x))),
                (FunctionExpr::Boolean(BooleanFunction::Not), [x]) => {
                    Part::Node(Node::Not(read(x)))
                }
                (FunctionExpr::Boolean(BooleanFunction::IsNull), [x]) => {
                    Part::Node(Node::IsNull(read(x)))
                }
                (FunctionExpr::Boolean(BooleanFunction::IsNotNull), [x]) => {
                    Part::Node(Node::Not(read(&x.clone().is_null())))
                }
                _ => Part::Leaf(expr.clone()),
            },
            _ => match unresolved::of(expr) {
                Some(inner) => {
                    return self.include(&inner, &mut |this, leaf| {
                        this.read_where(leaf, depth + 1, is_wanted)
                    });
                }
                None => Part::Leaf(expr.clone()),
            },
        };
        self.push(part)
    }

    fn include(
        &mut self,
        inner: &Self,
        read_leaf: &mut dyn FnMut(&mut Self, &Expr) -> usize,
    ) -> usize {
        let mut moved: Vec<usize> = Vec::new();
        for part in &inner.parts {
            moved.push(match part {
                Part::Leaf(leaf) => read_leaf(self, leaf),
                Part::Binary(op, left, right) => {
                    self.push(Part::Binary(*op, moved[*left], moved[*right]))
                }
                Part::Cast(x, to) => self.push(Part::Cast(moved[*x], to.clone())),
                Part::Node(node) => {
                    self.push_node(node.clone().renumbered(|operand| moved[operand]))
                }
                constant => self.push(constant.clone()),
            });
        }
        moved[moved.len() - 1]
    }
}

/// See [`binfuse_polars_core::may_vary`]. A closure prints under any name that its author likes.
fn may_vary(expr: &Expr) -> bool {
    let is_closure = |part: &Expr| matches!(part, Expr::AnonymousFunction { .. });
    expr.into_iter().any(is_closure) || binfuse_polars_core::may_vary(&expr.to_string())
}

impl Part {
    /// As the shared planner sees it.
    pub(crate) fn to_node(&self) -> PolarsResult<Node> {
        Ok(match self {
            Self::Leaf(Expr::Column(_)) => Node::Column,
            Self::Leaf(expr) => Node::Unknown {
                is_constant: !expr.into_iter().any(|part| matches!(part, Expr::Column(_))),
                may_vary: may_vary(expr),
            },
            Self::Literal(literal) => {
                let LiteralValue::Scalar(value) = literal.clone().materialize() else {
                    polars_bail!(InvalidOperation: "a literal has no value");
                };
                let is_dynamic =
                    matches!(literal, LiteralValue::Dyn(_)) && value.dtype().is_primitive_numeric();
                Node::Literal {
                    value: columns::import(&value.into_series(PlSmallStr::EMPTY))?,
                    is_dynamic,
                }
            }
            Self::List(items) => Node::List {
                items: columns::import(items)?,
                is_dynamic: false,
                prepared: None,
            },
            Self::Binary(op, left, right) => {
                let known = match op {
                    Operator::Plus => Known::Add,
                    Operator::Minus => Known::Subtract,
                    Operator::Multiply => Known::Multiply,
                    Operator::Lt => Known::Less,
                    Operator::LtEq => Known::LessOrEqual,
                    Operator::Gt => Known::Greater,
                    Operator::GtEq => Known::GreaterOrEqual,
                    Operator::Eq => Known::Equal,
                    Operator::NotEq => Known::NotEqual,
                    Operator::And => Known::And,
                    Operator::Or => Known::Or,
                    _ => Known::Other,
                };
                Node::Binary(known, *left, *right)
            }
            Self::Cast(x, DataType::Boolean) => Node::Truth(*x),
            Self::Cast(x, to) => Node::Cast(*x, columns::import_type(to)?.data_type().clone()),
            Self::Node(node) => node.clone(),
        })
    }
}
