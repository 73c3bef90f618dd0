//! Builds an expression, typing each node and sharing equal ones.
//!
//! Methods for a host's own operators return `None` for operands that binfuse cannot treat
//! exactly as the host would. That is no error: the host keeps the operator.

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;
use foldhash::HashMap;

use super::{Arithmetic, Constant, Expression, MAX_BRANCHES, Node, NodeId, ladder};
use crate::exact::{Ordered, integers};
use crate::program::{NanOrder, Relation, Storage};
use crate::types::{Family, decoded, element, integer_range};
use crate::{Function, Result};

/// An expression being built.
#[derive(Debug, Default)]
pub struct Builder {
    expression: Expression,
    known: HashMap<(Node, DataType), NodeId>,
    can_fail: Vec<bool>,
}

impl Builder {
    pub(super) fn push(&mut self, node: Node, data_type: DataType) -> NodeId {
        let entry = (node, data_type);
        if let Some(id) = self.known.get(&entry) {
            return *id;
        }
        let id = NodeId(self.expression.nodes.len());
        let inherited = entry
            .0
            .operands()
            .iter()
            .any(|operand| self.can_fail(*operand));
        self.can_fail
            .push(inherited || self.fails_itself(&entry.0, &entry.1));
        self.expression.nodes.push(entry.clone());
        self.known.insert(entry, id);
        id
    }

    fn fails_itself(&self, node: &Node, data_type: &DataType) -> bool {
        match node {
            Node::Arithmetic(Arithmetic::Divide | Arithmetic::Remainder, _, divisor) => {
                let literal = self
                    .literal_of(*divisor)
                    .and_then(|value| Ordered::new(value).ok());
                let value = literal.and_then(|literal| integers(literal.leading_keys()));
                data_type.is_integer() && value.is_none_or(|value| matches!(value[..], [0 | -1]))
            }
            Node::Arithmetic(op, ..) => op.is_checked(),
            Node::Call(function, _) if !function.is_search() => true,
            // Hosts check literal lists as they plan.
            Node::Call(..) => node
                .lists()
                .iter()
                .any(|list| self.literal_of(*list).is_none()),
            _ => false,
        }
    }

    /// Whether some row could raise an error in this node or those that it reads.
    pub fn can_fail(&self, id: NodeId) -> bool {
        self.can_fail[id.0]
    }

    /// An earlier node.
    pub fn node(&self, id: NodeId) -> &Node {
        self.expression.node(id)
    }

    /// The type of an earlier node.
    pub fn data_type(&self, id: NodeId) -> &DataType {
        self.expression.data_type(id)
    }

    pub(super) fn literal_of(&self, id: NodeId) -> Option<&ArrayRef> {
        match self.node(id) {
            Node::Literal(Constant(value)) => Some(value),
            _ => None,
        }
    }

    /// Whether a node is an input or a literal, so that its values exist before the loop runs.
    pub fn is_leaf(&self, id: NodeId) -> bool {
        matches!(self.node(id), Node::Input(_) | Node::Literal(_))
    }

    fn common_type(&self, left: NodeId, right: NodeId) -> Option<DataType> {
        Some(self.data_type(left))
            .filter(|left| *left == self.data_type(right))
            .cloned()
    }

    /// See [`Node::Input`].
    pub fn input(&mut self, number: usize, data_type: DataType) -> NodeId {
        self.push(Node::Input(number), data_type)
    }

    /// See [`Node::Literal`].
    pub fn literal(&mut self, value: ArrayRef) -> NodeId {
        let data_type = value.data_type().clone();
        self.push(Node::Literal(Constant(value)), data_type)
    }

    /// See [`Node::Call`].
    pub fn call(&mut self, function: Function, operands: Vec<NodeId>) -> Result<NodeId> {
        let types: Vec<_> = operands.iter().map(|id| self.data_type(*id)).collect();
        let data_type = function.result_type(&types)?;
        Ok(self.push(Node::Call(function, operands), data_type))
    }

