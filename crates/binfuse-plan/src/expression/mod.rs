//! What a host asks for: typed nodes, each reading earlier ones.

mod builder;
mod constant;
mod display;
mod ladder;

use std::hash::{DefaultHasher, Hash, Hasher};

use arrow::datatypes::DataType;

pub use builder::Builder;
pub use constant::{Constant, show, show_list};

use crate::program::{NanOrder, Relation, Storage};
use crate::{Error, Function, Side};

/// Every branch is computed for every row, so past this many a host's own `CASE`, which drops
/// rows as they are settled, can be faster. A ladder counts as one branch for each formula in it.
const MAX_BRANCHES: usize = 24;

/// With fewer operators, and nothing else, saving the intermediates does not pay for the call.
pub const ENOUGH_ARITHMETIC: usize = 4;

/// A node, by its position in the expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct NodeId(pub usize);

/// Integers wrap, or fail if the operation is checked. Their division truncates, and fails on zero
/// or overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    CheckedAdd,
    CheckedSubtract,
    CheckedMultiply,
}

impl Arithmetic {
    /// The operator as it is written.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Add | Self::CheckedAdd => "+",
            Self::Subtract | Self::CheckedSubtract => "-",
            Self::Multiply | Self::CheckedMultiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
        }
    }

    /// Whether an integer result that does not fit its type is an error.
    pub fn is_checked(self) -> bool {
        matches!(
            self,
            Self::CheckedAdd | Self::CheckedSubtract | Self::CheckedMultiply
        )
    }

    /// The error for operands whose result does not fit.
    pub fn overflow(self, left: i128, right: i128, data_type: &DataType) -> Error {
        let symbol = self.symbol();
        Error::Invalid(format!(
            "overflow: {left} {symbol} {right} does not fit {data_type}; cast an operand to a wider type"
        ))
    }
}

/// One operation. A null operand gives null unless it says otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Node {
    /// The host's n-th input.
    Input(usize),
    /// An array of one value.
    Literal(Constant),
    /// A public function and its operands.
    Call(Function, Vec<NodeId>),
    /// The result of the first branch whose condition is true. What is not chosen cannot fail.
    #[allow(missing_docs)]
    Case {
        branches: Vec<(NodeId, NodeId)>,
        otherwise: NodeId,
    },
    /// Compares two values of one type.
    Compare(Relation, NanOrder, NodeId, NodeId),
    /// Two numbers of one type.
    Arithmetic(Arithmetic, NodeId, NodeId),
    /// Minus a signed number.
    Negate(NodeId),
    /// False if either is, even when the other is null.
    And(NodeId, NodeId),
    /// True if either is, even when the other is null.
    Or(NodeId, NodeId),
    /// Logical negation.
    Not(NodeId),
    /// Never null.
    IsNull(NodeId),
    /// A conversion to the node's type that cannot fail.
    Cast(NodeId),
    /// `list[index]` as in SQL: from 1, or from the end if negative, and null outside the list.
    #[allow(missing_docs)]
    Item { list: NodeId, index: NodeId },
    /// The item for a [`Node::Rung`], from a list that has one for each.
    #[allow(missing_docs)]
    Gather { list: NodeId, rung: NodeId },
    /// How many of the sorted thresholds `x` has passed, or one more than all when `x` is null.
    /// Each threshold has its own side.
    #[allow(missing_docs)]
    Rung {
        x: NodeId,
        order: NanOrder,
        thresholds: Constant,
        sides: std::sync::Arc<[Side]>,
    },
}

impl Node {
    fn operands_mut(&mut self) -> Vec<&mut NodeId> {
        match self {
            Self::Input(_) | Self::Literal(_) => vec![],
            Self::Call(_, operands) => operands.iter_mut().collect(),
            Self::Case {
                branches,
                otherwise,
            } => {
                let pairs = branches
                    .iter_mut()
                    .flat_map(|(condition, then)| [condition, then]);
                pairs.chain([otherwise]).collect()
            }
            Self::Compare(_, _, left, right)
            | Self::Arithmetic(_, left, right)
            | Self::And(left, right)
            | Self::Or(left, right)
            | Self::Item {
                list: left,
                index: right,
            }
            | Self::Gather {
                list: left,
                rung: right,
            } => vec![left, right],
            Self::Negate(only)
            | Self::Not(only)
            | Self::IsNull(only)
            | Self::Cast(only)
            | Self::Rung { x: only, .. } => vec![only],
        }
    }

