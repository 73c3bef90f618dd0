//! Keeps a program from failing on rows that a `when` outside it does not choose.
//!
//! Polars may run a branch on every row. So a program that can fail takes the conditions above it
//! as further inputs, and runs only on the rows that they lead to it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use arrow::buffer::BooleanBuffer;

use crate::{Node, Tree};

/// The ways by which rows get from the top of a tree to one node.
#[derive(Debug)]
pub(crate) struct Guard {
    /// The nodes of the conditions on those ways.
    pub conditions: Vec<usize>,
    /// Those into a place come before those out of it.
    links: Vec<Link>,
    top: usize,
    node: usize,
}

/// Rows pass between two places, which are nodes or the gaps between the branches of a `when`.
#[derive(Debug)]
struct Link {
    from: usize,
    to: usize,
    /// Only those on which the condition of this number holds, or only those on which it does not.
    test: Option<(usize, bool)>,
}

impl Guard {
    /// `None` if every row needs the node.
    pub(crate) fn of(tree: &Tree, node: usize) -> Option<Self> {
        let top = tree.nodes.len() - 1;
        let mut guard = Self {
            conditions: Vec::new(),
            links: Vec::new(),
            top,
            node,
        };
        let mut above = BTreeSet::from([node]);
        for id in node + 1..=top {
            if tree.nodes[id]
                .operands()
                .iter()
                .any(|at| above.contains(at))
            {
                above.insert(id);
            }
        }
        let (mut gap, mut numbers) = (top, BTreeMap::new());
        for &id in above.iter().skip(1).rev() {
            let mut link = |from, to, test| guard.links.push(Link { from, to, test });
            match &tree.nodes[id] {
                Node::When(branches, otherwise) => {
                    let leads_here = |&(when, then): &(usize, usize)| {
                        [when, then, *otherwise].iter().any(|at| above.contains(at))
                    };
                    let needed = branches.iter().rposition(leads_here).map_or(0, |at| at + 1);
                    let mut undecided = id;
                    for &(when, then) in &branches[..needed] {
                        let next = numbers.len();
                        let number = can_test(tree, when, node)
                            .then(|| *numbers.entry(when).or_insert(next));
                        gap += 1;
                        link(undecided, when, None);
                        link(undecided, then, number.map(|number| (number, true)));
                        link(undecided, gap, number.map(|number| (number, false)));
                        undecided = gap;
                    }
                    link(undecided, *otherwise, None);
                }
                // A list may be a whole column, all of whose rows count.
                Node::Call(function, operands) if function.is_search() => {
                    link(id, operands[0], None);
                    operands[1..].iter().for_each(|at| link(top, *at, None));
                }
                other => other.operands().iter().for_each(|at| link(id, *at, None)),
            }
        }
        guard.conditions = numbers.keys().copied().collect();
        guard.conditions.sort_by_key(|condition| numbers[condition]);

        let mut has_all_rows = BTreeSet::from([top]);
        for link in guard.links.iter().filter(|link| link.test.is_none()) {
            if has_all_rows.contains(&link.from) {
                has_all_rows.insert(link.to);
            }
        }
        (!has_all_rows.contains(&node)).then_some(guard)
    }

    /// The rows that need the node, from those on which each condition `holds`.
    pub(crate) fn chosen(&self, holds: &[BooleanBuffer], rows: usize) -> BooleanBuffer {
        let mut reached = HashMap::from([(self.top, BooleanBuffer::new_set(rows))]);
        for link in &self.links {
            let Some(before) = reached.get(&link.from) else {
                continue;
            };
            let passing = match link.test {
                Some((number, true)) => before & &holds[number],
                Some((number, false)) => before & &!&holds[number],
                None => before.clone(),
            };
            reached
                .entry(link.to)
                .and_modify(|known| *known = &*known | &passing)
                .or_insert(passing);
        }
        reached
            .remove(&self.node)
            .unwrap_or_else(|| BooleanBuffer::new_set(rows))
    }
}

/// Whether a condition can be computed once more for a node's sake: it gives the same answer
/// again, and has no later call, whose own guard might wait for this node.
fn can_test(tree: &Tree, condition: usize, node: usize) -> bool {
    let stands_in_the_way = |id: usize| match tree.nodes[id] {
        _ if id == node => true,
        Node::Unknown { may_vary, .. } => may_vary,
        Node::Call(..) => id > node,
        _ => false,
    };
    !tree
        .reach(condition, |_| true)
        .into_iter()
        .any(stands_in_the_way)
}
