//! Finds the largest trees in a plan node that gain from fusion, and groups those that share work.

use std::collections::HashMap;

use binfuse::expression::{Node, NodeId};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator};

use super::fused;
use super::translate::Translator;

/// What each tree that should be fused becomes.
pub(super) fn replacements(node: &LogicalPlan) -> Result<HashMap<Expr, Expr>> {
    let mut replacements = HashMap::new();
    let input = match node {
        LogicalPlan::Projection(_) | LogicalPlan::Filter(_) | LogicalPlan::Aggregate(_) | LogicalPlan::Sort(_) => {
            node.inputs()[0]
        }
        _ => return Ok(replacements),
    };
    let expressions = node.expressions();
    let mut scopes = vec![Vec::new()];
    for expr in &expressions {
        match node {
            // Each test of a predicate may prune files or be pushed down, so each stands alone.
            LogicalPlan::Filter(_) => scopes.extend(tests(expr).into_iter().map(|test| vec![test])),
            _ => scopes[0].push(expr),
        }
    }
    while let Some(scope) = scopes.pop() {
        fuse_scope(scope, input.schema(), &mut scopes, &mut replacements)?;
    }
    Ok(replacements)
}

/// What a predicate's ANDs, ORs and NOTs join.
fn tests(predicate: &Expr) -> Vec<&Expr> {
    let (mut pending, mut found) = (vec![predicate], Vec::new());
    while let Some(expr) = pending.pop() {
        match expr {
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::And | Operator::Or, right }) => {
                pending.extend([&**left, &**right]);
            }
            Expr::Not(inner) => pending.push(inner),
            _ => found.push(expr),
        }
    }
    found
}

/// Fuses within a scope: expressions that are all evaluated on the same rows. Parts that may be
/// evaluated on fewer become scopes of their own.
fn fuse_scope<'a>(
    mut pending: Vec<&'a Expr>,
    schema: &DFSchema,
    scopes: &mut Vec<Vec<&'a Expr>>,
    replacements: &mut HashMap<Expr, Expr>,
) -> Result<()> {
    let mut translator = Translator::new(schema);
    let mut groups: Vec<Group> = Vec::new();
    pending.reverse();
    while let Some(expr) = pending.pop() {
        let fusable = translator.root(expr).map(|root| (root, translator.builder.finish(&[root])));
        if let Some((root, (_, inputs))) = fusable.filter(|(_, (program, _))| program.gains_from_fusion()) {
            pending.extend(inputs.into_iter().map(|number| translator.inputs[number]));
            let mut group = Group::new(&translator, expr, root);
            let related: Vec<_> = groups.extract_if(.., |other| other.shares_work_with(&group)).collect();
            related.into_iter().rev().for_each(|earlier| group.absorb(earlier));
            groups.push(group);
            continue;
        }
        let skips_rows = match expr {
            Expr::AggregateFunction(aggregate) => aggregate.params.filter.is_some(),
            // Its body sees variables that the schema lacks.
            Expr::HigherOrderFunction(_) => continue,
            _ => expr.short_circuits(),
        };
        expr.apply_children(|child| {
            if skips_rows { scopes.push(vec![child]) } else { pending.push(child) }
            Ok(TreeNodeRecursion::Continue)
        })?;
    }

    for Group { members, .. } in groups {
        let (mut roots, mut fields) = (Vec::new(), Vec::new());
        for (expr, root) in &members {
            if !roots.contains(root) {
                roots.push(*root);
                fields.push(expr.to_field(schema)?.1);
            }
        }
        let (program, inputs) = translator.builder.finish(&roots);
        let inputs = inputs.into_iter().map(|number| translator.inputs[number].clone()).collect();
        let outputs: HashMap<_, _> = roots.into_iter().zip(fused::outputs(program, fields, inputs)).collect();
        replacements.extend(members.into_iter().map(|(expr, root)| (expr.clone(), outputs[&root].clone())));
    }
    Ok(())
}

/// Trees that become one program.
struct Group<'a> {
    members: Vec<(&'a Expr, NodeId)>,
    /// What they compute: a node, or a search of a value in some edges.
    work: std::collections::HashSet<(NodeId, Option<NodeId>)>,
}

impl<'a> Group<'a> {
    fn new(translator: &Translator, expr: &'a Expr, root: NodeId) -> Self {
        let mut work = std::collections::HashSet::new();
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
        Self { members: vec![(expr, root)], work }
    }

    fn shares_work_with(&self, other: &Self) -> bool {
        !self.work.is_disjoint(&other.work)
    }

    fn absorb(&mut self, mut earlier: Self) {
        earlier.members.append(&mut self.members);
        earlier.work.extend(self.work.drain());
        *self = earlier;
    }
}
