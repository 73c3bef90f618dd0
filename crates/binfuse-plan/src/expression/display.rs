//! Prints an expression for a person.

use super::{Constant, Expression, Node, NodeId, show, show_list};
use crate::program::Relation;
use crate::{Choice, Function, Side};

impl Expression {
    /// The outputs, separated by semicolons, with the inputs called by `names`.
    pub fn describe(&self, names: &[String]) -> String {
        let printer = Printer {
            expression: self,
            names,
        };
        let outputs: Vec<_> = self.outputs.iter().map(|id| printer.print(*id)).collect();
        outputs.join("; ")
    }
}

struct Printer<'a> {
    expression: &'a Expression,
    names: &'a [String],
}

impl Printer<'_> {
    fn print(&self, id: NodeId) -> String {
        let infix = |left, symbol: &str, right| {
            format!("{} {symbol} {}", self.enclosed(left), self.enclosed(right))
        };
        match *self.expression.node(id) {
            Node::Input(number) => self.names[number].clone(),
            Node::Literal(Constant(ref value)) => show(value, 0),
            Node::Call(ref function, ref operands) => self.call(function, operands),
            Node::Case {
                ref branches,
                otherwise,
            } => {
                let opened = branches.iter().map(|&(condition, then)| {
                    format!("where({}, {}, ", self.print(condition), self.print(then))
                });
                let closed = ")".repeat(branches.len());
                format!(
                    "{}{}{closed}",
                    opened.collect::<String>(),
                    self.print(otherwise)
                )
            }
            Node::Compare(relation, _, left, right) => {
                let (forwards, backwards) = match relation {
                    Relation::Equal => ("=", "="),
                    Relation::Less => ("<", ">"),
                    Relation::LessOrEqual => ("<=", ">="),
                };
                match self.expression.node(left) {
                    Node::Literal(_) => infix(right, backwards, left),
                    _ => infix(left, forwards, right),
                }
            }
            Node::Arithmetic(op, left, right) => infix(left, op.symbol(), right),
            Node::Negate(x) => format!("-{}", self.enclosed(x)),
            Node::And(left, right) => infix(left, "AND", right),
            Node::Or(left, right) => infix(left, "OR", right),
            Node::Not(x) => format!("NOT {}", self.enclosed(x)),
            Node::IsNull(x) => format!("{} IS NULL", self.enclosed(x)),
            Node::Cast(x) => format!("{}::{}", self.enclosed(x), self.expression.data_type(id)),
            Node::Item { list, index } => format!("{}[{}]", self.print(list), self.print(index)),
            Node::Gather { list, rung } => {
                format!("gather({}, {})", self.print(list), self.print(rung))
            }
            Node::Rung {
                x,
                ref thresholds,
                ref sides,
                ..
            } => {
                let test = |at: usize| {
                    let symbol = if sides[at] == Side::Left { ">" } else { ">=" };
                    format!("{symbol} {}", show(&thresholds.0, at))
                };
                format!(
                    "search({}, {})",
                    self.print(x),
                    show_list(sides.len(), test)
                )
            }
        }
    }

    fn enclosed(&self, id: NodeId) -> String {
        use Node::*;
        match self.expression.node(id) {
            Compare(..) | Arithmetic(..) | Negate(_) | And(..) | Or(..) | Not(_) | IsNull(_) => {
                format!("({})", self.print(id))
            }
            _ => self.print(id),
        }
    }

    fn call(&self, function: &Function, operands: &[NodeId]) -> String {
        fn option<C: Choice>(choice: C) -> String {
            format!("{} => '{}'", C::PARAMETER, choice.word())
        }
        let mut arguments: Vec<_> = operands.iter().map(|id| self.print(*id)).collect();
        match *function {
            Function::SearchSorted {
                side, descending, ..
            } => {
                arguments.swap(0, 1);
                if let Some(sorter) = arguments.get_mut(2) {
                    sorter.insert_str(0, "sorter => ");
                }
                arguments.extend((side == Side::Right).then(|| option(side)));
                arguments.extend(descending.then(|| "descending => true".to_owned()));
            }
            Function::Bucketize { closed, .. } | Function::Cut(closed) => {
                arguments.push(option(closed))
            }
            Function::Lookup(end) => arguments.extend(end.map(option)),
            Function::Interp(outside) => arguments.push(option(outside)),
            Function::WindowAt(window) => {
                arguments.insert(0, format!("'{window}'"));
                arguments.extend(window.parameter().map(|value| value.to_string()));
            }
        }
        format!("{}({})", function.name(), arguments.join(", "))
    }
}