    /// The nodes that this reads.
    pub fn operands(&self) -> Vec<NodeId> {
        self.clone()
            .operands_mut()
            .into_iter()
            .map(|id| *id)
            .collect()
    }

    /// The operands that are searched or gathered from.
    pub fn lists(&self) -> &[NodeId] {
        match self {
            Self::Call(function, operands) if function.is_search() => &operands[1..],
            Self::Item { list, .. } | Self::Gather { list, .. } => std::slice::from_ref(list),
            _ => &[],
        }
    }
}

/// Typed nodes, and which of them are results. Every node leads to one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Expression {
    #[cfg_attr(feature = "serde", serde(with = "crate::serial::typed"))]
    nodes: Vec<(Node, DataType)>,
    outputs: Vec<NodeId>,
}

impl Expression {
    /// One call whose operands are the inputs, in order.
    pub fn call(function: Function, operand_types: &[&DataType]) -> crate::Result<Self> {
        let mut builder = Builder::default();
        let types = operand_types.iter().enumerate();
        let operands = types
            .map(|(n, &data_type)| builder.input(n, data_type.clone()))
            .collect();
        let call = builder.call(function, operands)?;
        Ok(builder.finish(&[call]).0)
    }

    /// Every node, operands first.
    pub fn nodes(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes
            .iter()
            .enumerate()
            .map(|(id, (node, _))| (NodeId(id), node))
    }

    /// One node.
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.0].0
    }

    /// The type of a node's values.
    pub fn data_type(&self, id: NodeId) -> &DataType {
        &self.nodes[id.0].1
    }

    /// The results.
    pub fn outputs(&self) -> &[NodeId] {
        &self.outputs
    }

    /// A hash of everything, where [`Hash`] samples long lists. Equal lists that are laid out
    /// differently in memory give different digests.
    pub fn digest(&self) -> u64 {
        let mut state = DefaultHasher::new();
        self.hash(&mut state);
        for (node, _) in &self.nodes {
            if let Node::Literal(constant)
            | Node::Rung {
                thresholds: constant,
                ..
            } = node
            {
                constant::hash_memory(&constant.0.to_data(), &mut state);
            }
        }
        state.finish()
    }

    /// The part that leads to `outputs`, and the inputs that it reads, in their new order.
    pub fn part(&self, outputs: &[NodeId]) -> (Self, Vec<usize>) {
        // Walks what is reachable only, since hosts take many small parts of one large builder.
        let mut reached = std::collections::BTreeSet::from_iter(outputs.iter().copied());
        let mut kept = Vec::new();
        while let Some(id) = reached.pop_last() {
            reached.extend(self.node(id).operands());
            kept.push(id);
        }
        kept.reverse();
        let renumber = |id: NodeId| NodeId(kept.partition_point(|other| *other < id));
        let mut inputs = Vec::new();
        let nodes = kept.iter().map(|id| {
            let (mut node, data_type) = self.nodes[id.0].clone();
            node.operands_mut()
                .into_iter()
                .for_each(|id| *id = renumber(*id));
            if let Node::Input(number) = &mut node {
                inputs.push(std::mem::replace(number, inputs.len()));
            }
            (node, data_type)
        });
        let part = Self {
            nodes: nodes.collect(),
            outputs: outputs.iter().copied().map(renumber).collect(),
        };
        (part, inputs)
    }

    /// Whether one loop should beat a host that runs each operation over the whole batch.
    pub fn gains_from_fusion(&self) -> bool {
        let (mut arithmetic, mut multiplies) = (0, false);
        for (node, data_type) in &self.nodes {
            match node {
                Node::Call(..) | Node::Rung { .. } | Node::Item { .. } => return true,
                // Other wide values are copied one by one, here as in the host.
                Node::Case { .. } if Storage::of(data_type).is_some() => return true,
                Node::Case { .. }
                    if matches!(data_type, DataType::Utf8View | DataType::BinaryView) =>
                {
                    return true;
                }
                Node::Arithmetic(op, ..) => {
                    arithmetic += 1;
                    multiplies |= !matches!(op, Arithmetic::Add | Arithmetic::Subtract);
                }
                _ => {}
            }
        }
        // A host can tell that sums of sorted columns are sorted, which is worth more.
        arithmetic >= ENOUGH_ARITHMETIC && multiplies
    }
}
