//! Keeps a program from failing on rows that a `when` outside it does not choose.
//!
//! Polars may run a branch on every row. So a program that can fail takes the conditions above it
//! as further inputs, and runs only on the rows that they lead to it.

use crate::{Node, Tree};

/// A condition, and whether a row has to meet it or not to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Test {
    pub condition: usize,
    pub holds: bool,
}

/// What a row has to pass to need a node. Front ends never share a call that can fail, so there
/// is one way up from it.
pub(crate) fn tests_above(tree: &Tree, mut node: usize) -> Vec<Test> {
    let mut tests = Vec::new();
    for (reader, operator) in tree.nodes.iter().enumerate().skip(node + 1) {
        let Some(place) = operator.operands().iter().position(|at| *at == node) else {
            continue;
        };
        match operator {
            Node::When(branches, _) => {
                // Its operands are each condition and its result, and then the default.
                let met = (0..place.div_ceil(2)).map(|at| Test {
                    condition: branches[at].0,
                    holds: 2 * at + 1 == place,
                });
                // A test computes its condition a second time, which has to give the same answer.
                tests.extend(met.filter(|test| !tree.may_vary(test.condition)));
            }
            // A list may be a whole column, all of whose rows count.
            Node::Call(function, _) if function.is_search() && place > 0 => break,
            _ => {}
        }
        node = reader;
    }
    tests
}
