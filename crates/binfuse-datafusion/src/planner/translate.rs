//! Translates DataFusion's expressions, as far as their behaviour can be kept exactly.

use std::collections::HashMap;

use binfuse::expression::{Arithmetic, Builder, Node, NodeId};
use binfuse::types::element;
use binfuse::{NanOrder, Relation, Storage};
use datafusion::arrow::array::new_null_array;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::functions_nested::extract::array_element_udf;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{BinaryExpr, Case, Expr, ExprSchemable, Operator};

use crate::checked;
use crate::scalar::Call;

/// Deeper parts become inputs, and programs of their own. This bounds our recursion.
const MAX_DEPTH: usize = 64;

/// Where in its tree an expression stands.
#[derive(Clone, Copy, Default)]
struct Place {
    depth: usize,
    /// Whether DataFusion may skip it on some rows.
    is_conditional: bool,
}

impl Place {
    fn conditional(self) -> Self {
        Self {
            is_conditional: true,
            ..self
        }
    }
}

/// Translates trees that are all evaluated on the same rows.
pub(super) struct Translator<'e, 's> {
    pub builder: Builder,
    /// What DataFusion evaluates for us, by input number.
    pub inputs: Vec<&'e Expr>,
    known_inputs: HashMap<&'e Expr, NodeId>,
    schema: &'s DFSchema,
}

impl<'e, 's> Translator<'e, 's> {
    pub(super) fn new(schema: &'s DFSchema) -> Self {
        Self {
            builder: Builder::default(),
            inputs: Vec::new(),
            known_inputs: HashMap::new(),
            schema,
        }
    }

    /// The node for a tree, unless its top operator has to stay with DataFusion.
    pub(super) fn root(&mut self, expr: &'e Expr) -> Option<NodeId> {
        self.absorb(expr, Place::default())
    }

    fn node(&mut self, expr: &'e Expr, parent: Place) -> Option<NodeId> {
        let place = Place {
            depth: parent.depth + 1,
            ..parent
        };
        let absorbed = (place.depth < MAX_DEPTH)
            .then(|| self.absorb(expr, place))
            .flatten();
        absorbed.or_else(|| self.leaf(expr, place))
    }

    /// A literal or an input. Inputs are evaluated on every row, so one that may be skipped has to
    /// be unable to fail, or be needed on every row anyway.
    fn leaf(&mut self, expr: &'e Expr, place: Place) -> Option<NodeId> {
        if let Expr::Literal(value, _) = expr {
            return Some(self.builder.literal(value.to_array().ok()?));
        }
        if let Some(known) = self.known_inputs.get(expr) {
            return Some(*known);
        }
        let awaits_a_value = expr
            .exists(|part| Ok(matches!(part, Expr::Placeholder(_))))
            .ok()?;
        if awaits_a_value || (place.is_conditional && !is_harmless(expr)) {
            return None;
        }
        let id = self
            .builder
            .input(self.inputs.len(), expr.get_type(self.schema).ok()?);
        self.inputs.push(expr);
        if !expr.is_volatile() {
            self.known_inputs.insert(expr, id);
        }
        Some(id)
    }

    fn absorb(&mut self, expr: &'e Expr, place: Place) -> Option<NodeId> {
        if let Some((op, left, right)) = checked::as_arithmetic(expr) {
            let (left, right) = (self.node(left, place)?, self.node(right, place)?);
            return self.builder.arithmetic(op, left, right);
        }
        match expr {
            Expr::BinaryExpr(binary) => self.binary(binary, place),
            Expr::Case(case) => self.case(case, place),
            Expr::Cast(cast) => {
                let x = self.node(&cast.expr, place)?;
                self.builder.cast(x, cast.field.data_type())
            }
            Expr::Negative(x) => self.node(x, place).and_then(|x| self.builder.negate(x)),
            Expr::Not(x) => self.node(x, place).and_then(|x| self.not(x)),
            Expr::IsNull(x) | Expr::IsUnknown(x) => {
                self.node(x, place).map(|x| self.builder.is_null(x))
            }
            Expr::IsNotNull(x) | Expr::IsNotUnknown(x) => {
                self.node(x, place).and_then(|x| self.is_not_null(x))
            }
            Expr::IsTrue(x) | Expr::IsNotTrue(x) | Expr::IsFalse(x) | Expr::IsNotFalse(x) => {
                let mut x = self.node(x, place)?;
                if matches!(expr, Expr::IsFalse(_) | Expr::IsNotFalse(_)) {
                    x = self.not(x)?;
                }
                let is = self.is_true(x)?;
                if matches!(expr, Expr::IsTrue(_) | Expr::IsFalse(_)) {
                    Some(is)
                } else {
                    self.not(is)
                }
            }
            Expr::ScalarFunction(call) if is_indexing(call) => match &call.args[..] {
                [list, index] if is_constant(list) => {
                    let (list, index) = (self.leaf(list, place)?, self.node(index, place)?);
                    self.builder.item(list, index)
                }
                _ => None,
            },
            _ => Call::of(expr).and_then(|(call, args)| self.call(call, args, place)),
        }
    }

    fn not(&mut self, x: NodeId) -> Option<NodeId> {
        self.builder.logic(Node::Not(x))
    }

    fn is_not_null(&mut self, x: NodeId) -> Option<NodeId> {
        let is_null = self.builder.is_null(x);
        self.not(is_null)
    }