    /// See [`Node::Case`]. Runs of thresholds on one value become a search and a gather.
    pub fn case(&mut self, branches: &[(NodeId, NodeId)], otherwise: NodeId) -> Option<NodeId> {
        let data_type = self.data_type(otherwise).clone();
        let fits = |&(condition, then): &(NodeId, NodeId)| {
            *self.data_type(condition) == DataType::Boolean && *self.data_type(then) == data_type
        };
        if !branches.iter().all(fits) {
            return None;
        }
        let (branches, otherwise) = ladder::rewrite(self, branches, otherwise).ok()??;
        match branches.len() {
            0 => Some(otherwise),
            1..=MAX_BRANCHES => Some(self.push(
                Node::Case {
                    branches,
                    otherwise,
                },
                data_type,
            )),
            _ => None,
        }
    }

    /// See [`Node::Compare`].
    pub fn compare(
        &mut self,
        relation: Relation,
        order: NanOrder,
        left: NodeId,
        right: NodeId,
    ) -> Option<NodeId> {
        let data_type = self.common_type(left, right)?;
        // Arrow compares wide values before the loop runs, by other rules for floats.
        let arrow_can = self.is_leaf(left)
            && self.is_leaf(right)
            && Family::of(&data_type).is_some()
            && !decoded(&data_type).is_floating();
        (Storage::of(&data_type).is_some() || arrow_can).then(|| {
            self.push(
                Node::Compare(relation, order, left, right),
                DataType::Boolean,
            )
        })
    }

    /// See [`Node::Arithmetic`].
    pub fn arithmetic(&mut self, op: Arithmetic, left: NodeId, right: NodeId) -> Option<NodeId> {
        let data_type = self.common_type(left, right)?;
        let suits_floats = op != Arithmetic::Remainder && !op.is_checked();
        (data_type.is_integer() || (is_float(&data_type) && suits_floats))
            .then(|| self.push(Node::Arithmetic(op, left, right), data_type))
    }

    /// See [`Node::Negate`].
    pub fn negate(&mut self, x: NodeId) -> Option<NodeId> {
        let data_type = self.data_type(x).clone();
        (data_type.is_signed_integer() || is_float(&data_type))
            .then(|| self.push(Node::Negate(x), data_type))
    }

    /// [`Node::And`], [`Node::Or`] or [`Node::Not`].
    pub fn logic(&mut self, node: Node) -> Option<NodeId> {
        let is_logic = matches!(node, Node::And(..) | Node::Or(..) | Node::Not(_));
        (is_logic
            && node
                .operands()
                .iter()
                .all(|id| *self.data_type(*id) == DataType::Boolean))
        .then(|| self.push(node, DataType::Boolean))
    }

    /// See [`Node::IsNull`].
    pub fn is_null(&mut self, x: NodeId) -> NodeId {
        self.push(Node::IsNull(x), DataType::Boolean)
    }

    /// See [`Node::Cast`]: to a wider integer, or from a number to the nearest float.
    pub fn cast(&mut self, x: NodeId, to: &DataType) -> Option<NodeId> {
        let from = self.data_type(x);
        if from == to {
            return Some(x);
        }
        let from_range = if *from == DataType::Boolean {
            Some((0, 1))
        } else {
            integer_range(from)
        };
        let never_fails = match (from_range, integer_range(to)) {
            (Some(from), Some(to)) => to.0 <= from.0 && from.1 <= to.1,
            _ => is_float(to) && (from_range.is_some() || is_float(from)),
        };
        never_fails.then(|| self.push(Node::Cast(x), to.clone()))
    }

    /// See [`Node::Item`].
    pub fn item(&mut self, list: NodeId, index: NodeId) -> Option<NodeId> {
        let data_type = element(self.data_type(list))?.clone();
        (self.is_leaf(list) && *self.data_type(index) == DataType::Int64)
            .then(|| self.push(Node::Item { list, index }, data_type))
    }

    /// The expression with these results, and the inputs that it reads, in their new order.
    pub fn finish(&self, outputs: &[NodeId]) -> (Expression, Vec<usize>) {
        self.expression.part(outputs)
    }
}

fn is_float(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Float32 | DataType::Float64)
}
