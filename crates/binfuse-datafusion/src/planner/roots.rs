//! Finds the largest trees in a plan node that gain from fusion, and groups those that share work.

use std::collections::{HashMap, HashSet};

use binfuse::expression::{ENOUGH_ARITHMETIC, Node, NodeId};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator};

use super::translate::{self, Translator};
use super::{fused, nullability};
use crate::checked;
use crate::scalar::Call;

/// Each output holds a copy of its program, so planning time grows with their square: 1,000 ladders
/// in one program took nine times as long as unfused.
const MAX_OUTPUTS: usize = 16;

/// What each outermost tree that should be fused becomes, wherever in the node it stands.
pub(super) fn replacements(node: &LogicalPlan) -> Result<HashMap<Expr, Expr>> {
    let mut replacements = HashMap::new();
    let expressions = match node {
        LogicalPlan::Projection(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::Aggregate(_)
        | LogicalPlan::Sort(_)
            if may_gain(node)? =>
        {
            node.expressions()
        }
        _ => return Ok(replacements),
    };
    let schema = node.inputs()[0].schema();
    // Trees that see every row may share inputs and a program. The others may see different rows,
    // so each stands alone, as does each test of a predicate, which may prune files.
    let (mut on_every_row, mut alone) = match node {
        LogicalPlan::Filter(_) => (Vec::new(), expressions.iter().flat_map(tests).collect()),
        _ => (expressions.iter().rev().collect(), Vec::new()),
    };
    let mut shared = Translator::new(schema);
    let mut groups: Vec<Group> = Vec::new();
    while let Some(expr) = on_every_row.pop() {
        match Group::new(&mut shared, expr) {
            Some(mut group) => {
                let mut outputs = 1;
                let joins = |other: &mut Group| {
                    let joins = outputs + other.members.len() <= MAX_OUTPUTS
                        && other.shares_work_with(&group);
                    outputs += if joins { other.members.len() } else { 0 };
                    joins
                };
                let related: Vec<_> = groups.extract_if(.., joins).collect();
                related
                    .into_iter()
                    .rev()
                    .for_each(|earlier| group.absorb(earlier));
                groups.push(group);
            }
            None => push_children(
                expr,
                if skips_rows(expr) {
                    &mut alone
                } else {
                    &mut on_every_row
                },
            )?,
        }
    }
    while let Some(expr) = alone.pop() {
        let mut translator = Translator::new(schema);
        match Group::new(&mut translator, expr) {
            Some(group) => replacements.extend(group.fuse(&translator, schema, &[])?),
            None => push_children(expr, &mut alone)?,
        }
    }
    let nullable = match groups.is_empty() {
        true => Vec::new(),
        false => nullability::lost_by_splitting(node)?,
    };
    for group in groups {
        replacements.extend(group.fuse(&shared, schema, &nullable)?);
    }
    Ok(replacements)
}

/// Whether a node has the makings of a program that gains, without building one.
fn may_gain(node: &LogicalPlan) -> Result<bool> {
    let mut arithmetic = 0;
    super::any_expression(node, |expr| match expr {
        Expr::Case(_) => true,
        _ if is_arithmetic(expr) => {
            arithmetic += 1;
            arithmetic >= ENOUGH_ARITHMETIC
        }
        Expr::ScalarFunction(call) => Call::of(expr).is_some() || translate::is_indexing(call),
        _ => false,
    })
}

fn is_arithmetic(expr: &Expr) -> bool {
    match expr {
        Expr::BinaryExpr(binary) => binary.op.is_numerical_operators(),
        _ => checked::as_arithmetic(expr).is_some(),
    }
}

fn skips_rows(expr: &Expr) -> bool {
    match expr {
        Expr::AggregateFunction(aggregate) => aggregate.params.filter.is_some(),
        _ => expr.short_circuits(),
    }
}

fn push_children<'a>(expr: &'a Expr, pending: &mut Vec<&'a Expr>) -> Result<()> {
    // The body of a lambda sees variables that the schema lacks.
    if !matches!(expr, Expr::HigherOrderFunction(_)) {
        expr.apply_children(|child| {
            pending.push(child);
            Ok(TreeNodeRecursion::Continue)
        })?;
    }
    Ok(())
}

/// What a predicate's ANDs, ORs and NOTs join.
fn tests(predicate: &Expr) -> Vec<&Expr> {
    let (mut pending, mut found) = (vec![predicate], Vec::new());
    while let Some(expr) = pending.pop() {
        match expr {
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: Operator::And | Operator::Or,
                right,
            }) => {
                pending.extend([&**left, &**right]);
            }
            Expr::Not(inner) => pending.push(inner),
            _ => found.push(expr),
        }
    }
    found
}

/// Trees that become one program.
struct Group<'a> {
    members: Vec<(&'a Expr, NodeId)>,
    /// What they compute: a node, or a search of a value in some edges.
    work: HashSet<(NodeId, Option<NodeId>)>,
}

impl<'a> Group<'a> {
    /// `None` if the tree cannot be fused, or would be no faster.
    fn new(translator: &mut Translator<'a, '_>, expr: &'a Expr) -> Option<Self> {
        let root = translator
            .root(expr)
            .filter(|root| translator.builder.finish(&[*root]).0.gains_from_fusion())?;
        let mut work = HashSet::new();
        let mut pending = vec![root];
        while let Some(id) = pending.pop() {
            let node = translator.builder.node(id);
            let is_new = match node {
                Node::Input(_) | Node::Literal(_) => false,
                // Cheaper to repeat than to share.
                Node::Cast(_) => true,
                _ => work.insert((id, None)),
            };
            if let (Node::Call(_, operands), [edges, ..]) = (node, node.lists()) {
                work.insert((operands[0], Some(*edges)));
            }
            if is_new {
                pending.extend(node.operands());
            }
        }
        Some(Self {
            members: vec![(expr, root)],
            work,
        })
    }

    fn shares_work_with(&self, other: &Self) -> bool {
        !self.work.is_disjoint(&other.work)
    }

    fn absorb(&mut self, mut earlier: Self) {
        earlier.members.append(&mut self.members);
        earlier.work.extend(self.work.drain());
        *self = earlier;
    }

    /// Each tree, and the expression that takes its place.
    fn fuse(
        self,
        translator: &Translator,
        schema: &DFSchema,
        nullable: &[Expr],
    ) -> Result<impl Iterator<Item = (Expr, Expr)>> {
        let (mut roots, mut fields) = (Vec::new(), Vec::new());
        for (expr, root) in &self.members {
            if !roots.contains(root) {
                roots.push(*root);
                let field = expr.to_field(schema)?.1;
                let is_nullable = field.is_nullable() || nullable.contains(expr);
                fields.push(field.as_ref().clone().with_nullable(is_nullable).into());
            }
        }
        let (program, inputs) = translator.builder.finish(&roots);
        let inputs = inputs
            .into_iter()
            .map(|number| translator.inputs[number].clone())
            .collect();
        let outputs: HashMap<_, _> = roots
            .into_iter()
            .zip(fused::outputs(program, fields, inputs))
            .collect();
        Ok(self
            .members
            .into_iter()
            .map(move |(expr, root)| (expr.clone(), outputs[&root].clone())))
    }
}