    fn is_true(&mut self, x: NodeId) -> Option<NodeId> {
        let is_known = self.is_not_null(x)?;
        self.builder.logic(Node::And(x, is_known))
    }

    fn compare(&mut self, relation: Relation, left: NodeId, right: NodeId) -> Option<NodeId> {
        self.builder
            .compare(relation, NanOrder::BySign, left, right)
    }

    fn binary(
        &mut self,
        BinaryExpr { left, op, right }: &'e BinaryExpr,
        place: Place,
    ) -> Option<NodeId> {
        use Operator::*;
        let left = self.node(left, place)?;
        if let And | Or = op {
            // Which rows DataFusion skips here depends on the batch, so no error could be matched.
            let right = self
                .node(right, place.conditional())
                .filter(|id| !self.builder.can_fail(*id))?;
            return self.builder.logic(if *op == And {
                Node::And(left, right)
            } else {
                Node::Or(left, right)
            });
        }
        let right = self.node(right, place)?;
        match op {
            Plus => self.builder.arithmetic(Arithmetic::Add, left, right),
            Minus => self.builder.arithmetic(Arithmetic::Subtract, left, right),
            Multiply => self.builder.arithmetic(Arithmetic::Multiply, left, right),
            Divide => self.builder.arithmetic(Arithmetic::Divide, left, right),
            Modulo => self.builder.arithmetic(Arithmetic::Remainder, left, right),
            Lt => self.compare(Relation::Less, left, right),
            Gt => self.compare(Relation::Less, right, left),
            LtEq => self.compare(Relation::LessOrEqual, left, right),
            GtEq => self.compare(Relation::LessOrEqual, right, left),
            Eq => self.compare(Relation::Equal, left, right),
            NotEq => self
                .compare(Relation::Equal, left, right)
                .and_then(|equal| self.not(equal)),
            IsDistinctFrom | IsNotDistinctFrom => {
                let equal = self
                    .compare(Relation::Equal, left, right)
                    .and_then(|equal| self.is_true(equal))?;
                let both_null = Node::And(self.builder.is_null(left), self.builder.is_null(right));
                let both_null = self.builder.logic(both_null)?;
                let same = self.builder.logic(Node::Or(equal, both_null))?;
                if *op == IsNotDistinctFrom {
                    Some(same)
                } else {
                    self.not(same)
                }
            }
            _ => None,
        }
    }

    /// A CASE, and every CASE that follows it through ELSE, as one list of branches.
    fn case(&mut self, mut case: &'e Case, mut place: Place) -> Option<NodeId> {
        let mut branches = Vec::new();
        let otherwise = loop {
            let subject = match &case.expr {
                Some(subject) => Some(self.node(subject, place)?),
                None => None,
            };
            for (when, then) in &case.when_then_expr {
                let condition = match subject {
                    Some(subject) => self.matches(subject, when)?,
                    None => self.node(when, place)?,
                };
                place = place.conditional();
                branches.push((condition, self.node(then, place)?));
            }
            match case.else_expr.as_deref() {
                Some(Expr::Case(next)) => case = next,
                Some(otherwise) => break self.node(otherwise, place)?,
                None => {
                    break self.builder.literal(new_null_array(
                        self.builder.data_type(branches.first()?.1),
                        1,
                    ));
                }
            }
        };
        self.builder.case(&branches, otherwise)
    }

    /// The test in `CASE subject WHEN value`.
    fn matches(&mut self, subject: NodeId, value: &'e Expr) -> Option<NodeId> {
        if *value.as_literal()? == ScalarValue::from(true) {
            return Some(subject);
        }
        // DataFusion has other rules for floats here, and a hash table that suits wide values better.
        Storage::of(self.builder.data_type(subject))
            .filter(|storage| !storage.lane().is_float())?;
        let value = self.leaf(value, Place::default())?;
        self.compare(Relation::Equal, subject, value)
    }

    fn call(&mut self, call: &Call, args: &'e [Expr], place: Place) -> Option<NodeId> {
        let (function, positions) = call.resolve(args, self.schema)?;
        let operands: Vec<&Expr> = positions.into_iter().map(|at| &args[at]).collect();
        let has_lists_per_row =
            function.is_search() && !operands[1..].iter().copied().all(is_constant);
        let mut nodes = Vec::new();
        for operand in operands {
            let data_type = operand.get_type(self.schema).ok()?;
            // Items of lists fail on their own, whichever rows are chosen.
            if nodes.is_empty() && place.is_conditional && element(&data_type).is_some() {
                return None;
            }
            // Wide values, and values for lists per row, are searched before the loop runs.
            let is_read_early = has_lists_per_row || Storage::of(&data_type).is_none();
            nodes.push(if is_read_early {
                self.leaf(operand, place)
            } else {
                self.node(operand, place)
            }?);
        }
        self.builder.call(function, nodes).ok()
    }
}

/// Whether a call is `list[index]`.
pub(super) fn is_indexing(call: &ScalarFunction) -> bool {
    call.func == array_element_udf()
}

fn is_constant(expr: &Expr) -> bool {
    matches!(expr, Expr::Literal(..) | Expr::ScalarSubquery(_))
}

/// Whether evaluating it on more rows than asked can raise no error, and costs little.
fn is_harmless(expr: &Expr) -> bool {
    match expr {
        Expr::Column(_) => true,
        Expr::InList(test) => is_harmless(&test.expr) && test.list.iter().all(is_constant),
        _ => is_constant(expr),
    }
}
