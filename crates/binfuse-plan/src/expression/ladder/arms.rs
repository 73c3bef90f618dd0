//! Merges a ladder's results that differ only in their literals.
//!
//! Constants are one such family, and `x * rate + base` is another. Each family is computed once,
//! with its literals gathered by rung.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::datatypes::DataType;
use foldhash::HashMap;

use super::{Branch, join_literals};
use crate::expression::{Arithmetic, Builder, MAX_BRANCHES, Node, NodeId};
use crate::program::{NanOrder, Relation};
use crate::{Result, lists};

/// How far into a result its literals are looked for.
const DEPTH: usize = 6;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Formula {
    Literal,
    Arithmetic(Arithmetic, Box<[Formula; 2]>),
    Other(NodeId),
}

impl Formula {
    fn of(builder: &Builder, id: NodeId, depth: usize) -> Self {
        match *builder.node(id) {
            Node::Literal(_) => Self::Literal,
            Node::Arithmetic(op, left, right) if depth > 0 => Self::Arithmetic(
                op,
                Box::new([left, right].map(|id| Self::of(builder, id, depth - 1))),
            ),
            _ => Self::Other(id),
        }
    }
}

/// Branches that give `results[rung]`, and hold for no rung without one. `None` if there would
/// be too many.
pub(super) fn merge(
    builder: &mut Builder,
    rung: NodeId,
    results: &[Option<NodeId>],
) -> Result<Option<Vec<Branch>>> {
    let mut numbers: HashMap<Formula, u32> = HashMap::default();
    let mut examples = Vec::new();
    let family_of = |result: &Option<NodeId>| {
        result.map_or(u32::MAX, |id| {
            *numbers
                .entry(Formula::of(builder, id, DEPTH))
                .or_insert_with(|| {
                    examples.push(id);
                    examples.len() as u32 - 1
                })
        })
    };
    let families: Vec<u32> = results.iter().map(family_of).collect();
    if examples.len() > MAX_BRANCHES {
        return Ok(None);
    }
    let family = gather(builder, Arc::new(UInt32Array::from(families.clone())), rung)?;

    let mut branches = Vec::new();
    for (number, example) in (0..).zip(examples) {
        let member = |(result, family): (&Option<NodeId>, &u32)| {
            result.filter(|_| *family == number).unwrap_or(example)
        };
        let merged = merge_family(
            builder,
            rung,
            results.iter().zip(&families).map(member).collect(),
        )?;
        let wanted = builder.literal(Arc::new(UInt32Array::from(vec![number])));
        let is_chosen = Node::Compare(Relation::Equal, NanOrder::Unordered, family, wanted);
        branches.push((builder.push(is_chosen, DataType::Boolean), merged));
    }
    Ok(Some(branches))
}

/// One node that gives `members[rung]`. All of them have one formula.
fn merge_family(builder: &mut Builder, rung: NodeId, members: Vec<NodeId>) -> Result<NodeId> {
    let first = members[0];
    if members.iter().all(|member| *member == first) {
        return Ok(first);
    }
    let Node::Arithmetic(op, ..) = *builder.node(first) else {
        return gather(builder, join_literals(builder, members.into_iter())?, rung);
    };
    let operands = |id: &NodeId| match *builder.node(*id) {
        Node::Arithmetic(_, left, right) => Some((left, right)),
        _ => None,
    };
    let (lefts, rights) = members.iter().filter_map(operands).unzip();
    let (left, right) = (
        merge_family(builder, rung, lefts)?,
        merge_family(builder, rung, rights)?,
    );
    Ok(builder.push(
        Node::Arithmetic(op, left, right),
        builder.data_type(first).clone(),
    ))
}

fn gather(builder: &mut Builder, values: ArrayRef, rung: NodeId) -> Result<NodeId> {
    let data_type = values.data_type().clone();
    let list = builder.literal(lists::of(values)?);
    Ok(builder.push(Node::Gather { list, rung }, data_type))
}
