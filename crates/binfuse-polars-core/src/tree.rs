//! A Polars expression, as far as binfuse knows its operators.

use std::collections::{BTreeSet, HashMap};

use arrow::datatypes::{DataType, Field};
use binfuse::{Device, Edges, Function};

use crate::Column;

/// An operator between two expressions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    And,
    Or,
    /// One that cannot fail but stays with Polars. Division is: by a constant, Polars multiplies
    /// by the reciprocal, and only it knows which columns are constant.
    Other,
}

/// One node. Its operands are the positions of earlier ones.
#[derive(Clone, Debug)]
pub enum Node {
    /// A column of the frame.
    Column,
    /// An expression that binfuse does not know, which may fail.
    Unknown {
        /// Whether it reads no column, so that its type may still adapt to its neighbour's.
        is_constant: bool,
        /// See [`may_vary`].
        may_vary: bool,
    },
    /// One value.
    Literal {
        /// An array of one row.
        value: Column,
        /// Whether it is a bare number, which takes its neighbour's type.
        is_dynamic: bool,
    },
    /// Constant edges, labels or values.
    List {
        /// The items.
        items: Column,
        /// Whether they are bare floats, which take the float type of `x`.
        is_dynamic: bool,
        /// The same items, with their indexes.
        prepared: Option<Edges>,
    },
    /// See [`Operator`].
    Binary(Operator, usize, usize),
    /// Boolean negation.
    Not(usize),
    /// Arithmetic negation.
    Negate(usize),
    /// Never null.
    IsNull(usize),
    /// A strict cast.
    Cast(usize, DataType),
    /// The condition of `where`: a boolean, or a number that is not zero.
    Truth(usize),
    /// `when(condition).then(result)` for each pair, and the default.
    When(Vec<(usize, usize)>, usize),
    /// One of binfuse's functions.
    Call(Function, Vec<usize>),
}

impl Node {
    fn operands_mut(&mut self) -> Vec<&mut usize> {
        match self {
            Self::Column | Self::Unknown { .. } | Self::Literal { .. } | Self::List { .. } => {
                Vec::new()
            }
            Self::Binary(_, left, right) => vec![left, right],
            Self::Not(x)
            | Self::Negate(x)
            | Self::IsNull(x)
            | Self::Cast(x, _)
            | Self::Truth(x) => vec![x],
            Self::When(branches, otherwise) => branches
                .iter_mut()
                .flat_map(|(when, then)| [when, then])
                .chain([otherwise])
                .collect(),
            Self::Call(_, operands) => operands.iter_mut().collect(),
        }
    }

    /// The nodes that this reads.
    pub fn operands(&self) -> Vec<usize> {
        self.clone()
            .operands_mut()
            .into_iter()
            .map(|operand| *operand)
            .collect()
    }

    /// The same node, with its operands at other positions.
    #[must_use]
    pub fn renumbered(mut self, position: impl Fn(usize) -> usize) -> Self {
        self.operands_mut()
            .into_iter()
            .for_each(|operand| *operand = position(*operand));
        self
    }
}

/// An expression, and what Polars has said about its types.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    /// Operands come before their readers. A node that can fail on some rows has only one.
    pub nodes: Vec<Node>,
    /// The types of the nodes that Polars computes: columns, unknown ones, and any asked for.
    pub computed: HashMap<usize, Field>,
    /// Where its programs run.
    pub device: Device,
}

/// Whether an expression that Polars prints like this may give other values each time: it draws
/// random numbers, or calls code that Polars does not know. Two such are never taken for one, and
/// one is never computed twice. Polars has no public test for it.
pub fn may_vary(text: &str) -> bool {
    const FUNCTIONS: [&str; 11] = [
        "shuffle",
        "sample",
        "sample_n",
        "sample_fraction",
        "rank",
        "python_udf",
        "rolling_map",
        "fold",
        "reduce",
        "cum_fold",
        "cum_reduce",
    ];
    text.split('(').rev().skip(1).any(|before| {
        let rest =
            before.trim_end_matches(|letter: char| letter.is_alphanumeric() || letter == '_');
        // A plugin is printed as `library:function`.
        FUNCTIONS.contains(&&before[rest.len()..]) || rest.ends_with(':')
    })
}

impl Tree {
    /// A node and those under it, in order, looking under only the ones that `is_open`.
    pub(crate) fn reach(&self, root: usize, is_open: impl Fn(usize) -> bool) -> BTreeSet<usize> {
        let (mut pending, mut found) = (vec![root], BTreeSet::new());
        while let Some(id) = pending.pop() {
            if found.insert(id) && is_open(id) {
                pending.extend(self.nodes[id].operands());
            }
        }
        found
    }

    /// Whether Polars might raise an error on some row of a node.
    pub(crate) fn may_fail(&self, id: usize) -> bool {
        let fails = |id: &usize| {
            matches!(
                self.nodes[*id],
                Node::Unknown { .. }
                    | Node::Cast(..)
                    | Node::Negate(_)
                    | Node::Not(_)
                    | Node::Call(..)
            )
        };
        self.reach(id, |_| true).iter().any(fails)
    }

    /// Whether a node may give other values each time that it is computed.
    pub(crate) fn may_vary(&self, id: usize) -> bool {
        let varies = |id: &usize| matches!(self.nodes[*id], Node::Unknown { may_vary: true, .. });
        self.reach(id, |_| true).iter().any(varies)
    }

    /// Whether a node's type might still adapt to its neighbour's, whatever Polars says it is.
    pub(crate) fn may_be_dynamic(&self, id: usize) -> bool {
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            match &self.nodes[id] {
                Node::Unknown {
                    is_constant: true, ..
                }
                | Node::Literal {
                    is_dynamic: true, ..
                } => {}
                Node::Literal { value, .. } if value.field.data_type().is_null() => {}
                Node::When(branches, otherwise) => {
                    pending.extend(branches.iter().map(|(_, then)| then).chain([otherwise]))
                }
                // Polars calls `1.5 / f32` a Float64, and then computes a Float32.
                Node::Binary(Operator::Other, left, _) => pending.push(*left),
                node @ (Node::Binary(..) | Node::Negate(_)) => pending.extend(node.operands()),
                _ => return false,
            }
        }
        true
    }
}
